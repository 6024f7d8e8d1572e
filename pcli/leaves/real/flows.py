"""Flows: the functions base(g(x))·g′(x), for a linear rational spline g.

Every function that a real leaf is made of has this form. A spline with a single knot is affine, so a Gaussian is a
one-knot flow into the normal base, and a polynomial is one into the polynomial base.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import polynomials
from pcli.leaves.real.bases import LOG_NORMAL, LOG_PEAKS, LOG_T3, Base, log_density
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Pieces, Splines

__all__ = ["LOG_NORMAL", "LOG_PEAKS", "LOG_T3", "NO_FLOWS", "Base", "Flows"]


@dataclass(frozen=True, eq=False)
class Flows:
    """A batch of flows. An argument called `flows` holds positions in it."""

    base: Array  # (flows,)
    splines: Splines  # one for each flow
    term_offsets: Array  # (flows + 1,), into `coefficients`
    coefficients: Array  # (terms,): the c₀, c₁, … of each base that has them

    @staticmethod
    def stack(base: Base, knots: Array, coefficients: Array | None = None) -> Flows:
        """Flows of one shape, from (flows, knots, 4) and (flows, terms) arrays."""
        count = len(knots)
        if coefficients is None:
            coefficients = np.zeros((count, 0))
        term_offsets = np.arange(count + 1) * coefficients.shape[1]
        return Flows(np.full(count, base, np.int8), Splines.stack(knots), term_offsets, coefficients.ravel())

    @staticmethod
    def affine(base: Base, centre: Any, slope: Any, coefficients: Array | None = None) -> Flows:
        """Flows through g(x) = slope·(x − centre), from numbers or (flows,) arrays, and (flows, terms)."""
        knots = Knots(*np.broadcast_arrays(centre, 0.0, slope, EVEN_SPLIT))
        return Flows.stack(base, knots.packed().reshape(-1, 1, len(knots)), coefficients)

    @staticmethod
    def join(parts: Sequence[Flows]) -> Flows:
        return Flows(
            base=np.concatenate([part.base for part in parts]),
            splines=Splines.join([part.splines for part in parts]),
            term_offsets=ragged.offsets_of(np.concatenate([part.term_counts for part in parts])),
            coefficients=np.concatenate([part.coefficients for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.base)

    def take(self, flows: Array) -> Flows:
        """The (chosen,) flows."""
        counts, terms = ragged.select(self.term_offsets, flows)
        return Flows(self.base[flows], self.splines.take(flows), ragged.offsets_of(counts), self.coefficients[terms])

    def distinct(self) -> tuple[Flows, Array]:
        """The flows without repeats, and the (flows,) position of each among those."""
        _, term_classes = ragged.classes(self.coefficients, self.term_offsets)
        traits = np.c_[self.base, self.splines.classes(), term_classes]
        first, position = ragged.classes(traits.ravel(), traits.shape[1] * np.arange(len(self) + 1))
        return self.take(first), position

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

    # Each flow's map g. `Splines` says what these mean; only this class knows which spline is whose.

    @property
    def knots(self) -> Array:
        """(knots, 4), flow after flow."""
        return self.splines.knots

    @property
    def sizes(self) -> Array:
        """The (flows,) numbers of knots."""
        return self.splines.sizes

    def first_knots(self, flows: Array) -> Knots:
        """In the shape of `flows`."""
        return self.splines.first_knots(flows)

    def last_knots(self, flows: Array) -> Knots:
        """In the shape of `flows`."""
        return self.splines.last_knots(flows)

    def pieces_of(self, flows: Array) -> tuple[Array, Pieces]:
        """The (chosen,) numbers of pieces of some flows, and those pieces one after another."""
        return self.splines.pieces_of(flows)

    def steepest(self) -> Array:
        """The (flows,) largest values of g′."""
        return self.splines.steepest()

    def locate(self, flows: Array, x: Array) -> Array:
        """The piece that holds x, for `values`. The arguments broadcast to one shape."""
        return self.splines.locate(flows, x)

    def forward(self, flows: Array, x: Array) -> Array:
        """g(x), also at ±∞. The arguments broadcast to one shape."""
        return self.splines.forward(flows, x)

    def inverse(self, flows: Array, y: Array) -> Array:
        """g⁻¹(y), also at ±∞. The arguments broadcast to one shape."""
        return self.splines.inverse(flows, y)

    # Values

    @quiet
    def values(self, flows: Array, piece: Array, x: Array, step: Array | float = 0.0) -> Signed:
        """base(g)·g′ at x + step, for (chosen,) flows. The other arguments broadcast to the result's (chosen, points)."""
        y, slope = self.splines.along(piece, x, step)
        values = Signed.exp(np.log(slope))
        bases = self.base[flows]
        for base in map(Base, np.flatnonzero(np.bincount(bases)).tolist()):
            own = bases == base
            rows = slice(None) if own.all() else np.flatnonzero(own)  # a slice saves the copies
            if base == Base.POLYNOMIAL:
                # Near a root, y has lost digits that g(x) and the rise from there still hold.
                anchor, anchor_slope = self.splines.along(piece, x)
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
