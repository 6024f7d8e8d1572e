"""Flow leaves in training: linear rational splines, with analytic gradients and Adam.

Rows only ever meet four numbers for each piece: g = y + slope·u, where u = t / (1 + bend·t) and t = cell − x. The
gradient is summed for each piece first, and taken back through the spline's parameters once a step.
"""

from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_leaves import Batch, Curves
from pcli.backends.training_splines import SCALE, Bins, Tethered, gradient_of, parameters_of
from pcli.learning.training.inputs import LeafBlock, LeafPart
from pcli.learning.training.parts import Step, adam
from pcli.leaves.real.bases import LOG_PEAKS, Base, log_density, log_mass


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
        start = np.ascontiguousarray(parameters_of(knots))
        self._start = self._device.put(start)
        self._lowest_scale = self._device.put(np.minimum(np.log(narrowest), start[SCALE]))
        self._peak = block.placement.floats(np.full(block.units.shape, LOG_PEAKS[base]))
        self.state = {"parameters": self._start.copy()}

    def refresh(self) -> None:
        shape = self.block.units.shape
        starts, formulas = self.block.placement.loops.spline_pieces(self.state["parameters"])
        offset = self._peak
        if self._within is not None:
            masses, _ = self._masses(self._within)
            offset = self.block.placement.floats(LOG_PEAKS[self.base] - masses.reshape(shape))
        self.working = (starts.reshape(*shape, -1), formulas.reshape(*shape, -1, 4), offset)

    def _masses(self, within: Intervals) -> tuple[Array, Array]:
        """The (leaves,) log masses within the intervals, and their (4, pieces, leaves) gradient, on the host."""
        starts, formulas = Bins.of(self._device.get(self.state["parameters"])).pieces()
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

    def _by_pieces(self, statistics: Array) -> Array:
        """The statistics as (leaves, pieces, 5), less what a cut leaf loses by being divided by its mass."""
        by_pieces = statistics.reshape(self.block.units.size, -1, 5)
        if self._within is None:
            return by_pieces
        _, of_masses = self._masses(self._within)
        net = self._device.get(by_pieces).astype(float)
        net[..., :4] -= (net[..., 4].sum(axis=1) * of_masses).T
        return self.block.placement.floats(net)

    def gradient(self, statistics: Array) -> Array:
        """The log-likelihood's gradient in the shape of the parameters, from (variables, leaves, pieces, 5) statistics."""
        return gradient_of(self.state["parameters"], self._by_pieces(statistics))

    def update(self, statistics: Array, step: Step) -> None:
        """From (variables, leaves, pieces, 5) statistics."""
        parameters = self.state["parameters"]
        tethered = Tethered(parameters, self._start, self._lowest_scale, self.prior)
        loops = self.block.placement.loops
        memory = adam(self.state, self._device, parameters.shape, parameters.dtype, step)
        loops.spline_step(tethered, memory, self._by_pieces(statistics), step.weight)
