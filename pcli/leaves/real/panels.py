"""Panels: the stretches of the line on which a leaf is smooth, each mapped from τ in (0, 1)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import roots, values
from pcli.leaves.real.bases import Base, is_density
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.tails import LEFT, RIGHT, tail

# In a base's units, around where it has its mass. More marks would save rounds of halving, and cost first panels.
LANDMARKS = np.array([-7.0, -2.5, 0.0, 2.5, 7.0])
WIDENING = 4  # of an unbounded panel's span at each split; a larger one reaches far mass sooner, in coarser panels
LEAST_SPAN = 1e-12  # of the distance from 0: some thousands of float64's steps, so that the nodes stay apart


class Points(NamedTuple):
    """The points anchor + step, as (panels, points) arrays. Apart, the two hold more digits than their sum."""

    anchor: Array  # a finite end of the panel
    step: Array
    log_jacobian: Array  # log |dx / dτ|


class Panels(NamedTuple):
    """Arrays are (panels,). One with an infinite end is mapped by x = its other end ± span·(τ^-stretch − 1)."""

    leaf: Array
    low: Array
    high: Array
    span: Array
    stretch: Array

    def take(self, panels: Index) -> Panels:
        return Panels(*(column[panels] for column in self))

    @staticmethod
    def join(parts: list[Panels]) -> Panels:
        return Panels(*(np.concatenate(columns) for columns in zip(*parts)))

    @property
    def width(self) -> Array:
        """(panels,)"""
        return self.high - self.low

    def offsets(self, leaves: int) -> Array:
        """(leaves + 1,): where each leaf's panels start, if they are in order."""
        return ragged.offsets_of(np.bincount(self.leaf, minlength=leaves))

    @quiet
    def points(self, tau: Array) -> Points:
        """The points at (points,) or (panels, points) values of τ."""
        width = self.width[:, None]
        step = width * tau
        log_jacobian = np.full(step.shape, np.log(width))

        far = np.flatnonzero(np.isinf(width))
        log_tau = np.log(np.broadcast_to(tau, step.shape)[far])
        span = self.span[far, None]
        stretch = self.stretch[far, None]
        step[far] = np.where(np.isinf(self.low[far, None]), -span, span) * np.expm1(-stretch * log_tau)
        log_jacobian[far] = np.log(span * stretch) - (stretch + 1) * log_tau

        # τ = 1 is an end itself, which low + width might miss by rounding.
        start = np.where(np.isinf(self.low), self.high, self.low)
        end = np.where(np.isfinite(self.width), self.high, start)
        anchor = np.where(tau == 1, end[:, None], start[:, None])
        step *= tau < 1
        return Points(anchor, step, log_jacobian)

    def integrand(self, leaves: FlowProducts, tau: Array) -> Signed:
        """leaf(x)·|dx / dτ| as (panels, points), at (points,) values of τ."""
        own = leaves.take(self.leaf)
        pieces = values.locate(own, self.low[:, None])
        anchor, step, log_jacobian = self.points(tau)
        found = values.on_pieces(own, pieces, anchor, step)
        return Signed(found.log + log_jacobian, found.negative)

    @quiet
    def halved(self) -> Panels:
        """All the left halves, then all the right ones. An unbounded panel gives up a bounded part."""
        part = (WIDENING - 1) * self.span
        middle = self.low / 2 + self.high / 2
        cut = np.select([np.isinf(self.low), np.isinf(self.high)], [self.high - part, self.low + part], middle)
        wider = self._replace(span=WIDENING * self.span)
        return Panels.join([wider._replace(high=cut), wider._replace(low=cut)])


def cut_counts(leaves: FlowProducts) -> Array:
    """(leaves,): about how many cuts `first_panels` makes."""
    ends = 2
    leaf, flow = leaves.factors
    breaks = leaves.flows.break_counts(flow, leaves.interval.low[leaf], leaves.interval.high[leaf])
    return ends + np.bincount(leaf, breaks + len(LANDMARKS), len(leaves))


@quiet
def first_panels(leaves: FlowProducts) -> Panels:
    """Cut each leaf's interval wherever one of its flows changes piece, has its mass, or is zero."""
    owner, cut = _cuts(leaves)
    span = _spans(leaves, owner, cut)
    cut = cut.clip(leaves.interval.low[owner], leaves.interval.high[owner])
    starts = np.flatnonzero((owner[:-1] == owner[1:]) & (cut[:-1] < cut[1:]))
    leaf = owner[starts]
    low = cut[starts]
    high = cut[starts + 1]
    stretch = np.ones(len(leaf))
    for side, end in ((RIGHT, high), (LEFT, low)):
        far = np.flatnonzero(np.isinf(end))
        if len(far):  # with this stretch, a tail that falls as a slow power becomes nearly constant in τ
            stretch[far] = np.maximum(1, 1 / tail(leaves.take(leaf[far]), side).decay)
    return Panels(leaf, low, high, span[leaf] / 2, stretch)


def _cuts(leaves: FlowProducts) -> tuple[Array, Array]:
    """The (cuts,) leaves and points, sorted by both. They may repeat, or lie outside the interval."""
    flows = leaves.flows
    leaf, flow = leaves.factors

    counts, breaks = flows.breaks_within(flow, leaves.interval.low[leaf], leaves.interval.high[leaf])
    found = [(leaf.repeat(counts), breaks)]
    density = is_density(flows.base[flow])
    landmarks = flows.inverse(flow[density, None], LANDMARKS)
    found.append((leaf[density].repeat(len(LANDMARKS)), landmarks.ravel()))
    for one in np.unique(leaf[flows.base[flow] == Base.POLYNOMIAL]):
        zeros = roots.roots(leaves, one)
        found.append((np.full(len(zeros), one), zeros))
    everyone = np.arange(len(leaves))
    found += [(everyone, leaves.interval.low), (everyone, leaves.interval.high)]

    owner, cut = (np.concatenate(column) for column in zip(*found))
    order = np.lexsort((cut, owner))
    return owner[order], cut[order]


def _spans(leaves: FlowProducts, owner: Array, cut: Array) -> Array:
    """(leaves,): the scale on which each one changes, judged by its (cuts,)."""
    offsets = ragged.offsets_of(np.bincount(owner))
    finite = np.isfinite(cut)
    lowest = ragged.reduce(np.minimum, np.where(finite, cut, np.inf), offsets, 0)
    highest = ragged.reduce(np.maximum, np.where(finite, cut, -np.inf), offsets, 0)
    farthest = ragged.reduce(np.maximum, np.where(finite, np.abs(cut), 0), offsets, 0)
    # Only a density's landmarks show its scale. Halving mends a span that is too wide sooner than one too narrow.
    least = np.where(is_density(leaves.bases).any(axis=1), 0.0, 1.0)
    return np.maximum(np.maximum(highest - lowest, least), LEAST_SPAN * farthest)
