"""Flow leaves in training: linear rational splines, with analytic gradients and Adam.

Rows only ever meet a table of four numbers for each piece, as in `Flows.pieces`. The gradient is summed for each
piece first, and taken back through the spline's parameters once a step.
"""

from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.learning.training.parts import LOG_ZERO, Batch, Part, Step, adam
from pcli.leaves.real import bases
from pcli.leaves.real.flows import LOG_NORMAL, LOG_PEAKS, LOG_T3, Base

NEGLIGIBLE_FLOW = {np.float32: 1e-4, np.float64: 0.0}  # most leaves explain next to nothing of a row
LOWEST_LOG = {Base.T3: -87.0, Base.NORMAL: -1e20}
MAX_DRIFT = 5.0  # how far a shape parameter may move, which keeps a piece's arithmetic within float32


def parameters_of(knots: Array) -> Array:
    """Unconstrained parameters, from (leaves, K + 1, 4) knots. They stand along the first axis, in this order: the
    middle knot's x and y, the log of a scale for x, K log widths, K log heights, K + 1 log slopes, K logits of λ."""
    x, y, slope, lam = knots.T
    middle = len(x) // 2
    scale, lam = -np.log(slope[middle]), lam[:-1]
    shape = (
        np.log(np.diff(x, axis=0)) - scale,
        np.log(np.diff(y, axis=0)),
        np.log(slope) + scale,
        np.log(lam / (1 - lam)),
    )
    return np.concatenate([[x[middle], y[middle], scale], *shape])


def _unpack(parameters: Array) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The knots' x, y and slopes, and the bins' widths, heights and lambdas."""
    bins, scale = len(parameters) // 4 - 1, parameters[2]
    width, height = np.exp(parameters[3 : 3 + bins] + scale), np.exp(parameters[3 + bins : 3 + 2 * bins])
    slope, lam = np.exp(parameters[3 + 2 * bins : 4 + 3 * bins] - scale), 1 / (1 + np.exp(-parameters[4 + 3 * bins :]))
    x, y = (np.concatenate([np.zeros_like(scale)[None], steps.cumsum(axis=0)]) for steps in (width, height))
    return x + (parameters[0] - x[(bins + 1) // 2]), y + (parameters[1] - y[(bins + 1) // 2]), slope, width, height, lam


def knots_of(parameters: Array) -> Array:
    x, y, slope, _, _, lam = _unpack(parameters)
    return np.stack([x, y, slope, np.concatenate([lam, np.full_like(x[:1], 0.5)])]).T


class Splines(Part):
    prior = 100.0  # the precision with which the shape is held to where it started

    def __init__(
        self,
        units: Array,
        variables: Array,
        knots: Array,
        base: Base,
        within: Array | None,
        narrowest: Array,
        device: Device,
        dtype: Any,
    ) -> None:
        """`knots` is in standard units. `within` is (leaves, 4): the interval in raw units, then in standard ones."""
        self.units, self.variables, self.base, self.device, self.dtype = units, variables, base, device, dtype
        self.within, self.start = within, device.put(parameters_of(knots))
        self.state = {"parameters": self.start.copy()}
        self._lowest_scale = np.minimum(device.put(np.log(narrowest)), self.start[2])

    def _pieces(self) -> tuple[Array, Array]:
        """Where each piece but the first starts, and the (4, pieces, leaves) table of x, y, slope and bend."""
        x, y, slope, width, height, lam = _unpack(self.state["parameters"])
        mean = np.sqrt(slope[:-1] * slope[1:])
        table = np.stack([x, y, slope, np.zeros_like(x)]).repeat(2, axis=1)
        table[3, 1:-1:2] = (slope[:-1] + mean * (1 - lam) / lam) / height - 1 / (lam * width)
        table[3, 2::2] = 1 / ((1 - lam) * width) - (slope[1:] + mean * lam / (1 - lam)) / height
        starts = table[0, 1:].copy()
        starts[1::2] = x[:-1] + lam * width
        return starts, table

    def refresh(self) -> None:
        starts, table = self._pieces()
        offset = np.full_like(table[0, 0], LOG_PEAKS[self.base])
        if self.within is not None:
            offset -= self.device.put(self._masses(starts, table)[0])
        arrays = starts.reshape(-1, *self.units.shape), table.reshape(4, -1), offset.reshape(*self.units.shape, 1)
        self.working = tuple(array.astype(self.dtype) for array in arrays)

    def _masses(self, starts: Array, table: Array) -> tuple[Array, Array]:
        """The log of each leaf's mass within its interval, and that log's gradient by the table."""
        assert self.within is not None
        starts, table = self.device.get(starts), self.device.get(table)
        ends, leaf = self.within[:, 2:].T, np.arange(len(self.within))
        piece, finite = (starts[:, None] <= ends).sum(axis=0), np.isfinite(ends)
        x, y, slope, bend = table[:, piece, leaf]
        t = np.where(finite, ends, x) - x
        u = t / (1 + bend * t)
        y = np.where(finite, y + slope * u, ends)
        log_density = LOG_T3 - 2 * np.log1p(y * y / 3) if self.base == Base.T3 else LOG_NORMAL - y * y / 2
        log_mass = bases.log_mass(self.base, *y)
        narrow = np.isnan(log_mass)  # there the density hardly changes
        log_mass[narrow] = log_density[0, narrow] + np.log(y[1, narrow] - y[0, narrow])
        pull = np.exp(log_density - log_mass) * [[-1], [1]]
        gradient = np.zeros_like(table)
        for row, factor in zip(gradient, (-slope * (1 - bend * u) ** 2, 1, slope * u, -slope * u * u)):
            np.add.at(row, (piece, leaf), pull * factor)
        return log_mass, gradient

    def forward(self, values: Array, batch: Batch) -> Array:
        starts, table, offset = self.working
        y, slope, piece = self.device.splines(batch.standard, self.variables, starts, table)
        logs = bases.log_shape(self.base, y, slope)
        # A point that is too far out for float32 is very unlikely, not impossible.
        np.fmin(np.fmax(logs, LOWEST_LOG[self.base], out=logs), -LOWEST_LOG[Base.T3], out=logs)
        logs += offset
        if self.within is not None:
            raw, (low, high) = (
                batch.raw[self.variables][:, None],
                self.device.put(self.within[:, :2].T.reshape(2, *offset.shape)),
            )
            logs[(raw < low) | (raw >= high)] = LOG_ZERO
        if batch.present is not None:
            logs *= batch.present[self.variables][:, None]
        values[self.units] = logs
        return piece

    def backward(self, flows: Array, batch: Batch, kept: Array) -> Array:
        """The gradient by each piece's x, y, log slope and bend, and the flow through it."""
        table, flow, rows = self.working[1], flows[self.units], flows.shape[1]
        if batch.present is not None:
            flow *= batch.present[self.variables][:, None]
        at = np.flatnonzero(flow > NEGLIGIBLE_FLOW[self.dtype])
        flow, leaf = flow.ravel()[at], at // rows
        index = kept.ravel()[at] * np.intp(self.units.size) + leaf
        knot, y, slope, bend = (column.take(index) for column in table)
        t = batch.standard[self.variables].ravel()[at - (leaf - leaf // self.units.shape[1]) * rows] - knot
        shrink = 1 / np.maximum(1 + bend * t, 1e-6)
        u = t * shrink
        y += slope * u
        by_y = flow * (-4 * y / (3 + y * y) if self.base == Base.T3 else -y)
        pull = by_y * slope
        gradient = (2 * flow * bend - pull * shrink) * shrink, by_y, pull * u + flow, -(pull * u + 2 * flow) * u, flow
        return np.stack([np.bincount(index, part, table.shape[1]) for part in gradient]).astype(self.dtype)

    def gradient(self, statistics: Array) -> Array:
        """The gradient of the log-likelihood by the parameters."""
        _, _, slope, width, height, lam = _unpack(self.state["parameters"])
        by_piece = statistics.reshape(5, -1, slope.shape[1]).astype(float)
        if self.within is not None:
            by_piece[:4] -= by_piece[4].sum(axis=0) * self.device.put(self._masses(*self._pieces())[1])
        by_x, by_y, by_slope = by_piece[:3, ::2] + by_piece[:3, 1::2]
        leaving, arriving = by_piece[3, 1:-1:2], by_piece[3, 2::2]
        odds, mean = lam / (1 - lam), np.sqrt(slope[:-1] * slope[1:])
        by_mean = (leaving / odds - arriving * odds) * mean / height
        by_first, by_last = leaving * slope[:-1] / height, -arriving * slope[1:] / height
        by_slope[:-1] += by_first + by_mean / 2
        by_slope[1:] += by_last + by_mean / 2
        by_width = width * _by_steps(by_x) + (leaving / lam - arriving / (1 - lam)) / width
        by_height = height * _by_steps(by_y) - (by_first + by_last + by_mean)
        by_logit = (leaving / odds + arriving * odds) * (1 / width - mean / height)
        by_scale = by_width.sum(axis=0) - by_slope.sum(axis=0)
        return np.concatenate(
            [np.stack([by_x.sum(axis=0), by_y.sum(axis=0), by_scale]), by_width, by_height, by_slope, by_logit]
        )

    def update(self, statistics: Array, step: Step) -> None:
        parameters, gradient = self.state["parameters"], step.weight * self.gradient(statistics)
        gradient[3:] -= self.prior * (parameters[3:] - self.start[3:])
        gradient[2] -= self.prior * np.clip(parameters[2] - self.start[2], -0.5, 0.5)
        scale = np.exp(parameters[2])
        gradient[0] *= scale  # a leaf moves in units of its own width
        change = adam(self.state, gradient, step)
        change[0] *= scale
        if len(parameters) == 4:  # an affine map has only a location and a scale
            change[1::2] = 0
        parameters += change
        parameters[3:] = np.clip(parameters[3:], self.start[3:] - MAX_DRIFT, self.start[3:] + MAX_DRIFT)
        parameters[2] = np.maximum(parameters[2], self._lowest_scale)


def _by_steps(by_knots: Array) -> Array:
    """A bin to the right of the middle knot moves the knots after it, and one to the left those before it."""
    before = by_knots.cumsum(axis=0)
    result = -before[:-1]
    result[len(by_knots) // 2 :] += before[-1]
    return result
