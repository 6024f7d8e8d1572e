"""Training's two passes over the layers: logarithms in low precision on the way up, and shares on the way down.

A unit's share of a row is ∂ log p / ∂ log value. Each pass makes its own rules, which keep what it finds on the way.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, Semiring
from pcli.learning.training.layers import Wiring
from pcli.learning.training.parts import TINY

# Float32 numbers near underflow are a hundred times slower to multiply, and terms this small change nothing.
LOWEST_SHIFT = -50.0
LOWEST_SHARE = 1e-12  # likewise


class _Factors(NamedTuple):
    """A dense layer's plain numbers, each group and row divided by its largest input."""

    left: Array  # (groups, inputs, rows); the products themselves where there is no `right`
    right: Array | None  # (groups, inputs, rows) of a Tucker layer, whose products are all pairs
    sums: Array  # (groups, width, rows)


class Logarithms(Semiring[Array]):
    """The values are (units, rows) logarithms of a monotone circuit, in the network's precision."""

    def __init__(self, wirings: Mapping[Layer, Wiring], device: Device) -> None:
        self.wirings = wirings
        self.device = device
        self.kept: dict[Layer, Any] = {}  # what the way down needs again

    def products(self, layer: ProductLayer, values: Array) -> None:
        """Add up (units, rows) logarithms."""
        (inputs,) = self.wirings[layer].inputs
        values[layer.units] = values[inputs.units].sum(axis=1)

    def sums(self, layer: SumLayer, values: Array) -> None:
        """Keeps the (sums, inputs, rows) fraction that each term has of its sum."""
        part, (inputs,) = self.wirings[layer]
        (log_weights,) = part.working
        terms, shift = _shifted(values[inputs.units] + log_weights[:, :, None], LOWEST_SHIFT)
        sums = terms.sum(axis=1, keepdims=True)
        values[layer.units] = (np.log(sums) + shift)[:, 0]
        terms /= sums
        self.kept[layer] = terms

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """Takes the (units, rows) logarithms to plain numbers for a matrix product, and keeps those."""
        part, (left, right) = self.wirings[layer]
        (weights,) = part.working
        is_tucker = layer.groups.factors[0].ndim == 4
        if is_tucker:
            of_left, left_shift = _shifted(values[left.units], LOWEST_SHIFT / 2)
            of_right, right_shift = _shifted(values[right.units], LOWEST_SHIFT / 2)
            shift = left_shift + right_shift
            factors = _Factors(of_left, of_right, self.device.tucker(weights, of_left, of_right))
        else:
            products = values[left.units]
            products += values[right.units]
            products, shift = _shifted(products, LOWEST_SHIFT)
            factors = _Factors(products, None, weights @ products)
        sums = factors.sums
        sums += TINY
        logs = np.log(sums, out=layer.own(values))
        logs += shift
        self.kept[layer] = factors


class Statistics(Descent[Array]):
    """The values are (units, rows) shares. On the way, each weight's shares are summed into its expected count."""

    def __init__(self, ascent: Logarithms) -> None:
        """`ascent` has gone up over the same rows. What it kept is used up."""
        self._wirings = ascent.wirings
        self._device = ascent.device
        self._kept = ascent.kept
        self.counts: dict[Layer, Array] = {}  # in the shapes of the layers' weights

    def products(self, layer: ProductLayer, values: Array) -> None:
        """Every input gets the product's whole (units, rows) share."""
        (inputs,) = self._wirings[layer].inputs
        inputs.add(values, values[layer.units][:, None])

    def sums(self, layer: SumLayer, values: Array) -> None:
        """Every input gets its fraction of the sum's (units, rows) share."""
        (inputs,) = self._wirings[layer].inputs
        shares = self._kept.pop(layer)
        shares *= values[layer.units][:, None]
        shares *= shares > LOWEST_SHARE
        inputs.add(values, shares)
        self.counts[layer] = shares.sum(axis=2)

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """As for sums and their products, without writing out the (weights, rows) shares."""
        part, (left, right) = self._wirings[layer]
        (weights,) = part.working
        factors: _Factors = self._kept.pop(layer)
        ratio = np.divide(layer.own(values), factors.sums, out=factors.sums)
        ratio += LOWEST_SHARE
        if factors.right is None:
            products = factors.left
            counts = ratio @ products.swapaxes(1, 2)
            products *= weights.swapaxes(1, 2) @ ratio
            left.add(values, products)
            right.add(values, products)
        else:
            counts, of_left, of_right = self._device.tucker_shares(weights, factors.left, factors.right, ratio)
            left.add(values, of_left)
            right.add(values, of_right)
        counts *= weights
        self.counts[layer] = counts


def _shifted(logs: Array, lowest: float) -> tuple[Array, Array]:
    """Exponentiate (sums, inputs, rows) logarithms in place, less their (sums, 1, rows) maximum, which comes too."""
    shift = logs.max(axis=1, keepdims=True)
    logs -= shift
    logs.clip(lowest, 0, out=logs)
    return np.exp(logs, out=logs), shift
