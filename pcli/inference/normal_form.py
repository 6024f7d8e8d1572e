"""Local normalisation: the form in which every unit is a distribution, as training and other tools expect."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.inference.logs import unit_values


def locally_normalized(circuit: Circuit) -> Circuit:
    """The same distribution, for a circuit of finite mass whose terms are all non-negative."""
    if any(len(groups.factors) > 1 for groups in circuit.graph.dense.values()):
        circuit = lowered(circuit)  # the new weights are no Kronecker product
    graph, _ = convex(circuit.graph, circuit.leaves.integrals.finite().log)
    return replace(circuit, graph=graph, leaves=circuit.leaves.normalized())


@quiet
def convex(graph: Graph, log_divisors: Array) -> tuple[Graph, float]:
    """Weights that add up to 1 in each sum, for leaves that are divided by (leaves,) numbers.

    With them comes the log of what the output is divided by. Dense layers must have one factor each.
    """
    logs = unit_values(graph, Signed.exp(log_divisors)).log
    owners = graph.owners()
    shares = _log_share(graph.weights.log + logs[graph.inputs], logs[owners])
    weights = Signed.exp(np.where(graph.kinds[owners] == SUM, shares, 0.0))
    dense = {}
    for start, groups in graph.dense.items():
        (matrix,) = groups.matrices
        products = groups.pair(np.add, logs[groups.left], logs[groups.right])
        sums = logs[start : start + len(groups) * groups.width].reshape(len(groups), -1, 1)
        shares = _log_share(np.log(np.abs(matrix)) + products[:, None], sums)
        dense[start] = replace(groups, factors=(np.exp(shares).reshape(groups.factors[0].shape),))
    return replace(graph, weights=weights, dense=dense), float(logs[-1])


def _log_share(part: Array, whole: Array) -> Array:
    """From logs whose shapes broadcast. A part that is zero has no share, even of a whole that is zero."""
    return np.where(part > -np.inf, part - whole, -np.inf)
