"""Sorts units that were given in any order: how deep each lies, and whether the output uses it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.dense import Dense
from pcli.circuit.graph import LEAF, Graph


class _Level(NamedTuple):
    """Nodes whose inputs all lie in earlier levels."""

    nodes: Array  # (nodes,)
    fan_out: Array  # (nodes,)
    users: Array  # (edges,): node after node, those that take it


def depths_and_use(graph: Graph, groups: Sequence[tuple[int, Dense]], root: int) -> tuple[Array, Array]:
    """Two (units,) arrays: each unit's distance from the leaves, and whether the root uses it.

    `groups` has each single dense group with its first unit. A group acts as one extra node, a hub, that takes its
    inputs and feeds its units, so it is kept or dropped whole.
    """
    units = len(graph)
    users = [graph.owners()]
    inputs = [graph.inputs]
    for hub, (start, group) in enumerate(groups, units):
        below = np.append(group.left, group.right)
        users += [np.full(len(below), hub), start + np.arange(group.width)]
        inputs += [below, np.full(group.width, hub)]
    nodes = units + len(groups)
    levels = _levels(np.concatenate(users), np.concatenate(inputs), nodes)

    depths = np.zeros(nodes, np.int64)
    for depth, level in enumerate(levels, 1):
        depths[level.nodes] = depth
    depths[:units][graph.kinds == LEAF] = 0  # below even a product without inputs

    used = np.arange(nodes) == root
    for level in reversed(levels):
        used[level.nodes.repeat(level.fan_out)[used[level.users]]] = True
    for hub, (start, group) in enumerate(groups, units):
        used[start : start + group.width] = used[hub]
    return depths[:units], used[:units]


def _levels(users: Array, inputs: Array, nodes: int) -> list[_Level]:
    """Kahn's topological sort, a level at a time, from the two ends of each of the (edges,)."""
    users_by_input = users[np.argsort(inputs)]
    offsets = ragged.offsets_of(np.bincount(inputs, minlength=nodes))
    waiting = np.bincount(users, minlength=nodes)  # inputs that are in no level yet
    levels = []
    ready = np.flatnonzero(waiting == 0)
    while len(ready):
        fan_out, edges = ragged.select(offsets, ready)
        level = _Level(ready, fan_out, users_by_input[edges])
        levels.append(level)
        reached, times = np.unique(level.users, return_counts=True)
        waiting[reached] -= times
        ready = reached[waiting[reached] == 0]
    return levels
