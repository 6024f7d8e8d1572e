"""Flow leaves in training: linear rational splines, with analytic gradients and Adam.

Rows only ever meet four numbers for each piece: g = y + slope·u, where u = t / (1 + bend·t) and t = cell − x. The
gradient is summed for each piece first, and taken back through the spline's parameters once a step.
"""

from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_leaves import Batch, Curves
from pcli.learning.training.inputs import LeafBlock, LeafPart
from pcli.learning.training.parts import Step, adam
from pcli.learning.training.spline_parameters import MIDDLE_X, MIDDLE_Y, SCALE, SHAPE, Bins, parameters_of
from pcli.leaves.real.bases import LOG_PEAKS, Base, log_density, log_mass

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
        self._ends = None if within is None else self._device.put(within.raw.reshape(2, *block.units.shape))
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
        arrays = (
            starts.swapaxes(0, 1).reshape(*shape, -1),
            formulas.swapaxes(0, 2).reshape(*shape, -1, 4),
            offset.reshape(shape),
        )
        self.working = tuple(array.astype(self.block.placement.dtype, order="C") for array in arrays)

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

    def _curves(self) -> Curves:
        starts, formulas, offset = self.working
        return Curves(starts, formulas, offset, self.base == Base.NORMAL, self._ends)

    def evaluate(self, batch: Batch, values: Array) -> Any:
        """Into (units, rows) values."""
        return self.block.placement.loops.splines_up(self.block.indices, self._curves(), batch, values)

    def statistics(self, batch: Batch, shares: Array, kept: Any) -> Array:
        """(variables, leaves, pieces, 5): the gradient by each piece's x, y, log slope and bend, and the piece's share."""
        return self.block.placement.loops.splines_down(self.block.indices, self._curves(), batch, shares, kept)

    def axis(self, name: str) -> int:
        return -1

    def gradient(self, statistics: Array) -> Array:
        """The log-likelihood's gradient in the shape of the parameters, from (variables, leaves, pieces, 5) statistics."""
        bins = Bins.of(self.state["parameters"])
        statistics = statistics.reshape(self.block.units.size, -1, 5).swapaxes(0, 2).astype(float, order="C")
        by_pieces = statistics[:-1]
        if self._within is not None:
            _, of_masses = self._masses(bins, self._within)
            shares = statistics[-1].sum(axis=0)
            by_pieces -= shares * self._device.put(of_masses)
        return bins.chain(by_pieces)

    def update(self, statistics: Array, step: Step) -> None:
        """From (variables, leaves, pieces, 5) statistics."""
        parameters = self.state["parameters"]
        start = self._start
        gradient = step.weight * self.gradient(statistics)
        gradient[SHAPE] -= self.prior * (parameters[SHAPE] - start[SHAPE])
        gradient[SCALE] -= self.prior * np.clip(parameters[SCALE] - start[SCALE], -MAX_SCALE_PULL, MAX_SCALE_PULL)
        scale = np.exp(parameters[SCALE])
        gradient[MIDDLE_X] *= scale  # a leaf moves in multiples of its own width
        change = adam(self.state, gradient, step).change(gradient)
        change[MIDDLE_X] *= scale
        if len(parameters[SHAPE]) == 1:  # without bins the map is affine, and has only a location and a scale
            change[MIDDLE_Y] = 0
            change[SHAPE] = 0
        parameters += change
        parameters[SHAPE] = np.clip(parameters[SHAPE], start[SHAPE] - MAX_DRIFT, start[SHAPE] + MAX_DRIFT)
        parameters[SCALE] = np.maximum(parameters[SCALE], self._lowest_scale)
