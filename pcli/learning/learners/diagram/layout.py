"""Lays a decision diagram out as a circuit, on any vtree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.graph import SUM
from pcli.circuit.vtree import Vtree
from pcli.learning.learners.cells import Cells, label_leaves
from pcli.learning.learners.diagram.level import Level
from pcli.leaves.variables import Variables

LEAST_SAVING = 8  # in leaves, for which labels share them: two models' shared leaves meet in more pairs than indicators


class _Paths(NamedTuple):
    """Weighted units, each for the rows that enter a subtree of the vtree in one state and leave it in another."""

    entry: Array  # (paths,)
    exit: Array  # (paths,)
    weight: Array  # (paths,)
    unit: Array  # (paths,)


def larger_side_last(vtree: Vtree, variables: Variables) -> Vtree:
    """The vtree with each node's smaller child first. A subtree on the left costs the most units."""
    sizes = [1] * len(variables)
    markers = {at for at, variable in enumerate(variables) if variable.marks is not None}
    turned = []
    for children in vtree:
        left, right = sorted(children, key=lambda child: (sizes[child], child not in markers, child))
        turned.append((left, right))
        sizes.append(sizes[left] + sizes[right])
    return turned


def left_to_right(vtree: Vtree) -> list[int]:
    """The variables in the order in which a diagram on this vtree reads them."""
    count = len(vtree) + 1
    root = count + len(vtree) - 1
    order = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node < count:
            order.append(node)
        else:
            waiting.extend(reversed(vtree[node - count]))
    return order


def as_circuit(levels: Sequence[Level], cells: Cells, vtree: Vtree) -> Circuit:
    """The levels must read the vtree's variables from left to right."""
    count = len(levels)
    builder = Builder(cells.variables)
    paths = {level.variable: _of_level(builder, cells, level) for level in levels}
    for node, (left, right) in enumerate(vtree, count):
        first = paths.pop(left)
        if left >= count:
            first = _summed(builder, first)
        second = _summed(builder, paths.pop(right))
        paths[node] = _joined(builder, first, second)
    (whole,) = paths.values()
    return builder.finish(int(_summed(builder, whole).unit[0]), {"deterministic": YES})


def _of_level(builder: Builder, cells: Cells, level: Level) -> _Paths:
    """One path for each range. Ranges over the same cells share a leaf."""
    if cells.has_many_labels(level.variable) and LEAST_SAVING * level.states * level.next_states <= len(level.masses):
        return _of_labels(builder, level)
    _, first, span = np.unique(level.ranges.ravel(), return_index=True, return_counts=True)
    state, start = np.divmod(first, len(level.masses))
    distinct, which = ragged.distinct_rows(np.c_[start, span])
    leaves = cells.leaves(builder, level.variable, start[distinct], start[distinct] + span[distinct])
    return _Paths(state, level.next[state, start], level.range_probabilities, leaves[which])


def _of_labels(builder: Builder, level: Level) -> _Paths:
    """One path for each state and next state, with one leaf for all the labels that lead from the one to the other."""
    moves = np.unique(np.arange(level.states)[:, None] * level.next_states + level.next)
    entry, exit = np.divmod(moves, level.next_states)
    probabilities = level.probabilities()[entry] * (level.next[entry] == exit[:, None])  # (paths, labels)
    leaves, weights = label_leaves(builder, level.variable, probabilities)
    return _Paths(entry, exit, weights, leaves)


def _summed(builder: Builder, paths: _Paths) -> _Paths:
    """One path for each entry and exit."""
    first, which = ragged.distinct_rows(np.c_[paths.exit, paths.entry])
    order = np.argsort(which, kind="stable")
    sums = builder.units(SUM, np.bincount(which), paths.unit[order], Signed.of(paths.weight[order]))
    return _Paths(paths.entry[first], paths.exit[first], np.ones(len(first)), sums)


def _joined(builder: Builder, left: _Paths, right: _Paths) -> _Paths:
    """Every left path, continued by every right path that starts where it ends. `right` is sorted by entry."""
    by_entry = ragged.offsets_of(np.bincount(right.entry))
    continuations, of_right = ragged.select(by_entry, left.exit)
    of_left = ragged.owners(continuations)
    inputs = np.c_[left.unit[of_left], right.unit[of_right]]
    distinct, which = ragged.distinct_rows(inputs)
    return _Paths(
        entry=left.entry[of_left],
        exit=right.exit[of_right],
        weight=left.weight[of_left] * right.weight[of_right],
        unit=builder.products(inputs[distinct])[which],
    )
