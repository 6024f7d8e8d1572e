"""Training's loops as kernels, in float32. Here their arrays are made, so that the kernels themselves allocate nothing.

Named tuples are handed over as plain ones, `named[:]`, whose types Numba finds much sooner.
"""

from functools import partial
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled import training_cells
from pcli.backends.compiled import training_layers as layers
from pcli.backends.compiled import training_leaves as leaves
from pcli.backends.compiled import training_splines as splines
from pcli.backends.compiled import training_updates as updates
from pcli.backends.compiled.lanes import LANES
from pcli.backends.compiled.memory import LINE, aligned
from pcli.backends.compiled.training_products import HEIGHT, WIDTH
from pcli.backends.training import Inputs, Training
from pcli.backends.training_leaves import Batch, Bells, Block, Columns, Curves, Steps
from pcli.backends.training_splines import Tethered
from pcli.backends.training_updates import Adam, Blend, Distributions

_singles = partial(aligned, np.float32)
_doubles = partial(aligned, np.float64)


def _room(values: Array, *shape: int) -> Array:
    """For (…, rows) beside (units, rows). One line more keeps a column from crowding into a few of the cache's sets."""
    return _singles(*shape, values.shape[1] + LINE // values.itemsize)


def _room_for_counts(weights: Array) -> tuple[Array, Array, Array]:
    """What the way down needs for (groups, O, P) weights: the counts, their dot products, and (P, LANES) floats."""
    _, width, size = weights.shape
    dots = np.empty((width + HEIGHT, size + WIDTH), np.float32)
    return np.empty(weights.shape, np.float32), dots, _singles(size, LANES)


def _cells(batch: Batch) -> Any:
    return batch.standard, batch.present


def _lines(array: Array) -> Array:
    """A view of (…, outcomes) as (distributions, outcomes)."""
    return array.reshape(-1, array.shape[-1])


class CompiledTraining(Training):
    row_multiple = LANES

    @property
    def part_units(self) -> int:
        """Kernels keep to the cache by themselves. Parts this large leave little to Python, and several for threads."""
        return 4096

    def empty(self, units: int, rows: int) -> Array:
        return _singles(units, rows)

    def inputs(self, units: Array, adds: bool) -> Inputs:
        return Inputs(np.array(units, np.int64, order="C"), adds)

    def batch(self, rows: Array, columns: Columns) -> tuple[Batch, Array]:
        cells = np.array(rows.T, float, order="C")
        raw, slopes = cells.copy(), np.ones(cells.shape)
        training_cells.through_flows(*columns.flows, cells, raw, slopes, np.empty(len(rows), np.uint32))
        rest, stretch = _singles(3, *cells.shape), np.zeros(len(rows))
        training_cells.standardize(raw, slopes, columns[1:], rest, stretch)
        return Batch(cells, raw, *rest), stretch

    def categoricals_up(self, block: Block, logs: Array, batch: Batch, values: Array) -> None:
        leaves.categoricals_up(*block, logs, _cells(batch), values)

    def categoricals_down(self, block: Block, logs: Array, batch: Batch, shares: Array, kept: None) -> Array:
        counts = np.zeros(logs.shape, np.float32)
        leaves.categoricals_down(*block, _cells(batch), shares, counts)
        return counts

    def gaussians_up(self, block: Block, bells: Bells, batch: Batch, values: Array) -> None:
        leaves.gaussians_up(*block, bells[:], _cells(batch), values)

    def gaussians_down(self, block: Block, bells: Bells, batch: Batch, shares: Array, kept: None) -> Array:
        moments = np.empty((3, *block.units.shape), np.float32)
        leaves.gaussians_down(*block, bells[:], _cells(batch), shares, moments)
        return moments

    def uniforms_up(self, block: Block, steps: Steps, batch: Batch, values: Array) -> None:
        leaves.uniforms_up(*block, steps[:], batch[:], values)

    def splines_up(self, block: Block, curves: Curves, batch: Batch, values: Array) -> Array:
        pieces = _singles(*block.units.shape, values.shape[1])
        leaves.splines_up(block[:], curves[:3], curves.is_normal, _cells(batch), values, pieces)
        if curves.within is not None:
            leaves.cut(*block, curves.within, batch.raw, values)
        return pieces

    def splines_down(self, block: Block, curves: Curves, batch: Batch, shares: Array, kept: Array) -> Array:
        sums = np.zeros((*curves.formulas.shape[:3], 5), np.float32)
        room = (kept, sums, np.empty(shares.shape[1] + 1, np.uint32))
        leaves.splines_down(block[:], curves.formulas, curves.is_normal, _cells(batch), shares, room)
        return sums

    def spline_pieces(self, parameters: Array) -> tuple[Array, Array]:
        rows, count = parameters.shape
        pieces = rows // 2  # 2K + 2
        starts, formulas = np.empty((count, pieces - 1), np.float32), np.empty((count, pieces, 4), np.float32)
        splines.pieces(parameters, starts, formulas, _doubles(rows, LANES), _doubles(pieces, 5, LANES))
        return starts, formulas

    def spline_step(self, tethered: Tethered, adam: Adam, statistics: Array, weight: float) -> None:
        shape = tethered.parameters.shape
        step = (adam.momentum.reshape(shape), adam.energy.reshape(shape), float(adam.rate))
        room = (_doubles(shape[0], LANES), _doubles(shape[0], LANES), np.zeros((statistics.shape[1], 4, LANES)))
        splines.step(tethered[:], step, statistics, float(weight), room)

    def products_up(self, inputs: Inputs, first: int, values: Array) -> None:
        layers.products_up(inputs.units, first, values)

    def products_down(self, inputs: Inputs, first: int, shares: Array) -> None:
        layers.products_down(inputs.units, inputs.adds, first, shares)

    def sums_up(self, log_weights: Array, inputs: Inputs, first: int, values: Array) -> Array:
        sums, size = log_weights.shape
        kept = _singles(sums, size + 1, values.shape[1])
        layers.sums_up(log_weights, inputs.units, first, values, kept)
        return kept

    def sums_down(self, inputs: Inputs, first: int, shares: Array, kept: Array) -> Array:
        counts = np.empty(inputs.units.shape, np.float32)
        layers.sums_down(inputs.units, inputs.adds, first, shares, kept, counts)
        return counts

    def hidden_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Array:
        groups, width, size = weights.shape
        kept = _room(values, groups, size + width)
        layers.hidden_up(weights, sides[0].units, sides[1].units, first, values, kept)
        return kept

    def hidden_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        room = _room_for_counts(weights)
        layers.hidden_down(weights, (sides[0][:2], sides[1][:2]), first, shares, kept, room)
        return room[0]

    def tucker_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Array:
        groups, width, size = weights.shape
        left, right = sides[0].units, sides[1].units
        kept = _room(values, groups, left.shape[1] + right.shape[1] + width)
        layers.tucker_up(weights, left, right, first, values, (kept, _singles(size, LANES)))
        return kept

    def tucker_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        room = (*_room_for_counts(weights), _room(shares, WIDTH))
        layers.tucker_down(weights, (sides[0][:2], sides[1][:2]), first, shares, kept, room)
        return room[0]

    def em(self, distributions: Distributions, blend: Blend, statistics: Array, weight: float) -> None:
        weights, even = map(_lines, distributions)
        factors = (float(blend.remembered), float(weight), float(blend.prior))
        updates.em(weights, even, blend.counts.reshape(weights.shape), statistics.reshape(weights.shape), factors)

    def adam(self, distributions: Distributions, adam: Adam, statistics: Array, weight: float) -> None:
        weights, even = map(_lines, distributions)
        step = (adam.momentum.reshape(weights.shape), adam.energy.reshape(weights.shape), float(adam.rate))
        updates.adam(weights, even, step, statistics.reshape(weights.shape), float(weight))
