"""Assembles circuits from batches of units, given in any order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit, Verdict
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM, Graph
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_edges

NOTHING = np.zeros(0, np.int64)


class Builder:
    """Each method adds units and returns their numbers. An input may be a unit that is added later."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.size = self._edges = 0
        self._leaves: list[Leaves] = []
        self._batches: list[tuple[Array, Array, Array, Signed]] = []
        self._dense: list[tuple[int, Dense]] = []

    def units(self, kinds: Array | int, counts: Array, inputs: Array, weights: Signed | None = None) -> Array:
        self._edges += len(inputs)
        require_edges(self._edges, "the circuit")
        weights = Signed.ones(len(inputs)) if weights is None else weights
        self._batches.append((np.broadcast_to(np.int8(kinds), len(counts)), counts, inputs, weights))
        self.size += len(counts)
        return np.arange(self.size - len(counts), self.size)

    def leaves(self, leaves: Leaves) -> Array:
        self._leaves.append(leaves)
        return self.units(LEAF, np.zeros(len(leaves), np.int64), NOTHING)

    def products(self, inputs: Array) -> Array:
        """One product for each row of a matrix."""
        return self.units(PRODUCT, np.full(len(inputs), inputs.shape[1]), inputs.ravel())

    def sums(self, inputs: Array, weights: Signed) -> Array:
        """One sum for each row of a matrix, with weights that broadcast to its shape."""
        log, negative = (np.broadcast_to(part, inputs.shape).ravel() for part in (weights.log, weights.negative))
        return self.units(SUM, np.full(len(inputs), inputs.shape[1]), inputs.ravel(), Signed(log, negative))

    def dense(self, layer: Dense) -> Array:
        """The units come back as a (groups, width) array."""
        self._dense.append((self.size, layer))
        return self.units(DENSE, np.zeros(len(layer) * layer.width, np.int64), NOTHING).reshape(len(layer), -1)

    def graph(self, graph: Graph, leaves: Leaves, stand_ins: Array | None = None) -> Array:
        """A copy of a graph. Where `stand_ins` is not negative, it takes the place of that unit as an input."""
        number = self.size + np.arange(len(graph))
        self._leaves.append(leaves)
        target = number if stand_ins is None else np.where(stand_ins < 0, number, stand_ins)
        self._dense += [(self.size + start, layer.renumbered(target)) for start, layer in graph.dense.items()]
        self.units(graph.kinds, ragged.lengths(graph.offsets), target[graph.inputs], graph.weights)
        return target

    def rewire(self, inputs: Array) -> None:
        """Give the first batch other inputs, now that the units which they refer to have numbers."""
        kinds, counts, _, weights = self._batches[0]
        self._batches[0] = kinds, counts, inputs, weights

    def finish(self, root: int, known: Mapping[str, Verdict] = {}, labels: Array | None = None) -> Circuit:
        """The circuit under `root`, in layers, without the units and variables that it does not use."""
        if any(start <= root < start + len(layer) * layer.width for start, layer in self._dense if layer.width > 1):
            root = self.sums(np.array([[root]]), Signed.ones(1))[0]  # the output must come last
        kinds, counts, inputs = (np.concatenate([batch[column] for batch in self._batches]) for column in range(3))
        weights, offsets = Signed.join([batch[3] for batch in self._batches]), ragged.offsets_of(counts)
        groups = [
            (start + g * layer.width, layer.take(slice(g, g + 1)))
            for start, layer in self._dense
            for g in range(len(layer))
        ]
        depths, used = _depths(root, kinds, counts, inputs, groups)
        groups = [(start, group) for start, group in groups if used[start]]
        leaves, is_leaf = Leaves.join(self._leaves or [Leaves.ones(())]), kinds == LEAF

        # Within a layer, units of one shape stand together: tables before real leaves, and else by their inputs.
        shapes: dict[object, int] = {}
        shape = counts.copy()
        shape[is_leaf] = leaves.family
        for start, group in groups:
            shape[start : start + group.width] = shapes.setdefault(group.shape, len(shapes))
        order = np.flatnonzero(used)
        order = order[np.argsort(((4 * depths + kinds) * (shape.max() + 1) + shape)[order], kind="stable")]
        number = np.zeros(self.size, np.int64)
        number[order] = np.arange(len(order))

        stacks = defaultdict(list)
        for start, group in groups:
            stacks[depths[start], shape[start]].append((int(number[start]), group))
        dense = {
            stack[0][0]: Dense.join([g for _, g in stack]).renumbered(number) for _, stack in sorted(stacks.items())
        }
        counts, edges = ragged.select(offsets, order)
        graph = Graph(
            kinds[order], depths[order], ragged.offsets_of(counts), number[inputs[edges]], weights[edges], dense
        )
        leaves = leaves.take((is_leaf.cumsum() - 1)[order[is_leaf[order]]])
        in_use = np.flatnonzero(np.bincount(leaves.scopes().ravel()))
        variables = tuple(self.variables[v] for v in in_use)
        leaves = leaves.moved(self.variables, variables).compact()
        if labels is not None:
            labels = np.append(labels, "")[np.minimum(order, len(labels))]
        return Circuit(variables, leaves, graph, dict(known), labels=labels)


def _depths(
    root: int, kinds: Array, counts: Array, inputs: Array, groups: list[tuple[int, Dense]]
) -> tuple[Array, Array]:
    """Each unit's distance from the leaves, and whether the root uses it.

    A dense group acts as one extra node that takes its inputs and feeds its units, so it is kept or dropped whole.
    """
    size = len(kinds) + len(groups)
    parents, children = [ragged.owners(counts)], [inputs]
    for hub, (start, group) in enumerate(groups, len(kinds)):
        below = np.append(group.left, group.right)
        parents += [np.full(len(below), hub), start + np.arange(group.width)]
        children += [below, np.full(group.width, hub)]
    parent, child = np.concatenate(parents), np.concatenate(children)
    above, offsets = parent[np.argsort(child)], ragged.offsets_of(np.bincount(child, minlength=size))
    waiting, depths = np.bincount(parent, minlength=size), np.zeros(size, np.int64)
    levels: list[tuple[Array, Array, Array]] = []
    level = np.flatnonzero(waiting == 0)
    while len(level):
        depths[level] = len(levels) + 1
        fan_out, edges = ragged.select(offsets, level)
        levels.append((level, fan_out, above[edges]))
        ready, times = np.unique(levels[-1][2], return_counts=True)
        waiting[ready] -= times
        level = ready[waiting[ready] == 0]
    depths[: len(kinds)][kinds == LEAF] = 0
    used = np.arange(size) == root
    for level, fan_out, users in reversed(levels):
        used[level.repeat(fan_out)[used[users]]] = True
    for hub, (start, group) in enumerate(groups, len(kinds)):
        used[start : start + group.width] = used[hub]
    return depths[: len(kinds)], used[: len(kinds)]
