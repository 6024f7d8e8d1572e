"""Writes a plan's dense layers out as a circuit, for work that needs single units. Terms that are zero are left out."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import SUM
from pcli.leaves.categorical import BYTES_PER_ENTRY, CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.networks.gates import logs_of
from pcli.networks.network import Factor, Network
from pcli.networks.planning import Plan
from pcli.networks.tables import Logs
from pcli.runtime.resources import require_memory

ZERO = -1  # in place of a unit
_ONE = Factor((), np.zeros(()))


def properties(network: Network) -> dict[str, Verdict]:
    """What is known of every circuit that a network is compiled to."""
    names = ["smooth", "decomposable", "structured_decomposable"]
    if network.deterministic:  # two terms of a sum at one row would be two values of the hidden axes
        names.append("deterministic")
    if not network.signs and not any(leaves.signed for leaves in network.carried.values()):
        names.append("non_negative")
    return dict.fromkeys(names, YES)


def circuit_of(plan: Plan, source: str) -> Circuit:
    writer = _Writer(plan)
    ports = [writer.port(axis) for axis in plan.network.ports]
    parts = dict(enumerate(ports + [_Part(factor) for factor in plan.pruned.factors]))
    for node, (left, right) in enumerate(plan.tree.joins, plan.tree.items):
        parts[node] = writer.summed(writer.product(parts.pop(left), parts.pop(right)), plan.tree.axes[node])
    (whole,) = parts.values()
    return replace(writer.builder.finish(writer.output(whole), properties(plan.network)), source=source)


class _Part(NamedTuple):
    """For each value of some axes, a weight times a unit. A weight waits here until a sum can take it."""

    logs: Factor
    units: Factor | None = None
    states: int | None = None  # a variable whose indicators stand in for `units`, and are not made until needed


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self.network = plan.network
        self.values = plan.pruned.values
        self.builder = Builder(plan.network.variables)
        # Logic gives the same unit at many values of the axes, and weights hardly ever do.
        self.is_logic = all(((table == 0) | (table == -np.inf)).all() for _, table in plan.pruned.factors)

    def port(self, axis: int) -> _Part:
        values = self.values[axis]
        if axis in self.network.carried:
            units = self.builder.leaves(self.network.carried[axis].take(values))
        elif axis < 0:
            one = self.builder.products(np.zeros((1, 0), np.int64))
            units = self.builder.sums(one.repeat(len(values))[:, None], Signed.of(1 - 2 * values)[:, None])
        else:
            return _Part(self._along(axis, np.zeros(len(values))), states=axis)
        return _Part(_ONE, self._along(axis, units))

    def _along(self, axis: int, table: Array) -> Factor:
        """From (values,). An axis with one value is in no scope."""
        return Factor((axis,), table) if len(table) > 1 else Factor((), table.reshape(()))

    def _units(self, part: _Part) -> Factor | None:
        if part.states is None:
            return part.units
        count = len(self.values[part.states])
        require_memory(BYTES_PER_ENTRY * count**2, f"the indicators of {self.network.variables[part.states].name}")
        return self._along(part.states, self._leaves(part.states, logs_of(np.eye(count, dtype=bool))))

    def _leaves(self, variable: int, logs: Array) -> Array:
        """(leaves,) from their (leaves, values) logs at the states that are left."""
        entries = np.full((len(logs), self.network.sizes[variable]), -np.inf)
        entries[:, self.values[variable]] = logs
        return self.builder.leaves(Leaves.of(CategoricalLeaves.of(variable, Signed.exp(entries))))

    def product(self, a: _Part, b: _Part) -> _Part:
        logs = Logs(a.logs).contracted(Logs(b.logs), a.logs.scope + b.logs.scope).logs
        for numbers, other in ((a, b), (b, a)):
            if numbers.units is None and numbers.states is None:
                return other._replace(logs=logs)
        left = self._units(a)
        right = self._units(b)
        assert left is not None and right is not None
        scope = tuple(dict.fromkeys(left.scope + right.scope))
        pairs = np.stack(np.broadcast_arrays(left.spread(scope), right.spread(scope)), axis=-1)
        alive = (pairs[..., 0] != ZERO) & (pairs[..., 1] != ZERO)
        if set(logs.scope) <= set(scope):
            alive = alive & (logs.spread(scope) > -np.inf)
        units = np.full(alive.shape, ZERO)
        distinct, which = self._distinct(pairs[alive])
        units[alive] = self.builder.products(pairs[alive][distinct])[which]
        return _Part(logs, Factor(scope, units))

    def summed(self, part: _Part, kept: Collection[int]) -> _Part:
        """With all other axes summed out."""
        scope = dict.fromkeys((part.units or _ONE).scope + part.logs.scope)
        outer = tuple(axis for axis in scope if axis in kept)
        inner = tuple(axis for axis in scope if axis not in kept)
        if not inner:
            return part
        if part.units is None and part.states not in inner:  # indicators that stay take no part in the sum
            return part._replace(logs=Logs(part.logs).contracted(Logs(_ONE), kept).logs)
        shape = [len(self.values[axis]) for axis in outer + inner]
        sums = math.prod(shape[: len(outer)])

        def matrix(factor: Factor) -> Array:
            """(sums, terms)"""
            return np.broadcast_to(factor.spread(outer + inner), shape).reshape(sums, -1)

        if part.units is not None:
            units, logs = self._sums(matrix(part.units), matrix(part.logs))
            logs_over = Factor(outer, logs.reshape(shape[: len(outer)])) if logs.any() else _ONE
            return _Part(logs_over, Factor(outer, units.reshape(shape[: len(outer)])))
        assert part.states is not None
        tables = Logs(part.logs).contracted(Logs(_ONE), (*outer, part.states)).logs.spread((*outer, part.states))
        units = self._tables(part.states, tables.reshape(sums, -1))
        return _Part(_ONE, Factor(outer, units.reshape(shape[: len(outer)])))

    def _tables(self, variable: int, logs: Array) -> Array:
        """A sum over a variable's indicators is one leaf: (leaves,) from (leaves, values)."""
        alive = (logs > -np.inf).any(axis=1)
        distinct, which = self._distinct(logs[alive])
        units = np.full(len(logs), ZERO)
        units[alive] = self._leaves(variable, logs[alive][distinct])[which]
        return units

    def _sums(self, terms: Array, logs: Array) -> tuple[Array, Array]:
        """From (sums, terms) units and log weights, the (sums,) units, and the weights that still wait."""
        alive = (terms != ZERO) & (logs > -np.inf)
        counts = alive.sum(axis=1)
        units = np.full(len(terms), ZERO)
        waiting = np.zeros(len(terms))
        lone, term = np.nonzero(alive & (counts == 1)[:, None])  # a sum of one term is that term
        units[lone] = terms[lone, term]
        waiting[lone] = logs[lone, term]

        several = np.flatnonzero(counts > 1)
        distinct: Index = slice(None)
        which: Index = slice(None)
        if self.is_logic and not logs[alive].any():
            distinct, which = self._distinct(np.sort(np.where(alive, terms, ZERO)[several], axis=1))
        made = several[distinct]
        own = alive[made]
        units[several] = self.builder.units(SUM, counts[made], terms[made][own], Signed.exp(logs[made][own]))[which]
        return units, waiting

    def _distinct(self, rows: Array) -> tuple[Index, Index]:
        """Which rows of a matrix to make units of, and which of those units each row has."""
        return ragged.distinct_rows(rows) if self.is_logic else (slice(None), slice(None))

    def output(self, whole: _Part) -> int:
        builder = self.builder
        log = float(whole.logs.table)
        units = self._units(whole)
        unit = ZERO if units is None else int(units.table)
        if unit == ZERO:  # there is no term, or no variable
            (unit,) = builder.products(builder.leaves(Leaves.ones(builder.variables))[None])
            log = log if units is None else -np.inf
        return int(builder.sums(np.array([[unit]]), Signed.exp(log))[0]) if log else unit
