"""The kernels of Adam and of EM on distributions. `backends/training_updates.py` says what they compute.

All arrays are (distributions, outcomes), but `even` may have one line for all.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.compiled.lanes import LANES, Lanes, larger, quick_exp, singles, smaller, sqrt, total, where
from pcli.backends.compiled.memory import load_some, store_some
from pcli.backends.training_leaves import HIGHEST_LOG
from pcli.backends.training_updates import ADAM_EPSILON, ENERGY_DECAY, LEAST_WEIGHT, MOMENTUM_DECAY, TINY


@inline
def _normalize(weights: Array, line: int, sums: Lanes) -> None:
    """One line of the weights, given the sums of its vectors."""
    factor = np.float32(1) / max(total(sums), np.float32(TINY))
    for at in range(0, weights.shape[1], LANES):
        store_some(weights, (line, at), load_some(weights, (line, at)) * factor)


@borrowing_kernel
def em(weights: Array, even: Array, counts: Array, statistics: Array, factors: tuple[float, float, float]) -> None:
    """The factors are those of the counts, of the statistics and of the even distribution."""
    remembered, weight, prior = factors
    for line in range(len(weights)):
        sums = singles(0)
        for at in range(0, weights.shape[1], LANES):
            count = remembered * load_some(counts, (line, at)) + weight * load_some(statistics, (line, at))
            allowed = load_some(even, (min(line, len(even) - 1), at))
            new = where(allowed > 0, count + prior * allowed, 0)
            store_some(counts, (line, at), count)
            store_some(weights, (line, at), new)
            sums += new
        _normalize(weights, line, sums)


@borrowing_kernel
def adam(weights: Array, even: Array, step: tuple[Array, Array, float], statistics: Array, weight: float) -> None:
    """`step` is an `Adam`."""
    momenta, energies, rate = step
    for line in range(len(weights)):
        counts = singles(0)
        for at in range(0, weights.shape[1], LANES):
            counts += load_some(statistics, (line, at))
        count = total(counts)
        sums = singles(0)
        for at in range(0, weights.shape[1], LANES):
            old = load_some(weights, (line, at))
            gradient = (load_some(statistics, (line, at)) - old * count) * weight
            momentum = load_some(momenta, (line, at)) * MOMENTUM_DECAY + gradient
            energy = load_some(energies, (line, at)) * ENERGY_DECAY + gradient * gradient
            change = momentum / (sqrt(energy) + ADAM_EPSILON) * rate
            new = old * quick_exp(smaller(larger(change, -HIGHEST_LOG), HIGHEST_LOG))
            new += LEAST_WEIGHT * load_some(even, (min(line, len(even) - 1), at))
            store_some(momenta, (line, at), momentum)
            store_some(energies, (line, at), energy)
            store_some(weights, (line, at), new)
            sums += new
        _normalize(weights, line, sums)
