"""Piecewise Gaussian leaves: products of positive powers of normal flows through linear splines.

On each segment between the merged knots such a leaf is one bell. Its integral, moments and peak come from those.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.bases import LOG_NORMAL, Base
from pcli.leaves.real.bells import Bells, shapes
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.parts import Interval
from pcli.leaves.real.segments import Segments, by_splines

NEGLIGIBLE = 33.0  # in logs: a thousand segments that lie so far below another hold 5e-12 of the mass
FEW_SEGMENTS = 8  # a leaf that meets no more, such as one cut to a value's cell, is not worth a bound for every segment
CELLS_PER_TABLE = 1 << 21  # leaves times segments: a table then takes at most 16 MiB for each factor
CELLS_AT_ONCE = 1 << 16  # likewise; the arrays of a batch then stay in the cache


def is_piecewise_gaussian(leaves: FlowProducts) -> Array:
    """(leaves,): whether it is one, up to a scale and an interval, and is neither zero nor a mere Gaussian."""
    suits = (leaves.bases == Base.NORMAL) & leaves.per_factor(leaves.flows.is_linear, False)
    suits &= leaves.powers.exponent > 0
    found = (suits | ~leaves.powers.in_use).all(axis=1) & ~leaves.has_only_gaussians
    return found & leaves.nonzero & ~leaves.holds_varying_logarithm


@quiet
def log_integrals(leaves: FlowProducts) -> Array:
    """(leaves,): the log of the integral of its powers, or nan for another kind of leaf."""
    result = np.full(len(leaves), np.nan)
    for own, batch in _batches(leaves):
        cells = batch.all_cells() if batch.is_short else batch.weighty_cells()
        result[own] = Signed.exp(cells.log_masses()).sum_rows(cells.offsets()).log
    return result


@quiet
def moments(leaves: FlowProducts) -> tuple[Array, Array]:
    """The (leaves,) means and variances, or nan for another kind of leaf."""
    means = np.full(len(leaves), np.nan)
    variances = np.full(len(leaves), np.nan)
    for own, batch in _batches(leaves):
        cells = batch.all_cells()
        shape = shapes(cells.bells)
        logs = cells.log_height + np.log(shape.mass / cells.rate)
        masses = np.exp(logs - ragged.reduce(np.maximum, logs, cells.offsets(), 0)[cells.leaf])
        shares = masses / np.bincount(cells.leaf, masses)[cells.leaf]
        origin = cells.anchor[ragged.argmax(np.nan_to_num(shares), cells.offsets())]  # near the mass, to keep digits
        centres = (cells.anchor - origin[cells.leaf]) + cells.step + shape.mean / cells.rate
        mean = np.bincount(cells.leaf, shares * centres)
        spreads = shape.variance / cells.rate**2 + (centres - mean[cells.leaf]) ** 2
        means[own] = origin + mean
        variances[own] = np.bincount(cells.leaf, shares * spreads)
    return means, variances


@quiet
def peaks(leaves: FlowProducts) -> tuple[Array, Array]:
    """(leaves,): where its powers are highest, and their log there. Both are nan for another kind of leaf."""
    x = np.full(len(leaves), np.nan)
    logs = np.full(len(leaves), np.nan)
    for own, batch in _batches(leaves):
        cells = batch.all_cells()
        best = ragged.argmax(np.fmax(cells.log_height, -np.inf), cells.offsets())
        x[own] = cells.interval.take(best).clip(cells.anchor[best] + cells.step[best])
        logs[own] = cells.log_height[best]
    return x, logs


class _Cells(NamedTuple):
    """Leaves on segments, as (cells,) arrays in the order of the leaves. Each is highest at x = anchor + step."""

    leaf: Array
    interval: Interval
    anchor: Array
    step: Array
    log_height: Array
    rate: Array  # dτ / dx
    bells: Bells

    def offsets(self) -> Array:
        """(leaves + 1,)"""
        return ragged.offsets_of(np.bincount(self.leaf))

    def log_masses(self) -> Array:
        """(cells,)"""
        return self.log_height + np.log(shapes(self.bells).mass / self.rate)


class _Table:
    """Some flows on some segments, as (flows, segments) arrays."""

    def __init__(self, segments: Segments, y: Array, slope: Array) -> None:
        """`y` is g at the anchors, and `slope` is g′. Both are (flows, segments)."""
        self.segments = segments
        self.y = y
        self.slope = slope
        self.log_peak = np.log(slope) + LOG_NORMAL

    @cached_property
    def log_highest(self) -> Array:
        """(flows, segments): the log of the flow's largest value there."""
        low, high, anchor = self.segments
        nearest = np.clip(0, self.y + self.slope * (low - anchor), self.y + self.slope * (high - anchor))
        return self.log_peak - nearest * nearest / 2


class _Batch(NamedTuple):
    """Leaves whose factors are all in one table."""

    table: _Table
    interval: Interval
    row: Array  # (factors, leaves): of the table
    exponent: Array  # (factors, leaves)

    @property
    def is_short(self) -> bool:
        _, counts = self.table.segments.met_by(self.interval)
        return bool(counts.max() <= FEW_SEGMENTS)

    def all_cells(self) -> _Cells:
        first, counts = self.table.segments.met_by(self.interval)
        return self._cells(ragged.owners(counts), ragged.ranges(first, counts))

    def weighty_cells(self) -> _Cells:
        """Without those whose mass is sure to be negligible beside that of one other."""
        bounds = self._log_mass_bounds()
        leaf = np.arange(len(bounds))
        likeliest = bounds.argmax(axis=1)
        least = self._cells(leaf, likeliest).log_masses() - NEGLIGIBLE
        needed = bounds > least[:, None]
        needed[leaf, likeliest] = True
        return self._cells(*np.nonzero(needed))

    def _log_mass_bounds(self) -> Array:
        """(leaves, segments): the product of the factors' largest values, times a width."""
        table = self.table
        bounds = np.tile(np.log(table.segments.high - table.segments.low), (len(self.interval.low), 1))
        for end in (0, -1):  # an unbounded segment counts as wide as the bell of the first factor
            bounds[:, end] = -table.log_peak[self.row[0], end] - np.log(self.exponent[0]) / 2
        for row, exponent in zip(self.row, self.exponent):
            bounds += exponent[:, None] * table.log_highest[row]
        if self.interval.has_end.any():
            low, high, _ = table.segments
            bounds[(low >= self.interval.high[:, None]) | (high <= self.interval.low[:, None])] = -np.inf
        return bounds

    def _cells(self, leaf: Array, segment: Array) -> _Cells:
        """From (cells,) leaves and segments that meet."""
        table = self.table
        segments = table.segments
        interval = Interval(segments.low, segments.high).take(segment) & self.interval.take(leaf)
        knot = segments.anchor[segment]
        anchor = knot.clip(interval.low, interval.high)
        low = interval.low - anchor
        high = interval.high - anchor

        # The factors' lines, as (factors, cells).
        entry = self.row.take(leaf, axis=1) * len(segments.low) + segment
        exponent = self.exponent.take(leaf, axis=1)
        slope = table.slope.take(entry)
        y = table.y.take(entry) + slope * (anchor - knot)

        # Completing the square gives the vertex. The leaf is highest at the point of the cell nearest to it.
        pull = exponent * slope
        precision = (pull * slope).sum(axis=0)
        vertex = -(pull * y).sum(axis=0) / precision
        step = vertex.clip(low, high)
        y += slope * step
        log_height = (exponent * (table.log_peak.take(entry) - y * y / 2)).sum(axis=0)
        rate = np.sqrt(precision)
        bells = Bells((step - vertex) * rate, (low - step) * rate, (high - step) * rate)
        return _Cells(leaf, interval, anchor, step, log_height, rate, bells)


def _batches(leaves: FlowProducts) -> Iterator[tuple[Array, _Batch]]:
    """The piecewise Gaussian leaves in batches of a bounded size, each with its (batch,) positions."""
    powers = leaves.powers
    flow = np.where(powers.in_use, powers.flow, leaves.first_flow[:, None])  # padding has the exponent 0
    for group, segments in by_splines(leaves, np.flatnonzero(is_piecewise_gaussian(leaves))):
        _, counts = segments.met_by(leaves.interval.take(group))
        short = counts <= FEW_SEGMENTS
        for alike, cells in ((group[short], FEW_SEGMENTS), (group[~short], len(segments.low))):
            for some in _runs(alike, CELLS_PER_TABLE // len(segments.low)):
                flows, row = np.unique(flow[some], return_inverse=True)
                row = row.reshape(len(some), -1)
                table = _Table(segments, *segments.lines(leaves.flows, flows))
                for run in _runs(np.arange(len(some)), CELLS_AT_ONCE // cells):
                    own = some[run]
                    yield own, _Batch(table, leaves.interval.take(own), row[run].T, powers.exponent[own].T)


def _runs(items: Array, most: int) -> Iterator[Array]:
    """(items,) in runs of at most `most`, and of at least one."""
    size = max(1, most)
    return (items[start : start + size] for start in range(0, len(items), size))
