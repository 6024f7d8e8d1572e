"""Evaluates a non-negative circuit in plain numbers, with one exponential for each leaf and one logarithm for each row."""

from __future__ import annotations

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.devices import Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.inference.normal_form import convex
from pcli.leaves.leaves import LeafReader

FLOOR = 1e-140  # numbers near underflow are a hundred times slower to multiply, so every unit is kept above this
TRUSTED = 1e-115


class Plain:
    """For a decomposable circuit without signs, at complete rows.

    Leaves are scaled to at most 1 and sums are made convex. Then no unit exceeds 1 and no sum magnifies an error, so
    the output is off by at most `FLOOR` for each edge. An output far above that has all its digits.
    """

    def __init__(self, circuit: Circuit, block_rows: int, device: Device) -> None:
        peaks, self.block_rows, self.device = circuit.leaves.log_bounds(), block_rows, device
        self.graph, self.log_scale = convex(circuit.graph, peaks)
        self.weights = self.graph.weights.values()[:, None]
        self.reader = LeafReader(circuit.leaves.scaled(np.where(peaks > -np.inf, -peaks, 0.0)), device)

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        """A row is typically a few nats below the peak in each variable, so very wide circuits always underflow."""
        return (
            sum(math.log(len(variable.states) or 20) for variable in circuit.variables) < -math.log(TRUSTED)
            and not np.isnan(circuit.leaves.log_bounds()).any()
            and all(len(layer.factors) == 1 for layer in circuit.graph.dense.values())
        )

    @quiet
    def log_values(self, rows: Array) -> Array:
        """nan for a row that came near underflow."""
        values = np.empty((len(self.graph), len(rows)))
        for units, logs, _ in self.reader.pieces(rows):
            logs.clip(math.log(FLOOR), np.inf, out=logs)
            if isinstance(units, slice):
                np.exp(logs, out=values[units])
            else:
                values[units] = np.exp(logs, out=logs)
        for layer in self.graph.layers:
            if dense := layer.dense:
                self.device.dense(dense, values, FLOOR, values[layer.units].reshape(len(dense), dense.width, -1))
                continue
            terms = values.take(layer.inputs, axis=0)
            if layer.kind == SUM:
                terms *= self.weights[layer.edges]
            ufunc = np.add if layer.kind == SUM else np.multiply
            np.add(layer.reduce(ufunc, terms, ufunc.identity), FLOOR, out=values[layer.units])
        return np.where(values[-1] > TRUSTED, np.log(values[-1]) + self.log_scale, np.nan)
