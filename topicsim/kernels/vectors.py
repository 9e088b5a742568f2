"""A row of LANES numbers as one value, which stays in vector registers; and sums of exponentials over such rows.

Loops over lanes cannot stay in registers: rows of one array might overlap, so each partial sum would go through memory.
The operations are written as LLVM instructions, and LLVM splits the vectors to suit the processor.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from topicsim.data import Floats
from topicsim.kernels.compiling import inlined, kernel

LANES = 32
# A term whose logarithm is this far under that of the largest changes no digit of their sum.
LOG_NEGLIGIBLE = -45.0
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
# log 2 in two parts, of which the first has so few bits that its multiples are exact.
_LOG_2_PARTS = (0.693145751953125, 1.4286068203094173e-06)
# Adding this rounds a number to a whole one, which it leaves in the lowest bits.
_ROUNDER = 1.5 * 2**52


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType(f"topicsim.vector{LANES}")
_BINARY = _VECTOR(_VECTOR, _VECTOR)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function of LLVM's builder and some operands into one that kernels call with the operands alone."""

    def decorate(emit: Callable[..., Any]) -> Any:
        @wraps(emit)
        def typed(*_: Any) -> Any:
            return signature, lambda _context, builder, _signature, operands: emit(builder, *operands)

        return intrinsic(typed)

    return decorate


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _fused(builder: Any, first: Any, second: Any, added: Any) -> Any:
    return builder.fadd(builder.fmul(first, second, flags=["contract"]), added, flags=["contract"])


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, operands[0]).data
    return builder.bitcast(builder.gep(data, [operands[1]]), _FLOATS.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_at(typing: Any, array: Any, place: Any) -> Any:
    """The LANES numbers that start at this place in a C-ordered array."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_address(context, builder, signature, operands), align=8)

    return _VECTOR(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def store_at(typing: Any, array: Any, place: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        builder.store(operands[2], _address(context, builder, signature, operands), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, _VECTOR), emit


@inlined
def load(array: Floats, row: int) -> Any:
    """A row of a C-ordered (n, LANES) array."""
    return load_at(array, row * LANES)


@inlined
def store(array: Floats, row: int, vector: Any) -> None:
    store_at(array, row * LANES, vector)


@instruction(_VECTOR(types.float64))
def filled(builder: Any, number: Any) -> Any:
    lone = builder.insert_element(_all(0.0), number, ir.IntType(32)(0))
    return builder.shuffle_vector(lone, lone, _all(0, ir.VectorType(ir.IntType(32), LANES)))


@instruction(types.float64(_VECTOR))
def summed(builder: Any, vector: Any) -> Any:
    size = LANES
    while size := size // 2:
        kind = ir.VectorType(ir.IntType(32), size)
        halves = (ir.Constant(kind, list(range(start, start + size))) for start in (0, size))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, ir.IntType(32)(0))


multiply_add = instruction(_VECTOR(_VECTOR, _VECTOR, _VECTOR))(_fused)


@instruction(_BINARY)
def add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second)


@instruction(_BINARY)
def subtract(builder: Any, first: Any, second: Any) -> Any:
    return builder.fsub(first, second)


@instruction(_BINARY)
def larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@instruction(_BINARY)
def is_equal(builder: Any, first: Any, second: Any) -> Any:
    """1 in the lanes where the two are equal, and 0 in the others."""
    return builder.select(builder.fcmp_ordered("==", first, second), _all(1.0), _all(0.0))


@instruction(_BINARY)
def is_at_most(builder: Any, first: Any, second: Any) -> Any:
    """1 in the lanes where first ≤ second, and 0 in the others."""
    return builder.select(builder.fcmp_ordered("<=", first, second), _all(1.0), _all(0.0))


@instruction(types.boolean(_VECTOR, _VECTOR))
def _any_above(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, ir.IntType(LANES)(0))


@instruction(_VECTOR(_VECTOR))
def _exp(builder: Any, vector: Any) -> Any:
    """For values from −700 to 700: 2ⁿ times the Taylor series of the remainder, which is within ½ log 2 of 0."""
    rounded = _fused(builder, vector, _all(1 / math.log(2)), _all(_ROUNDER))
    whole, rest, series = builder.fsub(rounded, _all(_ROUNDER)), vector, _all(1 / math.factorial(13))
    for part in _LOG_2_PARTS:
        rest = _fused(builder, whole, _all(-part), rest)
    for power in range(12, -1, -1):
        series = _fused(builder, series, rest, _all(1 / math.factorial(power)))
    exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _all(52, _INTEGERS))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)


@inlined
def add_exp(total: Any, term: Any, largest: Any) -> Any:
    """total + exp(term − largest), which is one step of a log-sum-exp.

    Where every term is −inf the difference is NaN. Both comparisons pass over it, and the caller's `largest` then
    makes the result −inf.
    """
    gap = subtract(term, largest)
    return add(total, _exp(larger(gap, filled(-700.0)))) if _any_above(gap, filled(LOG_NEGLIGIBLE)) else total


def tiled(right: Floats) -> Floats:
    """The layout that `shifted_sums` reads: row tile·width + k holds entry k of LANES rows of `right`."""
    padded = np.pad(right, ((0, -len(right) % LANES), (0, 0)), constant_values=-math.inf)
    return np.array(padded.reshape(-1, LANES, right.shape[1]).transpose(0, 2, 1), order="C").reshape(-1, LANES)


@kernel
def shifted_sums(left: Floats, tiles: Floats, sums: Floats, shifts: Floats) -> None:
    """Σ_k exp(left[i, k] + right[j, k]) = sums[i, j]·exp(shifts[i, j]), with both in rows of LANES.

    This is for sums that are too small for a matrix product in float64.
    """
    width = left.shape[1]
    n_tiles = len(tiles) // width
    for row in range(len(left)):
        for tile in range(n_tiles):
            top, total = filled(-math.inf), filled(1e-300)
            for k in range(width):
                top = larger(add(filled(left[row, k]), load(tiles, tile * width + k)), top)
            for k in range(width):
                total = add_exp(total, add(filled(left[row, k]), load(tiles, tile * width + k)), top)
            store(sums, row * n_tiles + tile, total)
            store(shifts, row * n_tiles + tile, top)
