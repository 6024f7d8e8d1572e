"""The expectation semiring, which carries the mean of a logarithm beside a mass.

With it, entropies and divergences take one pass, and no logarithm circuit is built.
"""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, SumLayer
from pcli.inference.semirings import Elementwise


class MeanLogs(Elementwise):
    """For ∫ f·log g, where f has no negative term and g is a deterministic circuit on the same wiring.

    Values are (units, 2): the log of a unit's mass in f, and the mean under it of the log of that unit in g.
    Along a product both add up. At a sum, each input's mean counts by its share of the mass.
    """

    times = np.add
    one = 0.0

    def __init__(self, argument: Graph) -> None:
        """`argument` has g's weights."""
        self.argument = argument

    def weights(self, weights: Signed) -> Array:
        return weights.log

    def sparse_weights(self, layer: SumLayer) -> Array:
        of_argument = self.argument.weights[layer.edges].log_on_support()
        return np.stack([super().sparse_weights(layer), of_argument], axis=-1)

    def dense_weights(self, layer: DenseLayer, groups: slice) -> list[Array]:
        matrices = self.argument.dense[layer.units.start].matrices
        of_argument = (Signed.of(matrix[groups]).log_on_support() for matrix in matrices)
        return [np.stack(both, axis=-1) for both in zip(super().dense_weights(layer, groups), of_argument)]

    @quiet
    def add_up(self, terms: Array, offsets: Array) -> Array:
        logs, means = terms.T
        top = ragged.reduce(np.maximum, logs, offsets, -np.inf)
        top = np.maximum(top, -np.finfo(float).max)  # finite, also where every term is zero
        masses = np.exp(logs - top.repeat(ragged.lengths(offsets)))
        whole = ragged.reduce(np.add, masses, offsets, 0.0)  # 0, or at least 1
        mean = ragged.reduce(np.add, masses * means, offsets, 0.0) / np.maximum(whole, 1)
        return np.stack([np.log(whole) + top, mean], axis=-1)
