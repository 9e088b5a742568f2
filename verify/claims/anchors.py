"""A landmark made of anchor words reads off one posterior moment.

Setting: LDA in which each topic has a word of its own; l_a holds a_k copies of topic k's.
Statement: g*(x, l_a) = E[θ^a | x]/E[θ^a].
Tight: it is an identity.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Theorem 3, whose landmarks these are.

>>> import topicsim, verify
>>> model = topicsim.LDA(topicsim.anchor_topics(3, 8, seed=0), 0.3)
>>> print(verify.check("anchors", topicsim.Problem(model, (5, 2), topicsim.Label([1, 0, 0]))).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from topicsim import LDA, Critic, dirichlet
from topicsim.data import Counts, Floats, Ints, check_integer, doc_lengths
from verify import judging, monomials, problems
from verify.claims.claim import PAPER_B, Case, Claim, Findings
from verify.posterior_problems import separated, with_anchors
from verify.results import Part, Verdict
from verify.streams import stream
from verify.subjects import Subject, model_of, topic_problem

_MOST_LANDMARKS = 500
_HIGHEST_DEFAULT_ORDER = 8


def run(
    subject: Subject, critic: Critic | None, seed: int, twin: str | None, *, order: int | None = None, n_docs: int = 50
) -> Findings:
    n_docs = check_integer(n_docs, "n_docs", 1)
    order = None if order is None else check_integer(order, "order", 1)
    problem, model = topic_problem(subject), model_of(subject, LDA)
    words = _nearest_to_anchors(model) if twin == "near-anchors" else monomials.own_words(model)[0]
    x = model.sample(n_docs, problem.lengths, stream(seed, "documents")).x
    longest = int(doc_lengths(x).max())
    if order is None:
        order, highest = 1, min(monomials.usual_lengths(problem)[1], _HIGHEST_DEFAULT_ORDER)
        while order < highest and _is_quick(model, longest, order + 1, n_docs):
            order += 1
    monomials.require_affordable(model, longest + order, n_docs * monomials.dimension(model, order))
    parts = [part for degree in range(1, order + 1) for part in _at_order(model, x, words, degree, twin)]
    return parts, {"anchors": words.tolist(), "order": order}


def _is_quick(model: LDA, longest: int, order: int, n_docs: int) -> bool:
    n_landmarks = monomials.dimension(model, order)
    return n_landmarks <= _MOST_LANDMARKS and monomials.affordable(model, longest + order, 10 * n_docs * n_landmarks)


def _at_order(model: LDA, x: Counts, words: Ints, order: int, twin: str | None) -> list[Part]:
    exponents, n_topics = model.exponents(order), model.n_topics
    to_words = sparse.csr_array((np.ones(n_topics), (np.arange(n_topics), words)), shape=model.topics.shape)
    landmarks = sparse.csr_array(exponents) @ to_words
    rows, columns = np.divmod(np.arange(x.shape[0] * len(exponents)), len(exponents))
    log_joined = model.log_prob(x[rows] + landmarks[columns]).reshape(x.shape[0], -1)
    log_odds = log_joined - model.log_prob(x)[:, None] - model.log_prob(landmarks)
    if twin == "product-of-means":
        log_prior, symbol = exponents @ np.log(model.alpha / model.alpha.sum()), "∏E[θ_k]^a_k"
    else:
        log_prior, symbol = dirichlet.log_moments(model.alpha, exponents), "E[θ^a]"
    moments = model.posterior(x, order)
    # Three logs of probabilities and one of a moment, each with its own round-off.
    tolerance = 4 * monomials.roundoff_of(log_joined) * np.maximum(moments, monomials.SMALLEST_RELATIVE)

    def compare(route: str, scores: Floats) -> Part:
        # Multiplied through by E[θ^a], since at tiny α the ratio overflows.
        name = f"order {order}: g*(x, l_a)·{symbol} = E[θ^a | x], with g* from {route}"
        return judging.agreement(name, np.exp(scores + log_prior), moments, tolerance)

    return [judging.headline(compare("log_prob", log_odds)), compare("log_odds", model.log_odds(x, landmarks))]


def _nearest_to_anchors(model: LDA) -> Ints:
    return np.asarray((model.topics / np.maximum(model.topics.sum(axis=0), monomials.SMALLEST_RELATIVE)).argmax(axis=1))


def _cases() -> Iterator[Case]:
    case, skip = partial(Case, "anchors"), partial(Case, "anchors", expected=Verdict.NOT_APPLICABLE)
    anchored, nearly = partial(with_anchors, "lda", (6, 4)), partial(separated, "lda", (6, 4), 0.999)
    yield case("lda anchors", anchored)
    yield case("lda anchors poisson", partial(problems.anchored, "lda"))
    yield case("lda anchors", anchored, twin="product-of-means")
    yield case("lda near-anchors", nearly, twin="near-anchors")
    yield skip("lda near-anchors", nearly, why="every word occurs in every topic")
    yield skip("single anchors", partial(with_anchors, "single", (6, 4)), why="two anchors never share a document")


CLAIM = Claim(
    name="anchors",
    statement="g*(x, l_a) = E[θ^a | x]/E[θ^a], where l_a holds a_k copies of topic k's anchor word",
    source=f"{PAPER_B}, Theorem 3",
    assumptions="LDA; each topic has a word that no other topic uses",
    twins={
        "product-of-means": "the same with ∏E[θ_k]^a_k for E[θ^a] (true at order 1 only)",
        "near-anchors": "the same with each topic's most exclusive word, anchor or not",
    },
    run=run,
    cases=tuple(_cases()),
)
