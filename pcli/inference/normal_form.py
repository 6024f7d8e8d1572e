"""Local normalisation: the form in which every unit is a distribution, as training and other tools expect."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import lowered


@quiet
def locally_normalized(circuit: Circuit) -> Circuit:
    """The same distribution, for a circuit of finite mass whose terms are all non-negative."""
    if any(len(layer.factors) > 1 for layer in circuit.graph.dense.values()):
        circuit = lowered(circuit)
    leaves = circuit.leaves
    mass = np.where(leaves.integrals.log < np.inf, leaves.integrals.log, -np.inf)
    return replace(circuit, graph=convex(circuit.graph, mass)[0], leaves=leaves.normalized())


@quiet
def convex(graph: Graph, of_leaves: Array) -> tuple[Graph, float]:
    """Weights that add up to 1 in each sum, for leaves divided by exp(of_leaves); and the log of the output's divisor."""
    mass = graph.evaluate(Signed.exp(of_leaves)).log
    owner = ragged.owners(ragged.lengths(graph.offsets))
    weights = np.where(graph.kinds[owner] == SUM, _share(graph.weights.log + mass[graph.inputs], mass[owner]), 0.0)
    dense = {}
    for first, layer in graph.dense.items():
        (factor,), products = layer.factors, layer.pair(np.add, mass[layer.left, None], mass[layer.right, None])
        logs = np.log(np.abs(factor)).reshape(*factor.shape[:2], -1) + products.swapaxes(1, 2)
        shares = _share(logs, mass[first : first + len(layer) * layer.width].reshape(len(layer), -1, 1))
        dense[first] = replace(layer, factors=(np.exp(shares).reshape(factor.shape),))
    return replace(graph, weights=Signed.exp(weights), dense=dense), float(mass[-1])


def _share(part: Array, whole: Array) -> Array:
    return np.where(part > -np.inf, part - whole, -np.inf)
