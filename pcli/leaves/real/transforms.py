"""Real leaves under a change of their variable: f(x) becomes f(g(x))·|g′(x)|."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.parts import Interval, Logarithms, Powers
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Splines
from pcli.runtime.errors import NotTractable

SAME_BREAK = 1e-13  # relative: some hundreds of float64's steps, which a trip through a spline's inverse can cost
LEAST_SLOPE = 1e-150  # with the next, it keeps the squares and ratios of slopes within float64
MOST_SLOPE = 1e150  # likewise
HARMLESS_BLUR = 1e-9  # an interval's width keeps nine digits
BLUR_GROWTH = 1e4  # or it loses at most four of those that it had
HOPELESS_BLUR = 1e-3  # an interval that had under three digits has none to protect


def _missing_slopes(leaves: FlowProducts) -> tuple[Array, Array]:
    """Each composed flow brings a factor g′ of its own, but the leaf needs exactly one, outside its logarithms.

    These mend that: a (leaves,) exponent of g′, and (leaves, logarithms) weights of log g′.
    """
    return 1 - leaves.powers.exponent.sum(axis=1), 0 - leaves.logarithms.weight.sum(axis=2)


@quiet
def through_affine(leaves: FlowProducts, scale: float, shift: float) -> FlowProducts:
    """For g(x) = scale·x + shift."""
    exponent, weight = _missing_slopes(leaves)
    log_slope = np.log(abs(scale))
    low = leaves.interval.low
    high = np.maximum(low, leaves.interval.high)  # an empty interval stays empty when it is mirrored
    return replace(
        leaves,
        interval=Interval(*np.sort([(low - shift) / scale, (high - shift) / scale], axis=0)),
        scale=leaves.scale * Signed.exp(exponent * log_slope),
        logarithms=replace(leaves.logarithms, constant=leaves.logarithms.constant + weight * log_slope),
        flows=_after_affine(leaves.flows, scale, shift),
    )


def _after_affine(flows: Flows, scale: float, shift: float) -> Flows:
    old = flows.splines
    x, y, slope, lam = Knots.of(old.knots)
    moved = Knots((x - shift) / scale, y, slope * abs(scale), lam)
    splines = Splines(old.offsets, moved.packed(), old.left_slopes * abs(scale))
    _keep_straight(splines, old)
    if scale > 0:
        return replace(flows, splines=splines)
    # A spline must increase, so y changes its sign. The densities are even, and the other bases are mirrored to match.
    power_of_y = ragged.ranges(0, flows.term_counts)
    return replace(
        flows,
        splines=_turned_around(splines),
        maps=flows.maps * [1, -1] + 0.0,  # never −0
        coefficients=flows.coefficients * (-1.0) ** power_of_y,
    )


def _keep_straight(moved: Splines, old: Splines) -> None:
    """Rounding the knots has bent the straight bins a little. Where kinks are allowed, mend their slopes in place."""
    x, y, slope, _ = Knots.of(moved.knots)
    left = old.bins
    left = left[(old.leaves_straight & old.is_kinked.repeat(old.sizes))[left]]
    slope[left] = (y[left + 1] - y[left]) / np.abs(x[left + 1] - x[left])
    moved.left_slopes[left + 1] = slope[left]


def _turned_around(splines: Splines) -> Splines:
    """From knots that run from right to left, the increasing splines through (x, −y)."""
    first = splines.offsets[:-1]
    last = splines.offsets[1:] - 1
    opposite = (first + last).repeat(splines.sizes) - np.arange(len(splines.knots))
    x, y, slope, lam = Knots.of(splines.knots)
    other_share = 1 - lam[opposite - 1]  # each bin is split from its other end
    turned = Knots(x[opposite], -y[opposite], splines.left_slopes[opposite], other_share)
    turned.lam[last] = EVEN_SPLIT
    return Splines(splines.offsets, turned.packed(), slope[opposite])


@quiet
def through_spline(leaves: FlowProducts, knots: Array) -> FlowProducts:
    """For the spline g with (knots, 4)."""
    slope_of_g = Flows.stack(Base.POLYNOMIAL, knots[None], np.ones((1, 1)))  # the flow 1·g′
    g = slope_of_g.splines
    composed = replace(leaves.flows, splines=_composed(leaves.flows.splines, g))
    exponent, weight = _missing_slopes(leaves)
    shape = (len(leaves), 1)
    last_factor = Powers(np.full(shape, len(composed)), exponent[:, None], np.zeros(shape, bool))
    moved = FlowProducts(
        interval=Interval(_preimages(g, leaves.interval.low), _preimages(g, leaves.interval.high)),
        scale=leaves.scale,
        powers=leaves.powers.followed_by(last_factor),
        logarithms=Logarithms(leaves.logarithms.constant, np.dstack([leaves.logarithms.weight, weight])),
        flows=Flows.join([composed, slope_of_g]),
    )
    return moved.merged()


def _preimages(g: Splines, y: Array) -> Array:
    """Of (points,), under a single spline."""
    return g.inverse(np.zeros(len(y), np.int64), y)


def _composed(outer: Splines, g: Splines) -> Splines:
    """Each outer spline after the single spline g.

    Möbius maps compose to Möbius maps, and a bin whose slopes fit one is that map. So knots at all breaks are exact.
    """
    spline, x = _breaks(outer, g)
    inner_y, inner_slope = g.along(g.locate(np.zeros(len(x), np.int64), x), x)
    y, outer_slope = outer.along(outer.locate(spline, inner_y), inner_y)
    offsets = ragged.offsets_of(np.bincount(spline, minlength=len(outer)))
    kinked = outer.is_kinked[spline]
    sides = _slopes_beside(outer, offsets, inner_y)
    arriving, leaving = (np.where(kinked, slope, outer_slope) * inner_slope for slope in sides)
    return Splines(offsets, Knots(x, y, leaving, np.full(len(x), EVEN_SPLIT)).packed(), arriving)


def _slopes_beside(splines: Splines, offsets: Array, breaks: Array) -> tuple[Array, Array]:
    """The slopes that arrive at and leave (breaks,), which (splines + 1,) offsets divide among the splines.

    Rounding may have put a break on either side of its kink, so the pieces are found halfway to the neighbours.
    """
    spline = ragged.owners(ragged.lengths(offsets))
    after = breaks / 2 + np.roll(breaks, -1) / 2
    before = np.roll(after, 1)
    before[offsets[:-1]] = -np.inf
    after[offsets[1:] - 1] = np.inf
    _, arriving = splines.along(splines.locate(spline, before), breaks)
    _, leaving = splines.along(splines.locate(spline, after), breaks)
    return arriving, leaving


def _breaks(outer: Splines, g: Splines) -> tuple[Array, Array]:
    """The sorted (breaks,) splines and points at which an outer spline after g changes piece."""
    everyone = np.arange(len(outer))
    counts, pieces = outer.pieces_of(everyone)
    own = g.pieces.start[1:]  # the first is −∞
    x = np.append(_preimages(g, pieces.start), np.tile(own, len(outer)))
    spline = np.append(everyone.repeat(counts), everyone.repeat(len(own)))
    order = np.lexsort((x, spline))
    x = x[order]
    spline = spline[order]
    # Each spline's points start at −∞, so no gap is measured from another's.
    gap = np.diff(x, prepend=-np.inf)
    size = np.abs(x) + np.diff(own).min(initial=1.0)
    kept = np.isfinite(x) & ~(gap <= SAME_BREAK * size)
    return spline[kept], x[kept]


@quiet
def require_resolved(old: FlowProducts, new: FlowProducts, name: str) -> None:
    """Refuse a change of the variable `name` that has left float64's range, or has rounded its result away."""
    if not (_knots_are_sound(new.flows.splines) and _widths_survive(old.interval, new.interval)):
        raise NotTractable(
            f"the map stretches, squeezes or shifts {name} so far that float64 cannot hold the result's knots and intervals."
        )


def _knots_are_sound(splines: Splines) -> bool:
    x, y, slope, _ = Knots.of(splines.knots)
    left = splines.bins
    increasing = (x[left + 1] > x[left]) & (y[left + 1] > y[left])
    slopes = np.r_[slope, splines.left_slopes]
    in_range = (slopes > LEAST_SLOPE) & (slopes < MOST_SLOPE)
    return bool(increasing.all() and in_range.all() and np.isfinite(splines.knots).all())


def _widths_survive(old: Interval, new: Interval) -> bool:
    had_digits = np.isfinite(old.width) & (old.low < old.high) & (_blur(old) < HOPELESS_BLUR)
    survives = _blur(new) < np.maximum(HARMLESS_BLUR, BLUR_GROWTH * _blur(old))
    return bool(survives[had_digits].all())


def _blur(interval: Interval) -> Array:
    """(leaves,): the share of each interval that one float64 step at its ends makes up."""
    return np.spacing(np.maximum(np.abs(interval.low), np.abs(interval.high))) / interval.width
