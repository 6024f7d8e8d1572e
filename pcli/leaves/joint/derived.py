"""What products, powers and logarithms make of Gaussians: exp(Q₀)·Q₁·Q₂⋯, for quadratics Q."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from pcli.arrays.bounded import EPS, Bounded
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.joint import products
from pcli.leaves.joint.quadratics import Quadratics, diagonals
from pcli.leaves.joint.stack import Form, Frame, Stack, alike, inexact, several_intervals

BLOCK_NUMBERS = 1 << 18  # of the leaves that are integrated at once: 2 MiB
STEP_ROUNDINGS = 8  # for each variable and factor: about the operations that a term of a mean goes through


class Derived(Stack):
    """The body is the exponent Q₀ and then the factors."""

    @staticmethod
    def of(scope: Array, frame: Frame, exponent: Quadratics, factors: Sequence[Quadratics] = ()) -> Derived:
        """The exponent's constant and the factors that are constants go into the scale."""
        frame = frame.scaled(exponent.constant)
        kept = [exponent._replace(constant=np.zeros(len(exponent.constant)))]
        for factor in factors:
            varies = factor.depends.any(axis=1)
            frame = frame._replace(scale=frame.scale * Signed.of(np.where(varies, 1.0, factor.constant)))
            if varies.any():
                kept.append(factor._replace(constant=np.where(varies, factor.constant, 1.0)))
        numbers = np.hstack([frame.packed(), *(quadratic.packed() for quadratic in kept)])
        return Derived(Form(scope, quadratics=len(kept)), numbers)

    @staticmethod
    def flat(scope: Array, frame: Frame) -> Derived:
        """Leaves that are constant on their boxes."""
        return Derived.of(scope, frame, Quadratics.constants(np.zeros(len(frame.scale)), len(scope)))

    @cached_property
    def _quadratics(self) -> list[Quadratics]:
        return [Quadratics.unpacked(part, self.d) for part in np.split(self.body, self.form.quadratics, axis=1)]

    @property
    def exponent(self) -> Quadratics:
        return self._quadratics[0]

    @property
    def factors(self) -> list[Quadratics]:
        return self._quadratics[1:]

    @property
    def has_factors(self) -> Array:
        """(leaves,): whether any of its own is more than padding."""
        return np.any([np.zeros(len(self), bool), *(factor.depends.any(axis=1) for factor in self.factors)], axis=0)

    @property
    def is_flat(self) -> Array:
        """(leaves,)"""
        return ~self.exponent.depends.any(axis=1) & ~self.has_factors

    def widened(self, scope: Array) -> Derived:
        """On a (wider,) scope, and constant in the variables that are new."""
        axes = Form(scope).axes_of(self.form.scope)
        exponent, *factors = (quadratic.widened(axes, len(scope)) for quadratic in self._quadratics)
        return Derived.of(scope, self.frame.widened(axes, len(scope)), exponent, factors)

    def observed(self, x: Array) -> Derived:
        """Each leaf as a function of the gaps of its own row of (leaves, d), which all have the same gaps."""
        gaps = np.isnan(x[0])
        axes = np.flatnonzero(gaps)
        frame = self.frame
        outside = ((x < frame.low) | (x >= frame.high)).any(axis=1)
        exponent, *factors = (own.about(np.where(gaps, own.centre, x)).on(axes) for own in self._quadratics)
        return Derived.of(
            self.form.scope[axes], frame.on(axes).scaled(np.where(outside, -np.inf, 0)), exponent, factors
        )

    @quiet
    def at(self, x: Array) -> Signed:
        values = Signed.exp(np.empty((len(self), x.shape[1])))
        step = max(1, BLOCK_NUMBERS // self.numbers.size)
        for same_gaps in alike(np.isnan(x.T)):
            for start in range(0, len(same_gaps), step):
                rows = same_gaps[start : start + step]
                leaf, row = np.indices((len(self), len(rows))).reshape(2, -1)
                values[:, rows] = self.take(leaf).observed(x.T[rows[row]]).integrals().reshape(len(self), -1)
        return values

    @quiet
    def integrals(self) -> Signed:
        frame = self.frame
        values = Signed.exp(np.full(len(self), -np.inf))
        alive = np.flatnonzero(frame.nonzero)
        for own in alike(np.c_[frame.cut, self.is_flat, self.exponent.has_peak()][alive]):
            values[alive[own]] = self.take(alive[own])._integrals_of_one_kind()
        return values

    @quiet
    def bounded_integrals(self) -> Bounded:
        """A mean of polynomials may cancel, so its error is measured against the same mean without any signs."""
        bounded = super().bounded_integrals()
        own = np.flatnonzero(self.has_factors & self.frame.nonzero & self.exponent.has_peak())
        if len(own):
            log_errors = self.take(own)._log_magnitudes() + np.log(STEP_ROUNDINGS * EPS * self.d * len(self.factors))
            bounded[own] = Bounded.within(bounded.value[own], log_errors).widened(bounded.drift[own])
        return bounded

    def _log_magnitudes(self) -> Array:
        """The (leaves,) logs of what the integrals would be if no terms cancelled, for leaves with a peak."""
        frame = self.frame
        _, mean, covariance = self.exponent.as_normal()
        deviation = np.sqrt(diagonals(covariance))
        # An interval moves the mass by about its own distance, and a deviation more.
        distance = (np.abs(mean.clip(frame.low, frame.high) - mean) / deviation).max(axis=1) + frame.cut.any(axis=1)
        origin = np.zeros_like(mean)
        unsigned = []
        for centre, *coefficients in self.factors:
            step = np.abs(mean - centre) + distance[:, None] * deviation
            unsigned.append(Quadratics(-step, *map(np.abs, coefficients)))
        masses = Derived.of(self.form.scope, frame, self.exponent).integrals()
        return masses.log + products.mean_product(unsigned, origin, np.abs(covariance)).log

    def _integrals_of_one_kind(self) -> Signed:
        """(leaves,), for leaves that are cut in the same variables, and all or none of which are flat or have a peak."""
        frame = self.frame
        cut = np.flatnonzero(frame.cut[0])
        if self.is_flat[0]:
            return frame.scale * Signed.exp(np.log(frame.high - frame.low).sum(axis=1))
        if not self.exponent.has_peak()[0]:
            return self._infinities()
        if len(cut) > 1:
            raise several_intervals()
        log_mass, mean, covariance = self.exponent.as_normal()
        if len(cut):
            ends = np.c_[frame.low[:, cut], frame.high[:, cut]]
            means = products.on_interval(self.factors, (mean, covariance), cut[0], ends)
        else:
            means = products.mean_product(self.factors, mean, covariance)
        return frame.scale * Signed.exp(log_mass) * means

    def _infinities(self) -> Signed:
        """The (leaves,) integrals of leaves without a peak, which diverge along some whole line."""
        if self.exponent.on(np.flatnonzero(~self.frame.cut[0])).has_peak().any():
            raise inexact("the integral of a joint leaf that is cut, and is no multiple of a Gaussian,")
        positive, negative = self.signs()
        both = positive & negative
        if both.any():
            if len(self.factors) > 1 or self.exponent.depends[both].any() or self.frame.cut.any():
                raise inexact("the integral of a joint leaf that has both signs and does not decay")
            # One quadratic on all of space: only a part on which it is bounded has a finite integral.
            (factor,) = self.factors
            rises = factor.times(-1).has_peak()
            settled = both & (rises | factor.has_peak())
            negative = np.where(settled, rises == self.frame.scale.negative, negative)
            both &= ~settled
        return Signed(np.where(both, np.nan, np.inf), negative)

    def signs(self) -> tuple[Array, Array]:
        positive, negative = super().signs()
        for factor, order in products.counted(self.factors):
            if order % 2:
                above, below = factor.signs()
                signs = (positive & above | negative & below, positive & below | negative & above)
                positive, negative = signs
        return positive, negative
