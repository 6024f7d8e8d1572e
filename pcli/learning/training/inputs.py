"""Categorical and Gaussian leaves in training, and leaves that stay as they are.

A part's leaves form a (variables, leaves) array, so that a column is read once for all the leaves on it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_leaves import LOG_ZERO, Batch, Bells, Block, Steps
from pcli.learning.training.parts import Part, Placement, Simplices, Step, adam
from pcli.leaves.real.bases import LOG_NORMAL
from pcli.leaves.real.family import RealLeaves

FLOAT32_WIDTH = 1e-5  # the narrowest leaf, relative to its place: about a hundred steps of float32
LEAST_COUNT = 1e-9  # rows; keeps a leaf that no row reaches from dividing by 0
WIDENING = 4  # with the next, widens a variance by 4 / (rows + 5): a wide leaf loses less on new rows than a narrow one
WIDENING_ROWS = 5  # bounds that factor for a leaf without rows


@dataclass(frozen=True, eq=False)
class LeafBlock:
    """Leaves of one family and shape, as many on each of some variables."""

    units: Array  # (variables, leaves), on the device
    variables: Array  # (variables,), on the device
    positions: Array  # (variables · leaves,) among the circuit's leaves of this family, on the host
    placement: Placement

    @cached_property
    def indices(self) -> Block:
        return Block(self.units, self.variables)


class LeafPart(Part, ABC):
    """Leaves are where the pass up starts and the pass down ends. Each family brings its own formulas for that."""

    block: LeafBlock

    @abstractmethod
    def evaluate(self, batch: Batch, values: Array) -> Any:
        """Fill in the leaves' part of the (units, rows) log values, and return whatever `statistics` needs again."""

    def statistics(self, batch: Batch, shares: Array, kept: Any) -> Array | None:
        """What `update` needs of the (units, rows) shares, summed over the rows. None if there is nothing to fit."""
        return None


class Categoricals(Simplices, LeafPart):
    prior = 0.2  # more than for sums: a state that a leaf has not seen may well come

    def __init__(self, block: LeafBlock, probabilities: Array) -> None:
        """The probabilities are (variables, leaves, states), on the host."""
        super().__init__(probabilities, block.placement)
        self.block = block

    def evaluate(self, batch: Batch, values: Array) -> Any:
        """Into (units, rows) values."""
        (logs,) = self.working
        return self._loops.categoricals_up(self.block.indices, logs, batch, values)

    def statistics(self, batch: Batch, shares: Array, kept: Any) -> Array:
        """The (variables, leaves, states) expected counts."""
        (logs,) = self.working
        return self._loops.categoricals_down(self.block.indices, logs, batch, shares, kept)

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """A gap counts for no state, so the counts come from the (units, 1) shares."""
        self.state["counts"] = shares[self.block.units] * self.state["weights"]


class Gaussians(LeafPart):
    """Standardised Gaussians, fitted by EM or by Adam."""

    prior = 16.0  # imagined rows that pull a variance towards what is usual for the variable's leaves

    def __init__(self, block: LeafBlock, mean: Array, std: Array, narrowest: Array, em: bool) -> None:
        """The arrays are (variables · leaves,), on the host. `narrowest` bounds the standard deviations."""
        put = block.placement.device.put
        shape = block.units.shape
        self.block = block
        self.state = {"mean": put(mean.reshape(shape)), "std": put(std.reshape(shape))}
        self._narrowest = put(narrowest.reshape(shape))
        self._em = em

    def refresh(self) -> None:
        mean = self.state["mean"]
        std = self.state["std"]
        slope = 0.5**0.5 / std  # gives the z-score over √2, which saves a pass
        peak = LOG_NORMAL - np.log(std)
        self.working = tuple(array.astype(self.block.placement.dtype, order="C") for array in (mean, slope, peak))

    def evaluate(self, batch: Batch, values: Array) -> Any:
        """Into (units, rows) values."""
        return self.block.placement.loops.gaussians_up(self.block.indices, Bells(*self.working), batch, values)

    def statistics(self, batch: Batch, shares: Array, kept: Any) -> Array:
        """The moments 0, 1 and 2 of the z-scores, as (3, variables, leaves)."""
        return self.block.placement.loops.gaussians_down(self.block.indices, Bells(*self.working), batch, shares, kept)

    def axis(self, name: str) -> int:
        return -2

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """A gap has no z-score, so the counts come from the (units, 1) shares."""
        self.state["count"] = shares[self.block.units][..., 0].astype(float)
        self.state["squares"] = self.state["count"] * self.state["std"] ** 2

    def update(self, statistics: Array, step: Step) -> None:
        """From (3, variables, leaves) moments."""
        if self._em and step.em_rate:
            self._em_step(statistics, step)
        else:
            self._adam_step(statistics, step)

    def _adam_step(self, moments: Array, step: Step) -> None:
        """The mean moves in multiples of the std, and the std by its logarithm. `moments` is (3, variables, leaves)."""
        state = self.state
        count, first, second = moments
        gradient = step.weight * np.stack([first, second - count])
        move, stretch = adam(state, gradient, step).change(gradient)
        state["mean"] = state["mean"] + state["std"] * move
        state["std"] = np.maximum(state["std"] * np.exp(stretch), self._narrowest)

    def _em_step(self, moments: Array, step: Step) -> None:
        """Blend (3, variables, leaves) moments into the running count, and the squares about the running mean."""
        state = self.state
        remembered = 1 - step.em_rate
        added, first, second = moments.astype(float) * (step.em_rate * step.weight)
        count = remembered * state["count"] + added + LEAST_COUNT
        shift = state["std"] * first / count
        squares = np.maximum(remembered * state["squares"] + state["std"] ** 2 * second - count * shift**2, 0)
        narrowest = np.maximum(self._narrowest, FLOAT32_WIDTH * np.abs(state["mean"]))
        log_variance = np.log(np.maximum(squares / count, narrowest**2))
        usual = np.exp((count * log_variance).sum(axis=1, keepdims=True) / count.sum(axis=1, keepdims=True))
        variance = (squares + self.prior * usual) / (count + self.prior - 1)
        # New rows spread wider than those that a leaf has picked for itself, the more so the fewer these are.
        variance *= 1 + WIDENING / (count + WIDENING_ROWS)
        std = np.maximum(np.sqrt(variance), narrowest)
        state.update(count=count, squares=squares, mean=state["mean"] + shift, std=std)


class Uniforms(LeafPart):
    """Even densities on intervals, such as the cells of frequent values. They have nothing to fit."""

    def __init__(self, block: LeafBlock, reals: RealLeaves) -> None:
        super().__init__()
        self.block = block
        ends = np.array([reals.low, reals.high]).reshape(2, *block.units.shape)
        low, high = block.placement.device.put(ends)
        self._steps = Steps(low, high, block.placement.floats(-np.log(ends[1] - ends[0])))

    def evaluate(self, batch: Batch, values: Array) -> None:
        """Into (units, rows) values."""
        self.block.placement.loops.uniforms_up(self.block.indices, self._steps, batch, values)


class Fixed(LeafPart):
    """Normalised real leaves without parameters to fit, evaluated on the host as a circuit would evaluate them."""

    def __init__(self, block: LeafBlock, reals: RealLeaves) -> None:
        super().__init__()
        self.block = block
        self.reals = reals

    def evaluate(self, batch: Batch, values: Array) -> None:
        """Into (units, rows) values."""
        placement = self.block.placement
        x = placement.device.get(batch.cells)[self.reals.variable]
        logs = self.reals.at(np.nan_to_num(x)).log + placement.device.get(batch.log_stretch)[self.reals.variable]
        logs = np.maximum(np.where(np.isnan(x), 0.0, logs), LOG_ZERO)
        values[self.block.units] = placement.floats(logs.reshape(*self.block.units.shape, -1))
