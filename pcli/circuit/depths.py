"""Sorts units that were given in any order: how deep each lies, and whether the output uses it."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.dense import Dense
from pcli.circuit.graph import LEAF, Graph


def depths_and_use(graph: Graph, dense: Sequence[tuple[int, Dense]], root: int) -> tuple[Array, Array]:
    """Two (units,) arrays: each unit's distance from the leaves, and whether the root uses it.

    `dense` has each batch of dense groups with its first unit. A group acts as one extra node, a hub, that takes its
    inputs and feeds its units, so it is kept or dropped whole.
    """
    units = len(graph)
    offsets = graph.offsets
    inputs = graph.inputs
    members = hubs = np.zeros(0, np.int64)
    if dense:
        members, hubs = _hubs(dense, units)
        offsets, inputs = _with_hubs(graph, dense, members, hubs)
    levels, used = _levels(offsets, inputs, root)
    used[members] = used[hubs]

    depths = np.ones(len(used), np.int64)
    for level in reversed(levels):
        counts, below = _inputs_of(offsets, inputs, level)
        depths[level] = 1 + np.maximum.reduceat(depths[below], counts.cumsum() - counts)
    depths[:units][graph.kinds == LEAF] = 0  # below even a product without inputs
    return depths[:units], used[:units]


def _hubs(dense: Sequence[tuple[int, Dense]], first_hub: int) -> tuple[Array, Array]:
    """The (dense sums,), and the hub of each."""
    members = np.concatenate([start + np.arange(len(groups) * groups.width) for start, groups in dense])
    widths = np.concatenate([np.full(len(groups), groups.width) for _, groups in dense])
    return members, first_hub + ragged.owners(widths)


def _with_hubs(graph: Graph, dense: Sequence[tuple[int, Dense]], members: Array, hubs: Array) -> tuple[Array, Array]:
    """The (nodes + 1,) offsets and (edges,) inputs of the units and then the hubs. The last two are those of `_hubs`."""
    sides = [np.hstack([groups.left, groups.right]) for _, groups in dense]  # each (groups, inputs)
    counts = np.concatenate([graph.fan_in(), *(np.full(len(own), own.shape[1]) for own in sides)])
    counts[members] = 1
    of_units = np.insert(graph.inputs, graph.offsets[members], hubs)
    return ragged.offsets_of(counts), np.concatenate([of_units, *(own.ravel() for own in sides)])


def _levels(offsets: Array, inputs: Array, root: int) -> tuple[list[Array], Array]:
    """The nodes that have inputs, as (nodes,) levels from the top; and a flag for each of all that the root uses.

    This is Kahn's topological sort. Downwards it follows the edges as they are stored, and so never sorts them.
    """
    nodes = len(offsets) - 1
    has_inputs = offsets[1:] > offsets[:-1]
    waiting = np.bincount(inputs, minlength=nodes)  # users that are in no level yet
    used = np.arange(nodes) == root
    last_edge = np.empty(nodes, np.int64)  # of a level, into each node that it makes ready
    levels = []
    level = np.flatnonzero((waiting == 0) & has_inputs)
    while len(level):
        levels.append(level)
        counts, below = _inputs_of(offsets, inputs, level)
        is_used = used[level]
        used[below if is_used.all() else below[is_used.repeat(counts)]] = True
        np.subtract.at(waiting, below, 1)
        ready = below[waiting[below] == 0]  # once for each edge
        edges = np.arange(len(ready))
        last_edge[ready] = edges
        ready = ready[last_edge[ready] == edges]
        level = np.sort(ready[has_inputs[ready]])
    return levels, used


def _inputs_of(offsets: Array, inputs: Array, nodes: Array) -> tuple[Array, Array]:
    """How many inputs each of some increasing (nodes,) has, and those (edges,) inputs."""
    starts = offsets[nodes]
    stops = offsets[nodes + 1]
    counts = stops - starts
    if stops[-1] - starts[0] == counts.sum():  # they lie side by side
        return counts, inputs[starts[0] : stops[-1]]
    return counts, inputs[ragged.ranges(starts, counts)]
