"""The plan of a compilation: a binary tree that joins a network's ports and factors, with the size of every step.

An axis is summed out at the lowest join that has all its occurrences below it. The tree's ports alone are the vtree.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pcli.circuit.vtree import Vtree
from pcli.networks.network import Scope, Sizes


class Tree:
    """Nodes are numbered as a vtree's: first the items, which have these scopes, and then the joins."""

    def __init__(self, scopes: Sequence[Scope], sizes: Sizes, joins: Vtree | None = None) -> None:
        self.sizes = sizes
        self.items = len(scopes)
        self.joins: Vtree = []
        self.cells: list[int] = []  # of each join's clique
        self.sums: list[bool] = []  # whether each join sums an axis out
        self._occurrences = Counter(axis for scope in scopes for axis in scope)
        # For each node, the axes of its table, and how often each occurs below it.
        self.axes = [dict.fromkeys(scope, 1) for scope in scopes]
        for left, right in joins or ():
            self.join(left, right)

    def size(self, node: int) -> int:
        """The cells of its table."""
        return math.prod(map(self.sizes.__getitem__, self.axes[node]))

    def join(self, left: int, right: int) -> int:
        clique = self.axes[left].copy()
        for axis, count in self.axes[right].items():
            clique[axis] = clique.get(axis, 0) + count
        kept = {axis: count for axis, count in clique.items() if count < self._occurrences[axis]}
        self.joins.append((left, right))
        self.cells.append(math.prod(map(self.sizes.__getitem__, clique)))
        self.sums.append(len(kept) < len(clique))
        self.axes.append(kept)
        return len(self.axes) - 1

    def eliminate(self, nodes: Sequence[int], rank: Mapping[int, int]) -> int:
        """Join some nodes into one. The axes that only they have go by their rank, as in bucket elimination."""
        found: dict[int, int] = defaultdict(int)
        for node in nodes:
            for axis, count in self.axes[node].items():
                found[axis] += count
        own = {axis: rank[axis] for axis, count in found.items() if count == self._occurrences[axis]}
        buckets: dict[float, list[int]] = defaultdict(list)

        def put(node: int, after: float) -> None:
            ranks = [own[axis] for axis in self.axes[node] if axis in own and own[axis] > after]
            buckets[min(ranks, default=math.inf)].append(node)

        for node in nodes:
            put(node, -1)
        for place in sorted(own.values()):
            if place in buckets:
                put(self._smallest_first(buckets.pop(place)), place)
        return self._smallest_first(buckets[math.inf])

    def _smallest_first(self, nodes: list[int]) -> int:
        """So the whole clique is spanned only by the last join, and many tables of one size give a balanced tree."""
        if len(nodes) == 2:
            return self.join(*nodes)
        heap = sorted((self.size(node), node) for node in nodes)
        while len(heap) > 1:
            node = self.join(heapq.heappop(heap)[1], heapq.heappop(heap)[1])
            heapq.heappush(heap, (self.size(node), node))
        return heap[0][1]

    def has_any(self, first_items: int) -> list[bool]:
        """For each node, whether one of the first so many items lies below it."""
        flags = [item < first_items for item in range(self.items)]
        for left, right in self.joins:
            flags.append(flags[left] or flags[right])
        return flags

    def edges(self, ports: int) -> int:
        """At most so many are in its circuit, if its first items are so many ports. Zeros make them fewer."""
        has_units = self.has_any(ports)
        return sum(
            cells * (2 * (has_units[left] and has_units[right]) + sums)
            for (left, right), cells, sums in zip(self.joins, self.cells, self.sums)
            if has_units[left] or has_units[right]
        )


def along(scopes: Sequence[Scope], sizes: Sizes, order: Sequence[int]) -> Tree:
    tree = Tree(scopes, sizes)
    tree.eliminate(range(tree.items), {axis: place for place, axis in enumerate(order)})
    return tree


def restricted(joins: Vtree, numbers: Sequence[int | None]) -> Vtree:
    """A binary tree without some of its items. `numbers` has each item's new number, from 0 up, or None if it goes."""
    nodes = list(numbers)
    items = sum(number is not None for number in numbers)
    kept: Vtree = []
    for left, right in joins:
        a = nodes[left]
        b = nodes[right]
        if a is None or b is None:
            nodes.append(b if a is None else a)
        else:
            nodes.append(items + len(kept))
            kept.append((a, b))
    return kept
