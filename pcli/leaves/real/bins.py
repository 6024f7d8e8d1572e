"""What splines are made of: knots, and the two Möbius pieces that fill the bin between two of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array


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
