"""Applies evidence and zeros before anything is planned: values that no term can have are taken out of the tables."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.networks.network import Factor, Network


class Pruned(NamedTuple):
    """A network's factors, one for one. An axis with only one value left is in none of them."""

    factors: list[Factor]
    values: dict[int, Array]  # for each axis, those that are left

    @property
    def sizes(self) -> dict[int, int]:
        return {axis: len(values) for axis, values in self.values.items()}


def pruned(network: Network) -> Pruned:
    """For a network without gates. On clauses this is unit propagation."""
    values = {axis: np.arange(size) for axis, size in network.sizes.items()}
    values |= {axis: np.flatnonzero(flags) for axis, flags in network.allowed.items()}
    if not all(map(len, values.values())) or not _propagate(network, values):
        nothing = [Factor((), np.array(-np.inf))] * len(network.factors)
        return Pruned(nothing, dict.fromkeys(values, np.zeros(1, np.int64)))
    changed = {axis for axis, size in network.sizes.items() if len(values[axis]) < max(size, 2)}
    factors = [factor if changed.isdisjoint(factor.scope) else _reduced(factor, values) for factor in network.factors]
    # A hidden axis that no factor depends on any more is summed out here, and each of its values counts once.
    loose = changed.difference(network.ports, *(factor.scope for factor in factors))
    if log_count := sum(math.log(len(values[axis])) for axis in sorted(loose)):
        scope, table = factors[-1]
        factors[-1] = Factor(scope, np.asarray(table + log_count))
    return Pruned(factors, values)


def _propagate(network: Network, values: dict[int, Array]) -> bool:
    """Drop each value at which some factor is 0 whatever the other axes hold. False if an axis has none left."""
    flags = [Factor(scope, table > -np.inf) for scope, table in network.factors]
    waiting = {number for number, factor in enumerate(flags) if not factor.table.all()}
    watchers = defaultdict(list)
    for number in waiting:
        for axis in flags[number].scope:
            watchers[axis].append(number)
    while waiting:
        number = waiting.pop()
        scope = flags[number].scope
        cells = _taken(flags[number], values).nonzero() if scope else ()
        if not scope or not len(cells[0]):
            return False
        for axis, places in zip(scope, cells):
            seen = np.bincount(places, minlength=len(values[axis]))
            if not seen.all():
                values[axis] = values[axis][seen > 0]
                waiting.update(other for other in watchers[axis] if other != number)
    return True


def _taken(factor: Factor, values: dict[int, Array]) -> Array:
    """The table at the values that are left, with all its axes."""
    table = factor.table
    for position, axis in enumerate(factor.scope):
        if len(values[axis]) < table.shape[position]:
            table = table.take(values[axis], axis=position)
    return table


def _reduced(factor: Factor, values: dict[int, Array]) -> Factor:
    """Without the axes on which it no longer depends, as a clause does once one of its literals holds."""
    table = _taken(factor, values)
    scope = list(factor.scope)
    for position in reversed(range(len(scope))):
        first = table.take([0], axis=position)
        if table.shape[position] == 1 or (table == first).all():
            table = first.squeeze(position)
            del scope[position]
    return Factor(tuple(scope), table)
