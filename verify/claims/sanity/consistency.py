"""A model's sampler, probabilities and posteriors describe one and the same law.

Setting: any topic model, seen through its public methods alone. Every other claim takes this for granted.
Statement: P(x w)/P(x) = E[θ | x]·β_w for each next word w, and pairs of words have the probabilities that the
    prior implies. Sampled views have the stated lengths, words, dependence and θ.
Tight: all are identities.
Source: ours; they follow from the definition of the model.

>>> import topicsim, verify
>>> print(verify.check("consistency", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import expit

from topicsim import LDA, Corpus, PointPrior, Poisson, Problem, SingleTopic, TopicModel
from topicsim.data import Counts, Floats, Ints, doc_lengths
from topicsim.roundoff import SMALLEST_RELATIVE, of_probabilities
from verify.claims.joined import joined_log_prob
from verify.core import decision
from verify.core.assumptions import require_time, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, check_count
from verify.core.intervals import Budget
from verify.core.result import Part, Verdict
from verify.problems import toys

_EXACT_DOCS, _MOST_WORDS = 8, 32
_RELATIVE_TOLERANCE = 1e-10


def run(request: CheckRequest, shares_theta: bool = True, *, n_docs: int = 16_000) -> Findings:
    problem, n_docs = topic_problem(request.subject), check_count(n_docs, "n_docs", 100, 10**8)
    require_time(problem, 2 * n_docs)
    model, rng, budget = problem.model, request.stream("words"), request.budget
    chances = np.exp(model.log_prob(_documents(np.arange(model.vocab_size), model)))
    words = rng.permutation(np.flatnonzero(chances > 0))[:_MOST_WORDS]
    probe = model.sample(_EXACT_DOCS, problem.lengths, rng)
    parts = [decision.headline(_next_word(model, probe.x, words)), _word_pairs(model, words)]

    def attempt(effort: int) -> list[Part]:
        first, second = (model.sample(n_docs * effort, problem.lengths, request.stream(name, effort)) for name in "12")
        if not shares_theta:
            first = replace(first, z=model.sample(n_docs * effort, problem.lengths, rng).z)
        return [*_views(problem, first, chances, budget), *_dependence(model, first, second.z, budget)]

    # The sampler is judged against the methods above, so there is no point in it if they are wrong.
    if all(part.verdict != Verdict.VIOLATED for part in parts):
        parts += request.until_decided((1, 4, 16), attempt)
    return parts, {}


def _next_word(model: TopicModel, x: Counts, words: Ints) -> Part:
    log_x = model.log_prob(x)
    joined = np.exp(joined_log_prob(model, x, _documents(words, model)) - log_x[:, None])
    predicted = model.posterior_mean(x) @ model.topics[:, words]
    relative = max(_RELATIVE_TOLERANCE, of_probabilities(log_x))
    return decision.agreement("P(x w)/P(x) = E[θ | x]·β_w", joined, predicted, relative * predicted + SMALLEST_RELATIVE)


def _word_pairs(model: TopicModel, words: Ints) -> Part:
    name = "P(v w) = β_v·E[θθᵀ]·β_w under the stated prior"
    if isinstance(model, LDA):
        total = model.alpha.sum()
        moments = (np.outer(model.alpha, model.alpha) + np.diag(model.alpha)) / (total * (total + 1))
    elif isinstance(model, SingleTopic):
        moments = np.diag(model.prior)
    elif isinstance(model, PointPrior):
        moments = model.points.T * model.weights @ model.points
    else:
        return decision.not_applicable(name, "identity", f"the prior of a {type(model).__name__} is not known")
    wanted = (model.topics[:, words].T @ moments @ model.topics[:, words]).ravel()
    pairs = _documents(np.repeat(words, len(words)), model) + _documents(np.tile(words, len(words)), model)
    found = np.exp(model.log_prob(pairs))
    return decision.agreement(name, found, wanted, _RELATIVE_TOLERANCE * wanted + SMALLEST_RELATIVE)


def _views(problem: Problem, corpus: Corpus, chances: Floats, budget: Budget) -> Iterator[Part]:
    # A score that is high on the commonest words, and one that is high on the first topic's.
    lean = problem.model.topics[0] / np.maximum(problem.model.topics.sum(axis=0), SMALLEST_RELATIVE)
    scores = {"common words": chances / chances.max(), "words of topic 0": (0.25 + 0.75 * lean / lean.max())}
    for view, docs, length in zip("xz", (corpus.x, corpus.z), problem.lengths, strict=True):
        sizes = doc_lengths(docs)
        if isinstance(length, Poisson):
            ratio = np.exp(-1 / (1 + length.mean))
            wanted = float(np.exp(length.mean * (ratio - 1)))
            yield decision.bounded_equality(f"{view} has Poisson lengths", ratio**sizes, wanted, budget)
        else:
            yield decision.agreement(f"{view} has {length} words", sizes.astype(np.float64), np.array(length), 0.0)
        for name, score in scores.items() if np.count_nonzero(sizes) > 1 else ():
            means = (docs @ score)[sizes > 0] / sizes[sizes > 0]
            yield decision.bounded_equality(f"{view} has its share of {name}", means, float(chances @ score), budget)


def _dependence(model: TopicModel, corpus: Corpus, other_z: Counts, budget: Budget) -> Iterator[Part]:
    """The density of true pairs is g* times that of independent ones, and the posterior mean is calibrated for θ."""
    true, independent = model.paired_log_odds(corpus.x, corpus.z), model.paired_log_odds(corpus.x, other_z)
    name = "E[1/(1 + g*)] over true pairs = E[g*/(1 + g*)] over independent ones"
    yield decision.bounded_equality(name, expit(-true), expit(independent), budget)
    mean, name = model.posterior_mean(corpus.x), "E[θ·E[θ | x]] = E‖E[θ | x]‖²"
    yield decision.bounded_equality(name, (corpus.theta * mean).sum(axis=1), (mean**2).sum(axis=1), budget)


def _documents(words: Ints, model: TopicModel) -> Counts:
    """A one-word document for each."""
    return sparse.eye_array(model.vocab_size, dtype=np.int64, format="csr")[words]


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        random = partial(toys.random_topics, family)
        yield Case(family, random)
        yield Case(f"{family} anchors poisson", partial(toys.anchored, family))
        yield Case(family, random, twin="fresh-theta")
    yield Case("correlated points", toys.correlated)


CLAIM = Claim(
    name="consistency",
    statement="the model's sampler, probabilities and posteriors describe one law",
    source="ours, from the definition of the model",
    assumptions="a topic model",
    false_twins={"fresh-theta": Twin("the same holds when z comes from a θ of its own", shares_theta=False)},
    run=run,
    cases=tuple(_cases()),
)
