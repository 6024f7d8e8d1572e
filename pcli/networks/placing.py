"""Hangs a network's factors on the nodes of a given vtree, so that few axes have to be carried along any branch."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import Vtree
from pcli.networks.network import Scope, Sizes
from pcli.networks.trees import Tree

MAX_SWEEPS = 8  # a judgement: nearly all of the gain comes in the first three
HOPELESS = math.log(1e18)  # a table so large is beyond what further sweeps can mend
MAX_LOG_SIZE = 500.0  # larger tables count as this, so that their sum stays a float


class Branches:
    """A vtree's nodes, each with the run of places that it and those below it have in a depth-first listing."""

    def __init__(self, vtree: Vtree) -> None:
        leaves = len(vtree) + 1
        counts = [1] * leaves
        for left, right in vtree:
            counts.append(counts[left] + counts[right] + 1)
        start = [0] * len(counts)
        for node in reversed(range(leaves, len(counts))):
            left, right = vtree[node - leaves]
            start[left] = start[node] + 1
            start[right] = start[left] + counts[left]
        self.start = np.array(start)  # (nodes,): its own place
        self.stop = self.start + counts

    def count_below(self, nodes: Sequence[int]) -> Array:
        """(nodes,): how many of some nodes, which may repeat, are at or below each."""
        places = np.sort(self.start[nodes])
        return places.searchsorted(self.stop) - places.searchsorted(self.start)

    def sum_above(self, values: Array) -> Array:
        """From (nodes,) to (nodes,): the sum over each node and those above it."""
        places = len(values) + 1
        steps = np.bincount(self.start, values, places) - np.bincount(self.stop, values, places)
        return steps.cumsum()[self.start]


def on_vtree(scopes: Sequence[Scope], sizes: Sizes, vtree: Vtree, pinned: Sequence[int], order: Sequence[int]) -> Tree:
    """A tree in which the items `pinned` are joined as the vtree's leaves are. `order` serves within each node."""
    rank = {axis: place for place, axis in enumerate(order)}
    fixed = {item: leaf for leaf, item in enumerate(pinned)}
    free = [item for item in range(len(scopes)) if item not in fixed]
    # Moving one item at a time can get stuck, so the items come in two orders.
    by_rank = sorted(free, key=lambda item: min(map(rank.__getitem__, scopes[item]), default=0))
    trees = []
    for sequence in (by_rank, free):
        search = _Search(scopes, sizes, Branches(vtree), fixed)
        search.settle(sequence)
        trees.append(_joined(Tree(scopes, sizes), vtree, search.homes, rank))
    return min(trees, key=lambda tree: sum(tree.cells))


def _joined(tree: Tree, vtree: Vtree, homes: Mapping[int, int], rank: Mapping[int, int]) -> Tree:
    leaves = len(vtree) + 1
    parts: list[list[int]] = [[] for _ in range(leaves + len(vtree))]
    for item, home in homes.items():
        parts[home].append(item)
    results: list[int] = []
    for node, items in enumerate(parts):
        below = [results[child] for child in vtree[node - leaves]] if node >= leaves else []
        results.append(tree.eliminate(items + below, rank))
    return tree


class _Search:
    """Puts one item after another where the tables on all the branches are smallest, given where the others are."""

    def __init__(self, scopes: Sequence[Scope], sizes: Sizes, branches: Branches, fixed: Mapping[int, int]) -> None:
        self.scopes = scopes
        self.sizes = sizes
        self.branches = branches
        self.homes = dict(fixed)
        self.places: dict[int, list[int]] = defaultdict(list)  # for each axis, the homes of the items that have it
        for item, home in fixed.items():
            for axis in scopes[item]:
                self.places[axis].append(home)
        self.log_sizes = np.zeros(len(branches.start))  # (nodes,): of the table that each hands up

    def settle(self, items: Sequence[int]) -> None:
        for sweep in range(MAX_SWEEPS):
            moved = [self._place(item) for item in (items[::-1] if sweep % 2 else items)]
            if not any(moved) or (sweep and self.log_sizes.max() > HOPELESS):
                break

    def _place(self, item: int) -> bool:
        """Whether it has moved."""
        branches = self.branches
        old = self.homes.get(item)
        # What the item's axes add to each node's table, if the item is at or below that node, and if it is not.
        if_below = np.zeros_like(self.log_sizes)
        if_elsewhere = np.zeros_like(self.log_sizes)
        for axis in self.scopes[item]:
            others = self.places[axis]
            if old is not None:
                others.remove(old)
            if others:
                inside = branches.count_below(others)
                if_below += math.log(self.sizes[axis]) * (inside < len(others))
                if_elsewhere += math.log(self.sizes[axis]) * (inside > 0)
                if old is None:
                    self.log_sizes -= math.log(self.sizes[axis]) * ((inside > 0) & (inside < len(others)))
        if old is not None:
            self.log_sizes -= np.where(branches.count_below([old]), if_below, if_elsewhere)

        below, elsewhere = np.exp(np.minimum(self.log_sizes + np.stack([if_below, if_elsewhere]), MAX_LOG_SIZE))
        new = int(branches.sum_above(below - elsewhere).argmin())  # of equal ones, the lowest
        self.homes[item] = new
        for axis in self.scopes[item]:
            self.places[axis].append(new)
        self.log_sizes += np.where(branches.count_below([new]), if_below, if_elsewhere)
        return new != old
