"""Flows: the functions base(g(x))·g′(x), for a linear rational spline g.

Every function that a real leaf is made of has this form. A spline with a single knot is affine, so a Gaussian is a
one-knot flow into the normal base, and a polynomial is one into the polynomial base.

Flows can share a spline S, each through an affine map of its own: g = a·S + b, with a > 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import polynomials
from pcli.leaves.real.bases import LOG_NORMAL, LOG_PEAKS, LOG_T3, Base, log_density
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Pieces, Splines

__all__ = ["LOG_NORMAL", "LOG_PEAKS", "LOG_T3", "NO_FLOWS", "Base", "Flows"]

IDENTITY = (1.0, 0.0)  # the a and b of a flow whose g is its spline


@dataclass(frozen=True, eq=False)
class Flows:
    """A batch of flows. An argument called `flows` holds positions in it."""

    base: Array  # (flows,)
    splines: Splines
    spline: Array  # (flows,): the position of its S in `splines`
    maps: Array  # (flows, 2): a and b
    term_offsets: Array  # (flows + 1,), into `coefficients`
    coefficients: Array  # (terms,): the c₀, c₁, … of each base that has them

    @staticmethod
    def stack(base: Base, knots: Array, coefficients: Array | None = None) -> Flows:
        """Flows of one shape, from (flows, knots, 4) and (flows, terms) arrays."""
        count = len(knots)
        if coefficients is None:
            coefficients = np.zeros((count, 0))
        term_offsets = np.arange(count + 1) * coefficients.shape[1]
        bases = np.full(count, base, np.int8)
        maps = np.tile(IDENTITY, (count, 1))
        return Flows(bases, Splines.stack(knots), np.arange(count), maps, term_offsets, coefficients.ravel())

    @staticmethod
    def affine(base: Base, centre: Any, slope: Any, coefficients: Array | None = None) -> Flows:
        """Flows through g(x) = slope·(x − centre), from numbers or (flows,) arrays, and (flows, terms)."""
        knots = Knots(*np.broadcast_arrays(centre, 0.0, slope, EVEN_SPLIT))
        return Flows.stack(base, knots.packed().reshape(-1, 1, len(knots)), coefficients)

    @staticmethod
    def join(parts: Sequence[Flows]) -> Flows:
        firsts = ragged.offsets_of([len(part.splines) for part in parts])
        return Flows(
            base=np.concatenate([part.base for part in parts]),
            splines=Splines.join([part.splines for part in parts]),
            spline=np.concatenate([part.spline + first for part, first in zip(parts, firsts)]),
            maps=np.concatenate([part.maps for part in parts]),
            term_offsets=ragged.offsets_of(np.concatenate([part.term_counts for part in parts])),
            coefficients=np.concatenate([part.coefficients for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.base)

    def take(self, flows: Array) -> Flows:
        """The (chosen,) flows, with only their splines, in the order of first use."""
        first, used = ragged.distinct(self.spline[flows])
        order = first.argsort()
        counts, terms = ragged.select(self.term_offsets, flows)
        return Flows(
            base=self.base[flows],
            splines=self.splines.take(self.spline[flows][first[order]]),
            spline=order.argsort()[used],
            maps=self.maps[flows],
            term_offsets=ragged.offsets_of(counts),
            coefficients=self.coefficients[terms],
        )

    def distinct(self) -> tuple[Flows, Array]:
        """The flows without repeats, on splines without repeats, and the (flows,) position of each among those."""
        first_spline, spline_classes = self.splines.classes()
        spline = first_spline[spline_classes[self.spline]]
        _, term_classes = ragged.classes(self.coefficients, self.term_offsets)
        traits = np.c_[self.base, spline, self.maps + 0.0, term_classes]  # adding 0 turns −0 into 0
        first, position = ragged.classes(traits.ravel(), traits.shape[1] * np.arange(len(self) + 1))
        return replace(self, spline=spline).take(first), position

    # The coefficients

    @property
    def term_counts(self) -> Array:
        """The (flows,) numbers of coefficients."""
        return ragged.lengths(self.term_offsets)

    @property
    def degrees(self) -> Array:
        """(flows,): a polynomial's degree."""
        return self.term_counts - 1

    @property
    def leading(self) -> Array:
        """(flows,): the last coefficient of a flow that has any."""
        return np.append(0.0, self.coefficients)[self.term_offsets[1:]]

    def terms_of(self, flow: int) -> polynomials.Terms:
        return tuple(self.coefficients[self.term_offsets[flow] : self.term_offsets[flow + 1]].tolist())

    # Each flow's map g. `Splines` says what these mean.

    @property
    def knots(self) -> Array:
        """(knots, 4), flow after flow, for flows that are all `plain`."""
        if not self.plain.all():
            raise ValueError("knots alone do not describe a flow with a kink or an affine map")
        return self.splines.take(self.spline).knots

    @property
    def sizes(self) -> Array:
        """The (flows,) numbers of knots."""
        return self.splines.sizes[self.spline]

    @property
    def is_mapped(self) -> Array:
        """(flows,): whether g differs from its spline."""
        return np.any(self.maps != IDENTITY, axis=1)

    @property
    def plain(self) -> Array:
        """(flows,): whether g is its spline, and has no kink."""
        return ~self.is_mapped & ~self.splines.is_kinked[self.spline]

    @property
    def is_affine(self) -> Array:
        """(flows,)"""
        return (self.sizes == 1) & ~self.splines.is_kinked[self.spline]

    @property
    def is_linear(self) -> Array:
        """(flows,): whether g is made of straight lines."""
        return self.splines.is_linear[self.spline]

    def mapped(self, flows: Array, y: Array, slope: Array) -> tuple[Array, Array]:
        """g and g′ from S and S′. The arguments broadcast to one shape."""
        a = self.maps[flows, 0]
        return a * y + self.maps[flows, 1], a * slope

    def _mapped_knots(self, flows: Array, knots: Knots) -> Knots:
        """In the shape of `flows`."""
        y, slope = self.mapped(flows, knots.y, knots.slope)
        return knots._replace(y=y, slope=slope)

    def first_knots(self, flows: Array) -> Knots:
        """In the shape of `flows`."""
        return self._mapped_knots(flows, self.splines.first_knots(self.spline[flows]))

    def last_knots(self, flows: Array) -> Knots:
        """In the shape of `flows`."""
        return self._mapped_knots(flows, self.splines.last_knots(self.spline[flows]))

    def pieces_of(self, flows: Array) -> tuple[Array, Pieces]:
        """The (chosen,) numbers of pieces of some flows, and those pieces one after another."""
        counts, pieces = self.splines.pieces_of(self.spline[flows])
        y, slope = self.mapped(flows.repeat(counts), pieces.y, pieces.slope)
        return counts, pieces._replace(y=y, slope=slope)

    def breaks_within(self, flows: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """The (chosen,) numbers of breaks of some flows in (low, high], and those breaks one after another."""
        return self.splines.breaks_within(self.spline[flows], low, high)

    def break_counts(self, flows: Array, low: Array, high: Array) -> Array:
        """Only the (chosen,) numbers."""
        _, counts = self.splines.break_ranges(self.spline[flows], low, high)
        return counts

    def offsets(self, flows: Array) -> Array:
        """How large the terms are that g adds up where it is near 0, in the shape of `flows`. It is rounded by as much."""
        spline = self.spline[flows]
        ends = np.maximum(np.abs(self.splines.first_knots(spline).y), np.abs(self.splines.last_knots(spline).y))
        return self.maps[flows, 0] * ends + np.abs(self.maps[flows, 1])

    def steepest(self) -> Array:
        """The (flows,) largest values of g′."""
        return self.maps[:, 0] * self.splines.steepest()[self.spline]

    def locate(self, flows: Array, x: Array) -> Array:
        """The piece that holds x, for `along` and `values`. The arguments broadcast to one shape."""
        return self.splines.locate(self.spline[flows], x)

    def along(self, flows: Array, piece: Array, x: Array, step: Array | float = 0.0) -> tuple[Array, Array]:
        """g and g′ at x + step, on located pieces. The arguments broadcast to one shape."""
        return self.mapped(flows, *self.splines.along(piece, x, step))

    @quiet
    def forward(self, flows: Array, x: Array) -> Array:
        """g(x), also at ±∞. The arguments broadcast to one shape."""
        return self.maps[flows, 0] * self.splines.forward(self.spline[flows], x) + self.maps[flows, 1]

    @quiet
    def inverse(self, flows: Array, y: Array) -> Array:
        """g⁻¹(y), also at ±∞. The arguments broadcast to one shape."""
        return self.splines.inverse(self.spline[flows], (y - self.maps[flows, 1]) / self.maps[flows, 0])

    # Values

    @quiet
    def values(self, flows: Array, piece: Array, x: Array, step: Array | float = 0.0) -> Signed:
        """base(g)·g′ at x + step, for (chosen,) flows. The other arguments broadcast to the result's (chosen, points)."""
        y, slope = self.along(flows[:, None], piece, x, step)
        values = Signed.exp(np.log(slope))
        bases = self.base[flows]
        for base in map(Base, np.flatnonzero(np.bincount(bases)).tolist()):
            own = bases == base
            rows = slice(None) if own.all() else np.flatnonzero(own)  # a slice saves the copies
            if base == Base.POLYNOMIAL:
                # Near a root, y has lost digits that g(x) and the rise from there still hold.
                anchor, anchor_slope = self.along(flows[:, None], piece, x)
                anchor = np.broadcast_to(anchor, y.shape)
                rise = step * np.sqrt(slope) * np.sqrt(anchor_slope)  # a Möbius map's secant is this mean of its slopes
                values[rows] = values[rows] * self._polynomials(flows[rows], anchor[rows], rise[rows])
            elif base == Base.EXPONENTIAL:
                first = self.term_offsets[flows[rows], None]
                values.log[rows] += self.coefficients[first] + self.coefficients[first + 1] * y[rows]
            else:
                values.log[rows] += log_density(base, y[rows])
        return values

    def _polynomials(self, flows: Array, anchor: Array, rise: Array) -> Signed:
        """The bases of (chosen,) polynomial flows at anchor + rise, as (chosen, points) arrays."""
        counts, terms = ragged.select(self.term_offsets, flows)
        padded = np.zeros((len(flows), counts.max()))
        padded[np.arange(counts.max()) < counts[:, None]] = self.coefficients[terms]
        values, lost = polynomials.horner(padded, counts - 1, anchor + rise)
        for row in np.flatnonzero(lost.any(axis=1)).tolist():
            cells = (row, lost[row])
            values[cells] = polynomials.product_form(self.terms_of(flows[row]), anchor[cells], rise[cells])
        return values


# An empty batch, with the four columns of `Knots`.
NO_FLOWS = Flows.stack(Base.T3, np.zeros((0, 1, 4)))
