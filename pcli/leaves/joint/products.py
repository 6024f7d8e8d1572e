"""The mean of a product of quadratics under a normal law, whole or cut in one variable."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.joint import student
from pcli.leaves.joint.quadratics import Quadratics, applied, diagonals
from pcli.leaves.joint.stack import inexact
from pcli.runtime.resources import require_memory

MAX_STEPS = 1 << 15  # of the recursion, which then takes a few seconds
NODES = 160  # on a cut variable: enough for 14 digits of a bell 30 deviations wide
REACH = 100  # twice the fall of the log density beyond which it is left out: e⁻⁵⁰ of the peak
REACH_PER_FACTOR = 8  # more, for a polynomial's growth


def counted(factors: Sequence[Quadratics]) -> list[tuple[Quadratics, int]]:
    """Each distinct factor, with how often it occurs."""
    found: dict[bytes, list[Quadratics]] = {}
    for factor in factors:
        found.setdefault(factor.packed().tobytes(), []).append(factor)
    return [(equal[0], len(equal)) for equal in found.values()]


@quiet
def mean_product(factors: Sequence[Quadratics], mean: Array, covariance: Array) -> Signed:
    """The (leaves,) values of E[∏ factors], for (leaves, d) means and (leaves, d, d) covariances.

    For u = x − mean and a product F, Stein's lemma gives E[u·F] and E[u·uᵀ·F] from those of the products with one
    factor fewer. They in turn give the mean of F times one more.
    """
    distinct = counted(factors)
    steps = math.prod(order + 1 for _, order in distinct)
    if steps > MAX_STEPS:
        raise inexact(f"a moment of {len(factors)} factors in one joint leaf takes too many steps, and so")
    require_memory(2.0 * steps * covariance.nbytes, "the moments of the joint leaves")
    log_size = np.zeros(len(mean))
    scaled = []  # each of about the size 1, so that high orders stay in range
    for factor, order in distinct:
        own, size = _of_unit_size(factor.about(mean), covariance, math.sqrt(len(factors)))
        scaled.append(own)
        log_size += order * np.log(size)

    start, *others = itertools.product(*(range(order + 1) for _, order in distinct))
    moments = {start: (np.ones(len(mean)), np.zeros_like(mean), covariance)}
    value = np.ones(len(mean))
    for orders in others:
        gradient = np.zeros_like(mean)  # E[∇F]
        outer = np.zeros_like(covariance)  # E[∇F·uᵀ]
        for at in np.flatnonzero(orders):
            _, constant, slope, curvature = scaled[at]
            plain, first, second = moments[(*orders[:at], orders[at] - 1, *orders[at + 1 :])]
            value = constant * plain + (slope * first).sum(axis=1) + (curvature * second).sum(axis=(1, 2))
            gradient += orders[at] * (slope * plain[:, None] + 2 * applied(curvature, first))
            outer += orders[at] * (slope[:, :, None] * first[:, None, :] + 2 * curvature @ second)
        moments[orders] = (value, applied(covariance, gradient), value[:, None, None] * covariance + covariance @ outer)
    if not np.isfinite(value).all():
        raise inexact(f"a moment of {len(factors)} factors in one joint leaf overflows, and so")
    return Signed.of(value) * Signed.exp(log_size)


def _of_unit_size(factor: Quadratics, covariance: Array, reach: float) -> tuple[Quadratics, Array]:
    """Over its (leaves,) sizes at `reach` deviations from its centre, and those sizes."""
    centre, constant, slope, curvature = factor
    step = reach * np.sqrt(np.abs(diagonals(covariance)))
    size = np.abs(constant) + (step * (np.abs(slope) + applied(np.abs(curvature), step))).sum(axis=1)
    size = np.where(size > 0, size, 1.0)
    return Quadratics(centre, constant / size, slope / size[:, None], curvature / size[:, None, None]), size


@quiet
def on_interval(factors: Sequence[Quadratics], normal: tuple[Array, Array], axis: int, ends: Array) -> Signed:
    """The same, of the product times the indicator of (leaves, 2) `ends` on one axis.

    Given that variable the mean is a polynomial in it, which Gauss-Legendre's rule integrates against its density.
    """
    mean, covariance = normal
    deviation = np.sqrt(covariance[:, axis, axis])
    pull = covariance[:, axis] / deviation[:, None]  # (leaves, d): how far each mean moves for one deviation
    rest = covariance - pull[:, :, None] * pull[:, None, :]
    rest[:, axis] = rest[:, :, axis] = 0.0
    low, high = (ends.T - mean[:, axis]) / deviation
    reach = np.sqrt(np.clip(0, low, high) ** 2 + REACH + REACH_PER_FACTOR * len(factors))
    start = np.maximum(low, -reach)
    is_whole = (low >= -reach) & (high <= reach)
    width = np.where(is_whole, np.diff(ends)[:, 0] / deviation, np.minimum(high, reach) - start)

    nodes, weights = student.rule(NODES + 2 * len(factors))
    t = (start[:, None] + width[:, None] * nodes).ravel()
    leaf = np.arange(len(mean)).repeat(len(nodes))
    given = mean_product([factor.take(leaf) for factor in factors], mean[leaf] + pull[leaf] * t[:, None], rest[leaf])
    logs = student.log_density(math.inf, 1, t) + np.log(width[:, None] * weights).ravel()
    return (given * Signed.exp(logs)).sum_rows(np.arange(len(mean) + 1) * len(nodes))
