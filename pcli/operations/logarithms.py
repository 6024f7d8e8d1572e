"""The logarithm of a deterministic circuit: the sum of the logs of the weights and leaves on its one active path."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT, SUM, Graph
from pcli.circuit.layers import ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward
from pcli.circuit.rewrite import lowered
from pcli.inference.requirements import LOGARITHM
from pcli.operations.restructuring import ensured
from pcli.runtime.resources import require_edges


def log(circuit: Circuit) -> Circuit:
    """log p on p's support, and 0 elsewhere, in O(|p|) (Theorem 3.5).

    p must be deterministic and non-negative. The result has p's vtree, but is signed and not deterministic.
    """
    circuit = ensured(circuit, LOGARITHM, "log")
    # Each product becomes a sum of products, which no dense layer can hold.
    return replace(_logarithm(lowered(circuit)), source=f"log {circuit.source}")


class _HasLogarithm(Semiring[Array]):
    """(units,): whether anything below it has a logarithm but 0. An indicator has none, and so adds no terms."""

    def sums(self, layer: SumLayer, values: Array) -> None:
        terms = (values[layer.inputs] | (layer.weights.log != 0)) & layer.weights.nonzero
        values[layer.units] = layer.reduce(np.logical_or, terms, False)

    def products(self, layer: ProductLayer, values: Array) -> None:
        values[layer.units] = layer.reduce(np.logical_or, values[layer.inputs], False)


def _logarithm(circuit: Circuit) -> Circuit:
    """Beside each unit's support s stands its logarithm f: Σ (log wᵢ·sᵢ + fᵢ) at a sum, and Σ fᵢ·∏ⱼ≠ᵢ sⱼ at a product."""
    graph = circuit.graph
    leaves = len(circuit.leaves)
    leaf_logs = circuit.leaves.log()
    has_logarithm = upward(graph.layers, _HasLogarithm(), graph.allocate(leaf_logs.nonzero))
    owners = graph.owners()
    weighted = np.flatnonzero(graph.weights.log_on_support())  # the edges that give log wᵢ·sᵢ
    carried = np.flatnonzero(has_logarithm[graph.inputs] & graph.weights.nonzero)  # those that give a term with fᵢ
    factored = carried[graph.kinds[owners[carried]] == PRODUCT]
    require_edges(graph.fan_in()[owners[factored]].sum(dtype=float), "the logarithm")

    # The supports keep their units' numbers. Then come the leaves' f, the products' terms, and all other f.
    builder = Builder(circuit.variables)
    builder.graph(graph**0, circuit.leaves**0)
    of_leaves = builder.leaves(leaf_logs)
    f = np.append(of_leaves, builder.size + len(factored) + np.arange(len(graph) - leaves))
    terms = f[graph.inputs]
    terms[factored] = _terms_of_products(builder, graph, factored, terms)

    sums = np.append(owners[weighted], owners[carried])
    order = np.argsort(sums, kind="stable")
    inputs = np.append(graph.inputs[weighted], terms[carried])
    weights = Signed.join([Signed.of(graph.weights.log[weighted]), Signed.ones(len(carried))])
    builder.units(SUM, np.bincount(sums, minlength=len(graph))[leaves:], inputs[order], weights[order])

    root = f[circuit.root]
    if not has_logarithm[circuit.root]:
        root = builder.sums(np.array([[circuit.root]]), Signed.of(0.0))[0]
    return builder.finish(root, circuit.inherited("decomposable"))


def _terms_of_products(builder: Builder, graph: Graph, edges: Array, f: Array) -> Array:
    """fᵢ·∏ⱼ≠ᵢ sⱼ for each of some (chosen,) edges i of products. `f` is (edges,): that of each one's input."""
    counts, siblings = ragged.select(graph.offsets, graph.owners()[edges])
    is_own = siblings == edges.repeat(counts)
    return builder.units(PRODUCT, counts, np.where(is_own, f[siblings], graph.inputs[siblings]))
