"""The two passes over a circuit's layers: one up from the leaves, and one down from the output.

Every query is one or both of them. Queries differ only in their `Rules`, which say what happens at each kind of layer.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer

Values = TypeVar("Values")  # what a pass keeps for all the units; mostly a (units, …) array


class Rules(ABC, Generic[Values]):
    """Each rule changes the values in place."""

    @abstractmethod
    def sums(self, layer: SumLayer, values: Values) -> None: ...

    @abstractmethod
    def products(self, layer: ProductLayer, values: Values) -> None: ...

    def dense(self, layer: DenseLayer, values: Values) -> None:
        raise NotImplementedError(f"{type(self).__name__} is for sparse layers only")

    def apply(self, layer: Layer, values: Values) -> None:
        if isinstance(layer, SumLayer):
            self.sums(layer, values)
        elif isinstance(layer, ProductLayer):
            self.products(layer, values)
        else:
            self.dense(layer, values)


class Semiring(Rules[Values]):
    """What a sum and a product mean. Each rule fills in its layer's units, from the values of their inputs."""


class Descent(Rules[Values]):
    """What a unit hands down. Each rule passes what has reached its layer's units on to their inputs."""


def upward(layers: Sequence[Layer], semiring: Semiring[Values], values: Values) -> Values:
    """Fill in every unit's value, where `values` holds those of the leaves."""
    for layer in layers:
        semiring.apply(layer, values)
    return values


def downward(layers: Sequence[Layer], descent: Descent[Values], values: Values) -> Values:
    """Hand what `values` holds at the output down to the leaves."""
    for layer in reversed(layers):
        descent.apply(layer, values)
    return values
