"""Compiles a network of factors into a circuit, along an elimination order.

Each variable becomes one sum over its states for every assignment to its neighbours at the time it is eliminated.
The result is deterministic, and structured-decomposable on the elimination tree.
"""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import TooLarge
from pcli_formats.foreign.nodes import Nodes
from pcli_formats.record import PRODUCT, SUM, Array, ReadOptions, Record

MAX_SCOPE = 30  # a factor has an axis for each variable, and numpy 1 allows 32
EDGES_PER_TERM = 3  # into the sum, and into the term's product from an indicator and from one eliminated variable
_ROOT = -1  # the bucket of the factors without variables


class Factor(NamedTuple):
    """A log weight, or a unit, for each assignment to some variables."""

    scope: list[int]
    values: Array  # one axis for each variable of the scope


class Network(NamedTuple):
    sizes: list[int]  # how many states each variable has; the variables count from 0
    factors: list[Factor]  # of log weights

    def shape(self, scope: list[int]) -> list[int]:
        return [self.sizes[variable] for variable in scope]


class _Step(NamedTuple):
    variable: int
    context: list[int]  # its neighbours when it is eliminated


class _Cost(NamedTuple):
    """Of eliminating a variable next. The fields are compared in order."""

    new_links: float
    log_assignments: float  # to its neighbours
    variable: int


def compiled(network: Network, name: str, options: ReadOptions) -> Record:
    """Bucket elimination: a factor waits in the bucket of the first of its variables to go."""
    nodes = Nodes()
    nodes.sizes = dict(enumerate(network.sizes, 1))
    order = _elimination_order(network, name)
    _require_room(network, order, name, options)
    rank = {step.variable: at for at, step in enumerate(order)}

    def bucket(factor: Factor) -> int:
        return min(factor.scope, key=rank.__getitem__, default=_ROOT)

    logs: dict[int, list[Factor]] = defaultdict(list)
    units: dict[int, list[Factor]] = defaultdict(list)
    for factor in network.factors:
        logs[bucket(factor)].append(factor)
    for step in order:
        sums = _eliminate(nodes, network, step, logs[step.variable], units[step.variable])
        units[bucket(sums)].append(sums)
    components = nodes.draft.product([int(factor.values) for factor in units[_ROOT]])
    log_constant = float(sum(factor.values for factor in logs[_ROOT]))
    return nodes.record(nodes.draft.sum([components], [log_constant]))


def _require_room(network: Network, order: list[_Step], name: str, options: ReadOptions) -> None:
    edges = sum(EDGES_PER_TERM * math.prod(network.shape([*step.context, step.variable])) for step in order)
    limits = {"--max-edges": options.max_edges, "--max-memory": options.edges_in_memory}
    exceeded = {option: most for option, most in limits.items() if edges > most}
    if exceeded:
        allowed = " and ".join(f"{option} allows {most:,}" for option, most in exceeded.items())
        raise TooLarge(
            f"{name}: the network is too wide: its circuit needs about {edges:,} edges, and {allowed}. "
            f"Raise {' and '.join(exceeded)}."
        )


def _eliminate(nodes: Nodes, network: Network, step: _Step, logs: list[Factor], units: list[Factor]) -> Factor:
    """For each assignment to the context, a sum over the variable's states of indicator × units × weights."""
    scope = [*step.context, step.variable]
    size = network.sizes[step.variable]
    indicators = np.array([nodes.indicator(step.variable + 1, state) for state in range(size)])
    parts = [Factor([step.variable], indicators), *units]
    inputs = np.stack([_spread(part, scope, network) for part in parts], axis=1)  # (assignments, parts)
    terms = nodes.draft.block(PRODUCT, inputs) if units else inputs
    log_weights = np.zeros(terms.size)
    for factor in logs:
        log_weights += _spread(factor, scope, network)
    sums = nodes.draft.block(SUM, terms.reshape(-1, size), log_weights)
    return Factor(step.context, sums.reshape(network.shape(step.context)))


def _spread(factor: Factor, scope: list[int], network: Network) -> Array:
    """The factor's values (assignments,) over a larger scope, the last variable changing fastest."""
    axes = [factor.scope.index(variable) for variable in scope if variable in factor.scope]
    padded_shape = [network.sizes[variable] if variable in factor.scope else 1 for variable in scope]
    padded = factor.values.transpose(axes).reshape(padded_shape)
    return np.broadcast_to(padded, network.shape(scope)).ravel()


def _neighbours(network: Network) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = {variable: set() for variable in range(len(network.sizes))}
    for factor in network.factors:
        for variable in factor.scope:
            neighbours[variable] |= set(factor.scope) - {variable}
    return neighbours


def _elimination_order(network: Network, name: str) -> list[_Step]:
    """Greedily, the variable whose removal adds the fewest links."""
    sizes = network.sizes
    neighbours = _neighbours(network)

    def cost(variable: int) -> _Cost:
        around = neighbours[variable]
        links = math.inf
        if len(around) <= MAX_SCOPE:
            links = sum(len(around - neighbours[other]) - 1 for other in around)
        return _Cost(links, sum(math.log(sizes[other]) for other in around), variable)

    heap = sorted(map(cost, neighbours))
    order = []
    while heap:
        cheapest = heapq.heappop(heap)
        variable = cheapest.variable
        if variable not in neighbours:
            continue
        current = cost(variable)
        if current != cheapest:  # the entry is out of date
            heapq.heappush(heap, current)
            continue
        context = neighbours.pop(variable)
        if len(context) > MAX_SCOPE:
            raise TooLarge(
                f"{name}: the network is too wide: x{variable + 1} is tied to {len(context)} variables at once, "
                f"over the fixed limit of {MAX_SCOPE}."
            )
        order.append(_Step(variable, sorted(context)))
        for other in context:
            neighbours[other] = (neighbours[other] | context) - {other, variable}
        for other in context:
            heapq.heappush(heap, cost(other))
    return order
