"""Training's loops on cells and leaves, each as one launch."""

from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.cuda.device import Cuda
from pcli.backends.cuda.gpu import blocks_for, tiles
from pcli.backends.devices import Device
from pcli.backends.training_gaussians import Moments, Normals
from pcli.backends.training_leaves import Batch, Bells, Block, Columns, Curves, LeafLoops, Steps
from pcli.backends.training_splines import Tethered
from pcli.backends.training_updates import Adam


def _reading(block: Block, batch: Batch) -> tuple[Any, ...]:
    """The first arguments of most kernels on leaves."""
    return *block, block.units.shape[1], batch.standard, batch.present, batch.standard.shape[1]


def _shapes(curves: Curves) -> tuple[Any, ...]:
    return curves.starts, curves.formulas, curves.formulas.shape[2], curves.is_normal


class CudaLeafLoops(LeafLoops):
    def __init__(self, device: Device, dtype: Any) -> None:
        if not isinstance(device, Cuda) or dtype != np.float32:
            raise ValueError("these loops are for a GPU, in float32")
        super().__init__(device, dtype)
        self._gpu = device.gpu
        self._columns: tuple[Columns | None, tuple[Any, ...]] = (
            None,
            (),
        )  # the last ones, and what the GPU has of them

    def _floats(self, *shape: int) -> Array:
        return self._gpu.empty(shape, np.float32)

    def _for_cells(self, kernel: str, items: int, beside: Array, *arguments: Any) -> None:
        """A launch with a thread for each item and each row of a (…, rows) array."""
        self._gpu.launch(kernel, items * blocks_for(beside.shape[-1]), *arguments)

    def read_units(self, units: Array, values: Array) -> Array:
        rows = values.shape[1]
        lines = self._floats(*units.shape, rows)
        self._for_cells("read_units", units.size, values, units, values, rows, lines)
        return self.device.get(lines)

    def write_units(self, units: Array, lines: Array, values: Array) -> None:
        self._for_cells("write_units", units.size, values, units, self.floats(lines), values.shape[1], values)

    def batch(self, rows: Array, columns: Columns) -> tuple[Batch, Array]:
        gpu = self._gpu
        if self._columns[0] is not columns:
            offsets, pieces = columns.flows
            flows = (gpu.put(offsets, np.int64), gpu.put(pieces, float), pieces.shape[1])
            self._columns = (columns, (*flows, gpu.put(columns.centre, float), gpu.put(columns.scale, float)))
        shape = rows.shape[::-1]
        batch = Batch(gpu.empty(shape, float), gpu.empty(shape, float), *(self._floats(*shape) for _ in range(3)))
        totals = gpu.empty((len(rows),), float)
        table = gpu.put(rows, float)
        gpu.launch("make_batch", len(rows), table, *shape, *self._columns[1], columns.farthest, *batch, totals)
        return batch, totals.get()

    def categoricals_up(self, block: Block, logs: Array, batch: Batch, values: Array) -> None:
        states = logs.shape[2]
        self._for_cells("categoricals_up", block.units.size, values, *_reading(block, batch), logs, states, values)

    def categoricals_down(self, block: Block, logs: Array, batch: Batch, shares: Array, kept: None) -> Array:
        variables, leaves, states = logs.shape
        counts = self._floats(*logs.shape)
        blocks = variables * tiles(leaves, states)
        self._gpu.launch("categoricals_down", blocks, *_reading(block, batch), states, shares, counts)
        return counts

    def gaussians_up(self, block: Block, bells: Bells, batch: Batch, values: Array) -> None:
        self._for_cells("gaussians_up", block.units.size, values, *_reading(block, batch), *bells, values)

    def gaussians_down(self, block: Block, bells: Bells, batch: Batch, shares: Array, kept: None) -> Array:
        moments = self._floats(3, *block.units.shape)
        arguments = (*_reading(block, batch), bells.mean, bells.slope, shares, moments)
        self._gpu.launch("gaussians_down", block.units.size, *arguments)
        return moments

    def bells(self, normals: Normals) -> Bells:
        mean, std, _ = normals
        bells = Bells(*(self._floats(*mean.shape) for _ in Bells._fields))
        self._gpu.launch("gaussian_bells", blocks_for(mean.size), mean, std, mean.size, *bells)
        return bells

    def gaussians_adam(self, normals: Normals, adam: Adam, statistics: Array, weight: float) -> None:
        leaves = normals.mean.size
        self._gpu.launch("gaussians_adam", blocks_for(leaves), *normals, leaves, statistics, weight, *adam)

    def gaussians_em(self, normals: Normals, moments: Moments, statistics: Array, weight: float) -> None:
        variables, each = normals.mean.shape
        self._gpu.launch("gaussians_em", variables, *normals, each, statistics, weight, *moments)

    def uniforms_up(self, block: Block, steps: Steps, batch: Batch, values: Array) -> None:
        cells = (*block, block.units.shape[1], batch.cells, batch.log_stretch, values.shape[1])
        self._for_cells("uniforms_up", block.units.size, values, *cells, *steps, values)

    def splines_up(self, block: Block, curves: Curves, batch: Batch, values: Array) -> None:
        leaves = block.units.size
        is_cut = curves.within is not None
        cuts = (is_cut, curves.within if is_cut else batch.raw, leaves, batch.raw)  # any array does for no ends
        arguments = (*_reading(block, batch), *_shapes(curves), curves.offset, *cuts, values)
        self._for_cells("splines_up", leaves, values, *arguments)

    def splines_down(self, block: Block, curves: Curves, batch: Batch, shares: Array, kept: None) -> Array:
        sums = self._floats(*curves.formulas.shape[:3], 5)
        self._gpu.launch("splines_down", block.units.size, *_reading(block, batch), *_shapes(curves), shares, sums)
        return sums

    def spline_pieces(self, parameters: Array) -> tuple[Array, Array]:
        size, leaves = parameters.shape
        bins = size // 4 - 1
        starts, formulas = self._floats(leaves, 2 * bins + 1), self._floats(leaves, 2 * bins + 2, 4)
        self._gpu.launch("spline_pieces", blocks_for(leaves), parameters, leaves, bins, starts, formulas)
        return starts, formulas

    def spline_step(self, tethered: Tethered, adam: Adam, statistics: Array, weight: float) -> None:
        size, leaves = tethered.parameters.shape
        room = self._gpu.empty((size, leaves), float)
        arguments = (*tethered, leaves, size // 4 - 1, statistics, weight, *adam, room)
        self._gpu.launch("spline_step", blocks_for(leaves), *arguments)
