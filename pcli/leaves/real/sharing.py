"""Leaves that share one spline S: from densities f(z) to f(S(x))·S′(x), and back."""

from dataclasses import replace

import numpy as np

from pcli.arrays.signed import quiet
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import IDENTITY, Flows
from pcli.leaves.real.parts import Interval
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Splines
from pcli.runtime.errors import NotTractable

ONLY = np.zeros(1, np.int64)  # the position of the spline in a batch of one


def common_spline(leaves: FlowProducts) -> Splines | None:
    """The piecewise-linear spline of all the leaves' flows, if they have one that is not merely affine."""
    flows, _ = leaves.compact().flows.distinct()
    if len(flows.splines) == 1 and flows.is_linear.all() and not flows.is_affine.any():
        return flows.splines
    return None


@quiet
def after(leaves: FlowProducts, spline: Splines) -> FlowProducts:
    """f(S(x))·S′(x), for leaves f that are affine flows, each up to a scale and an interval."""
    leaves = leaves.compact()
    flows = leaves.flows
    if not (flows.is_affine.all() and leaves.is_one_flow.all()):
        raise NotTractable("only real leaves that are one flow with one knot can be put after a spline.")
    line = flows.first_knots(np.arange(len(flows)))
    maps = np.c_[line.slope, line.y - line.slope * line.x]
    shared = replace(flows, splines=spline, spline=np.zeros(len(flows), np.int64), maps=maps)
    z = leaves.interval
    x = Interval(spline.inverse(ONLY, z.low), spline.inverse(ONLY, z.high))
    return replace(leaves, interval=x, flows=shared)


@quiet
def before(leaves: FlowProducts, spline: Splines) -> FlowProducts:
    """The leaves that `after` makes these from."""
    leaves = leaves.compact()
    distinct, _ = Splines.join([spline, leaves.flows.splines]).classes()
    if len(distinct) > 1 or not leaves.is_one_flow.all():
        raise NotTractable("only real leaves that are one flow through a spline can be put before it.")
    x = leaves.interval
    z = Interval(spline.forward(ONLY, x.low), spline.forward(ONLY, x.high))
    return replace(leaves, interval=z, flows=without_splines(leaves.flows))


def without_splines(flows: Flows) -> Flows:
    """Each flow through its affine map alone."""
    a, b = flows.maps.T
    lines = Knots(*np.broadcast_arrays(0.0 - b / a, 0.0, a, EVEN_SPLIT))
    splines = Splines.stack(lines.packed()[:, None])
    return replace(flows, splines=splines, spline=np.arange(len(flows)), maps=np.tile(IDENTITY, (len(flows), 1)))
