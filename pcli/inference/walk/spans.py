"""For each unit, an interval of one variable outside which it is 0."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward
from pcli.leaves.family import Support
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import sizes

NO_VARIABLE = -1


def first_support(leaves: Leaves) -> Support:
    """Each leaf's intervals on its first variable. To pass over a joint leaf's others only prunes less."""
    support = leaves.support
    own = support.variable == leaves.variable[support.leaf]
    return support if own.all() else Support(*(column[own] for column in support))


class Spans(NamedTuple):
    """(units,) arrays. A mask has too few bits to tell hundreds of ranges apart, and these have exact ends."""

    variable: Array  # `NO_VARIABLE` for a unit without a span
    low: Array
    high: Array

    @staticmethod
    def of(circuit: Circuit) -> Spans:
        """Of a circuit without dense layers. They have a last entry without a span, for any unit beyond its own."""
        leaves = circuit.leaves
        support = first_support(leaves)
        count = len(circuit.graph) + 1
        spans = Spans(np.full(count, NO_VARIABLE), np.full(count, np.inf), np.full(count, -np.inf))
        spans.variable[support.leaf] = support.variable
        np.minimum.at(spans.low, support.leaf, support.low)
        np.maximum.at(spans.high, support.leaf, support.high)
        # A leaf that spans all of its variable tells nothing, and must not hide another factor's span.
        spans.variable[(spans.low == -np.inf) & (spans.high == np.inf)] = NO_VARIABLE
        states = np.bincount(support.leaf, minlength=len(leaves))
        has_every_state = states == sizes(circuit.variables)[leaves.variable]
        spans.variable[: len(leaves)][has_every_state] = NO_VARIABLE
        return upward(circuit.graph.layers, _Hulls(len(leaves)), spans)

    def take(self, units: Array) -> Spans:
        """Those of some (chosen,) units."""
        return Spans(*(array.take(units, mode="clip") for array in self))

    def apart(self, other: Spans) -> Array:
        """Whether each span is disjoint from its counterpart, on one variable."""
        same = (self.variable == other.variable) & (self.variable != NO_VARIABLE)
        return same & ((self.high <= other.low) | (other.high <= self.low))

    def crowded(self, groups: Array) -> Array:
        """Those of the spans' (spans,) groups in which two spans may meet. In sorted order, two neighbours then do."""
        order = np.lexsort((self.low, groups))
        before = order[:-1]
        after = order[1:]
        same = (self.variable[before] == self.variable[after]) & (self.variable[before] != NO_VARIABLE)
        in_turn = same & (self.high[before] <= self.low[after])
        return groups[before[(groups[before] == groups[after]) & ~in_turn]]


class _Hulls(Semiring[Spans]):
    """A sum spans its inputs' spans if they are on one variable. A product takes that of one input."""

    def __init__(self, leaves: int) -> None:
        self.leaves = leaves

    def sums(self, layer: SumLayer, values: Spans) -> None:
        below = values.take(layer.inputs)
        first = layer.reduce(np.minimum, below.variable, NO_VARIABLE)
        last = layer.reduce(np.maximum, below.variable, NO_VARIABLE)
        values.variable[layer.units] = np.where(first == last, first, NO_VARIABLE)
        values.low[layer.units] = layer.reduce(np.minimum, below.low, np.inf)
        values.high[layer.units] = layer.reduce(np.maximum, below.high, -np.inf)

    def products(self, layer: ProductLayer, values: Spans) -> None:
        edges = np.flatnonzero(values.variable[layer.inputs] != NO_VARIABLE)
        # A leaf goes first, since a sum that branches on a variable puts the ranges right under its products.
        edges = edges[np.argsort(layer.inputs[edges] >= self.leaves, kind="stable")]
        products = layer.units.start + layer.offsets.searchsorted(edges, "right") - 1
        firsts, _ = ragged.distinct(products)
        for array in values:
            array[products[firsts]] = array[layer.inputs[edges[firsts]]]
