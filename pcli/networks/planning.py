"""Chooses the tree of a compilation, and refuses one that is too large before any work is done."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from pcli.circuit.vtree import NamedVtree
from pcli.leaves.variables import find, union
from pcli.networks import placing, trees
from pcli.networks.gates import without_gates
from pcli.networks.network import Factor, Network, Scope, Sizes
from pcli.networks.orders import MAX_WIDTH, best_order
from pcli.networks.pruning import Pruned, pruned
from pcli.networks.trees import Tree
from pcli.runtime.errors import OverLimit
from pcli.runtime.resources import max_edges, require_edges, require_memory

# What a visit of the search for an order costs, in cells of a table and of a circuit; measured, with a margin of 3.
TABLE_CELLS_PER_VISIT = 300
CIRCUIT_CELLS_PER_VISIT = 3
CELLS_PER_EDGE = 100  # that are summed as tables in the time that it takes to make and use an edge
BYTES_PER_CELL = 24  # of the largest clique: its terms, and the two tables as they are arranged for it
SMALL = 3_000_000  # edges, which compile in a second or two


class Plan(NamedTuple):
    """The tree's items are the network's ports and then its factors."""

    network: Network
    pruned: Pruned
    tree: Tree

    @property
    def edges(self) -> int:
        return self.tree.edges(len(self.network.ports))

    @property
    def vtree(self) -> NamedVtree:
        variables = self.network.variables
        numbers = [item if item < len(variables) else None for item in range(self.tree.items)]
        return NamedVtree(tuple(variable.name for variable in variables), trees.restricted(self.tree.joins, numbers))

    def require_tables(self, what: str) -> None:
        require_work(sum(self.tree.cells), what)
        require_memory(BYTES_PER_CELL * max(self.tree.cells, default=0), what)


def require_circuits(plans: Sequence[Plan], what: str) -> None:
    require_edges(sum(plan.edges for plan in plans), what)
    for plan in plans:
        plan.require_tables(what)


def require_work(cells: float, what: str) -> None:
    if cells > CELLS_PER_EDGE * max_edges():
        raise OverLimit(
            f"{what} needs tables of {cells:.3g} cells, over the limit of {CELLS_PER_EDGE} for each of "
            f"{max_edges():,} edges. Raise it with --max-edges."
        )


def _prepared(network: Network, vtree: NamedVtree | None = None) -> tuple[Network, Pruned]:
    """Without gates, and with a constant among its factors, so that even a lone port takes part in a join."""
    network = without_gates(network, vtree)
    network = replace(network, factors=(*network.factors, Factor((), np.zeros(()))))
    return network, pruned(network)


def _scopes(network: Network, factors: Sequence[Factor], sizes: Sizes) -> list[Scope]:
    return [(axis,) if sizes[axis] > 1 else () for axis in network.ports] + [factor.scope for factor in factors]


def _searched(scopes: list[Scope], sizes: Sizes, what: str, rows: int | None = None, first: Sequence[int] = ()) -> Tree:
    """For the tables at so many rows, or else for a circuit."""
    if rows is None:
        order = best_order(scopes, sizes, CIRCUIT_CELLS_PER_VISIT, max_edges(), set(first))
    else:
        order = best_order(scopes, sizes, TABLE_CELLS_PER_VISIT / rows, CELLS_PER_EDGE * max_edges(), set(first))
    if order.cells == math.inf:
        raise OverLimit(
            f"{what} is too wide: it ties {MAX_WIDTH} or more variables together in every order that was tried, which "
            "is over the fixed limit. No --max-edges or --max-memory would hold its tables."
        )
    return trees.along(scopes, sizes, order.axes)


def for_tables(network: Network, what: str, first: Sequence[int] = (), rows: int = 1) -> Plan:
    """The cheapest plan for summing the tables, for so many rows. The axes `first` go before the others."""
    network, rest = _prepared(network)
    sizes = rest.sizes
    tree = _searched(_scopes(network, rest.factors, sizes), sizes, what, rows, first)
    return Plan(network, rest, tree)


def is_small(network: Network) -> bool:
    return _by_structure(without_gates(network)) is not None


def _by_structure(network: Network) -> Tree | None:
    """A tree that the factors' scopes alone decide, if it is small."""
    scopes = _scopes(network, network.factors, network.sizes)
    order = best_order(scopes, network.sizes, CIRCUIT_CELLS_PER_VISIT, SMALL)
    if order.cells > SMALL:
        return None
    return trees.along(scopes, network.sizes, order.axes)


def by_itself(network: Network, what: str) -> Plan:
    """Small networks of one structure get one vtree whatever their numbers and evidence, so that they are compatible."""
    network, rest = _prepared(network)
    sizes = rest.sizes
    scopes = _scopes(network, rest.factors, sizes)
    if shape := _by_structure(network):
        plan = Plan(network, rest, Tree(scopes, sizes, shape.joins))
        if plan.edges <= max_edges():
            return plan
    return Plan(network, rest, _searched(scopes, sizes, what))


def on_vtree(network: Network, vtree: NamedVtree, what: str) -> Plan:
    """Either may have variables that the other lacks."""
    own = {variable.name for variable in network.variables}
    shared = [name for name in vtree.names if name in own]
    if len(shared) < 3:  # they have only one vtree
        return by_itself(network, what)
    number = {name: at for at, name in enumerate(shared)}
    joins = trees.restricted(vtree.joins, [number.get(name) for name in vtree.names])
    network, rest = _prepared(network, NamedVtree(tuple(shared), joins))
    sizes = rest.sizes
    scopes = _scopes(network, rest.factors, sizes)
    order = best_order(scopes, sizes, math.inf, 0)
    return Plan(network, rest, placing.on_vtree(scopes, sizes, joins, find(network.variables, shared), order.axes))


def together(networks: Sequence[Network], what: str) -> list[Plan]:
    """Plans on one vtree, which is that of the networks' product. That must be within reach too."""
    variables = union(*(network.variables for network in networks))
    prepared = [_prepared(network) for network in networks]
    # Items and axes of the product: a variable's states are one axis for all, and any other axis is a network's own.
    ports: list[dict[int, None]] = [{} for _ in variables]
    others: list[Scope] = []
    sizes: dict[int, int] = {}
    unused = count(-1, -1)
    items = []  # for each network, the product's item for each of its own
    for network, rest in prepared:
        target = find(variables, [variable.name for variable in network.variables])
        axes = dict(zip(rest.values, unused))
        axes |= {at: to for at, to in enumerate(target) if at not in network.carried}
        for axis, size in rest.sizes.items():
            sizes[axes[axis]] = max(size, sizes.get(axes[axis], 1))
        scopes = [tuple(map(axes.__getitem__, scope)) for scope in _scopes(network, rest.factors, rest.sizes)]
        for to, scope in zip(target, scopes):
            ports[to] |= dict.fromkeys(scope)
        first = len(variables) + len(others)
        others += scopes[len(target) :]
        items.append([*target, *range(first, len(variables) + len(others))])
    whole = _searched([*map(tuple, ports), *others], sizes, what)
    require_work(sum(whole.cells), what)

    plans = []
    for (network, rest), own in zip(prepared, items):
        number = {item: at for at, item in enumerate(own)}
        joins = trees.restricted(whole.joins, [number.get(item) for item in range(whole.items)])
        plans.append(Plan(network, rest, Tree(_scopes(network, rest.factors, rest.sizes), rest.sizes, joins)))
    return plans
