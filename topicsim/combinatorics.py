"""The ways to share n items among K parts: bags of words, and the monomials of a polynomial in θ."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy.special import gammaln

from topicsim.data import Floats, Ints, chunks

F = TypeVar("F", bound=Callable[..., Any])

_MOST_KEPT_ENTRIES = 2**17
_PAIRS_AT_ONCE = 2**14


def n_compositions(total: int, parts: int) -> int:
    return math.comb(total + parts - 1, parts - 1)


def cached_if_small(function: F) -> F:
    """Cache a function of (total, parts, …), but not where its tables would hold on to much memory."""
    cached = lru_cache(maxsize=128)(function)

    @wraps(function)
    def call(total: int, parts: int, *others: Any) -> Any:
        small = n_compositions(total, parts) * parts <= _MOST_KEPT_ENTRIES
        return (cached if small else function)(total, parts, *others)

    return cast(F, call)


@cached_if_small
def compositions(total: int, parts: int) -> Ints:
    """All vectors of whole numbers with this sum, in reverse lexicographic order.

    A row's position does not depend on its first entry, so a smaller total gives a prefix of the rows.

    >>> compositions(2, 2).tolist()
    [[2, 0], [1, 1], [0, 2]]
    """
    result = np.empty((n_compositions(total, parts), parts), dtype=np.int64)
    left = np.array([total])
    for part in range(parts - 1):
        choices = left + 1
        rest = np.arange(choices.sum()) - np.repeat(np.cumsum(choices) - choices, choices)
        completions = _sizes(total, parts - part - 1)[rest]
        result[:, part] = np.repeat(np.repeat(left, choices) - rest, completions)
        left = rest
    result[:, -1] = left
    result.flags.writeable = False
    return result


def partitions(total: int, parts: int, most: int) -> Ints | None:
    """The compositions whose entries never rise, or None if there are more than `most` of them.

    >>> partitions(4, 3, most=10).tolist()
    [[4, 0, 0], [3, 1, 0], [2, 2, 0], [2, 1, 1]]
    """
    result, left = np.full((1, 1), total), np.array([total])
    for remaining in range(parts, 0, -1):
        largest = np.minimum(result[:, -1], left)
        choices = largest + 1 + left // -remaining
        if choices.sum() > most:
            return None
        part = np.repeat(largest + np.cumsum(choices) - choices, choices) - np.arange(choices.sum())
        result, left = np.column_stack([result.repeat(choices, axis=0), part]), left.repeat(choices) - part
    return result[:, 1:]


def evenest(total: int, parts: int) -> Ints:
    """A composition whose entries differ by at most 1."""
    return (total + np.arange(parts)) // parts


def predecessors(total: int, parts: int) -> Ints:
    """[i, k]: the position of composition i with part k lowered, or one past the last position if that part is 0.

    Part 0 gives i itself, even if it is 0 there: it then lies past the compositions of the smaller total.
    """
    rows = compositions(total, parts)
    result, tails = np.empty_like(rows), total - rows[:, 0]
    result[:, 0] = place = np.arange(len(rows))
    for part in range(1, parts):
        place = place - _sizes(total, parts - part)[tails - 1]
        result[:, part] = np.where(rows[:, part] > 0, place, len(rows))
        tails = tails - rows[:, part]
    return result


def log_multinomial(bags: Ints) -> Floats:
    """The log of the number of sequences that each row stands for."""
    return np.asarray(gammaln(bags.sum(axis=1) + 1) - gammaln(bags + 1).sum(axis=1), dtype=np.float64)


def pair_chunks(n_rows: int, n_columns: int) -> Iterator[tuple[Ints, Ints]]:
    """The row and the column of every cell of a matrix, in row order and some thousands at a time."""
    return (np.divmod(np.r_[part], n_columns) for part in chunks(n_rows * n_columns, _PAIRS_AT_ONCE))


def _sizes(largest_total: int, parts: int) -> Ints:
    return np.array([n_compositions(total, parts) for total in range(largest_total + 1)], dtype=np.int64)
