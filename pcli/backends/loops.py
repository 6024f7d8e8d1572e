"""The inner loops of evaluation as array code, for whatever no device fuses. Rows are always the last axis."""

import numpy as np

from pcli.arrays.contraction import chunks, sums_of_pairs
from pcli.arrays.ragged import Array

MAX_KNOTS = 128  # a knot has two pieces, and a piece's number must fit a byte


def parabolas(columns: Array, variables: Array, table: Array) -> Array:
    """peak − (y + slope·(x − knot))², the log of a Gaussian, as (leaves, rows).

    `columns` is (variables, rows), `variables` is (leaves,), and `table` is (4, leaves): knot, y, slope and peak.
    """
    knot, y, slope, peak = table[:, :, None]
    x = columns[variables]
    x -= knot
    x *= slope
    if y.any():
        x += y
    x *= x
    return np.subtract(peak, x, out=x)


def splines(columns: Array, variables: Array, starts: Array, table: Array) -> tuple[Array, Array, Array]:
    """g = y + slope·t / (1 + bend·t), its slope, and the piece that holds x, each as (variables, leaves, rows).

    `starts` is (pieces − 1, variables, leaves): where each piece but the first starts. `table` is
    (4, pieces·variables·leaves): each piece's knot, y, slope and bend. t is x less the knot.
    """
    x = columns[variables][:, None]
    piece = (x >= starts[0, :, :, None]).view(np.uint8)
    for start in starts[1:]:  # counting beats searching: it needs no gathers
        piece += (x >= start[:, :, None]).view(np.uint8)
    leaves = starts[0].size
    index = piece * np.intp(leaves) + np.arange(leaves).reshape(*starts.shape[1:], 1)
    return *on_pieces(x, table, index), piece


def on_pieces(x: Array, table: Array, index: Array) -> tuple[Array, Array]:
    """g and its slope at x, in the shape of `index`, which names each x's piece in the (4, pieces) table."""
    knot, y, slope, bend = (column.take(index) for column in table)
    # All is done in place, so each name takes over the memory of one that is no longer needed.
    t = np.subtract(x, knot, out=knot)
    bend *= t
    bend += 1
    shrink = np.reciprocal(bend, out=bend)
    slope *= shrink
    t *= slope
    y += t
    slope *= shrink
    return y, slope


def dense(weights: Array, inputs: tuple[Array, Array], values: Array, floor: float, out: Array) -> None:
    """Fill in a dense layer's (groups, O, rows) sums, plus a floor, from plain (units, rows) values.

    `weights` is (groups, O, I, J) or (groups, O, I), and `inputs` has the (groups, I) and (groups, J) units.
    """
    left, right = inputs
    matrices = weights.reshape(*weights.shape[:2], -1)
    for some in chunks(matrices, matrices.shape[2] * values.shape[1]):
        sums = sums_of_pairs(matrices[some], values.take(left[some], axis=0), values.take(right[some], axis=0))
        np.add(sums, floor, out=out[some])
