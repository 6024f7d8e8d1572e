"""Evaluation and sampling: a plan's arrays stay on the GPU, and each of its steps is one launch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.cuda.gpu import Gpu, blocks_for, tiles
from pcli.backends.plan import Groups, Plan, Products, Sums

MAX_VALUES = 1 << 28  # 2 GiB: with more units, a block has fewer rows
# A dense sum loses less than 1e-307 of its largest weight with each term that underflows. Above this share of that
# weight, and of 1, all those losses together are far below its last digit.
TRUSTED = 1e-280


def _resident(gpu: Gpu, step: Any) -> Any:
    """The same step with its arrays on the GPU, in int64 or float64."""

    def moved(field: Any) -> Any:
        if not isinstance(field, np.ndarray):
            return field
        return gpu.put(field, float if field.dtype.kind == "f" else np.int64)

    return step._make(map(moved, step))


class Player:
    """A `Fused` evaluation."""

    def __init__(self, gpu: Gpu, plan: Plan) -> None:
        self._gpu = gpu
        self._variables = plan.variables
        self._units = plan.units
        self._leaves = [_resident(gpu, step) for step in (plan.splines, plan.densities, plan.tables, plan.given)]
        self._layers = [_resident(gpu, layer) for layer in plan.layers]
        dense = [layer for layer in plan.layers if isinstance(layer, Groups)]
        self._trusted = {layer.first: TRUSTED * layer.weights.max(initial=1) for layer in dense}
        self._room = max((layer.left.size + layer.right.size for layer in dense if layer.weights.ndim == 4), default=0)

    def __call__(self, columns: Array, log_masses: Array | None) -> Array:
        masses = self._gpu.put(np.zeros(0) if log_masses is None else log_masses, float)
        step = max(1, MAX_VALUES // (self._units + self._room))
        logs = np.empty(columns.shape[1])
        for start in range(0, len(logs), step):
            logs[start : start + step] = self._outputs(columns[:, start : start + step], masses)
        logs[logs == np.inf] = np.nan
        return logs

    def _outputs(self, columns: Array, masses: Array) -> Array:
        """From the host's (variables + given, rows) to its (rows,)."""
        gpu = self._gpu
        rows = columns.shape[1]
        each = blocks_for(rows)
        values = gpu.empty((self._units, rows), float)
        room = gpu.empty((self._room, rows), float)
        splines, densities, tables, given = self._leaves
        cells = (gpu.put(columns[: self._variables], float), masses, rows, values)
        gpu.launch("read_densities", len(densities.units) * each, *densities, splines.offsets, splines.pieces, *cells)
        gpu.launch("read_tables", len(tables.units) * each, *tables, *cells)
        logs = gpu.put(columns[self._variables :], float)
        gpu.launch("read_given", len(given.units) * each, given.units, logs, rows, values)
        for layer in self._layers:
            if isinstance(layer, Sums | Products):
                name = "evaluate_sums" if isinstance(layer, Sums) else "evaluate_products"
                gpu.launch(name, (len(layer.offsets) - 1) * each, *layer, rows, values)
                continue
            groups, outputs, *inputs = layer.weights.shape
            arguments = (*layer, outputs, *inputs, self._trusted[layer.first], rows, values)
            if len(inputs) == 2:
                gpu.launch("evaluate_tucker", groups * each, *arguments, room)
            else:
                gpu.launch("evaluate_hidden", groups * tiles(outputs, rows), *arguments)
        return values[-1].get()


class Chooser:
    """A `Choose`."""

    @quiet
    def __init__(self, gpu: Gpu, steps: Iterable[Sums | Groups], masses: Array) -> None:
        self._gpu = gpu
        self._masses = gpu.put(masses, float)
        in_logs = (
            step._replace(weights=np.log(abs(step.weights))) if isinstance(step, Groups) else step for step in steps
        )
        self._steps = {step.first: _resident(gpu, step) for step in in_logs}

    def __call__(self, first: int, units: Array, uniforms: Array) -> Array:
        gpu = self._gpu
        step = self._steps[first]
        chosen = gpu.empty((len(units), 1 if isinstance(step, Sums) else 2), np.int64)
        visits = (self._masses, gpu.put(units, np.int64), gpu.put(uniforms, float), len(units), chosen)
        if isinstance(step, Sums):
            gpu.launch("choose_in_sums", blocks_for(len(units)), step.offsets, step.inputs, step.logs, *visits)
        else:
            _, outputs, *inputs = step.weights.shape
            shape = (outputs, inputs[0], inputs[-1], len(inputs) == 2)
            gpu.launch("choose_in_groups", blocks_for(len(units)), step.left, step.right, step.weights, *shape, *visits)
        return chosen.get()
