"""A shortcut for complete rows: a deterministic circuit is evaluated along each row's one active path.

Values are bits, 64 rows to a machine word. Going up, a unit's bits are the rows in its support. Going down, they are
the rows whose path passes through it. The logs of the weights on the way add up to the row's value.
"""

from __future__ import annotations

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.devices import CPU, Device
from pcli.backends.plan import WORD_ROWS, Wiring
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT, SUM, Graph
from pcli.circuit.layers import ProductLayer, SumLayer
from pcli.circuit.passes import Descent, Semiring, downward, upward
from pcli.inference.properties import verdict
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves

MAX_WORDS = 64  # for each unit: enough to hide Python's cost for each layer
BLOCK_WORDS = 1 << 22  # 32 MiB, over all units
CACHE_WORDS = 1 << 15  # 256 KiB, so that a few such arrays fit a core's cache
# (256, 8): the bits of each value of a byte, the lowest first.
BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(float)


def _packed(flags: Array) -> Array:
    """From (units, rows) flags to (units, words)."""
    return np.packbits(flags, axis=1, bitorder="little").view(np.uint64)


def _unpacked(words: Array) -> Array:
    """From (…, words) to (…, rows) flags."""
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little").view(bool)


class _Gather:
    """ORs or ANDs the bits of groups of units. Groups of one size go together, as one block."""

    def __init__(self, offsets: Array, members: Array, groups: slice) -> None:
        """For some of the groups whose (members,) the (groups + 1,) offsets delimit."""
        offsets = offsets[groups.start : groups.stop + 1]
        counts = ragged.lengths(offsets)
        order = np.argsort(counts, kind="stable")
        self.blocks = []
        for start, stop in ragged.runs(counts[order]):
            alike = order[start:stop]
            positions = offsets[alike] + np.arange(counts[alike[0]])[:, None]
            self.blocks.append((ragged.as_index(alike), members[positions]))

    def __call__(self, ufunc: np.ufunc, bits: Array, into: Array) -> None:
        """From (units, words) into (groups, words)."""
        for groups, members in self.blocks:
            block = bits.take(members, axis=0)  # (size, groups, words)
            if len(block) == 1:
                into[groups] = block[0]
            elif len(block) == 2:
                into[groups] = ufunc(block[0], block[1], out=block[0])
            else:
                into[groups] = ufunc.reduce(block)


def _gathers(groups: Array, members: Array, size: int, spans: list[slice]) -> dict[int, _Gather]:
    """For each span of the `size` units, by its start: what gathers the (edges,) members into the (edges,) groups."""
    offsets = ragged.offsets_of(np.bincount(groups, minlength=size))
    members = members[np.argsort(groups, kind="stable")]
    return {span.start: _Gather(offsets, members, span) for span in spans}


class Supports(Semiring[Array]):
    """The rows in each unit's support, as (units, words)."""

    def __init__(self, of_inputs: dict[int, _Gather]) -> None:
        self.of_inputs = of_inputs

    def sums(self, layer: SumLayer, values: Array) -> None:
        self.of_inputs[layer.units.start](np.bitwise_or, values, values[layer.units])

    def products(self, layer: ProductLayer, values: Array) -> None:
        self.of_inputs[layer.units.start](np.bitwise_and, values, values[layer.units])


class ActivePaths(Descent[Array]):
    """A unit keeps the rows of its support that a unit above it has. Determinism leaves a sum's row only one input."""

    def __init__(self, of_users: dict[int, _Gather]) -> None:
        self.of_users = of_users

    def narrow(self, units: slice, bits: Array) -> None:
        """Changes these units' part of (units, words). The output has no users, and keeps all its rows."""
        if units.start in self.of_users:
            reached = np.empty_like(bits[units])
            self.of_users[units.start](np.bitwise_or, bits, reached)
            bits[units] &= reached

    def sums(self, layer: SumLayer, values: Array) -> None:
        self.narrow(layer.units, values)

    def products(self, layer: ProductLayer, values: Array) -> None:
        self.narrow(layer.units, values)


class _Tracer:
    """A `Trace` in array code."""

    def __init__(self, graph: Graph, wiring: Wiring) -> None:
        self.graph = graph
        self.wiring = wiring
        users, inputs = wiring.users, wiring.inputs
        size = len(graph) + len(wiring.state_variable)
        self.leaves = slice(0, graph.layers[0].units.start if graph.layers else len(graph))
        spans = [self.leaves, *(layer.units for layer in graph.layers)]
        to_state = inputs >= len(graph)
        (self.of_states,) = _gathers(users[to_state], inputs[to_state], size, spans[:1]).values()
        self.supports = Supports(_gathers(users, inputs, size, spans[1:]))
        # Which leaves a path ends in does not matter if they are all indicators.
        indicators_only = not len(wiring.outer) and not wiring.logs[to_state].any()
        self.paths = ActivePaths(_gathers(inputs, users, size, spans[1:-1] if indicators_only else spans[:-1]))
        weighted = wiring.logs != 0
        self.logs = wiring.logs[weighted]
        self.ends = (users[weighted], inputs[weighted])

    def __call__(self, columns: Array, bits: Array) -> Array:
        wiring = self.wiring
        of_outer = bits[wiring.outer]
        bits[len(self.graph) :] = _packed(columns[wiring.state_variable] == wiring.state_value[:, None])
        self.of_states(np.bitwise_or, bits, bits[self.leaves])
        bits[wiring.outer] = of_outer
        upward(self.graph.layers, self.supports, bits)
        supported = _unpacked(bits[len(self.graph) - 1])
        downward(self.graph.layers, self.paths, bits)
        self.paths.narrow(self.leaves, bits)
        return np.where(supported, self._weights_taken(bits), -np.inf)

    def _weights_taken(self, bits: Array) -> Array:
        """The (rows,) sums of the logs on the edges whose ends both have the row's bit, in (units, words).

        Adding them up for each value of each byte first takes eight rows at a time.
        """
        words = bits.shape[1]
        bytes_each = 8 * words
        places = [np.zeros(0, np.int64)]
        logs = [np.zeros(0)]
        step = CACHE_WORDS // words
        for start in range(0, len(self.logs), step):
            above, below = (bits.take(units[start : start + step], axis=0) for units in self.ends)
            taken = np.bitwise_and(above, below, out=above).view(np.uint8).ravel()
            found = np.flatnonzero(taken != 0)
            edge = found // bytes_each
            byte = found - edge * bytes_each
            places.append(byte * len(BITS) + taken[found])
            logs.append(self.logs[start + edge])
        by_value = np.bincount(np.concatenate(places), np.concatenate(logs), bytes_each * len(BITS))
        return (by_value.reshape(bytes_each, len(BITS)) @ BITS).ravel()


class Paths:
    """For complete rows of a circuit that `suits` it."""

    def __init__(self, circuit: Circuit, device: Device = CPU) -> None:
        graph = circuit.graph
        self.reals = circuit.leaves.batch(RealLeaves)
        self.real_units = circuit.leaves.units_of(RealLeaves)
        self.joint_units = circuit.leaves.units_of(JointLeaves)
        self.joint = circuit.leaves.take(self.joint_units)
        categoricals = circuit.leaves.batch(CategoricalLeaves)
        support = categoricals.support()
        used, state = ragged.distinct_rows(np.c_[support.low.astype(np.int64), support.variable])
        edges = np.flatnonzero(graph.weights.nonzero)
        wiring = Wiring(
            is_product=graph.kinds == PRODUCT,
            users=np.append(graph.owners()[edges], circuit.leaves.units_of(CategoricalLeaves)[support.leaf]),
            inputs=np.append(graph.inputs[edges], len(graph) + state),
            logs=np.append(graph.weights.log[edges], categoricals.logs_on_support()),
            state_variable=support.variable[used],
            state_value=support.low[used],
            outer=np.append(self.real_units, self.joint_units),
        )
        self.trace = device.tracer(wiring) or _Tracer(graph, wiring)
        self.size = len(graph) + len(used)
        words_each = self.size + np.count_nonzero(wiring.logs)
        words_each += 8 * len(self.reals)  # a real leaf's rows are unpacked to bytes
        words_each += WORD_ROWS * len(self.joint)  # and a joint one has a number for each
        self.block_rows = WORD_ROWS * int(np.clip(BLOCK_WORDS // words_each, 1, MAX_WORDS))

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        """Of a decomposable circuit without signs: whether it is sparse and deterministic."""
        # A path is a set of units, and a constant is the one unit that can be a factor twice.
        weighted_constants = ((circuit.graph.kinds == SUM) & (circuit.scopes.ids == 0)).any()
        return not circuit.graph.dense and not weighted_constants and bool(verdict(circuit, "deterministic"))

    def log_values(self, rows: Array) -> Array:
        """The (rows,) outputs at (rows, variables)."""
        words = -(-len(rows) // WORD_ROWS)
        columns = np.empty((rows.shape[1], words * WORD_ROWS))
        columns[:, : len(rows)] = rows.T
        columns[:, len(rows) :] = np.nan
        bits = np.empty((self.size, words), np.uint64)
        self._real_supports(columns, bits)
        if len(self.joint):
            of_joint = self.joint.at(np.nan_to_num(columns.T)).log
            bits[self.joint_units] = _packed(of_joint > -np.inf)

        logs = self.trace(columns, bits)
        if len(self.reals):
            leaf, row = np.nonzero(_unpacked(bits[self.real_units]))
            values = self.reals.take(leaf).at(columns[self.reals.variable[leaf], row, None])
            logs += np.bincount(row, values.log[:, 0], len(logs))
        if len(self.joint):
            logs += np.where(_unpacked(bits[self.joint_units]), of_joint, 0.0).sum(axis=0)
        return logs[: len(rows)]

    def _real_supports(self, columns: Array, bits: Array) -> None:
        """From (variables, rows), into the real leaves' part of (nodes, words)."""
        reals = self.reals
        nonzero = reals.nonzero()
        for start, stop in ragged.runs(reals.variable):
            x = columns[reals.variable[start]]
            inside = (reals.low[start:stop, None] <= x) & (x < reals.high[start:stop, None])
            bits[self.real_units[start:stop]] = _packed(inside & nonzero[start:stop, None])
