"""Products, and the powers and quotients that are built from them."""

from dataclasses import replace
from functools import reduce

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.inference import structure
from pcli.inference.pairing import pair
from pcli.inference.properties import verdict
from pcli.inference.requirements import for_power, is_natural, require
from pcli.leaves.variables import union
from pcli.operations.sums import STRUCTURAL, constant, finite
from pcli.runtime.resources import require_edges


def multiply(first: Circuit, *others: Circuit) -> Circuit:
    """The product, over the union of the scopes, in O(|p||q|) (Theorem 3.1).

    The circuits must be compatible on the variables that they share. The product is decomposable, and it is
    deterministic or structured-decomposable if they are.
    """
    return reduce(product, others, first)


def product(p: Circuit, q: Circuit, purpose: str = "multiply") -> Circuit:
    q = p if same_function(p, q) else q
    pairing, variables = pair(p, q, purpose), union(p.variables, q.variables)
    leaves = pairing.leaves[0] * pairing.leaves[1]
    graph = pairing.graph.reweighted(pairing.weights[0] * pairing.weights[1])
    alive = graph.alive(leaves.nonzero)
    if not alive[pairing.roots[0]]:
        return constant(variables, 0.0)
    builder = Builder(variables)
    builder.graph(graph if graph.dense else _without_zeros(graph, alive), leaves)
    return replace(builder.finish(pairing.roots[0], _derived(p, q)), source=f"the product of {p.source} and {q.source}")


def _without_zeros(graph: Graph, alive: Array) -> Graph:
    owner = ragged.owners(ragged.lengths(graph.offsets))
    keep = (graph.kinds[owner] != SUM) | alive[graph.inputs] & graph.weights.nonzero
    offsets = ragged.offsets_of(np.bincount(owner[keep], minlength=len(graph)))
    return replace(graph, offsets=offsets, inputs=graph.inputs[keep], weights=graph.weights[keep])


def _derived(p: Circuit, q: Circuit) -> dict[str, Verdict]:
    names = ["deterministic", "non_negative"]
    # With variables of their own, the two circuits' sums can interleave differently from branch to branch.
    if set(p.names) == set(q.names) and structure.compatible(p, q):
        names += STRUCTURAL
    known = {name: YES for name in names if verdict(p, name) and verdict(q, name)}
    return known | {"decomposable": YES} | ({"non_negative": YES} if p is q else {})


def same_function(p: Circuit, q: Circuit) -> bool:
    """Whether two circuits are the same, array for array, as a file that is read twice is."""

    def arrays(circuit: Circuit) -> list[Array]:
        graph = circuit.graph
        return [
            *(graph.kinds, graph.offsets, graph.inputs, graph.weights.log, graph.weights.negative),
            *circuit.leaves.to_arrays().values(),
            *(array for layer in graph.dense.values() for array in (layer.left, layer.right, *layer.factors)),
        ]

    ours, theirs = arrays(p), arrays(q)
    return p.variables == q.variables and len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def power(circuit: Circuit, alpha: float) -> Circuit:
    """p^α on p's support, and 0 elsewhere.

    A deterministic circuit takes any α in O(|p|) and keeps its properties (Theorem 3.3); it must be non-negative
    unless α is whole. A structured-decomposable one takes a natural α in O(|p|^α) (Theorem 3.2).
    """
    return restricted_power(circuit, finite(alpha, "the power"), f"the power {alpha:g}")


def restricted_power(circuit: Circuit, alpha: float, purpose: str) -> Circuit:
    if alpha == 1:
        return circuit
    require(circuit, for_power(alpha), purpose)
    if is_natural(alpha) and not verdict(circuit, "deterministic"):
        return _repeated_product(circuit, int(alpha), purpose)
    circuit = lowered(circuit)
    known = circuit.inherited(*STRUCTURAL, "deterministic", "non_negative")
    graph = circuit.graph.reweighted(circuit.graph.weights**alpha)
    return replace(circuit, graph=graph, leaves=circuit.leaves**alpha, known=known, provenance={})


def _repeated_product(circuit: Circuit, alpha: int, purpose: str) -> Circuit:
    # Two inputs that overlap give the power a term for every sequence of them.
    require_edges(2.0 ** min(alpha, 1000), purpose)
    result = circuit
    for bit in f"{alpha:b}"[1:]:
        result = product(result, result, purpose)
        result = product(result, circuit, purpose) if bit == "1" else result
    return replace(result, source=circuit.source)


def divide(p: Circuit, q: Circuit) -> Circuit:
    """p/q on q's support, and 0 elsewhere (Theorem 3.4). They must be compatible, and q deterministic."""
    return product(p, restricted_power(q, -1, "dividing"), "divide")


def support(circuit: Circuit) -> Circuit:
    """1 on a deterministic circuit's support, and 0 elsewhere (Definition A.1)."""
    return restricted_power(circuit, 0, "support")
