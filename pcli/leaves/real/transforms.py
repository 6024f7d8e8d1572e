"""Real leaves under a change of their variable."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Base, Flows
from pcli.runtime.errors import NotTractable


def _jacobian_powers(leaves: FlowProducts) -> Array:
    """Each composed flow brings a factor g′ of its own. These powers of g′ leave exactly one, outside the logarithms."""
    return (np.arange(leaves.rows) == 0) - leaves.exponents[:, :, 1:].sum(axis=2)


@quiet
def through_affine(leaves: FlowProducts, scale: float, shift: float) -> FlowProducts:
    flows, exponents = leaves.flows, leaves.exponents.copy()
    exponents[:, :, 0] += _jacobian_powers(leaves) * np.log(abs(scale))
    x, y, slope, lam = flows.knots.T
    knots, coefficients = np.c_[(x - shift) / scale, y, slope * abs(scale), lam], flows.coefficients
    low, high = np.sort([(leaves.low - shift) / scale, (np.maximum(leaves.low, leaves.high) - shift) / scale], axis=0)
    if scale < 0:  # a spline must increase, so it is mirrored, and its base with it
        sizes = ragged.lengths(flows.offsets)
        mirror = (flows.offsets[:-1] + flows.offsets[1:] - 1).repeat(sizes) - np.arange(len(knots))
        knots = np.c_[knots[mirror, :3] * [1, -1, 1], 1 - lam[mirror - 1]]
        knots[flows.offsets[1:] - 1, 3] = 0.5
        coefficients = coefficients * (-1.0) ** ragged.ranges(0, ragged.lengths(flows.terms))
    return replace(
        leaves, low=low, high=high, exponents=exponents, flows=replace(flows, knots=knots, coefficients=coefficients)
    )


@quiet
def through_spline(leaves: FlowProducts, knots: Array) -> FlowProducts:
    """Möbius maps compose to Möbius maps, and a bin whose slopes fit one is that map. So knots at all breaks are exact."""
    g, flows = Flows.stack(Base.POLYNOMIAL, knots[None], np.ones((1, 1))), leaves.flows  # as a flow, it is g′

    def inverse(y: Array) -> Array:
        return g.inverse(np.zeros(len(y), np.int64), y)

    breaks, everyone = g.pieces.start[1:], np.arange(len(flows))
    x = np.append(inverse(flows.pieces.start), np.tile(breaks, len(flows)))
    flow = np.append(everyone.repeat(2 * ragged.lengths(flows.offsets)), everyone.repeat(len(breaks)))
    order = np.lexsort((x, flow))
    x, flow = x[order], flow[order]
    reach = np.abs(x) + np.diff(breaks).min(initial=1.0)
    keep = np.isfinite(x) & ~(np.diff(x, prepend=-np.inf) <= 1e-13 * reach)  # breaks that coincide but for rounding
    x, flow = x[keep], flow[keep]
    inner, inner_slope = g.along(g.locate(np.zeros(len(x), np.int64), x), x)
    y, slope = flows.along(flows.locate(flow, inner), inner)
    offsets = ragged.offsets_of(np.bincount(flow, minlength=len(flows)))
    composed = replace(flows, offsets=offsets, knots=np.c_[x, y, slope * inner_slope, np.full(len(x), 0.5)])

    wide = leaves.padded(leaves.rows, leaves.slots + 1)
    wide.factors[:, -1], wide.exponents[:, :, -1] = len(flows), _jacobian_powers(leaves)
    return replace(wide, low=inverse(leaves.low), high=inverse(leaves.high), flows=Flows.join([composed, g])).merged()


@quiet
def require_resolved(old: FlowProducts, new: FlowProducts, name: str) -> None:
    def blur(leaves: FlowProducts) -> Array:
        """The share of each interval that one float64 step at its ends makes up."""
        return np.spacing(np.maximum(np.abs(leaves.low), np.abs(leaves.high))) / (leaves.high - leaves.low)

    knots, bounded = new.flows.knots, np.isfinite(old.high - old.low) & (old.low < old.high)
    inner = np.delete(np.arange(len(knots)), new.flows.offsets[1:] - 1)
    sound = (
        (knots[inner + 1, :2] > knots[inner, :2]),
        np.isfinite(knots),
        (knots[:, 2] > 1e-150) & (knots[:, 2] < 1e150),
    )
    if not (
        all(part.all() for part in sound)
        and (blur(new) < np.maximum(1e-9, 1e4 * blur(old)))[bounded & (blur(old) < 1e-3)].all()
    ):
        raise NotTractable(
            f"the map stretches, squeezes or shifts {name} so far that float64 cannot hold the result's knots and intervals."
        )
