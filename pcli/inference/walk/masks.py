"""The states and intervals that each unit allows, as bits, so that one `&` tells two units apart."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.walk import ALL, Layout, WalkLoops
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import ProductLayer, SparseLayer, SumLayer
from pcli.circuit.passes import Descent, Semiring, downward, upward
from pcli.inference.walk.spans import first_support
from pcli.leaves.family import Support
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import are_real, sizes

CELLS = 63  # the bits of a word, less a guard
MAX_WORDS = 1 << 24  # over all units: 128 MiB
WORK = 1 << 23  # a unit keeps about WORK / edges words, so that the time follows the edges
MIN_WIDTH = 8  # words that a unit keeps in any case: one cache line
WORDS_AT_ONCE = 1 << 16  # 512 KiB, which stay in the cache
KEPT_WORDS = 1 << 17  # 1 MiB: the masks that a circuit may keep from walk to walk
BIT = np.uint64(1)  # the lowest


class Masks(Semiring[Array]):
    """A layout for circuits over one list of variables, and the semiring in which a sum is OR and a product AND.

    A variable has a field of bits, one for each cell of its domain, and above them a guard bit that stays 0.
    Adding a full field to a field carries into the guard exactly if some cell is allowed. Cells are states, or the
    intervals between leaves' ends. Where there are too many, several share a bit, which only prunes less; a second
    field then holds a state's next digit.

    If the fields take more words than a unit can afford, the masks are *folded*. Word w then has the slot w % width,
    and the second half of a mask names the word in each slot: the one whose variables are read nearest to the root.
    """

    def __init__(self, circuits: Sequence[Circuit], loops: WalkLoops) -> None:
        self.loops = loops
        self.cuts: dict[int, Array] = {}  # between the cells of each real variable
        self.coarse = False  # whether some of those cells hold ends of intervals
        self.cells = self._count_cells(circuits)  # (digits, variables), as `word` and `shift` are: of each field
        self.telling = bool(self.cells.any())  # whether they can prune anything
        words = self._lay_out(np.arange(self.cells.shape[1]))
        units = max(len(circuit.graph) for circuit in circuits)
        edges = max(len(circuit.graph.inputs) for circuit in circuits)
        self.width = min(words, max(MIN_WIDTH, WORK // (edges + 1)), max(1, MAX_WORDS // units))
        self.folded = self.width < words
        if self.folded:
            words = self._lay_out(_nearest_first(circuits[0]))
        self.no_word = words  # what an empty slot names
        full = np.zeros(words + self.folded, np.uint64)
        guards = np.zeros_like(full)
        ends = self.shift + self.cells
        np.bitwise_or.at(full, self.word, _bits(self.shift, ends))
        np.bitwise_or.at(guards, self.word, _bits(ends, ends + (self.cells > 0)))
        self.layout = Layout(self.width, full, guards, self.no_word)

    def _count_cells(self, circuits: Sequence[Circuit]) -> Array:
        """(digits, variables). Only a variable on which every circuit has zeros can tell units apart."""
        variables = circuits[0].variables
        cells = np.zeros((2, len(variables)), np.int64)
        if any(circuit.graph.dense for circuit in circuits):  # their groups are paired whole
            return cells
        telling = np.logical_and.reduce([_has_holes(circuit) for circuit in circuits])
        for variable in np.flatnonzero(telling).tolist():
            count = len(variables[variable].states)
            if variables[variable].is_real:
                self.cuts[variable], thinned = _cuts(circuits, variable)
                self.coarse |= thinned
                count = len(self.cuts[variable]) + 1
            cells[0, variable] = min(count, CELLS)
            if count > CELLS:
                cells[1, variable] = min(-(-count // CELLS), CELLS)
        return cells

    def _lay_out(self, order: Array) -> int:
        """Give the fields their words and shifts, with the (variables,) in this order. Returns the words used."""
        positions, digits = np.nonzero(self.cells.T[order])
        fields = (digits, order[positions])
        words = []
        shifts = []
        word = shift = 0
        for cells in self.cells[fields].tolist():
            if shift + cells > CELLS:
                word += 1
                shift = 0
            words.append(word)
            shifts.append(shift)
            shift += cells + 1
        self.word = np.zeros_like(self.cells)
        self.shift = np.zeros_like(self.cells)
        self.word[fields] = words
        self.shift[fields] = shifts
        return word + 1

    def of(self, circuit: Circuit) -> Array:
        """The (units + 1, words) masks, of which the last is the constant 1's. They must not be written to.

        A small circuit keeps its latest, since its next partner will mostly have the same layout.
        """
        graph = circuit.graph
        if not self.telling:
            return np.zeros((len(graph) + 1, 1), np.uint64)
        layout = (self.width, *(array.tobytes() for array in (self.cells, self.word, self.shift, *self.cuts.values())))
        kept: tuple[object, Array] | None = circuit.prepared.get("masks")
        if kept and kept[0] == layout:
            return kept[1]
        masks = np.full((len(graph) + 1, self.width * (1 + self.folded)), ALL)
        masks[:, self.width :] = self.no_word
        self._fill_leaves(circuit.leaves, masks)
        upward(graph.layers, self, masks)
        if masks.size <= KEPT_WORDS:
            circuit.prepared["masks"] = (layout, masks)
        return masks

    def sums(self, layer: SumLayer, values: Array) -> None:
        counted = layer.weights.nonzero
        for units, offsets, edges in self._pieces(layer):
            self.loops.unite(self.layout, values, units, offsets, layer.inputs[edges], counted[edges])

    def products(self, layer: ProductLayer, values: Array) -> None:
        for units, offsets, edges in self._pieces(layer):
            self.loops.intersect(self.layout, values, units, offsets, layer.inputs[edges])

    def _pieces(self, layer: SparseLayer) -> Iterator[tuple[slice, Array, slice]]:
        """Runs of a layer's units whose inputs' masks fit the cache, with their (units + 1,) offsets and their edges."""
        most = max(1, WORDS_AT_ONCE // self.width)
        if len(layer.inputs) <= most:
            yield layer.units, layer.offsets, slice(None)
            return
        for run in ragged.batches(ragged.lengths(layer.offsets), most):
            offsets = layer.offsets[run.start : run.stop + 1]
            units = slice(layer.units.start + run.start, layer.units.start + run.stop)
            yield units, offsets - offsets[0], slice(offsets[0], offsets[-1])

    def of_product(self, masks: Array, unit: int, inputs: Array) -> None:
        """Fill in one row of (units, words) masks, as the product of some (inputs,)."""
        self.loops.intersect(self.layout, masks, slice(unit, unit + 1), np.array([0, len(inputs)]), inputs)

    def _fill_leaves(self, leaves: Leaves, masks: Array) -> None:
        """Narrow the leaves' rows of (units, words) masks, which allow everything."""
        support = first_support(leaves)
        offsets = ragged.offsets_of(np.bincount(support.leaf, minlength=len(leaves)))
        for digit in np.flatnonzero(self.cells.any(axis=1))[::-1].tolist():
            allowed = ragged.reduce(np.bitwise_or, self._of_intervals(support, digit), offsets, 0)
            told = np.flatnonzero(self.cells[digit, leaves.variable])
            field = (digit, leaves.variable[told])
            shift = self.shift[field]
            slot = self.word[field] % self.width
            other_fields = ~_bits(shift, shift + self.cells[field])
            masks[told, slot] = other_fields | allowed[told] << shift.astype(np.uint64)
            if self.folded:
                masks[told, self.width + slot] = self.word[field]

    def _of_intervals(self, support: Support, digit: int) -> Array:
        """The cells of each of the (intervals,) of a support, as the lowest bits of a word."""
        with np.errstate(invalid="ignore"):  # a real interval's bits are replaced below, or not used
            state = support.low.astype(np.int64)
        bits = BIT << (state // CELLS**digit % CELLS).astype(np.uint64)
        for variable, cuts in self.cuts.items():
            own = support.variable == variable
            bits[own] = _bits(cuts.searchsorted(support.low[own], "right"), cuts.searchsorted(support.high[own]) + 1)
        return bits


class _Distances(Descent[Array]):
    """(units,): the length of a path to each from the output."""

    def products(self, layer: SparseLayer, values: Array) -> None:
        values[layer.inputs] = layer.repeat(values[layer.units]) + 1

    sums = products


def _nearest_first(circuit: Circuit) -> Array:
    """The (variables,), by how far below the root they are read."""
    distances = downward(circuit.graph.layers, _Distances(), np.zeros(len(circuit.graph), np.int64))
    farthest = np.zeros(len(circuit.variables), np.int64)
    np.maximum.at(farthest, circuit.leaves.variable, distances[: len(circuit.leaves)])
    return np.argsort(farthest, kind="stable")


def _bits(start: Array, stop: Array) -> Array:
    """Words with the bits from start up to stop, in the same shape."""
    return (BIT << np.maximum(start, stop).astype(np.uint64)) - (BIT << start.astype(np.uint64))


def _has_holes(circuit: Circuit) -> Array:
    """(variables,): whether some leaf on it is zero somewhere."""
    leaves = circuit.leaves
    support = first_support(leaves)
    real = are_real(circuit.variables)
    # A leaf without holes has an interval for each state, or one that is the whole line.
    whole = ~real[support.variable] | (np.isinf(support.low) & np.isinf(support.high))
    wanted = np.where(real, 1, sizes(circuit.variables))[leaves.variable]
    holes = np.bincount(support.leaf[whole], minlength=len(leaves)) < wanted
    return np.bincount(leaves.variable[holes], minlength=len(circuit.variables)) > 0


def _cuts(circuits: Sequence[Circuit], variable: int) -> tuple[Array, bool]:
    """The sorted (cuts,) at which the leaves' intervals on a variable end, and whether only their quantiles fit."""
    ends = []
    for circuit in circuits:
        support = circuit.leaves.support
        own = support.variable == variable
        ends += [support.low[own], support.high[own]]
    joined = np.concatenate(ends)
    cuts, uses = np.unique(joined[np.isfinite(joined)], return_counts=True)
    if len(cuts) < CELLS:
        return cuts, False
    quantiles = np.arange(1, CELLS) / CELLS * uses.sum()
    return np.unique(cuts[uses.cumsum().searchsorted(quantiles)]), True
