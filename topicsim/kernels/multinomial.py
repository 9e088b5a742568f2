"""Multinomial draws: many from one law, as for landmarks, and the words of documents.

Both invert a distribution function, and start each search from a guide table of evenly spaced quantiles.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from topicsim.data import CsrArrays, Floats, Ints
from topicsim.kernels.compiling import inlined, kernel
from topicsim.kernels.vectors import instruction

# The distribution functions of some laws, and their guide tables, each in a row.
_Inverse = tuple[Floats, NDArray[np.int32]]

_MOST_POISSON_ENTRIES = 2**17
_GUIDE_SIZE = 1024
# The Poisson counts aim this many standard deviations under the total. Nearer is quicker, but overshoots more often.
_MARGIN = 1.2


class Multinomial:
    """`size` independent draws from `law`, and then one more from `last` if that is given.

    Many such counts come several times as fast as from NumPy, which sets each one up afresh.
    Independent Poisson counts are multinomial given their sum. So a large total starts from such counts, drawn
    again if they overshoot it, and only the rest is drawn one by one. The law is exactly the multinomial.
    """

    def __init__(self, law: Floats, size: int, last: Floats | None = None) -> None:
        self._law, self._size, self._has_last = law, size, last is not None
        self._singles = _inverse(np.array([law, law if last is None else last]))
        # NumPy's cost does not grow with the size, and a table's does.
        self._by_numpy = size > 2 * len(law) and size * len(law) > _MOST_POISSON_ENTRIES
        if self._by_numpy or size <= 2 * len(law):
            self._poissons = _inverse(np.ones((0, 1)))
        else:
            means, counts = (size - _MARGIN * math.sqrt(size)) * law[:, None], np.arange(size + 1)
            # Counts over the total would be drawn again anyway.
            self._poissons = _inverse(np.exp(xlogy(counts, means) - means - gammaln(counts + 1)))

    def counts(self, n_draws: int, rng: np.random.Generator) -> Floats:
        """A row for each draw, and a column for each outcome."""
        if self._by_numpy:
            counts, left = rng.multinomial(self._size, self._law, n_draws).astype(np.float64), 0
        else:
            counts, left = np.zeros((n_draws, len(self._law))), self._size
        _add_counts(counts, left, self._has_last, self._singles, self._poissons, rng.integers(2**64, dtype=np.uint64))
        return counts


def _inverse(laws: Floats) -> _Inverse:
    sums = np.cumsum(laws, axis=1)
    cdfs = sums / sums[:, -1:]
    return cdfs, _guide_tables(cdfs, _GUIDE_SIZE)


@kernel
def _guide_tables(cdfs: Floats, size: int) -> NDArray[np.int32]:
    """[row, i]: the outcome at the quantile i/size. The size is a power of two, so these quantiles are exact."""
    guides, step = np.empty((len(cdfs), size), np.int32), 1 / size
    for row in range(len(cdfs)):
        outcome = 0
        for cell in range(size):
            while cdfs[row, outcome] <= cell * step:
                outcome += 1
            guides[row, cell] = outcome
    return guides


@inlined
def _next(state: np.uint64, cdfs: Floats, guides: NDArray[np.int32], row: int) -> tuple[np.uint64, np.uint64]:
    """The new state and an outcome. The bits are SplitMix64's, since a call to a Generator would double the cost."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    whole = (bits ^ (bits >> np.uint64(31))) >> np.uint64(11)
    uniform, outcome = np.int64(whole) * 2.0**-53, np.uint64(guides[row, whole // np.uint64(2**53 // _GUIDE_SIZE)])
    while cdfs[row, outcome] <= uniform:
        outcome += np.uint64(1)
    return state, outcome


@kernel
def _add_counts(
    counts: Floats, size: int, has_last: bool, singles: _Inverse, poissons: _Inverse, state: np.uint64
) -> None:
    (cdfs, guides), (poisson_cdfs, poisson_guides) = singles, poissons
    for draw in range(len(counts)):
        left = -1
        while left < 0:
            left = size
            for column in range(len(poisson_cdfs)):
                state, count = _next(state, poisson_cdfs, poisson_guides, column)
                counts[draw, column] = int(np.int64(count))
                left -= int(np.int64(count))
        for _ in range(left):
            state, outcome = _next(state, cdfs, guides, 0)
            counts[draw, outcome] += 1
        if has_last:
            state, outcome = _next(state, cdfs, guides, 1)
            counts[draw, outcome] += 1


@instruction(types.int64(types.int64))
def _lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@kernel
def invert(cumulative: Floats, uniforms: Floats, words: Ints) -> None:
    """`searchsorted(cumulative, uniforms, "right")`, started from a table so that it takes about one step."""
    n_cells = 1
    while n_cells < min(8 * len(cumulative), len(uniforms) // 4):
        n_cells *= 2
    guide = _guide_tables(cumulative[None], n_cells)[0]
    for token, uniform in enumerate(uniforms):
        cell = int(uniform * n_cells)
        low, high = guide[cell], guide[cell + 1] if cell + 1 < n_cells else len(cumulative) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cumulative[middle] <= uniform else (low, middle)
        words[token] = low


@kernel
def tally(topic_counts: Ints, starts: Ints, words: Ints, vocab_size: int) -> CsrArrays:
    """Deal out the words, of which topic k's begin at `starts[k]`, and count each document's in order.

    A bit set marks the words that were seen, and a second one marks the first's nonzero cells. Reading them off
    gives the words in order without a sort.
    """
    n_docs, n_topics = topic_counts.shape
    room = min(topic_counts.sum(), n_docs * vocab_size)
    docs = CsrArrays(np.zeros(n_docs + 1, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
    seen = np.zeros(vocab_size, np.int64)
    bits, blocks = np.zeros(vocab_size // 64 + 1, np.int64), np.zeros(vocab_size // 4096 + 1, np.int64)
    starts, entry = starts.copy(), 0
    for row in range(n_docs):
        for k in range(n_topics):
            for token in range(starts[k], starts[k] + topic_counts[row, k]):
                word = words[token]
                seen[word] += 1
                bits[word >> 6] |= 1 << (word & 63)
                blocks[word >> 12] |= 1 << ((word >> 6) & 63)
            starts[k] += topic_counts[row, k]
        for block in range(len(blocks)):
            outer, blocks[block] = blocks[block], 0
            while outer:
                cell = 64 * block + _lowest_bit(outer)
                outer, inner, bits[cell] = outer & (outer - 1), bits[cell], 0
                while inner:
                    word = 64 * cell + _lowest_bit(inner)
                    docs.words[entry], docs.counts[entry], seen[word] = word, seen[word], 0
                    inner, entry = inner & (inner - 1), entry + 1
        docs.offsets[row + 1] = entry
    return CsrArrays(docs.offsets, docs.words[:entry], docs.counts[:entry])
