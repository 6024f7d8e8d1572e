"""Training's two passes over the layers: logarithms in low precision on the way up, and shares on the way down.

A unit's share of a row is ∂ log p / ∂ log value. Each pass makes its own rules, which keep what it finds on the way.
"""

from collections.abc import Mapping
from typing import Any

from pcli.arrays.ragged import Array
from pcli.backends.training import Training
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, Semiring
from pcli.learning.training.layers import Wiring


class Logarithms(Semiring[Array]):
    """The values are (units, rows) logarithms of a monotone circuit, in the network's precision."""

    def __init__(self, wirings: Mapping[Layer, Wiring], loops: Training) -> None:
        self.wirings = wirings
        self.loops = loops
        self.kept: dict[Layer, Any] = {}  # what the way down needs again

    def products(self, layer: ProductLayer, values: Array) -> None:
        """Fills in (units, rows) values."""
        (inputs,) = self.wirings[layer].inputs
        self.loops.products_up(inputs, layer.units.start, values)

    def sums(self, layer: SumLayer, values: Array) -> None:
        """Fills in (units, rows) values."""
        part, (inputs,) = self.wirings[layer]
        (log_weights,) = part.working
        self.kept[layer] = self.loops.sums_up(log_weights, inputs, layer.units.start, values)

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """Fills in (units, rows) values."""
        part, (left, right) = self.wirings[layer]
        (weights,) = part.working
        up = self.loops.tucker_up if _is_tucker(layer) else self.loops.hidden_up
        self.kept[layer] = up(weights, (left, right), layer.units.start, values)


class Statistics(Descent[Array]):
    """The values are (units, rows) shares. On the way, each weight's shares are summed into its expected count."""

    def __init__(self, ascent: Logarithms) -> None:
        """`ascent` has gone up over the same rows. What it kept is used up."""
        self._wirings = ascent.wirings
        self._loops = ascent.loops
        self._kept = ascent.kept
        self.counts: dict[Layer, Array] = {}  # in the shapes of the layers' weights

    def products(self, layer: ProductLayer, values: Array) -> None:
        """Hands on (units, rows) shares."""
        (inputs,) = self._wirings[layer].inputs
        self._loops.products_down(inputs, layer.units.start, values)

    def sums(self, layer: SumLayer, values: Array) -> None:
        """Hands on (units, rows) shares."""
        (inputs,) = self._wirings[layer].inputs
        self.counts[layer] = self._loops.sums_down(inputs, layer.units.start, values, self._kept.pop(layer))

    def dense(self, layer: DenseLayer, values: Array) -> None:
        """Hands on (units, rows) shares, without writing out those of the weights."""
        part, (left, right) = self._wirings[layer]
        (weights,) = part.working
        down = self._loops.tucker_down if _is_tucker(layer) else self._loops.hidden_down
        self.counts[layer] = down(weights, (left, right), layer.units.start, values, self._kept.pop(layer))


def _is_tucker(layer: DenseLayer) -> bool:
    return layer.groups.factors[0].ndim == 4
