"""One number as a result: a float that keeps its logarithm."""

from __future__ import annotations

import decimal
import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays.signed import Signed

LOG_RANGE = 708  # float64's normal numbers end at exp(±708.4)
LOG_SAFE = 700  # within that, with room for a sum of thousands


class Real(float):
    """A result. It is a float, and keeps its logarithm so that it still prints beyond float64's range."""

    log: float
    negative: bool

    def __new__(cls, log: float, negative: bool = False, value: float | None = None) -> Real:
        if value is None:
            value = float(Signed(np.array(log), np.array(negative)).values())
        self = super().__new__(cls, value)
        self.log = float(log)
        self.negative = bool(negative) and log > -math.inf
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


def total(numbers: Sequence[Real]) -> Real:
    """Add results, in plain floats where they fit, since that loses no digits."""
    if all(abs(number.log) < LOG_SAFE or number.log == -math.inf for number in numbers):
        return Real.of(math.fsum(numbers))
    return Real.of(Signed.join([number.signed[None] for number in numbers]).sum())
