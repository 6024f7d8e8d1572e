"""Products, and the powers and quotients that are built from them."""

from dataclasses import replace
from functools import reduce

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import fit_for_powers
from pcli.inference import structure
from pcli.inference.components import components
from pcli.inference.properties import verdict
from pcli.inference.requirements import for_power, is_natural
from pcli.inference.semirings import Alive
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.variables import union
from pcli.networks.deferred import deferred, network_in, tables_in
from pcli.operations.restructuring import ensured, paired
from pcli.operations.sums import STRUCTURAL, add, constant, finite
from pcli.runtime.resources import require_edges

MAX_DOUBLINGS = 1000  # 2 to this power still fits a float


def multiply(first: Circuit, *others: Circuit) -> Circuit:
    """The product, over the union of the scopes, in O(|p||q|) (Theorem 3.1).

    The circuits must be compatible on the variables that they share. The product is decomposable, and it is
    deterministic or structured-decomposable if they are.
    """
    return reduce(product, others, first)


def product(p: Circuit, q: Circuit, purpose: str = "multiply") -> Circuit:
    if same_function(p, q):
        q = p
    source = f"the product of {p.source} and {q.source}"
    if (ours := tables_in(p)) and (theirs := tables_in(q)):
        return deferred(ours * theirs, source)
    for mixture, network in ((p, q), (q, p)):
        if takes_each_vtree(mixture, network):
            weights, parts = zip(*components(mixture))
            whole = add(*(product(part, network, purpose) for part in parts), weights=weights)
            return replace(whole.over(union(p.variables, q.variables)), source=source)
    pairing, _ = paired(p, q, purpose)
    variables = union(p.variables, q.variables)
    graph = pairing.graph(1, 1)
    leaves = pairing.leaves(1, 1)
    alive = Alive().of(graph, leaves.nonzero)
    if not alive[pairing.root]:
        return constant(variables, 0.0)
    builder = Builder(variables)
    # A dense group keeps all its inputs, and a zero among them would be left as a sum without any.
    builder.graph(graph if graph.dense else _without_zeros(graph, alive), leaves)
    result = builder.finish(pairing.root, _derived(p, q))
    result.leaves.batch(JointLeaves).require_closed()
    return replace(result, source=source)


def takes_each_vtree(mixture: Circuit, network: Circuit) -> bool:
    """Whether a network has to be compiled anew for each component of a mixture."""
    return bool(network.is_network and not verdict(mixture, "structured_decomposable") and components(mixture))


def _without_zeros(graph: Graph, alive: Array) -> Graph:
    """Without the terms of sums that are zero. `alive` is (units,)."""
    owners = graph.owners()
    keep = (graph.kinds[owners] != SUM) | (alive[graph.inputs] & graph.weights.nonzero)
    offsets = ragged.offsets_of(np.bincount(owners[keep], minlength=len(graph)))
    return replace(graph, offsets=offsets, inputs=graph.inputs[keep], weights=graph.weights[keep])


def _derived(p: Circuit, q: Circuit) -> dict[str, Verdict]:
    """What is known of a product, by Table 1."""
    inherited = ["deterministic", "non_negative"]
    # With variables of their own, the two circuits' sums can interleave differently from branch to branch.
    if not (p.is_network or q.is_network) and set(p.names) == set(q.names) and structure.compatible(p, q):
        inherited += STRUCTURAL
    known = {name: YES for name in inherited if verdict(p, name) and verdict(q, name)}
    known["decomposable"] = YES
    if p is q:
        known["non_negative"] = YES
    return known


def same_function(p: Circuit, q: Circuit) -> bool:
    """Whether two circuits are the same, array for array, as a file that is read twice is."""
    if p.is_network or q.is_network:
        first = network_in(p)
        second = network_in(q)
        return p is q or (first is not None and second is not None and first.same_as(second))
    if not np.array_equal(p.graph.weights.log, q.graph.weights.log):  # as for most pairs, and soon seen
        return False
    if p.variables != q.variables or len(p.graph) != len(q.graph):
        return False
    ours = _arrays(p)
    theirs = _arrays(q)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def _arrays(circuit: Circuit) -> list[Array]:
    """All that define a circuit, whatever their shapes."""
    graph = circuit.graph
    arrays = [graph.kinds, graph.offsets, graph.inputs, graph.weights.log, graph.weights.negative]
    arrays += circuit.leaves.to_arrays().values()
    for groups in graph.dense.values():
        arrays += [groups.left, groups.right, *groups.factors]
    return arrays


def power(circuit: Circuit, alpha: float) -> Circuit:
    """p^α on p's support, and 0 elsewhere.

    A deterministic circuit takes any α in O(|p|) and keeps its properties (Theorem 3.3); it must be non-negative
    unless α is whole. A structured-decomposable one takes a natural α in O(|p|^α) (Theorem 3.2).
    """
    return restricted_power(circuit, finite(alpha, "the power"), f"the power {alpha:g}")


def restricted_power(circuit: Circuit, alpha: float, purpose: str) -> Circuit:
    if alpha == 1:
        return circuit
    circuit = ensured(circuit, for_power(alpha), purpose)
    if (network := tables_in(circuit)) and network.deterministic:
        return deferred(network**alpha, circuit.source)
    if is_natural(alpha) and not verdict(circuit, "deterministic"):
        return _repeated_product(circuit, int(alpha), purpose)
    circuit = fit_for_powers(circuit, alpha)
    known = circuit.inherited(*STRUCTURAL, "deterministic", "non_negative")
    return replace(circuit, graph=circuit.graph**alpha, leaves=circuit.leaves**alpha, known=known, provenance={})


def _repeated_product(circuit: Circuit, alpha: int, purpose: str) -> Circuit:
    """By squaring, along the binary digits of the power."""
    # Two inputs that overlap give the power a term for every sequence of them.
    require_edges(2.0 ** min(alpha, MAX_DOUBLINGS), purpose)
    result = circuit
    for digit in f"{alpha:b}"[1:]:
        result = product(result, result, purpose)
        if digit == "1":
            result = product(result, circuit, purpose)
    return replace(result, source=circuit.source)


def divide(p: Circuit, q: Circuit) -> Circuit:
    """p/q on q's support, and 0 elsewhere (Theorem 3.4). They must be compatible, and q deterministic."""
    return product(p, restricted_power(q, -1, "dividing"), "divide")


def support(circuit: Circuit) -> Circuit:
    """1 on a deterministic circuit's support, and 0 elsewhere (Definition A.1)."""
    return restricted_power(circuit, 0, "support")
