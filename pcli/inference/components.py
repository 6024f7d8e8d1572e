"""A mixture of circuits on different vtrees, such as an einsum network's replicas, taken apart."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.inference.properties import verdict

MAX_COMPONENTS = 256  # each costs a copy of the circuit


def components(circuit: Circuit) -> list[tuple[Real, Circuit]]:
    """Structured-decomposable circuits with weights, whose sum it is. Empty if the sums at its top give none."""
    if verdict(circuit, "structured_decomposable"):
        return [(Real.of(1.0), circuit)]
    if "components" not in circuit.prepared:
        circuit.prepared["components"] = _below_the_top(circuit)
    found: list[tuple[Real, Circuit]] = circuit.prepared["components"]
    return found


def _below_the_top(circuit: Circuit) -> list[tuple[Real, Circuit]]:
    graph = circuit.graph
    units = np.array([circuit.root])
    weights = Signed.ones(1)
    while (mixing := graph.kinds[units] == SUM).any():
        counts, edges = ragged.select(graph.offsets, units[mixing])
        units = np.append(units[~mixing], graph.inputs[edges])
        weights = Signed.join([weights[~mixing], weights[mixing][ragged.owners(counts)] * graph.weights[edges]])
        if len(units) > MAX_COMPONENTS:
            return []
    parts = []
    for at in np.flatnonzero(weights.nonzero):
        builder = Builder(circuit.variables)
        part = builder.finish(builder.graph(graph, circuit.leaves)[units[at]], circuit.inherited("deterministic"))
        if not verdict(part, "structured_decomposable"):
            return []
        parts.append((Real.of(weights[at]), replace(part, source=circuit.source)))
    return parts
