"""The states and intervals that each unit allows, as bits, so that one `&` tells two units apart."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves

CELLS = 63  # the bits of a word, less a guard
MAX_WORDS = 1 << 24  # over all units
WORK, MIN_WIDTH = 1 << 23, 8  # a unit keeps about WORK / edges words, so that the time follows the edges
ONE, ALL = np.uint64(1), ~np.uint64(0)


class Masks:
    """A layout for circuits over one list of variables.

    A variable has a field of bits, one for each cell of its domain, and above them a guard bit that stays 0.
    Adding a full field to a field carries into the guard exactly if some cell is allowed. Cells are states, or the
    intervals between leaves' ends. Where there are too many, several share a bit, which only prunes less; a second
    field then holds a state's next digit.

    If the fields take more words than a unit can afford, the masks are *folded*. Word w then has the slot w % width,
    and the second half of a mask names the word in each slot: the one whose variables are read nearest to the root.
    """

    def __init__(self, circuits: Sequence[Circuit]) -> None:
        variables, cut = circuits[0].variables, np.logical_and.reduce([_has_holes(circuit) for circuit in circuits])
        self.cells, self.cuts = np.zeros((2, len(variables)), np.int64), dict[int, Array]()
        for v in [] if any(circuit.graph.dense for circuit in circuits) else np.flatnonzero(cut).tolist():
            if not variables[v].states:
                self.cuts[v] = _cuts(circuits, v)
            cells = len(variables[v].states) or len(self.cuts[v]) + 1
            self.cells[:, v] = min(cells, CELLS), min(-(-cells // CELLS), CELLS) * (cells > CELLS)
        units, edges = np.max([(len(c.graph), len(c.graph.inputs)) for c in circuits], axis=0).tolist()
        words = self._lay_out(np.arange(len(variables)))
        self.width = min(words, max(MIN_WIDTH, WORK // (edges + 1)), max(1, MAX_WORDS // units))
        self.folded = self.width < words
        words = self._lay_out(_nearest_first(circuits[0])) if self.folded else words
        self.full, self.guards = np.zeros((2, words + self.folded), np.uint64)  # an empty slot names one word more
        np.bitwise_or.at(self.full, self.word, _bits(self.shift, self.shift + self.cells))
        np.bitwise_or.at(
            self.guards, self.word, (self.cells > 0) * (ONE << (self.shift + self.cells).astype(np.uint64))
        )

    def _lay_out(self, order: Array) -> int:
        self.word, self.shift = np.zeros((2, *self.cells.shape), np.int64)
        word = shift = 0
        for at, digit in np.argwhere(self.cells.T[order]).tolist():
            field = digit, order[at]
            word, shift = (word + 1, 0) if shift + self.cells[field] > CELLS else (word, shift)
            self.word[field], self.shift[field] = word, shift
            shift += self.cells[field] + 1
        return word + 1

    def __bool__(self) -> bool:
        return bool(self.cells.any())

    def of(self, circuit: Circuit) -> Array:
        """One row for each unit."""
        graph, counts = circuit.graph, circuit.graph.weights.nonzero[:, None]
        if not self:
            return np.zeros((len(graph), 1), np.uint64)
        masks, all_count, width = graph.allocate(self._of_leaves(circuit.leaves)), counts.all(), self.width
        for layer in graph.layers:
            below = masks.take(layer.inputs, axis=0)
            if self.folded:
                masks[layer.units, width:] = kept = layer.reduce(np.minimum, below[:, width:], len(self.full) - 1)
                below = np.where(below[:, width:] == layer.repeat(kept), below[:, :width], ALL)
            if layer.kind == SUM:
                below = below if all_count else below * counts[layer.edges]
                masks[layer.units, :width] = layer.reduce(np.bitwise_or, below, 0)
            else:
                masks[layer.units, :width] = layer.reduce(np.bitwise_and, below, ALL)
        return masks

    def product(self, masks: Array) -> Array:
        """The mask of a product of units."""
        bits, words = masks[:, : self.width], masks[:, self.width :]
        kept = words.min(axis=0, initial=len(self.full) - 1)
        return np.r_[np.bitwise_and.reduce(np.where(words == kept, bits, ALL) if self.folded else bits, axis=0), kept]

    def agree(self, a: Array, b: Array) -> Array:
        """Whether rows of masks allow a common cell in every variable."""
        both: Array = a[:, : self.width] & b[:, : self.width]
        full, guards = self.full, self.guards
        if self.folded:
            words = np.where(a[:, self.width :] == b[:, self.width :], a[:, self.width :].view(np.int64), -1)
            full, guards = full[words], guards[words]
        both &= full
        both += full
        both &= guards
        if self.width > 8:
            return (both == guards).all(axis=1)
        return np.logical_and.reduce([word == guard for word, guard in zip(both.T, guards.T)])

    def _of_leaves(self, leaves: Leaves) -> Array:
        tables, reals, variable = leaves.batch(CategoricalLeaves), leaves.batch(RealLeaves), leaves.variable
        intervals = np.zeros(len(reals), np.uint64)
        for v, cuts in self.cuts.items():
            rows = reals.variable == v
            intervals[rows] = _bits(
                cuts.searchsorted(reals.low[rows], "right"), cuts.searchsorted(reals.high[rows]) + 1
            )
        masks = np.full((len(leaves), self.width * (1 + self.folded)), ALL)
        masks[:, self.width :] = len(self.full) - 1
        for digit in np.flatnonzero(self.cells.any(axis=1))[::-1].tolist():
            bit = ONE << (ragged.ranges(0, tables.sizes) // CELLS**digit % CELLS).astype(np.uint64)
            allowed = leaves.woven(
                [ragged.reduce(np.bitwise_or, bit * tables.entries.nonzero, tables.offsets, 0), intervals]
            )
            rows = np.flatnonzero(self.cells[digit, variable])
            word, shift, cells = (column[digit, variable[rows]] for column in (self.word, self.shift, self.cells))
            masks[rows, word % self.width] = ~_bits(shift, shift + cells) | allowed[rows] << shift.astype(np.uint64)
            if self.folded:
                masks[rows, self.width + word % self.width] = word
        return masks


def _nearest_first(circuit: Circuit) -> Array:
    """The variables, by how far below the root they are read."""
    below = np.zeros(len(circuit.graph), np.int64)
    for layer in circuit.graph.layers[::-1]:
        below[layer.inputs] = layer.repeat(below[layer.units]) + 1
    farthest = np.zeros(len(circuit.variables), np.int64)
    np.maximum.at(farthest, circuit.leaves.variable, below[: len(circuit.leaves)])
    return np.argsort(farthest, kind="stable")


def _bits(start: Array, stop: Array) -> Array:
    return (ONE << np.maximum(start, stop).astype(np.uint64)) - (ONE << start.astype(np.uint64))


def _has_holes(circuit: Circuit) -> Array:
    """The variables on which some leaf is zero somewhere."""
    leaves, tables = circuit.leaves, circuit.leaves.batch(CategoricalLeaves)
    zeros = ragged.reduce(np.logical_or, ~tables.entries.nonzero, tables.offsets, False)
    holes = leaves.woven(
        [zeros, np.isfinite(leaves.batch(RealLeaves).low) | np.isfinite(leaves.batch(RealLeaves).high)]
    )
    return np.bincount(leaves.variable[holes], minlength=len(circuit.variables)) > 0


def _cuts(circuits: Sequence[Circuit], variable: int) -> Array:
    """The ends of the leaves' intervals on a variable, thinned to their quantiles if there are too many."""
    ends = []
    for leaves in (circuit.leaves for circuit in circuits):
        rows = leaves.batch(RealLeaves).variable == variable
        ends += [leaves.batch(RealLeaves).low[rows], leaves.batch(RealLeaves).high[rows]]
    cuts, uses = np.unique(np.concatenate(ends), return_counts=True)
    cuts, uses = cuts[np.isfinite(cuts)], uses[np.isfinite(cuts)]
    if len(cuts) < CELLS:
        return cuts
    return np.unique(cuts[uses.cumsum().searchsorted(np.arange(1, CELLS) / CELLS * uses.sum())])
