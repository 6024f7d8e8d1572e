"""Evaluation by a device's fused kernels: the circuit becomes a `Plan`, and the host reads only unusual leaves."""

from __future__ import annotations

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends import plan
from pcli.backends.devices import Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import Layer, ProductLayer, SumLayer
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import LeafReader
from pcli.leaves.real.family import RealLeaves

BLOCK_CELLS = 1 << 18  # 2 MiB of columns, which is all that grows with the rows


class FusedPass:
    """For a circuit without signs, at rows with or without gaps."""

    def __init__(self, circuit: Circuit, device: Device) -> None:
        self._leaves = leaves = circuit.leaves
        splines, densities = leaves.batch(RealLeaves).steps(leaves.units_of(RealLeaves))
        own = leaves.batch(CategoricalLeaves)
        tables = plan.Tables(leaves.units_of(CategoricalLeaves), own.variable, own.offsets, own.entries.log)
        self._planned = np.append(densities.units, tables.units)
        given = plan.Given(np.setdiff1d(np.arange(len(leaves)), self._planned))
        layers = tuple(map(step_of, circuit.graph.layers))
        variables = len(circuit.variables)
        self._run = device.fused(plan.Plan(variables, len(circuit.graph), splines, densities, tables, given, layers))
        self._given = len(given.units)
        self._reader = LeafReader(leaves.take(given.units))
        self._masses: tuple[bytes, Array] | None = None
        self.block_rows = max(device.block_rows, BLOCK_CELLS // max(1, variables + self._given))

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        factors = [groups.factors for groups in circuit.graph.dense.values()]
        return all(len(own) == 1 and own[0].max() <= plan.MAX_WEIGHT for own in factors)

    def log_values(self, rows: Array) -> Array:
        """The (rows,) outputs at (rows, variables), with nan for a row that the device cannot do exactly."""
        columns = rows.T
        has_gaps = np.any(np.isnan(columns), axis=1)
        if self._given:
            logs = np.empty((self._given, len(rows)))
            self._reader.read(rows, logs)
            columns = np.concatenate([columns, logs])
        return self._run(columns, self._log_masses(has_gaps) if has_gaps.any() else None)

    def _log_masses(self, has_gaps: Array) -> Array:
        """(leaves,), for those on the flagged (variables,). Another's integral may be costly or refused."""
        known = self._masses
        if known is None or known[0] != has_gaps.tobytes():
            needed = self._planned[has_gaps[self._leaves.variable[self._planned]]]
            logs = np.zeros(len(self._leaves))
            logs[needed] = self._leaves.take(needed).integrals.log
            known = self._masses = (has_gaps.tobytes(), logs)
        return known[1]


def step_of(layer: Layer) -> plan.Sums | plan.Products | plan.Groups:
    """A dense layer must have one factor."""
    first = layer.units.start
    if isinstance(layer, SumLayer):
        return plan.Sums(first, layer.offsets, layer.inputs, layer.weights.log)
    if isinstance(layer, ProductLayer):
        return plan.Products(first, layer.offsets, layer.inputs)
    return plan.Groups(first, layer.groups.left, layer.groups.right, *layer.groups.factors)
