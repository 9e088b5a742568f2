"""The lattice route: multiply a document's linear forms θ·β_w one by one, keeping every monomial."""

import math

import numpy as np

from topicsim.compositions import compositions, n_compositions, successors
from topicsim.data import Counts, Floats, chunks, doc_lengths
from topicsim.logspace import log

_MAX_ENTRIES = 5 * 10**7  # of the index tables; 400 MB each
_MAX_STEPS = 10**10
_CACHE_ENTRIES = 2**17


def steps(n_words: int, n_topics: int) -> int:
    """Multiplications for one document."""
    return n_topics * math.comb(n_words + n_topics - 1, n_topics)


def in_reach(n_words: int, n_topics: int) -> bool:
    entries = n_compositions(n_words, n_topics) * n_topics
    return entries <= _MAX_ENTRIES and steps(n_words, n_topics) <= _MAX_STEPS


def check_reach(n_words: int, n_topics: int, what: str) -> None:
    if not in_reach(n_words, n_topics):
        size = math.log10(n_compositions(n_words, n_topics))
        raise ValueError(
            f"{what}: exact LDA with {n_topics} topics and {n_words} words needs a lattice of about "
            f"10^{size:.1f} terms, which is out of reach; use fewer topics or fewer words"
        )


def check_pair_reach(x_words: int, z_words: int, n_topics: int) -> None:
    """Pairs need the joint moments of the two views' lattices, or else the lattice of the joined document."""
    check_reach(x_words, n_topics, "x")
    check_reach(z_words, n_topics, "z")
    if n_compositions(x_words, n_topics) * n_compositions(z_words, n_topics) * n_topics > _MAX_STEPS:
        check_reach(x_words + z_words, n_topics, "x and z joined")


def log_terms(docs: Counts, topics: Floats, degree: int, alpha: Floats | None = None) -> Floats:
    """Logs of the coefficients of θ^a in ∏(θ·β_w), a row a document, padded to `degree` with Σθ.

    With `alpha`, each step folds in its Dirichlet factor, so that entry a is P(document, topic counts a).
    """
    n_topics = len(topics)
    result = np.empty((docs.shape[0], n_compositions(degree, n_topics)))
    for part in chunks(docs.shape[0], _CACHE_ENTRIES // max(result.shape[1], degree * n_topics)):
        factors = _word_factors(docs[part], topics, degree)
        largest = factors.max(axis=1, keepdims=True)
        factors /= np.where(largest > 0, largest, 1.0)
        try:
            with np.errstate(under="raise", over="raise"):
                product = _multiply(factors, alpha, in_logs=False)
            terms = log(product)
        except FloatingPointError:
            # A term too small for float64 now can dominate after later words, so none may be dropped.
            terms = _multiply(log(factors), alpha, in_logs=True)
        result[part] = (terms + log(largest).sum(axis=0)).T
    return result


def _word_factors(docs: Counts, topics: Floats, degree: int) -> Floats:
    """[position, topic, document]: the probability of the word there, and 1 past a document's end."""
    factors = np.ones((docs.shape[0], degree, len(topics)))
    factors[np.arange(degree) < doc_lengths(docs)[:, None]] = topics.T[np.repeat(docs.indices, docs.data)]
    return np.ascontiguousarray(factors.transpose(1, 2, 0))


def _multiply(factors: Floats, alpha: Floats | None, in_logs: bool) -> Floats:
    add, times, zero, one = (np.logaddexp, np.add, -np.inf, 0.0) if in_logs else (np.add, np.multiply, 0.0, 1.0)
    degree, n_topics, n_docs = factors.shape
    terms = np.full((1, n_docs), one)
    last = max(degree - 1, 0)
    exponents, raised = compositions(last, n_topics), successors(last, n_topics)
    for step in range(degree):
        size = len(terms)
        grown = np.full((n_compositions(step + 1, n_topics), n_docs), zero)
        for k in range(n_topics):
            moved = times(terms, factors[step, k])
            if alpha is not None:
                used = exponents[:size, k] - (last - step if k == 0 else 0)
                chance = ((alpha[k] + used) / (alpha.sum() + step))[:, None]
                times(moved, np.log(chance) if in_logs else chance, out=moved)
            if k == 0:
                grown[:size] = moved
            else:
                grown[raised[k, :size]] = add(grown[raised[k, :size]], moved, out=moved)
        terms = grown
    return terms
