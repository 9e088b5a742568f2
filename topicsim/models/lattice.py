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
from topicsim.logspace import draw_columns, log, log_inner, log_sum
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


class Lattice:
    """The monomials of each order, the likelihood's coefficients in them, and their means under Dirichlet(`alpha`).

    Row w of `words` holds word w's probability in each topic, scaled to a largest of 1. After the vocabulary come K
    more words, one that each topic alone has with weight 1. Adding them to a document multiplies its likelihood by a
    monomial in θ, and so gives any posterior moment. Only `log_likelihood` undoes the scaling.
    """

    def __init__(self, topics: Floats, alpha: Floats, max_cost: float = MAX_COST) -> None:
        self.alpha, self.max_cost = alpha.copy(), max_cost
        self.n_topics, self.vocab_size = topics.shape
        require_memory(f"LDA with {self.n_topics} topics", 16 * self.n_topics * (self.vocab_size + self.n_topics))
        words = np.vstack([topics.T, np.eye(self.n_topics)])
        largest = words.max(axis=1, keepdims=True)
        self.words: Floats = np.divide(words, largest, out=np.ones(words.shape), where=largest > 0)
        self._log_scales = log(largest[: self.vocab_size, 0])
        self._log_least = np.log(self.words[: self.vocab_size].min(axis=1, initial=1, where=topics.T > 0))

    def log_scales(self, docs: Counts) -> Floats:
        """What the scaling takes out of each document's probability: −inf if it has a word that no topic has."""
        return np.asarray(docs @ self._log_scales)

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
        return self._log_coefficients(z, order) + self.log_scales(z)[:, None]

    def by_lattice(self, docs: CsrArrays, rows: Ints, length: int) -> Floats:
        """For each of these documents, which have one length: log P, and then the posterior mean."""
        alpha, exponents = self.alpha, compositions(length, self.n_topics)
        if self.fits_float64(length):
            result = self._coefficients(docs, rows, length, _moment_weights(length, len(alpha), tuple(alpha.tolist())))
            result[:, 1:] /= result[:, :1]
            result[:, 0] = np.log(result[:, 0])
        else:
            result, moments = np.empty((len(rows), 1 + len(alpha))), dirichlet.log_moments(alpha, exponents)
            for part in chunks(len(rows), BLOCK_ENTRIES // len(exponents)):
                terms = self._one_by_one(docs, rows[part], length, in_logs=True) + moments
                result[part, 0] = log_sum(terms)
                chances = np.exp(terms - result[part, :1])
                result[part, 1:] = chances @ exponents / chances.sum(axis=1, keepdims=True)
        result[:, 1:] = (alpha + result[:, 1:]) / (alpha.sum() + length)
        return result

    def draw_by_lattice(self, docs: Counts, length: int, rng: np.random.Generator) -> Ints:
        """For each document, how many of its words came from each topic: a, drawn in proportion to λ_a·E[θ^a]."""
        exponents, chosen = compositions(length, self.n_topics), np.empty(docs.shape[0], np.int64)
        moments = dirichlet.log_moments(self.alpha, exponents)
        for part in chunks(len(chosen), BLOCK_ENTRIES // len(exponents)):
            chosen[part] = draw_columns(self._log_coefficients(docs[part], length) + moments, rng)
        return exponents[chosen]

    def lifts(self, docs: Counts, degree: int, in_logs: bool) -> Floats:
        """λ(doc)/P(doc), or its logarithm."""
        exponents = compositions(degree, self.n_topics)
        if in_logs:
            terms = self._log_coefficients(docs, degree)
            return terms - log_sum(terms + dirichlet.log_moments(self.alpha, exponents))[:, None]
        terms = self._coefficients(csr_arrays(docs), np.arange(docs.shape[0]), degree)
        terms *= 1 / (terms @ dirichlet.moments(self.alpha, exponents, compositions(0, self.n_topics)))
        return terms

    def moments(self, lifts: Floats, degree: int, order: int, in_logs: bool, form: Floats | None = None) -> Floats:
        """[doc, a]: E[θ^a | doc] for Σa = `order`, or its logarithm, from the documents' `lifts` of this degree.

        With `form`, each θ^a is multiplied by θᵀ·form·θ.
        """
        alpha, seen, wanted = self.alpha, compositions(degree, self.n_topics), compositions(order, self.n_topics)
        result = np.empty((len(lifts), len(wanted)))
        for part in chunks(len(wanted), BLOCK_ENTRIES // len(seen)):
            weights = 1.0 if form is None else dirichlet.quadratic_means(alpha, seen, wanted[part], form)
            if in_logs:
                given = dirichlet.log_shifted_moments(alpha, seen, wanted[part]) + log(weights)
                result[:, part] = log_inner(lifts + dirichlet.log_moments(alpha, seen), given.T)
            else:
                result[:, part] = lifts @ (dirichlet.moments(alpha, seen, wanted[part]) * weights)
        return result

    def _check_order(self, order: int | None) -> int:
        order = check_integer(order, "order (the degree of the moments)")
        if (total := self.lattice_cost(min(order, 10**100)).total) > self.max_cost:
            what = f"order: listing the monomials of degree {order} in {self.n_topics} topics"
            raise out_of_reach(what, total, self.max_cost, "Use a lower order, or raise LDA's max_cost")
        return order

    def _coefficients(self, docs: CsrArrays, rows: Ints, degree: int, weights: Floats | None = None) -> Floats:
        """The coefficients of θ^a in ∏(θ·β_w) for each document, or their matrix product with `weights`.

        A document of fewer than `degree` words is multiplied by powers of Σθ = 1. Small coefficients underflow.
        """
        from topicsim.kernels.lattice import in_lanes
        from topicsim.kernels.vectors import LANES

        size = n_compositions(degree, self.n_topics)
        result = np.empty((len(rows), size if weights is None else weights.shape[1]))
        if size > _LARGEST_IN_LANES:
            for part in chunks(len(rows), BLOCK_ENTRIES // size):
                terms = self._one_by_one(docs, rows[part], degree, in_logs=False)
                result[part] = terms if weights is None else terms @ weights
            return result
        tables = self.words, *_tables(degree, self.n_topics), np.empty((0, 0)) if weights is None else weights
        each = cost(degree, self.n_topics, in_logs=False).time
        in_pieces(lambda part: in_lanes(docs, rows[part], *tables, result[part]), len(rows), each, multiple=LANES)
        return result

    def _log_coefficients(self, docs: Counts, degree: int) -> Floats:
        """The logs of `_coefficients`, with every digit of even the smallest."""
        plain = (docs @ self._log_least > -_LOG_RANGE) & (degree * math.log(self.n_topics) < _LOG_RANGE)
        arrays, result = csr_arrays(docs), np.empty((len(plain), n_compositions(degree, self.n_topics)))
        if plain.any():
            result[plain] = log(self._coefficients(arrays, np.flatnonzero(plain), degree))
        if not plain.all():
            result[~plain] = self._one_by_one(arrays, np.flatnonzero(~plain), degree, in_logs=True)
        return result

    def _one_by_one(self, docs: CsrArrays, rows: Ints, degree: int, in_logs: bool) -> Floats:
        from topicsim.kernels.lattice import one_by_one

        tables = log(self.words) if in_logs else self.words, *_tables(degree, self.n_topics), in_logs
        result = np.empty((len(rows), n_compositions(degree, self.n_topics)))
        each = cost(degree, self.n_topics, in_logs).time
        in_pieces(lambda part: one_by_one(docs, rows[part], *tables, result[part]), len(rows), each)
        return result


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
