"""Vectors of float32 as values in kernels, with arithmetic. A vector holds one number for each of `LANES` rows.

The compiler would vectorise only a kernel's innermost loop. With these a kernel says which sums stay in registers.
A scalar beside a vector stands for itself in every lane, and a comparison gives 1 or 0.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.imputils import lower_builtin
from numba.extending import models, register_model, type_callable

from pcli.backends.compiled.elementary import LN2_HIGH, LN2_LOW, Code

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # type: ignore[attr-defined, no-untyped-call]
REGISTER = 16 if "+avx512f" in _FEATURES.split(",") else 8  # the floats in one
LANES = 2 * REGISTER  # so that a scalar which is loaded once serves two instructions

EXP_DEGREE = 6  # the next term of the series at ln 2 / 2 is one unit of the last place
LOG_TERMS = 4  # the next term of atanh's series at (√2 − 1) / (√2 + 1) is below that

intrinsic: Callable[[Any], Any] = extending.intrinsic  # its own annotation keeps the context among the arguments
Lanes: TypeAlias = Any  # exists only within kernels
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTEGER = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Rows{LANES}")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


_LANES = _LanesType()


class _Code(Code):
    """Training bounds the arguments of these two itself, which leaves half the instructions."""

    def exp(self, x: Any) -> Any:
        """For |x| ≤ 87."""
        rounder = 1.5 * 2**self.info.nmant + self.bias  # adding it leaves k + bias in the lowest bits
        rounded = self.times_plus(x, 1 / math.log(2), rounder)
        k = self.add(rounded, -rounder)
        r = self.times_plus(k, -LN2_LOW, self.times_plus(k, -LN2_HIGH, x))
        power = self.from_bits(self.builder.shl(self.bits(rounded), self.whole(self.info.nmant)))
        return self.times(self._horner(r, [1 / math.factorial(n) for n in range(EXP_DEGREE + 1)]), power)

    def log(self, x: Any) -> Any:
        """For normal, positive x = 2^k·m, where log m = 2·atanh((m − 1) / (m + 1))."""
        builder, mantissa = self.builder, self.whole(self.info.nmant)
        k = builder.ashr(builder.sub(self.bits(x), self.bits(math.sqrt(0.5))), mantissa)
        m = self.from_bits(builder.sub(self.bits(x), builder.shl(k, mantissa)))
        s = self.over(self.add(m, -1), self.add(m, 1))
        series = self._horner(self.times(s, s), [2 / (2 * n + 1) for n in range(LOG_TERMS)])
        return self.times_plus(builder.sitofp(k, self.kind), math.log(2), self.times(s, series))

    def _horner(self, x: Any, coefficients: list[float]) -> Any:
        value: Any = coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):
            value = self.times_plus(value, x, coefficient)
        return value


def _spread(builder: Any, scalar: Any) -> Any:
    vector = ir.VectorType(scalar.type, LANES)
    first = builder.insert_element(vector(ir.Undefined), scalar, _INTEGER(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INTEGER, LANES)(None))


def _lowering(write: Callable[..., Any]) -> Callable[..., Any]:
    """`write` gets a `Code`, and every argument as a vector."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if kind == _LANES else _spread(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args)
        ]
        return write(_Code(builder, _VECTOR), *vectors)

    return lowered


def _operator(symbols: list[Any], write: Callable[[Code, Any, Any], Any]) -> None:
    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            lower_builtin(symbol, *kinds)(_lowering(write))  # type: ignore[no-untyped-call]


_operator([operator.add, operator.iadd], Code.add)
_operator([operator.sub], lambda code, a, b: code.builder.fsub(a, b, flags=["contract"]))
_operator([operator.mul, operator.imul], Code.times)
_operator([operator.truediv], Code.over)
_operator([operator.eq], lambda code, a, b: code.where(a, "==", b, 1, 0))
_operator([operator.gt], lambda code, a, b: code.where(a, ">", b, 1, 0))
_operator([operator.ge], lambda code, a, b: code.where(a, ">=", b, 1, 0))


def _unary(write: Callable[[_Code, Any], Any]) -> Any:
    return intrinsic(lambda context, x: (_LANES(x), _lowering(write)))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)  # type: ignore[no-untyped-call]


lanes = _unary(lambda code, x: x)
exp = _unary(_Code.exp)
log = _unary(_Code.log)
sqrt = _unary(lambda code, x: _call(code.builder, f"llvm.sqrt.v{LANES}f32", _VECTOR, x))


@intrinsic
def larger(context: Any, a: Any, b: Any) -> Any:
    """b where a is nan."""
    return _LANES(a, b), _lowering(lambda code, a, b: code.where(a, ">", b, a, b))


@intrinsic
def smaller(context: Any, a: Any, b: Any) -> Any:
    """b where a is nan."""
    return _LANES(a, b), _lowering(lambda code, a, b: code.where(a, "<", b, a, b))


@intrinsic
def where(context: Any, flags: Any, a: Any, b: Any) -> Any:
    return _LANES(flags, a, b), _lowering(lambda code, flags, a, b: code.where(flags, "==", 0, b, a))


def shuffled(builder: Any, a: Any, b: Any, places: list[int]) -> Any:
    """Writes the instruction that picks these places from the numbers of two vectors."""
    return builder.shuffle_vector(a, b, ir.VectorType(_INTEGER, len(places))(places))


@intrinsic
def total(context: Any, x: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def write(code: Code, x: Any) -> Any:
        while x.type.count > 1:
            places = list(range(x.type.count))
            halves = places[: len(places) // 2], places[len(places) // 2 :]
            x = code.builder.fadd(*(shuffled(code.builder, x, x, half) for half in halves))
        return code.builder.extract_element(x, _INTEGER(0))

    return types.float32(x), _lowering(write)


def address(context: Any, builder: Any, kind: Any, array: Any, index: list[Any], count: int = LANES) -> Any:
    """Writes a pointer to so many floats from an index on, which is not checked."""
    if kind.dtype != types.float32 or kind.layout != "C" or kind.ndim != len(index):
        raise TypeError(f"vectors come from contiguous float32 arrays by a full index, and not from {kind}")
    parts = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, parts, index)  # type: ignore[no-untyped-call]
    return builder.bitcast(pointer, ir.VectorType(ir.FloatType(), count).as_pointer())


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the array and the index that lead the arguments."""
    index = cgutils.unpack_tuple(builder, arguments[1])  # type: ignore[no-untyped-call]
    return address(context, builder, signature.args[0], arguments[0], index)


@intrinsic
def load(context: Any, array: Any, index: Any) -> Any:
    """`LANES` floats along the last axis, from a tuple of indices on."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, types.UniTuple(types.intp, len(index))), lowered  # type: ignore[no-untyped-call]


@intrinsic
def store(context: Any, array: Any, index: Any, x: Any) -> Any:
    """The reverse of `load`."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.UniTuple(types.intp, len(index)), _LANES), lowered  # type: ignore[no-untyped-call]


def _within(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Writes whether all lanes from the index on lie within the array's last axis, and which do."""
    kind = signature.args[0]
    length = builder.extract_value(context.make_array(kind)(context, builder, arguments[0]).shape, kind.ndim - 1)
    left = builder.sub(length, builder.extract_value(arguments[1], kind.ndim - 1))
    places = ir.VectorType(_INTEGER, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", places, _spread(builder, builder.trunc(left, _INTEGER)))
    return builder.icmp_signed(">=", left, left.type(LANES)), mask


@intrinsic
def load_some(context: Any, array: Any, index: Any) -> Any:
    """As `load`, with 0 beyond the end of the last axis."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, mask = _within(context, builder, signature, arguments)
        pointer = _address(context, builder, signature, arguments)
        return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", _VECTOR, pointer, _INTEGER(4), mask, _VECTOR(None))

    return _LANES(array, types.UniTuple(types.intp, len(index))), lowered  # type: ignore[no-untyped-call]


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
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), arguments[2], pointer, _INTEGER(4), mask)

    return types.void(array, types.UniTuple(types.intp, len(index)), _LANES), lowered  # type: ignore[no-untyped-call]
