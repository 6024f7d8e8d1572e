"""Bells: the function exp(−gradient·τ − τ²/2) on an interval about τ = 0, where it is highest.

A fixed Gauss-Legendre rule integrates one to twelve digits. Unlike differences of the normal CDF, that loses nothing
on a narrow interval or far out in a tail, and it gives the mean and the variance too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array

DEPTH = 40.0  # a bell is cut off where its log has fallen so far; what lies beyond is under 1e-17 of its mass
# Measured against 200 nodes: so many keep the first three moments within 1e-12, up to this width·(gradient + width + 2).
NODES = (6, 12, 24, 40)
HARDEST = (1.2, 11.0, 140.0)  # the last rule takes the rest


class Bells(NamedTuple):
    """Arrays are (bells,). Each interval holds 0, and ends there unless the gradient is 0."""

    gradient: Array
    low: Array
    high: Array


class Shapes(NamedTuple):
    """Arrays are (bells,)."""

    mass: Array
    mean: Array
    variance: Array


@cache
def _rule(count: int) -> tuple[Array, Array]:
    """The (3, count) powers 0, 1 and 2 of the nodes on (0, 1), and the same times the weights."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    powers = ((nodes + 1) / 2) ** np.arange(3)[:, None]
    return powers, powers * weights / 2


def shapes(bells: Bells) -> Shapes:
    gradient = bells.gradient
    steepness = np.abs(gradient)
    reach = 2 * DEPTH / (np.sqrt(gradient * gradient + 2 * DEPTH) + steepness)
    low = np.maximum(bells.low, -reach)
    width = np.minimum(bells.high, reach) - low
    # The log as a polynomial in the share of the width, with the lowest power first.
    terms = np.array([-low * (gradient + low / 2), -width * (gradient + low), -width * width / 2])

    rule = np.searchsorted(HARDEST, width * (steepness + width + 2))
    sums = np.empty(terms.shape)
    for number, count in enumerate(NODES):
        own = np.flatnonzero(rule == number)
        powers, weighted = _rule(count)
        logs = powers.T @ terms.take(own, axis=1)
        sums[:, own] = weighted @ np.exp(logs, out=logs)
    mass, first, second = sums
    mean = first / mass
    return Shapes(width * mass, low + width * mean, width * width * (second / mass - mean * mean))
