"""A row of LANES numbers as one value, which stays in vector registers.

Loops over lanes cannot do that: rows of one array might overlap, so each partial sum would go through memory.
LLVM splits these vectors to suit whatever processor it compiles for.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 32
_FLOATS, _INTEGERS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)
# log 2 in two parts, of which the first has so few bits that its multiples are exact.
_LOG_2 = (0.693145751953125, 1.4286068203094173e-06)
# Adding this rounds a number to a whole one, which it leaves in the lowest bits.
_ROUNDER = 1.5 * 2**52


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType(f"topicsim.vector{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _all(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * LANES)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of a row of a C-ordered (n, LANES) array."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [arguments[1]])


def _fused(builder: Any, first: Any, second: Any, added: Any) -> Any:
    return builder.fadd(builder.fmul(first, second, flags=["contract"]), added, flags=["contract"])


def _window(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of LANES numbers that start anywhere in a flat array."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _load_and_store(address: Any) -> tuple[Any, Any]:
    def load(typing: Any, array: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(address(context, builder, signature, arguments), align=8)

        return _VECTOR(array, types.intp), emit

    def store(typing: Any, array: Any, place: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            builder.store(arguments[2], address(context, builder, signature, arguments), align=8)
            return context.get_dummy_value()

        return types.void(array, types.intp, _VECTOR), emit

    return intrinsic(load), intrinsic(store)


def _summed(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, size = arguments[0], LANES
        while size := size // 2:
            kind = ir.VectorType(ir.IntType(32), size)
            halves = (ir.Constant(kind, list(range(start, start + size))) for start in (0, size))
            total = builder.fadd(*(builder.shuffle_vector(total, total, half) for half in halves))
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float64(_VECTOR), emit


def _filled(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lone = builder.insert_element(_all(0.0), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(lone, lone, _all(0, ir.VectorType(ir.IntType(32), LANES)))

    return _VECTOR(types.float64), emit


def _multiply_add(typing: Any, first: Any, second: Any, added: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR, _VECTOR), lambda _, builder, __, arguments: _fused(builder, *arguments)


def _add(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, arguments: builder.fadd(*arguments)


def _subtract(typing: Any, first: Any, second: Any) -> Any:
    return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, arguments: builder.fsub(*arguments)


def _larger(typing: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _VECTOR(_VECTOR, _VECTOR), emit


def _any_above(typing: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, ir.IntType(LANES)(0))

    return types.boolean(_VECTOR, _VECTOR), emit


def _indicator(operator: str) -> Any:
    """1 in the lanes where the comparison holds, and 0 in the others."""

    def compare(typing: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(builder.fcmp_ordered(operator, *arguments), _all(1.0), _all(0.0))

        return _VECTOR(_VECTOR, _VECTOR), emit

    return intrinsic(compare)


def _exp(typing: Any, vector: Any) -> Any:
    """For values from −700 to 700: 2ⁿ times the series of what is left, which is within ½ log 2 of 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rounded = _fused(builder, arguments[0], _all(1 / math.log(2)), _all(_ROUNDER))
        whole, rest, series = builder.fsub(rounded, _all(_ROUNDER)), arguments[0], _all(1 / math.factorial(13))
        for part in _LOG_2:
            rest = _fused(builder, whole, _all(-part), rest)
        for power in range(12, -1, -1):
            series = _fused(builder, series, rest, _all(1 / math.factorial(power)))
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _all(52, _INTEGERS))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)

    return _VECTOR(_VECTOR), emit


load, store = _load_and_store(_row)
load_at, store_at = _load_and_store(_window)
filled, multiply_add, summed = map(intrinsic, (_filled, _multiply_add, _summed))
add, subtract, larger, any_above, exp = map(intrinsic, (_add, _subtract, _larger, _any_above, _exp))
is_equal, is_at_most = _indicator("=="), _indicator("<=")
