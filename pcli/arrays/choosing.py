"""Random choices from the rows of a ragged array."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet


@quiet
def choose(logs: Array, offsets: Array, rows: Array, uniforms: Array) -> Array:
    """For each of the (choices,) `rows`, the position of one value of that row, with the odds exp(logs).

    `logs` is (values,) and `offsets` is (rows + 1,). `uniforms` is (choices,), of random numbers in [0, 1).
    """
    tops = ragged.reduce(np.maximum, logs, offsets, 0)
    odds = np.exp(logs - ragged.repeat(tops, ragged.lengths(offsets)))
    possible = np.flatnonzero(odds > 0)  # only these are searched, so that rounding never picks an impossible one
    before = np.concatenate([np.zeros(1), odds[possible].cumsum()])
    starts = np.searchsorted(possible, offsets)
    low = starts[rows]
    high = starts[rows + 1]
    targets = before[low] + uniforms * (before[high] - before[low])
    return possible[ragged.search(before, low, high, targets)]
