"""Turns a circuit's leaves into standardised parts, and the trained parts back into leaves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.loops import MAX_KNOTS
from pcli.backends.training_gaussians import FLOAT32_WIDTH
from pcli.backends.training_splines import Bins
from pcli.learning.data.standardization import Standardization
from pcli.learning.training.inputs import Categoricals, Fixed, Gaussians, LeafBlock, LeafPart, Uniforms
from pcli.learning.training.joint_inputs import Joints
from pcli.learning.training.joint_parts import joint_parts, trained_joints
from pcli.learning.training.parts import Fitting, Placement
from pcli.learning.training.splines import Intervals, Splines
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.bases import Base
from pcli.leaves.real.family import Densities, RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import Knots

STD_PER_STEP = 0.4  # 1 / √(2π): a Gaussian this many rounding steps wide peaks at one over the step
KNOT_SPACINGS = 4  # of float64, the least between two knots: a bin needs room for its middle
# A knot is x, y, slope and λ. A standardisation moves only x, and stretches x and the slope inversely.
KNOT_SHIFTS = np.array([1, 0, 0, 0])
KNOT_STRETCHES = np.array([1, 0, -1, 0])  # as powers of the scale


class _Kind(IntEnum):
    """The numbers sort the parts, whose order checkpoints rely on."""

    CATEGORICAL = 0
    GAUSSIAN = 1
    SPLINE = 2
    FIXED = 3
    UNIFORM = 4
    JOINT = 5


class _Shape(NamedTuple):
    """What the leaves of one part have in common."""

    kind: int
    size: int  # states, or knots
    base: int
    is_cut: int  # to an interval


class LeafParts:
    """The parts for a circuit's leaves."""

    def __init__(
        self, leaves: Leaves, standardization: Standardization, fitting: Fitting, placement: Placement
    ) -> None:
        self._leaves = leaves
        self._standardization = standardization
        self._fitting = fitting
        self.parts: list[LeafPart] = []
        densities = leaves.batch(RealLeaves).densities()
        for shape, units in _blocks(self._shapes(densities), leaves.variable, placement.loops.part_units // 2):
            variables = leaves.variable[units[:, 0]]
            block = LeafBlock(units, variables, leaves.rank[units.ravel()], placement)
            if shape.kind == _Kind.CATEGORICAL:
                probabilities = leaves.batch(CategoricalLeaves).take(block.positions).entries.values()
                self.parts.append(Categoricals(block, probabilities.reshape(*units.shape, shape.size)))
            elif shape.kind != _Kind.JOINT:
                self.parts.append(self._real_part(shape, block, densities))
        self._joints = joint_parts(leaves, standardization, placement)
        self.parts += self._joints

    def _shapes(self, densities: Densities) -> Array:
        """A (leaves, 4) array, with the `_Shape` of each leaf."""
        sizes = self._leaves.batch(CategoricalLeaves).sizes
        zeros = np.zeros_like(sizes)
        of_categoricals = np.c_[np.full_like(sizes, _Kind.CATEGORICAL), sizes, zeros, zeros]
        reals = self._leaves.batch(RealLeaves)
        is_cut = np.isfinite(reals.low) | np.isfinite(reals.high)
        is_gaussian = (densities.base == Base.NORMAL) & (densities.knots == 1) & ~is_cut
        kind = np.where(is_gaussian, _Kind.GAUSSIAN, _Kind.SPLINE)
        of_reals = np.c_[kind, densities.knots, densities.base, is_cut]
        is_fitted = densities.found & (densities.knots <= MAX_KNOTS)
        of_reals[~is_fitted] = _Shape(_Kind.FIXED, size=0, base=0, is_cut=0)
        of_reals[reals.names() == "uniform"] = _Shape(_Kind.UNIFORM, size=0, base=0, is_cut=0)
        of_joints = np.tile(_Shape(_Kind.JOINT, size=0, base=0, is_cut=0), (len(self._leaves.batch(JointLeaves)), 1))
        return self._leaves.woven([of_categoricals, of_reals, of_joints])

    def _real_part(self, shape: _Shape, block: LeafBlock, densities: Densities) -> LeafPart:
        reals = self._leaves.batch(RealLeaves).take(block.positions)
        centre = self._standardization.centre[reals.variable]
        scale = self._standardization.scale[reals.variable]
        if shape.kind == _Kind.FIXED:
            return Fixed(block, reals)
        if shape.kind == _Kind.UNIFORM:
            return Uniforms(block, reals)
        knots = densities.flows.take(densities.flow[block.positions]).knots.reshape(-1, shape.size, 4)
        knots = knots - np.outer(centre, KNOT_SHIFTS)[:, None]
        knots *= (scale[:, None] ** -KNOT_STRETCHES)[:, None]
        resolution = self._standardization.resolution[reals.variable]
        narrowest = np.maximum(STD_PER_STEP * resolution / scale, FLOAT32_WIDTH)
        if shape.kind == _Kind.GAUSSIAN:
            line = Knots.of(knots[:, 0])
            return Gaussians(block, line.root, 1 / line.slope, narrowest, em=self._fitting is Fitting.EM)
        ends = np.stack([reals.low, reals.high])
        within = Intervals(ends, (ends - centre) / scale) if shape.is_cut else None
        return Splines(block, knots, Base(shape.base), within, narrowest)

    def trained(self) -> Leaves:
        """The leaves with the parameters as they are now, and the standardisation undone."""
        leaves = self._leaves
        real_parts = [part for part in self.parts if not isinstance(part, Categoricals | Joints)]
        if real_parts:
            positions = np.concatenate([part.block.positions for part in real_parts])
            joined = RealLeaves.join([self._trained_reals(part) for part in real_parts])
            leaves = leaves.with_batch(joined.take(np.argsort(positions)).compact())
        if self._joints:
            leaves = leaves.with_batch(trained_joints(self._joints))
        categorical_parts = [part for part in self.parts if isinstance(part, Categoricals)]
        return leaves.with_batch(self._trained_categoricals(categorical_parts))

    def _trained_categoricals(self, parts: Sequence[Categoricals]) -> CategoricalLeaves:
        old = self._leaves.batch(CategoricalLeaves)
        entries = old.entries[np.arange(old.offsets[-1])]  # a copy
        for part in parts:
            _, places = ragged.select(old.offsets, part.block.positions)
            entries[places] = Signed.of(part.normalized().ravel())
        return replace(old, entries=entries)

    def _trained_reals(self, part: LeafPart) -> RealLeaves:
        old = self._leaves.batch(RealLeaves).take(part.block.positions)
        if isinstance(part, Fixed | Uniforms):
            return old.compact()
        get = part.block.placement.device.get
        if isinstance(part, Splines):
            base = part.base
            knots = Bins.of(get(part.state["parameters"])).knots()
        else:
            base = Base.NORMAL
            mean = get(part.state["mean"]).ravel()
            std = get(part.state["std"]).ravel()
            knots = Flows.affine(base, mean, 1 / std).knots[:, None]
        knots = knots * (self._standardization.scale[old.variable, None] ** KNOT_STRETCHES)[:, None]
        x = knots[:, :, 0]
        x += self._standardization.centre[old.variable, None]
        for knot in range(1, x.shape[1]):  # far from the origin, neighbouring knots can round to one float
            before = x[:, knot - 1]
            x[:, knot] = np.maximum(x[:, knot], before + KNOT_SPACINGS * np.abs(np.spacing(before)))
        return RealLeaves.of_flows(old.variable, Flows.stack(base, knots)).within(old.low, old.high).normalized()


def _blocks(shapes: Array, variables: Array, most: int) -> Iterator[tuple[_Shape, Array]]:
    """Leaves of one shape as (variables, leaves) arrays, of about `most` leaves where a variable has no more.

    `shapes` is (leaves, 4), and `variables` is (leaves,).
    """
    stacks = defaultdict(list)
    order = np.lexsort((variables, *shapes.T))
    for start, stop in ragged.runs(variables[order], *shapes[order].T):
        shape = _Shape(*shapes[order[start]].tolist())
        stacks[shape, stop - start].append(order[start:stop])
    for (shape, leaves_per_variable), stack in stacks.items():
        step = max(1, most // leaves_per_variable)
        for start in range(0, len(stack), step):
            yield shape, np.array(stack[start : start + step])
