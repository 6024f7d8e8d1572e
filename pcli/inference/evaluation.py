"""A circuit's output at rows of values, with any variables integrated out (the atlas's Proposition 2.1)."""

from __future__ import annotations

from functools import cached_property
from typing import cast

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.contraction import CACHE_FLOATS
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import CPU, Device
from pcli.backends.registry import START_UP_SECONDS, find_device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.circuit.layers import SparseLayer
from pcli.circuit.passes import upward
from pcli.inference import drifts, signs
from pcli.inference.fused import FusedPass
from pcli.inference.logs import SignedLogs, unit_values
from pcli.inference.paths import Paths
from pcli.inference.properties import verdict
from pcli.inference.scaled import ScaledNumbers
from pcli.leaves.bounds import bounded_integrals
from pcli.leaves.leaves import LeafReader

LEAF_ROUNDINGS = 8  # of a leaf's value: those of a spline, a base and a scale
WORTH_A_SHORTCUT = 256  # with fewer rows, preparing one costs more than it saves
# What numpy takes for each row, as measured on einsum networks and PSDDs.
LEAF_SECONDS = 8e-9
EDGE_SECONDS = 2e-9
DENSE_EDGE_SECONDS = 8e-11
PATH_EDGE_SECONDS = 7e-11


def row_seconds(circuit: Circuit) -> float:
    """About how long numpy takes for a row that has no path to follow, from the circuit's size alone."""
    graph = circuit.graph
    sparse = len(graph.inputs)
    _, edges = graph.size
    return LEAF_SECONDS * len(circuit.leaves) + EDGE_SECONDS * sparse + DENSE_EDGE_SECONDS * (edges - sparse)


def block_rows(graph: Graph) -> int:
    """How many rows to take at once: few enough to bound memory, yet enough to hide Python's cost per layer."""
    widest = max((len(layer.inputs) for layer in graph.layers if isinstance(layer, SparseLayer)), default=0)
    floats_each = max(len(graph), widest)
    wanted = max(CACHE_FLOATS // floats_each, CPU.block_rows)
    most_floats = CACHE_FLOATS * CPU.block_rows // 4  # 128 MiB
    return max(1, min(wanted, most_floats // floats_each))


class Evaluator:
    """Keeps what evaluating one circuit needs from block to block. Threads can share it."""

    def __init__(self, circuit: Circuit, device: Device = CPU) -> None:
        self.circuit = circuit
        self.device = device
        self.graph = circuit.graph
        self.reader = LeafReader(circuit.leaves)
        self.signed = circuit.graph.signed or self.reader.signed
        self.step = block_rows(circuit.graph)

    @cached_property
    def fused(self) -> FusedPass | None:
        """The device's own way for any rows. It gives nan for a row that it cannot do exactly."""
        suits = self.device.fuses and not self.signed and FusedPass.suits(self.circuit)
        return FusedPass(self.circuit, self.device) if suits else None

    @cached_property
    def shortcut(self) -> Paths | ScaledNumbers | None:
        """A faster semiring for complete rows. It gives nan for a row that it cannot do exactly."""
        circuit = self.circuit
        if not self.device.on_host or self.signed or not verdict(circuit, "decomposable"):
            return None
        if Paths.suits(circuit):
            return Paths(circuit, self.device)
        if self.fused or not ScaledNumbers.suits(circuit):
            return None
        return ScaledNumbers(circuit, self.step)

    def seconds(self, complete: int, incomplete: int) -> float:
        """About how long numpy takes for so many rows without and with gaps, or 0 if no device would be faster."""
        circuit = self.circuit
        if self.signed or not FusedPass.suits(circuit):
            return 0.0
        if verdict(circuit, "decomposable") and Paths.suits(circuit):
            return complete * PATH_EDGE_SECONDS * len(circuit.graph.inputs) + incomplete * row_seconds(circuit)
        return (complete + incomplete) * row_seconds(circuit)

    def rows_at_once(self, count: int) -> int:
        """How many of so many rows make a block."""
        if count >= WORTH_A_SHORTCUT and self.shortcut:
            return max(self.shortcut.block_rows, WORTH_A_SHORTCUT)
        return self.device.block_rows if self.fused else self.step

    def __call__(self, rows: Array) -> Signed:
        """The (rows,) outputs at (rows, variables). Rows hold reals and states' positions; a nan is integrated out."""
        values = Signed.exp(np.full(len(rows), np.nan))
        complete = np.flatnonzero(~np.isnan(rows).any(axis=1))
        if len(complete) >= WORTH_A_SHORTCUT and self.shortcut:
            _fill(values.log, self.shortcut, rows, complete)
        rest = np.flatnonzero(np.isnan(values.log))
        if len(rest) and self.fused:
            _fill(values.log, self.fused, rows, rest)
        rest = np.flatnonzero(np.isnan(values.log))
        for start in range(0, len(rest), self.step):
            block = rest[start : start + self.step]
            values[block] = self._in_logs(rows[block])
        return values

    @quiet
    def _in_logs(self, rows: Array) -> Signed:
        """From (rows, variables) to (rows,)."""
        shape = (len(self.graph), len(rows))
        values = Signed(np.empty(shape), np.zeros(shape, bool))
        self.reader.read(rows, values.log, values.negative)
        of_leaves = values[: len(self.circuit.leaves)]
        gaps = np.isnan(rows.T)
        if gaps.any() and not (of_leaves.log < np.inf).all():
            return _with_infinities(self.circuit, of_leaves, gaps)
        upward(self.graph.layers, SignedLogs(self.signed), values)
        return values[-1]


def _fill(logs: Array, route: Paths | ScaledNumbers | FusedPass, rows: Array, chosen: Array) -> None:
    """The (chosen,) ones of the (rows,) logs at (rows, variables)."""
    for block in np.array_split(chosen, -(-len(chosen) // route.block_rows)):
        index = ragged.as_index(block)
        logs[index] = route.log_values(rows[index])


def evaluator_of(circuit: Circuit, device: Device = CPU) -> Evaluator:
    if not device.on_host:  # a circuit can be pickled, and should not hold on to a GPU's memory
        return Evaluator(circuit, device)
    key = device.name
    if key not in circuit.prepared:
        circuit.prepared[key] = Evaluator(circuit, device)
    return circuit.prepared[key]


def evaluator_for(circuit: Circuit, rows: int) -> Evaluator:
    """On the device that suits so many complete rows."""
    may_repay = rows * row_seconds(circuit) >= START_UP_SECONDS
    return evaluator_of(circuit, find_device(None, evaluator_of(circuit).seconds(rows, 0) if may_repay else 0.0))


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
