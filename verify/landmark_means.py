"""E_Z g*(x, Z) from a model's own methods: as a sum over every landmark, and over sampled ones."""

import math

import numpy as np
from scipy import sparse
from scipy.special import expit

from topicsim import LDA, Estimate, Poisson, Problem, TopicModel, lattice
from topicsim.compositions import compositions, log_multinomial, n_compositions
from topicsim.data import Counts, Floats, chunks, doc_lengths
from topicsim.logspace import log_sum
from topicsim.odds import to_odds
from topicsim.sampling import Length

_MOST_VIEWS = 20_000
_MOST_ENTRIES = 5 * 10**6
_MOST_COST = 1e9
_DOCS_AT_ONCE = 2**15


def every_view(model: TopicModel, length: Length) -> tuple[Counts, Floats] | None:
    """The possible bags of this length, and the log of how many word sequences each stands for; None if too many.

    Words that no topic tells apart count as one, but only where that is needed.
    """
    if isinstance(length, Poisson):
        return None
    _, first, sizes = np.unique(model.topics, axis=1, return_index=True, return_counts=True)
    for words, copies in ((np.arange(model.vocab_size), np.ones(model.vocab_size)), (first, sizes)):
        count = n_compositions(length, len(words))
        if count <= _MOST_VIEWS and count * len(words) <= _MOST_ENTRIES and affordable(model, length, count):
            bags = compositions(length, len(words))
            rows, classes = np.nonzero(bags)
            docs = sparse.csr_array((bags[rows, classes], (rows, words[classes])), shape=(count, model.vocab_size))
            possible = np.flatnonzero(model.log_prob(docs) > -math.inf)
            return docs[possible], (log_multinomial(bags) + bags @ np.log(copies))[possible]
    return None


def affordable(model: TopicModel, length: int, n_docs: int) -> bool:
    """Whether exact probabilities of so many documents take seconds at most."""
    if not isinstance(model, LDA):
        return True
    cost = lattice.cost(length, model.n_topics, in_logs=False)
    return bool(cost.total <= model.max_cost and n_docs * cost.time <= _MOST_COST)


def summed(model: TopicModel, x: Counts, z: Counts, log_mass: Floats) -> Floats:
    """Σ_z mass(z)·g*(x, z) for each row of x."""
    parts = chunks(x.shape[0], _MOST_ENTRIES // z.shape[0])
    return np.asarray(np.exp(np.concatenate([log_sum(model.log_odds(x[part], z) + log_mass) for part in parts])))


def log_ceilings(model: TopicModel, x: Counts) -> Floats:
    """For each x, the log of a bound on g*(x, z) over every z.

    g*·P(x) is a mean of P(x | θ) = Σ_a λ(x)_a θ^a, and the θ^a sum to 1 when given their multinomial coefficients.
    """
    order = int(doc_lengths(x).max())
    coefficients = model.log_likelihood(x, order) - log_multinomial(model.exponents(order))
    return np.asarray(coefficients.max(axis=1) - model.log_prob(x))


def sampled(
    problem: Problem, x: Counts, ceilings: Floats, n_landmarks: int, rng: np.random.Generator
) -> list[Estimate]:
    """The mean of g* over sampled landmarks, for each row of x.

    A sample's own spread can miss rare large odds. So the error is the largest that values in [0, ceiling] with
    mean 1 can have: their variance is at most ceiling − 1.
    """
    totals = np.zeros(x.shape[0])
    for part in chunks(n_landmarks, _DOCS_AT_ONCE):
        z = problem.model.sample(part.stop - part.start, (0, problem.lengths[1]), rng).z
        totals += to_odds(problem.model.log_odds(x, z)).sum(axis=1)
    errors = np.sqrt((ceilings - 1) / n_landmarks)
    return [Estimate(total / n_landmarks, error, n_landmarks) for total, error in zip(totals, errors, strict=True)]


def pooled(problem: Problem, n_pairs: int, rng: np.random.Generator) -> Estimate:
    """E_⊗[g*], importance sampled from true and independent pairs in equal numbers.

    Each weighted term is g*/(1 + g*), so it lies in [0, 1] and has a variance of at most ¼, however heavy the tail.
    """
    model = problem.model
    first, second, third = (model.sample(n_pairs, problem.lengths, rng) for _ in range(3))
    true, independent = model.paired_log_odds(first.x, first.z), model.paired_log_odds(second.x, third.z)
    return Estimate(float(np.mean(expit(true) + expit(independent))), math.sqrt(0.5 / n_pairs), n_pairs)
