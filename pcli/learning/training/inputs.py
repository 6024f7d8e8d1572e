"""Categorical and Gaussian leaves in training, and leaves that stay as they are.

A part's leaves form a (variables, leaves) array, so that a column is read once for all the leaves on it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_gaussians import Moments, Normals
from pcli.backends.training_leaves import LOG_ZERO, Batch, Bells, Block, Steps
from pcli.learning.training.parts import Part, Placement, Simplices, Step, adam
from pcli.leaves.real.family import RealLeaves


@dataclass(frozen=True, eq=False)
class LeafBlock:
    """Leaves of one family and shape, as many on each of some variables. The arrays are on the host."""

    units: Array  # (variables, leaves)
    variables: Array  # (variables,)
    positions: Array  # (variables · leaves,) among the circuit's leaves of this family
    placement: Placement

    @cached_property
    def indices(self) -> Block:
        """On the device."""
        return Block(*(self.placement.device.put(array.astype(np.int64)) for array in (self.units, self.variables)))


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
        device = self._loops.device
        self.state["counts"] = device.put(shares[self.block.units] * device.get(self.state["weights"]))


class Gaussians(LeafPart):
    """Standardised Gaussians, fitted by EM or by Adam."""

    prior = 16.0  # imagined rows that pull a variance towards what is usual for the variable's leaves

    def __init__(self, block: LeafBlock, mean: Array, std: Array, narrowest: Array, em: bool) -> None:
        """The arrays are (variables · leaves,), on the host. `narrowest` bounds the standard deviations."""
        put = block.placement.device.put
        shape = block.units.shape
        self.block = block
        self.state = {"mean": put(mean.reshape(shape).copy()), "std": put(std.reshape(shape).copy())}
        self._narrowest = put(narrowest.reshape(shape))
        self._em = em

    def _normals(self) -> Normals:
        return Normals(self.state["mean"], self.state["std"], self._narrowest)

    def refresh(self) -> None:
        self.working = self.block.placement.loops.bells(self._normals())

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
        device = self.block.placement.device
        count = shares[self.block.units][..., 0].astype(float)
        self.state["count"] = device.put(count)
        self.state["squares"] = device.put(count * device.get(self.state["std"]) ** 2)

    def update(self, statistics: Array, step: Step) -> None:
        """From (3, variables, leaves) moments."""
        loops = self.block.placement.loops
        if self._em and step.em_rate:
            moments = Moments(self.state["count"], self.state["squares"], 1 - step.em_rate, self.prior)
            loops.gaussians_em(self._normals(), moments, statistics, step.em_rate * step.weight)
        else:
            memory = adam(self.state, loops.device, (2, *self.block.units.shape), loops.dtype, step)
            loops.gaussians_adam(self._normals(), memory, statistics, step.weight)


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
        placement.loops.write_units(self.block.indices.units, logs.reshape(*self.block.units.shape, -1), values)
