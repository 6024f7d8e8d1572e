"""Points at which a term of a circuit is not zero, to show in a refusal."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.circuit.layers import ProductLayer, SumLayer
from pcli.circuit.passes import Descent, downward
from pcli.circuit.scopes import members
from pcli.leaves.domains import Domain
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import listing

SHOWN_VALUES = 12  # of a point, in a message
CANDIDATES = 4  # for a value: the recorded one that stands for it, the next on either side, and itself


class _FirstTerm(Descent[Array]):
    """(units,) flags of the first term that is not zero. Unlike `Choices`, it needs no decomposability."""

    def __init__(self, alive: Array) -> None:
        """`alive` is (units,)."""
        self.alive = alive

    def sums(self, layer: SumLayer, values: Array) -> None:
        edges = np.flatnonzero(layer.repeat(values[layer.units]) & self.alive[layer.inputs] & layer.weights.nonzero)
        firsts, _ = ragged.distinct(layer.offsets.searchsorted(edges, "right"))
        values[layer.inputs[edges[firsts]]] = True

    def products(self, layer: ProductLayer, values: Array) -> None:
        values[layer.inputs[layer.repeat(values[layer.units])]] = True


def one_term(graph: Graph, leaves: Leaves, alive: Array, unit: int) -> Leaves:
    """The leaves of one non-zero term under a unit. `alive` is (units,)."""
    reached = downward(graph.layers, _FirstTerm(alive), np.arange(len(graph)) == unit)
    return leaves.take(np.flatnonzero(reached[: len(leaves)]))


def point_in(circuit: Circuit, leaves: Leaves) -> Array:
    """A (variables,) row at which the last of these leaves on each variable is not zero: a recorded one, if it can be."""
    _, from_the_end = np.unique(leaves.variable[::-1], return_index=True)
    leaves = leaves.take(len(leaves) - 1 - from_the_end)
    point = np.zeros(len(circuit.variables))
    point[leaves.variable] = leaves.inner_points()
    rows = np.tile(point, (CANDIDATES, 1))
    for at, variable in enumerate(circuit.variables):
        if variable.is_real:
            rows[:-1, at] = _recorded_near(variable.domain, point[at])
    serves = leaves.at(rows).nonzero  # (leaves, candidates)
    serves[:, -1] = True
    scopes = leaves.scopes()
    point[scopes] = rows[serves.argmax(axis=1)[:, None], scopes]
    return point


def _recorded_near(domain: Domain, x: float) -> Array:
    """Three recorded values. An interval around x that holds any holds one of them."""
    spacing = domain.step or 0.0
    if domain.step is None and domain.spelling is not None:
        spacing = domain.spelling.resolution / domain.spelling.unit
    return domain.recorded(np.array([x, x - spacing, x + spacing]))


def show(circuit: Circuit, unit: int, point: Array) -> str:
    """The part of a (variables,) point that lies in a unit's scope."""
    values = []
    for position in members(circuit.scopes.of(unit)):
        variable = circuit.variables[position]
        values.append(f"{variable.name} = {variable.show(point[position])}")
    return listing(values, SHOWN_VALUES) if values else "every point"
