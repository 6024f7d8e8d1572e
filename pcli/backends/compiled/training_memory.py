"""Loads and stores of lanes at any index of a contiguous array, in its own precision."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcli.backends.compiled.lanes import LANES
from pcli.backends.compiled.training_lanes import INTEGER, OF_ARRAYS, call, intrinsic, spread, suffix


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], count: int = LANES) -> Any:
    """Writes a pointer to so many floats from an index on, which is not checked."""
    if kind.layout != "C" or kind.ndim != len(index):
        raise TypeError(f"vectors come from contiguous arrays by a full index, and not from {kind}")
    builder.function.attributes.add("optsize")  # unrolling loops over lanes costs compilation, and gains nothing
    parts = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, parts, index)  # type: ignore[no-untyped-call]
    return builder.bitcast(pointer, ir.VectorType(context.get_value_type(kind.dtype), count).as_pointer())


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the array and the index that lead the arguments."""
    index = cgutils.unpack_tuple(builder, arguments[1])  # type: ignore[no-untyped-call]
    return address(context, builder, signature.args[0], arguments[0], index)


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """`LANES` floats along the last axis, from a tuple of indices on."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return OF_ARRAYS[array.dtype](array, types.UniTuple(types.intp, len(index))), lowered  # type: ignore[no-untyped-call]


@intrinsic
def store(context: Any, array: Any, index: Any, x: Any) -> Any:
    """The reverse of `load`."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.UniTuple(types.intp, len(index)), OF_ARRAYS[array.dtype]), lowered  # type: ignore[no-untyped-call]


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
    """As `load`, with 0 beyond the end of the last axis."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, mask = _within(context, builder, signature, arguments)
        pointer = _address(context, builder, signature, arguments)
        vector = context.get_value_type(signature.return_type)
        return call(builder, f"llvm.masked.load.{suffix(vector)}.p0", vector, pointer, INTEGER(4), mask, vector(None))

    return OF_ARRAYS[array.dtype](array, types.UniTuple(types.intp, len(index))), lowered  # type: ignore[no-untyped-call]


@intrinsic
def store_some(context: Any, array: Any, index: Any, x: Any) -> Any:
    """As `store`, up to the end of the last axis."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        is_whole, mask = _within(context, builder, signature, arguments)
        pointer = _address(context, builder, signature, arguments)
        with builder.if_else(is_whole) as (whole, part):  # a masked store is slow without AVX-512
            with whole:
                builder.store(arguments[2], pointer, align=4)
            with part:
                name = f"llvm.masked.store.{suffix(arguments[2].type)}.p0"
                call(builder, name, ir.VoidType(), arguments[2], pointer, INTEGER(4), mask)

    return types.void(array, types.UniTuple(types.intp, len(index)), OF_ARRAYS[array.dtype]), lowered  # type: ignore[no-untyped-call]
