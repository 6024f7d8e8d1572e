"""Lanes: a value for kernels that holds one float64 for each of `LANES` rows, and lives in vector registers.

LLVM vectorises simple loops, but it does not keep their sums in registers across an outer loop. With lanes a kernel
reads as if for one row. They take +, −, * and /, also with plain numbers, and no row ever sees another.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pcli.arrays.ragged import Array
from pcli.backends.compiled.elementary import Code

Lanes = Any  # for annotations

_FEATURES: str = cpu_target.target_context.codegen().magic_tuple()[2]  # those that Numba compiles for
# Four registers: a weight that is loaded serves four times, and two sums hide the latency of a multiply-add.
LANES = 32 if "+avx512f" in _FEATURES else 16
LINE = 64  # the bytes in a line of the cache
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Type(types.Type):
    pass


@register_model(_Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


lanes = _Type(f"lanes{LANES}")
pair = types.UniTuple(lanes, 2)  # type: ignore[no-untyped-call]


def _spread(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each plain number put into all lanes."""
    index = ir.IntType(32)
    vectors = []
    for kind, value in zip(signature.args, arguments):
        if kind != lanes:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_VECTOR(ir.Undefined), number, index(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))
        vectors.append(value)
    return vectors


def on_lanes(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function for kernels, of this type of result, from one that writes its instructions with a `Code`."""

    def decorate(write: Callable[..., Any]) -> Any:
        def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = write(Code(builder, _VECTOR), *_spread(context, builder, signature, arguments))
            return context.make_tuple(builder, pair, value) if result == pair else value

        def typed(context: Any, *kinds: Any) -> Any:
            return result(*kinds), lowered

        typed.__signature__ = inspect.signature(write)  # type: ignore[attr-defined]
        return intrinsic(typed)

    return decorate


def _define(operation: Any, write: Callable[[Code, Any, Any], Any]) -> None:
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return write(Code(builder, _VECTOR), *_spread(context, builder, signature, arguments))

    type_callable(operation)(lambda context: lambda a, b: lanes if lanes in (a, b) else None)
    for kinds in ((_Type, _Type), (_Type, types.Number), (types.Number, _Type)):
        lower_builtin(operation, *kinds)(lowered)  # type: ignore[no-untyped-call]


_define(operator.add, Code.add)
_define(operator.iadd, Code.add)
_define(operator.sub, Code.minus)
_define(operator.mul, Code.times)
_define(operator.truediv, Code.over)


@on_lanes(lanes)
def full(code: Code, number: Any) -> Any:
    return number


@on_lanes(lanes)
def if_less(code: Code, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """A nan is not less, nor is anything less than it."""
    return code.where(a, "<", b, then, otherwise)


@on_lanes(lanes)
def if_nan(code: Code, a: Any, then: Any, otherwise: Any) -> Any:
    return code.where(a, "==", a, otherwise, then)


@on_lanes(lanes)
def larger(code: Code, a: Any, b: Any) -> Any:
    return code.where(a, ">", b, a, b)


@on_lanes(types.boolean)
def any_less(code: Code, a: Any, b: Any) -> Any:
    return code.any(code.builder.fcmp_ordered("<", a, b))


def aligned(rows: int) -> Array:
    """An empty (rows, LANES) array in which no register's load straddles two lines of the cache."""
    room = np.empty(rows * LANES + LINE // 8)
    start = -room.ctypes.data % LINE // 8
    return room[start : start + rows * LANES].reshape(rows, LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of a row of a contiguous (…, LANES) array. Nothing checks the bounds."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [builder.mul(row, row.type(LANES))]), _VECTOR.as_pointer())


@intrinsic
def _load(context: Any, array: Any, row: Any) -> Any:
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return lanes(array, row), lowered


@intrinsic
def _store(context: Any, array: Any, row: Any, value: Any) -> Any:
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, row, lanes), lowered


@intrinsic
def _item(context: Any, array: Any, at: Any) -> Any:
    """array[at] of a contiguous array, without the test for a negative index, which an inner loop cannot afford."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]]))

    return array.dtype(array, types.intp), lowered


load: Any = _load
store: Any = _store
item: Any = _item
