"""Which signs a unit's terms can have, and which of them have an infinite integral."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import SUM, Graph, Layer
from pcli.circuit.rewrite import lowered
from pcli.leaves.leaves import Leaves

POSITIVE, NEGATIVE, PLUS_INFINITY, MINUS_INFINITY = 1, 2, 4, 8
EITHER, UNDEFINED = POSITIVE | NEGATIVE, PLUS_INFINITY | MINUS_INFINITY


def of_values(values: Signed) -> Array:
    finite = np.where(values.negative, NEGATIVE, POSITIVE) * values.nonzero
    flags = np.where(np.isnan(values.log), EITHER | UNDEFINED, finite | (finite << 2) * (values.log == np.inf))
    return flags.astype(np.uint8)


def of_leaves(leaves: Leaves) -> Array:
    positive, negative = leaves.signs
    return (positive * POSITIVE | negative * NEGATIVE).astype(np.uint8)


def propagate(graph: Graph, leaves: Array) -> Array:
    """Every unit's flags, in a graph without dense layers. A second axis holds rows."""
    flags, weights = graph.allocate(leaves), graph.weights[:, None] if leaves.ndim > 1 else graph.weights
    for layer in graph.layers:
        below = flags[layer.inputs]
        if layer.kind == SUM:
            terms = _flipped(below, weights.negative[layer.edges]) * weights[layer.edges].nonzero
            flags[layer.units] = layer.reduce(np.bitwise_or, terms, 0)
        else:
            flags[layer.units] = _of_products(layer, below)
    return flags


def _of_products(layer: Layer, below: Array) -> Array:
    mixed, minus = (below & EITHER) == EITHER, (below & EITHER) == NEGATIVE
    mixed_count, odd = layer.reduce(np.add, mixed.astype(np.int64), 0), layer.reduce(np.logical_xor, minus, False)
    # An input's infinity takes the signs of the other inputs.
    infinite = _flipped(below & UNDEFINED, layer.repeat(odd) ^ minus)
    infinite[(infinite > 0) & (layer.repeat(mixed_count) > mixed)] = UNDEFINED
    finite = np.where(mixed_count > 0, EITHER, np.where(odd, NEGATIVE, POSITIVE))
    return (finite | layer.reduce(np.bitwise_or, infinite, 0)) * layer.reduce(np.logical_and, below > 0, True)


def _flipped(flags: Array, where: Array) -> Array:
    return np.where(where, (flags & 0b0101) << 1 | (flags & 0b1010) >> 1, flags)


def non_negative(circuit: Circuit) -> Verdict:
    """Whether every term is non-negative. Terms of both signs may still add up to a square, but nothing shows it."""
    if not circuit.graph.signed and not circuit.leaves.signs[1].any():
        return YES
    circuit = lowered(circuit)
    graph, flags = circuit.graph, propagate(circuit.graph, of_leaves(circuit.leaves))
    if not flags[-1] & NEGATIVE:
        return YES
    holds = None if flags[-1] & POSITIVE and not circuit.known.get("deterministic") else False
    for leaf in np.flatnonzero(circuit.leaves.signs[1])[:1]:
        name = circuit.variables[circuit.leaves.variable[leaf]].name
        return Verdict(holds, f"leaf {circuit.label(leaf)} on {name} can be negative")
    unit = graph.offsets.searchsorted((graph.weights.negative & graph.weights.nonzero).argmax(), "right") - 1
    return Verdict(holds, f"sum {circuit.label(int(unit))} has a negative weight")
