"""Densities given the cells of rows that all have the same gaps. Behind the splines, that is a density of the same kind."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.joint import student
from pcli.leaves.joint.factors import Factor
from pcli.leaves.joint.quadratics import symmetric
from pcli.leaves.joint.stack import Form, Frame, several_intervals


class Interval(NamedTuple):
    """Some leaves' interval on one gap, in units of that gap's conditional law."""

    gap: int  # its place among the gaps
    leaves: Array  # (chosen,)
    low: Array  # (chosen, rows)
    high: Array  # (chosen, rows)
    width: Array  # (chosen, rows)


@dataclass(frozen=True, eq=False)
class Conditional:
    form: Form
    frame: Frame
    cut: Array  # (leaves, d): the frame's
    prior_mean: Array  # (leaves, d)
    factor: Factor
    z: Array  # (d, rows): the cells, behind the splines
    log_factors: Array  # (leaves, rows): of the scale, the box and the splines' slopes at those cells

    @property
    def gaps(self) -> Array:
        """The (gaps,) axes."""
        return self.factor.gaps

    @property
    def freedom(self) -> float:
        return self.form.freedom + len(self.factor.seen)

    @cached_property
    @quiet
    def _white(self) -> Array:
        """(leaves, k, rows): the cells, as the standard base sees them."""
        residuals = self.z - self.prior_mean[:, :, None]
        residuals[:, self.gaps] = 0.0
        return self.factor.whitened(residuals)

    @cached_property
    @quiet
    def _distance(self) -> Array:
        """(leaves, rows): Mahalanobis's."""
        distance = np.sqrt(np.einsum("lsr,lsr->lr", self._white, self._white))
        if not np.isfinite(distance).all():  # a square has overflowed
            distance = np.nan_to_num(np.hypot.reduce(self._white, axis=1, initial=0.0), nan=np.inf, posinf=np.inf)
        return distance

    @property
    def log_values(self) -> Array:
        """(leaves, rows), with the gaps integrated over the whole line."""
        base = student.log_density(self.form.freedom, len(self.factor.seen), self._distance)
        return self.log_factors + base - self.factor.log_volume()[:, None]

    @cached_property
    def mean(self) -> Array:
        """(leaves, gaps, rows)"""
        return self.prior_mean[:, self.gaps, None] + self.factor.pulls(self._white)

    @cached_property
    def root(self) -> Array:
        """(leaves, gaps, gaps): the factor of the scatter matrix, before `stretch`."""
        return self.factor.root()

    @cached_property
    def scatter(self) -> Array:
        """(leaves, gaps, gaps), before `stretch`."""
        return symmetric(self.root @ self.root.swapaxes(1, 2))

    @cached_property
    def stretch(self) -> Array:
        """(leaves, rows): cells far out widen a t law in its other variables by this factor."""
        if self.freedom == math.inf:
            return np.ones(self.log_factors.shape)
        return np.hypot(math.sqrt(self.form.freedom), self._distance) / math.sqrt(self.freedom)

    def deviation(self, gap: int) -> Array:
        """(leaves, rows): the scale of one gap's law."""
        return np.sqrt(self.scatter[:, gap, gap, None]) * self.stretch

    def forward(self, gap: int, x: Array) -> Array:
        """S(x) on one gap, in the shape of x."""
        return x if self.form.splines is None else self.form.splines.forward(np.array(self.gaps[gap]), x)

    def inverse(self, gap: int, z: Array) -> Array:
        """S⁻¹(z) on one gap, in the shape of z."""
        return z if self.form.splines is None else self.form.splines.inverse(np.array(self.gaps[gap]), z)

    def intervals(self) -> Iterator[Interval]:
        """For each gap in which some leaves are cut. No leaf may be cut in two, unless it is 0 at all the rows."""
        cut = self.cut[:, self.gaps]
        if not cut.any():
            return
        cut = cut & np.any(self.log_factors > -np.inf, axis=1, keepdims=True)
        if (cut.sum(axis=1) > 1).any():
            raise several_intervals()
        for gap in np.flatnonzero(cut.any(axis=0)).tolist():
            leaves = np.flatnonzero(cut[:, gap])
            low = self.forward(gap, self.frame.low[leaves, self.gaps[gap], None])
            high = self.forward(gap, self.frame.high[leaves, self.gaps[gap], None])
            mean = self.mean[leaves, gap]
            deviation = self.deviation(gap)[leaves]
            yield Interval(gap, leaves, (low - mean) / deviation, (high - mean) / deviation, (high - low) / deviation)

    @quiet
    def log_inside(self) -> Array:
        """(leaves, rows): the log of the share of the gaps' law that lies in the box."""
        logs = np.zeros(self.log_factors.shape)
        for _, leaves, low, high, width in self.intervals():
            logs[leaves] = student.log_mass(self.freedom, low, high, width)
        return logs
