"""Integrals of real leaves: infinite by their tails or poles, by a shortcut, or else by adaptive quadrature."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import CANCELLED, Signed, quiet
from pcli.leaves.real import bases, overlaps, piecewise, quadrature, roots
from pcli.leaves.real.bases import LOG_NORMAL, Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.parts import NO_FLOW
from pcli.leaves.real.tails import LEFT, RIGHT, tail
from pcli.runtime.errors import NotTractable

LEAST_PRECISION = 1e-3  # of the precisions that were added up: below it, three digits have cancelled
LEAST_IMAGE = 1e-4  # of a flow's b: a narrower image of an interval has lost four digits to the rounding of a·S + b
MEAN_ROUNDING = 1e-13  # of a line's typical size: the most that rounding the mean to float64 may move it by


@quiet
def integrals(leaves: FlowProducts) -> Signed:
    """The (leaves,) integrals. One is nan where the two tails diverge with opposite signs."""
    if not len(leaves):
        return Signed.ones(0)
    divergent = np.zeros(len(leaves), bool)
    result = Signed.exp(np.full(len(leaves), -np.inf))
    in_doubt = np.flatnonzero(~leaves.is_density & ~piecewise.is_piecewise_gaussian(leaves))
    divergent[in_doubt], result[in_doubt] = _divergences(leaves.take(in_doubt))
    pending = leaves.nonzero & ~divergent
    for shortcut in (_constant, _one_density, _gaussian, _overlap, _piecewise_gaussian, _low_moment):
        chosen = np.flatnonzero(pending & ~leaves.holds_varying_logarithm)
        if len(chosen):
            some = leaves.take(chosen)
            result[chosen] = _with_constants(some, shortcut(some))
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


def _with_constants(leaves: FlowProducts, of_powers: Signed) -> Signed:
    """The (leaves,) integrals from those of the powers, for leaves whose logarithms are mere numbers."""
    result = leaves.scale * of_powers
    for constant in leaves.logarithms.constant.T:
        result = result * Signed.of(constant)
    return result


# Each shortcut gives the integral of a leaf's powers over its interval, or nan where it does not apply.


def _constant(leaves: FlowProducts) -> Signed:
    """(leaves,): without factors, the interval's width."""
    return Signed.exp(np.where(leaves.factor_counts == 0, np.log(leaves.interval.width), np.nan))


def _one_density(leaves: FlowProducts) -> Signed:
    """(leaves,): a flow has the mass that its base has between the images of the interval's ends."""
    found = leaves.is_density
    flow = leaves.first_flow[found]
    low = leaves.flows.forward(flow, leaves.interval.low[found])
    high = leaves.flows.forward(flow, leaves.interval.high[found])
    result = np.full(len(leaves), np.nan)
    sound = high - low >= LEAST_IMAGE * np.abs(leaves.flows.maps[flow, 1])
    result[found] = np.where(sound, bases.log_mass(leaves.flows.base[flow], low, high), np.nan)
    return Signed.exp(result)


def _gaussian(leaves: FlowProducts) -> Signed:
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
    return Signed.exp(result)


def _overlap(leaves: FlowProducts) -> Signed:
    return Signed.exp(overlaps.log_integrals(leaves))


def _piecewise_gaussian(leaves: FlowProducts) -> Signed:
    return Signed.exp(piecewise.log_integrals(leaves))


def _low_moment(leaves: FlowProducts) -> Signed:
    """(leaves,): a piecewise Gaussian times a line, or a line's square, needs only its mass, mean and variance."""
    powers = leaves.powers
    flows = leaves.flows
    is_line = leaves.per_factor((flows.base == Base.POLYNOMIAL) & flows.is_affine & (flows.degrees == 1), False)
    is_line &= ((powers.exponent == 1) & powers.odd) | ((powers.exponent == 2) & ~powers.odd)
    is_line &= is_line.sum(axis=1, keepdims=True) == 1
    leaf, factor = np.nonzero(is_line)
    others = replace(leaves, powers=replace(powers, flow=np.where(is_line, NO_FLOW, powers.flow))).take(leaf).merged()
    mean, variance = piecewise.moments(others)

    flow = powers.flow[leaf, factor]
    x = np.nan_to_num(mean)[:, None]
    centre = flows.values(flow, flows.locate(flow[:, None], x), x).values()[:, 0]
    rate = flows.leading[flow] * flows.first_knots(flow).slope ** 2
    size = np.hypot(centre, rate * np.sqrt(variance))  # the root of the line's mean square
    centre[np.abs(centre) < CANCELLED * size] = 0
    expectation = np.where(powers.odd[leaf, factor], centre, size * size)
    sound = (np.abs(rate * np.spacing(mean)) < MEAN_ROUNDING * size) & np.isfinite(np.log(size * size))

    result = Signed.exp(np.full(len(leaves), np.nan))
    result[leaf] = Signed.exp(piecewise.log_integrals(others)) * Signed.of(np.where(sound, expectation, np.nan))
    return result
