"""A landmark made of anchor words reads off one posterior moment.

Setting: each topic has a word of its own, and the prior, Dirichlet or not, has mass inside the simplex. l_a holds
    a_k copies of topic k's word.
Statement: g*(x, l_a) = E[θ^a | x]/E[θ^a]. So the posterior mean of any polynomial in θ is linear in φ*.
Tight: it is an identity.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Theorem 3, whose landmarks these are.

>>> import topicsim, verify
>>> model = topicsim.LDA(topicsim.anchor_topics(3, 8, seed=0), 0.3)
>>> print(verify.check("anchors", topicsim.Problem(model, (5, 2), topicsim.Label([1, 0, 0]))).verdict)
holds
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from topicsim import LDA, PointPrior, Problem, TopicModel
from topicsim.data import Counts, Floats, Ints, doc_lengths
from topicsim.logspace import log
from topicsim.models import dirichlet
from topicsim.roundoff import SMALLEST_RELATIVE, of_probabilities
from verify.claims import monomials
from verify.claims.joined import joined_log_prob
from verify.core import decision
from verify.core.assumptions import (
    Inapplicable,
    affordable,
    dimension,
    on_corners,
    require_affordable,
    topic_problem,
    usual_lengths,
)
from verify.core.claim import PAPER_B, Case, CheckRequest, Claim, Findings, Twin, check_count, refused
from verify.core.result import Part
from verify.problems import toys
from verify.problems.toys import separated, with_anchors

_MOST_LANDMARKS = 500
_HIGHEST_DEFAULT_ORDER = 8


def _log_moments(model: TopicModel, order: int) -> Floats:
    """log E[θ^a], from the prior's parameters where they are known, and not from the posterior's code."""
    if isinstance(model, LDA):
        return dirichlet.log_moments(model.alpha, model.exponents(order))
    if isinstance(model, PointPrior):
        logs = sparse.csr_array(model.exponents(order)) @ log(model.points).T
        return np.asarray(logsumexp(logs + log(model.weights), axis=1))
    return np.log(monomials.prior_moments(model, order))


def _nearest_to_anchors(model: TopicModel) -> Ints:
    return np.asarray((model.topics / np.maximum(model.topics.sum(axis=0), SMALLEST_RELATIVE)).argmax(axis=1))


def _anchor_words(model: TopicModel) -> Ints:
    return monomials.own_words(model)[0]


def _log_product_of_means(model: TopicModel, order: int) -> Floats:
    return model.exponents(order) @ (_log_moments(model, 1) @ model.exponents(1))


# The symbol of the factor that g* is multiplied by, and its log for each monomial of an order.
Factor = tuple[str, Callable[[TopicModel, int], Floats]]


def run(
    request: CheckRequest,
    choose_words: Callable[[TopicModel], Ints] = _anchor_words,
    factor: Factor = ("E[θ^a]", _log_moments),
    *,
    order: int | None = None,
    n_docs: int = 50,
) -> Findings:
    n_docs = check_count(n_docs, "n_docs", 1, 10**7)
    order = None if order is None else check_count(order, "order", 1, 10**4)
    problem = topic_problem(request.subject)
    model = problem.model
    if on_corners(model) or (isinstance(model, PointPrior) and not model.points[model.weights > 0].all(axis=1).any()):
        raise Inapplicable("the prior needs mass inside the simplex, so that every landmark can occur")
    words = choose_words(model)
    x = model.sample(n_docs, problem.lengths, request.stream("documents")).x
    longest = int(doc_lengths(x).max())
    if order is None:
        order, highest = 1, min(usual_lengths(problem)[1], _HIGHEST_DEFAULT_ORDER)
        while order < highest and _is_quick(model, longest, order + 1, n_docs):
            order += 1
    require_affordable(model, longest + order, n_docs * dimension(model, order))
    parts = [part for degree in range(1, order + 1) for part in _at_order(model, x, words, degree, factor)]
    return parts, {"anchors": words.tolist(), "order": order}


def _is_quick(model: TopicModel, longest: int, order: int, n_docs: int) -> bool:
    n_landmarks = dimension(model, order)
    return n_landmarks <= _MOST_LANDMARKS and affordable(model, longest + order, 10 * n_docs * n_landmarks)


def _at_order(model: TopicModel, x: Counts, words: Ints, order: int, factor: Factor) -> list[Part]:
    exponents, n_topics = model.exponents(order), model.n_topics
    to_words = sparse.csr_array((np.ones(n_topics), (np.arange(n_topics), words)), shape=model.topics.shape)
    landmarks = sparse.csr_array(exponents) @ to_words
    log_joined = joined_log_prob(model, x, landmarks)
    log_odds = log_joined - model.log_prob(x)[:, None] - model.log_prob(landmarks)
    symbol, log_prior = factor[0], factor[1](model, order)
    moments = model.posterior(x, order)
    # Three logs of probabilities and one of a moment, each with its own round-off.
    tolerance = 4 * of_probabilities(log_joined) * np.maximum(moments, SMALLEST_RELATIVE)

    def compare(route: str, scores: Floats) -> Part:
        # Multiplied through by E[θ^a], since at tiny α the ratio overflows.
        name = f"order {order}: g*(x, l_a)·{symbol} = E[θ^a | x], with g* from {route}"
        return decision.agreement(name, np.exp(scores + log_prior), moments, tolerance)

    return [decision.headline(compare("log_prob", log_odds)), compare("log_odds", model.log_odds(x, landmarks))]


def _on_points(inside: float) -> Problem:
    """A prior with two peaks on the simplex's edges and, with the weight `inside`, one inside it."""
    lda, points = with_anchors("lda", (6, 4)), [[0.9, 0.1, 0], [0, 0.3, 0.7], [0.2, 0.5, 0.3]]
    return Problem(PointPrior(lda.model.topics, points, [0.6 - inside, 0.4, inside]), lda.lengths, lda.label)


def _cases() -> Iterator[Case]:
    anchored, nearly = partial(with_anchors, "lda", (6, 4)), partial(separated, "lda", (6, 4), 0.999)
    yield Case("lda anchors", anchored)
    yield Case("lda anchors poisson", partial(toys.anchored, "lda"))
    yield Case("lda anchors", anchored, twin="product-of-means")
    yield Case("points anchors", partial(_on_points, 0.1))
    yield Case("points anchors", partial(_on_points, 0.1), twin="product-of-means")
    yield refused("points on edges", partial(_on_points, 0), why="the prior has no mass inside the simplex")
    yield Case("lda near-anchors", nearly, twin="near-anchors")
    yield refused("lda near-anchors", nearly, why="every word occurs in every topic")
    yield refused("single anchors", partial(with_anchors, "single", (6, 4)), why="two anchors never share a document")


CLAIM = Claim(
    name="anchors",
    statement="g*(x, l_a) = E[θ^a | x]/E[θ^a], where l_a holds a_k copies of topic k's anchor word",
    source=f"{PAPER_B}, Theorem 3",
    assumptions="each topic has a word that no other topic uses; any prior with mass inside the simplex",
    false_twins={
        "product-of-means": Twin(
            "the same with ∏E[θ_k]^a_k for E[θ^a] (true at order 1 only)", factor=("∏E[θ_k]^a_k", _log_product_of_means)
        ),
        "near-anchors": Twin(
            "the same with each topic's most exclusive word, anchor or not", choose_words=_nearest_to_anchors
        ),
    },
    run=run,
    cases=tuple(_cases()),
)
