"""Flows: base(g(x))·g′(x) for a linear rational spline g (Dolatabadi et al. 2020).

Every function that a real leaf is made of has this form. A spline with a single knot is affine, so a
Gaussian is a one-knot flow into the normal base, and a polynomial is one into the polynomial base.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import polynomials
from pcli.leaves.real.bases import LOG_NORMAL, LOG_PEAKS, LOG_T3, Base, log_density
from pcli.leaves.real.splines import split_bins

__all__ = ["LOG_NORMAL", "LOG_PEAKS", "LOG_T3", "NO_FLOWS", "Base", "Flows"]


class Pieces(NamedTuple):
    """Möbius pieces g = y + slope·t / (1 + bend·t), where t is the distance from the knot x."""

    start: Array
    x: Array
    y: Array
    slope: Array
    bend: Array


@dataclass(frozen=True, eq=False)
class Flows:
    base: Array
    offsets: Array  # into `knots`
    knots: Array  # (knots, 4): x, y, the slope there, and the λ of the bin that follows
    terms: Array  # offsets into `coefficients`
    coefficients: Array

    @staticmethod
    def stack(base: Base, knots: Array, coefficients: Array | None = None) -> Flows:
        """Flows of one shape, from (flows, knots, 4) and (flows, terms) arrays."""
        count, size, _ = knots.shape
        coefficients = np.zeros((count, 0)) if coefficients is None else coefficients
        steps = np.arange(count + 1)
        terms = steps * coefficients.shape[1]
        return Flows(np.full(count, base, np.int8), steps * size, knots.reshape(-1, 4), terms, coefficients.ravel())

    @staticmethod
    def affine(base: Base, centre: Any, slope: Any, coefficients: Array | None = None) -> Flows:
        """Flows through g(x) = slope·(x − centre)."""
        knots = np.stack(np.broadcast_arrays(centre, 0.0, slope, 0.5), axis=-1)
        return Flows.stack(base, knots.reshape(-1, 1, 4), coefficients)

    @staticmethod
    def join(parts: Sequence[Flows]) -> Flows:
        return Flows(
            np.concatenate([part.base for part in parts]),
            ragged.offsets_of(np.concatenate([ragged.lengths(part.offsets) for part in parts])),
            np.concatenate([part.knots for part in parts]),
            ragged.offsets_of(np.concatenate([ragged.lengths(part.terms) for part in parts])),
            np.concatenate([part.coefficients for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.base)

    def take(self, flows: Array) -> Flows:
        (sizes, knots), (degrees, terms) = ragged.select(self.offsets, flows), ragged.select(self.terms, flows)
        offsets = ragged.offsets_of(sizes)
        return Flows(self.base[flows], offsets, self.knots[knots], ragged.offsets_of(degrees), self.coefficients[terms])

    def distinct(self) -> tuple[Flows, Array]:
        """The flows without repeats, and where each went."""
        shape = ragged.classes(self.knots.ravel(), 4 * self.offsets)[1]
        polynomial = ragged.classes(self.coefficients, self.terms)[1]
        first, index = ragged.classes(np.c_[self.base, shape, polynomial].ravel(), 3 * np.arange(len(self) + 1))
        return self.take(first), index

    @cached_property
    @quiet
    def pieces(self) -> Pieces:
        """Piece 2k ends at knot k and piece 2k + 1 starts there. A flow's first and last are its linear tails."""
        x, y, slope, lam = self.knots.T
        start, bend = np.stack([np.full(len(x), -np.inf), x], 1), np.zeros((len(x), 2))
        k = np.delete(np.arange(len(x)), self.offsets[1:] - 1)
        halves = split_bins(x[k + 1] - x[k], y[k + 1] - y[k], slope[k], slope[k + 1], lam[k])
        start[k + 1, 0] = x[k] + halves.middle
        bend[k, 1] = halves.leaving
        bend[k + 1, 0] = halves.arriving
        return Pieces(start.ravel(), x.repeat(2), y.repeat(2), slope.repeat(2), bend.ravel())

    @cached_property
    def _start_images(self) -> Array:
        start = self.pieces.start
        return np.where(np.isfinite(start), self.along(np.arange(len(start)), start)[0], -np.inf)

    def locate(self, flows: Array, x: Array) -> Array:
        """The piece of each flow that holds x."""
        return ragged.search(self.pieces.start, 2 * self.offsets[flows], 2 * self.offsets[flows + 1], x)

    @quiet
    def along(self, piece: Array, x: Array, step: Array | float = 0.0) -> tuple[Array, Array]:
        """g and g′ at x + step. The step is added after the knot is subtracted, so it keeps its digits."""
        _, knot, y, slope, bend = self.pieces
        t, slopes = (x - knot[piece]) + step, slope[piece]
        w = 1 + bend[piece] * t
        return y[piece] + slopes * t / w, slopes / (w * w)

    def forward(self, flows: Array, x: Array) -> Array:
        """g(x), also at ±∞."""
        return np.where(np.isinf(x), x, self.along(self.locate(flows, x), x)[0])

    @quiet
    def inverse(self, flows: Array, y: Array) -> Array:
        """g⁻¹(y), also at ±∞."""
        piece = ragged.search(self._start_images, 2 * self.offsets[flows], 2 * self.offsets[flows + 1], y)
        _, knot, image, slope, bend = self.pieces
        rise = y - image[piece]
        return np.where(np.isinf(y), y, knot[piece] + rise / (slope[piece] - bend[piece] * rise))

    @quiet
    def values(self, flows: Array, piece: Array, x: Array, step: Array | float = 0.0) -> Signed:
        """base(g)·g′ as a (flows, points) array."""
        y, slope = self.along(piece, x, step)
        values, bases = Signed.exp(np.log(slope)), self.base[flows]
        for base in np.flatnonzero(np.bincount(bases)).tolist():
            rows = slice(None) if (bases == base).all() else np.flatnonzero(bases == base)
            if base == Base.POLYNOMIAL:
                anchor, at_anchor = self.along(piece, x)
                rise = step * np.sqrt(slope) * np.sqrt(at_anchor)  # a Möbius piece's secant is this mean of its slopes
                anchor, rise = (np.broadcast_to(part, y.shape)[rows] for part in (anchor, rise))
                values[rows] = values[rows] * self._polynomial(flows[rows], anchor, rise)
            else:
                values.log[rows] += self._log_base(base, flows[rows], y[rows])
        return values

    def _log_base(self, base: int, flows: Array, y: Array) -> Array:
        if base == Base.EXPONENTIAL:
            return self.coefficients[self.terms[flows], None] + self.coefficients[self.terms[flows] + 1, None] * y
        return log_density(Base(base), y)

    def _polynomial(self, flows: Array, anchor: Array, rise: Array) -> Signed:
        """Horner's rule at anchor + rise, and the product over the roots where that overflows or cancels."""
        degree, y = ragged.lengths(self.terms)[flows] - 1, anchor + rise
        value, size = np.zeros((2, *y.shape))
        for k in range(degree.max(), -1, -1):
            term = np.where(k <= degree, self.coefficients[self.terms[flows] + np.minimum(k, degree)], 0.0)[:, None]
            value, size = value * y + term, size * np.abs(y) + np.abs(term)
        result = Signed.of(value)
        lost = (np.abs(value) < 1e-3 * size + 1e-300) & (degree[:, None] > 1) | np.isinf(size)
        for row in np.flatnonzero(lost.any(axis=1)).tolist():
            at = row, lost[row]
            result[at] = polynomials.product_form(self.terms_of(flows[row]), anchor[at], rise[at])
        return result

    def terms_of(self, flow: int) -> tuple[float, ...]:
        return tuple(self.coefficients[self.terms[flow] : self.terms[flow + 1]].tolist())

    def multiplicity(self, flow: int, x: float) -> tuple[int, int]:
        """How often x is a root of a polynomial flow, and how often it would be with other rounding of the coefficients."""
        roots, orders = polynomials.factored(self.terms_of(flow))
        here = (roots.imag == 0) & (np.abs(self.inverse(np.full(len(roots), flow), roots.real) - x) <= 1e-15 * abs(x))
        y = roots[here][0].real if here.any() else self.forward(np.array([flow]), np.array([x]))[0]
        terms, seeming = np.array(self.terms_of(flow))[::-1], 0
        while len(terms) > 1 and abs(np.polyval(terms, y)) <= 1e-14 * np.polyval(np.abs(terms), abs(y)):
            terms, seeming = np.polyder(terms), seeming + 1
        return int(orders[here].sum()), seeming

    @quiet
    def roots(self, flow: int) -> Array:
        """Where a polynomial flow is zero, or nearly so."""
        roots, terms = polynomials.factored(self.terms_of(flow))[0], self.terms_of(flow)[::-1]
        nearly = np.abs(np.polyval(terms, roots.real)) <= 1e-9 * np.polyval(np.abs(terms), np.abs(roots.real))
        y = roots.real[nearly | (roots.imag == 0)]
        return self.inverse(np.full(len(y), flow), y)


NO_FLOWS = Flows.stack(Base.T3, np.zeros((0, 1, 4)))
