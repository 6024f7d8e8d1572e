"""The functions that flows lead into. The two that are densities are accurate far into their tails."""

import math
from enum import IntEnum

import numpy as np

from pcli.arrays.bounded import EPS, Bounded
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet


class Base(IntEnum):
    """Files hold these numbers."""

    T3 = 0  # Student's t with three degrees of freedom: 2 / (π√3) · (1 + y²/3)⁻²
    NORMAL = 1
    POLYNOMIAL = 2  # c₀ + c₁y + …
    EXPONENTIAL = 3  # exp(c₀ + c₁y)


LOG_T3 = math.log(2 / (math.pi * math.sqrt(3)))  # the log of t₃'s density at 0
LOG_NORMAL = -math.log(2 * math.pi) / 2  # the log of the normal density at 0
LOG_PEAKS = {Base.T3: LOG_T3, Base.NORMAL: LOG_NORMAL}

SERIES_TERMS = 9  # where either series below is used, its tenth term is under 1e-18 of its first
NORMAL_FAR = 30  # erfc(y / √2) underflows at 37.5, and the asymptotic series is exact to rounding long before
NARROWEST_GAP = 1e-3  # between two log CDFs: their difference then loses three of float64's sixteen digits
GAP_PER_LOG = 1e-2  # a large log has fewer decimals, so the narrowest gap grows with it; this loses five digits
CDF_ROUNDINGS = 12  # of two log CDFs: about five for each, from its argument and its formula
NEWTON_STEPS = 5  # each about doubles the digits of a first guess that is at most 0.5 off

# Coefficients with the highest power first: (u − sin u) / u³ in powers of u², and y·tail / density in powers of y⁻².
_T3_SERIES = [(-1) ** k / math.factorial(2 * k + 3) for k in reversed(range(SERIES_TERMS))]
# The second has the products of the odd numbers below 2k (Abramowitz and Stegun, 26.2.12).
_NORMAL_SERIES = [(-1) ** k * math.prod(range(1, 2 * k, 2)) for k in reversed(range(SERIES_TERMS))]
# Importing scipy.special for its erfc would double a command's time.
_erfc = np.frompyfunc(math.erfc, 1, 1)


def is_density(base: Array) -> Array:
    """Which of some bases are densities, in their shape."""
    return (base == Base.T3) | (base == Base.NORMAL)


@quiet
def log_density(base: Base, y: Array) -> Array:
    """The log of a base density at y, of any shape, on the host. It holds for every y, ±∞ included."""
    if base == Base.NORMAL:
        return LOG_NORMAL - 0.5 * y * y
    spread = np.log(1 + y * y / 3)
    if spread.max(initial=0) == np.inf:  # y² has overflowed, and the 1 is nothing beside it
        spread = np.where(spread == np.inf, 2 * np.log(np.abs(y)) - math.log(3), spread)
    return LOG_T3 - 2 * spread


def log_density_slope(base: Base, y: Array) -> Array:
    """The derivative of `log_density` at y, of any shape, in either precision."""
    return -y if base == Base.NORMAL else -4 * y / (3 + y * y)


def log_shape(base: Base, y: Array, slope: Array) -> Array:
    """`log_density` + log(slope) − `LOG_PEAKS` for inner loops, in either precision.

    It overwrites both arrays, which have one shape. To save a logarithm, t₃ stays a plain number and may underflow.
    """
    y *= y
    if base == Base.NORMAL:
        y *= 0.5
        return np.subtract(np.log(slope, out=slope), y, out=slope)
    y *= 1 / 3
    y += 1
    y *= y
    slope /= y
    return np.log(slope, out=slope)


@quiet
def log_cdf(base: Array | int, y: Array) -> Array:
    """The log of the mass below y, of any shape. `base` is one density for all, or has that shape."""
    base = np.broadcast_to(base, y.shape)
    beyond = np.empty(y.shape)
    for kind, log_tail in ((Base.T3, _log_t3_tail), (Base.NORMAL, _log_normal_tail)):
        own = base == kind
        beyond[own] = log_tail(np.abs(y[own]))
    return np.where(y <= 0, beyond, np.log1p(-np.exp(beyond)))


def _log_t3_tail(y: Array) -> Array:
    """The mass beyond (points,) y ≥ 0 is (u − sin u) / 2π, for the angle u = 2·atan(√3 / y)."""
    angle = 2 * np.arctan2(math.sqrt(3), y)
    direct = np.log(angle - np.sin(angle))
    by_series = 3 * np.log(angle) + np.log(np.polyval(_T3_SERIES, angle * angle))  # free of the cancellation
    return np.where(angle < 1, by_series, direct) - math.log(2 * math.pi)


def _log_normal_tail(y: Array) -> Array:
    """The log of the mass beyond (points,) y ≥ 0."""
    near = np.log(np.asarray(_erfc(y / math.sqrt(2)), float) / 2)
    far = LOG_NORMAL - y * y / 2 + np.log(np.polyval(_NORMAL_SERIES, y**-2.0) / y)
    return np.where(y > NORMAL_FAR, far, near)


def _lower_cdfs(base: Array | int, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Whether each interval was mirrored, and then the log CDFs at its ends. All arrays have one shape.

    Both densities are even, and differences of their CDFs are accurate in the lower tail.
    """
    mirrored = low > -high
    below = log_cdf(base, np.where(mirrored, -high, low))
    upto = log_cdf(base, np.where(mirrored, -low, high))
    return mirrored, below, upto


@quiet
def log_mass(base: Array | int, low: Array, high: Array) -> Array:
    """The log of the mass on [low, high), or nan where that is too narrow for a difference of CDFs. One shape for all."""
    return bounded_mass(base, low, high, 0.0).value.log


@quiet
def bounded_mass(base: Array | int, low: Array, high: Array, blur: Array | float) -> Bounded:
    """The mass of `log_mass`, in its shapes, where each end may be off by `blur` beyond its own rounding."""
    _, below, upto = _lower_cdfs(base, low, high)
    gap = upto - below
    wide_enough = gap > NARROWEST_GAP * (1 + GAP_PER_LOG * np.abs(upto))
    share = -np.expm1(-gap)  # of the larger CDF, which is what the difference keeps
    steepness = 2 + 2 * np.sqrt(-2 * upto)  # of the two log CDFs together, at most
    drift = (CDF_ROUNDINGS * EPS * (1 - upto) + blur * steepness) / share
    log = np.where(wide_enough, upto + np.log(share), np.nan)
    return Bounded(Signed.exp(log), np.where(np.isinf(low) & np.isinf(high), 0.0, drift))


@quiet
def quantile(base: Array | int, low: Array, high: Array, share: Array) -> Array:
    """The point of [low, high) that has `share` of the interval's mass below it. All arrays have one shape."""
    from scipy.special import ndtri_exp

    mirrored, below, upto = _lower_cdfs(base, low, high)
    share = np.where(mirrored, 1 - share, share)
    target = np.logaddexp(np.log1p(-share) + below, np.log(share) + upto)
    student = np.broadcast_to(base, target.shape) == Base.T3
    y = np.empty(target.shape)
    y[student] = _t3_quantile(target[student])
    y[~student] = ndtri_exp(target[~student])
    return np.where(mirrored, -y, y)


def _t3_quantile(log_share: Array) -> Array:
    """The inverse of t₃'s `log_cdf` at (points,), by Newton's method on the log of the smaller tail."""
    upper = log_share > -math.log(2)
    target = np.where(upper, np.log(-np.expm1(log_share)), log_share)
    # The first term of the series in `_log_t3_tail` gives the first guess: tail ≈ angle³ / 12π.
    angle = np.exp((target + math.log(12 * math.pi)) / 3)
    y = np.maximum(math.sqrt(3) / np.tan(angle / 2), 0.0)
    for _ in range(NEWTON_STEPS):
        tail = _log_t3_tail(y)
        tail_over_density = np.exp(tail - LOG_T3 + 4 * np.log(np.hypot(1, y / math.sqrt(3))))
        y = np.maximum(y + (tail - target) * tail_over_density, 0.0)
    return np.where(upper, y, -y)
