"""Evaluates a deterministic circuit along each complete row's one active path, 64 rows to a machine word."""

from __future__ import annotations

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.real.family import RealLeaves

BLOCK_WORDS, CACHE_WORDS = 1 << 22, 1 << 15
BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(float)


def _packed(flags: Array) -> Array:
    return np.packbits(flags, axis=1, bitorder="little").view(np.uint64)


class _Gather:
    """ORs or ANDs rows of a bit matrix in groups. Groups of one size go together, as one reshaped block."""

    def __init__(self, counts: Array, members: Array) -> None:
        order, offsets = np.argsort(counts, kind="stable"), ragged.offsets_of(counts)
        self.blocks = [
            (ragged.as_index(groups), members[offsets[groups] + np.arange(counts[groups[0]])[:, None]])
            for groups in (order[start:stop] for start, stop in ragged.runs(counts[order]))
        ]

    def __call__(self, ufunc: np.ufunc, bits: Array, into: Array) -> None:
        for groups, members in self.blocks:
            rows = bits.take(members, axis=0)
            into[groups] = (
                rows[0] if len(rows) == 1 else ufunc(*rows, out=rows[0]) if len(rows) == 2 else ufunc.reduce(rows)
            )


class Paths:
    """For a sparse, decomposable, deterministic circuit without signs.

    Going up, a unit's bits are the rows in its support. Going down, they are the rows whose path passes through it:
    a sum passes each row to the one input that supports it. The logs of the weights on the way add up to the value.
    """

    def __init__(self, circuit: Circuit) -> None:
        graph, leaves, tables = circuit.graph, circuit.leaves, circuit.leaves.batch(CategoricalLeaves)
        self.circuit, self.tables = circuit, len(tables.sizes)
        owner = ragged.owners(ragged.lengths(graph.offsets))
        edges = np.flatnonzero(graph.weights.nonzero)
        counts, inputs, owner = np.bincount(owner[edges], minlength=len(graph)), graph.inputs[edges], owner[edges]
        offsets, parents = ragged.offsets_of(counts), owner[np.argsort(inputs)]
        fan_out = np.bincount(inputs, minlength=len(graph))
        above = ragged.offsets_of(fan_out)
        spans = [slice(0, len(leaves)), *(layer.units for layer in graph.layers)]
        self.up = [
            (
                np.bitwise_or if layer.kind == SUM else np.bitwise_and,
                units,
                _Gather(counts[units], inputs[offsets[units.start] : offsets[units.stop]]),
            )
            for layer, units in zip(graph.layers, spans[1:])
        ]
        # Which leaves a path ends in does not matter if they are all indicators.
        spans = (
            spans if len(leaves.batch(RealLeaves)) or tables.entries.log[tables.entries.nonzero].any() else spans[1:]
        )
        self.down = [
            (units, _Gather(fan_out[units], parents[above[units.start] : above[units.stop]])) for units in spans[-2::-1]
        ]

        # Each state of each variable is one more row of bits, and a table is a sum over those.
        entries = np.flatnonzero(tables.entries.nonzero)
        table, first_state = (
            ragged.owners(tables.sizes)[entries],
            ragged.offsets_of([len(v.states) for v in circuit.variables]),
        )
        state = first_state[leaves.variable[table]] + entries - tables.offsets[table]
        used, state = np.unique(state, return_inverse=True)
        self.state_variable = first_state.searchsorted(used, "right") - 1
        self.state = used - first_state[self.state_variable]
        self.of_tables = _Gather(np.bincount(table, minlength=self.tables), len(graph) + state)
        logs = np.append(graph.weights.log[edges], tables.entries.log[entries])
        self.logs, self.ends = (
            logs[logs != 0],
            np.array([np.append(owner, table), np.append(inputs, len(graph) + state)])[:, logs != 0],
        )
        self.block_rows = 64 * int(
            np.clip(BLOCK_WORDS // (len(graph) + len(used) + len(self.logs) + 8 * len(leaves.batch(RealLeaves))), 1, 64)
        )

    def log_values(self, rows: Array) -> Array:
        graph, leaves, count = self.circuit.graph, self.circuit.leaves, len(rows)
        columns = np.full((rows.shape[1], -(-count // 64) * 64), np.nan)
        columns[:, :count] = rows.T
        bits = np.empty((len(graph) + len(self.state), columns.shape[1] // 64), np.uint64)
        bits[len(graph) :] = _packed(columns[self.state_variable] == self.state[:, None])
        self.of_tables(np.bitwise_or, bits, bits)
        reals, variable = leaves.batch(RealLeaves), leaves.variable[self.tables :]
        for start, stop in ragged.runs(variable):
            x, low, high = columns[variable[start]], reals.low[start:stop, None], reals.high[start:stop, None]
            bits[self.tables + start : self.tables + stop] = _packed(
                (low <= x) & (x < high) & reals.nonzero()[start:stop, None]
            )
        for ufunc, units, gather in self.up:
            gather(ufunc, bits, bits[units])
        supported = np.unpackbits(bits[len(graph) - 1].view(np.uint8), bitorder="little")
        for units, gather in self.down:
            reached = np.empty_like(bits[units])
            gather(np.bitwise_or, bits, reached)
            bits[units] &= reached

        logs = self._weights_taken(bits)
        if len(reals):
            leaf, row = np.nonzero(
                np.unpackbits(bits[self.tables : len(leaves)].view(np.uint8), axis=1, bitorder="little").view(bool)
            )
            logs += np.bincount(row, reals.take(leaf).at(columns[variable[leaf], row, None]).log[:, 0], len(logs))
        return np.where(supported, logs, -np.inf)[:count]

    def _weights_taken(self, bits: Array) -> Array:
        """Each row's sum of logs. Adding them up for each value of a byte first takes eight rows at a time."""
        places, logs, width = [np.zeros(0, np.int64)], [np.zeros(0)], 8 * bits.shape[1]
        for start in range(0, len(self.logs), step := CACHE_WORDS // bits.shape[1]):
            taken, below = (bits.take(units[start : start + step], axis=0) for units in self.ends)
            taken = np.bitwise_and(taken, below, out=taken).view(np.uint8).ravel()
            at = np.flatnonzero(taken != 0)
            edge = at // width
            places.append((at - edge * width) * 256 + taken[at])
            logs.append(self.logs[start + edge])
        return (np.bincount(np.concatenate(places), np.concatenate(logs), 256 * width).reshape(-1, 256) @ BITS).ravel()
