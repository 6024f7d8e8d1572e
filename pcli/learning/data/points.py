"""The points of a column: values that recur far more often than their neighbours."""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

MAX_POINTS = 100  # of a column, the commonest: each costs its spline two knots
MIN_RECURRENCES = 5  # fewer come of rows that were entered twice
MIN_SHARE = 5e-4  # of a column's cells: a judgement of what is worth a point
FAR_MORE = 3  # times as often; a rounded Gaussian's peak is less, down to a deviation of 0.7 steps
NEIGHBOURS = 5  # distinct values on each side: enough to tell a rate, and near enough to share it
FALSE_POINTS = 0.01  # about the chance of any in a smooth column
WIDTH_PER_DISTANCE = 2.0**-10  # to the nearest value: one table in a thousand has a stranger in a point's cell
GOOD_SPACINGS = 2.0**22  # of float64 in a point's cell, which give a place within it to six digits
FEWEST_SPACINGS = 8  # where a column varies only in its last digits: the edges still differ from the point
WIDTH_PER_SPREAD = 2.0**-30  # at least: nearer values are noise, and would make the column's spline too steep


def find_points(values: Array, step: float | None) -> Array:
    """The increasing (points,) among the (cells,) recorded values."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 1:
        return distinct
    is_point = counts >= max(MIN_RECURRENCES, MIN_SHARE * len(values))
    # Without a step no value recurs by chance, and of two values neither has neighbours to go by.
    if step is not None and len(distinct) > 2:
        multiples = np.rint(distinct / step)
        is_point &= _stands_above_next(multiples, counts)
        is_point &= _stands_above_next(-multiples[::-1], counts[::-1])[::-1]
    found = np.flatnonzero(is_point)
    commonest = found[np.argsort(-counts[found], kind="stable")[:MAX_POINTS]]
    return distinct[np.sort(commonest)]


def point_width(points: Array, values: Array) -> float:
    """The width for the cells of (points,) in an unrounded column of (cells,) values. A power of two has exact edges."""
    distinct = np.union1d(points, values)
    if len(distinct) == 1:
        nearest = spread = abs(distinct[0]) or 1.0
    else:
        is_point = np.isin(distinct, points)
        nearest = np.diff(distinct)[is_point[:-1] | is_point[1:]].min()
        spread = np.median(np.abs(distinct - np.median(distinct)))
    spacing = np.spacing(np.abs(points).max())
    narrowest = max(WIDTH_PER_SPREAD * spread, GOOD_SPACINGS * spacing)
    width = min(max(WIDTH_PER_DISTANCE * nearest, narrowest), WIDTH_PER_DISTANCE * spread)
    width = max(width, FEWEST_SPACINGS * spacing)
    return 2.0 ** math.floor(math.log2(width))


def apart(points: Array, width: float) -> Array:
    """Those of the increasing (points,) whose cells do not reach into the one before."""
    return points[np.diff(points, prepend=-np.inf) >= width]


def _stands_above_next(multiples: Array, counts: Array) -> Array:
    """Whether each of the increasing (values,) multiples is far commoner than the cells after it, beyond chance."""
    size = len(multiples)
    later = np.append(multiples, np.full(NEIGHBOURS, np.inf))
    later_counts = np.append(counts, np.zeros(NEIGHBOURS))
    in_next_cell = np.where(later[1 : size + 1] == multiples + 1, later_counts[1 : size + 1], 0)
    surprise = np.zeros(size)
    between = np.zeros(size)
    for ahead in range(1, NEIGHBOURS + 1):
        cells = later[ahead : size + ahead] - multiples - 1
        # A value is looked at because it occurred, so only its recurrences are evidence.
        surprise = np.maximum(surprise, _surprise(counts - 1, between, FAR_MORE / (FAR_MORE + cells)))
        between += later_counts[ahead : size + ahead]
    tests = size * NEIGHBOURS
    return (counts >= FAR_MORE * in_next_cell) & (surprise > math.log(tests / FALSE_POINTS))


@quiet
def _surprise(hits: Array, misses: Array, chance: Array) -> Array:
    """Chernoff's bound on −log P(so many hits or more), where each has this chance. All are (values,)."""
    share = hits / (hits + misses)
    of_hits = hits * np.log(share / chance)
    of_misses = np.where(misses > 0, misses * np.log((1 - share) / (1 - chance)), 0)
    return np.where(share > chance, of_hits + of_misses, 0)
