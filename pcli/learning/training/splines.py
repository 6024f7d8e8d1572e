"""Flow leaves in training: linear rational splines, with analytic gradients and Adam.

Rows only ever meet four numbers for each piece: g = y + slope·u, where u = t / (1 + bend·t) and t = cell − x. The
gradient is summed for each piece first, and taken back through the spline's parameters once a step.
"""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.training.inputs import Batch, LeafBlock, LeafPart
from pcli.learning.training.parts import LOG_ZERO, Step, adam
from pcli.learning.training.spline_parameters import MIDDLE_X, MIDDLE_Y, SCALE, SHAPE, Bins, parameters_of
from pcli.leaves.real.bases import LOG_PEAKS, Base, log_density, log_density_slope, log_mass, log_shape

NEGLIGIBLE_SHARE = {np.float32: 1e-4, np.float64: 0.0}  # most leaves explain next to nothing of a row
HIGHEST_LOG = 87.0  # e^±87 is about the range of float32
LOWEST_LOG = {Base.T3: -HIGHEST_LOG, Base.NORMAL: -1e20}  # the normal's is never exponentiated; far above LOG_ZERO
LEAST_DIVISOR = 1e-6  # 1 + bend·t is positive within a piece, but float32 may round it to 0
MAX_DRIFT = 5.0  # how far a shape parameter may move, which keeps a piece's arithmetic within float32
MAX_SCALE_PULL = 0.5  # the prior on the log scale pulls no harder beyond this, so that many rows can overrule it


class Intervals(NamedTuple):
    """The low and the high end to which each leaf is cut, on the host."""

    raw: Array  # (2, leaves)
    standard: Array  # (2, leaves)


class Splines(LeafPart):
    """In this class, an axis of leaves without one of variables runs over the whole block."""

    prior = 100.0  # the precision with which the shape is held to where it started

    def __init__(self, block: LeafBlock, knots: Array, base: Base, within: Intervals | None, narrowest: Array) -> None:
        """The (leaves, knots, 4) knots are standardised, and the (leaves,) `narrowest` bound the scales."""
        self.block = block
        self.base = base
        self._within = within
        self._device = block.placement.device
        self._start = self._device.put(parameters_of(knots))
        self._lowest_scale = np.minimum(self._device.put(np.log(narrowest)), self._start[SCALE])
        self.state = {"parameters": self._start.copy()}

    def refresh(self) -> None:
        bins = Bins.of(self.state["parameters"])
        starts, formulas = bins.pieces()
        offset = np.full_like(starts[0], LOG_PEAKS[self.base])
        if self._within is not None:
            masses, _ = self._masses(bins, self._within)
            offset -= self._device.put(masses)
        shape = self.block.units.shape
        arrays = (starts.reshape(-1, *shape), formulas.reshape(4, -1), offset.reshape(*shape, 1))
        self.working = tuple(array.astype(self.block.placement.dtype) for array in arrays)

    def _masses(self, bins: Bins, within: Intervals) -> tuple[Array, Array]:
        """The (leaves,) log masses within the intervals, and their (4, pieces, leaves) gradient, on the host."""
        starts, formulas = map(self._device.get, bins.pieces())
        ends = within.standard
        finite = np.isfinite(ends)
        leaf = np.arange(ends.shape[1])
        piece = (starts[:, None] <= ends).sum(axis=0)
        x, y, slope, bend = formulas[:, piece, leaf]
        t = np.where(finite, ends, x) - x
        u = t / (1 + bend * t)
        images = np.where(finite, y + slope * u, ends)
        low, high = images
        densities = log_density(self.base, images)
        masses = log_mass(self.base, low, high)
        narrow = np.isnan(masses)  # there the density hardly changes
        masses[narrow] = densities[0, narrow] + np.log(high[narrow] - low[narrow])
        by_images = np.exp(densities - masses) * [[-1], [1]]
        images_by_formula = (-slope * (1 - bend * u) ** 2, 1, slope * u, -slope * u * u)
        gradient = np.zeros_like(formulas)
        for row, factor in zip(gradient, images_by_formula):
            np.add.at(row, (piece, leaf), by_images * factor)
        return masses, gradient

    def evaluate(self, batch: Batch) -> tuple[Array, Array]:
        """Keeps the (variables, leaves, rows) pieces that hold the cells."""
        starts, formulas, offset = self.working
        y, slope, piece = self._device.splines(batch.standard, self.block.variables, starts, formulas)
        logs = log_shape(self.base, y, slope)
        # A point that is too far out for float32 is very unlikely, not impossible.
        np.fmax(logs, LOWEST_LOG[self.base], out=logs)
        np.fmin(logs, HIGHEST_LOG, out=logs)
        logs += offset
        if self._within is not None:
            raw = self.block.read(batch.raw)
            low, high = self._device.put(self._within.raw.reshape(2, *offset.shape))
            logs[(raw < low) | (raw >= high)] = LOG_ZERO
        self.block.clear_gaps(logs, batch)
        return logs, piece

    def statistics(self, shares: Array, batch: Batch, kept: Array) -> Array:
        """A (5, pieces · leaves) array: the gradient by each piece's x, y, log slope and bend, and the piece's share."""
        block = self.block
        dtype = block.placement.dtype
        _, formulas, _ = self.working
        _, leaves_per_variable, rows = shares.shape
        block.clear_gaps(shares, batch)
        # All that follows has one entry for each leaf and row that matter to each other.
        at = np.flatnonzero(shares > NEGLIGIBLE_SHARE[dtype])
        share = shares.ravel()[at]
        leaf = at // rows
        variable = leaf // leaves_per_variable
        piece = kept.ravel()[at] * np.intp(block.units.size) + leaf
        x, y, slope, bend = (column.take(piece) for column in formulas)
        t = block.read(batch.standard).ravel()[at - (leaf - variable) * rows] - x
        shrink = 1 / np.maximum(1 + bend * t, LEAST_DIVISOR)
        u = t * shrink
        y += slope * u
        # The log value is log base(g) + log slope + 2·log shrink.
        by_y = share * log_density_slope(self.base, y)
        by_u = by_y * slope
        by_x = (2 * share * bend - by_u * shrink) * shrink
        by_slope = by_u * u + share
        by_bend = -(by_u * u + 2 * share) * u
        sums = [np.bincount(piece, terms, formulas.shape[1]) for terms in (by_x, by_y, by_slope, by_bend, share)]
        return np.stack(sums).astype(dtype)

    def gradient(self, statistics: Array) -> Array:
        """The log-likelihood's gradient in the shape of the parameters, from (5, pieces · leaves) statistics."""
        bins = Bins.of(self.state["parameters"])
        statistics = statistics.reshape(5, -1, self.block.units.size).astype(float)
        by_pieces = statistics[:-1]
        if self._within is not None:
            _, of_masses = self._masses(bins, self._within)
            shares = statistics[-1].sum(axis=0)
            by_pieces -= shares * self._device.put(of_masses)
        return bins.chain(by_pieces)

    def update(self, statistics: Array, step: Step) -> None:
        """From (5, pieces · leaves) statistics."""
        parameters = self.state["parameters"]
        start = self._start
        gradient = step.weight * self.gradient(statistics)
        gradient[SHAPE] -= self.prior * (parameters[SHAPE] - start[SHAPE])
        gradient[SCALE] -= self.prior * np.clip(parameters[SCALE] - start[SCALE], -MAX_SCALE_PULL, MAX_SCALE_PULL)
        scale = np.exp(parameters[SCALE])
        gradient[MIDDLE_X] *= scale  # a leaf moves in multiples of its own width
        change = adam(self.state, gradient, step)
        change[MIDDLE_X] *= scale
        if len(parameters[SHAPE]) == 1:  # without bins the map is affine, and has only a location and a scale
            change[MIDDLE_Y] = 0
            change[SHAPE] = 0
        parameters += change
        parameters[SHAPE] = np.clip(parameters[SHAPE], start[SHAPE] - MAX_DRIFT, start[SHAPE] + MAX_DRIFT)
        parameters[SCALE] = np.maximum(parameters[SCALE], self._lowest_scale)
