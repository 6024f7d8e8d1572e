"""The expectation semiring, which carries the mean of a logarithm beside a mass.

With it, entropies and divergences take one pass, and no logarithm circuit is built.
"""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import EPS, LARGEST, Bounded, errors_of, rounding, size
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, SumLayer
from pcli.inference.semirings import Elementwise

LOG, MEAN, DRIFT, ERROR = range(4)  # a value's columns: the log of a mass, a mean, and the most that each is off by


def columns(masses: Bounded, means: Array, errors: Array) -> Array:
    """The (…, 4) values of the semiring, from arrays of one shape."""
    return np.stack([masses.value.log, means, masses.drift, errors], axis=-1)


class MeanLogs(Elementwise):
    """For ∫ f·log g, where f has no negative term and g is a deterministic circuit on the same wiring.

    Values are (units, 4): the log of a unit's mass in f, the mean under it of the log of that unit in g, and the
    errors of both. Along a product all add up. At a sum, each input's mean counts by its share of the mass.
    """

    times = np.add
    one = 0.0

    def __init__(self, weights: Bounded, argument: Graph, argument_drifts: Array) -> None:
        """`weights` are f's (edges,). `argument` has g's weights, which have the (edges,) drifts."""
        self.argument = argument
        self.edges = columns(weights, argument.weights.log_on_support(), argument_drifts)

    def weights(self, weights: Signed) -> Array:
        return weights.log

    def sparse_weights(self, layer: SumLayer) -> Array:
        return self.edges[layer.edges]

    def dense_weights(self, layer: DenseLayer, groups: slice) -> list[Array]:
        factors = []
        for ours, theirs in zip(layer.groups.matrices, self.argument.dense[layer.units.start].matrices):
            means = Signed.of(theirs[groups]).log_on_support()
            factors.append(columns(Bounded.stored(Signed.of(ours[groups])), means, 2 * rounding(means)))
        return factors

    def multiply_up(self, factors: Array, offsets: Array) -> Array:
        counts = ragged.lengths(offsets)
        rounded = ((counts - 1) * (EPS / 2)).repeat(counts)  # by each addition
        factors[:, DRIFT] += rounded * size(factors[:, LOG])
        factors[:, ERROR] += rounded * np.abs(factors[:, MEAN])
        return super().multiply_up(factors, offsets)

    @quiet
    def add_up(self, terms: Array, offsets: Array) -> Array:
        logs, means, drifts, errors = np.ascontiguousarray(terms.T)
        counts = ragged.lengths(offsets)
        owners = ragged.owners(counts)

        def total(values: Array) -> Array:
            """From (terms,) to (sums,). It is faster than `reduceat` and rounds more, so it serves the errors."""
            return np.bincount(owners, values, len(counts))

        top = ragged.highest(logs, offsets, -LARGEST)  # finite where all terms are 0
        shifted = logs - top[owners]
        masses = np.exp(shifted)
        whole = ragged.reduce(np.add, masses, offsets, 0.0)  # 0, or at least 1
        divisor = np.maximum(whole, 1)
        mean = ragged.reduce(np.add, masses * means, offsets, 0.0) / divisor

        # An error in a term's mass moves the mean only by the term's distance from it.
        additions = (EPS * (counts + 1))[owners]
        of_masses = errors_of(masses, shifted, drifts + EPS * size(logs) + additions)
        of_means = masses * (errors + additions * np.abs(means)) + of_masses * np.abs(means - mean[owners])
        sums = np.empty((len(counts), 4))
        sums[:, LOG] = np.log(whole) + top
        sums[:, MEAN] = mean
        sums[:, DRIFT] = np.log1p(total(of_masses) / divisor) + EPS * size(top)
        sums[:, ERROR] = total(of_means) / divisor
        return sums
