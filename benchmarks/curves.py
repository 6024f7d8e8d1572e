"""The six 3D sets of Sidheekh et al. (UAI 2023): points spread evenly in a curve's parameter, plus Gaussian noise."""

from typing import NamedTuple

import numpy as np
from numpy import cos, pi, sin
from scipy.spatial.distance import cdist
from scipy.special import logsumexp


class Curve(NamedTuple):
    noise: float
    at: object  # maps parameters in [-π, π) to (3, n) points, or to several such arcs side by side

    def draw(self, rng, count):
        points = np.array(self.at(rng.uniform(-pi, pi, count))).T
        return rng.permutation(points)[:count] + rng.normal(0, self.noise, (count, 3))

    def log_density(self, rows):
        centres = np.array(self.at(np.linspace(-pi, pi, 4000, endpoint=False) + pi / 4000)).T
        parts = (
            logsumexp(cdist(part, centres, "sqeuclidean") / (-2 * self.noise**2), 1)
            for part in np.array_split(rows, 10)
        )
        return np.concatenate(list(parts)) - np.log(len(centres)) - 3 * np.log(self.noise * np.sqrt(2 * pi))


def _two_rings(apart):
    return lambda t: 4 * np.c_[np.array([sin(t), cos(t), 0 * t]), np.array([sin(t) + apart, 0 * t, cos(t)])]


CURVES = {
    "helix": Curve(0.05, lambda t: [3 * (t + pi), cos(3 * (t + pi)), sin(3 * (t + pi))]),
    "knotted": Curve(0.1, lambda t: [4 * sin(t) + 8 * sin(2 * t), 4 * cos(t) - 8 * cos(2 * t), 4 * sin(3 * t)]),
    "disjoint-circles": Curve(
        0.05, lambda t: np.c_[2 * sin(t) - np.c_[[4, 2, 2]], np.array([2 * sin(t) + 4, 4 * cos(t) + 2, 4 * cos(t) + 2])]
    ),
    "interlocked-circles": Curve(0.1, _two_rings(1)),
    "twisted-eight": Curve(0.1, _two_rings(2)),
    "bent-lissajous": Curve(0.1, lambda t: [4 * sin(2 * t), 4 * cos(t), 4 * cos(2 * t)]),
}
