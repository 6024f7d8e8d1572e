"""What the parts of a network in training share: their interface, and the two optimisers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array

LOG_ZERO = -1e30  # finite, so that 0 × log 0 is 0 inside a matrix product


class Batch(NamedTuple):
    """(variables, rows) arrays. Gaps are 0 in `standard` and False in `present`, which is None without any."""

    raw: Array
    standard: Array
    present: Array | None


class Step(NamedTuple):
    number: int  # from 1
    weight: float  # how many rows of the table each row of the batch stands for
    em_rate: float  # the share of the running statistics that the batch replaces; 0 trains all by Adam
    learning_rate: float


class Part(ABC):
    """Some units of one kind and shape. A pass reads only `working`, so threads and workers can share a part.

    `state` holds the parameters and what the optimiser remembers; `refresh` derives `working` from it.
    """

    state: dict[str, Array]
    working: tuple[Array, ...] = ()

    @abstractmethod
    def forward(self, values: Array, batch: Batch) -> Any:
        """Fill in these units' rows of the (units, rows) log values. Returns what `backward` needs again."""

    @abstractmethod
    def backward(self, flows: Array, batch: Batch, kept: Any) -> Array | None:
        """Pass the flows, ∂ log p / ∂ log value, on to the inputs. Returns statistics, summed over the rows."""

    def begin(self, flows: Array, statistics: Array | None) -> None:  # noqa: B027
        """Start EM's running statistics at those that the model itself expects."""

    def update(self, statistics: Array, step: Step) -> None:  # noqa: B027
        pass

    def refresh(self) -> None:  # noqa: B027
        pass


def adam(state: dict[str, Array], gradient: Array, step: Step) -> Array:
    """The change that Adam (Kingma and Ba 2015) makes for a gradient of what is maximised."""
    if "momentum" not in state:
        state["momentum"], state["energy"] = np.zeros_like(gradient), np.zeros_like(gradient)
    momentum, energy = state["momentum"], state["energy"]
    # Both are decaying sums, not means, which saves passes; their divisors go into the rate.
    momentum *= 0.9
    momentum += gradient
    energy *= 0.999
    energy += gradient * gradient
    change = np.sqrt(energy)
    change += 3e-5
    np.divide(momentum, change, out=change)
    change *= step.learning_rate * 0.1 / (1 - 0.9**step.number) * ((1 - 0.999**step.number) / 0.001) ** 0.5
    return change


class Simplices(Part):
    """A part whose parameters are distributions along the last axis: sums' weights, or categorical leaves.

    Its statistics are expected counts. A zero stays a zero, so a circuit keeps its determinism.
    """

    prior = 0.02  # imagined rows for each distribution, spread evenly

    def __init__(self, weights: Array) -> None:
        self.state = {"weights": weights}
        allowed = (weights > 0).astype(weights.dtype)
        self._even: Any = (
            1 / weights.shape[-1] if allowed.all() else allowed / np.maximum(allowed.sum(-1, keepdims=True), 1)
        )

    def begin(self, flows: Array, statistics: Array | None) -> None:
        if statistics is not None:
            self.state["counts"] = statistics

    def update(self, statistics: Array, step: Step) -> None:
        weights = self.state["weights"]
        if step.em_rate:
            counts = self.state["counts"]
            counts *= 1 - step.em_rate
            counts += (step.em_rate * step.weight) * statistics
            weights = counts + self.prior * self._even
        else:
            gradient = statistics - weights * _totals(statistics)
            gradient *= step.weight
            weights = weights * np.exp(adam(self.state, gradient, step))
            weights += 1e-9 * self._even
        weights /= np.maximum(_totals(weights), 1e-30)
        self.state["weights"] = weights

    def refresh(self) -> None:
        weights = self.state["weights"]
        self.working = (np.where(weights > 0, np.log(np.maximum(weights, 1e-37)), LOG_ZERO).astype(weights.dtype),)

    def normalized(self) -> Array:
        """The distributions in float64, where they add up to 1 to the last digit."""
        weights = self.state["weights"].astype(float)
        return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)


def _totals(array: Array) -> Array:
    return np.einsum("...i->...", array)[..., None]  # twice as fast as `sum` along a short axis
