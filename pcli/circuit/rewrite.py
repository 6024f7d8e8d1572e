"""Rewrites that keep a circuit's function: writing dense layers out, and smoothing."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.circuit.scopes import members
from pcli.leaves.leaves import Leaves
from pcli.runtime.resources import require_edges


def lowered(circuit: Circuit) -> Circuit:
    """The circuit with sparse layers only. It is for operations that build one; the passes read dense layers as they are."""
    graph = circuit.graph
    if not graph.dense:
        return circuit
    _, edges = graph.size
    require_edges(edges, f"writing out the dense layers of {circuit.source}")

    # The copy comes first; after it, each layer adds its products and then its sums.
    stand_ins = np.full(len(graph), -1)
    next_unit = len(graph)
    for start, groups in graph.dense.items():
        sums = len(groups) * groups.width
        next_unit += len(groups) * groups.products
        stand_ins[start : start + sums] = next_unit + np.arange(sums)
        next_unit += sums

    builder = Builder(circuit.variables)
    number = builder.graph(graph, circuit.leaves, stand_ins)
    for groups in graph.dense.values():
        factors = number[groups.product_inputs()].reshape(-1, 2)
        products = builder.products(factors).reshape(len(groups), -1)
        group, output = np.divmod(np.arange(len(groups) * groups.width), groups.width)
        builder.sums(products[group], groups.weights(group, output))
    sparse = builder.finish(number[-1], circuit.known).over(circuit.variables)
    return replace(sparse, source=circuit.source)


def fit_for_powers(circuit: Circuit, *powers: float) -> Circuit:
    """The circuit in a form that can hold these powers of its weights.

    Dense weights are plain numbers. Where a power would leave their range, only sparse layers' logarithms serve.
    """
    if circuit.is_network:  # it compiles to sparse layers
        return circuit
    fits = all(groups.holds_power(alpha) for groups in circuit.graph.dense.values() for alpha in powers)
    return circuit if fits else lowered(circuit)


def smoothed(circuit: Circuit) -> Circuit:
    """Multiply each input of a sum by the constant 1 on the variables that it lacks."""
    if circuit.scopes.smooth:
        return circuit
    if not circuit.scopes.smooth_groups:
        return smoothed(lowered(circuit))  # which may be smooth already, where one side has what the other lacks
    graph = circuit.graph
    scopes = circuit.scopes
    owners = graph.owners()
    edges = np.flatnonzero((graph.kinds[owners] == SUM) & (scopes.ids[owners] != scopes.ids[graph.inputs]))
    below = graph.inputs[edges]
    wanted = scopes.ids[owners[edges]]
    cases, case_of_edge = ragged.distinct_rows(np.c_[below, wanted])
    lacking = [scopes.table.sets[wanted[case]] & ~scopes.of(below[case]) for case in cases]
    require_edges(sum(scope.bit_count() for scope in set(lacking)), f"smoothing {circuit.source}")

    builder = Builder(circuit.variables)
    builder.graph(graph, circuit.leaves)
    ones = builder.leaves(Leaves.ones(circuit.variables))
    one_over = {}
    for scope in dict.fromkeys(lacking):
        units = ones[members(scope)]
        one_over[scope] = units[0] if len(units) == 1 else builder.products(units[None])[0]
    widened = builder.products(np.c_[below[cases], [one_over[scope] for scope in lacking]])
    inputs = graph.inputs.copy()
    inputs[edges] = widened[case_of_edge]
    builder.rewire(inputs)
    return replace(builder.finish(circuit.root, circuit.known, circuit.labels), source=circuit.source)
