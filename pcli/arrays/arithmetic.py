"""Arithmetic on results, also beyond float64's range. Each operation hands on its arguments' errors, and adds its own.

It is done in plain floats where they fit, since that loses no digits.
"""

import math

from pcli.arrays.bounded import EPS, log_expm1
from pcli.arrays.number import LOG_SAFE, Real, log_sum, total
from pcli.runtime.errors import NotTractable

MAX_FACTOR_LOG = 300  # the product of two such factors is well within float64, whose logarithms end at ±708
ONE = Real.of(1.0)
UNDEFINED = Real(math.nan)


def is_zero(a: Real) -> bool:
    """Whether it is exactly 0, and not merely what a cancellation has left."""
    return a.log == -math.inf and a.log_error == -math.inf


def negated(a: Real) -> Real:
    exact = Real.of(-float(a)) if a.is_plain else Real(a.log, not a.negative)
    return exact.blurred(*a.error_parts)


def difference(a: Real, b: Real) -> Real:
    return total([a, negated(b)])


def times(a: Real, b: Real) -> Real:
    """a·b, with 0·∞ = 0."""
    if is_zero(a) or is_zero(b):
        return Real.of(0.0)
    for unit, other in ((a, b), (b, a)):
        if unit.log == 0 and unit.log_error == -math.inf:
            return negated(other) if unit.negative else other
    for infinite, other in ((a, b), (b, a)):
        if infinite.log == math.inf:
            require_sign(other, "a factor of an infinite number")
    if max(abs(a.log), abs(b.log)) < MAX_FACTOR_LOG:
        product = Real.of(a * b).blurred(2 * EPS)
    else:
        product = Real(a.log + b.log, a.negative != b.negative).blurred(EPS * (abs(a.log) + abs(b.log)))
    drift_a, noise_a = a.error_parts
    drift_b, noise_b = b.error_parts
    log_noise = log_sum(noise_a + b.log + drift_b, noise_b + a.log + drift_a, noise_a + noise_b)
    return product.blurred(drift_a + drift_b, log_noise)


def quotient(a: Real, b: Real) -> Real:
    if is_zero(b):
        return UNDEFINED
    result = times(a, power(b, Real.of(-1.0)))
    if max(abs(a.log), abs(b.log)) < MAX_FACTOR_LOG:  # the same, with one rounding in place of two
        return Real.of(a / b).blurred(*result.error_parts)
    return UNDEFINED if a.log == b.log == math.inf else result


def power(base: Real, exponent: Real) -> Real:
    """Undefined where it is complex, or divides by 0."""
    if float(exponent) == 1 and exponent.log_error == -math.inf:
        return base
    if exponent > 0 and not has_sign(base):
        return Real.of(0.0).blurred(log_noise=exponent * log_sum(base.log, base.log_error))
    drift = _log_drift(base, "a divisor")
    is_complex = base.negative and exponent % 1 != 0
    if is_complex or (is_zero(base) and exponent < 0) or math.isinf(exponent):
        return UNDEFINED
    log = base.log * exponent if exponent else 0.0
    if base.is_plain and max(abs(log), abs(base.log)) < LOG_SAFE:
        result = Real.of(math.pow(base, exponent)).blurred(EPS * (log != 0))
    else:
        result = Real(log, base.negative and exponent % 2 == 1).blurred(2 * EPS * abs(log))
    return result.blurred(abs(exponent) * drift + exponent.error_bound * (abs(base.log) + drift))


def ln(a: Real, what: str = "an integral") -> Real:
    drift = _log_drift(a, what)
    if a.negative:
        raise NotTractable(f"{what} is {a}, and a negative number has no logarithm.")
    return Real.of(a.log).blurred(EPS, Real.of(drift).log)


def ln_one_plus(a: Real) -> Real:
    """log(1 + a), for an a of at most ½ in magnitude."""
    if abs(a) < EPS:  # also beyond float64's range
        return a.blurred(EPS)
    return Real.of(math.log1p(a)).blurred(EPS, a.log_error + math.log(2))


def exp(a: Real) -> Real:
    return Real(float(a)).blurred(float(a.error_bound))


def minus_one(a: Real) -> Real:
    """a − 1, which near 1 has more digits by way of the logarithm."""
    if a.negative or not abs(a.log) < 1:
        return difference(a, ONE)
    drift, log_noise = a.error_parts
    return Real.of(math.expm1(a.log)).blurred(2 * EPS, log_sum(log_noise, a.log + float(log_expm1(drift))))


def has_sign(a: Real) -> bool:
    """Whether the error leaves no doubt that it is positive, negative or 0."""
    drift, log_noise = a.error_parts
    return log_noise == -math.inf or log_noise < a.log - drift


def require_sign(a: Real, what: str) -> None:
    if not has_sign(a):
        raise NotTractable(
            f"{what} has no digit left: its terms cancel, and it is 0 to within {a.error_bound.rounded(2)}. "
            "Write it with terms that cancel less."
        )


def _log_drift(a: Real, what: str) -> float:
    """The most that the logarithm of its magnitude is off by."""
    require_sign(a, what)
    drift, log_noise = a.error_parts
    if log_noise == -math.inf:
        return drift
    share = min(math.exp(log_noise - a.log + drift), 1 - EPS)
    return drift - math.log1p(-share)
