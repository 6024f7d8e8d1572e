"""Evaluates a non-negative circuit in plain numbers, with one exponential for each leaf and one logarithm for each row."""

from __future__ import annotations

import math

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.devices import Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.inference.normal_form import convex
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.flows import LOG_PEAKS
from pcli.leaves.real.integrals import single_density
from pcli.leaves.real.reader import LeafReader

FLOOR = 1e-140  # numbers near underflow are a hundred times slower to multiply, so every unit is kept above this
TRUSTED = 1e-115


class Plain:
    """For a decomposable circuit without signs, at complete rows.

    Leaves are scaled to at most 1 and sums are made convex. Then no unit exceeds 1 and no sum magnifies an error, so
    the output is off by at most `FLOOR` for each edge. An output far above that has all its digits.
    """

    def __init__(self, circuit: Circuit, block_rows: int, device: Device) -> None:
        peaks, self.block_rows, self.device = _log_peaks(circuit.leaves), block_rows, device
        self.graph, self.log_scale = convex(circuit.graph, peaks)
        self.weights = self.graph.weights.values()[:, None]
        self.reader = LeafReader(circuit.leaves.scaled(np.where(peaks > -np.inf, -peaks, 0.0)), device)

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        """A row is typically a few nats below the peak in each variable, so very wide circuits always underflow."""
        return (
            sum(math.log(len(variable.states) or 20) for variable in circuit.variables) < -math.log(TRUSTED)
            and bool(single_density(circuit.leaves.reals).all())
            and all(len(layer.factors) == 1 for layer in circuit.graph.dense.values())
        )

    @quiet
    def log_values(self, rows: Array) -> Array:
        """nan for a row that came near underflow."""
        values = np.empty((len(self.graph), len(rows)))
        for units, logs, _ in self.reader.batches(rows.T):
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


@quiet
def _log_peaks(leaves: Leaves) -> Array:
    """An upper bound for each leaf. A flow's slope is continuous, and monotone on each piece."""
    tables, reals, flows = leaves.tables, leaves.reals, leaves.reals.flows
    start, x, _, slope, bend = flows.pieces
    slopes = slope / np.where(bend != 0, 1 + bend * (start - x), 1) ** 2
    steepest = np.log(ragged.reduce(np.maximum, slopes, 2 * flows.offsets, 0.0))
    flow = reals.factors[:, :1].ravel()
    of_reals = reals.exponents[:, 0, 0] + steepest[flow] + np.array(list(LOG_PEAKS.values()))[flows.base[flow]]
    return leaves.weave(ragged.reduce(np.maximum, tables.entries.log, tables.offsets, -np.inf), of_reals)
