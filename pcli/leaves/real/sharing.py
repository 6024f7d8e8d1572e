"""Leaves that share one spline S: from densities f(z) to f(S(x))·S′(x), and back."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import IDENTITY, Flows
from pcli.leaves.real.parts import Interval
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Splines
from pcli.runtime.errors import NotTractable

ONLY = np.zeros(1, np.int64)  # the position of the spline in a batch of one
SPACINGS = 8  # of float64: by so many an interval's end may pass a knot, as a trip through S and back can make it
SAME_SLOPE = 1e-12  # relative: secants of one line differ by their rounding


def common_spline(leaves: FlowProducts) -> Splines | None:
    """The piecewise-linear spline of all the leaves' flows, if they have one that is not merely affine."""
    flows, _ = leaves.compact().flows.distinct()
    if len(flows.splines) == 1 and flows.is_linear.all() and not flows.is_affine.any():
        return flows.splines
    return None


@quiet
def after(leaves: FlowProducts, spline: Splines) -> FlowProducts:
    """f(S(x))·S′(x), for leaves f that are affine flows or constants, each up to a scale and an interval."""
    leaves = leaves.compact()
    flows = leaves.flows
    if not (flows.is_affine.all() and (leaves.is_one_flow | leaves.is_constant).all()):
        raise NotTractable("only real leaves that are constant, or one flow with one knot, can be put after a spline.")
    line = flows.first_knots(np.arange(len(flows)))
    maps = np.c_[line.slope, line.y - line.slope * line.x]
    shared = replace(flows, splines=spline, spline=np.zeros(len(flows), np.int64), maps=maps)
    z = leaves.interval
    x = Interval(spline.inverse(ONLY, z.low), spline.inverse(ONLY, z.high))
    return replace(leaves, interval=x, flows=shared).times(Signed.exp(_log_slopes(leaves, spline, x, z)))


@quiet
def before(leaves: FlowProducts, spline: Splines) -> FlowProducts:
    """The leaves that `after` makes these from."""
    leaves = leaves.compact()
    distinct, _ = Splines.join([spline, leaves.flows.splines]).classes()
    if len(distinct) > 1 or not (leaves.is_one_flow | leaves.is_constant).all():
        raise NotTractable("only real leaves that are constant, or one flow through a spline, can be put before it.")
    x = leaves.interval
    z = Interval(spline.forward(ONLY, x.low), spline.forward(ONLY, x.high))
    moved = replace(leaves, interval=z, flows=without_splines(leaves.flows))
    return moved.times(Signed.exp(-_log_slopes(leaves, spline, x, z)))


def without_splines(flows: Flows) -> Flows:
    """Each flow through its affine map alone."""
    a, b = flows.maps.T
    lines = Knots(*np.broadcast_arrays(0.0 - b / a, 0.0, a, EVEN_SPLIT))
    splines = Splines.stack(lines.packed()[:, None])
    return replace(flows, splines=splines, spline=np.arange(len(flows)), maps=np.tile(IDENTITY, (len(flows), 1)))


def _log_slopes(leaves: FlowProducts, spline: Splines, x: Interval, z: Interval) -> Array:
    """(leaves,): log S′ for a constant, on its interval x with the image z. A flow brings its own S′, and has 0."""
    constant = np.flatnonzero(leaves.is_constant & leaves.nonzero)
    x = x.take(constant)
    z = z.take(constant)
    middle = x.low / 2 + x.high / 2
    middle[np.isnan(middle)] = 0  # of the whole line
    slope = spline.pieces.slope[spline.locate(ONLY, middle)]
    _require_straight(spline, x, z, slope)
    logs = np.zeros(len(leaves))
    # The ratio of the widths keeps the mass, whatever the rounding of the ends.
    logs[constant] = np.log(np.where(np.isfinite(x.width), z.width / x.width, slope))
    return logs


def _require_straight(spline: Splines, x: Interval, z: Interval, slope: Array) -> None:
    """S must have one of (leaves,) slopes all over each interval x, with the image z."""
    low = x.low + _rounding(x.low, z.low, slope)
    high = x.high - _rounding(x.high, z.high, slope)
    pieces = spline.pieces
    stop = np.r_[pieces.start[1:], np.inf]
    meets = (pieces.start < high[:, None]) & (low[:, None] < stop)  # (leaves, pieces)
    differs = (pieces.bend != 0) | (np.abs(pieces.slope / slope[:, None] - 1) > SAME_SLOPE)
    for leaf in np.flatnonzero((meets & differs).any(axis=1) | ~(x.width > 0) | ~(z.width > 0)):
        raise NotTractable(
            f"a real leaf that is constant on [{x.low[leaf]:.6g}, {x.high[leaf]:.6g}) cannot pass through the spline: "
            "it must lie within one straight piece, and keep a width that float64 can hold."
        )


def _rounding(x: Array, z: Array, slope: Array) -> Array:
    """How far rounding may have moved (leaves,) ends x, with the images z."""
    step = np.spacing(np.abs(x)) + np.spacing(np.abs(z)) / slope
    return np.where(np.isfinite(x), SPACINGS * step, 0.0)
