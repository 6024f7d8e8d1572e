"""The states and intervals that each unit allows, as bits, so that one `&` tells two units apart."""

from collections.abc import Sequence

import numpy as np

from pcli.circuit import ragged
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.circuit.leaves.leaves import Leaves
from pcli.circuit.ragged import Array

CELLS = 63
MAX_WORDS = 1 << 24  # over all units; variables that do not fit only go unused for pruning
ONE = np.uint64(1)


class Masks:
    """A layout for circuits over one list of variables.

    A variable has a field of bits, one for each cell of its domain, and above them a guard bit that stays 0.
    Adding a full field to a field carries into the guard exactly if some cell is allowed. Cells are states, or the
    intervals between leaves' ends; where there are too many, several share a bit, which only prunes less.
    """

    def __init__(self, circuits: Sequence[Circuit]) -> None:
        variables, cut = circuits[0].variables, np.logical_and.reduce([_has_holes(circuit) for circuit in circuits])
        budget = max(1, MAX_WORDS // max(len(circuit.graph) for circuit in circuits))
        self.word, self.shift, self.cells = np.zeros((3, len(variables)), np.int64)
        self.cuts: dict[int, Array] = {}
        word = shift = 0
        for v in [] if any(circuit.graph.dense for circuit in circuits) else np.flatnonzero(cut).tolist():
            if not variables[v].states:
                self.cuts[v] = _cuts(circuits, v)
            cells = min(len(variables[v].states) or len(self.cuts[v]) + 1, CELLS)
            word, shift = (word + 1, 0) if shift + cells >= 64 else (word, shift)
            if word < budget:
                self.word[v], self.shift[v], self.cells[v] = word, shift, cells
                shift += cells + 1
        self.full, self.guards = np.zeros((2, self.word.max(initial=0) + 1), np.uint64)
        np.bitwise_or.at(self.full, self.word, _bits(self.shift, self.shift + self.cells))
        np.bitwise_or.at(
            self.guards, self.word, (self.cells > 0) * (ONE << (self.shift + self.cells).astype(np.uint64))
        )

    def __bool__(self) -> bool:
        return bool(self.cells.any())

    def of(self, circuit: Circuit) -> Array:
        """A (units, words) array."""
        graph, counts = circuit.graph, circuit.graph.weights.nonzero[:, None]
        if not self:
            return np.zeros((len(graph), 1), np.uint64)
        masks, all_count = graph.allocate(self._of_leaves(circuit.leaves)), counts.all()
        for layer in graph.layers:
            below = masks.take(layer.inputs, axis=0)
            if layer.kind == SUM:
                masks[layer.units] = layer.reduce(np.bitwise_or, below if all_count else below * counts[layer.edges], 0)
            else:
                masks[layer.units] = layer.reduce(np.bitwise_and, below, ~np.uint64(0)) & self.full
        return masks

    def agree(self, a: Array, b: Array) -> Array:
        """Whether rows of masks allow a common cell in every variable."""
        both = a & b
        both += self.full
        both &= self.guards
        if len(self.guards) > 8:
            return (both == self.guards).all(axis=1)
        return np.logical_and.reduce([word == guard for word, guard in zip(both.T, self.guards)])

    def _of_leaves(self, leaves: Leaves) -> Array:
        tables, reals, variable = leaves.tables, leaves.reals, leaves.variable
        bit = ONE << (ragged.ranges(0, tables.sizes) % CELLS).astype(np.uint64)
        states = ragged.reduce(np.bitwise_or, bit * tables.entries.nonzero, tables.offsets, 0)
        intervals = np.zeros(len(reals), np.uint64)
        for v, cuts in self.cuts.items():
            rows = variable[leaves.real] == v
            intervals[rows] = _bits(
                cuts.searchsorted(reals.low[rows], "right"), cuts.searchsorted(reals.high[rows]) + 1
            )
        shift = self.shift[variable]
        excluded = _bits(shift, shift + self.cells[variable]) & ~(
            leaves.weave(states, intervals) << shift.astype(np.uint64)
        )
        masks = np.tile(self.full, (len(leaves), 1))
        masks[np.arange(len(leaves)), self.word[variable]] &= ~excluded
        return masks


def _bits(start: Array, stop: Array) -> Array:
    return (ONE << np.maximum(start, stop).astype(np.uint64)) - (ONE << start.astype(np.uint64))


def _has_holes(circuit: Circuit) -> Array:
    """The variables on which some leaf is zero somewhere."""
    leaves, tables = circuit.leaves, circuit.leaves.tables
    zeros = ragged.reduce(np.logical_or, ~tables.entries.nonzero, tables.offsets, False)
    holes = leaves.weave(zeros, np.isfinite(leaves.reals.low) | np.isfinite(leaves.reals.high))
    return np.bincount(leaves.variable[holes], minlength=len(circuit.variables)) > 0


def _cuts(circuits: Sequence[Circuit], variable: int) -> Array:
    """The ends of the leaves' intervals on a variable, thinned to their quantiles if there are too many."""
    ends = []
    for leaves in (circuit.leaves for circuit in circuits):
        rows = leaves.variable[leaves.real] == variable
        ends += [leaves.reals.low[rows], leaves.reals.high[rows]]
    cuts, uses = np.unique(np.concatenate(ends), return_counts=True)
    cuts, uses = cuts[np.isfinite(cuts)], uses[np.isfinite(cuts)]
    if len(cuts) < CELLS:
        return cuts
    return np.unique(cuts[uses.cumsum().searchsorted(np.arange(1, CELLS) / CELLS * uses.sum())])
