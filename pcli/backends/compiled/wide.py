"""Wide numbers: a mantissa near 1 times a power of two, whose exponent is a float64 of its own.

They reach as far as logarithms do, but a sum aligns them by a few shifts, so only leaves take an exponential. The
number 0 has the exponent −inf. A mantissa of nan marks a row that is lost, and passes on to all that uses it.
"""

# mypy: allow-untyped-calls

import math
from typing import Any

import numpy as np
from numba import types

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.compiled.elementary import LN2_HIGH, LN2_LOW, Code
from pcli.backends.compiled.lanes import on_lanes

NEGLIGIBLE = -400  # an exponent. Two such factors multiply to far above the subnormals, which are slow
WITHOUT_FRACTION = 2.0**50  # a log beyond this is known to a quarter at best, so its exponent says all
MAX_LOG = 1e290  # beyond it a finite log is lost, since sums of such exponents could overflow


def _pair(lanes: Any) -> Any:
    """The type of a mantissa and its exponent."""
    return types.UniTuple(lanes, 2)


@quiet
def of_logs(logs: Array) -> Array:
    """`exponential` on the host: from (numbers,) to (numbers, 2) mantissas and exponents."""
    exponents = np.rint(logs / math.log(2))
    mantissas = np.exp(logs - exponents * LN2_HIGH - exponents * LN2_LOW)
    sizes = np.abs(logs)
    cases = [sizes < WITHOUT_FRACTION, sizes < MAX_LOG, logs == -np.inf]
    return np.c_[np.select(cases, [mantissas, 1.0, 0.0], np.nan), exponents]


@on_lanes(gives=_pair)
def exponential(code: Code, x: Any) -> Any:
    exponent = code.call("nearbyint", code.times(x, 1 / math.log(2)))
    mantissa = code.exp_of_rest(x, exponent)
    size = code.call("fabs", x)
    builder = code.builder
    usual = builder.block
    far = builder.fcmp_unordered(">=", size, code.number(WITHOUT_FRACTION))
    with builder.if_then(code.any(far), likely=False):
        rough = code.where(size, "<", MAX_LOG, 1, code.where(x, "==", -math.inf, 0, math.nan))
        mended = code.where(size, "<", WITHOUT_FRACTION, mantissa, rough)
        unusual = builder.block
    either = builder.phi(code.kind)
    either.add_incoming(mantissa, usual)
    either.add_incoming(mended, unusual)
    return either, exponent


@on_lanes()
def two_to(code: Code, exponent: Any) -> Any:
    """For a whole exponent of at most 0. It is 0 if that is negligible, or the nan that −inf less −inf gives."""
    biased = code.add(exponent, 2**code.info.nmant + code.bias)  # which leaves it in the lowest bits
    power = code.from_bits(code.builder.shl(code.bits(biased), code.whole(code.info.nmant)))
    return code.where(exponent, ">", NEGLIGIBLE, power, 0)


@on_lanes(gives=_pair)
def normalized(code: Code, mantissa: Any, exponent: Any) -> Any:
    """With the mantissa from 1 to 2. It must be 0, nan, or a normal number below 2^1023.

    An exponent that has overflowed loses its row. A sum would otherwise align all its terms to 0.
    """
    builder = code.builder
    power = builder.and_(code.bits(mantissa), code.bits(math.inf))
    inverse = code.from_bits(builder.sub(code.bits(2.0**code.bias), power))
    moved = code.add(exponent, code.add(code.exponent_field(power), -(2**code.info.nmant) - code.bias))
    scaled = code.where(exponent, "<", math.inf, code.times(mantissa, inverse), math.nan)
    return scaled, code.where(mantissa, ">", 0, moved, -math.inf)
