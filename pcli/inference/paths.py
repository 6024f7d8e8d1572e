"""A shortcut for complete rows: a deterministic circuit is evaluated along each row's one active path.

Values are bits, 64 rows to a machine word. Going up, a unit's bits are the rows in its support. Going down, they are
the rows whose path passes through it. The logs of the weights on the way add up to the row's value.
"""

from __future__ import annotations

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import ProductLayer, SumLayer
from pcli.circuit.passes import Descent, Semiring, downward, upward
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves

WORD_ROWS = 64  # the bits of a machine word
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


class Paths:
    """For a sparse, decomposable, deterministic circuit without signs.

    Each state in use is one more row of bits, after the units. A categorical leaf is then a sum over its states.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.graph = graph = circuit.graph
        self.leaves = slice(0, len(circuit.leaves))
        self.reals = circuit.leaves.batch(RealLeaves)
        self.real_units = circuit.leaves.units_of(RealLeaves)
        self.joint_units = circuit.leaves.units_of(JointLeaves)
        self.joint = circuit.leaves.take(self.joint_units)
        categoricals = circuit.leaves.batch(CategoricalLeaves)
        support = categoricals.support()
        used, state = ragged.distinct_rows(np.c_[support.low.astype(np.int64), support.variable])
        self.state_variable = support.variable[used]
        self.state_value = support.low[used]

        edges = np.flatnonzero(graph.weights.nonzero)
        users = np.append(graph.owners()[edges], circuit.leaves.units_of(CategoricalLeaves)[support.leaf])
        inputs = np.append(graph.inputs[edges], len(graph) + state)
        logs = np.append(graph.weights.log[edges], categoricals.logs_on_support())
        self.size = len(graph) + len(used)
        spans = [self.leaves, *(layer.units for layer in graph.layers)]
        (self.of_states,) = _gathers(users[len(edges) :], inputs[len(edges) :], self.size, spans[:1]).values()
        self.supports = Supports(_gathers(users, inputs, self.size, spans[1:]))
        # Which leaves a path ends in does not matter if they are all indicators.
        indicators_only = not len(self.reals) and not len(self.joint) and not categoricals.logs_on_support().any()
        self.paths = ActivePaths(_gathers(inputs, users, self.size, spans[1:-1] if indicators_only else spans[:-1]))

        weighted = logs != 0
        self.logs = logs[weighted]
        self.ends = (users[weighted], inputs[weighted])
        words_each = self.size + len(self.logs) + 8 * len(self.reals)  # a real leaf's rows are unpacked to bytes
        words_each += WORD_ROWS * len(self.joint)  # and a joint one has a number for each
        self.block_rows = WORD_ROWS * int(np.clip(BLOCK_WORDS // words_each, 1, MAX_WORDS))

    def log_values(self, rows: Array) -> Array:
        """The (rows,) outputs at (rows, variables)."""
        words = -(-len(rows) // WORD_ROWS)
        columns = np.full((rows.shape[1], words * WORD_ROWS), np.nan)
        columns[:, : len(rows)] = rows.T
        bits = self._leaf_supports(columns)
        if len(self.joint):
            of_joint = self.joint.at(np.nan_to_num(columns.T)).log
            bits[self.joint_units] = _packed(of_joint > -np.inf)
        bits = upward(self.graph.layers, self.supports, bits)
        supported = _unpacked(bits[len(self.graph) - 1])
        downward(self.graph.layers, self.paths, bits)
        self.paths.narrow(self.leaves, bits)

        logs = self._weights_taken(bits)
        if len(self.reals):
            leaf, row = np.nonzero(_unpacked(bits[self.real_units]))
            values = self.reals.take(leaf).at(columns[self.reals.variable[leaf], row, None])
            logs += np.bincount(row, values.log[:, 0], len(logs))
        if len(self.joint):
            logs += np.where(_unpacked(bits[self.joint_units]), of_joint, 0.0).sum(axis=0)
        return np.where(supported, logs, -np.inf)[: len(rows)]

    def _leaf_supports(self, columns: Array) -> Array:
        """The (units and states, words) bits for a pass up, from (variables, rows)."""
        bits = np.empty((self.size, columns.shape[1] // WORD_ROWS), np.uint64)
        bits[len(self.graph) :] = _packed(columns[self.state_variable] == self.state_value[:, None])
        self.of_states(np.bitwise_or, bits, bits[self.leaves])
        reals = self.reals
        nonzero = reals.nonzero()
        for start, stop in ragged.runs(reals.variable):
            x = columns[reals.variable[start]]
            inside = (reals.low[start:stop, None] <= x) & (x < reals.high[start:stop, None])
            bits[self.real_units[start:stop]] = _packed(inside & nonzero[start:stop, None])
        return bits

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
