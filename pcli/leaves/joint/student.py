"""Student's t with any degrees of freedom, in standard form. With infinitely many it is the normal law."""

import math
from functools import cache

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

NODES = 8  # of Gauss-Legendre's rule on a narrow interval
NARROW = 3  # a width times the log density's slope, below which those nodes are exact to 1e-12
NEARLY_NORMAL = 16  # degrees of freedom. With fewer, the density's poles at ±i√ν ask for narrower intervals
FAR = 1e-250  # a tail below this is near underflow, and is found as a multiple of the density
NEWTON_STEPS = 3  # on a quantile that has a few digits already


def log_peak(freedom: float, d: int) -> float:
    """The log density at the centre, in d dimensions."""
    if freedom == math.inf:
        return -d / 2 * math.log(2 * math.pi)
    return math.lgamma((freedom + d) / 2) - math.lgamma(freedom / 2) - d / 2 * math.log(freedom * math.pi)


@quiet
def log_density(freedom: float, d: int, distance: Array) -> Array:
    """At distances from the centre, of any shape, in d dimensions."""
    if freedom == math.inf:
        return log_peak(freedom, d) - distance * distance / 2
    spread = np.log1p(distance * distance / freedom)
    if spread.max(initial=0) == np.inf:  # the square has overflowed, and the 1 is nothing beside it
        spread = np.where(spread == np.inf, 2 * np.log(np.abs(distance)) - math.log(freedom), spread)
    return log_peak(freedom, d) - (freedom + d) / 2 * spread


@quiet
def log_cdf(freedom: float, t: Array) -> Array:
    """In the shape of t."""
    from scipy import special

    if freedom == math.inf:
        return np.asarray(special.log_ndtr(t))
    cdf = special.stdtr(freedom, t)
    logs = np.asarray(np.log(cdf))
    far = (cdf < FAR) & np.isfinite(t)
    beyond = -t[far]
    series = special.hyp2f1(0.5, 1, freedom / 2 + 1, -freedom / beyond**2)
    logs[far] = log_density(freedom, 1, beyond) + np.log((1 / beyond + beyond / freedom) * series)
    return logs


@quiet
def is_narrow(freedom: float, low: Array, high: Array) -> Array:
    """Whether the density hardly changes on [low, high). All arrays have one shape."""
    reach = np.maximum(np.abs(low), np.abs(high))
    slope = 1 + (reach if freedom == math.inf else (freedom + 1) / (freedom / reach + reach))
    return (high - low) * slope < NARROW * math.sqrt(min(1, freedom / NEARLY_NORMAL))


@cache
def rule(count: int) -> tuple[Array, Array]:
    """Gauss-Legendre's (count,) nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@quiet
def on_narrow(freedom: float, low: Array, width: Array) -> tuple[Array, Array, Array]:
    """For (intervals,) narrow ones: the log mass, and the mean and the variance with the interval taken as [0, 1]."""
    nodes, weights = rule(NODES)
    logs = log_density(freedom, 1, low + width * nodes[:, None])
    heights = np.exp(logs - logs[0])
    total, first, second = np.array([weights, weights * nodes, weights * nodes**2]) @ heights
    mean = first / total
    return logs[0] + np.log(total * width), mean, second / total - mean**2


def _lower_cdfs(freedom: float, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Whether each interval was mirrored, and then the log CDFs at its ends, which are accurate in the lower tail."""
    mirrored = low > -high
    return mirrored, log_cdf(freedom, np.where(mirrored, -high, low)), log_cdf(freedom, np.where(mirrored, -low, high))


@quiet
def log_mass(freedom: float, low: Array, high: Array, width: Array) -> Array:
    """Of [low, high), whose width is given apart to keep its digits. All arrays have one shape."""
    _, below, upto = _lower_cdfs(freedom, low, high)
    logs = np.where(upto > below, upto + np.log(-np.expm1(below - upto)), -np.inf)
    narrow = is_narrow(freedom, low, high) & (width > 0)
    logs[narrow], _, _ = on_narrow(freedom, low[narrow], width[narrow])
    return logs


@quiet
def quantile(freedom: float, low: Array, high: Array, share: Array) -> Array:
    """The point of [low, high) that has `share` of the interval's mass below it. All arrays have one shape."""
    from scipy import special

    mirrored, below, upto = _lower_cdfs(freedom, low, high)
    share = np.where(mirrored, 1 - share, share)
    target = np.logaddexp(np.log1p(-share) + below, np.log(share) + upto)
    if freedom == math.inf:
        t = special.ndtri_exp(target)
    else:
        # Where the mass underflows, start from the tail's power law at the interval's inner end.
        inner = np.where(mirrored, -low, high)
        t = np.where(target > math.log(FAR), special.stdtrit(freedom, np.exp(target)), inner)
        far = target <= math.log(FAR)
        t[far] *= np.exp((upto - target)[far] / freedom)
        for _ in range(NEWTON_STEPS):
            logs = log_cdf(freedom, t[far])
            t[far] -= (logs - target[far]) * np.exp(logs - log_density(freedom, 1, t[far]))
    return np.where(mirrored, -t, t)
