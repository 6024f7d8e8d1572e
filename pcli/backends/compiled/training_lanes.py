"""Training's lanes: as those of `lanes.py`, in float32.

A scalar beside a vector stands for itself in every lane, and a comparison gives 1 or 0.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from pcli.backends.compiled.elementary import LN2_HIGH, LN2_LOW, Code
from pcli.backends.compiled.lanes import LANES
from pcli.backends.compiled.lanes import lanes as doubles

REGISTER = LANES // 2  # the floats in one

EXP_DEGREE = 6  # the next term of the series at ln 2 / 2 is one unit of the last place
LOG_TERMS = 4  # the next term of atanh's series at (√2 − 1) / (√2 + 1) is below that

_extending: Any = extending  # its annotations are partial, and keep the context among an intrinsic's arguments
intrinsic: Callable[[Any], Any] = _extending.intrinsic
Lanes: TypeAlias = Any  # exists only within kernels
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
INTEGER = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"Rows{LANES}")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)  # type: ignore[no-untyped-call]


_LANES = _LanesType()
OF_ARRAYS = {types.float32: _LANES, types.float64: doubles}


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


def spread(builder: Any, scalar: Any) -> Any:
    vector = ir.VectorType(scalar.type, LANES)
    first = builder.insert_element(vector(ir.Undefined), scalar, INTEGER(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INTEGER, LANES)(None))


def _lowering(write: Callable[..., Any]) -> Callable[..., Any]:
    """`write` gets a `Code`, and every argument as a vector."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if kind == _LANES else spread(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args)
        ]
        return write(_Code(builder, _VECTOR), *vectors)

    return lowered


def _operator(symbols: list[Any], write: Callable[[Code, Any, Any], Any]) -> None:
    for symbol in symbols:
        _extending.type_callable(symbol)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
        for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
            _extending.lower_builtin(symbol, *kinds)(_lowering(write))


_operator([operator.add, operator.iadd], Code.add)
_operator([operator.sub], Code.minus)
_operator([operator.mul, operator.imul], Code.times)
_operator([operator.truediv], Code.over)
_operator([operator.eq], lambda code, a, b: code.where(a, "==", b, 1, 0))
_operator([operator.gt], lambda code, a, b: code.where(a, ">", b, 1, 0))
_operator([operator.ge], lambda code, a, b: code.where(a, ">=", b, 1, 0))


def _unary(write: Callable[[_Code, Any], Any]) -> Any:
    return intrinsic(lambda context, x: (_LANES(x), _lowering(write)))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)  # type: ignore[no-untyped-call]


def suffix(vector: Any) -> str:
    """A vector's type, as the names of LLVM's own functions spell it."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def square_root(code: Code, x: Any) -> Any:
    """Writes it, for a vector of either precision."""
    return call(code.builder, f"llvm.sqrt.{suffix(x.type)}", x.type, x)


lanes = _unary(lambda code, x: x)
exp = _unary(_Code.exp)
log = _unary(_Code.log)
sqrt = _unary(square_root)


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
    return builder.shuffle_vector(a, b, ir.VectorType(INTEGER, len(places))(places))


@intrinsic
def total(context: Any, x: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def write(code: Code, x: Any) -> Any:
        while x.type.count > 1:
            places = list(range(x.type.count))
            halves = places[: len(places) // 2], places[len(places) // 2 :]
            x = code.builder.fadd(*(shuffled(code.builder, x, x, half) for half in halves))
        return code.builder.extract_element(x, INTEGER(0))

    return types.float32(x), _lowering(write)
