"""The steps of Adam and of EM, as array code. They change their arrays in place."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_leaves import LOG_ZERO

TINY = 1e-30  # added to a divisor that may be 0; well inside float32's range
SMALLEST = 1e-37  # about the least normal float32
MOMENTUM_DECAY = 0.9  # Adam's β₁ (Kingma and Ba 2015)
MOMENTUM_GAIN = 0.1  # 1 − β₁
ENERGY_DECAY = 0.999  # Adam's β₂
ENERGY_GAIN = 0.001  # 1 − β₂
ADAM_EPSILON = 3e-5  # about 1e-6 / √(1 − β₂), since the energy is kept as a sum
LEAST_WEIGHT = 1e-9  # that Adam leaves in a distribution for all its entries, as a weight of 0 could never grow again


class Adam(NamedTuple):
    """One step of Adam. Its two arrays are decaying sums, not means, which saves passes."""

    momentum: Array  # in the gradient's shape
    energy: Array  # likewise
    rate: float  # with the divisors that would make means of them

    def change(self, gradient: Array) -> Array:
        """Take in a gradient of what is maximised, and give the change to the parameters, in its shape."""
        momentum, energy, rate = self
        momentum *= MOMENTUM_DECAY
        momentum += gradient
        energy *= ENERGY_DECAY
        energy += gradient * gradient
        change = np.sqrt(energy)
        change += ADAM_EPSILON
        np.divide(momentum, change, out=change)
        change *= rate
        return change


class Blend(NamedTuple):
    """One step of stepwise EM."""

    counts: Array  # the running ones, in the weights' shape
    remembered: float  # the fraction of them that stays
    prior: float  # imagined rows for each distribution, spread evenly


class Distributions(NamedTuple):
    """Weights that add up to 1 along the last axis. One that is 0 in `even` stays 0."""

    weights: Array  # (…, outcomes)
    even: Array  # the even distributions over the allowed outcomes, in that shape; (outcomes,) if all are allowed


class Updates:
    """`statistics` are expected counts in the shape of the weights, each of which stands for `weight` times as many."""

    def logs_of(self, weights: Array) -> Array:
        """In the same shape, with `LOG_ZERO` for 0."""
        return np.where(weights > 0, np.log(np.maximum(weights, SMALLEST)), LOG_ZERO).astype(weights.dtype)

    def em(self, distributions: Distributions, blend: Blend, statistics: Array, weight: float) -> None:
        weights, even = distributions
        counts = blend.counts
        counts *= blend.remembered
        counts += weight * statistics
        np.add(counts, blend.prior * even, out=weights)
        weights *= even > 0  # the passes keep away from underflow, and so give a zero a tiny count
        weights /= np.maximum(_totals(weights), TINY)

    def adam(self, distributions: Distributions, adam: Adam, statistics: Array, weight: float) -> None:
        """On the weights' logarithms."""
        weights, even = distributions
        by_logits = statistics - weights * _totals(statistics)
        by_logits *= weight
        weights *= np.exp(adam.change(by_logits))
        weights += LEAST_WEIGHT * even
        weights /= np.maximum(_totals(weights), TINY)


def _totals(array: Array) -> Array:
    """From (…, outcomes) to (…, 1)."""
    return np.einsum("...i->...", array)[..., None]  # twice as fast as `sum` along a short axis
