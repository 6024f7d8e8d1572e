"""The masses and quantiles of the two base densities, accurate far into their tails."""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.flows import LOG_NORMAL, LOG_T3, Base

_erfc = np.frompyfunc(math.erfc, 1, 1)  # importing scipy.special would double a command's time


@quiet
def log_cdf(base: Array | int, y: Array) -> Array:
    base, result = np.broadcast_to(base, y.shape), np.empty(y.shape)
    for kind, log_tail in ((Base.T3, _log_t3_tail), (Base.NORMAL, _log_normal_tail)):
        result[base == kind] = log_tail(np.abs(y[base == kind]))
    return np.where(y <= 0, result, np.log1p(-np.exp(result)))


def _log_t3_tail(y: Array) -> Array:
    """The mass beyond y ≥ 0 is (u − sin u) / 2π for u = 2·atan(√3 / y); a series avoids the cancellation."""
    u = 2 * np.arctan2(math.sqrt(3), y)
    series = np.polyval([(-1) ** k / math.factorial(2 * k + 3) for k in reversed(range(9))], u * u)
    return np.where(u < 1, 3 * np.log(u) + np.log(series), np.log(u - np.sin(u))) - math.log(2 * math.pi)


def _log_normal_tail(y: Array) -> Array:
    """Past 30, where erfc nears underflow, the asymptotic series is exact to rounding."""
    series = np.polyval([(-1) ** k * math.prod(range(1, 2 * k, 2)) for k in reversed(range(9))], y**-2.0)
    far = LOG_NORMAL - y * y / 2 + np.log(series / y)
    return np.where(y > 30, far, np.log(np.asarray(_erfc(y / math.sqrt(2)), float) / 2))


@quiet
def log_mass(base: Array | int, low: Array, high: Array) -> Array:
    """The log of the mass on [low, high), or nan where the interval is too narrow for a difference of CDFs."""
    mirror = low > -high  # differences are accurate in the lower tail
    below, upto = log_cdf(base, np.where(mirror, -high, low)), log_cdf(base, np.where(mirror, -low, high))
    gap = upto - below
    return np.where(gap > 1e-3 * (1 + 1e-2 * np.abs(upto)), upto + np.log(-np.expm1(-gap)), np.nan)


@quiet
def quantile(base: Array | int, low: Array, high: Array, share: Array) -> Array:
    """The point of [low, high) that has `share` of the interval's mass below it."""
    from scipy.special import ndtri_exp

    mirror = low > -high
    below, upto = log_cdf(base, np.where(mirror, -high, low)), log_cdf(base, np.where(mirror, -low, high))
    share = np.where(mirror, 1 - share, share)
    target = np.logaddexp(np.log1p(-share) + below, np.log(share) + upto)
    student = np.broadcast_to(base, target.shape) == Base.T3
    y = np.empty(target.shape)
    y[student], y[~student] = _t3_quantile(target[student]), ndtri_exp(target[~student])
    return np.where(mirror, -y, y)


def _t3_quantile(log_share: Array) -> Array:
    """Newton's method on log mass against the angle of `_log_t3_tail`, in which it is nearly linear."""
    upper = log_share > -math.log(2)
    target = np.where(upper, np.log(-np.expm1(log_share)), log_share)
    y = np.maximum(math.sqrt(3) / np.tan(np.exp((target + math.log(12 * math.pi)) / 3) / 2), 0.0)
    for _ in range(5):
        tail = _log_t3_tail(y)
        y = np.maximum(y + (tail - target) * np.exp(tail - LOG_T3 + 4 * np.log(np.hypot(1, y / math.sqrt(3)))), 0.0)
    return np.where(upper, y, -y)


def log_shape(base: Base, y: Array, slope: Array) -> Array:
    """log(base(y)·slope) less the base's log peak, in place, in either precision and on any device."""
    y *= y
    if base == Base.NORMAL:
        y *= 0.5
        return np.subtract(np.log(slope, out=slope), y, out=slope)
    y *= 1 / 3
    y += 1
    y *= y
    slope /= y
    return np.log(slope, out=slope)
