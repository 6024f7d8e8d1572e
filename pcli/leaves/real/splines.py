"""Linear rational splines (Dolatabadi et al. 2020): increasing maps of the line, made of Möbius pieces.

A *bin* lies between two knots and has two *pieces*. Beyond its outer knots a spline goes on as a straight line, so one
with a single knot is affine, unless that is a *kink*: a knot at which the slope jumps.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.halves import EVEN_SPLIT, split_bins
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.bins import Knots, Pieces

__all__ = ["EVEN_SPLIT", "Knots", "Pieces", "Splines"]

PIECES_PER_KNOT = 2  # one arrives at it, and one leaves it
STRAIGHT = 1e-15  # relative: a slope that was computed as a secant is within a few of float64's steps of it


@dataclass(frozen=True, eq=False)
class Splines:
    """A batch of splines g. An argument called `splines` holds positions in it."""

    offsets: Array  # (splines + 1,), into `knots`
    knots: Array  # (knots, 4): spline after spline, the columns of `Knots`. The slope is the one that leaves the knot
    left_slopes: Array  # (knots,): the slope that arrives at it

    @staticmethod
    def smooth(offsets: Array, knots: Array) -> Splines:
        """Splines without kinks, from (splines + 1,) and (knots, 4)."""
        return Splines(offsets, knots, Knots.of(knots).slope)

    @staticmethod
    @quiet
    def linear(x: Array, y: Array) -> Splines:
        """The one spline that joins two or more (knots,) points by straight lines, and goes on with its end slopes."""
        secants = np.diff(y) / np.diff(x)
        if not (len(secants) and (np.diff(x) > 0).all() and (secants > 0).all() and np.isfinite(secants).all()):
            raise ValueError("a linear spline needs two or more finite points that increase in x and in y")
        knots = Knots(x, y, np.r_[secants, secants[-1]], np.full(len(x), EVEN_SPLIT))
        return Splines(np.array([0, len(x)]), knots.packed(), np.r_[secants[0], secants])

    @staticmethod
    def stack(knots: Array) -> Splines:
        """Splines of one size, from (splines, knots, 4)."""
        count, size, columns = knots.shape
        return Splines.smooth(np.arange(count + 1) * size, knots.reshape(-1, columns))

    @staticmethod
    def join(parts: Sequence[Splines]) -> Splines:
        sizes = np.concatenate([part.sizes for part in parts])
        knots = np.concatenate([part.knots for part in parts])
        return Splines(ragged.offsets_of(sizes), knots, np.concatenate([part.left_slopes for part in parts]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, splines: Array) -> Splines:
        """The (chosen,) splines."""
        sizes, knots = ragged.select(self.offsets, splines)
        return Splines(ragged.offsets_of(sizes), self.knots[knots], self.left_slopes[knots])

    def classes(self) -> tuple[Array, Array]:
        """Group equal splines: the (classes,) first of each, and the (splines,) class of each."""
        numbers = np.c_[self.knots, self.left_slopes]
        return ragged.classes(numbers.ravel(), numbers.shape[1] * self.offsets)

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
        """In the shape of `splines`, with the slopes of the left tails."""
        first = self.offsets[splines]
        return Knots.of(self.knots[first])._replace(slope=self.left_slopes[first])

    def last_knots(self, splines: Array) -> Knots:
        """In the shape of `splines`."""
        return Knots.of(self.knots[self.offsets[splines + 1] - 1])

    # Shapes

    @cached_property
    def is_kinked(self) -> Array:
        """(splines,)"""
        return ragged.reduce(np.logical_or, self.left_slopes != Knots.of(self.knots).slope, self.offsets, False)

    @cached_property
    def is_linear(self) -> Array:
        """(splines,): whether all its bins are straight."""
        return ragged.reduce(np.logical_and, self.leaves_straight, self.offsets, True)

    @cached_property
    @quiet
    def leaves_straight(self) -> Array:
        """(knots,): whether the spline is a straight line from there to the next knot, as it is after its last."""
        x, y, slope, _ = Knots.of(self.knots)
        left = self.bins
        right = left + 1
        secant = (y[right] - y[left]) / (x[right] - x[left])
        straight = np.ones(len(x), bool)
        straight[left] = (slope[left] == self.left_slopes[right]) & (np.abs(secant / slope[left] - 1) <= STRAIGHT)
        return straight

    # Pieces

    @cached_property
    @quiet
    def pieces(self) -> Pieces:
        """All (pieces,), from left to right. A spline's first and last are its straight tails."""
        x, y, slope, lam = Knots.of(self.knots)
        left = self.bins
        right = left + 1
        halves = split_bins(x[right] - x[left], y[right] - y[left], slope[left], self.left_slopes[right], lam[left])
        curved = ~self.leaves_straight[left]
        arriving, leaving = range(PIECES_PER_KNOT)
        start = np.full((len(x), PIECES_PER_KNOT), -np.inf)
        start[right, arriving] = x[left] + halves.middle
        start[:, leaving] = x
        bend = np.zeros_like(start)
        bend[right, arriving] = np.where(curved, halves.arriving, 0.0)
        bend[left, leaving] = np.where(curved, halves.leaving, 0.0)
        slopes = np.c_[self.left_slopes, slope]
        return Pieces(start.ravel(), x.repeat(PIECES_PER_KNOT), y.repeat(PIECES_PER_KNOT), slopes.ravel(), bend.ravel())

    @cached_property
    def _piece_offsets(self) -> Array:
        """(splines + 1,), into `pieces`."""
        return PIECES_PER_KNOT * self.offsets

    def pieces_of(self, splines: Array) -> tuple[Array, Pieces]:
        """The (chosen,) numbers of pieces of some splines, and those pieces one after another."""
        counts, positions = ragged.select(self._piece_offsets, splines)
        return counts, Pieces(*(column[positions] for column in self.pieces))

    def breaks_within(self, splines: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """The (chosen,) numbers of breaks of some splines in (low, high], and those breaks one after another.

        A *break* is where the formula changes: at a knot, and in the middle of a bin that is not straight.
        """
        first, counts = self.break_ranges(splines, low, high)
        return counts, self.pieces.start[self._breaks[ragged.ranges(first, counts)]]

    def break_ranges(self, splines: Array, low: Array, high: Array) -> tuple[Array, Array]:
        """(chosen,): the number of the first of those among all breaks, and how many they are."""
        first, stop = (self._breaks.searchsorted(self.locate(splines, end), "right") for end in (low, high))
        return first, np.maximum(stop - first, 0)

    @cached_property
    def _breaks(self) -> Array:
        """The (breaks,) positions of the pieces that start at one."""
        arrives_curved = ~np.roll(self.leaves_straight, 1)
        return np.flatnonzero(np.c_[arrives_curved, np.ones_like(arrives_curved)])

    @quiet
    def steepest(self) -> Array:
        """The (splines,) largest slopes. A slope is monotone on each piece, so it peaks at a start or a knot."""
        start, x, _, slope, bend = self.pieces
        weight = np.where(bend != 0, 1 + bend * (start - x), 1)
        return ragged.reduce(np.maximum, np.maximum(slope, slope / weight**2), self._piece_offsets, 0.0)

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
