"""Searches for an order in which to sum the axes out. Its cost is the cells of its cliques."""

import heapq
import math
import random
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from pcli.networks.network import Scope, Sizes

MAX_WIDTH = 40  # axes in a clique: no memory holds 2⁴⁰ cells
MAX_TRIES = 60  # a judgement: random ties seldom find a better order after so many
MAX_VISITS = 3_000_000  # of neighbours, in all tries but the first: a second or two
LUCK = 100  # a judgement: the most by which other ties make an order cheaper than the best of the first three

Links: TypeAlias = dict[int, set[int]]  # each axis's neighbours


class Order(NamedTuple):
    axes: list[int]
    cells: float  # infinite if the search gave up


def best_order(
    scopes: Sequence[Scope], sizes: Sizes, cells_per_visit: float, wanted: float, first: Collection[int] = ()
) -> Order:
    """The best of several tries, in which the axes `first` go before the others.

    A visit to a neighbour is worth so many cells, and the search ends once it has cost as much as its result will.
    It ends early too if it is far from the cells that are `wanted`.
    """
    links: Links = {axis: set() for axis in sorted({axis for scope in scopes for axis in scope})}
    for scope in scopes:
        for axis in scope:
            links[axis].update(scope)
    for axis, around in links.items():
        around.remove(axis)

    best = Order(list(links), math.inf)
    visits = 0
    for number, attempt in enumerate(_attempts(links, first)):
        graph = _Elimination(links, sizes, best.cells)
        attempt(graph)
        if not graph.links:
            best = Order(graph.order, graph.cells)
        visits += graph.visits
        if visits * cells_per_visit > best.cells or (
            number >= 2 and (visits > MAX_VISITS or best.cells > LUCK * wanted)
        ):
            break
    return best


class _Elimination:
    """A graph whose axes are removed one by one, until they are gone or the order is known to be no good."""

    def __init__(self, links: Links, sizes: Sizes, bound: float) -> None:
        self.links = {axis: set(around) for axis, around in links.items()}
        self.sizes = sizes
        self.bound = bound
        self.order: list[int] = []
        self.cells = 0.0
        self.visits = 0

    def clique(self, axis: int) -> float:
        around = self.links[axis]
        return (
            self.sizes[axis] * math.prod(map(self.sizes.__getitem__, around)) if len(around) < MAX_WIDTH else math.inf
        )

    def fill(self, axis: int) -> float:
        """How many links its removal adds, each counted from both ends."""
        links = self.links
        around = links[axis]
        if len(around) >= MAX_WIDTH:
            return math.inf
        self.visits += len(around) + 1
        return sum([len(around - links[other]) for other in around]) - len(around)

    def remove(self, axis: int) -> set[int] | None:
        """The axes whose fill may have changed, or None if it is too costly."""
        self.cells += self.clique(axis)
        if self.cells >= self.bound:
            return None
        links = self.links
        around = links.pop(axis)
        touched = set(around)
        for other in around:
            own = links[other]
            own.remove(axis)
            for new in around - own:
                if new > other:
                    touched |= own & links[new]
        for other in around:
            links[other] |= around
            links[other].remove(other)
        self.order.append(axis)
        self.visits += len(around) + 1
        return touched


def _attempts(links: Links, first: Collection[int]) -> Iterator[Callable[[_Elimination], None]]:
    def staged(axes: Sequence[int]) -> list[int]:
        return sorted(axes, key=lambda axis: axis not in first)

    yield partial(_greedy, first=first, noise=dict.fromkeys(links, 0.0), by_size=False)
    yield partial(_follow, axes=staged(list(links)))  # the file's own order, which suits grids and time series
    yield partial(_follow, axes=staged(_sweep(links)))
    for seed in range(MAX_TRIES):
        rng = random.Random(seed)
        yield partial(_greedy, first=first, noise={axis: rng.random() for axis in links}, by_size=seed % 2 == 0)


def _greedy(graph: _Elimination, first: Collection[int], noise: dict[int, float], by_size: bool) -> None:
    """Always the axis that adds the fewest links, or if `by_size` the fewest times the logarithm of its clique."""

    def cost(axis: int) -> tuple[bool, float, float, int]:
        fill = graph.fill(axis) * (1 + noise[axis] / 2)
        clique = graph.clique(axis)
        return axis not in first, fill * math.log(clique + 1) if by_size else fill, clique, axis

    costs = {axis: cost(axis) for axis in graph.links}
    heap = sorted(costs.values())
    while costs:
        cheapest = heapq.heappop(heap)
        axis = cheapest[-1]
        if costs.get(axis) is not cheapest:  # the entry is out of date
            continue
        touched = graph.remove(axis)
        if touched is None:
            return
        del costs[axis]
        for other in touched:
            costs[other] = cost(other)
            heapq.heappush(heap, costs[other])


def _follow(graph: _Elimination, axes: Sequence[int]) -> None:
    for axis in axes:
        if graph.remove(axis) is None:
            return


def _sweep(links: Links) -> list[int]:
    """Each component by the distance from one of its ends, so that a single front moves through it."""

    def breadth_first(start: int) -> list[int]:
        queue = [start]
        seen = {start}
        for axis in queue:
            queue += sorted(links[axis] - seen)
            seen |= links[axis]
        return queue

    order: dict[int, None] = {}
    for axis in links:
        if axis not in order:
            far_end = breadth_first(axis)[-1]
            order |= dict.fromkeys(reversed(breadth_first(far_end)))
    return list(order)
