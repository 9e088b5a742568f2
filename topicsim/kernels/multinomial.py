"""Many draws from one multinomial law, several times as fast as NumPy's, which sets each one up afresh."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from topicsim.data import Floats
from topicsim.kernels.compiling import inlined, kernel

_Marks = NDArray[np.int32]

_MOST_ENTRIES = 2**17
_MARKS = 1024
# The Poisson counts aim this many standard deviations under the total. Nearer is quicker, but overshoots more often.
_MARGIN = 1.2


class Multinomial:
    """`size` independent draws from `law`, and then one more from `last` if that is given.

    Independent Poisson counts are multinomial given their sum. So a large total starts from such counts, drawn
    again if they overshoot it, and only the rest is drawn one by one. The law is exactly the multinomial.
    """

    def __init__(self, law: Floats, size: int, last: Floats | None = None) -> None:
        self._law, self._size, self._has_last = law, size, last is not None
        self._singles = _inverse(np.array([law, law if last is None else last]))
        # NumPy's cost does not grow with the size, and a table's does.
        self._by_numpy = size > 2 * len(law) and size * len(law) > _MOST_ENTRIES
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
        _add_counts(counts, left, self._has_last, *self._singles, *self._poissons, rng.integers(2**64, dtype=np.uint64))
        return counts


def _inverse(laws: Floats) -> tuple[Floats, _Marks]:
    """Each row's distribution function, and the outcome at each of evenly spaced marks, from which a search starts."""
    sums = np.cumsum(laws, axis=1)
    cdfs = sums / sums[:, -1:]
    return cdfs, _marks(cdfs)


@kernel
def _marks(cdfs: Floats) -> _Marks:
    marks = np.empty((len(cdfs), _MARKS), np.int32)
    for row in range(len(cdfs)):
        outcome = 0
        for mark in range(_MARKS):
            while cdfs[row, outcome] <= mark / _MARKS:
                outcome += 1
            marks[row, mark] = outcome
    return marks


@inlined
def _next(state: np.uint64, cdfs: Floats, marks: _Marks, row: int) -> tuple[np.uint64, np.uint64]:
    """The new state and an outcome. The bits are SplitMix64's, since a call to a Generator would double the cost."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    whole = (bits ^ (bits >> np.uint64(31))) >> np.uint64(11)
    uniform, outcome = np.int64(whole) * 2.0**-53, np.uint64(marks[row, whole // np.uint64(2**53 // _MARKS)])
    while cdfs[row, outcome] <= uniform:
        outcome += np.uint64(1)
    return state, outcome


@kernel
def _add_counts(
    counts: Floats,
    size: int,
    has_last: bool,
    cdfs: Floats,
    marks: _Marks,
    poisson_cdfs: Floats,
    poisson_marks: _Marks,
    state: np.uint64,
) -> None:
    for draw in range(len(counts)):
        left = -1
        while left < 0:
            left = size
            for column in range(len(poisson_cdfs)):
                state, count = _next(state, poisson_cdfs, poisson_marks, column)
                counts[draw, column] = int(np.int64(count))
                left -= int(np.int64(count))
        for _ in range(left):
            state, outcome = _next(state, cdfs, marks, 0)
            counts[draw, outcome] += 1
        if has_last:
            state, outcome = _next(state, cdfs, marks, 1)
            counts[draw, outcome] += 1
