"""A circuit's output at rows of values, with any variables integrated out (the atlas's Proposition 2.1)."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import numpy as np

from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.contraction import CACHE_FLOATS
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import CPU, Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.layers import SparseLayer
from pcli.circuit.passes import upward
from pcli.inference import drifts, signs
from pcli.inference.logs import SignedLogs, unit_values
from pcli.inference.paths import Paths
from pcli.inference.properties import verdict
from pcli.inference.scaled import ScaledNumbers
from pcli.leaves.bounds import bounded_integrals
from pcli.leaves.leaves import LeafReader

LEAF_ROUNDINGS = 8  # of a leaf's value: those of a spline, a base and a scale
WORTH_A_SHORTCUT = 256  # with fewer rows, preparing one costs more than it saves


def block_rows(graph: Graph, device: Device = CPU) -> int:
    """How many rows to take at once: few enough to bound memory, yet enough to hide Python's cost per layer."""
    widest = max((len(layer.inputs) for layer in graph.layers if isinstance(layer, SparseLayer)), default=0)
    floats_each = max(len(graph), widest)
    wanted = max(CACHE_FLOATS // floats_each, device.block_rows)
    most_floats = CACHE_FLOATS * device.block_rows // 4  # 128 MiB on a CPU
    return max(1, min(wanted, most_floats // floats_each))


class Evaluator:
    """Keeps what evaluating one circuit needs from block to block. Threads can share it."""

    def __init__(self, circuit: Circuit, device: Device = CPU) -> None:
        self.circuit = circuit
        self.device = device
        self.graph = circuit.graph.on(device)
        self.reader = LeafReader(circuit.leaves, device)
        self.signed = circuit.graph.signed or self.reader.signed
        self.step = block_rows(circuit.graph, device)

    @cached_property
    def shortcut(self) -> Paths | ScaledNumbers | None:
        """A faster semiring for complete rows. It gives nan for a row that it cannot do exactly."""
        circuit = self.circuit
        if not self.device.on_host or self.signed or not verdict(circuit, "decomposable"):
            return None
        # A path is a set of units, and a constant is the one unit that can be a factor twice.
        weighted_constants = ((circuit.graph.kinds == SUM) & (circuit.scopes.ids == 0)).any()
        if not circuit.graph.dense and not weighted_constants and verdict(circuit, "deterministic"):
            return Paths(circuit)
        return ScaledNumbers(circuit, self.step, self.device) if ScaledNumbers.suits(circuit) else None

    def __call__(self, rows: Array) -> Signed:
        """The (rows,) outputs at (rows, variables). Rows hold reals and states' positions; a nan is integrated out."""
        values = Signed.exp(np.full(len(rows), np.nan))
        complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
        if len(complete) >= WORTH_A_SHORTCUT and self.shortcut:
            blocks = -(-len(complete) // self.shortcut.block_rows)
            for block in np.array_split(complete, blocks):
                values.log[block] = self.shortcut.log_values(rows[block])
        rest = np.flatnonzero(np.isnan(values.log))
        for start in range(0, len(rest), self.step):
            block = rest[start : start + self.step]
            values[block] = self._in_logs(rows[block])
        return values

    @quiet
    def _in_logs(self, rows: Array) -> Signed:
        """From (rows, variables) to (rows,)."""
        shape = (len(self.graph), len(rows))
        values = Signed(self.device.empty(shape, float), self.device.zeros(shape, bool))
        self.reader.read(rows, values.log, values.negative)
        of_leaves = values[: len(self.circuit.leaves)]
        gaps = np.isnan(rows.T)
        if gaps.any() and not (of_leaves.log < np.inf).all():
            return _with_infinities(self.circuit, self._on_host(of_leaves), gaps)
        upward(self.graph.layers, SignedLogs(self.signed), values)
        return self._on_host(values[-1])

    def _on_host(self, values: Signed) -> Signed:
        """In the same shape."""
        return Signed(self.device.get(values.log), self.device.get(values.negative))


def evaluator_of(circuit: Circuit, device: Device = CPU) -> Evaluator:
    key = device.name
    if key not in circuit.prepared:
        circuit.prepared[key] = Evaluator(circuit, device)
    return circuit.prepared[key]


def outputs(circuit: Circuit, rows: Array) -> Signed:
    """The (rows,) outputs at (rows, variables)."""
    return evaluator_of(circuit)(rows)


def mass(circuit: Circuit) -> Real:
    """The integral over all variables, with its error. It is nan if it is undefined."""
    if "mass" not in circuit.prepared:
        everything = np.ones((len(circuit.variables), 1), bool)
        leaves = bounded_integrals(circuit.leaves)
        finite = leaves.value.log < np.inf
        whole = Signed.ones(1) if finite.all() else _with_infinities(circuit, leaves.value[:, None], everything)
        if whole.log[0] < np.inf:  # then any infinite leaf is multiplied by zero
            leaves = Bounded(leaves.value.finite(), np.where(finite, leaves.drift, 0.0))
            circuit.prepared["mass"] = drifts.result(
                drifts.output(circuit.graph, leaves), circuit.graph, circuit.leaves
            )
        else:
            circuit.prepared["mass"] = Real.of(whole[0])
    return cast(Real, circuit.prepared["mass"])


def bounded_outputs(circuit: Circuit, rows: Array) -> Bounded:
    """The (rows,) outputs at (rows, variables) with their errors, where they are finite."""
    step = block_rows(circuit.graph)
    parts = [Bounded.stored(Signed.ones(0))]
    for start in range(0, len(rows), step):
        values = circuit.leaves.at(rows[start : start + step]).finite()
        parts.append(drifts.output(circuit.graph, Bounded(values, LEAF_ROUNDINGS * rounding(np.abs(values.log) + 1))))
    return Bounded.join(parts)


def from_leaves(circuit: Circuit, leaves: Signed, integrated: Array) -> Signed:
    """The (rows,) outputs from (leaves, rows) values, where (variables, rows) flags say what was integrated out."""
    if (leaves.log < np.inf).all():
        return unit_values(circuit.graph, leaves)[[-1]][0]  # a copy, which lets go of the other units
    return _with_infinities(circuit, leaves, integrated)


def _with_infinities(circuit: Circuit, leaves: Signed, integrated: Array) -> Signed:
    """`from_leaves`, in its shapes, where some are not finite.

    An infinite leaf either does not count, being multiplied by zero, or decides the result.
    """
    stand_ins = Signed(np.where(leaves.log < np.inf, leaves.log, 0.0), leaves.negative)
    finite = unit_values(circuit.graph, stand_ins)[-1]
    # An integral can hide a leaf's two signs, and each of them meets the other leaves' infinities.
    hidden = signs.flags_of_leaves(circuit.leaves)[:, None] * integrated[circuit.leaves.variable]
    infinities = signs.Signs().of(circuit.graph, signs.flags_of(leaves) | hidden)[-1] & signs.UNDEFINED
    log = np.select([infinities == signs.UNDEFINED, infinities > 0], [np.nan, np.inf], finite.log)
    return Signed(log, np.where(infinities > 0, infinities == signs.MINUS_INFINITY, finite.negative))
