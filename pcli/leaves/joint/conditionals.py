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
from pcli.leaves.joint.quadratics import block, diagonals, symmetric
from pcli.leaves.joint.stack import Form, Frame, several_intervals
from pcli.runtime.errors import NotTractable


class Factor:
    """Cholesky's factor of (leaves, d, d) scatter matrices, with the axes that (d,) `gaps` flags last."""

    def __init__(self, scatter: Array, gaps: Array) -> None:
        self.seen = np.flatnonzero(~gaps)
        self.gaps = np.flatnonzero(gaps)
        self._scatter = scatter

    def _of(self, axes: Array) -> Array:
        try:
            return np.linalg.cholesky(block(self._scatter, axes, axes))
        except np.linalg.LinAlgError:
            raise NotTractable(
                "a joint leaf's covariance is singular to within rounding. Add to its diagonal."
            ) from None

    @cached_property
    def root(self) -> Array:
        """(leaves, seen, seen), which is all that values need."""
        return self._of(self.seen)

    @cached_property
    def lower(self) -> Array:
        """(leaves, gaps, seen + gaps): the rows below `root`."""
        return self._of(np.r_[self.seen, self.gaps])[:, len(self.seen) :]

    def solved(self, residuals: Array) -> Array:
        """root⁻¹ times (leaves, seen, rows), in place. numpy has no triangular solver for stacks."""
        root = self.root
        residuals /= diagonals(root)[:, :, None]
        unit = root / diagonals(root)[:, :, None]
        for axis in range(1, len(self.seen)):
            residuals[:, axis : axis + 1] -= unit[:, axis : axis + 1, :axis] @ residuals[:, :axis]
        return residuals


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
        """(leaves, seen, rows): the cells, as the standard base sees them."""
        seen = self.factor.seen
        return self.factor.solved(self.z[seen] - self.prior_mean[:, seen, None])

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
        log_determinant = np.log(diagonals(self.factor.root)).sum(axis=1)
        base = student.log_density(self.form.freedom, len(self.factor.seen), self._distance)
        return self.log_factors + base - log_determinant[:, None]

    @cached_property
    def mean(self) -> Array:
        """(leaves, gaps, rows)"""
        return self.prior_mean[:, self.gaps, None] + self.factor.lower[:, :, : len(self.factor.seen)] @ self._white

    @property
    def root(self) -> Array:
        """(leaves, gaps, gaps): the factor of the scatter matrix, before `stretch`."""
        return self.factor.lower[:, :, len(self.factor.seen) :]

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
        cut = self.frame.cut[:, self.gaps]
        if not cut.any():
            return
        cut = cut & (self.log_factors > -np.inf).any(axis=1)[:, None]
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
