"""Numbers straight from a plan's dense layers: up for the mass, and down again for all marginals. No unit is made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pcli.arrays.bounded import EPS
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.networks import planning
from pcli.networks.gates import logs_of, without_gates
from pcli.networks.network import Factor, Network
from pcli.networks.planning import Plan
from pcli.networks.tables import ROWS, Logs, OutOfRange, Plain
from pcli.runtime.resources import require_memory

BLOCK_CELLS = (
    1 << 19
)  # of the largest table at a block of rows: 4 MiB. Less costs more in Python, and more misses the cache
MIN_BLOCK_ROWS = 64  # enough for numpy's innermost loop
MAX_BLOCK_CELLS = 1 << 25  # of all the tables at a block of rows: 256 MiB
BYTES_PER_KEPT_CELL = 8

T = TypeVar("T")
Arithmetic: TypeAlias = type[Plain] | type[Logs]


def _exactly(work: Callable[[Arithmetic], T]) -> T:
    try:
        return work(Plain)
    except OutOfRange:
        return work(Logs)


def _upward(plan: Plan, tables: list[Any], keep: bool) -> list[Any]:
    """Each node's table, from those of the items. A node above an item without one has none either."""
    tree = plan.tree
    for node, (left, right) in enumerate(tree.joins, tree.items):
        if tables[left] is None or tables[right] is None:
            tables.append(None)
            continue
        tables.append(tables[left].contracted(tables[right], tree.axes[node]))
        if not keep:
            tables[left] = tables[right] = None
    return tables


def _unobserved(plan: Plan) -> list[Factor]:
    """The ports' tables without evidence."""
    scopes = [tuple(plan.tree.axes[port]) for port in plan.network.ports]
    return [Factor(scope, np.zeros([plan.tree.sizes[axis] for axis in scope])) for scope in scopes]


def mass(network: Network, what: str) -> Real:
    """The sum over all states, of a network that carries no leaves and no signs."""
    plan = planning.for_tables(network, what)
    plan.require_tables(what)
    items = _unobserved(plan) + plan.pruned.factors
    log = float(_exactly(lambda kind: _upward(plan, [*map(kind.of, items)], keep=False)[-1]).logs.table)
    if log == -math.inf:
        return Real(log)
    # No term is negative, so each join adds to the drift only the rounding of its sum and of the logarithms' sizes.
    sizes = sum(float(np.abs(table).max(where=table > -np.inf, initial=0.0)) for _, table in items)
    terms = sum(cells // plan.tree.size(node) for node, cells in enumerate(plan.tree.cells, plan.tree.items))
    return Real(log).blurred(EPS * (terms + math.sqrt(len(items)) * (sizes + abs(log)) + sizes))


def without_hidden(network: Network, what: str) -> Network:
    """The same function with no hidden axes, so that its circuit is deterministic. That circuit must fit the limits."""
    network = without_gates(network)
    plan = planning.for_tables(network, what, first=[axis for axis in network.sizes if axis < 0])
    planning.require_circuits([plan], what)

    def largest_without_ports(kind: Arithmetic) -> tuple[Factor, ...]:
        tables = _upward(plan, [None] * len(network.ports) + [*map(kind.of, plan.pruned.factors)], keep=False)
        return tuple(table.logs for table in tables if table is not None)

    values = plan.pruned.values
    factors = []
    for scope, table in _exactly(largest_without_ports):
        # A hidden axis that only this table has is still in it.
        scope, table = Logs(Factor(scope, table)).contracted(Logs(Factor((), np.zeros(()))), network.ports).logs
        whole = np.full([network.sizes[axis] for axis in scope], -np.inf)
        whole[np.ix_(*(values[axis] for axis in scope))] = table
        factors.append(Factor(scope, whole))
    allowed = {axis: np.isin(np.arange(network.sizes[axis]), values[axis]) for axis in network.ports}
    return replace(network, factors=tuple(factors), allowed=allowed, deterministic=True)


class Marginals:
    """Of a network that carries no leaves and no signs. It is planned once, for about so many rows."""

    def __init__(self, network: Network, what: str, rows: int = 1) -> None:
        self.plan = plan = planning.for_tables(network, what, rows=rows)
        plan.require_tables(what)
        kept = sum(map(plan.tree.size, range(len(plan.tree.axes))))
        require_memory(BYTES_PER_KEPT_CELL * kept + planning.BYTES_PER_CELL * max(plan.tree.cells, default=0), what)
        wanted = max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(map(plan.tree.size, range(len(plan.tree.axes)))))
        self.block_rows = max(1, min(wanted, MAX_BLOCK_CELLS // kept))
        self._factors: dict[Arithmetic, list[Any]] = {}

    def __call__(self, rows: Array) -> tuple[Array, list[Array]]:
        """The (rows,) log masses, and for each variable its (rows, states) log probabilities.

        `rows` is (rows, variables), with states' positions and nan for a gap. A row of mass 0 gets no useful ones.
        """
        blocks = [self._block(rows[start : start + self.block_rows]) for start in range(0, len(rows), self.block_rows)]
        masses, marginals = zip(*blocks)
        return np.concatenate(masses), [np.concatenate(parts) for parts in zip(*marginals)]

    @quiet
    def _block(self, rows: Array) -> tuple[Array, list[Array]]:
        plan = self.plan
        ports = _unobserved(plan)
        for port in np.flatnonzero(~np.isnan(rows).all(axis=0)).tolist():
            agrees = (plan.pruned.values[port][:, None] == rows[:, port]) | np.isnan(rows[:, port])
            scope = ports[port].scope
            ports[port] = Factor((*scope, ROWS), logs_of(agrees if scope else agrees[0]))
        whole, joints = _exactly(lambda kind: self._up_and_down(kind, ports))
        marginals = []
        for port, joint in enumerate(joints):
            logs = np.full((len(rows), plan.network.sizes[port]), -np.inf)
            logs[:, plan.pruned.values[port]] = joint.spread((ROWS, port)) - whole.spread((ROWS, port))
            marginals.append(logs)
        return np.broadcast_to(whole.table, len(rows)), marginals

    def _up_and_down(self, kind: Arithmetic, ports: Sequence[Factor]) -> tuple[Factor, list[Factor]]:
        """The logs of the mass, and of each port's part of it."""
        tree = self.plan.tree
        if kind not in self._factors:
            self._factors[kind] = [*map(kind.of, self.plan.pruned.factors)]
        inside = _upward(self.plan, [*map(kind.of, ports), *self._factors[kind]], keep=True)
        has_ports = tree.has_any(len(ports))
        outside: dict[int, Any] = {len(inside) - 1: kind.of(Factor((), np.zeros(())))}  # the product of all the rest
        for node in reversed(range(tree.items, len(inside))):
            if has_ports[node]:
                above = outside.pop(node)
                left, right = tree.joins[node - tree.items]
                for child, sibling in ((left, right), (right, left)):
                    if has_ports[child]:
                        outside[child] = above.contracted(inside[sibling], tree.axes[child])
        joints = [outside[port].contracted(inside[port], (port,)).logs for port in range(len(ports))]
        return inside[-1].logs, joints
