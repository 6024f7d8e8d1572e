"""Lanes: a value for kernels that holds one number for each of `LANES` rows, and lives in vector registers.

LLVM vectorises simple loops, but it does not keep their sums in registers across an outer loop. With lanes a kernel
reads as if for one row, and no row ever sees another.

Lanes are `doubles` or `singles`, which do not mix. They take +, −, * and /, and a comparison gives 1 or 0. A plain
number beside them stands for itself in every lane. `memory.py` moves them from and to arrays.
"""

# mypy: allow-untyped-calls

import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

from pcli.backends.compiled.elementary import Code
from pcli.backends.compiled.jit import intrinsic

Lanes: TypeAlias = Any  # for annotations: they exist only within kernels

_FEATURES: str = cpu_target.target_context.codegen().magic_tuple()[2]  # those that Numba compiles for
# Four registers of doubles: a weight that is loaded serves four times, and two sums hide a multiply-add's latency.
LANES = 32 if "+avx512f" in _FEATURES else 16
REGISTER = LANES // 2  # the singles in one
INTEGER = ir.IntType(32)


class _Type(types.Type):
    """Numba's type of the lanes of one precision."""

    def __init__(self, dtype: Any, element: Any) -> None:
        super().__init__(f"lanes({dtype} x {LANES})")
        self.dtype = dtype
        self.vector = ir.VectorType(element, LANES)  # LLVM's


@register_model(_Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Type) -> None:
        super().__init__(manager, kind, kind.vector)


LANES_OF = {types.float32: _Type(types.float32, ir.FloatType()), types.float64: _Type(types.float64, ir.DoubleType())}


def shuffled(builder: Any, a: Any, b: Any, places: list[int]) -> Any:
    """Writes the instruction that picks these places from the numbers of two vectors."""
    return builder.shuffle_vector(a, b, ir.VectorType(INTEGER, len(places))(places))


def spread(builder: Any, number: Any) -> Any:
    """Writes a vector with this number in all lanes."""
    first = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, INTEGER(0))
    return shuffled(builder, first, first, [0] * LANES)


def _among(*kinds: Any) -> Any:
    """The one type of lanes among these types. None tells Numba that a function is not for them."""
    found = {kind for kind in kinds if isinstance(kind, _Type)}
    return found.pop() if len(found) == 1 else None


def _lowering(write: Callable[..., Any]) -> Callable[..., Any]:
    """What Numba calls to compile a function. `write` gets a `Code`, and every argument as a vector."""

    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _among(signature.return_type, *signature.args)
        vectors = [
            value if kind == lanes else spread(builder, context.cast(builder, value, kind, lanes.dtype))
            for kind, value in zip(signature.args, arguments)
        ]
        result = write(Code(builder, lanes.vector), *vectors)
        return context.make_tuple(builder, signature.return_type, result) if isinstance(result, tuple) else result

    return lowered


def on_lanes(gives: Callable[[Any], Any] = lambda lanes: lanes) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function for kernels from one that writes its instructions with a `Code`.

    `gives` takes the type of the lanes among the arguments to the type of the result.
    """

    def decorate(write: Callable[..., Any]) -> Any:
        def typed(context: Any, *kinds: Any) -> Any:
            lanes = _among(*kinds)
            return None if lanes is None else (gives(lanes)(*kinds), _lowering(write))

        typed.__signature__ = inspect.signature(write)  # type: ignore[attr-defined]
        return intrinsic(typed)

    return decorate


def _define(operation: Any, write: Callable[[Code, Any, Any], Any]) -> None:
    type_callable(operation)(lambda context: lambda a, b: _among(a, b))
    for kinds in ((_Type, _Type), (_Type, types.Number), (types.Number, _Type)):
        lower_builtin(operation, *kinds)(_lowering(write))


_define(operator.add, Code.add)
_define(operator.iadd, Code.add)
_define(operator.sub, Code.minus)
_define(operator.mul, Code.times)
_define(operator.imul, Code.times)
_define(operator.truediv, Code.over)
_define(operator.lt, lambda code, a, b: code.where(a, "<", b, 1, 0))
_define(operator.eq, lambda code, a, b: code.where(a, "==", b, 1, 0))
_define(operator.ge, lambda code, a, b: code.where(a, ">=", b, 1, 0))
_define(operator.gt, lambda code, a, b: code.where(a, ">", b, 1, 0))


def _filling(dtype: Any) -> Any:
    """The function that puts a plain number into all lanes."""
    return intrinsic(lambda context, number: (LANES_OF[dtype](number), _lowering(lambda code, vector: vector)))


doubles = _filling(types.float64)
singles = _filling(types.float32)
exp = on_lanes()(Code.exp)
quick_exp = on_lanes()(Code.quick_exp)
quick_log = on_lanes()(Code.quick_log)


@on_lanes()
def sqrt(code: Code, x: Any) -> Any:
    return code.call("sqrt", x)


@on_lanes()
def where(code: Code, flags: Any, then: Any, otherwise: Any) -> Any:
    """No comparison holds of a nan."""
    return code.where(flags, "==", 0, otherwise, then)


@on_lanes()
def if_nan(code: Code, x: Any, then: Any, otherwise: Any) -> Any:
    return code.where(x, "==", x, otherwise, then)


@on_lanes()
def larger(code: Code, a: Any, b: Any) -> Any:
    """b where either is nan."""
    return code.where(a, ">", b, a, b)


@on_lanes()
def smaller(code: Code, a: Any, b: Any) -> Any:
    """b where either is nan."""
    return code.where(a, "<", b, a, b)


@on_lanes(gives=lambda lanes: types.boolean)
def anywhere(code: Code, flags: Any) -> Any:
    return code.any(code.builder.fcmp_ordered("!=", flags, code.number(0)))


@on_lanes(gives=lambda lanes: lanes.dtype)
def total(code: Code, x: Any) -> Any:
    """The sum of the lanes, in a fixed order."""
    while x.type.count > 1:
        places = list(range(x.type.count))
        halves = places[: len(places) // 2], places[len(places) // 2 :]
        x = code.builder.fadd(*(shuffled(code.builder, x, x, half) for half in halves))
    return code.builder.extract_element(x, INTEGER(0))
