"""The three tests of E_Z g*(x, Z) = 1. Each applies where it is sound and affordable."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit

from topicsim import Estimate, Poisson, Problem, TopicModel
from topicsim.combinatorics import compositions, log_multinomial, n_compositions
from topicsim.data import Counts, Floats, chunks, doc_lengths
from topicsim.logspace import log_sum, to_odds
from topicsim.models.documents import Length
from topicsim.roundoff import ROUNDOFF, of_probabilities
from verify.core import decision
from verify.core.assumptions import affordable
from verify.core.claim import CheckRequest
from verify.core.result import Part

_SAMPLED_DOCS = 64
_LARGEST_CEILING = 12.0
# With these, an interval is about ±3.5% at first, and under half of the resolution at four times the size.
_LANDMARKS_PER_VARIANCE = 2**14
_PAIRS = 2**13
_EFFORTS = (1, 4)
_TOO_COSTLY = "exact odds of enough documents this long would take too long"
_MOST_VIEWS = 20_000
_MOST_ENTRIES = 5 * 10**6
_DOCS_AT_ONCE = 2**15

# The symbol of a law of the landmarks, and its log probability for each of some views.
LandmarkLaw = tuple[str, Callable[[TopicModel, Counts], Floats]]
TRUE_LAW: LandmarkLaw = "P(z)", lambda model, z: model.log_prob(z)
UNIGRAM_LAW: LandmarkLaw = "Π_w P(w)", lambda model, z: z @ model.log_prob(sparse.eye_array(model.vocab_size))


def true_odds_parts(request: CheckRequest, problem: Problem, law: LandmarkLaw) -> list[Part]:
    corpus = problem.model.sample(_SAMPLED_DOCS, problem.lengths, request.stream("documents"))
    longest = sum(map(_longest, problem.lengths))
    parts = [
        _summed(problem, corpus.x, longest, law),
        *_pooled(problem, longest, request),
        *_sampled(problem, corpus.x, longest, request),
    ]
    # The exact sum leads where there is one.
    exact = parts[0].left is not None
    return [decision.headline(part) if (index == 0) == exact else part for index, part in enumerate(parts)]


def _longest(length: Length) -> int:
    """A length that no sample of these sizes is likely to exceed."""
    return length if isinstance(length, int) else math.ceil(length.mean + 6 * math.sqrt(length.mean))


def _affordable_pairs(problem: Problem, x: Counts, longest: int, n_landmarks: int) -> bool:
    """Each landmark costs a pass over its own lattice, and one over that of x."""
    one_view = max(int(doc_lengths(x).max()), _longest(problem.lengths[1]))
    return all(affordable(problem.model, *work) for work in ((longest, 1), (one_view, n_landmarks)))


def _summed(problem: Problem, sample: Counts, longest: int, law: LandmarkLaw) -> Part:
    model, (symbol, log_mass) = problem.model, law
    name = f"Σ_z {symbol}·g*(x, z) = 1"
    landmarks = every_view(model, problem.lengths[1])
    if landmarks is None:
        return decision.not_applicable(name, "identity", "the landmarks are too many to enumerate")
    z, log_copies = landmarks
    every_x = every_view(model, problem.lengths[0])
    if every_x is not None and every_x[0].shape[0] * z.shape[0] <= problem.max_cells:
        x, note = every_x[0], "every x"
    else:
        x, note = sample, "sampled x"
    if not _affordable_pairs(problem, x, longest, z.shape[0]):
        return decision.not_applicable(name, "identity", _TOO_COSTLY)
    means = summed_mean(model, x, z, log_mass(model, z) + log_copies)
    roundoff = max(ROUNDOFF, of_probabilities(model.log_prob(x), model.log_prob(z)))
    return decision.agreement(name, means, np.ones(1), roundoff, note)


def _pooled(problem: Problem, longest: int, request: CheckRequest) -> list[Part]:
    name = "E_⊗[g*] = 1, importance sampled"
    if not affordable(problem.model, longest, 2 * _PAIRS):
        return [decision.not_applicable(name, "identity", _TOO_COSTLY)]

    def attempt(effort: int) -> list[Part]:
        mean = pooled_mean(problem, _PAIRS * effort, request.stream("pairs", effort))
        return [decision.equality(name, mean, Estimate(1), request.budget)]

    return request.until_decided(_EFFORTS, attempt)


def _sampled(problem: Problem, sample: Counts, longest: int, request: CheckRequest) -> list[Part]:
    name = "the mean of g*(x, ·) over sampled landmarks = 1"
    if not _affordable_pairs(problem, sample, longest, round(_LANDMARKS_PER_VARIANCE * _LARGEST_CEILING)):
        return [decision.not_applicable(name, "identity", _TOO_COSTLY)]
    logs = log_ceilings(problem.model, sample)
    distinct = np.sort(np.unique(sample.toarray(), axis=0, return_index=True)[1])
    rows = distinct[((logs <= math.log(_LARGEST_CEILING)) & (doc_lengths(sample) > 0))[distinct]][:3]
    if not len(rows):
        reason = f"no sampled x has words and odds known to stay under {_LARGEST_CEILING:g}, so a mean could mislead"
        return [decision.not_applicable(name, "identity", reason)]
    ceilings = np.maximum(np.exp(logs[rows]), 2)

    def attempt(effort: int) -> list[Part]:
        size = math.ceil(_LANDMARKS_PER_VARIANCE * (ceilings.max() - 1)) * effort
        means = sampled_mean(problem, sample[rows], ceilings, size, request.stream("landmarks", effort))
        return [
            decision.equality(f"x number {r}: {name}", m, Estimate(1), request.budget)
            for r, m in zip(rows, means, strict=True)
        ]

    return request.until_decided(_EFFORTS, attempt)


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


def summed_mean(model: TopicModel, x: Counts, z: Counts, log_mass: Floats) -> Floats:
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


def sampled_mean(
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


def pooled_mean(problem: Problem, n_pairs: int, rng: np.random.Generator) -> Estimate:
    """E_⊗[g*], importance sampled from true and independent pairs in equal numbers.

    Each weighted term is g*/(1 + g*), so it lies in [0, 1] and has a variance of at most ¼, however heavy the tail.
    """
    model = problem.model
    first, second, third = (model.sample(n_pairs, problem.lengths, rng) for _ in range(3))
    true, independent = model.paired_log_odds(first.x, first.z), model.paired_log_odds(second.x, third.z)
    return Estimate(float(np.mean(expit(true) + expit(independent))), math.sqrt(0.5 / n_pairs), n_pairs)
