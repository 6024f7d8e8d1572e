"""Whether the inputs of every sum have disjoint supports, with a point where two do not."""

from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import LEAF, SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.circuit.scopes import members
from pcli.inference.structure import decomposable
from pcli.inference.walk import PRUNED_SHARE, Walker
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import listing
from pcli.runtime.errors import OverLimit
from pcli.runtime.resources import require_edges

LARGEST_BATCH = 1 << 20


def deterministic(circuit: Circuit) -> Verdict:
    """Exact for a structured-decomposable circuit. For another, the answer can be unknown."""
    try:
        if circuit.graph.dense or not decomposable(circuit):
            verdict = _probe(circuit, _point(circuit, circuit.leaves, np.arange(len(circuit.leaves))))
            if verdict.holds is False:
                return verdict
        return _by_walking(lowered(circuit))
    except OverLimit as error:
        return Verdict(None, str(error).rstrip("."))


def _by_walking(circuit: Circuit) -> Verdict:
    """Sums are taken from the leaves up. Below the first overlap no terms can cancel, so that overlap is real."""
    walker, graph, verdict = Walker(circuit, circuit), circuit.graph, YES
    for sums, u, v in _suspects(walker, graph):
        if not decomposable(circuit):
            return _undecided(circuit, sums[0], u[0], v[0], "it is not decomposable")
        pairing = walker.walk(u, v, tolerant=True)
        leaves = pairing.leaves[0] * pairing.leaves[1]
        product = pairing.graph.reweighted(pairing.weights[0] * pairing.weights[1])
        alive = product.alive(leaves.nonzero, dead=np.bincount(pairing.stuck, minlength=len(product)) > 0)
        for i in np.flatnonzero(alive[pairing.roots])[:1]:
            point = _point(circuit, leaves, _one_term(product, alive, pairing.roots[i]))
            return _overlap(circuit, sums[i], u[i], v[i], point)
        for i in np.flatnonzero(product.alive(leaves.nonzero)[pairing.roots])[:1] if len(pairing.stuck) else ():
            verdict = _undecided(circuit, sums[i], u[i], v[i], "they split their variables differently")
            if verdict.holds is False:
                return verdict
    return verdict


def _suspects(walker: Walker, graph: Graph) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of sums with two inputs that the masks do not tell apart. They start small, for a quick no."""
    owner = ragged.owners(ragged.lengths(graph.offsets))
    edges = np.flatnonzero((graph.kinds[owner] == SUM) & graph.weights.nonzero)
    offsets = ragged.offsets_of(np.bincount(owner[edges], minlength=len(graph)))
    first, _ = ragged.classes(graph.inputs[edges], offsets)  # sums of the same inputs stand or fall together
    edges = edges[ragged.select(offsets, first)[1]]
    owner, inputs = owner[edges], graph.inputs[edges]
    later = np.bincount(owner, minlength=len(graph)).cumsum()[owner] - np.arange(len(edges)) - 1
    before, start, size = np.r_[0, later.cumsum()], 0, 64
    while start < len(edges):
        require_edges(before[start] / PRUNED_SHARE, "checking determinism")
        stop = max(start + 1, int(before.searchsorted(before[start] + size, "right")) - 1)
        i = np.arange(start, stop).repeat(later[start:stop])
        j = ragged.ranges(np.arange(start, stop) + 1, later[start:stop])
        agree = walker.agreeing(inputs[i], inputs[j])
        if len(agree):
            yield owner[i[agree]], inputs[i[agree]], inputs[j[agree]]
        start, size = stop, min(16 * size, max(64, LARGEST_BATCH // walker.masks.width))


def _undecided(circuit: Circuit, unit: int, u: int, v: int, reason: str) -> Verdict:
    """Unknown, unless a point of one input's support happens to lie in the other's."""
    alive = circuit.graph.alive(circuit.leaves.nonzero)
    for start in (u, v):
        verdict = _probe(circuit, _point(circuit, circuit.leaves, _one_term(circuit.graph, alive, start)))
        if verdict.holds is False:
            return verdict
    inputs = f"inputs {circuit.label(u)} and {circuit.label(v)} of sum {circuit.label(unit)}"
    return Verdict(None, f"no state or interval tells {inputs} apart, and {reason}")


def _probe(circuit: Circuit, point: Array) -> Verdict:
    """Look for an overlap at one point."""
    graph = circuit.graph
    nonzero = graph.evaluate(circuit.leaves.at(point[None])[:, 0]).nonzero
    for layer in graph.layers:
        if layer.dense:
            for unit in layer.units.start + np.flatnonzero(layer.dense.count_terms(nonzero[:, None]).ravel() > 1)[:1]:
                return Verdict(
                    False, f"two inputs of sum {circuit.label(unit)} are non-zero at {_show(circuit, unit, point)}"
                )
        elif layer.kind == SUM:
            active = nonzero[layer.inputs] & graph.weights.nonzero[layer.edges]
            for row in np.flatnonzero(layer.reduce(np.add, active.astype(np.int64), 0) > 1)[:1]:
                edges = slice(layer.offsets[row], layer.offsets[row + 1])
                u, v = layer.inputs[edges][active[edges]][:2]
                return _overlap(circuit, layer.units.start + row, u, v, point)
    return Verdict(None)


def _one_term(graph: Graph, alive: Array, unit: int) -> Array:
    """The leaves of one non-zero term under a unit."""
    stack, seen, counts = [unit], {unit}, graph.weights.nonzero
    while stack:
        inputs = graph.inputs_of(unit := stack.pop())
        if graph.kinds[unit] == SUM:
            inputs = inputs[alive[inputs] & counts[graph.offsets[unit] : graph.offsets[unit + 1]]][:1]
        stack += set(inputs.tolist()) - seen
        seen.update(inputs.tolist())
    return np.array(sorted(unit for unit in seen if graph.kinds[unit] == LEAF), np.int64)


@quiet
def _point(circuit: Circuit, leaves: Leaves, chosen: Array) -> Array:
    """A row at which the last chosen leaf on each variable is not zero."""
    leaves, point = leaves.take(chosen), np.zeros(len(circuit.variables))
    point[leaves.variable] = leaves.inner_points()
    return point


def _overlap(circuit: Circuit, unit: int, u: int, v: int, point: Array) -> Verdict:
    inputs = f"inputs {circuit.label(u)} and {circuit.label(v)} of sum {circuit.label(unit)}"
    return Verdict(False, f"{inputs} are both non-zero at {_show(circuit, unit, point)}")


def _show(circuit: Circuit, unit: int, point: Array) -> str:
    values = [
        f"{circuit.variables[v].name} = {circuit.variables[v].show(point[v])}" for v in members(circuit.scopes.of(unit))
    ]
    return listing(values, 12) if values else "every point"
