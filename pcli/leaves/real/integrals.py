"""Integrals of real leaves: infinite by their tails or poles, in closed form, or else by quadrature."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import bases, quadrature, roots
from pcli.leaves.real.bases import LOG_NORMAL, Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.tails import LEFT, RIGHT, tail
from pcli.runtime.errors import NotTractable

LEAST_PRECISION = 1e-3  # of the precisions that were added up: below it, three digits have cancelled


@quiet
def integrals(leaves: FlowProducts) -> Signed:
    """The (leaves,) integrals. One is nan where the two tails diverge with opposite signs."""
    if not len(leaves):
        return Signed.ones(0)
    divergent, result = _divergences(leaves)
    pending = leaves.nonzero & ~divergent
    for closed_form in (_constant, _one_density, _gaussian):
        chosen = np.flatnonzero(pending & ~leaves.holds_varying_logarithm)
        if len(chosen):
            some = leaves.take(chosen)
            result[chosen] = _with_constants(some, closed_form(some))
            pending[chosen] = np.isnan(result.log[chosen])
    rest = np.flatnonzero(pending)
    result[rest] = quadrature.integrate(leaves.take(rest))
    return result


@quiet
def normalized(leaves: FlowProducts) -> FlowProducts:
    """Each leaf over its integral. One whose integral is zero or infinite becomes zero."""
    masses = integrals(leaves)
    return leaves.times(Signed(np.where(np.isfinite(masses.log), -masses.log, -np.inf), masses.negative))


def _divergences(leaves: FlowProducts) -> tuple[Array, Signed]:
    """(leaves,): which integrals diverge, and their values. The others are left at 0."""
    left = tail(leaves, LEFT)
    right = tail(leaves, RIGHT)
    to_left = leaves.nonzero & (left.decay <= 0)
    to_right = leaves.nonzero & (right.decay <= 0)
    if ((to_left & left.doubtful) | (to_right & right.doubtful)).any():
        raise NotTractable(
            "a logarithm is integrated over an unbounded range, and the tails do not settle whether that converges. "
            "Cut the leaves to an interval with within=A,B."
        )
    divergent = to_left | to_right
    result = Signed(np.where(divergent, np.inf, -np.inf), np.where(to_left, left.negative, right.negative))
    result.log[to_left & to_right & (left.negative != right.negative)] = np.nan

    divides = ((leaves.bases == Base.POLYNOMIAL) & (leaves.powers.exponent < 0)).any(axis=1)
    for leaf in np.flatnonzero(divides & leaves.nonzero).tolist():
        if roots.has_pole(leaves, leaf):
            _, negative = roots.signs(leaves.one(leaf))
            divergent[leaf] = True
            result.log[leaf] = np.inf
            result.negative[leaf] = negative[0]
    return divergent, result


def _with_constants(leaves: FlowProducts, logs: Array) -> Signed:
    """The (leaves,) integrals from the logs of those of the powers, for leaves whose logarithms are mere numbers."""
    result = leaves.scale * Signed.exp(logs)
    for constant in leaves.logarithms.constant.T:
        result = result * Signed.of(constant)
    return result


# Each closed form gives the log of the integral of a leaf's powers over its interval, or nan where it does not apply.


def _constant(leaves: FlowProducts) -> Array:
    """(leaves,): without factors, the interval's width."""
    return np.where(leaves.factor_counts == 0, np.log(leaves.interval.width), np.nan)


def _one_density(leaves: FlowProducts) -> Array:
    """(leaves,): a flow has the mass that its base has between the images of the interval's ends."""
    found = leaves.is_density
    flow = leaves.first_flow[found]
    low = leaves.flows.forward(flow, leaves.interval.low[found])
    high = leaves.flows.forward(flow, leaves.interval.high[found])
    result = np.full(len(leaves), np.nan)
    result[found] = bases.log_mass(leaves.flows.base[flow], low, high)
    return result


def _gaussian(leaves: FlowProducts) -> Array:
    """(leaves,): a product of powers of Gaussians is a Gaussian, if their precisions add up to a positive one."""
    found = leaves.has_only_gaussians
    powers = leaves.powers.take(found)
    interval = leaves.interval.take(found)
    x, y, slope, _ = leaves.flows.first_knots(powers.flow_or_any)

    # Working from the first mean, in units of the narrowest factor, keeps large offsets and scales from costing digits.
    origin = x[:, :1]
    unit = np.where(powers.exponent != 0, slope, 0).max(axis=1, keepdims=True, initial=0)
    means = (x - origin - y / slope) * unit
    precisions = powers.exponent * (slope / unit) ** 2

    # Completing the square gives the product's precision, its mean, and its height there.
    precision = precisions.sum(axis=1, keepdims=True)
    mean = (precisions * means).sum(axis=1, keepdims=True) / precision
    log_heights = powers.exponent * (LOG_NORMAL + np.log(slope)) - precisions * (means - mean) ** 2 / 2
    log_peak = log_heights.sum(axis=1)

    # The area under a bell of that width and of height 1.
    ends = (np.c_[interval.low, interval.high] - origin) * unit
    low, high = ((ends - mean) * np.sqrt(precision)).T
    log_slope = np.log(unit * np.sqrt(precision))[:, 0]
    log_area = bases.log_mass(Base.NORMAL, low, high) - log_slope - LOG_NORMAL

    # When the precisions nearly cancel the mean lies far out, and the peak and the area would cancel in turn.
    sound = precision[:, 0] > LEAST_PRECISION * np.abs(precisions).sum(axis=1)
    result = np.full(len(leaves), np.nan)
    result[found] = np.where(sound, log_peak + log_area, np.nan)
    return result
