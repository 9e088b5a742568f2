"""Polynomials in one variable with no negative coefficient, LANES coefficients at a time.

Each lies in a flat array, and is named by the place of its constant term. LANES zeros lie on each side of it.
`in_logs` is None for plain numbers and True for their logarithms, so that numba compiles the two apart.
"""

import math

from topicsim.data import Floats
from topicsim.kernels.compiling import inlined
from topicsim.kernels.vectors import (
    LANES,
    add,
    any_above,
    exp,
    filled,
    larger,
    load_at,
    multiply_add,
    store_at,
    subtract,
    summed,
)

# Terms this far under the largest change no digit.
_NEGLIGIBLE = -45.0


@inlined
def set_to_one(work: Floats, at: int, in_logs: bool | None) -> None:
    store_at(work, at + 1, filled(0.0 if in_logs is None else -math.inf))
    work[at] = 1.0 if in_logs is None else 0.0


@inlined
def multiply(
    taps: Floats, first: int, n_taps: int, work: Floats, at: int, size: int, to: int, in_logs: bool | None
) -> None:
    """The product of `n_taps` coefficients of `taps`, which need no zeros around them, and the polynomial `at`.

    It is written from the top down, so `to` may be `at`.
    """
    last = (size + n_taps - 2) // LANES * LANES
    store_at(work, to + last + LANES, filled(0.0 if in_logs is None else -math.inf))
    for start in range(last, -1, -LANES):
        low, high = max(0, start - size + 1), min(n_taps, start + LANES)
        _combine(taps, first + low, high - low, work, at + start - low, -1, to + start, in_logs)


@inlined
def correlate(work: Floats, first: int, n_taps: int, at: int, size: int, to: int, in_logs: bool | None) -> None:
    """to[d] = Σ_i first[i]·at[d + i] for d under `size`; what follows them means nothing. `to` may be `at`."""
    for start in range(0, size, LANES):
        _combine(work, first, n_taps, work, at + start, 1, to + start, in_logs)


@inlined
def scale(factors: Floats, first: int, work: Floats, at: int, size: int, to: int, in_logs: bool | None) -> None:
    """to[i] = first[i]·at[i]."""
    for start in range(0, size, LANES):
        left, right = load_at(factors, first + start), load_at(work, at + start)
        store_at(work, to + start, multiply_add(left, right, filled(0.0)) if in_logs is None else add(left, right))


@inlined
def dot(factors: Floats, first: int, work: Floats, at: int, size: int, in_logs: bool | None) -> float:
    """Σ_i first[i]·at[i]."""
    if in_logs is None:
        sums = filled(0.0)
        for start in range(0, size, LANES):
            sums = multiply_add(load_at(factors, first + start), load_at(work, at + start), sums)
        return float(summed(sums))
    return _log_dot(factors, first, work, at, size)


@inlined
def _log_dot(factors: Floats, first: int, work: Floats, at: int, size: int) -> float:
    top, total = -math.inf, 0.0
    for i in range(size):
        top = max(top, factors[first + i] + work[at + i])
    for i in range(size):
        gap = factors[first + i] + work[at + i] - top
        if gap > _NEGLIGIBLE:
            total += math.exp(gap)
    return top + math.log(total)


@inlined
def _combine(
    taps: Floats, first: int, n_taps: int, work: Floats, at: int, step: int, to: int, in_logs: bool | None
) -> None:
    """LANES sums at once: to[lane] = Σ_i first[i]·at[lane + step·i]."""
    total = filled(0.0)
    if in_logs is None:
        for i in range(n_taps):
            total = multiply_add(filled(taps[first + i]), load_at(work, at + step * i), total)
        store_at(work, to, total)
    else:
        top = filled(-math.inf)
        for i in range(n_taps):
            top = larger(add(filled(taps[first + i]), load_at(work, at + step * i)), top)
        for i in range(n_taps):
            # Where every term is −inf the gap is NaN, which both tests pass over, and `top` decides.
            gap = subtract(add(filled(taps[first + i]), load_at(work, at + step * i)), top)
            if any_above(gap, filled(_NEGLIGIBLE)):
                total = add(total, exp(larger(gap, filled(-700.0))))
        store_at(work, to, total)
        for lane in range(LANES):
            work[to + lane] = math.log(work[to + lane])
        store_at(work, to, add(load_at(work, to), top))
