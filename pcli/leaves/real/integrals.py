"""Integrals of real leaves: infinite by their tails or poles, by a shortcut, or else by adaptive quadrature."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays.bounded import EPS, Bounded, rounding
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import bases, overlaps, piecewise, quadrature, roots
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.gaussians import Gaussians
from pcli.leaves.real.parts import NO_FLOW
from pcli.leaves.real.tails import LEFT, RIGHT, tail
from pcli.runtime.errors import NotTractable

LEAST_IMAGE = 1e-4  # of a flow's b: a narrower image of an interval has lost four digits to the rounding of a·S + b
MEAN_ROUNDING = 1e-13  # of a line's typical size: the most that rounding the mean to float64 may move it by
FIXED_RULES = 6e-12  # relative: what `bells` are off by, with the segments that `piecewise` leaves out
LOG_ROUNDINGS = 8 * EPS  # of each term of a logarithm that those rules add up


def integrals(leaves: FlowProducts) -> Signed:
    """The (leaves,) values of `bounded_integrals`."""
    return bounded_integrals(leaves).value


@quiet
def bounded_integrals(leaves: FlowProducts) -> Bounded:
    """The (leaves,) integrals. One is nan where the two tails diverge with opposite signs."""
    result = Bounded(Signed.exp(np.full(len(leaves), -np.inf)), np.zeros(len(leaves)))
    if not len(leaves):
        return result
    pending = leaves.nonzero.copy()

    def attempt(shortcut: Callable[[FlowProducts], Bounded], suits: Array) -> None:
        chosen = np.flatnonzero(pending & suits)
        if len(chosen):
            some = leaves.take(chosen)
            result[chosen] = _with_constants(some, shortcut(some))
            pending[chosen] = np.isnan(result.value.log[chosen])

    plain = ~leaves.holds_varying_logarithm
    gaussian = leaves.has_only_gaussians & (leaves.factor_counts > 0)
    attempt(_one_density, leaves.is_density)
    attempt(_gaussian, gaussian & plain)
    attempt(_gaussian_logarithm, gaussian & ~plain & ~leaves.interval.has_end & (leaves.logarithms.count == 1))

    in_doubt = np.flatnonzero(pending & ~leaves.is_density & ~piecewise.is_piecewise_gaussian(leaves))
    divergent, infinities = _divergences(leaves.take(in_doubt))
    result[in_doubt] = Bounded.stored(infinities)
    pending[in_doubt] = ~divergent
    for shortcut in (_constant, _overlap, _piecewise_gaussian, _low_moment):
        attempt(shortcut, plain)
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
    if (leaves.nonzero & (left.blurred | right.blurred)).any():
        raise NotTractable(
            "the widths of some normal leaves cancel to within rounding, which hides whether their integral "
            "converges. Cut the leaves to an interval with within=A,B."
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


def _with_constants(leaves: FlowProducts, of_powers: Bounded) -> Bounded:
    """The (leaves,) integrals, from those without the scale and the logarithms that are mere numbers."""
    result = Bounded.stored(leaves.scale) * of_powers
    for constant in np.where(leaves.logarithms.varying, 1.0, leaves.logarithms.constant).T:
        result = result * Bounded.stored(Signed.of(constant))
    return result


# Each shortcut gives the integral without those constants, or nan where it does not apply.


def _constant(leaves: FlowProducts) -> Bounded:
    """(leaves,): without factors, the interval's width."""
    log = np.where(leaves.factor_counts == 0, np.log(leaves.interval.width), np.nan)
    return Bounded(Signed.exp(log), rounding(log) + EPS)


def _one_density(leaves: FlowProducts) -> Bounded:
    """(leaves,): a flow has the mass that its base has between the images of the interval's ends."""
    flows = leaves.flows
    flow = leaves.first_flow
    low = flows.forward(flow, leaves.interval.low)
    high = flows.forward(flow, leaves.interval.high)
    masses = bases.bounded_mass(flows.base[flow], low, high, 2 * EPS * flows.offsets(flow))
    masses.value.log[~(high - low >= LEAST_IMAGE * np.abs(flows.maps[flow, 1]))] = np.nan
    return masses


def _gaussian(leaves: FlowProducts) -> Bounded:
    """(leaves,): a product of powers of Gaussians is a Gaussian, if their precisions add up to a positive one."""
    return Gaussians(leaves).masses()


def _gaussian_logarithm(leaves: FlowProducts) -> Bounded:
    """(leaves,): the logarithm of such a product is a parabola, whose mean needs only a mean and a variance."""
    gaussians = Gaussians(leaves)
    result = gaussians.masses() * gaussians.mean_logarithms()
    result.value.log[result.value.log == np.inf] = np.nan  # only plain numbers have overflowed
    return result


def _overlap(leaves: FlowProducts) -> Bounded:
    return _by_fixed_rules(leaves, overlaps.log_integrals(leaves))


def _piecewise_gaussian(leaves: FlowProducts) -> Bounded:
    return _by_fixed_rules(leaves, piecewise.log_integrals(leaves))


def _by_fixed_rules(leaves: FlowProducts, logs: Array) -> Bounded:
    """The (leaves,) integrals with these logs. Each factor's log is rounded by its own size, and by its image's."""
    flows = leaves.flows
    if np.isnan(logs).all():
        return Bounded.stored(Signed.exp(logs))
    every = np.arange(len(flows))
    sizes = leaves.per_factor(1 + np.abs(np.log(flows.steepest())) + flows.offsets(every), 0)
    size = np.abs(logs) + (np.abs(leaves.powers.exponent) * sizes).sum(axis=1)
    return Bounded(Signed.exp(logs), FIXED_RULES + LOG_ROUNDINGS * size)


class _Moments(NamedTuple):
    """Arrays are (leaves,), and nan where they are not known. The mean is origin + offset."""

    mass: Bounded
    origin: Array
    offset: Array
    offset_error: Array
    std: Array
    std_error: Array
    symmetric: Array


def _moments(leaves: FlowProducts) -> _Moments:
    """Of piecewise Gaussians, and of Gaussians on the whole line."""
    mean, variance = piecewise.moments(leaves)
    std = np.sqrt(variance)
    mass = _piecewise_gaussian(leaves)
    symmetric = leaves.has_only_gaussians & (leaves.factor_counts > 0) & ~leaves.interval.has_end
    mean_error = mass.drift * std + EPS * np.abs(mean)
    known = _Moments(mass, mean, np.zeros(len(leaves)), mean_error, std, mass.drift * std, symmetric)
    if symmetric.any():
        gaussians = Gaussians(leaves.take(np.flatnonzero(symmetric)))
        known.mass[symmetric] = gaussians.masses()
        known.origin[symmetric] = gaussians.origin
        known.offset[symmetric], known.offset_error[symmetric] = gaussians.mean
        known.std[symmetric], known.std_error[symmetric] = gaussians.std
    return known


def _low_moment(leaves: FlowProducts) -> Bounded:
    """(leaves,): a bell times a line, or a line's square, needs only its mass, mean and variance.

    So does any odd power of a line through the middle of a Gaussian, which gives exactly 0.
    """
    powers = leaves.powers
    flows = leaves.flows
    is_line = leaves.per_factor((flows.base == Base.POLYNOMIAL) & flows.is_affine & (flows.degrees == 1), False)
    is_line &= ((powers.exponent > 0) & (powers.exponent % 2 == 1) & powers.odd) | (
        (powers.exponent == 2) & ~powers.odd
    )
    is_line &= is_line.sum(axis=1, keepdims=True) == 1
    leaf, factor = np.nonzero(is_line)
    result = Bounded.stored(Signed.exp(np.full(len(leaves), np.nan)))
    if not len(leaf):
        return result
    others = replace(leaves, powers=replace(powers, flow=np.where(is_line, NO_FLOW, powers.flow))).take(leaf).merged()
    bell = _moments(others)

    # The line is slope·(c₀ + c₁·y), where y goes through the knot with that slope.
    flow = powers.flow[leaf, factor]
    knot = flows.first_knots(flow)
    rate = flows.leading[flow] * knot.slope**2
    at_zero = knot.slope * flows.coefficients[flows.term_offsets[flow]]
    at_knot = knot.slope * flows.leading[flow] * knot.y
    terms = np.array([at_zero, at_knot, rate * (bell.origin - knot.x), rate * bell.offset])
    centre = terms.sum(axis=0)
    centre_error = 2 * EPS * np.abs(terms).sum(axis=0) + np.abs(rate) * bell.offset_error
    size = np.hypot(centre, rate * bell.std)  # the root of the line's mean square
    square_error = 2 * (np.abs(centre) + centre_error) * centre_error + 2 * rate * rate * bell.std * bell.std_error

    order = powers.exponent[leaf, factor]
    expectation = np.where(order == 2, size * size, centre)
    error = np.where(order == 2, square_error + 4 * EPS * expectation, centre_error)
    sound = (order <= 2) | (bell.symmetric & (centre == 0) & (centre_error == 0))
    sound &= bell.symmetric | (np.abs(rate * np.spacing(bell.origin)) < MEAN_ROUNDING * size)
    sound &= np.isfinite(np.log(np.where(order == 2, expectation, size)))
    result[leaf] = bell.mass * Bounded.of(np.where(sound, expectation, np.nan), error)
    return result
