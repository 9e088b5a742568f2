"""The likelihood of a document as a polynomial in θ, whose monomials θ^a of one degree form a lattice.

The document's linear forms θ·β_w are multiplied one by one, and every monomial is kept. The coefficients are λ for
both `LDA` and `PointPrior`. Weighted by the Dirichlet moments, they are LDA's lattice route.
"""

import math
from functools import lru_cache

import numpy as np

from topicsim.combinatorics import cached_if_small, compositions, n_compositions, predecessors
from topicsim.data import Counts, CsrArrays, Floats, Ints, check_integer, chunks, csr_arrays, doc_lengths
from topicsim.limits import MAX_COST, Cost, in_pieces, out_of_reach, require_memory
from topicsim.logspace import draw_columns, log, log_sum
from topicsim.models import dirichlet
from topicsim.models.base import require_room_for_moments

BLOCK_ENTRIES = 2**22
# Numbers within e^±600 of 1 leave 40 digits between them and the ends of float64.
_LOG_RANGE = 600.0
_LARGEST_IN_LANES = 2**16
# The steps for a multiplication in vector lanes, for one alone, for one in logs, and for an entry of `_tables`.
_IN_LANES, _ALONE, _IN_LOGS, _SETUP = 0.1, 1.0, 8.0, 40.0
# The tables' time and memory for each word, which outweigh the rest only with one topic.
_PER_STEP = Cost(400.0, 48.0)


class MonomialBasis:
    """The monomials of each order, and the likelihood's coefficients in them, for one set of topics.

    Row w of `words` holds word w's probability in each topic, scaled to a largest of 1. After the vocabulary come K
    more words, one that each topic alone has with weight 1. Adding them to a document multiplies its likelihood by a
    monomial in θ, and so gives any posterior moment. The coefficients do not depend on `alpha`, but their cost does.
    """

    def __init__(self, topics: Floats, alpha: Floats, max_cost: float = MAX_COST) -> None:
        self.alpha, self.max_cost = alpha.copy(), max_cost
        self.n_topics, self.vocab_size = topics.shape
        require_memory(f"LDA with {self.n_topics} topics", 16 * self.n_topics * (self.vocab_size + self.n_topics))
        words = np.vstack([topics.T, np.eye(self.n_topics)])
        largest = words.max(axis=1, keepdims=True)
        self.words: Floats = np.divide(words, largest, out=np.ones(words.shape), where=largest > 0)
        self._log_scales = log(largest[:, 0])

    def log_scales(self, docs: Counts) -> Floats:
        """What the scaling takes out of each document's probability: −inf if it has a word that no topic has."""
        return np.asarray(docs @ self._log_scales[: docs.shape[1]])

    def fits_float64(self, degree: int) -> bool:
        return _fits_float64(tuple(self.alpha.tolist()), degree)

    def lattice_cost(self, degree: int) -> Cost:
        return cost(degree, self.n_topics, in_logs=not self.fits_float64(degree))

    def exponents(self, order: int | None) -> Ints:
        return compositions(self._check_order(order), self.n_topics)

    def log_likelihood(self, z: Counts, order: int | None) -> Floats:
        order, lengths = self._check_order(order), doc_lengths(z)
        if (lengths > order).any():
            row = lengths.argmax()
            raise ValueError(f"z: row {row} has {lengths[row]} words, more than order={order}")
        require_room_for_moments(z.shape[0], n_compositions(order, self.n_topics), order)
        return log_coefficients(csr_arrays(z), np.arange(z.shape[0]), self.words, order) + self.log_scales(z)[:, None]

    def _check_order(self, order: int | None) -> int:
        order = check_integer(order, "order (the degree of the moments)")
        if (total := self.lattice_cost(min(order, 10**100)).total) > self.max_cost:
            what = f"order: listing the monomials of degree {order} in {self.n_topics} topics"
            raise out_of_reach(what, total, self.max_cost, "Use a lower order, or raise LDA's max_cost")
        return order


def size_of(degree: int, n_topics: int) -> float:
    """The number of monomials, or infinity past float64."""
    size = n_compositions(degree, n_topics)
    return float(size) if size.bit_length() < 1000 else math.inf


def cost(degree: int, n_topics: int, in_logs: bool) -> Cost:
    size = size_of(degree, n_topics)
    steps, entries = n_topics * size_of(degree, n_topics + 1), n_topics * size
    if size <= _LARGEST_IN_LANES and not in_logs:
        return Cost(_IN_LANES * (steps + entries) + n_topics * degree, 32 * entries + 256 * size)
    time = (_IN_LOGS if in_logs else _ALONE) * steps + _SETUP * entries
    return Cost(time + _PER_STEP.time * degree, 32 * entries + _PER_STEP.memory * degree)


@lru_cache(maxsize=4096)
def _fits_float64(alpha: tuple[float, ...], degree: int) -> bool:
    """Whether plain floats give every digit of P, for any document of this length whose words are scaled to 1.

    Some coefficient is then at least 1, so P is at least the smallest moment. None is over K^degree.
    """
    spread = degree * math.log(max(len(alpha), 2))
    return spread < _LOG_RANGE and spread - dirichlet.log_least_moment(np.array(alpha), degree) < _LOG_RANGE


def evaluate(docs: CsrArrays, rows: Ints, words: Floats, alpha: Floats, degree: int) -> Floats:
    """A row for each document: log P, and then the posterior mean."""
    exponents, key = compositions(degree, len(alpha)), tuple(alpha.tolist())
    if _fits_float64(key, degree):
        result = coefficients(docs, rows, words, degree, _moment_weights(degree, len(alpha), key))
        result[:, 1:] /= result[:, :1]
        result[:, 0] = np.log(result[:, 0])
    else:
        result, moments = np.empty((len(rows), 1 + len(alpha))), dirichlet.log_moments(alpha, exponents)
        for part in chunks(len(rows), BLOCK_ENTRIES // len(exponents)):
            terms = _one_by_one(docs, rows[part], log(words), degree, in_logs=True) + moments
            result[part, 0] = log_sum(terms)
            chances = np.exp(terms - result[part, :1])
            result[part, 1:] = chances @ exponents / chances.sum(axis=1, keepdims=True)
    result[:, 1:] = (alpha + result[:, 1:]) / (alpha.sum() + degree)
    return result


def draw(docs: CsrArrays, rows: Ints, words: Floats, alpha: Floats, degree: int, rng: np.random.Generator) -> Ints:
    """For each document, how many of its words came from each topic: a, drawn in proportion to λ_a·E[θ^a]."""
    exponents, chosen = compositions(degree, len(alpha)), np.empty(len(rows), np.int64)
    moments = dirichlet.log_moments(alpha, exponents)
    for part in chunks(len(rows), BLOCK_ENTRIES // len(exponents)):
        chosen[part] = draw_columns(log_coefficients(docs, rows[part], words, degree) + moments, rng)
    return exponents[chosen]


def coefficients(docs: CsrArrays, rows: Ints, words: Floats, degree: int, weights: Floats | None = None) -> Floats:
    """The coefficients of θ^a in ∏(θ·β_w) for each document, or their matrix product with `weights`.

    A document of fewer than `degree` words is multiplied by powers of Σθ = 1. Small coefficients underflow.
    """
    from topicsim.kernels.lattice import in_lanes
    from topicsim.kernels.vectors import LANES

    size = n_compositions(degree, words.shape[1])
    result = np.empty((len(rows), size if weights is None else weights.shape[1]))
    if size > _LARGEST_IN_LANES:
        for part in chunks(len(rows), BLOCK_ENTRIES // size):
            terms = _one_by_one(docs, rows[part], words, degree, in_logs=False)
            result[part] = terms if weights is None else terms @ weights
        return result
    tables = *_tables(degree, words.shape[1]), np.empty((0, 0)) if weights is None else weights
    in_pieces(
        lambda part: in_lanes(docs, rows[part], words, *tables, result[part]),
        len(rows),
        cost(degree, words.shape[1], in_logs=False).time,
        multiple=LANES,
    )
    return result


def log_coefficients(docs: CsrArrays, rows: Ints, words: Floats, degree: int) -> Floats:
    """The logs of `coefficients`, with every digit of even the smallest."""
    # Only these rows' words are looked at, since callers go through a large corpus in blocks.
    starts, sizes = docs.offsets[rows], docs.offsets[rows + 1] - docs.offsets[rows]
    entries = np.arange(sizes.sum()) + np.repeat(starts + sizes - np.cumsum(sizes), sizes)
    factors = words[docs.words[entries]]
    smallest = np.log(np.where(factors > 0, factors, 1.0).min(axis=1)) * docs.counts[entries]
    lowest = np.bincount(np.repeat(np.arange(len(rows)), sizes), smallest, len(rows))
    plain = (lowest > -_LOG_RANGE) & (degree * math.log(words.shape[1]) < _LOG_RANGE)
    result = np.empty((len(rows), n_compositions(degree, words.shape[1])))
    if plain.any():
        result[plain] = log(coefficients(docs, rows[plain], words, degree))
    if not plain.all():
        result[~plain] = _one_by_one(docs, rows[~plain], log(words), degree, in_logs=True)
    return result


def _one_by_one(docs: CsrArrays, rows: Ints, words: Floats, degree: int, in_logs: bool) -> Floats:
    from topicsim.kernels.lattice import one_by_one

    sizes, lower = _tables(degree, words.shape[1])
    result = np.empty((len(rows), sizes[-1]))
    in_pieces(
        lambda part: one_by_one(docs, rows[part], words, sizes, lower, in_logs, result[part]),
        len(rows),
        cost(degree, words.shape[1], in_logs).time,
    )
    return result


@cached_if_small
def _tables(degree: int, n_topics: int) -> tuple[Ints, Ints]:
    """The number of monomials after each word, and the position of each monomial's predecessors."""
    return np.array([n_compositions(step, n_topics) for step in range(degree + 1)]), predecessors(degree, n_topics)


@cached_if_small
def _moment_weights(degree: int, n_topics: int, alpha: tuple[float, ...]) -> Floats:
    """E[θ^a], and its products with the topic counts a."""
    exponents = compositions(degree, n_topics)
    moments = dirichlet.moments(np.array(alpha), exponents, compositions(0, n_topics))
    return np.hstack([moments, moments * exponents])
