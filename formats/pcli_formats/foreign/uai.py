"""Reads a `.uai` Bayesian or Markov network, and compiles it along an elimination order.

Each variable becomes one sum over its states for every assignment to its neighbours at the time it is eliminated.
The result is deterministic, and structured-decomposable on the elimination tree.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pcli_formats.errors import TooLarge
from pcli_formats.foreign.nodes import Nodes
from pcli_formats.record import PRODUCT, SUM, Array, ReadOptions, Record
from pcli_formats.text.words import Lines, Malformed, number, shown, whole

Table = tuple[list[int], Array]  # a scope, and an array with one axis for each of its variables


def read(text: str, name: str, options: ReadOptions) -> Record:
    lines, nodes = Lines(text, name), Nodes()
    with lines.located():
        sizes, factors = _parse(
            word for line in lines for word in line.partition("#")[0].split() if not line.startswith("c ")
        )
        nodes.states = dict(enumerate(sizes, 1))
        order, draft = _elimination_order(sizes, factors, options.max_edges), nodes.draft
        rank = {variable: step for step, (variable, _) in enumerate(order)}
        logs: dict[int, list[Table]] = defaultdict(list)
        children: dict[int, list[Table]] = defaultdict(list)
        for scope, table in factors:
            logs[min(scope, key=rank.__getitem__, default=-1)].append((scope, table))
        for variable, context in order:
            scope = [*context, variable]
            indicators = (
                [variable],
                np.array([nodes.indicator(variable + 1, state) for state in range(sizes[variable])]),
            )
            inputs = np.stack([_spread(table, scope, sizes) for table in [indicators, *children[variable]]], axis=1)
            terms = (draft.block(PRODUCT, inputs) if children[variable] else inputs).reshape(-1, sizes[variable])
            weights = sum((_spread(table, scope, sizes) for table in logs[variable]), np.zeros(terms.size))
            units = draft.block(SUM, terms, weights).reshape([sizes[v] for v in context])
            children[min(context, key=rank.__getitem__, default=-1)].append((context, units))
        whole_network = draft.product([int(units) for _, units in children[-1]])
        return nodes.record(draft.sum([whole_network], [float(sum(table for _, table in logs[-1]))]))


def _spread(table: Table, scope: list[int], sizes: list[int]) -> Array:
    """The table's entry for every assignment to a larger scope, the last variable changing fastest."""
    own, array = table
    ordered = array.transpose(sorted(range(len(own)), key=lambda axis: scope.index(own[axis])))
    return np.broadcast_to(
        ordered.reshape([sizes[v] if v in own else 1 for v in scope]), [sizes[v] for v in scope]
    ).ravel()


def _parse(words: Iterator[str]) -> tuple[list[int], list[Table]]:
    def take() -> str:
        if (word := next(words, None)) is None:
            raise Malformed("the file ends too early")
        return word

    take()
    sizes, scopes, factors = [whole(take(), 1) for _ in range(whole(take(), 1))], [], []
    for _ in range(whole(take())):
        scopes.append([whole(take()) for _ in range(whole(take()))])
        if len(set(scopes[-1])) < len(scopes[-1]) or max(scopes[-1], default=0) >= len(sizes) or len(scopes[-1]) > 30:
            raise Malformed(f"a factor's scope must be at most 30 distinct variables, from 0 to {len(sizes) - 1}")
    for scope in scopes:
        shape = [sizes[variable] for variable in scope]
        if whole(take()) != math.prod(shape):
            raise Malformed(f"this factor's table should have {math.prod(shape)} entries")
        if min(values := [number(take()) for _ in range(math.prod(shape))]) < 0:
            raise Malformed("a factor's entries cannot be negative")
        factors.append((scope, np.reshape([math.log(value) if value else -math.inf for value in values], shape)))
    for word in words:
        raise Malformed(f"{shown(word)} follows the last table")
    return sizes, factors


def _elimination_order(sizes: list[int], factors: list[Table], max_edges: int) -> list[tuple[int, list[int]]]:
    """Greedily, the variable whose removal adds the fewest links. Each comes with its neighbours at that time."""
    neighbours: dict[int, set[int]] = {variable: set() for variable in range(len(sizes))}
    for scope, _ in factors:
        for variable in scope:
            neighbours[variable] |= set(scope) - {variable}

    def cost(variable: int) -> tuple[float, float, int]:
        around = neighbours[variable]
        links = sum(len(around - neighbours[other]) - 1 for other in around) if len(around) <= 30 else math.inf
        return links, sum(math.log(sizes[other]) for other in around), variable

    heap, order, edges = sorted(map(cost, neighbours)), [], 0
    while heap:
        if (variable := (entry := heapq.heappop(heap))[2]) not in neighbours:
            continue
        if entry != (current := cost(variable)):
            heapq.heappush(heap, current)
            continue
        context = neighbours.pop(variable)
        edges += 3 * sizes[variable] * math.prod(sizes[other] for other in context)
        if edges > max_edges or len(context) > 30:
            raise TooLarge(
                f"the network is too wide: x{variable + 1} is tied to {len(context)} variables at once, which takes its "
                f"circuit over the limit of {max_edges:,} edges. Raise --max-edges and --max-memory"
            )
        order.append((variable, sorted(context)))
        for other in context:
            neighbours[other] = (neighbours[other] | context) - {other, variable}
        for other in context:
            heapq.heappush(heap, cost(other))
    return order
