"""A circuit's output at rows of values, with any variables integrated out (the atlas's Proposition 2.1)."""

import numpy as np

from pcli.circuit import signs
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.circuit.ragged import Array
from pcli.circuit.rewrite import lowered
from pcli.circuit.signed import Signed

BLOCK_FLOATS = 1 << 21


def block_rows(graph: Graph) -> int:
    """How many rows to take at once: few enough to bound memory, yet enough to hide Python's cost per layer."""
    largest = max([len(graph), *(len(layer.inputs) for layer in graph.layers)])
    wanted = max(BLOCK_FLOATS // 8 // largest, min(256, 8 * len(graph.layers)), 32)
    return int(np.clip(wanted, 1, max(1, 8 * BLOCK_FLOATS // largest)))


def outputs(circuit: Circuit, rows: Array) -> Signed:
    """The output for each row. Rows hold reals and states' positions, and a nan is integrated out."""
    step = block_rows(circuit.graph)
    blocks = [_outputs(circuit, rows[start : start + step]) for start in range(0, len(rows), step)]
    return Signed.join([Signed.ones(0), *blocks])


def mass(circuit: Circuit) -> Signed:
    """The integral over all variables. Its log is nan if it is undefined."""
    return _output_of(circuit, circuit.leaves.integrals[:, None], np.ones((len(circuit.variables), 1), bool))[0]


def _outputs(circuit: Circuit, rows: Array) -> Signed:
    return _output_of(circuit, circuit.leaves.at(rows), np.isnan(rows.T))


def _output_of(circuit: Circuit, leaves: Signed, integrated: Array) -> Signed:
    finite = leaves.log < np.inf
    if finite.all():
        return circuit.graph.evaluate(leaves)[[-1]][0]
    # An infinite leaf either does not count, being multiplied by zero, or decides the result.
    result = circuit.graph.evaluate(Signed(np.where(finite, leaves.log, 0.0), leaves.negative))[[-1]][0]
    flags = signs.of_values(leaves) | signs.of_leaves(circuit.leaves)[:, None] * integrated[circuit.leaves.variable]
    infinite = signs.propagate(lowered(circuit).graph, flags)[-1] & signs.UNDEFINED
    log = np.select([infinite == signs.UNDEFINED, infinite > 0], [np.nan, np.inf], result.log)
    return Signed(log, np.where(infinite > 0, infinite == signs.MINUS_INFINITY, result.negative))
