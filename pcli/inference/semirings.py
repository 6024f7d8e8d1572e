"""Semirings that are given by their two operations on arrays, and the small ones that queries use."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.contraction import chunks
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward


class Elementwise(Semiring[Array]):
    """A subclass names `plus` and `times` with their identities, and says what a weight stands for.

    The rules for sparse and for dense layers follow from that. Values are (units, …): further axes, such as rows,
    are carried along. Where an operation is no ufunc, override `add_up` or `multiply_up` as well.
    """

    plus: Any  # a ufunc, as `times` is
    times: Callable[[Array, Array], Array]
    zero: Any
    one: Any

    @abstractmethod
    def weights(self, weights: Signed) -> Array:
        """The semiring's value for each weight, in the same shape."""

    def of(self, graph: Graph, leaves: Array) -> Array:
        """The (units, …) values, from the (leaves, …) ones."""
        return upward(graph.layers, self, graph.allocate(leaves))

    def add_up(self, terms: Array, offsets: Array) -> Array:
        """From (terms, …) to (sums, …), where `offsets` says which terms each sum has."""
        return ragged.reduce(self.plus, terms, offsets, self.zero)

    def multiply_up(self, factors: Array, offsets: Array) -> Array:
        """From (factors, …) to (products, …), where `offsets` says which factors each product has."""
        times: Any = self.times
        return ragged.reduce(times, factors, offsets, self.one)

    def sparse_weights(self, layer: SumLayer) -> Array:
        """The (edges,) values of a layer's weights."""
        return self.weights(layer.weights)

    def dense_weights(self, layer: DenseLayer, groups: slice) -> list[Array]:
        """For each factor, the (groups, O, I) values of some groups' weights."""
        return [self.weights(Signed.of(matrix[groups])) for matrix in layer.groups.matrices]

    def sums(self, layer: SumLayer, values: Array) -> None:
        below = values.take(layer.inputs, axis=0)
        terms = self.times(_with_axes(self.sparse_weights(layer), below.ndim), below)
        values[layer.units] = self.add_up(terms, layer.offsets)

    def products(self, layer: ProductLayer, values: Array) -> None:
        values[layer.units] = self.multiply_up(values.take(layer.inputs, axis=0), layer.offsets)

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """As `times` distributes over `plus`, a Kronecker product can be applied one factor at a time."""
        groups = layer.groups
        for some in groups.chunks(values[:1].size):
            block = groups.pair(self.times, values[groups.left[some]], values[groups.right[some]])
            for weights in self.dense_weights(layer, some):
                block = self._contract_first(weights, block)
            layer.own(values)[some] = block

    def _contract_first(self, weights: Array, block: Array) -> Array:
        """Apply (groups, O, I) weights to the slowest axis of (groups, I·rest, …), giving (groups, rest·O, …).

        The outputs go last, so the next factor finds its inputs first, and in the end all are in order.
        """
        groups, _, inputs = weights.shape[:3]
        carried = block.shape[2:]
        block = block.reshape(groups, inputs, -1, *carried).swapaxes(1, 2)[:, :, None]  # (groups, rest, 1, I, …)
        parts = []
        for outputs in chunks(weights[0], block.size):
            terms = self.times(_with_axes(weights[:, None, outputs], block.ndim), block)
            flat = terms.reshape(-1, *carried)
            sums = self.add_up(flat, np.arange(0, len(flat) + 1, inputs))
            parts.append(sums.reshape(*terms.shape[:3], *carried))
        return np.concatenate(parts, axis=2).reshape(groups, -1, *carried)


def _with_axes(weights: Array, ndim: int) -> Array:
    """With axes of length 1 added to their shape, so that they broadcast over the axes that values carry."""
    return weights.reshape(*weights.shape, *[1] * (ndim - weights.ndim))


class Alive(Elementwise):
    """Whether a unit has a term that is not zero."""

    plus = np.logical_or
    times = np.logical_and
    zero = False
    one = True

    def weights(self, weights: Signed) -> Array:
        return weights.nonzero

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """Matrix products count the terms much sooner than `plus` and `times` would look at them."""
        counts = layer.groups.count_terms(values.reshape(len(values), -1))
        values[layer.units] = counts.reshape(-1, *values.shape[1:]) > 0


class Counts(Elementwise):
    """A unit's value if every weight but 0 were 1. Values are Python's whole numbers, so none is too large."""

    plus = np.add
    times = np.multiply
    zero = 0
    one = 1

    def weights(self, weights: Signed) -> Array:
        return weights.nonzero


class Maxima(Elementwise):
    """The log magnitude of a unit's largest term."""

    plus = np.maximum
    times = np.add
    zero = -np.inf
    one = 0.0

    def weights(self, weights: Signed) -> Array:
        return weights.log
