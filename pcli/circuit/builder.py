"""Assembles circuits from batches of units, given in any order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit, Verdict
from pcli.circuit.dense import Dense
from pcli.circuit.depths import depths_and_use
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM, Graph
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_edges

BLOCK_EDGES = 1 << 17  # that are put in order at a time, so that their indices stay in the cache


class _Batch(NamedTuple):
    kinds: Array  # (units,)
    counts: Array  # (units,): of inputs
    inputs: Array  # (edges,)
    weights: Signed  # (edges,)


class Builder:
    """Each method adds units and returns their numbers. An input may be a unit that is added later."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.size = 0
        self._edges = 0
        self._leaves: list[Leaves] = []
        self._batches: list[_Batch] = []
        self._dense: list[tuple[int, Dense]] = []  # each with its first unit

    def units(self, kinds: Array | int, counts: Array, inputs: Array, weights: Signed | None = None) -> Array:
        """Units with (units,) counts of inputs, which are listed as (edges,) with their weights."""
        self._edges += len(inputs)
        require_edges(self._edges, "the circuit")
        if weights is None:
            weights = Signed.ones(len(inputs))
        self._batches.append(_Batch(np.broadcast_to(np.int8(kinds), len(counts)), counts, inputs, weights))
        self.size += len(counts)
        return np.arange(self.size - len(counts), self.size)

    def leaves(self, leaves: Leaves) -> Array:
        """Their numbers come back as (leaves,)."""
        self._leaves.append(leaves)
        return self._without_edges(LEAF, len(leaves))

    def products(self, inputs: Array) -> Array:
        """One product for each row of (products, inputs)."""
        products, count = inputs.shape
        return self.units(PRODUCT, np.full(products, count), inputs.ravel())

    def sums(self, inputs: Array, weights: Signed) -> Array:
        """One sum for each row of (sums, inputs), with weights that broadcast to that shape."""
        sums, count = inputs.shape
        log = np.broadcast_to(weights.log, inputs.shape).ravel()
        negative = np.broadcast_to(weights.negative, inputs.shape).ravel()
        return self.units(SUM, np.full(sums, count), inputs.ravel(), Signed(log, negative))

    def dense(self, groups: Dense) -> Array:
        """The sums come back as (groups, width)."""
        self._dense.append((self.size, groups))
        return self._without_edges(DENSE, len(groups) * groups.width).reshape(len(groups), -1)

    def _without_edges(self, kind: int, count: int) -> Array:
        """(count,) leaves or dense sums."""
        return self.units(kind, np.zeros(count, np.int64), np.zeros(0, np.int64))

    def graph(self, graph: Graph, leaves: Leaves, stand_ins: Array | None = None) -> Array:
        """A copy of a graph. Where the (units,) `stand_ins` are not negative, they take those units' places."""
        number = self.size + np.arange(len(graph))
        if stand_ins is not None:
            number = np.where(stand_ins < 0, number, stand_ins)
        self._leaves.append(leaves)
        self._dense += [(self.size + start, groups.renumbered(number)) for start, groups in graph.dense.items()]
        keeps_numbers = self.size == 0 and stand_ins is None
        self.units(graph.kinds, graph.fan_in(), graph.inputs if keeps_numbers else number[graph.inputs], graph.weights)
        return number

    def rewire(self, inputs: Array) -> None:
        """Give the first batch other (edges,) inputs, now that the units which they refer to have numbers."""
        self._batches[0] = self._batches[0]._replace(inputs=inputs)

    def finish(self, root: int, known: Mapping[str, Verdict] = {}, labels: Array | None = None) -> Circuit:
        """The circuit under `root`, in layers, without the units and variables that it does not use.

        `labels` is (units,) or shorter: the names of the first units. Edges and leaves that were given as one graph
        and are in order already, as in a file that pcli wrote, are not copied.
        """
        if self._shares_a_group(root):  # the output must come last
            root = self.sums(np.array([[root]]), Signed.ones(1))[0]
        unsorted = self._unsorted()
        depths, used = depths_and_use(unsorted, self._dense, root)
        leaves = self._joined_leaves()
        shapes = _shapes(unsorted, leaves, self._dense, used)

        layer = (DENSE + 1) * depths + unsorted.kinds
        place = layer * (shapes.max() + 1) + shapes
        order = np.flatnonzero(used)
        order = order[np.argsort(place[order], kind="stable")]
        number = np.zeros(self.size, np.int64)
        number[order] = np.arange(len(order))

        dense = _stacked(self._dense, used, place, number)
        graph = Graph(unsorted.kinds[order], depths[order], *_edges_in_order(unsorted, order, number), dense)
        is_leaf = unsorted.kinds == LEAF
        rank = is_leaf.cumsum() - 1
        chosen = rank[order[is_leaf[order]]]
        if not _changes_nothing(chosen, len(leaves)):
            leaves = leaves.take(chosen)
        in_use = np.flatnonzero(np.bincount(leaves.scopes().ravel()))
        variables = tuple(self.variables[variable] for variable in in_use)
        if labels is not None:
            labels = np.append(labels, "")[np.minimum(order, len(labels))]
        return Circuit(variables, leaves.moved(self.variables, variables).compact(), graph, dict(known), labels=labels)

    def _shares_a_group(self, unit: int) -> bool:
        wide = ((start, groups) for start, groups in self._dense if groups.width > 1)
        return any(start <= unit < start + len(groups) * groups.width for start, groups in wide)

    def _unsorted(self) -> Graph:
        """The sparse edges as they were given. It has no depths, and so no layers."""
        if len(self._batches) > 1:
            self._batches = [_joined(self._batches)]  # which lets go of the parts
        ((kinds, counts, inputs, weights),) = self._batches
        return Graph(kinds, np.zeros(0), ragged.offsets_of(counts), inputs, weights)

    def _joined_leaves(self) -> Leaves:
        if len(self._leaves) != 1:
            self._leaves = [Leaves.join(self._leaves or [Leaves.ones(())])]
        return self._leaves[0]


def _joined(batches: Sequence[_Batch]) -> _Batch:
    kinds, counts, inputs, weights = zip(*batches)
    return _Batch(np.concatenate(kinds), np.concatenate(counts), np.concatenate(inputs), Signed.join(weights))


def _changes_nothing(order: Array, count: int) -> bool:
    """Whether the (chosen,) positions are all of so many, as they stand."""
    return np.array_equal(order, np.arange(count))


def _edges_in_order(graph: Graph, order: Array, number: Array) -> tuple[Array, Array, Signed]:
    """The offsets, inputs and weights of some (chosen,) units, whose new numbers are in the (units,) array."""
    if _changes_nothing(order, len(graph)):
        return graph.offsets, graph.inputs.astype(np.int64, copy=False), graph.weights
    starts = graph.offsets[order]
    counts = graph.fan_in()[order]
    offsets = ragged.offsets_of(counts)
    inputs = np.empty(offsets[-1], np.int64)
    weights = Signed(np.empty(len(inputs)), np.empty(len(inputs), bool))
    for some in ragged.batches(counts, BLOCK_EDGES):
        old = ragged.ranges(starts[some], counts[some])
        new = slice(offsets[some.start], offsets[some.stop])
        inputs[new] = number[graph.inputs[old]]
        weights[new] = graph.weights[old]
    return offsets, inputs, weights


def _shapes(graph: Graph, leaves: Leaves, dense: Sequence[tuple[int, Dense]], used: Array) -> Array:
    """(units,) numbers by which like units stand together in a layer: a family, a count of inputs, or a group's shape."""
    shapes = graph.fan_in()
    shapes[graph.kinds == LEAF] = leaves.family
    numbers: dict[object, int] = {}
    for start, groups in dense:
        units = slice(start, start + len(groups) * groups.width)
        if used[units].any():
            shapes[units] = numbers.setdefault(groups.shape, len(numbers))
    return shapes


def _stacked(dense: Sequence[tuple[int, Dense]], used: Array, place: Array, number: Array) -> dict[int, Dense]:
    """The groups in use, with those of one depth and shape as one layer. Groups of one batch may differ in depth.

    The arrays are (units,): flags, the sort key and its result.
    """
    stacks = defaultdict(list)
    for start, groups in dense:
        firsts = start + groups.width * np.arange(len(groups))
        kept = np.flatnonzero(used[firsts])
        kept = kept[np.argsort(place[firsts[kept]], kind="stable")]
        for begin, end in ragged.runs(place[firsts[kept]]):
            first = firsts[kept[begin]]
            stacks[place[first]].append((first, groups.take(ragged.as_index(kept[begin:end]))))
    layers = {}
    for _, stack in sorted(stacks.items()):
        starts, members = zip(*stack)
        layers[int(number[starts[0]])] = Dense.join(members).renumbered(number)
    return layers
