"""Joins two sums that branch on one variable: a term finds its partners by bisection, and does not try them all."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.walk import Terms, WalkLoops
from pcli.circuit.graph import SUM
from pcli.inference.walk.operand import Operand
from pcli.inference.walk.spans import NO_VARIABLE, Spans

WIDE = 8  # terms of a sum, from which two bisections cost less than comparing its masks
MANY_LOOKS = 1 << 14  # in one step, from which they cost more than finding the spans of a circuit's layer


class Join:
    """Puts the terms of a side's wide sums in the order of their spans, and finds those that meet another span.

    A sum can be searched if all its terms have spans on one variable, and none lies strictly inside another.
    """

    def __init__(self, side: Operand, loops: WalkLoops) -> None:
        graph = side.circuit.graph
        spans = side.spans
        self.loops = loops
        sums = np.flatnonzero((graph.kinds == SUM) & (graph.fan_in() >= WIDE) & (spans.variable[:-1] != NO_VARIABLE))
        counts, edges = ragged.select(graph.offsets, sums)
        owners = sums.repeat(counts)
        terms = side.inputs[edges]
        self.reordered = any(len(_falling(owners, ends[terms])) for ends in (spans.low, spans.high))
        if self.reordered:
            side.reorder(edges, np.lexsort((spans.high[terms], spans.low[terms], owners)))

        # (edges,): the ends of each term's span.
        self.low = spans.low[side.inputs[: len(graph.inputs)]]
        self.high = spans.high[side.inputs[: len(graph.inputs)]]
        # (units + 1,): the variable by which each can be searched. The last stands for any appended unit.
        self.variable = np.full(len(graph) + 1, NO_VARIABLE)
        self.variable[sums] = spans.variable[sums]
        self.variable[_falling(owners, self.high[edges])] = NO_VARIABLE

    def can_search(self, units: Array) -> Array:
        """A flag for each of the (units,)."""
        return self.variable.take(units, mode="clip") != NO_VARIABLE

    def narrowed(self, sums: Array, terms: Terms, spans: Spans) -> Terms:
        """Of the terms of each of the (runs,) units, only those that may meet its span."""
        variable = self.variable.take(sums, mode="clip")
        searched = np.flatnonzero((variable == spans.variable) & (variable != NO_VARIABLE))
        start = terms.first[searched]
        end = start + terms.counts[searched]
        start = self.loops.bisect(self.high, start, end, spans.low[searched])
        end = self.loops.bisect(self.low, start, end, np.nextafter(spans.high[searched], -np.inf))
        first = terms.first.copy()
        counts = terms.counts.copy()
        first[searched] = start
        counts[searched] = end - start
        return Terms(terms.units, first, counts)


def _falling(owners: Array, ends: Array) -> Array:
    """Those of the (edges,) owners within which the (edges,) ends are out of order."""
    return owners[1:][(ends[1:] < ends[:-1]) & (owners[1:] == owners[:-1])]
