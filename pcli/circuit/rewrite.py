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
    """The circuit with sparse layers only."""
    graph = circuit.graph
    if not graph.dense:
        return circuit
    require_edges(graph.size[1], f"writing out the dense layers of {circuit.source}")
    # The copy comes first; after it, each layer adds its products and then its sums.
    stand_ins, at = np.full(len(graph), -1), len(graph)
    for start, layer in graph.dense.items():
        at += len(layer) * layer.products
        stand_ins[start : start + len(layer) * layer.width] = at + np.arange(len(layer) * layer.width)
        at += len(layer) * layer.width
    builder = Builder(circuit.variables)
    number = builder.graph(graph, circuit.leaves, stand_ins)
    for layer in graph.dense.values():
        products = builder.products(number[layer.product_inputs()].reshape(-1, 2)).reshape(len(layer), -1)
        groups, outputs = np.divmod(np.arange(len(layer) * layer.width), layer.width)
        builder.sums(products[groups], layer.weights(groups, outputs))
    return replace(builder.finish(number[-1], circuit.known).over(circuit.variables), source=circuit.source)


def smoothed(circuit: Circuit) -> Circuit:
    """Multiply each input of a sum by the constant 1 on the variables that it lacks."""
    if circuit.scopes.smooth:
        return circuit
    circuit = lowered(circuit)
    graph, scopes = circuit.graph, circuit.scopes
    parents = ragged.owners(ragged.lengths(graph.offsets))
    edges = np.flatnonzero((graph.kinds[parents] == SUM) & (scopes.ids[parents] != scopes.ids[graph.inputs]))
    below, wanted = graph.inputs[edges], scopes.ids[parents[edges]]
    first, inverse = ragged.distinct_rows(np.c_[below, wanted])
    gaps = [scopes.table.sets[wanted[i]] & ~scopes.of(below[i]) for i in first]
    require_edges(sum(gap.bit_count() for gap in set(gaps)), f"smoothing {circuit.source}")

    builder, inputs = Builder(circuit.variables), graph.inputs.copy()
    builder.graph(graph, circuit.leaves)
    ones = builder.leaves(Leaves.ones(circuit.variables))
    fillers = {gap: ones[members(gap)] for gap in dict.fromkeys(gaps)}
    filler = {gap: units[0] if len(units) == 1 else builder.products(units[None])[0] for gap, units in fillers.items()}
    inputs[edges] = builder.products(np.c_[below[first], [filler[gap] for gap in gaps]])[inverse]
    builder.rewire(inputs)
    return replace(builder.finish(circuit.root, circuit.known, circuit.labels), source=circuit.source)
