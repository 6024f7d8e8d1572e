"""A circuit's output at rows of values, with any variables integrated out (the atlas's Proposition 2.1)."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.devices import CPU, Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.inference import signs
from pcli.inference.paths import Paths
from pcli.inference.plain import Plain
from pcli.inference.properties import verdict
from pcli.leaves.leaves import LeafReader

BLOCK_FLOATS = 1 << 18
WORTH_A_SHORTCUT = 256  # with fewer rows, preparing one costs more than it saves


def block_rows(graph: Graph, device: Device = CPU) -> int:
    """How many rows to take at once: few enough to bound memory, yet enough to hide Python's cost per layer."""
    largest = max([len(graph), *(len(layer.inputs) for layer in graph.layers)])
    wanted = max(BLOCK_FLOATS // largest, device.block_rows)
    return int(np.clip(wanted, 1, max(1, BLOCK_FLOATS * device.block_rows // 4 // largest)))


class Evaluator:
    """Keeps what evaluating one circuit needs from block to block. Threads can share it."""

    def __init__(self, circuit: Circuit, device: Device = CPU) -> None:
        self.circuit, self.device = circuit, device
        self.graph, self.reader = circuit.graph.on(device), LeafReader(circuit.leaves, device)
        self.step = block_rows(circuit.graph, device)

    @cached_property
    def shortcut(self) -> Paths | Plain | None:
        """A faster way for complete rows. It gives nan for a row that it cannot do exactly."""
        circuit, graph = self.circuit, self.circuit.graph
        if not self.device.on_host or graph.signed or self.reader.signed or not verdict(circuit, "decomposable"):
            return None
        # A path is a set of units, and a constant is the one unit that can be a factor twice.
        weighted_constants = any(
            layer.kind == SUM and not circuit.scopes.ids[layer.units].all() for layer in graph.layers
        )
        if not graph.dense and not weighted_constants and verdict(circuit, "deterministic"):
            return Paths(circuit)
        return Plain(circuit, self.step, self.device) if Plain.suits(circuit) else None

    def __call__(self, rows: Array) -> Signed:
        """The output for each row. Rows hold reals and states' positions, and a nan is integrated out."""
        values, whole = Signed.exp(np.full(len(rows), np.nan)), np.flatnonzero(~np.isnan(rows).any(axis=1))
        if len(whole) >= WORTH_A_SHORTCUT and (shortcut := self.shortcut):
            for part in np.array_split(whole, -(-len(whole) // shortcut.block_rows)):
                values.log[part] = shortcut.log_values(rows[part])
        for start in range(0, len(rest := np.flatnonzero(np.isnan(values.log))), self.step):
            values[rest[start : start + self.step]] = self._block(rows[rest[start : start + self.step]])
        return values

    def _block(self, rows: Array) -> Signed:
        device, shape, count = self.device, (len(self.graph), len(rows)), len(self.circuit.leaves)
        values = Signed(device.empty(shape, float), device.zeros(shape, bool))
        self.reader.read(rows, values.log, values.negative)
        gaps = np.isnan(rows.T)
        if gaps.any() and not (values.log[:count] < np.inf).all():
            return _with_infinities(
                self.circuit, Signed(device.get(values.log[:count]), device.get(values.negative[:count])), gaps
            )
        self.graph.propagate(values, self.circuit.graph.signed or self.reader.signed)
        return Signed(device.get(values.log[-1]), device.get(values.negative[-1]))


def evaluator_of(circuit: Circuit, device: Device = CPU) -> Evaluator:
    if (key := type(device).__name__) not in circuit.prepared:
        circuit.prepared[key] = Evaluator(circuit, device)
    return circuit.prepared[key]


def outputs(circuit: Circuit, rows: Array) -> Signed:
    return evaluator_of(circuit)(rows)


def mass(circuit: Circuit) -> Signed:
    """The integral over all variables. Its log is nan if it is undefined."""
    masses = circuit.leaves.integrals
    if (masses.log < np.inf).all():
        return circuit.graph.evaluate(masses)[-1]
    return _with_infinities(circuit, masses[:, None], np.ones((len(circuit.variables), 1), bool))[0]


def _with_infinities(circuit: Circuit, leaves: Signed, integrated: Array) -> Signed:
    """An infinite leaf either does not count, being multiplied by zero, or decides the result."""
    result = circuit.graph.evaluate(Signed(np.where(leaves.log < np.inf, leaves.log, 0.0), leaves.negative))[-1]
    flags = signs.of_values(leaves) | signs.of_leaves(circuit.leaves)[:, None] * integrated[circuit.leaves.variable]
    infinite = signs.propagate(lowered(circuit).graph, flags)[-1] & signs.UNDEFINED
    log = np.select([infinite == signs.UNDEFINED, infinite > 0], [np.nan, np.inf], result.log)
    return Signed(log, np.where(infinite > 0, infinite == signs.MINUS_INFINITY, result.negative))
