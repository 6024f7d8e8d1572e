"""The means and variances of the gaps of rows under densities. Behind a spline, each is a sum over its pieces."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.joint import student
from pcli.leaves.joint.conditionals import Conditional, Interval
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.stack import IDENTITY, alike, inexact
from pcli.leaves.real import gaussian_forms
from pcli.leaves.real.splines import Knots, Splines

BLOCK_PIECES = 1 << 13  # worked on at once, so that their nodes stay in the cache
HEAVY = 2.5  # degrees of freedom: the closed forms divide by ν − 1 and ν − 2, so those below go by quadrature
FAR = 30  # deviations: an interval's variance this far out loses about eight digits in closed form
WITH_THE_CUT = "Give the cut variable's value in each row, or use `pcli impute --method sample`."


class Laws(NamedTuple):
    """t laws behind one spline, each on an interval of its variable. Arrays are (laws,)."""

    freedom: float
    spline: Splines | None
    centre: Array
    deviation: Array
    low: Array
    high: Array

    def take(self, laws: Array) -> "Laws":
        return Laws(self.freedom, self.spline, *(part[laws] for part in self[2:]))


@quiet
def of_gaps(stack: Densities, x: Array, wanted: Array, needed: Array) -> Array:
    """The (2, leaves, wanted, rows) means and variances on some (wanted,) axes, given (d, rows) cells.

    A cell that is no gap is its own mean. Where the (leaves, rows) flags say that they are not needed, they may be 0.
    """
    found = np.zeros((2, len(stack), len(wanted), x.shape[1]))
    found[0] = np.nan_to_num(x[wanted])
    asking = np.flatnonzero(np.isnan(x[wanted]).any(axis=0))
    places = np.full(stack.d, -1)
    places[wanted] = np.arange(len(wanted))
    for rows, law in stack.conditionals(x[:, asking]):
        rows = asking[rows]
        leaf, row = np.nonzero(
            (needed[:, rows] | (law.freedom < HEAVY)) & (law.log_factors > -np.inf)
        )  # ∞ is never negligible
        intervals = list(law.intervals())
        for gap in np.flatnonzero(places[law.gaps] >= 0).tolist():
            place = places[law.gaps[gap]]
            found[:, leaf, place, rows[row]] = _of_laws(_laws(law, gap, leaf, row))
            for interval in intervals:
                if interval.gap != gap:
                    found[:, interval.leaves[:, None], place, rows] = _beside(law, gap, interval)
    return found


@quiet
def mass_below(stack: Densities, x: Array, axis: int, weights: Array) -> Callable[[Array], Array]:
    """The distribution function of one gap of (d, rows) cells, under the leaves' mixture by (leaves, rows) weights.

    It takes and gives (rows,).
    """
    parts = []  # each holds (laws,) arrays
    for rows, law in stack.conditionals(x):
        gap = int(law.gaps.searchsorted(axis))
        if any(interval.gap != gap for interval in law.intervals()):
            raise inexact("a quantile of one variable of a joint leaf, given an interval on another,", WITH_THE_CUT)
        leaf, row = np.nonzero(weights[:, rows])
        own = np.log(weights[leaf, rows[row]]) - law.log_inside()[leaf, row]
        parts.append((np.full(len(leaf), law.freedom), rows[row], own, *_laws(law, gap, leaf, row)[2:]))
    freedoms, row, log_weight, centre, deviation, low, high = map(np.concatenate, zip(*parts))
    spline = stack.form.single_splines[axis] or IDENTITY
    start, stop = spline.forward(np.array(0), np.array([low, high]))

    @quiet
    def at(points: Array) -> Array:
        upto = spline.forward(np.array(0), points)[row].clip(start, stop)
        standard = np.array([start - centre, upto - centre, upto - start]) / deviation
        logs = np.empty(len(row))
        for same in alike(freedoms[:, None]):
            logs[same] = student.log_mass(freedoms[same[0]], *standard[:, same])
        return np.bincount(row, np.exp(log_weight + logs), len(points))

    return at


def _laws(law: Conditional, gap: int, leaf: Array, row: Array) -> Laws:
    """Of one gap, for (laws,) pairs of a leaf and a row."""
    axis = law.gaps[gap]
    spline = law.form.single_splines[axis]
    ends = (law.frame.low[leaf, axis], law.frame.high[leaf, axis])
    return Laws(law.freedom, spline, law.mean[leaf, gap, row], law.deviation(gap)[leaf, row], *ends)


def _beside(law: Conditional, gap: int, interval: Interval) -> Array:
    """(2, chosen, rows), for a gap beside one that is cut. Without a spline it is linear in that one, plus noise."""
    freedom = law.freedom
    is_far = (interval.low > FAR) | (interval.high < -FAR)
    if law.form.bends[law.gaps[gap]] or freedom < HEAVY or is_far.any():
        raise inexact("the mean of one variable of this joint leaf, given an interval on another,", WITH_THE_CUT)
    _, mean, variance = _on_intervals(freedom, interval.low, interval.high, interval.width)
    scatter = law.scatter[interval.leaves]
    stretch = law.stretch[interval.leaves]
    pull = stretch * scatter[:, gap, interval.gap, None] / np.sqrt(scatter[:, interval.gap, interval.gap, None])
    noise = stretch**2 * scatter[:, gap, gap, None] - pull**2
    if freedom < math.inf:
        noise *= (freedom + variance + mean**2) / (freedom - 1)
    return np.array([law.mean[interval.leaves, gap] + pull * mean, pull**2 * variance + noise])


def _of_laws(laws: Laws) -> Array:
    """The (2, laws) means and variances."""
    freedom, spline, centre, deviation, low, high = laws
    ends = np.column_stack([low, high])
    is_whole = np.isinf(ends).all()
    if spline is None and freedom >= HEAVY and is_whole:
        return np.array([centre, deviation**2 / (1 - 2 / freedom)])
    spline = IDENTITY if spline is None else spline
    if not is_whole:
        ends = spline.forward(np.array(0), ends)
    start, stop = (ends.T - centre) / deviation
    is_hard = (start > FAR) | (stop < -FAR) | (freedom < HEAVY) | ~spline.is_linear
    found = np.empty((2, len(centre)))
    if is_hard.any():
        hard = laws.take(np.flatnonzero(is_hard))
        leaves = gaussian_forms.students(0, hard.centre, hard.deviation, freedom, laws.spline)
        found[:, is_hard] = leaves.within(hard.low, hard.high).moments(variance=True)
    easy = np.flatnonzero(~is_hard)
    step = max(1, BLOCK_PIECES // len(spline.knots))
    for first in range(0, len(easy), step):
        own = easy[first : first + step]
        found[:, own] = _by_pieces(laws.take(own)._replace(spline=spline), ends[own])
    return found


def _by_pieces(laws: Laws, ends: Array) -> tuple[Array, Array]:
    """Two (laws,) arrays, for a spline of straight pieces that takes the intervals to these (laws, 2) ends."""
    assert laws.spline is not None
    x, y, slope, _ = Knots.of(laws.spline.knots)
    # Each piece starts at its knot, but the first, which ends there.
    anchor = np.arange(-1, len(x)).clip(0)
    slope = np.append(laws.spline.left_slopes[0], slope)
    centre = laws.centre[:, None]
    deviation = laws.deviation[:, None]
    edges = np.concatenate([[-np.inf], y, [np.inf]]).clip(ends[:, :1], ends[:, 1:])  # (laws, pieces + 1)
    t = (edges - centre) / deviation
    log_mass, mean, variance = _on_intervals(laws.freedom, t[:, :-1], t[:, 1:], np.diff(edges) / deviation)
    weights = np.exp(log_mass - log_mass.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    means = x[anchor] + ((centre - y[anchor]) + deviation * mean) / slope
    whole = (weights * means).sum(axis=1)
    return whole, (weights * (variance * (deviation / slope) ** 2 + (means - whole[:, None]) ** 2)).sum(axis=1)


def _on_intervals(freedom: float, low: Array, high: Array, width: Array) -> tuple[Array, Array, Array]:
    """The standard law's log mass, mean and variance on each interval. All arrays have one shape."""
    log_mass = np.full(low.shape, -np.inf)
    mean = np.zeros(low.shape)
    variance = np.zeros(low.shape)
    narrow = student.is_narrow(freedom, low, high) & (width > 0)
    log_mass[narrow], share, spread = student.on_narrow(freedom, low[narrow], width[narrow])
    mean[narrow] = low[narrow] + width[narrow] * share
    variance[narrow] = width[narrow] ** 2 * spread

    wide = ~narrow & (width > 0)
    ends = np.array([low[wide], high[wide]])
    log_mass[wide] = student.log_mass(freedom, low[wide], high[wide], width[wide])
    # With the density f, −t·f is the derivative of g = f·(ν + t²)/(ν − 1), and t²·f follows by parts.
    g = np.exp(student.log_density(freedom, 1, ends) - log_mass[wide]) * (1 + ends**2 / freedom) / (1 - 1 / freedom)
    (at_low, at_high), (moment_low, moment_high) = np.nan_to_num([g, ends * g], posinf=0, neginf=0)
    mean[wide] = at_low - at_high
    square = ((moment_low - moment_high) * (1 - 1 / freedom) + 1) / (1 - 2 / freedom)
    variance[wide] = np.maximum(square - mean[wide] ** 2, 0)
    return log_mass, mean, variance
