"""The best readout's error over every draw of landmarks from a small table, in floats or exactly.

The error depends only on which landmarks occur, so a sum over sets of columns replaces sampling.
A deliberate second route beside `draws`, with no SVD.
"""

import math
from fractions import Fraction
from typing import Any

Outcomes = list[tuple[Any, Any]]

MOST_COLUMNS = 8


def outcomes(odds: Any, mass: Any, target: Any, law: Any, n_landmarks: int, precision: float) -> Outcomes:
    """(probability, min_w Σ mass·(w·φ − target)²) for each set of columns that can be drawn from `law`.

    A column whose new part is under `precision` of its size adds no direction.
    """
    n_columns = len(law)
    totals: list[Any] = [0]
    for share in law:
        totals += [total + share for total in totals]
    chances = [total**n_landmarks for total in totals]  # that the draw stays within each set
    for bit in (1 << column for column in range(n_columns)):
        for members in range(len(chances)):
            if members & bit:
                chances[members] = chances[members] - chances[members ^ bit]
    floors = precision**2 * (mass @ odds**2)
    found: Outcomes = []

    def extend(members: int, start: int, columns: Any, residual: Any) -> None:
        """`columns` and `residual` are already orthogonal to the members."""
        for column in range(start, n_columns):
            new, rest, left = columns[:, column], columns, residual
            weighted = mass * new
            size = weighted @ new
            if size > floors[column]:
                left = residual - new * ((weighted @ residual) / size)
                rest = columns - new[:, None] * ((weighted @ columns) / size)
            grown = members | 1 << column
            found.append((chances[grown], mass @ left**2))
            if grown.bit_count() < n_landmarks:
                extend(grown, column + 1, rest, left)

    extend(0, 0, odds, target)
    return found


def mean(found: Outcomes) -> Any:
    return sum(chance * error for chance, error in found)


def quantile(found: Outcomes, delta: Any) -> Any:
    """The least error that is exceeded with probability at most δ."""
    above: Any = 0
    for chance, error in sorted(found, key=lambda outcome: outcome[1], reverse=True):
        above = above + chance
        if above > delta:
            return error
    return 0


def block_size(n_landmarks: int, delta: float, capped: bool = True) -> int:
    """n = ⌊M/log₂(1/δ)⌋, as printed. With `capped` it is at most M, which matters only for δ > ½.

    >>> block_size(1, 0.9), block_size(1, 0.9, capped=False), block_size(64, 0.05)
    (1, 6, 14)
    """
    if capped and delta >= 0.5:
        return n_landmarks
    quotient = n_landmarks / -math.log2(delta)
    nearest = round(quotient)
    if abs(quotient - nearest) > 1e-9 or nearest > 10_000:
        return math.floor(quotient)
    return nearest if Fraction(repr(float(delta))) ** nearest * 2**n_landmarks >= 1 else nearest - 1
