"""Joint leaves as the rest of pcli sees them. The other modules of this package do the work, a stack at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pcli.arrays.bounded import Bounded
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.family import Family, Reader, Support, Visits
from pcli.leaves.joint import algebra, filling, moments, sections, single, transforms
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.quadratics import symmetric
from pcli.leaves.joint.reading import JointReader
from pcli.leaves.joint.stack import Form, Frame, Stack, alike, inexact
from pcli.leaves.joint.stacked import Stacked
from pcli.leaves.joint.transforms import Change
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.splines import Splines
from pcli.leaves.variables import Kind, Variables, listing

__all__ = ["Change", "Group", "JointLeaves"]

SHOWN_VARIABLES = 4  # more would not fit a box in a drawing


class Group(NamedTuple):
    """Some leaves' positions in their batch, and the arguments from which `JointLeaves.densities` makes them."""

    positions: Array  # (leaves,)
    scope: Array  # (d,)
    mean: Array  # (leaves, d)
    scatter: Array  # (leaves, d, d)
    freedom: float
    splines: Splines | None


@dataclass(frozen=True, eq=False)
class JointLeaves(Stacked):
    """Each leaf is a factor times a box's indicator times a density, or times what the atlas makes of Gaussians."""

    kind: ClassVar[Kind] = "real"

    @classmethod
    def densities(
        cls, scope: Array, mean: Array, scatter: Array, freedom: float = math.inf, splines: Splines | None = None
    ) -> Self:
        """base(S(x))·∏ Sᵢ′(xᵢ) on the (d,) variables `scope`, for (leaves, d) means and (leaves, d, d) scatter matrices.

        The base is Student's t, or normal if `freedom` is infinite. `splines` holds the d maps Sᵢ.
        """
        form = Form(np.asarray(scope, np.int64), float(freedom), splines)
        stack = Densities.of(form, Frame.whole(*mean.shape), mean, symmetric(np.asarray(scatter, float)))
        return cls.assembled([(np.arange(len(mean)), stack)])

    def groups(self) -> list[Group]:
        """The inverse of `densities`, for those leaves that it could have made: without a factor or an interval."""
        groups = []
        for positions, stack in self.parts:
            frame = stack.frame
            plain = np.flatnonzero((frame.packed() == Frame.whole(len(stack), stack.d).packed()).all(axis=1))
            if isinstance(stack, Densities) and len(plain):
                own = stack.take(plain)
                form = own.form
                groups.append(Group(positions[plain], form.scope, own.mean, own.scatter, form.freedom, form.splines))
        return groups

    # The atlas's operations

    def __mul__(self, other: Self) -> Self:
        """Each product is on the variables of both its leaves."""
        pairs = alike(np.c_[self._stack, other._stack])
        products = ((leaves, algebra.product(self._part(leaves), other._part(leaves))) for leaves in pairs)
        return self.assembled([(leaves[own], stack) for leaves, parts in products for own, stack in parts])

    @classmethod
    def lifted(cls, leaves: RealLeaves) -> Self:
        """Leaves on one variable, as factors for joint ones."""
        return cls.assembled(single.lifted(leaves))

    def without(self, row: Array, gone: Array) -> list[tuple[Array, Family]]:
        """As functions of their other variables, of which each leaf must have some: batches with their positions.

        The variables that (variables,) `gone` flags are at their values in the row, or integrated out where it has nan.
        """
        self.require_closed()
        cut = self.each(lambda stack: sections.section(stack, row[stack.form.scope], gone[stack.form.scope]))
        return [(own, cut.take(own) if stack.d > 1 else single.lowered(stack)) for own, stack in cut.parts]

    def __pow__(self, alpha: float) -> Self:
        return self if alpha == 1 else self.each(partial(algebra.power, alpha=alpha))

    def log(self) -> Self:
        return self.each(algebra.logarithm)

    def scaled(self, logs: Array) -> Self:
        return self._framed(lambda own, stack: stack.frame.scaled(logs[own]))

    @quiet
    def normalized(self) -> Self:
        def frame(_: Array, stack: Stack) -> Frame:
            # Without the scale, which may be so large that the rest would lose its digits beside it.
            mass = stack.framed(stack.frame._replace(scale=stack.frame.scale**0)).integrals()
            return stack.frame._replace(
                scale=Signed(np.where(np.isfinite(mass.log), -mass.log, -np.inf), mass.negative)
            )

        return self._framed(frame)

    def within(self, variable: int, low: float, high: float) -> Self:
        """Zero where the variable lies outside [low, high)."""

        def frame(_: Array, stack: Stack) -> Frame:
            box = Frame.whole(len(stack), stack.d)
            box.low[:, stack.form.scope == variable] = low
            box.high[:, stack.form.scope == variable] = high
            return stack.frame.times(box)

        return self._framed(frame)

    def through(self, g: Change) -> Self:
        """The densities f(g(x))·|det g′(x)|. Each leaf has all of the map's variables, or none."""
        return self.each(lambda stack: [(np.arange(len(stack)), transforms.through(stack, g))])

    # What is known of each leaf

    def integrals(self) -> Signed:
        values = Signed.ones(len(self))
        for positions, stack in self.parts:
            values[positions] = stack.integrals()
        return values

    @cached_property
    def bounded_integrals(self) -> Bounded:
        """(leaves,)"""
        values = Bounded.stored(Signed.ones(len(self)))
        for positions, stack in self.parts:
            values[positions] = stack.bounded_integrals()
        return values

    @property
    def stored_drifts(self) -> Array:
        """(leaves,)"""
        return self._woven(lambda stack: stack.stored_drifts())

    def nonzero(self) -> Array:
        return self._woven(lambda stack: stack.frame.nonzero, bool)

    def signs(self) -> tuple[Array, Array]:
        return self._woven(lambda stack: stack.signs()[0], bool), self._woven(lambda stack: stack.signs()[1], bool)

    def has_splines(self) -> Array:
        """(leaves,)"""
        return self._woven(lambda stack: np.array(stack.form.splines is not None), bool)

    def support(self) -> Support:
        """One interval for each variable of each leaf: the leaf's support is their product."""
        parts = [Support(self.variable[:0], self.variable[:0], np.zeros(0), np.zeros(0))]
        for positions, stack in self.parts:
            alive = stack.frame.nonzero
            variable = np.tile(stack.form.scope, alive.sum())
            ends = (stack.frame.low[alive].ravel(), stack.frame.high[alive].ravel())
            parts.append(Support(positions[alive].repeat(stack.d), variable, *ends))
        joined = Support(*map(np.concatenate, zip(*parts)))
        order = np.argsort(joined.leaf, kind="stable")
        return Support(*(column[order] for column in joined))

    def inner_points(self) -> Array:
        """In each leaf's first variable. `support` has the others' intervals."""
        low = self._woven(lambda stack: stack.frame.low[:, 0])
        high = self._woven(lambda stack: stack.frame.high[:, 0])
        return RealLeaves.intervals(self.variable, low, high).inner_points()

    def log_bounds(self) -> Array:
        return self._woven(lambda stack: stack.log_bounds())

    def modes(self) -> tuple[Array, Array]:
        """In each leaf's first variable. `maximize_gaps` gives them all."""
        values = np.empty(len(self))
        logs = np.empty(len(self))
        for positions, stack in self.parts:
            for _, law in distributions(stack).conditionals(np.full((stack.d, 1), np.nan)):
                cells, heights = filling.peaks(law)
                values[positions] = cells[:, 0, 0]
                logs[positions] = heights[:, 0]
        return values, logs

    def names(self) -> Array:
        def of_stack(stack: Stack) -> Array:
            if isinstance(stack, Derived):
                return np.where(stack.is_flat, "joint constant", "joint derived")
            return np.array("joint gaussian" if distributions(stack).is_gaussian else "joint flow")

        return self._woven(of_stack, object)

    def describe(self, leaf: int, variables: Variables) -> list[str]:
        own = self.take(np.array([leaf]))
        (stack,) = own._stacks
        names = [variables[at].name for at in stack.form.scope]
        frame = stack.frame
        cuts = np.flatnonzero(frame.cut[0])[:SHOWN_VARIABLES]
        intervals = [f"{names[axis]} in [{frame.low[0, axis]:.3g}, {frame.high[0, axis]:.3g})" for axis in cuts]
        return [listing(names, SHOWN_VARIABLES), str(own.names()[0]), *intervals]

    # Rows

    def reader(self, units: Array) -> Reader:
        return JointReader(self, units)

    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        """(chosen, most), in the order of `scopes`."""
        scopes = self.scopes()
        rows = np.full((len(chosen), scopes.max(initial=0) + 1), np.nan)
        self.sample_gaps(rows, Visits(np.arange(len(chosen)), chosen), rng)
        return np.take_along_axis(rows, scopes[chosen], axis=1)

    def sample_gaps(self, rows: Array, visits: Visits, rng: np.random.Generator) -> None:
        self._fill(rows, visits, partial(filling.sampled, rng=rng))

    def maximize_gaps(self, rows: Array, visits: Visits) -> None:
        """Behind splines this is the base's peak, which need not be the leaf's."""
        self._fill(rows, visits, filling.maximized)

    def _fill(self, rows: Array, visits: Visits, filled: Callable[[Densities, Array], Array]) -> None:
        """`filled` takes one leaf and its visitors' (d, rows) cells."""
        for own in alike(visits.leaf[:, None]):
            leaf = self._part(visits.leaf[own[:1]])
            cells = (visits.row[own], leaf.form.scope[:, None])
            if np.isnan(rows[cells]).any():
                rows[cells] = filled(distributions(leaf), rows[cells])

    def moments(self, rows: Array, wanted: Array, needed: Array) -> Iterator[tuple[int, Array, Array]]:
        """Given (rows, variables): a (wanted,) variable, some (chosen,) leaves on it, and its (2, chosen, rows) moments.

        Those are the means and the variances. They mean nothing where the (leaves, rows) flags are not set.
        """
        for positions, stack in self.parts:
            scope = stack.form.scope
            axes = np.flatnonzero(np.isin(scope, wanted))
            if len(axes):
                found = moments.of_gaps(distributions(stack), rows.T[scope], axes, needed[positions])
                yield from ((int(scope[axis]), positions, found[:, :, at]) for at, axis in enumerate(axes))

    def mass_below(self, rows: Array, variable: int, weights: Array) -> Callable[[Array], Array]:
        """The distribution function, on (rows,), of a gap of (rows, variables) under a mixture by (leaves, rows) weights."""
        functions = [
            moments.mass_below(distributions(stack), rows.T[stack.form.scope], axis, weights[positions])
            for positions, stack in self.parts
            for axis in np.flatnonzero(stack.form.scope == variable).tolist()
        ]
        return lambda points: np.sum([function(points) for function in functions], axis=0)

    def log_maxima(self, rows: Array, logs: Array) -> Array:
        logs = logs.copy()
        for positions, stack in self.parts:
            x = rows.T[stack.form.scope]
            if np.isnan(x).any():
                for own, law in distributions(stack).conditionals(x):
                    _, logs[positions[:, None], own] = filling.peaks(law)
        return logs


def distributions(stack: Stack) -> Densities:
    """The stack, if its leaves can fill gaps."""
    if not isinstance(stack, Densities):
        way_out = "Its values, integrals and moments are still exact."
        raise inexact("a sample, a mode or a prediction from a joint leaf that is no multiple of a density", way_out)
    return stack
