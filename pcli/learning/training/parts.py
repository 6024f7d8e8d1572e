"""The parts of a network in training: parameters, and the two optimisers that move them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import CPU, Device
from pcli.backends.training import Training, training_on
from pcli.backends.training_updates import (
    ENERGY_DECAY,
    ENERGY_GAIN,
    MOMENTUM_DECAY,
    MOMENTUM_GAIN,
    Adam,
    Blend,
    Distributions,
)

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

    @cached_property
    def loops(self) -> Training:
        return training_on(self.device, self.dtype)

    def floats(self, array: Array) -> Array:
        """A copy of a host array of any shape, on the device and in the precision."""
        return self.loops.floats(array)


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
    stays_on_host = False  # whether its state does, whatever the device

    def __init__(self) -> None:
        self.state: dict[str, Array] = {}

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """Start EM's running statistics at what the model expects: the host's (units, 1) shares, and its statistics."""

    def update(self, statistics: Array, step: Step) -> None:
        """Take one step, on a batch's statistics in the shape that the part defines."""

    def refresh(self) -> None:
        """Derive `working` from `state`."""

    def axis(self, name: str) -> int:
        """The axis of an entry of `state` along which a longer part would have been cut into several."""
        return 0

    def parameters(self) -> dict[str, Array]:
        """Copies of the parameters, in their own shapes."""
        return {name: array.copy() for name, array in self.state.items() if name in PARAMETERS}


def adam(state: dict[str, Array], device: Device, shape: tuple[int, ...], dtype: Any, step: Step) -> Adam:
    """This step of Adam, whose memory `state` keeps in the shape and the precision of the gradient."""
    if "momentum" not in state:
        state["momentum"] = device.zeros(shape, dtype)
        state["energy"] = device.zeros(shape, dtype)
    rate = step.learning_rate * MOMENTUM_GAIN / (1 - MOMENTUM_DECAY**step.number)
    rate *= ((1 - ENERGY_DECAY**step.number) / ENERGY_GAIN) ** 0.5
    return Adam(state["momentum"], state["energy"], rate)


class Simplices(Part):
    """A part whose parameters are distributions along the last axis: sums' weights, or categorical leaves.

    Its statistics are expected counts, in the shape of the weights. A zero stays a zero, so a circuit keeps its
    determinism. `working` holds the weights' logarithms.
    """

    prior = 0.02  # imagined rows for each distribution, spread evenly

    def __init__(self, weights: Array, placement: Placement) -> None:
        """The weights are (…, outcomes), on the host."""
        self._loops = placement.loops
        self.state = {"weights": placement.floats(weights)}
        allowed = weights.astype(placement.dtype) > 0
        if allowed.all():
            allowed = np.ones(weights.shape[-1], bool)
        self._even = placement.floats(allowed / np.maximum(allowed.sum(-1, keepdims=True), 1))

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """The statistics have the shape of the weights."""
        if statistics is not None:
            self.state["counts"] = self._loops.device.put(statistics)

    def update(self, statistics: Array, step: Step) -> None:
        """The statistics have the shape of the weights."""
        distributions = Distributions(self.state["weights"], self._even)
        if step.em_rate:
            blend = Blend(self.state["counts"], 1 - step.em_rate, self.prior)
            self._loops.em(distributions, blend, statistics, step.em_rate * step.weight)
        else:
            memory = adam(self.state, self._loops.device, statistics.shape, statistics.dtype, step)
            self._loops.adam(distributions, memory, statistics, step.weight)

    def refresh(self) -> None:
        self.working = (self._loops.logs_of(self.state["weights"]),)

    def normalized(self) -> Array:
        """The (…, outcomes) distributions on the host, in float64, where they add up to 1 to the last digit."""
        weights = self._loops.device.get(self.state["weights"]).astype(float)
        totals = weights.sum(axis=-1, keepdims=True)
        return weights / np.where(totals > 0, totals, 1.0)


class DenseWeights(Simplices):
    """Of shape (groups, outputs, products). `working` holds them as plain numbers, for matrix products."""

    def refresh(self) -> None:
        self.working = (self.state["weights"],)
