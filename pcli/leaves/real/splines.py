"""Linear rational splines (Dolatabadi et al. 2020): increasing maps of the line, made of Möbius pieces.

A *bin* lies between two knots and has two *pieces*. Beyond its outer knots a spline goes on as a straight line, so one
with a single knot is affine.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

PIECES_PER_KNOT = 2  # one arrives at it, and one leaves it
EVEN_SPLIT = 0.5  # the λ that halves a bin. A last knot, which has no bin, carries it too


class Knots(NamedTuple):
    """Points that splines pass through, as arrays of one shape."""

    x: Array
    y: Array
    slope: Array
    lam: Array  # λ: the share of the next bin's width that its first piece takes

    @staticmethod
    def of(packed: Array) -> Knots:
        """From a (…, 4) array."""
        return Knots(*np.moveaxis(packed, -1, 0))

    def packed(self) -> Array:
        """As a (…, 4) array."""
        return np.stack(self, axis=-1)

    @property
    def root(self) -> Array:
        """Where the tangent is 0, in the same shape. That is a Gaussian's mean."""
        return self.x - self.y / self.slope


class Pieces(NamedTuple):
    """Möbius maps y + slope·t / (1 + bend·t) of the distance t from a knot x, as arrays of one shape."""

    start: Array  # each holds from here to the next one's start
    x: Array
    y: Array
    slope: Array
    bend: Array


class Halves(NamedTuple):
    """The two Möbius pieces of bins, as arrays of one shape. Each is written about its own end of the bin."""

    middle: Array  # where they meet, measured from the bin's left knot
    leaving: Array  # the bend of the piece that leaves the left knot
    arriving: Array  # the bend of the piece that arrives at the right knot


def split_bins(width: Array, height: Array, left_slope: Array, right_slope: Array, lam: Array) -> Halves:
    """The pieces that join two knots with a continuous slope. Elementwise, on arrays of any shape and device.

    At a distance t from its knot, a piece has risen by slope·t / w, with the weight w = 1 + bend·t. The spline is a
    ratio of two functions that are linear on either side of the share λ of the bin. Its denominator is 1 at the left
    knot, and the two weights below at the middle and at the right knot.
    """
    right_weight = np.sqrt(left_slope / right_slope)
    middle_weight = (lam * left_slope + (1 - lam) * right_weight * right_slope) * width / height
    middle = lam * width
    leaving = (middle_weight - 1) / middle
    arriving = (1 - middle_weight / right_weight) / ((1 - lam) * width)
    return Halves(middle, leaving, arriving)


@dataclass(frozen=True, eq=False)
class Splines:
    """A batch of splines g. An argument called `splines` holds positions in it."""

    offsets: Array  # (splines + 1,), into `knots`
    knots: Array  # (knots, 4): spline after spline, the columns of `Knots`

    @staticmethod
    def stack(knots: Array) -> Splines:
        """Splines of one size, from (splines, knots, 4)."""
        count, size, columns = knots.shape
        return Splines(np.arange(count + 1) * size, knots.reshape(-1, columns))

    @staticmethod
    def join(parts: Sequence[Splines]) -> Splines:
        sizes = np.concatenate([part.sizes for part in parts])
        return Splines(ragged.offsets_of(sizes), np.concatenate([part.knots for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, splines: Array) -> Splines:
        """The (chosen,) splines."""
        sizes, knots = ragged.select(self.offsets, splines)
        return Splines(ragged.offsets_of(sizes), self.knots[knots])

    def classes(self) -> Array:
        """(splines,): numbers that are equal where the splines are."""
        _, classes = ragged.classes(self.knots.ravel(), self.knots.shape[1] * self.offsets)
        return classes

    # Knots

    @property
    def sizes(self) -> Array:
        """The (splines,) numbers of knots."""
        return ragged.lengths(self.offsets)

    @property
    def bins(self) -> Array:
        """The (bins,) positions of the knots that have a bin to their right."""
        return np.delete(np.arange(len(self.knots)), self.offsets[1:] - 1)

    def first_knots(self, splines: Array) -> Knots:
        """In the shape of `splines`."""
        return Knots.of(self.knots[self.offsets[splines]])

    def last_knots(self, splines: Array) -> Knots:
        """In the shape of `splines`."""
        return Knots.of(self.knots[self.offsets[splines + 1] - 1])

    # Pieces

    @cached_property
    @quiet
    def pieces(self) -> Pieces:
        """All (pieces,), from left to right. A spline's first and last are its straight tails."""
        x, y, slope, lam = Knots.of(self.knots)
        left = self.bins
        right = left + 1
        halves = split_bins(x[right] - x[left], y[right] - y[left], slope[left], slope[right], lam[left])
        arriving, leaving = range(PIECES_PER_KNOT)
        start = np.full((len(x), PIECES_PER_KNOT), -np.inf)
        start[right, arriving] = x[left] + halves.middle
        start[:, leaving] = x
        bend = np.zeros_like(start)
        bend[right, arriving] = halves.arriving
        bend[left, leaving] = halves.leaving
        x, y, slope = (column.repeat(PIECES_PER_KNOT) for column in (x, y, slope))
        return Pieces(start.ravel(), x, y, slope, bend.ravel())

    @cached_property
    def _piece_offsets(self) -> Array:
        """(splines + 1,), into `pieces`."""
        return PIECES_PER_KNOT * self.offsets

    def pieces_of(self, splines: Array) -> tuple[Array, Pieces]:
        """The (chosen,) numbers of pieces of some splines, and those pieces one after another."""
        counts, positions = ragged.select(self._piece_offsets, splines)
        return counts, Pieces(*(column[positions] for column in self.pieces))

    @quiet
    def steepest(self) -> Array:
        """The (splines,) largest slopes. A slope is continuous and monotone on each piece, so it peaks at a start."""
        start, x, _, slope, bend = self.pieces
        weight = np.where(bend != 0, 1 + bend * (start - x), 1)
        return ragged.reduce(np.maximum, slope / weight**2, self._piece_offsets, 0.0)

    # Values

    def locate(self, splines: Array, x: Array) -> Array:
        """The position in `pieces` of the piece that holds x. The arguments broadcast to one shape."""
        return self._search(self.pieces.start, splines, x)

    @quiet
    def along(self, piece: Array, x: Array, step: Array | float = 0.0) -> tuple[Array, Array]:
        """g and g′ at x + step, on located pieces. The arguments broadcast to one shape.

        The step is added after the knot is subtracted, so it keeps its digits.
        """
        pieces = self.pieces
        distance = (x - pieces.x[piece]) + step
        weight = 1 + pieces.bend[piece] * distance
        slope = pieces.slope[piece]
        return pieces.y[piece] + slope * distance / weight, slope / (weight * weight)

    def forward(self, splines: Array, x: Array) -> Array:
        """g(x), also at ±∞. The arguments broadcast to one shape."""
        y, _ = self.along(self.locate(splines, x), x)
        return np.where(np.isinf(x), x, y)

    @quiet
    def inverse(self, splines: Array, y: Array) -> Array:
        """g⁻¹(y), also at ±∞. The arguments broadcast to one shape."""
        pieces = self.pieces
        piece = self._search(self._start_images, splines, y)
        rise = y - pieces.y[piece]
        distance = rise / (pieces.slope[piece] - pieces.bend[piece] * rise)
        return np.where(np.isinf(y), y, pieces.x[piece] + distance)

    @cached_property
    def _start_images(self) -> Array:
        """(pieces,): g where each starts."""
        start = self.pieces.start
        images, _ = self.along(np.arange(len(start)), start)
        return np.where(np.isfinite(start), images, -np.inf)

    def _search(self, starts: Array, splines: Array, targets: Array) -> Array:
        """Each spline's last piece whose entry in (pieces,) `starts` is at most the target."""
        return ragged.search(starts, self._piece_offsets[splines], self._piece_offsets[splines + 1], targets)
