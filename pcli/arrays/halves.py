"""The two Möbius pieces that fill a spline's bin. Leaves and training's loops both build on them."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array

EVEN_SPLIT = 0.5  # the λ that halves a bin. A last knot, which has no bin, carries it too


class Halves(NamedTuple):
    """The two Möbius pieces of bins, as arrays of one shape. Each is written about its own end of the bin."""

    middle: Array  # where they meet, measured from the bin's left knot
    leaving: Array  # the bend of the piece that leaves the left knot
    arriving: Array  # the bend of the piece that arrives at the right knot


def split_bins(width: Array, height: Array, left_slope: Array, right_slope: Array, lam: Array) -> Halves:
    """The pieces that join two knots with a continuous slope. Elementwise, on arrays of any shape.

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
