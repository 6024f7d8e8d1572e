"""The kernels of Adam and of EM on distributions. `backends/training_updates.py` says what they compute.

All arrays are (distributions, outcomes), but `even` may have one line for all.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import inline, kernel
from pcli.backends.compiled.lanes import LANES
from pcli.backends.compiled.training_lanes import Lanes, exp, lanes, larger, smaller, sqrt, total, where
from pcli.backends.compiled.training_memory import load_some as load
from pcli.backends.compiled.training_memory import store_some as store
from pcli.backends.training_leaves import HIGHEST_LOG
from pcli.backends.training_updates import ADAM_EPSILON, ENERGY_DECAY, LEAST_WEIGHT, MOMENTUM_DECAY, TINY


@inline
def _normalize(weights: Array, line: int, sums: Lanes) -> None:
    """One line of the weights, given the sums of its vectors."""
    factor = np.float32(1) / max(total(sums), np.float32(TINY))
    for at in range(0, weights.shape[1], LANES):
        store(weights, (line, at), load(weights, (line, at)) * factor)


@kernel
def em(weights: Array, even: Array, counts: Array, statistics: Array, factors: tuple[float, float, float]) -> None:
    """The factors are those of the counts, of the statistics and of the even distribution."""
    remembered, weight, prior = factors
    for line in range(len(weights)):
        sums = lanes(0)
        for at in range(0, weights.shape[1], LANES):
            count = remembered * load(counts, (line, at)) + weight * load(statistics, (line, at))
            allowed = load(even, (min(line, len(even) - 1), at))
            new = where(allowed > 0, count + prior * allowed, 0)
            store(counts, (line, at), count)
            store(weights, (line, at), new)
            sums += new
        _normalize(weights, line, sums)


@kernel
def adam(weights: Array, even: Array, step: tuple[Array, Array, float], statistics: Array, weight: float) -> None:
    """`step` is an `Adam`."""
    momenta, energies, rate = step
    for line in range(len(weights)):
        counts = lanes(0)
        for at in range(0, weights.shape[1], LANES):
            counts += load(statistics, (line, at))
        count = total(counts)
        sums = lanes(0)
        for at in range(0, weights.shape[1], LANES):
            old = load(weights, (line, at))
            gradient = (load(statistics, (line, at)) - old * count) * weight
            momentum = load(momenta, (line, at)) * MOMENTUM_DECAY + gradient
            energy = load(energies, (line, at)) * ENERGY_DECAY + gradient * gradient
            change = momentum / (sqrt(energy) + ADAM_EPSILON) * rate
            new = old * exp(smaller(larger(change, -HIGHEST_LOG), HIGHEST_LOG))
            new += LEAST_WEIGHT * load(even, (min(line, len(even) - 1), at))
            store(momenta, (line, at), momentum)
            store(energies, (line, at), energy)
            store(weights, (line, at), new)
            sums += new
        _normalize(weights, line, sums)
