"""The parts of a network in training: parameters, and the two optimisers that move them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import CPU, Device

LOG_ZERO = -1e30  # finite, so that 0 × log 0 is 0 inside a matrix product
TINY = 1e-30  # added to a divisor that may be 0; well inside float32's range
SMALLEST = 1e-37  # about the least normal float32
MOMENTUM_DECAY = 0.9  # Adam's β₁ (Kingma and Ba 2015)
MOMENTUM_GAIN = 0.1  # 1 − β₁
ENERGY_DECAY = 0.999  # Adam's β₂
ENERGY_GAIN = 0.001  # 1 − β₂
ADAM_EPSILON = 3e-5  # about 1e-6 / √(1 − β₂), since the energy is kept as a sum
LEAST_WEIGHT = 1e-9  # that Adam leaves in a distribution for all its entries, as a weight of 0 could never grow again

# The entries of a part's state that make up the model. The others are its optimiser's.
PARAMETERS = ("weights", "mean", "std", "parameters", "scatter", "freedom")


class Fitting(Enum):
    """How Gaussian leaves are trained. Splines are always trained by Adam."""

    EM = auto()  # with the weights: by EM, unless its rate is 0
    ADAM = auto()


@dataclass(frozen=True)
class Placement:
    """Where a network's arrays live, and in what precision."""

    device: Device = CPU
    dtype: Any = np.float32

    def floats(self, array: Array) -> Array:
        """A host array of any shape, on the device and in the precision."""
        return self.device.put(np.ascontiguousarray(array, self.dtype))


class Step(NamedTuple):
    number: int  # from 1
    weight: float  # how many rows of the table each row of the batch stands for
    em_rate: float  # the fraction of the running statistics that the batch replaces; 0 trains all by Adam
    learning_rate: float


class Part:
    """The parameters of some units of one kind and shape. This base has none, which suits products.

    `state` holds the parameters and what the optimiser remembers, under names that checkpoints keep.
    `refresh` derives `working` from it. A pass reads only `working`, so threads and workers can share a part.
    """

    working: tuple[Array, ...] = ()

    def __init__(self) -> None:
        self.state: dict[str, Array] = {}

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """Start EM's running statistics at what the model expects: its (units, 1) shares, and its own statistics."""

    def update(self, statistics: Array, step: Step) -> None:
        """Take one step, on a batch's statistics in the shape that the part defines."""

    def refresh(self) -> None:
        """Derive `working` from `state`."""

    def parameters(self) -> dict[str, Array]:
        """Copies of the parameters, in their own shapes."""
        return {name: array.copy() for name, array in self.state.items() if name in PARAMETERS}


def adam(state: dict[str, Array], gradient: Array, step: Step) -> Array:
    """The change that Adam makes for a gradient of what is maximised, in the gradient's shape."""
    if "momentum" not in state:
        state["momentum"] = np.zeros_like(gradient)
        state["energy"] = np.zeros_like(gradient)
    # Both are decaying sums, not means, which saves passes; their divisors go into the rate.
    momentum = state["momentum"]
    momentum *= MOMENTUM_DECAY
    momentum += gradient
    energy = state["energy"]
    energy *= ENERGY_DECAY
    energy += gradient * gradient
    change = np.sqrt(energy)
    change += ADAM_EPSILON
    np.divide(momentum, change, out=change)
    rate = step.learning_rate * MOMENTUM_GAIN / (1 - MOMENTUM_DECAY**step.number)
    change *= rate * ((1 - ENERGY_DECAY**step.number) / ENERGY_GAIN) ** 0.5
    return change


class Simplices(Part):
    """A part whose parameters are distributions along the last axis: sums' weights, or categorical leaves.

    Its statistics are expected counts, in the shape of the weights. A zero stays a zero, so a circuit keeps its
    determinism. `working` holds the weights' logarithms.
    """

    prior = 0.02  # imagined rows for each distribution, spread evenly

    def __init__(self, weights: Array) -> None:
        """The weights are (…, outcomes)."""
        self.state = {"weights": weights}
        allowed = (weights > 0).astype(weights.dtype)
        self._even: Array | float = 1 / weights.shape[-1]
        if not allowed.all():
            self._even = allowed / np.maximum(allowed.sum(-1, keepdims=True), 1)

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """The statistics have the shape of the weights."""
        if statistics is not None:
            self.state["counts"] = statistics

    def update(self, statistics: Array, step: Step) -> None:
        """The statistics have the shape of the weights."""
        weights = self.state["weights"]
        if step.em_rate:
            counts = self.state["counts"]
            counts *= 1 - step.em_rate
            counts += (step.em_rate * step.weight) * statistics
            weights = counts + self.prior * self._even
            weights *= self._even > 0  # the passes keep away from underflow, and so give a zero a tiny count
        else:
            by_logits = statistics - weights * _totals(statistics)
            by_logits *= step.weight
            weights = weights * np.exp(adam(self.state, by_logits, step))
            weights += LEAST_WEIGHT * self._even
        weights /= np.maximum(_totals(weights), TINY)
        self.state["weights"] = weights

    def refresh(self) -> None:
        weights = self.state["weights"]
        logs = np.where(weights > 0, np.log(np.maximum(weights, SMALLEST)), LOG_ZERO)
        self.working = (logs.astype(weights.dtype),)

    def normalized(self) -> Array:
        """The (…, outcomes) distributions in float64, where they add up to 1 to the last digit."""
        weights = self.state["weights"].astype(float)
        totals = weights.sum(axis=-1, keepdims=True)
        return weights / np.where(totals > 0, totals, 1.0)


class DenseWeights(Simplices):
    """Of shape (groups, outputs, products). `working` holds them as plain numbers, for matrix products."""

    def refresh(self) -> None:
        self.working = (self.state["weights"],)


def _totals(array: Array) -> Array:
    """From (…, outcomes) to (…, 1)."""
    return np.einsum("...i->...", array)[..., None]  # twice as fast as `sum` along a short axis
