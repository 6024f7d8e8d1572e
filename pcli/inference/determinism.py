"""Whether the inputs of every sum have disjoint supports, with a point where two do not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.layers import ProductLayer
from pcli.circuit.rewrite import lowered
from pcli.inference.logs import unit_values
from pcli.inference.semirings import Alive
from pcli.inference.structure import decomposable
from pcli.inference.supports import with_boxes
from pcli.inference.walk.spans import Spans
from pcli.inference.walk.walker import PRUNED_SHARE, Walker
from pcli.inference.witnesses import one_term, point_in, show
from pcli.runtime.errors import OverLimit
from pcli.runtime.resources import require_edges, spend

FIRST_BATCH = 64  # pairs of inputs: few, since most circuits that are not deterministic show it at once
GROWTH = 16  # from batch to batch, so that a deterministic circuit takes only a handful
LARGEST_BATCH = 1 << 20  # mask words: 8 MiB for each side


class _Suspect(NamedTuple):
    """A sum, and two of its inputs that may overlap."""

    unit: int
    u: int
    v: int

    def inputs_in(self, circuit: Circuit) -> str:
        return f"inputs {circuit.label(self.u)} and {circuit.label(self.v)} of sum {circuit.label(self.unit)}"


def deterministic(circuit: Circuit) -> Verdict:
    """Exact for a structured-decomposable circuit. For another, the answer can be unknown."""
    circuit = with_boxes(circuit)
    if circuit.graph.dense or not decomposable(circuit):
        verdict = _probe(circuit, point_in(circuit, circuit.leaves))
        if verdict.holds is False:
            return verdict
    # The proof multiplies each sum's inputs with each other, so they must be units.
    return _by_walking(lowered(circuit))


def _by_walking(circuit: Circuit) -> Verdict:
    """Sums are taken from the leaves up. Below the first overlap no terms can cancel, so that overlap is real."""
    walker = Walker(circuit, circuit, tolerant=True)
    verdict = YES
    for sums, u, v in _suspects(walker):
        suspects = np.c_[sums, u, v]
        if not decomposable(circuit):
            return _undecided(circuit, _Suspect(*suspects[0]), "it is not decomposable")
        try:
            pairing = walker.walk(u, v)
        except OverLimit:
            if (guess := _undecided(circuit, _Suspect(*suspects[0]), "they are too large")).holds is None:
                raise
            return guess
        product = pairing.graph(1, 1)
        spend(len(product.inputs))
        leaves = pairing.leaves(1, 1)
        alive = _AliveUnlessStuck(product, pairing.stuck).of(product, leaves.nonzero)
        overlapping = np.flatnonzero(alive[pairing.roots])
        if len(overlapping):
            first = overlapping[0]
            point = point_in(circuit, one_term(product, leaves, alive, pairing.roots[first]))
            return _overlap(circuit, _Suspect(*suspects[first]), point)
        if not len(pairing.stuck):
            continue
        doubtful = np.flatnonzero(Alive().of(product, leaves.nonzero)[pairing.roots])
        if len(doubtful):
            verdict = _undecided(circuit, _Suspect(*suspects[doubtful[0]]), "they split their variables differently")
            if verdict.holds is False:
                return verdict
    return verdict


class _AliveUnlessStuck(Alive):
    """A pair that could not be matched proves no overlap."""

    def __init__(self, graph: Graph, stuck: Array) -> None:
        """`stuck` is (pairs,): products of the graph."""
        self.matched = np.bincount(stuck, minlength=len(graph)) == 0

    def products(self, layer: ProductLayer, values: Array) -> None:
        super().products(layer, values)
        values[layer.units] &= self.matched[layer.units]


def _suspects(walker: Walker) -> Iterator[tuple[Array, Array, Array]]:
    """Batches of (suspects,): a sum, and two of its inputs that neither the masks nor their spans tell apart."""
    graph = walker.p.circuit.graph
    spans = walker.p.spans
    owners = graph.owners()
    edges = _crowded_edges(graph, spans)
    offsets = ragged.offsets_of(np.bincount(owners[edges], minlength=len(graph)))
    examples, _ = ragged.classes(graph.inputs[edges], offsets)  # sums of the same inputs stand or fall together
    edges = edges[ragged.select(offsets, examples)[1]]
    owners = owners[edges]
    inputs = graph.inputs[edges]
    # Each edge is paired with the later ones of its sum.
    later = np.bincount(owners, minlength=len(graph)).cumsum()[owners] - np.arange(len(edges)) - 1
    pairs_before = ragged.offsets_of(later)
    start = 0
    size = FIRST_BATCH
    while start < len(edges):
        require_edges(pairs_before[start] / PRUNED_SHARE, "checking determinism")
        stop = max(start + 1, int(pairs_before.searchsorted(pairs_before[start] + size, "right")) - 1)
        i = np.arange(start, stop).repeat(later[start:stop])
        j = ragged.ranges(np.arange(start, stop) + 1, later[start:stop])
        agree = walker.agreeing(inputs[i], inputs[j])
        agree = agree[~spans.take(inputs[i[agree]]).apart(spans.take(inputs[j[agree]]))]
        if len(agree):
            yield owners[i[agree]], inputs[i[agree]], inputs[j[agree]]
        start = stop
        size = min(GROWTH * size, max(FIRST_BATCH, LARGEST_BATCH // walker.masks.width))


def _crowded_edges(graph: Graph, spans: Spans) -> Array:
    """The (edges,) of non-zero weight into those sums that sorting the spans does not clear.

    Sums that are nested in one another, and used nowhere else, are sorted as one: a pair walk would go down the whole
    nest from each of them.
    """
    owners = graph.owners()
    edges = np.flatnonzero((graph.kinds[owners] == SUM) & graph.weights.nonzero)
    inputs = graph.inputs[edges]
    nested = (graph.kinds[inputs] == SUM) & (np.bincount(graph.inputs, minlength=len(graph))[inputs] == 1)
    outermost = np.arange(len(graph))
    outermost[inputs[nested]] = owners[edges[nested]]
    while (outermost[outermost] != outermost).any():
        outermost = outermost[outermost]  # each round doubles the levels that it skips
    nests = outermost[owners[edges]]
    return edges[np.isin(nests, spans.take(inputs[~nested]).crowded(nests[~nested]))]


def _undecided(circuit: Circuit, suspect: _Suspect, reason: str) -> Verdict:
    """Unknown, unless a point of one input's support happens to lie in the other's."""
    alive = Alive().of(circuit.graph, circuit.leaves.nonzero)
    for unit in (suspect.u, suspect.v):
        verdict = _probe(circuit, point_in(circuit, one_term(circuit.graph, circuit.leaves, alive, unit)))
        if verdict.holds is False:
            return verdict
    return Verdict(None, f"no state or interval tells {suspect.inputs_in(circuit)} apart, and {reason}")


def _probe(circuit: Circuit, point: Array) -> Verdict:
    """Look for an overlap at one (variables,) point."""
    graph = circuit.graph
    nonzero = unit_values(graph, circuit.leaves.at(point[None])[:, 0]).nonzero
    active = nonzero[graph.inputs] & graph.weights.nonzero
    terms = np.bincount(graph.owners()[active], minlength=len(graph)) * (graph.kinds == SUM)
    for start, groups in graph.dense.items():
        terms[start : start + len(groups) * groups.width] = groups.count_terms(nonzero[:, None]).ravel().clip(0, 2)
    if terms.max() < 2:
        return Verdict(None)
    unit = int(np.argmax(terms > 1))
    if graph.kinds[unit] != SUM:
        return Verdict(False, f"two inputs of sum {circuit.label(unit)} are non-zero at {show(circuit, unit, point)}")
    u, v, *_ = graph.inputs_of(unit)[active[graph.offsets[unit] : graph.offsets[unit + 1]]]
    return _overlap(circuit, _Suspect(unit, u, v), point)


def _overlap(circuit: Circuit, suspect: _Suspect, point: Array) -> Verdict:
    """No, because of a (variables,) point."""
    return Verdict(False, f"{suspect.inputs_in(circuit)} are both non-zero at {show(circuit, suspect.unit, point)}")
