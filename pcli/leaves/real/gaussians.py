"""Closed forms for products of powers of Gaussians, at any scale.

Everything is measured from the factor with the most precision. What the others share with it then cancels exactly, so
the divergence of two near twins keeps its digits. Slopes that are equal floats count as equal.
"""

from functools import cached_property

import numpy as np

from pcli.arrays.bounded import EPS, Bounded
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.real import bases
from pcli.leaves.real.bases import LOG_NORMAL, Base
from pcli.leaves.real.encoding import FlowProducts

ROUNDINGS = 4 * EPS  # of a term that takes a handful of operations, from a slope that is a rounded reciprocal
MOST_DRIFT = 1e-11  # on an interval, beyond what its log must have: with more, quadrature does better
NEAR = 0.5  # a number this close to 1 has its logarithm from its distance to 1


class Gaussians:
    """Leaves that have factors, and only Gaussian ones. Arrays are (leaves,) or (leaves, factors)."""

    def __init__(self, leaves: FlowProducts) -> None:
        self.leaves = leaves
        self.exponent = leaves.powers.exponent
        x, y, slope, _ = leaves.flows.first_knots(leaves.powers.flow_or_any)
        first = np.arange(len(leaves)), (np.log(np.abs(self.exponent)) + 2 * np.log(slope)).argmax(axis=1)
        self.origin = x[first]
        self.unit = slope[first]
        self.slope = np.where(leaves.powers.in_use, slope, self.unit[:, None])
        self.differs = self.slope != self.unit[:, None]
        self.ratio = self.slope / self.unit[:, None]
        self.centre = np.where(leaves.powers.in_use, x - self.origin[:, None] - y / slope, 0)  # from the origin
        self.centre_error = np.where(leaves.powers.in_use, ROUNDINGS * np.abs(y / slope), 0)  # beside its rounding
        self.precision, self.precision_error = self._sum_of_squares(self.exponent)  # in units of unit²

    @property
    def is_bell(self) -> Array:
        """Whether the precisions surely add up to a positive one, so that the product is a Gaussian again."""
        return self.precision > 2 * self.precision_error

    def _sum_of_squares(self, weights: Array) -> tuple[Array, Array]:
        """Σ weight·ratio², and its error. The factors as wide as the first add their weights exactly."""
        alike = np.where(self.differs, 0, weights).sum(axis=1)
        others = np.where(self.differs, weights * self.ratio * self.ratio, 0)
        return alike + others.sum(axis=1), ROUNDINGS * np.abs(others).sum(axis=1)

    def _sum_of_log_peaks(self, weights: Array, less: float) -> tuple[Array, Array]:
        """Σ weight·log(peak), without `less` times the first factor's, and its error."""
        log_ratio = np.where(np.abs(self.ratio - 1) < NEAR, np.log(self.ratio), np.log(self.slope) - self._log_unit)
        count = weights.sum(axis=1) - less
        log_unit = self._log_unit[:, 0]
        sizes = np.where(np.abs(self.ratio - 1) < NEAR, 1, 1 + np.abs(np.log(self.slope)) + np.abs(self._log_unit))
        size = np.abs(count) * (1 + np.abs(log_unit)) + (np.abs(weights) * sizes * self.differs).sum(axis=1)
        return count * (LOG_NORMAL + log_unit) + (weights * log_ratio).sum(axis=1), ROUNDINGS * size

    @property
    def _log_unit(self) -> Array:
        """(leaves, 1)"""
        return np.log(self.unit)[:, None]

    @cached_property
    def _doubt(self) -> Array:
        """The relative error of the precision, and of what is divided by it."""
        return self.precision_error / (self.precision - self.precision_error)

    @cached_property
    def mean(self) -> tuple[Array, Array]:
        """The product's mean, from the origin, and its error."""
        shares = self.exponent * self.ratio * self.ratio / self.precision[:, None]
        errors = np.abs(self.centre) * (ROUNDINGS + self._doubt[:, None]) + self.centre_error
        return (shares * self.centre).sum(axis=1), (np.abs(shares) * errors).sum(axis=1)

    @property
    def std(self) -> tuple[Array, Array]:
        """The product's standard deviation, and its error."""
        std = 1 / self.unit / np.sqrt(self.precision)
        return std, std * (ROUNDINGS + self._doubt)

    def _spread(self) -> tuple[Array, Array]:
        """What the distances between the factors take off the log, and its error. Pair by pair, nothing cancels."""
        spread = np.zeros(len(self.leaves))
        error = np.zeros(len(self.leaves))
        for factor in range(1, self.leaves.powers.count):
            one = slice(factor, factor + 1)
            before = slice(factor)
            slope = np.minimum(self.slope[:, one], self.slope[:, before])
            slope *= np.maximum(self.ratio[:, one], self.ratio[:, before])
            weight = self.exponent[:, one] / self.precision[:, None] * self.exponent[:, before] / 2
            distance = np.where(weight != 0, np.abs(self.centre[:, one] - self.centre[:, before]) * slope, 0)
            blur = self.centre_error + EPS * np.abs(self.centre)
            blur = np.where(weight != 0, (blur[:, one] + blur[:, before]) * slope, 0)
            terms = weight * distance * distance
            spread += terms.sum(axis=1)
            error += np.abs(terms).sum(axis=1) * (ROUNDINGS + self._doubt)
            error += (np.abs(weight) * blur * (2 * distance + blur)).sum(axis=1)
        return spread, error

    def masses(self) -> Bounded:
        """The integrals of the powers. They are nan where there is no bell, or where its interval needs quadrature."""
        peaks, peaks_error = self._sum_of_log_peaks(self.exponent, less=1)
        spread, spread_error = self._spread()
        log_width = -np.log(self.precision) / 2
        width_error = self._doubt / 2 + EPS * (np.abs(log_width) + ((self.precision != 1) | self.differs.any(axis=1)))

        interval = self.leaves.interval
        mean, mean_error = self.mean
        std, _ = self.std
        ends = (np.c_[interval.low, interval.high] - self.origin[:, None] - mean[:, None]) / std[:, None]
        nearest = np.abs(ends).min(axis=1)
        blur = (mean_error + ROUNDINGS * np.abs(mean)) / std + self._doubt * nearest
        inside = bases.bounded_mass(Base.NORMAL, ends[:, 0], ends[:, 1], blur)

        log = peaks - spread + log_width + inside.value.log
        drift = peaks_error + spread_error + width_error + inside.drift
        # When the precisions nearly cancel the mean lies far out, and the peak and the area cancel in turn.
        holds_the_bell = np.isinf(interval.width) & (ends[:, 0] <= 0) & (ends[:, 1] >= 0)
        sound = holds_the_bell | (drift < MOST_DRIFT * (1 + np.abs(log)))
        return Bounded(Signed.exp(np.where(self.is_bell & sound, log, np.nan)), drift)

    def mean_logarithms(self) -> Bounded:
        """The mean of the leaves' first logarithm under their powers, on the whole line."""
        constant = self.leaves.logarithms.constant[:, 0]
        weights = self.leaves.logarithms.weight[:, 0]
        peaks, peaks_error = self._sum_of_log_peaks(weights, less=0)
        squares, squares_error = self._sum_of_squares(weights)
        widths = squares / self.precision / 2
        widths_error = squares_error / self.precision + np.abs(widths) * (ROUNDINGS + self._doubt)

        mean, mean_error = self.mean
        distance = np.where(weights != 0, np.abs(self.centre - mean[:, None]) * self.slope, 0)
        blur = (self.centre_error + EPS * np.abs(self.centre) + mean_error[:, None]) * self.slope
        offsets = weights * distance * distance / 2
        offsets_error = ROUNDINGS * np.abs(offsets) + np.abs(weights) * blur * (distance + blur)

        error = EPS * np.abs(constant) + peaks_error + widths_error + offsets_error.sum(axis=1)
        return Bounded.of(constant + peaks - widths - offsets.sum(axis=1), error)
