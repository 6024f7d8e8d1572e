"""Sizes the deterministic learner, and lays its decision diagram out as a circuit on any vtree."""

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.circuit.vtree import Vtree
from pcli.learning.automaton import Level, learn_levels
from pcli.learning.cells import Cells
from pcli.learning.dataset import Dataset

PAIR_BUDGET = 2e6  # about how many pairs of edges a divergence between two models may have to walk


class _Paths(NamedTuple):
    """Weighted units, each for the rows that enter a subtree of the vtree in one state and leave it in another."""

    entry: Array
    exit: Array
    weight: Array
    unit: Array


def deterministic_circuit(
    data: Dataset, vtree: Vtree, states: int | None, rng: np.random.Generator
) -> tuple[Circuit, int]:
    """The circuit, and the most states that it has at any variable."""
    count, reals = len(data.variables), sum(not variable.states for variable in data.variables)
    per_real = 2 ** int(np.clip(np.log2(min(1.5 * data.rows**0.5, 1000 / max(1, reals))), 1, 8))
    cells, (vtree, order) = Cells(data, per_real), _larger_side_last(vtree, count)
    # Only a subtree on the left must list its exits as well as its entries, and a right-linear vtree has none.
    branching = sum(left >= count for left, _ in vtree)
    most = min((PAIR_BUDGET / sum(cells.sizes[v] for v in order[1:] or order)) ** 0.5, data.rows / 10)
    most = max(2, int(min(most, (4 * PAIR_BUDGET / count) ** (1 / 6)) if branching else most))
    levels = learn_levels(
        data, cells, order, [states] if states else sorted({1, *(max(2, most // part) for part in (16, 4, 2, 1))}), rng
    )

    builder = Builder(data.variables)
    paths = {level.variable: _paths(builder, cells, level) for level in levels}
    for node, (left, right) in enumerate(vtree, count):
        first = _summed(builder, paths.pop(left)) if left >= count else paths.pop(left)
        paths[node] = _joined(builder, first, _summed(builder, paths.pop(right)))
    return builder.finish(int(_summed(builder, *paths.values()).unit[0])), max(len(level.counts) for level in levels)


def _larger_side_last(vtree: Vtree, count: int) -> tuple[Vtree, list[int]]:
    """The vtree with each node's smaller child first, and its variables from left to right."""
    sizes, turned = [1] * count, []
    for children in vtree:
        left, right = sorted(children, key=lambda child: (sizes[child], child))
        turned.append((left, right))
        sizes.append(sizes[left] + sizes[right])
    order, stack = [], [len(sizes) - 1]
    while stack:
        if (node := stack.pop()) < count:
            order.append(node)
        else:
            stack += turned[node - count][::-1]
    return turned, order


def _paths(builder: Builder, cells: Cells, level: Level) -> _Paths:
    ranges, size = level.ranges.ravel(), level.ranges.shape[1]
    first, span = np.unique(ranges, return_index=True, return_counts=True)[1:]
    distinct, which = ragged.distinct_rows(np.c_[first % size, span])
    leaves = cells.leaves(builder, level.variable, first[distinct] % size, first[distinct] % size + span[distinct])
    return _Paths(first // size, level.next.ravel()[first], level.probabilities().ravel()[first] * span, leaves[which])


def _summed(builder: Builder, paths: _Paths) -> _Paths:
    """One path for each entry and exit."""
    first, which = ragged.distinct_rows(np.c_[paths.exit, paths.entry])
    order = np.argsort(which, kind="stable")
    sums = builder.units(SUM, np.bincount(which), paths.unit[order], Signed.of(paths.weight[order]))
    return _Paths(paths.entry[first], paths.exit[first], np.ones(len(first)), sums)


def _joined(builder: Builder, left: _Paths, right: _Paths) -> _Paths:
    """Every left path, continued by every right path that starts where it ends. `right` is sorted by entry."""
    counts, j = ragged.select(ragged.offsets_of(np.bincount(right.entry)), left.exit)
    i = ragged.owners(counts)
    inputs = np.c_[left.unit[i], right.unit[j]]
    first, which = ragged.distinct_rows(inputs)
    return _Paths(
        left.entry[i], right.exit[j], left.weight[i] * right.weight[j], builder.products(inputs[first])[which]
    )
