"""Segments: the stretches between the merged knots of linear splines, on each of which all of them are straight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.parts import Interval

NO_SPLINE = -1  # stands for that of padding, or of an affine flow, whose knot divides nothing


class Segments(NamedTuple):
    """Arrays are (segments,), from left to right. The first and the last are unbounded."""

    low: Array
    high: Array
    anchor: Array  # a finite end

    @staticmethod
    def between(knots: Array) -> Segments:
        """From one or more increasing (knots,)."""
        return Segments(np.r_[-np.inf, knots], np.r_[knots, np.inf], np.r_[knots[0], knots])

    def met_by(self, interval: Interval) -> tuple[Array, Array]:
        """(leaves,): the first segment that each interval meets, and how many it does. None may be empty."""
        first = self.high.searchsorted(interval.low, "right")
        return first, self.low.searchsorted(interval.high) - first

    def lines(self, flows: Flows, chosen: Array) -> tuple[Array, Array]:
        """g at the anchors and g′, as (chosen, segments), for flows that are straight on every segment."""
        splines, which = np.unique(flows.spline[chosen], return_inverse=True)
        pieces = flows.splines.locate(splines[:, None], self.low)
        y, slope = flows.splines.along(pieces, self.anchor)
        return flows.mapped(chosen[:, None], y[which], slope[which])


def by_splines(leaves: FlowProducts, chosen: Array) -> Iterator[tuple[Array, Segments]]:
    """Some (chosen,) leaves, in groups whose factors have the same splines, and the segments of each group.

    Each leaf has a factor that is not affine.
    """
    if not len(chosen):
        return
    flows = leaves.flows
    splines = leaves.per_factor(np.where(flows.is_affine, NO_SPLINE, flows.spline), NO_SPLINE)[chosen]
    _, group = ragged.distinct_rows(splines)
    order = group.argsort(kind="stable")
    for start, stop in ragged.runs(group[order]):
        own = splines[order[start]]
        knots = flows.splines.take(own[own != NO_SPLINE]).knots
        yield chosen[order[start:stop]], Segments.between(np.unique(knots[:, 0]))
