"""Integrals of real leaves: infinite by their tails, in closed form, or else by quadrature."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import bases, quadrature
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import LOG_NORMAL, Base
from pcli.leaves.real.tails import tail
from pcli.runtime.errors import NotTractable


@quiet
def integrals(leaves: FlowProducts) -> Signed:
    """Each leaf's integral. It is nan where the two tails diverge with opposite signs."""
    result = Signed.exp(np.where(leaves.nonzero, np.nan, -np.inf))
    if not len(leaves):
        return result
    left, right = tail(leaves, -1), tail(leaves, 1)
    to_left, to_right = (leaves.nonzero & (side.decay <= 0) for side in (left, right))
    if (to_left & left.doubtful | to_right & right.doubtful).any():
        raise NotTractable(
            "a logarithm is integrated over an unbounded range, and the tails do not settle whether that converges. "
            "Cut the leaves to an interval with within=A,B."
        )
    divergent = to_left | to_right
    result.log[divergent & ~(to_left & to_right & (left.negative != right.negative))] = np.inf
    result.negative[:] = np.where(to_left, left.negative, right.negative)
    for leaf in np.flatnonzero(
        ((leaves.bases == Base.POLYNOMIAL) & (leaves.exponents[:, 0, 1:] < 0)).any(axis=1) & leaves.nonzero
    ):
        if _has_pole(one := leaves.take(slice(leaf, leaf + 1))):
            divergent[leaf], result.log[leaf], result.negative[leaf] = True, np.inf, one.signs()[1][0]

    for closed_form in (_constant, _one_flow, _gaussian):
        rows = np.flatnonzero(np.isnan(result.log) & ~divergent & ~leaves.exponents[:, 1:, 1:].any(axis=(1, 2)))
        if len(rows):
            some = leaves.take(rows)
            scale = Signed(some.exponents[:, 0, 0] + closed_form(some), some.negative)
            for constant in some.exponents[:, 1:, 0].T:
                scale = scale * Signed.of(constant)
            result[rows] = scale
    rows = np.flatnonzero(np.isnan(result.log) & ~divergent)
    result[rows] = quadrature.integrate(leaves.take(rows))
    return result


def _has_pole(leaf: FlowProducts) -> bool:
    """Whether one leaf's integral diverges at a root of a polynomial that it divides by."""
    flows, (low, high), orders = leaf.flows, (leaf.low[0], leaf.high[0]), {}
    polynomials = [
        (f, power)
        for f, power in zip(leaf.factors[0], leaf.exponents[0, 0, 1:])
        if f >= 0 and flows.base[f] == Base.POLYNOMIAL
    ]
    blurred = []
    for root in leaf.roots(0):
        if low <= root + 1e-14 * abs(root) and root - 1e-14 * abs(root) <= high:
            exact, seeming = np.sum([power * np.array(flows.multiplicity(f, root)) for f, power in polynomials], axis=0)
            orders[root] = exact
            blurred += [root] if min(exact, seeming) < 0 and exact != seeming else []
    root = blurred[0] if blurred else min(orders, key=orders.__getitem__, default=None)
    if root is None or (orders[root] >= 0 and not blurred):
        return False
    if not blurred and orders[root] <= -1 and low <= root <= high and not all(sign[0] for sign in leaf.signs()):
        return True
    raise NotTractable(
        f"the integrand divides by a polynomial that is zero at {root + 0.0:.6g}, or nearly, and pcli cannot integrate across "
        "poles of this kind. Cut the leaf away from its root with within=A,B."
    )


def _constant(leaves: FlowProducts) -> Array:
    return np.where((leaves.factors < 0).all(axis=1), np.log(leaves.high - leaves.low), np.nan)


def single_density(leaves: FlowProducts) -> Array:
    """Which leaves are one flow into a base density, up to a scale and an interval."""
    if not leaves.slots:
        return np.zeros(len(leaves), bool)
    alone = ((leaves.factors >= 0).sum(axis=1) == 1) & ~leaves.logarithms.any(axis=1)
    return alone & (leaves.exponents[:, 0, 1] == 1) & (leaves.bases[:, 0] <= Base.NORMAL)


def _one_flow(leaves: FlowProducts) -> Array:
    """A flow has the mass that its base has between the images of the interval's ends."""
    result, rows = np.full(len(leaves), np.nan), single_density(leaves)
    flows, used = leaves.flows, leaves.factors[rows, :1].ravel()
    low, high = flows.forward(used, leaves.low[rows]), flows.forward(used, leaves.high[rows])
    result[rows] = bases.log_mass(flows.base[used], low, high)
    return result


def _gaussian(leaves: FlowProducts) -> Array:
    """A product of powers of Gaussians is a Gaussian, if their precisions add up to a positive one."""
    flows, used = leaves.flows, np.maximum(leaves.factors, 0)
    gaussian = (leaves.bases == Base.NORMAL) & (flows.offsets[used + 1] - flows.offsets[used] == 1)
    rows = np.flatnonzero((gaussian | (leaves.factors < 0)).all(axis=1))
    x, y, slope, _ = np.moveaxis(flows.knots[flows.offsets[used[rows]]], -1, 0)
    alpha, origin = leaves.exponents[rows, 0, 1:], x[:, :1]
    # Working from the first mean, in units of the narrowest factor, keeps large offsets and scales from costing digits.
    unit = np.where(alpha != 0, slope, 0).max(axis=1, keepdims=True, initial=0)
    means, precisions = (x - origin - y / slope) * unit, alpha * (slope / unit) ** 2
    precision = precisions.sum(axis=1, keepdims=True)
    mean = (precisions * means).sum(axis=1, keepdims=True) / precision
    peak = (alpha * (LOG_NORMAL + np.log(slope)) - precisions * (means - mean) ** 2 / 2).sum(axis=1)
    ends = ((np.c_[leaves.low[rows], leaves.high[rows]] - origin) * unit - mean) * np.sqrt(precision)
    mass = bases.log_mass(Base.NORMAL, ends[:, 0], ends[:, 1]) - np.log(unit * np.sqrt(precision))[:, 0] - LOG_NORMAL
    # When the precisions nearly cancel the mean lies far out, and peak and mass would cancel in turn.
    sound = precision[:, 0] > 1e-3 * np.abs(precisions).sum(axis=1)
    result = np.full(len(leaves), np.nan)
    result[rows] = np.where(sound, peak + mass, np.nan)
    return result
