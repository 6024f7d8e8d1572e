"""Signed logarithms with a bound on their error, which products and sums carry along."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet

EPS = float(np.finfo(float).eps)  # twice what one operation rounds by, and about what exp or log does
LARGEST = float(np.finfo(float).max)
SMALL_DRIFT = 1e-6  # up to it, a drift is the relative error to six digits
FAR_DRIFT = 600.0  # the log of an error that leaves no digit of anything, and still does not overflow
LOG_STAND_IN = -10.0  # of its error: what stands for a 0 that is not exact. It widens the bound by under 1e-4


def size(logs: Array) -> Array:
    """Magnitudes in the same shape. That of log 0 is finite, so that the error of an exact 0 stays 0."""
    return np.minimum(np.abs(logs), LARGEST)


def rounding(logs: Array) -> Array:
    """The drift of numbers that are stored as these logs, in the same shape. Those of 0 and 1 are exact."""
    return np.where(np.isfinite(logs) & (logs != 0), EPS * (np.abs(logs) + 1), 0.0)


@quiet
def log_expm1(drift: Any) -> Any:
    """log(exp(drift) − 1): the log of the relative error, also where that overflows."""
    return drift + np.log(-np.expm1(-drift))


def errors_of(magnitudes: Array, logs: Array, drifts: Array) -> Array:
    """The absolute errors of numbers up to 1, which come with their logs. All arrays have one shape."""
    if drifts.max(initial=0) < SMALL_DRIFT:
        return magnitudes * drifts * (1 + SMALL_DRIFT)
    return np.exp(np.minimum(logs + drifts, FAR_DRIFT)) * -np.expm1(-drifts)


@dataclass(frozen=True, eq=False)
class Bounded:
    """Numbers of any shape, each off by at most |value|·(exp(drift) − 1).

    Drifts add up along a product. Where no sign was involved, a drift also bounds the error of the logarithm.
    A value of 0 is exact: what cancels to 0 is replaced by a number far within its error.
    """

    value: Signed
    drift: Array  # in the same shape

    @staticmethod
    def stored(value: Signed) -> Bounded:
        """Numbers that have only been rounded to their logarithms."""
        return Bounded(value, rounding(value.log))

    @staticmethod
    @quiet
    def within(value: Signed, log_error: Array) -> Bounded:
        """From the logs of absolute errors, in the same shape."""
        log = np.where(value.nonzero, value.log, log_error + LOG_STAND_IN)
        drift = np.logaddexp(0, log_error - log) + ~value.nonzero * np.exp(LOG_STAND_IN)
        return Bounded(Signed(log, value.negative), np.where(np.isfinite(log), drift, 0.0))

    @staticmethod
    @quiet
    def of(values: Array, errors: Array) -> Bounded:
        """From plain numbers and their absolute errors, in one shape."""
        signed = Signed.of(values)
        return Bounded.within(signed, np.log(errors)).widened(rounding(signed.log))

    @staticmethod
    def join(parts: Sequence[Bounded]) -> Bounded:
        return Bounded(Signed.join([part.value for part in parts]), np.concatenate([part.drift for part in parts]))

    def __len__(self) -> int:
        return len(self.drift)

    def __getitem__(self, index: Any) -> Bounded:
        return Bounded(self.value[index], self.drift[index])

    def __setitem__(self, index: Any, other: Bounded) -> None:
        self.value[index] = other.value
        self.drift[index] = other.drift

    def __mul__(self, other: Bounded) -> Bounded:
        value = self.value * other.value
        return Bounded(value, self.drift + other.drift + EPS * size(value.log))

    def reshape(self, *shape: int) -> Bounded:
        return Bounded(self.value.reshape(*shape), self.drift.reshape(shape))

    def widened(self, drift: Array | float) -> Bounded:
        """With more drift, which broadcasts to its shape."""
        return Bounded(self.value, self.drift + drift)

    @property
    def log_error(self) -> Array:
        """The logs of the absolute errors, in the same shape."""
        return self.value.log + log_expm1(self.drift)

    @quiet
    def sum_rows(self, offsets: Array) -> Bounded:
        """From (values, …) to (rows, …): the sum of each row of a ragged array."""
        counts = ragged.lengths(offsets)
        shift = ragged.highest(self.value.log, offsets, -LARGEST)
        logs = self.value.log - np.minimum(shift, LARGEST).repeat(counts, axis=0)
        magnitudes = np.exp(logs)
        signed = np.count_nonzero(self.value.negative)
        terms = np.where(self.value.negative, -magnitudes, magnitudes) if signed else magnitudes
        total = ragged.reduce(np.add, terms, offsets, 0.0)
        value = Signed(np.log(np.abs(total)), total < 0)

        # Each addition rounds by a share of all the terms.
        additions = (2 * EPS * (counts - 1)).repeat(counts)
        drifts = self.drift + additions.reshape(-1, *[1] * (logs.ndim - 1))
        errors = ragged.reduce(np.add, errors_of(magnitudes, logs, drifts), offsets, 0.0)
        drift = errors / np.maximum(np.abs(total), 1 / LARGEST)
        if not drift.max(initial=0) < SMALL_DRIFT:  # plain numbers may have overflowed, or a sum cancelled to 0
            shifted = Bounded.within(value, Signed.exp(logs + log_expm1(drifts)).sum_rows(offsets).log)
            value = shifted.value
            drift = shifted.drift
        log = value.log + shift
        return Bounded(Signed(log, value.negative), drift + EPS * size(log))

    def sum(self) -> Bounded:
        return self.sum_rows(np.array([0, len(self)]))[0]
