"""The inner loop of flow leaves, which evaluation and training share. It runs in either precision, on any device."""

import numpy as np

from pcli.circuit.leaves.flows import LOG_NORMAL, LOG_T3, Base
from pcli.circuit.ragged import Array

LOG_PEAKS = {Base.T3: LOG_T3, Base.NORMAL: LOG_NORMAL}  # what `log_flows` leaves out
MAX_KNOTS = 128  # a piece's number must fit a byte


def pieces_at(x: Array, starts: Array) -> Array:
    """How many of each flow's (pieces − 1, …, 1) starts lie at or below x. Counting beats searching: it needs no gathers."""
    piece = (x >= starts[0]).view(np.uint8)
    for start in starts[1:]:
        piece += (x >= start).view(np.uint8)
    return piece


def log_flows(x: Array, table: Array, index: Array, base: Base) -> Array:
    """log(base(g)·g′) less the base's log peak, where `index` picks columns x, y, slope and bend from the table."""
    t, y, slope, w = (column.take(index) for column in table)
    np.subtract(x, t, out=t)
    w *= t
    w += 1
    np.reciprocal(w, out=w)
    slope *= w
    t *= slope
    y += t
    slope *= w
    y *= y
    if base == Base.NORMAL:
        y *= 0.5
        return np.subtract(np.log(slope, out=slope), y, out=slope)
    y *= 1 / 3
    y += 1
    y *= y
    slope /= y
    return np.log(slope, out=slope)
