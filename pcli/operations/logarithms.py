"""Logarithms and exponentials."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.graph import PRODUCT, SUM
from pcli.circuit.rewrite import lowered
from pcli.inference.requirements import EXPONENTIAL, LOGARITHM, require
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import sizes
from pcli.operations.sums import STRUCTURAL
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_edges


def log(circuit: Circuit) -> Circuit:
    """log p on p's support, and 0 elsewhere, in O(|p|) (Theorem 3.5).

    p must be deterministic and non-negative. The result has p's vtree, but is signed and not deterministic.
    """
    require(circuit, LOGARITHM, "log")
    circuit = lowered(circuit)
    return replace(
        _along_the_path(circuit, circuit.graph.weights.log, circuit.leaves.log()), source=f"log {circuit.source}"
    )


def _along_the_path(circuit: Circuit, of_edges: Array, of_leaves: Leaves) -> Circuit:
    """The sum of numbers along a deterministic circuit's one active path.

    Beside each unit's support s stands its value f: Σ (θᵢ·sᵢ + fᵢ) at a sum, and Σ fᵢ·∏ⱼ≠ᵢ sⱼ at a product.
    """
    graph, builder = circuit.graph, Builder(circuit.variables)
    counts = ragged.lengths(graph.offsets)
    owner = ragged.owners(counts)
    builder.graph(graph.reweighted(graph.weights**0), circuit.leaves**0)
    # A leaf whose number is zero throughout, as an indicator's is, adds no terms.
    value = np.append(builder.leaves(of_leaves), np.zeros(len(graph) - len(of_leaves), np.int64))
    weighs = graph.weights.nonzero & (graph.kinds[owner] == SUM) & (of_edges != 0)
    matters = graph.allocate(of_leaves.nonzero)
    for layer in graph.layers:
        passed = matters[layer.inputs] & graph.weights[layer.edges].nonzero
        matters[layer.units] = layer.reduce(np.logical_or, passed | weighs[layer.edges], False)
    carried = np.flatnonzero(matters[graph.inputs] & graph.weights.nonzero)
    factored = carried[graph.kinds[owner[carried]] == PRODUCT]
    require_edges(counts[owner[factored]].sum(dtype=float), "the logarithm")
    value[len(of_leaves) :] = builder.size + len(factored) + np.arange(len(graph) - len(of_leaves))

    term = value[graph.inputs]
    arity, edges = ragged.select(graph.offsets, owner[factored])
    term[factored] = builder.units(
        PRODUCT, arity, np.where(edges == factored.repeat(arity), term[edges], graph.inputs[edges])
    )
    owners = np.append(owner[weighs], owner[carried])
    order = np.argsort(owners, kind="stable")
    weights = Signed.join([Signed.of(of_edges[weighs]), Signed.ones(len(carried))])[order]
    inputs = np.append(graph.inputs[weighs], term[carried])[order]
    builder.units(SUM, np.bincount(owners, minlength=len(graph))[len(of_leaves) :], inputs, weights)
    root = value[-1] if matters[-1] else builder.sums(np.array([[circuit.root]]), Signed.of(0.0))[0]
    return builder.finish(root, circuit.inherited("decomposable"))


@quiet
def exp(circuit: Circuit) -> Circuit:
    """exp p, as one fully factorised product (Proposition 3.1).

    p must be a sum of functions of one variable: tables for categorical variables, and linear for real ones.
    """
    require(circuit, EXPONENTIAL, "exp")
    circuit = lowered(circuit)
    leaves, (intercept, slope) = circuit.leaves, _lines(circuit)
    tables, real = leaves.batch(CategoricalLeaves), leaves.family == 1
    entries = tables.entries.values()
    # Measured from a reference point, each leaf is its value there plus a part that varies.
    at_reference = leaves.woven([entries[tables.offsets[:-1]], intercept])
    entries = entries - at_reference[~real].repeat(tables.sizes)
    varies = leaves.woven([ragged.reduce(np.logical_or, entries != 0, tables.offsets, False), slope != 0])
    constant, factor = _expansion(circuit, at_reference, varies)

    states = sizes(circuit.variables)
    offsets, logs = ragged.offsets_of(states), np.zeros(states.sum())
    np.add.at(
        logs,
        ragged.select(offsets, leaves.variable[~real])[1],
        entries * factor[~real].repeat(tables.sizes),
    )
    rates = np.bincount(leaves.variable[real], slope * factor[real], len(states))[states == 0]
    if not (np.isfinite(logs).all() and np.isfinite(rates).all() and np.isfinite(constant)):
        raise NotTractable(f"the exponential of {circuit.source} is beyond even a logarithm's range.")
    table = CategoricalLeaves(np.flatnonzero(states), ragged.offsets_of(states[states > 0]), Signed.exp(logs))
    builder = Builder(circuit.variables)
    factors = builder.leaves(
        Leaves((states == 0).astype(np.int8), (table, RealLeaves.exponentials(np.flatnonzero(states == 0), rates)))
    )
    root = builder.sums(builder.products(factors[None])[None], Signed.exp(constant))[0]
    return builder.finish(root, dict.fromkeys((*STRUCTURAL, "deterministic", "non_negative"), YES))


def _lines(circuit: Circuit) -> tuple[Array, Array]:
    """The intercept and slope of each real leaf, which must be a line."""
    lines = circuit.leaves.batch(RealLeaves).lines()
    for leaf in circuit.leaves.units_of(RealLeaves)[~lines.found][:1]:
        name = circuit.variables[circuit.leaves.variable[leaf]].name
        raise _not_linear(circuit, f"leaf {circuit.label(leaf)} is not a line in {name}")
    return lines.intercept, lines.slope


def _expansion(circuit: Circuit, at_reference: Array, varies: Array) -> tuple[float, Array]:
    """The output at the reference point, and the factor with which each leaf's varying part enters it."""
    graph = circuit.graph
    values, varies = graph.evaluate(Signed.of(at_reference)).values(), graph.allocate(varies)
    for layer in graph.layers:
        varying = layer.reduce(np.add, (varies[layer.inputs] & graph.weights.nonzero[layer.edges]).astype(np.int64), 0)
        for unit in layer.units.start + np.flatnonzero((varying > 1) & (layer.kind == PRODUCT))[:1]:
            raise _not_linear(circuit, f"product {circuit.label(unit)} multiplies functions of different variables")
        varies[layer.units] = varying > 0
    factor, weights = (np.arange(len(graph)) == circuit.root).astype(float), graph.weights.values()
    for layer in reversed(graph.layers):
        passed = factor[layer.units]
        if layer.kind == PRODUCT:
            passed = passed * layer.reduce(np.multiply, np.where(varies[layer.inputs], 1.0, values[layer.inputs]), 1.0)
        np.add.at(factor, layer.inputs, layer.repeat(passed) * weights[layer.edges] * varies[layer.inputs])
    return values[-1], factor[: len(at_reference)]


def _not_linear(circuit: Circuit, witness: str) -> NotTractable:
    return NotTractable(
        f"exp needs a linear circuit, and {circuit.source} is not one: {witness}. Only a sum of one-variable "
        "tables and of polynomials of degree 1 has an exponential that is a small circuit."
    )
