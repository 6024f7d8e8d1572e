"""Loads and stores of lanes, along the last axis of a contiguous array and in its precision.

An index is a tuple that says where the lanes start, or the number of a line of a (lines, LANES) array. As for the rest
of a kernel, bounds are checked only with NUMBA_BOUNDSCHECK=1.
"""

# mypy: allow-untyped-calls

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcli.arrays.ragged import Array
from pcli.backends.compiled.elementary import call, suffix
from pcli.backends.compiled.jit import intrinsic
from pcli.backends.compiled.lanes import INTEGER, LANES, LANES_OF, spread

LINE = 64  # the bytes in a line of the cache


def aligned(dtype: Any, *shape: int) -> Array:
    """An empty array of this shape that starts with a line of the cache. A vector across two takes twice as long."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, room.data, -room.ctypes.data % LINE)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], count: int) -> Any:
    """Writes a pointer to the number at an index, from which on the last axis must have `count`."""
    if kind.layout != "C" or kind.ndim != len(index):
        raise TypeError(f"lanes come from contiguous arrays by a full index, and not from {kind}")
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        lengths = cgutils.unpack_tuple(builder, parts.shape)
        last = builder.add(index[-1], index[-1].type(count - 1))
        for at, length in [*zip(index, lengths), (last, lengths[-1])]:
            with builder.if_then(builder.icmp_unsigned(">=", at, length)):
                context.call_conv.return_user_exc(builder, IndexError, ("lanes are out of bounds",))
    return cgutils.get_item_pointer(context, builder, kind, parts, index)


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], count: int) -> Any:
    """Writes a pointer to a vector of so many numbers, from an index on."""
    builder.function.attributes.add("optsize")  # unrolling loops along rows costs compilation, and gains nothing
    first = _pointer(context, builder, kind, array, index, count)
    return builder.bitcast(first, ir.VectorType(context.get_value_type(kind.dtype), count).as_pointer())


def _lanes_at(context: Any, builder: Any, signature: Any, arguments: Any, needed: int = LANES) -> Any:
    """Writes a pointer to lanes, at the array and the index that lead the arguments. So many must be in bounds."""
    kind, (array, index) = signature.args[0], arguments[:2]
    if isinstance(signature.args[1], types.UniTuple):
        first = address(context, builder, kind, array, cgutils.unpack_tuple(builder, index), needed)
    else:
        _pointer(context, builder, kind, array, [index, index.type(0)], needed)  # only for its checks
        data = context.make_array(kind)(context, builder, array).data
        first = builder.gep(data, [builder.mul(index, index.type(LANES))])  # a constant stride saves a register
    return builder.bitcast(first, LANES_OF[kind.dtype].vector.as_pointer())


def _widened(index: Any) -> Any:
    """The type to which Numba is to convert an index."""
    return types.UniTuple(types.intp, len(index)) if isinstance(index, types.BaseTuple) else types.intp


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_lanes_at(context, builder, signature, arguments), align=_size(array))

    return LANES_OF[array.dtype](array, _widened(index)), lowered


@intrinsic
def store(context: Any, array: Any, index: Any, x: Any) -> Any:
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _lanes_at(context, builder, signature, arguments), align=_size(array))

    return types.void(array, _widened(index), LANES_OF[array.dtype]), lowered


def _size(array: Any) -> int:
    """The bytes of a number in this type of array, which is all the alignment that lanes may count on."""
    return array.dtype.bitwidth // 8


def _within(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Writes whether all lanes from the index on lie within the array's last axis, and which do."""
    kind = signature.args[0]
    length = builder.extract_value(context.make_array(kind)(context, builder, arguments[0]).shape, kind.ndim - 1)
    left = builder.sub(length, builder.extract_value(arguments[1], kind.ndim - 1))
    places = ir.VectorType(INTEGER, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", places, spread(builder, builder.trunc(left, INTEGER)))
    return builder.icmp_signed(">=", left, left.type(LANES)), mask


@intrinsic
def load_some(context: Any, array: Any, index: Any) -> Any:
    """As `load` at a tuple, with 0 beyond the end of the last axis."""
    lanes = LANES_OF[array.dtype]

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, mask = _within(context, builder, signature, arguments)
        pointer = _lanes_at(context, builder, signature, arguments, needed=1)
        name = f"llvm.masked.load.{suffix(lanes.vector)}.p0"
        return call(builder, name, lanes.vector, pointer, INTEGER(_size(array)), mask, lanes.vector(None))

    return lanes(array, _widened(index)), lowered


@intrinsic
def store_some(context: Any, array: Any, index: Any, x: Any) -> Any:
    """As `store` at a tuple, up to the end of the last axis."""
    lanes = LANES_OF[array.dtype]

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        is_whole, mask = _within(context, builder, signature, arguments)
        pointer = _lanes_at(context, builder, signature, arguments, needed=1)
        with builder.if_else(is_whole) as (whole, part):  # a masked store is slow without AVX-512
            with whole:
                builder.store(arguments[2], pointer, align=_size(array))
            with part:
                name = f"llvm.masked.store.{suffix(lanes.vector)}.p0"
                call(builder, name, ir.VoidType(), arguments[2], pointer, INTEGER(_size(array)), mask)

    return types.void(array, _widened(index), lanes), lowered


@intrinsic
def item(context: Any, array: Any, at: Any) -> Any:
    """array[at], without the test for a negative index, which an inner loop cannot afford."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments[0], [arguments[1]], 1))

    return array.dtype(array, types.intp), lowered
