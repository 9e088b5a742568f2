"""The ways to share n items among K parts: bags of words, and the monomials of a polynomial in θ."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from topicsim.data import Floats, Ints


def n_compositions(total: int, parts: int) -> int:
    return math.comb(total + parts - 1, parts - 1)


@lru_cache(maxsize=32)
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


@lru_cache(maxsize=32)
def successors(total: int, parts: int) -> Ints:
    """[k, i]: the position, among the compositions of total + 1, of composition i with part k raised."""
    tails = np.cumsum(compositions(total, parts)[:, ::-1], axis=1)[:, ::-1]
    result = np.empty((parts, len(tails)), dtype=np.int64)
    result[0] = np.arange(len(tails))
    for part in range(1, parts):
        result[part] = result[part - 1] + _sizes(total, parts - part)[tails[:, part]]
    result.flags.writeable = False
    return result


def log_multinomial(bags: Ints) -> Floats:
    """The log of the number of sequences that each row stands for."""
    return np.asarray(gammaln(bags.sum(axis=1) + 1) - gammaln(bags + 1).sum(axis=1), dtype=np.float64)


def _sizes(largest_total: int, parts: int) -> Ints:
    return np.array([n_compositions(total, parts) for total in range(largest_total + 1)], dtype=np.int64)
