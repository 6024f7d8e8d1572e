"""Normal and Student-t densities, each variable behind a spline or none: base(S(x))·∏ Sᵢ′(xᵢ)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pcli.arrays.bounded import EPS, rounding
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.joint import student
from pcli.leaves.joint.conditionals import Conditional
from pcli.leaves.joint.factors import Scatters
from pcli.leaves.joint.quadratics import least_eigenvalues
from pcli.leaves.joint.stack import Form, Frame, Stack, alike

BLOCK_FLOATS = 1 << 18  # of the (leaves, d, rows) residuals: 2 MiB, which stay in the cache
MIN_BLOCK_ROWS = 64  # enough to hide Python's cost for each variable


class Densities(Stack):
    """The body is the mean and the scatter matrix, which is the normal law's covariance."""

    @staticmethod
    def of(form: Form, frame: Frame, mean: Array, scatter: Array) -> Densities:
        """From (leaves, d) and (leaves, d, d)."""
        return Densities(form, np.c_[frame.packed(), mean, scatter.reshape(len(mean), len(form.scope) ** 2)])

    @property
    def mean(self) -> Array:
        """(leaves, d)"""
        return self.body[:, : self.d]

    @cached_property
    def scatter(self) -> Array:
        """(leaves, d, d)"""
        return np.ascontiguousarray(self.body[:, self.d :]).reshape(len(self), self.d, self.d)

    @property
    def is_gaussian(self) -> bool:
        return self.form.freedom == math.inf and self.form.splines is None

    @cached_property
    def _scatters(self) -> Scatters:
        return Scatters(self.scatter)

    def conditionals(self, x: Array) -> Iterator[tuple[Array, Conditional]]:
        """Some (rows,) of the (d, rows) cells at a time, and the leaves given those. Equal gaps share a factor."""
        step = max(MIN_BLOCK_ROWS, BLOCK_FLOATS // (len(self) * self.d))
        gaps = np.isnan(x)
        cut = self.frame.cut
        z, log_slopes = self._behind_splines(x)
        logs = np.where(self.frame.holds(x), self.frame.scale.log[:, None] + log_slopes, -np.inf)
        for same_gaps in alike(np.packbits(gaps, axis=0).T):
            factor = self._scatters.factor(gaps[:, same_gaps[0]])
            for start in range(0, len(same_gaps), step):
                rows = same_gaps[start : start + step]
                yield rows, Conditional(self.form, self.frame, cut, self.mean, factor, z[:, rows], logs[:, rows])

    def _behind_splines(self, x: Array) -> tuple[Array, Array]:
        """S(x) for (d, rows) cells, and the (rows,) sums of log S′ over those that are no gaps."""
        splines = self.form.splines
        if splines is None:
            return x, np.zeros(x.shape[1])
        z, slopes = splines.along(splines.locate(np.arange(self.d)[:, None], x), x)
        return z, np.log(slopes, where=~np.isnan(x), out=np.zeros(x.shape)).sum(axis=0)

    @quiet
    def at(self, x: Array) -> Signed:
        logs = np.empty((len(self), x.shape[1]))
        for rows, conditional in self.conditionals(x):
            logs[:, rows] = conditional.log_values + conditional.log_inside()
        return Signed(logs, self.frame.scale.negative[:, None].repeat(x.shape[1], axis=1))

    def log_bounds(self) -> Array:
        peak = student.log_peak(self.form.freedom, self.d) - self._scatters.log_volume
        steepest = 0.0 if self.form.splines is None else np.log(self.form.splines.steepest()).sum()
        return np.where(self.frame.nonzero, self.frame.scale.log + peak + steepest, -np.inf)

    def stored_drifts(self) -> Array:
        """The inverse and the determinant of the scatter matrix lose digits as its correlations near singularity."""
        log_peak = student.log_peak(self.form.freedom, self.d) - self._scatters.log_volume
        return super().stored_drifts() + rounding(log_peak) + EPS * self.d / least_eigenvalues(self.scatter)
