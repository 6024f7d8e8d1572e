"""An exponential and a logarithm for kernels, in float32 and float64, within two units of the last place.

The C library's are calls, which keep a loop from running on vectors. These are arithmetic, shifts and selections with
no branch and no table, all of which AVX2 has. They are written as LLVM instructions, which compile at once.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from pcli.backends.compiled.jit import intrinsic

# ln 2 in two parts. The first has nine bits, so that its product with an exponent is exact in either precision.
LN2_HIGH = 355 / 512
LN2_LOW = -2.1219444005469058277e-4


class _Precision(NamedTuple):
    dtype: Any
    exp_degree: int  # the next term of exp's series at ln 2 / 2 is below a fifth of the last place
    log_terms: int  # likewise of atanh's, at (√2 − 1) / (√2 + 1)


PRECISIONS = {"float": _Precision(np.float32, 7, 4), "double": _Precision(np.float64, 13, 10)}


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Writes a call of one of LLVM's own functions, with this type of result."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, kind, name), arguments)


def suffix(vector: Any) -> str:
    """A vector's type, as the names of those functions spell it."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


class Code:
    """Writes instructions on numbers of one LLVM type: a float, a double, or a vector of either."""

    def __init__(self, builder: Any, kind: Any) -> None:
        self.builder = builder
        self.kind = kind
        on_vectors = isinstance(kind, ir.VectorType)
        self.precision = PRECISIONS[str(kind.element if on_vectors else kind)]
        self.info = np.finfo(self.precision.dtype)
        self.bias = self.info.maxexp - 1
        whole = ir.IntType(self.info.bits)
        self.whole = ir.VectorType(whole, kind.count) if on_vectors else whole

    def number(self, x: Any) -> Any:
        return x if isinstance(x, ir.Value) else self.kind(float(x))

    def bits(self, x: Any) -> Any:
        return self.builder.bitcast(self.number(x), self.whole)

    def from_bits(self, bits: Any) -> Any:
        return self.builder.bitcast(bits, self.kind)

    # An instruction with a flag of its own is not given the liberties of the kernel around it.
    def add(self, a: Any, b: Any) -> Any:
        return self.builder.fadd(self.number(a), self.number(b), flags=["contract"])

    def minus(self, a: Any, b: Any) -> Any:
        return self.builder.fsub(self.number(a), self.number(b), flags=["contract"])

    def times(self, a: Any, b: Any) -> Any:
        return self.builder.fmul(self.number(a), self.number(b), flags=["contract"])

    def over(self, a: Any, b: Any) -> Any:
        return self.builder.fdiv(self.number(a), self.number(b), flags=["contract"])

    def times_plus(self, a: Any, b: Any, c: Any) -> Any:
        return self.add(self.times(a, b), c)

    def where(self, a: Any, relation: str, b: Any, then: Any, otherwise: Any) -> Any:
        """No relation holds of a nan."""
        holds = self.builder.fcmp_ordered(relation, self.number(a), self.number(b))
        return self.builder.select(holds, self.number(then), self.number(otherwise))

    def any(self, flags: Any) -> Any:
        """Of a vector of flags."""
        word = self.builder.bitcast(flags, ir.IntType(self.kind.count))
        return self.builder.icmp_unsigned("!=", word, word.type(0))

    def call(self, name: str, x: Any) -> Any:
        """One of LLVM's own functions, on a vector."""
        return call(self.builder, f"llvm.{name}.{suffix(x.type)}", x.type, x)

    def exponent_field(self, bits: Any) -> Any:
        """A positive number's biased exponent, plus 2^52 or 2^23. AVX2 cannot convert 64-bit integers."""
        field = self.builder.lshr(bits, self.whole(self.info.nmant))
        return self.from_bits(self.builder.or_(field, self.bits(2**self.info.nmant)))

    def rest(self, x: Any, k: Any) -> Any:
        """x − k·ln 2, for a whole k."""
        return self.times_plus(k, -LN2_LOW, self.times_plus(k, -LN2_HIGH, x))

    def exp_of_rest(self, x: Any, k: Any) -> Any:
        """exp(x − k·ln 2), for the whole k that makes this nearest 1."""
        r = self.rest(x, k)
        series = [1 / math.factorial(n) for n in range(2, self.precision.exp_degree + 1)]
        return self.add(self.times_plus(self.times(r, r), self.polynomial(r, series), r), 1)

    def polynomial(self, x: Any, coefficients: list[float]) -> Any:
        """The lowest power comes first."""
        value: Any = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            value = self.times_plus(value, x, coefficient)
        return value

    def exp(self, x: Any) -> Any:
        """2^k · exp(r), for the whole k that makes r = x − k·ln 2 smallest."""
        builder, info = self.builder, self.info
        lowest = math.log(info.smallest_subnormal) - 1
        highest = math.log(info.max) + 1
        within = self.where(x, "<", lowest, 0, self.where(x, ">", highest, highest, x))  # underflowing is slow
        rounder = 1.5 * 2**info.nmant + 2 * self.bias  # adding it leaves k + 2·bias in the lowest bits
        rounded = self.times_plus(within, 1 / math.log(2), rounder)
        value = self.exp_of_rest(within, self.add(rounded, -rounder))
        # 2^k is applied in halves, since it may itself be out of range.
        half = builder.lshr(self.bits(rounded), self.whole(1))
        for exponent in (half, builder.sub(self.bits(rounded), half)):
            value = self.times(value, self.from_bits(builder.shl(exponent, self.whole(info.nmant))))
        return self.where(x, "<", lowest, 0, value)

    def log(self, x: Any) -> Any:
        """k·ln 2 + log(1 + f), for the whole k that puts 1 + f = x / 2^k between √½ and √2."""
        builder, info = self.builder, self.info
        normal = self.times(x, self.where(x, "<", info.smallest_normal, 2**info.nmant, 1))
        root = self.bits(math.sqrt(0.5))
        moved = builder.add(self.bits(normal), builder.sub(self.bits(1), root))  # the exponent now steps at √2
        large = 2**info.nmant
        exponent = self.exponent_field(moved)
        offset = -large - self.bias
        k = self.add(exponent, self.where(x, "<", info.smallest_normal, offset - info.nmant, offset))
        f = self.add(self.from_bits(builder.add(builder.and_(moved, self.whole(large - 1)), root)), -1)
        # log(1 + f) = 2·atanh(s) = f + s·(tail − f), in which the exact f leads.
        s = self.over(f, self.add(f, 2))
        square = self.times(s, s)
        series = [2 / (2 * n + 3) for n in range(self.precision.log_terms)]
        rest = self.times_plus(square, self.polynomial(square, series), self.times(f, -1))
        value = self.times_plus(k, LN2_HIGH, self.add(self.times_plus(s, rest, self.times(k, LN2_LOW)), f))
        at_the_edge = self.where(x, "==", 0, -math.inf, math.nan)
        return self.where(x, ">", 0, self.where(x, "<", math.inf, value, x), at_the_edge)

    # Training bounds the arguments of these two itself and can spare a bit, which leaves half the instructions.
    def quick_exp(self, x: Any) -> Any:
        """Where the result is a normal number: in float32, for |x| ≤ 87."""
        rounder = 1.5 * 2**self.info.nmant + self.bias  # adding it leaves k + bias in the lowest bits
        rounded = self.times_plus(x, 1 / math.log(2), rounder)
        r = self.rest(x, self.add(rounded, -rounder))
        power = self.from_bits(self.builder.shl(self.bits(rounded), self.whole(self.info.nmant)))
        series = [1 / math.factorial(n) for n in range(self.precision.exp_degree)]
        return self.times(self.polynomial(r, series), power)

    def quick_log(self, x: Any) -> Any:
        """For normal, positive x = 2^k·m, where log m = 2·atanh((m − 1) / (m + 1))."""
        builder, mantissa = self.builder, self.whole(self.info.nmant)
        k = builder.ashr(builder.sub(self.bits(x), self.bits(math.sqrt(0.5))), mantissa)
        m = self.from_bits(builder.sub(self.bits(x), builder.shl(k, mantissa)))
        s = self.over(self.add(m, -1), self.add(m, 1))
        series = self.polynomial(self.times(s, s), [2 / (2 * n + 1) for n in range(self.precision.log_terms)])
        return self.times_plus(builder.sitofp(k, self.kind), math.log(2), self.times(s, series))


def _for_kernels(write: Callable[[Code, Any], Any]) -> Any:
    def typed(context: Any, x: Any) -> Any:
        def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return write(Code(builder, arguments[0].type), arguments[0])

        return (x(x), lowered) if isinstance(x, types.Float) else None

    return intrinsic(typed)


exp = _for_kernels(Code.exp)
log = _for_kernels(Code.log)
