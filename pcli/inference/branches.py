"""The terms of each sum, in branches of which at most one is non-zero at any assignment.

Two terms are in different branches if they imply different states of a variable on which all the sum's terms imply one.
So a sum that decides one variable and mixes over a hidden one has a branch for each state of the first.
"""

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import DenseLayer, SumLayer
from pcli.inference.semirings import Alive
from pcli.leaves.variables import sizes
from pcli.runtime.resources import require_memory

OPEN = -1  # in place of a state, where a unit implies none
BLOCK_CELLS = 1 << 22  # terms or units, times variables or states: tens of MiB
MOST_WRITTEN_OUT = 1 << 22  # weights of a dense layer. A larger one keeps its matrix products, and is one branch


class Branches(NamedTuple):
    """Of one layer: the terms that are not zero, branch after branch, and those sum after sum."""

    sources: Array  # (terms,): units, or for a dense layer its products, group after group
    log_weights: Array  # (terms, 1)
    of_terms: Array  # (branches + 1,), into the terms
    of_sums: Array  # (sums + 1,), into the branches


def branches_of(circuit: Circuit) -> dict[int, Branches]:
    """By their first units, the layers in which some sum has several. The variables are all categorical."""
    alive = Alive().of(circuit.graph, circuit.leaves.nonzero)
    implied = _implied_states(circuit)
    found = {}
    for layer in circuit.graph.layers:
        own = None
        if isinstance(layer, SumLayer):
            own = _of_sums(layer, alive, implied)
        elif isinstance(layer, DenseLayer):
            own = _of_dense(layer, alive, implied)
        if own is not None and ragged.lengths(own.of_sums).max() > 1:
            found[layer.units.start] = own
    return found


def _implied_states(circuit: Circuit) -> Array:
    """(units, some variables): the one state at which a unit can be non-zero. Only those with indicators are listed."""
    graph = circuit.graph
    support = circuit.leaves.support
    is_indicator = np.bincount(support.leaf)[support.leaf] == 1
    variables = np.unique(support.variable[is_indicator])
    counts = sizes(circuit.variables)[variables]
    require_memory(4 * len(graph) * len(variables), "the bounds of marginal map")
    implied = np.empty((len(graph), len(variables)), np.int32)
    for some in ragged.batches(counts, max(1, BLOCK_CELLS // (len(graph) + len(graph.inputs)))):
        states = ragged.ranges(0, counts[some])
        rows = np.full((len(states), len(circuit.variables)), np.nan)  # each has one state of one variable
        rows[np.arange(len(states)), variables[some].repeat(counts[some])] = states
        possible = Alive().of(graph, circuit.leaves.at(rows).nonzero)
        starts = ragged.offsets_of(counts[some])[:-1]
        is_single = np.add.reduceat(possible, starts, axis=1, dtype=np.int32) == 1
        implied[:, some] = np.where(is_single, np.add.reduceat(possible * states, starts, axis=1), OPEN)
    return implied


def _of_sums(layer: SumLayer, alive: Array, implied: Array) -> Branches:
    """`alive` is (units,), and `implied` (units, variables)."""
    edges = np.flatnonzero(layer.weights.nonzero & alive[layer.inputs])
    counts = ragged.lengths(layer.offsets)
    return _grouped(len(counts), ragged.owners(counts)[edges], layer.inputs[edges], layer.weights[edges], implied)


def _of_dense(layer: DenseLayer, alive: Array, implied: Array) -> Branches | None:
    """`alive` is (units,), and `implied` (units, variables)."""
    groups = layer.groups
    sums = len(groups) * groups.width
    variables = np.flatnonzero((implied[np.append(groups.left, groups.right)] != OPEN).any(axis=0))
    if not len(variables) or groups.products * max(sums, len(groups) * len(variables)) > MOST_WRITTEN_OUT:
        return None
    group, output = np.divmod(np.arange(sums), groups.width)
    weights = groups.weights(group, output)
    is_alive = groups.pair(np.logical_and, alive[groups.left], alive[groups.right])
    owners, product = np.nonzero(weights.nonzero & is_alive[group])
    sides = (implied[side[:, :, None], variables] for side in (groups.left, groups.right))
    of_products = groups.pair(np.maximum, *sides).reshape(-1, len(variables))  # only one side has a given variable
    return _grouped(sums, owners, group[owners] * groups.products + product, weights[owners, product], of_products)


def _grouped(sums: int, owners: Array, sources: Array, weights: Signed, implied: Array) -> Branches:
    """From the (terms,) sums, which are in order, with their sources and weights. `implied` is (sources, variables)."""
    offsets = ragged.offsets_of(np.bincount(owners, minlength=sums))
    branch = owners
    step = max(1, BLOCK_CELLS // max(1, len(sources)))
    for start in range(0, implied.shape[1], step):
        states = implied[sources, start : start + step]
        lowest = ragged.reduce(np.minimum, states, offsets, OPEN)
        decides = (lowest != OPEN) & (lowest < ragged.reduce(np.maximum, states, offsets, OPEN))  # (sums, variables)
        for variable in np.flatnonzero(decides.any(axis=0)):
            own = states[:, variable] * decides[owners, variable]
            _, branch = ragged.distinct(branch * (int(own.max()) + 1) + own)
    order = np.argsort(branch, kind="stable")
    _, firsts, counts = np.unique(branch, return_index=True, return_counts=True)
    of_sums = ragged.offsets_of(np.bincount(owners[firsts], minlength=sums))
    return Branches(sources[order], weights.log[order, None], ragged.offsets_of(counts), of_sums)
