"""What splines are made of: knots, and the two Möbius pieces that fill the bin between two of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array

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
