"""A column's own flow: the piecewise-linear spline that takes its distribution to the standard normal."""

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.columns.histogram import LEAST_SPACINGS, Histogram, histogram
from pcli.leaves.domains import Domain
from pcli.leaves.real.splines import Splines

REACH = 10.0  # standard deviations to the last knot of a tail, or to a bound: 8e-24 of the normal lies beyond
WIDEST_PIECE = 0.5  # in standard deviations. On a wider one the normal's shape would show inside a bin
EMPTY_BIN_ROWS = 0.25  # imagined in a bin that has none, so that no value is impossible
LEFT_OUT_ROWS = 1e-3  # imagined in a cell whose rows other leaves take: next to none, yet the spline still rises
TAIL_ROWS = 0.5  # imagined beyond the outermost value on either side
TAIL_VALUES = 10  # the outermost distinct values, whose spread gives a tail its scale
TAIL_SHAPE = (
    0.2  # of the generalised Pareto tails, which fall as the distance to the power −1/0.2 and have four moments
)
SLIVER = 1e-3  # the share of the way to a bound in which the density falls to nothing
STRAIGHT_MARGIN = 0.1  # of the values' range, on either side: new values seldom fall further out
STRAIGHT_KNOTS = 14  # in each tail, at doubling distances, which reach about a thousand ranges
NO_VALUES = np.zeros(0)


class _Tail(NamedTuple):
    """What lies beyond the outermost edge of a histogram."""

    scale: float
    room: float  # the distance to the bound, which may be 0 or infinite

    @property
    def rows(self) -> float:
        return TAIL_ROWS * (1 - self._survival(self.room))

    def _survival(self, distance: float) -> float:
        return (1 + TAIL_SHAPE * distance / self.scale) ** (-1 / TAIL_SHAPE)

    def distances(self, shares: Array) -> Array:
        """The (points,) distances that have these shares of the tail's mass beyond them."""
        cut_off = self._survival(self.room)
        survival = cut_off + shares * (1 - cut_off)
        return self.scale / TAIL_SHAPE * (survival**-TAIL_SHAPE - 1)


def column_spline(values: Array, domain: Domain, left_out: Array = NO_VALUES) -> Splines:
    """From (rows,) recorded values, without gaps. The cells of the (chosen,) values `left_out` get next to no mass."""
    if not len(values):
        values = np.clip(np.zeros(1), domain.low, domain.high)
    points = np.array(domain.points)
    bins = histogram(values, domain, np.union1d(points, left_out))
    counts = np.maximum(bins.counts, EMPTY_BIN_ROWS)
    starts, _ = domain.cells(left_out)
    counts[bins.edges.searchsorted(starts)] = LEFT_OUT_ROWS

    distinct = np.unique(values)
    low, high = domain.extent
    width = bins.edges[-1] - bins.edges[0]
    lower = _Tail(_tail_scale(-distinct[::-1], width), bins.edges[0] - low)
    upper = _Tail(_tail_scale(distinct, width), high - bins.edges[-1])
    total = lower.rows + counts.sum() + upper.rows
    # Each half is worked out from its own end, where masses are small and keep their digits.
    left_x, left_z = _lower_half(Histogram(bins.edges, counts), lower, total)
    right_x, right_z = _lower_half(Histogram(-bins.edges[::-1], counts[::-1]), upper, total)
    x = np.r_[left_x, -right_x[::-1]]
    z = np.r_[left_z, -right_z[::-1]]
    x, first = np.unique(x, return_index=True)  # an edge at the median can be in both halves
    return Splines.linear(x, z[first])


def straight_spline(low: float, high: float, centre: float, scale: float) -> Splines:
    """(x − centre) / scale around the values in [low, high]. Further out it grows only as the distance's logarithm."""
    margin = STRAIGHT_MARGIN * (high - low)
    powers = np.arange(STRAIGHT_KNOTS)
    distances = margin * 2.0**powers
    rises = margin * (1 + powers * math.log(2))
    x = np.r_[low - distances[::-1], high + distances]
    y = np.r_[low - rises[::-1], high + rises]
    return Splines.linear(x, (y - centre) / scale)


def _tail_scale(distinct: Array, width: float) -> float:
    """For the upper tail of (values,) increasing ones. An exponential's median is its scale times log 2."""
    outermost = distinct[-TAIL_VALUES - 1 :]
    if len(outermost) < 2:
        return width
    return float(np.median(outermost[1:] - outermost[0])) / math.log(2)


def _lower_half(bins: Histogram, tail: _Tail, total: float) -> tuple[Array, Array]:
    """The (knots,) x and z up to the median, of `total` rows. The first two are at or beyond −REACH."""
    from scipy.special import ndtr, ndtri

    below = (tail.rows + np.r_[0, bins.counts.cumsum()]) / total  # (edges,)
    own = (below > 0) & (below <= 0.5 + LEFT_OUT_ROWS / total / 4)
    edges_z = ndtri(below[own])

    # Further knots follow the tail, and keep the density even inside a bin that holds much of the mass.
    grid_z = np.arange(-REACH + WIDEST_PIECE, 0, WIDEST_PIECE)
    grid_z = grid_z[np.abs(grid_z[:, None] - edges_z).min(axis=1, initial=np.inf) > WIDEST_PIECE / 2]
    masses = ndtr(grid_z)
    grid_x = np.interp(masses, below, bins.edges)
    in_tail = masses < below[0]
    grid_x[in_tail] = bins.edges[0] - tail.distances(masses[in_tail] / below[0])

    if math.isinf(tail.room):
        end = bins.edges[0] - tail.distances(ndtr(-REACH) / below[0])
        beyond = bins.edges[0] - end
        sliver = 0.0
    else:
        end = bins.edges[0] - tail.room
        beyond = bins.edges[-1] - end
        sliver = SLIVER * (tail.room or bins.edges[1] - end)
    resolved = np.abs(grid_x[:, None] - bins.edges).min(axis=1) > LEAST_SPACINGS * np.abs(np.spacing(grid_x))
    wanted = resolved & (grid_x > end + sliver)
    x = np.r_[end - beyond, end, grid_x[wanted], bins.edges[own]]
    z = np.r_[-REACH - 1, -REACH, grid_z[wanted], edges_z]
    order = np.argsort(z)
    return x[order], z[order]
