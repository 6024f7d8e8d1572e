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
        self.units(graph.kinds, graph.fan_in(), number[graph.inputs], graph.weights)
        return number

    def rewire(self, inputs: Array) -> None:
        """Give the first batch other (edges,) inputs, now that the units which they refer to have numbers."""
        self._batches[0] = self._batches[0]._replace(inputs=inputs)

    def finish(self, root: int, known: Mapping[str, Verdict] = {}, labels: Array | None = None) -> Circuit:
        """The circuit under `root`, in layers, without the units and variables that it does not use.

        `labels` is (units,) or shorter: the names of the first units.
        """
        if self._shares_a_group(root):  # the output must come last
            root = self.sums(np.array([[root]]), Signed.ones(1))[0]
        unsorted = self._unsorted()
        groups = self._single_groups()
        depths, used = depths_and_use(unsorted, groups, root)
        groups = [(start, group) for start, group in groups if used[start]]
        leaves = Leaves.join(self._leaves or [Leaves.ones(())])
        shapes = _shapes(unsorted, leaves, groups)

        layer = (DENSE + 1) * depths + unsorted.kinds
        place = layer * (shapes.max() + 1) + shapes
        order = np.flatnonzero(used)
        order = order[np.argsort(place[order], kind="stable")]
        number = np.zeros(self.size, np.int64)
        number[order] = np.arange(len(order))

        counts, edges = ragged.select(unsorted.offsets, order)
        graph = Graph(
            unsorted.kinds[order],
            depths[order],
            ragged.offsets_of(counts),
            number[unsorted.inputs[edges]],
            unsorted.weights[edges],
            _stacked(groups, place, number),
        )
        is_leaf = unsorted.kinds == LEAF
        rank = is_leaf.cumsum() - 1
        leaves = leaves.take(rank[order[is_leaf[order]]])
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
        kinds, counts, inputs, weights = zip(*self._batches)
        offsets = ragged.offsets_of(np.concatenate(counts))
        return Graph(np.concatenate(kinds), np.zeros(0), offsets, np.concatenate(inputs), Signed.join(weights))

    def _single_groups(self) -> list[tuple[int, Dense]]:
        """Each group with its first unit. Groups that were added together may end up at different depths."""
        return [
            (start + group * groups.width, groups.take(slice(group, group + 1)))
            for start, groups in self._dense
            for group in range(len(groups))
        ]


def _shapes(graph: Graph, leaves: Leaves, groups: Sequence[tuple[int, Dense]]) -> Array:
    """(units,) numbers by which like units stand together in a layer: a family, a count of inputs, or a group's shape."""
    shapes = graph.fan_in()
    shapes[graph.kinds == LEAF] = leaves.family
    numbers: dict[object, int] = {}
    for start, group in groups:
        shapes[start : start + group.width] = numbers.setdefault(group.shape, len(numbers))
    return shapes


def _stacked(groups: Sequence[tuple[int, Dense]], place: Array, number: Array) -> dict[int, Dense]:
    """Groups of one depth and shape as one layer. `place` and `number` are (units,): the sort key and its result."""
    stacks = defaultdict(list)
    for start, group in groups:
        stacks[place[start]].append((start, group))
    layers = {}
    for _, stack in sorted(stacks.items()):
        starts, members = zip(*stack)
        layers[int(number[starts[0]])] = Dense.join(members).renumbered(number)
    return layers
