"""Where the deterministic learners cut one real column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.columns.splines import column_spline
from pcli.leaves.domains import Domain
from pcli.leaves.real import bases
from pcli.leaves.real.bases import Base
from pcli.leaves.real.splines import Splines

FEW_VALUES = 32  # a column with no more is like a list of labels, and each value gets a cell
REPEATS = 5  # with fewer rows, a value says too little to have a cell of its own
CELLS_PER_QUANTILE = 8  # between two quantiles the cells are even, so that their widths hold little noise
LEAST_MASS = 1e-9  # of a cell. A leaf is renormalised, which lifts what lies beyond a bound by at most the inverse
EVEN_REACH = 4  # in median distances from the centre: about as far as a normal column goes
KERNEL_WIDTHS = (32, 16, 8, 4, 2, 1, 0.5)  # in cells, for validation to choose from
BALANCING_ROUNDS = 8  # of a kernel, which need keep the marginal only roughly


class _Axis(NamedTuple):
    """A scale for a column that is even in its bulk and logarithmic beyond, so that far values take little room."""

    centre: float
    reach: float

    @staticmethod
    def of(distinct: Array) -> _Axis:
        """From two or more (values,)."""
        centre = float(np.median(distinct))
        return _Axis(centre, EVEN_REACH * float(np.median(np.abs(distinct - centre))))

    def places(self, values: Array) -> Array:
        """In the shape of `values`."""
        return np.arcsinh((values - self.centre) / self.reach)

    def values(self, places: Array) -> Array:
        """In the shape of `places`."""
        return self.centre + self.reach * np.sinh(places)


@dataclass(frozen=True, eq=False)
class Cuts:
    spline: Splines  # takes the column to the standard normal
    edges: Array  # (cells + 1,), from −∞ to ∞
    places: Array  # (cells + 1,): the edges on an axis that shrinks far values. The outer ones are those of the rows
    masses: Array  # (cells,) under the flow
    frequent: Array  # (cells,) whether it holds just one frequent value
    points: Array  # (cells,) whether it holds a point of the domain. If all do, none stands out and none is flagged

    @staticmethod
    def of(values: Array, domain: Domain, wanted: int) -> Cuts:
        """About `wanted` cells for (rows,) recorded values, and one for each frequent value."""
        spline = column_spline(values, domain)
        frequent = _frequent(values, domain, wanted)
        others = values[~np.isin(values, frequent)]
        distinct = np.unique(values)
        axis = _Axis.of(distinct) if len(distinct) > 1 else _Axis(distinct.sum(), 1.0)
        between = _spaced(others, axis, wanted * len(others) // max(1, len(values)))
        snapped, _ = domain.cells(domain.recorded(between))
        inner, masses = _with_mass(np.unique(np.r_[snapped, *domain.cells(frequent)]), spline)
        ends = np.r_[axis.centre, inner, *domain.cells(distinct)]
        numbers = np.arange(len(masses))
        points = np.isin(numbers, inner.searchsorted(domain.points, "right"))
        return Cuts(
            spline=spline,
            edges=np.r_[-np.inf, inner, np.inf],
            places=axis.places(np.r_[ends.min(), inner, ends.max()]),
            masses=masses,
            frequent=np.isin(numbers, inner.searchsorted(frequent, "right")),
            points=points & ~points.all(),
        )

    def kernels(self) -> list[Array]:
        """Ways to spread a count over its neighbours, the widest first. Each keeps the marginal.

        They are (cells, cells), over the cells that are no points.
        """
        masses = self.masses[~self.points]
        numbers = np.arange(len(masses))
        distances = np.abs(numbers[:, None] - numbers)
        kernels = []
        for width in KERNEL_WIDTHS:
            if 2 * width < len(numbers):
                # The floor keeps the products clear of subnormal numbers, which are slow.
                closeness = np.exp(-0.5 * np.minimum(numbers / width, 12) ** 2)[distances]
                pull = np.sqrt(masses)
                for _ in range(BALANCING_ROUNDS):  # Sinkhorn's, for a symmetric matrix
                    pull = np.sqrt(pull * masses / (closeness @ pull))
                kernels.append(closeness * pull / (closeness @ pull)[:, None])
        return kernels


def _frequent(values: Array, domain: Domain, wanted: int) -> Array:
    """Among (rows,) recorded values: the points, and those that hold a cell's share of the rows or are one of a few."""
    distinct, counts = np.unique(values[domain.has_cell(values)], return_counts=True)
    are_few = len(distinct) <= min(max(wanted, FEW_VALUES), len(values) / REPEATS)
    least = 1 if are_few else max(REPEATS, len(values) / wanted)
    return np.union1d(distinct[counts >= least], domain.points)


def _spaced(values: Array, axis: _Axis, cells: int) -> Array:
    """The (cells − 1,) cuts of (rows,) values, as dense as the root of their density.

    A cell loses about its mass times its squared width. Cells of equal mass would be too wide where rows are few.
    """
    if cells < 2:
        return np.zeros(0)
    shares = np.linspace(0, 1, 1 + max(2, cells // CELLS_PER_QUANTILE))
    quantiles = np.quantile(axis.places(values), shares)
    below = np.r_[0, np.sqrt(np.diff(quantiles)).cumsum()]
    return axis.values(np.interp(below[-1] * np.arange(1, cells) / cells, below, quantiles))


def _with_mass(cuts: Array, spline: Splines) -> tuple[Array, Array]:
    """Those of the increasing (cuts,) that leave no cell almost empty under the flow, and the (cells,) masses."""
    images = spline.forward(np.zeros(len(cuts), np.int64), cuts)
    below = np.exp(bases.log_cdf(Base.NORMAL, images))
    kept = (np.diff(below, prepend=0) > LEAST_MASS) & (1 - below > LEAST_MASS)
    return cuts[kept], np.diff(np.r_[0, below[kept], 1])
