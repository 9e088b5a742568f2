"""A row of LANES numbers as one value, which stays in vector registers.

Loops over lanes cannot do that: rows of one array might overlap, so each partial sum would go through memory.
LLVM splits these vectors to suit whatever processor it compiles for.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 16
_IR = ir.VectorType(ir.DoubleType(), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType(f"topicsim.vector{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _IR)


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of a row of a C-ordered (n, LANES) array."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _IR.as_pointer()), [arguments[1]])


def _zeros(typing: Any) -> Any:
    return _VECTOR(), lambda *_: ir.Constant(_IR, [0.0] * LANES)


def _load(typing: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return _VECTOR(array, types.intp), emit


def _store(typing: Any, array: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, _VECTOR), emit


def _multiply_add(typing: Any, first: Any, second: Any, total: Any) -> Any:
    """first·second + total, where `first` may be one number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, added = arguments
        if first != _VECTOR:
            lone = builder.insert_element(ir.Constant(_IR, None), left, ir.IntType(32)(0))
            left = builder.shuffle_vector(lone, lone, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return builder.fadd(builder.fmul(left, right, flags=["contract"]), added, flags=["contract"])

    return _VECTOR(first, _VECTOR, _VECTOR), emit


zeros, load, store, multiply_add = map(intrinsic, (_zeros, _load, _store, _multiply_add))
