"""One number as a result: a float that keeps its logarithm and a bound on its error."""

from __future__ import annotations

import decimal
import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays.bounded import EPS, Bounded
from pcli.arrays.signed import Signed, quiet

LOG_RANGE = 708  # float64's normal numbers end at exp(±708.4)
LOG_SAFE = 700  # within that, with room for a sum of thousands


class Real(float):
    """A result. It is a float, and keeps its logarithm so that it still prints beyond float64's range.

    `error_bound` is the most that it can differ from the true value.
    """

    log: float
    negative: bool
    # The true value is this one times a factor within exp(±_drift), plus at most exp(_log_noise) of either sign.
    _drift = 0.0
    _log_noise = -math.inf
    is_plain: bool  # whether it was made from a float. If not, its logarithm has the more digits

    def __new__(cls, log: float, negative: bool = False, value: float | None = None) -> Real:
        is_plain = value is not None or log == 0
        if value is None:
            magnitude = float(np.exp(log) if abs(log) < LOG_RANGE or math.isinf(log) else quiet(np.exp)(log))
            value = 0.0 - magnitude if negative else magnitude  # which leaves no −0
        self = super().__new__(cls, value)
        self.log = float(log)
        self.negative = bool(negative) and log > -math.inf
        self.is_plain = is_plain
        return self

    def __getnewargs__(self) -> tuple[float, bool, float]:  # type: ignore[override]
        return self.log, self.negative, float(self)

    @staticmethod
    def of(value: float | Signed) -> Real:
        """From a float, or from signed logarithms of shape ()."""
        if isinstance(value, Real):
            return value
        if isinstance(value, Signed):
            return Real(float(value.log), bool(value.negative))
        return Real(math.log(abs(value)) if value else -math.inf, value < 0, value + 0.0)

    @staticmethod
    def of_bounded(number: Bounded, signed: bool) -> Real:
        """From the shape (). Unless signs were involved, the bound holds for the logarithm too."""
        value = Real.of(number.value)
        return value.blurred(log_noise=float(number.log_error)) if signed else value.blurred(float(number.drift))

    def blurred(self, drift: float = 0.0, log_noise: float = -math.inf) -> Real:
        """The same value with more error: `drift` on its logarithm, and exp(`log_noise`) on itself."""
        result = float.__new__(type(self), self)  # a copy, in a tenth of the time that `copy` takes
        vars(result).update(vars(self))
        if math.isfinite(self.log):
            result._drift += drift
        if self.log < math.inf:
            result._log_noise = log_sum(self._log_noise, log_noise)
        return result

    @property
    def error_parts(self) -> tuple[float, float]:
        """The drift and the log of the noise, as `blurred` takes them."""
        return self._drift, self._log_noise

    @property
    def log_error(self) -> float:
        """The logarithm of `error_bound`."""
        drift = self._drift + (0.0 if self.is_plain else EPS)
        if not drift or not math.isfinite(self.log):
            return self._log_noise
        return log_sum(self._log_noise, self.log + (drift + math.log(-math.expm1(-drift))))

    @property
    def error_bound(self) -> Real:
        """The most that rounding and quadrature can have moved it from the true value."""
        return Real(self.log_error)

    @property
    def signed(self) -> Signed:
        """Of shape ()."""
        return Signed(np.array(self.log), np.array(self.negative))

    def rounded(self, digits: int) -> str:
        """With a few significant digits, for a person to read. Beyond float64's range it has them all."""
        return f"{self:.{digits}g}" if abs(self.log) < LOG_SAFE or self.log == -math.inf else repr(self)

    def __repr__(self) -> str:
        if abs(self.log) < LOG_RANGE or not math.isfinite(self.log):
            return float.__repr__(self)
        # The power of ten needs more digits than a float has, as only its fraction decides those that are printed.
        context = decimal.Context(prec=40 + len(str(int(self.log))))
        exponent = context.divide(decimal.Decimal(self.log), context.ln(10))
        whole = math.floor(exponent)
        sign = "-" if self.negative else ""
        return f"{sign}{10 ** float(exponent - whole)!r}e{whole:+d}"

    __str__ = __repr__


def log_sum(*logs: float) -> float:
    """The logarithm of the sum of exponentials."""
    counted = [log for log in logs if log != -math.inf]
    if len(counted) < 2:  # as for most results, which have one kind of error
        return float(counted[0]) if counted else -math.inf
    with np.errstate(all="ignore"):
        return float(np.logaddexp.reduce(counted))


def total(numbers: Sequence[Real]) -> Real:
    """Add results, in plain floats where they fit, since that loses no digits."""
    if len(numbers) == 1:
        return numbers[0]
    log_noise = log_sum(*(number.log_error for number in numbers))
    if all(abs(number.log) < LOG_SAFE or number.log == -math.inf for number in numbers):
        rounded = math.fsum(numbers)
        lost = Real.of(math.fsum([*numbers, -rounded]))
        return Real.of(rounded).blurred(log_noise=log_sum(log_noise, lost.log))
    terms = Bounded.stored(Signed.join([number.signed[None] for number in numbers]))
    return Real.of_bounded(terms.sum(), signed=True).blurred(log_noise=log_noise)


class Estimate(Real):
    """A Monte Carlo value."""

    standard_error: Real

    @staticmethod
    def of_parts(value: Real, standard_error: Real) -> Estimate:
        estimate = Estimate(value.log, value.negative, float(value))
        assert isinstance(estimate, Estimate)
        estimate.standard_error = standard_error
        return estimate
