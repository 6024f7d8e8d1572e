"""The steps of EM and of Adam on standardised Gaussians, as array code. They change their arrays in place."""

import math
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_leaves import Bells
from pcli.backends.training_updates import Adam

LOG_NORMAL = -math.log(2 * math.pi) / 2  # the log of the normal density at 0
FLOAT32_WIDTH = 1e-5  # the narrowest leaf, relative to its place: about a hundred steps of float32
LEAST_COUNT = 1e-9  # rows; keeps a leaf that no row reaches from dividing by 0
WIDENING = 4  # with the next, widens a variance by 4 / (rows + 5): a wide leaf loses less on new rows than a narrow one
WIDENING_ROWS = 5  # bounds that factor for a leaf without rows


class Normals(NamedTuple):
    """Each array is (variables, leaves), in float64."""

    mean: Array
    std: Array
    narrowest: Array  # bounds the std


class Moments(NamedTuple):
    """One step of stepwise EM. The arrays are its running sums, like those of `Normals`."""

    counts: Array
    squares: Array  # about the running mean
    remembered: float  # the fraction of them that stays
    prior: float  # imagined rows that pull a variance towards what is usual for the variable's leaves


class GaussianLoops:
    """`statistics` are the (3, variables, leaves) moments of `gaussians_down`, which count `weight` times."""

    dtype: Any

    def bells(self, normals: Normals) -> Bells:
        mean, std, _ = normals
        slope = 0.5**0.5 / std  # gives the z-score over √2, which saves a pass
        peak = LOG_NORMAL - np.log(std)
        return Bells(*(array.astype(self.dtype, order="C") for array in (mean, slope, peak)))

    def gaussians_adam(self, normals: Normals, adam: Adam, statistics: Array, weight: float) -> None:
        """The mean moves in multiples of the std, and the std by its logarithm. Adam's arrays have those two lines."""
        mean, std, narrowest = normals
        count, first, second = statistics
        move, stretch = adam.change(weight * np.stack([first, second - count]))
        mean += std * move
        np.maximum(std * np.exp(stretch), narrowest, out=std)

    def gaussians_em(self, normals: Normals, moments: Moments, statistics: Array, weight: float) -> None:
        mean, std, narrowest = normals
        count, squares, remembered, prior = moments
        added, first, second = statistics.astype(float) * weight
        count[:] = remembered * count + added + LEAST_COUNT
        shift = std * first / count
        np.maximum(remembered * squares + std**2 * second - count * shift**2, 0, out=squares)
        narrowest = np.maximum(narrowest, FLOAT32_WIDTH * np.abs(mean))
        log_variance = np.log(np.maximum(squares / count, narrowest**2))
        usual = np.exp((count * log_variance).sum(axis=1, keepdims=True) / count.sum(axis=1, keepdims=True))
        variance = (squares + prior * usual) / (count + prior - 1)
        # New rows spread wider than those that a leaf has picked for itself, the more so the fewer these are.
        variance *= 1 + WIDENING / (count + WIDENING_ROWS)
        np.maximum(np.sqrt(variance), narrowest, out=std)
        mean += shift
