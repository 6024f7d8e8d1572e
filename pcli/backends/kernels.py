"""The inner loops of evaluation and training, as array code for numpy and CuPy, in either precision."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pcli.arrays.ragged import Array

if TYPE_CHECKING:
    from pcli.circuit.dense import Dense

MAX_KNOTS = 128  # a piece's number must fit a byte


class Kernels:
    """Rows are always the last axis. `columns` is (variables, rows), and `variables` says which of them to read."""

    def parabolas(self, columns: Array, variables: Array, table: Array) -> Array:
        """peak − (y + slope·(x − knot))², the log of a Gaussian, from a (4, leaves) table of knot, y, slope and peak."""
        x, (knot, y, slope, peak) = columns[variables], table[:, :, None]
        x -= knot
        x *= slope
        if y.any():
            x += y
        x *= x
        return np.subtract(peak, x, out=x)

    def splines(self, columns: Array, variables: Array, starts: Array, table: Array) -> tuple[Array, Array, Array]:
        """g, g′ and the piece that holds x, as (variables, leaves, rows) arrays.

        `starts` is (pieces − 1, variables, leaves), and `table` has x, y, slope and bend for each piece and leaf.
        """
        x, count = columns[variables][:, None], starts[0].size
        piece = (x >= starts[0, :, :, None]).view(np.uint8)
        for start in starts[1:]:  # counting beats searching: it needs no gathers
            piece += (x >= start[:, :, None]).view(np.uint8)
        index = piece * np.intp(count) + np.arange(count, like=x).reshape(*starts.shape[1:], 1)
        t, y, slope, w = (column.take(index) for column in table)
        np.subtract(x, t, out=t)
        w *= t
        w += 1
        np.reciprocal(w, out=w)
        slope *= w
        t *= slope
        y += t
        slope *= w
        return y, slope, piece

    def dense(self, layer: Dense, values: Array, floor: float, out: Array) -> None:
        """Fill in the (groups, width, rows) sums of a layer with one factor, plus a floor, from plain (units, rows) values."""
        weights = layer.factors[0].reshape(len(layer), layer.width, -1)
        for groups in layer.chunks(values.shape[1]):
            left, right = (values.take(side[groups], axis=0) for side in (layer.left, layer.right))
            np.add(layer.sums([weights[groups]], left, right), floor, out=out[groups])

    def tucker(self, weights: Array, a: Array, b: Array) -> Array:
        """Σ W[o, i·j]·a[i]·b[j] for each group."""
        return weights @ _outer(a, b)

    def tucker_flows(self, weights: Array, a: Array, b: Array, ratio: Array) -> tuple[Array, Array, Array]:
        """From each sum's flow over its value: the gradient by the weights, and the flows of a and of b."""
        products = _outer(a, b)  # made again, since keeping them all would push everything else out of the cache
        gradient = ratio @ products.swapaxes(1, 2)
        products *= weights.swapaxes(1, 2) @ ratio
        # BLAS adds up an axis faster than numpy does.
        of_a = np.ones_like(b[0, :, 0]) @ products.reshape(*a.shape[:2], *b.shape[1:])
        of_b = np.ones_like(a[0, :, 0]) @ products.reshape(*a.shape[:2], -1)
        return gradient, of_a, of_b.reshape(b.shape)


def _outer(a: Array, b: Array) -> Array:
    """Copying one side out first gives numpy long runs, which takes half the time of broadcasting both."""
    repeated = np.arange(a.shape[1] * b.shape[1], like=a) // b.shape[1]  # `repeat` would hold the interpreter's lock
    products = a.take(repeated, axis=1).reshape(*a.shape[:2], -1)
    products *= b.reshape(len(b), 1, -1)
    return products.reshape(len(a), -1, a.shape[2])
