"""Real leaves as the rest of pcli sees them. The other modules of this package do the work, on `FlowProducts`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends import plan
from pcli.leaves.family import Family, Reader, Support
from pcli.leaves.real import drawing, forms, integrals, modes, moments, roots, sharing, storage, transforms, values
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.forms import Densities, Lines
from pcli.leaves.real.parts import Interval
from pcli.leaves.real.reading import RealReader
from pcli.leaves.real.splines import Splines
from pcli.leaves.real.steps import steps
from pcli.leaves.variables import Kind, Variables

__all__ = ["Densities", "Lines", "RealLeaves"]


@dataclass(frozen=True, eq=False)
class RealLeaves(Family):
    """Each leaf is an interval's indicator, times powers of flows, times logarithms of such powers.

    Where a constructor takes `variable`, that is one variable for all the leaves, or a (leaves,) array.
    """

    kind: ClassVar[Kind] = "real"

    variable: Array  # (leaves,)
    _functions: FlowProducts

    @classmethod
    def _on(cls, variable: Array | int, functions: FlowProducts) -> Self:
        """`variable` is one number or (leaves,)."""
        return cls(np.full(len(functions), variable), functions)

    @classmethod
    def of_flows(cls, variable: Array | int, flows: Flows) -> Self:
        """One leaf for each flow, on one variable or on (flows,) variables."""
        return cls._on(variable, FlowProducts.of(flows))

    @classmethod
    def gaussians(cls, variable: Array | int, mean: Array, std: Array) -> Self:
        """Normal densities with (leaves,) means and standard deviations."""
        return cls.of_flows(variable, Flows.affine(Base.NORMAL, mean, 1 / std))

    @classmethod
    def exponentials(cls, variable: Array | int, rates: Array) -> Self:
        """exp(rate·x), for (leaves,) rates."""
        zeros = np.zeros(len(rates))
        return cls.of_flows(variable, Flows.affine(Base.EXPONENTIAL, zeros, 1.0, np.c_[zeros, rates]))

    @classmethod
    def intervals(cls, variable: Array | int, low: Array, high: Array) -> Self:
        """1 on [low, high), for (leaves,) ends."""
        return cls._on(variable, FlowProducts.indicators(Interval(low, high)))

    @classmethod
    def monomial(cls, variable: int, order: int) -> Self:
        """The one leaf x^order."""
        return cls._on(variable, moments.powers_about(np.zeros(1), order))

    @classmethod
    def ones(cls, variable: Array, variables: Variables) -> Self:
        """On (leaves,) variables."""
        return cls(variable, FlowProducts.ones(len(variable)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        variable = np.concatenate([part.variable for part in parts])
        return cls(variable, FlowProducts.join([part._functions for part in parts]))

    @classmethod
    def from_arrays(cls, variable: Array, variables: Variables, arrays: Mapping[str, Array]) -> Self:
        """On (leaves,) variables."""
        return cls(variable, storage.from_arrays(arrays))

    def to_arrays(self) -> dict[str, Array]:
        """`storage` gives the shapes."""
        return storage.to_arrays(self._functions)

    def _with(self, functions: FlowProducts) -> Self:
        return type(self)(self.variable, functions)

    @property
    def low(self) -> Array:
        """The (leaves,) first value of each interval."""
        return self._functions.interval.low

    @property
    def high(self) -> Array:
        """The (leaves,) first value past each interval."""
        return self._functions.interval.high

    def within(self, low: Array, high: Array) -> Self:
        """The same functions on other (leaves,) intervals."""
        return self._with(replace(self._functions, interval=Interval(low, high)))

    def take(self, leaves: Array) -> Self:
        """The (chosen,) leaves."""
        return type(self)(self.variable[leaves], self._functions.take(leaves))

    def moved(self, target: Array, old: Variables, new: Variables) -> Self:
        """`target` is (old,)."""
        return replace(self, variable=target[self.variable])

    def compact(self) -> Self:
        return self._with(self._functions.compact())

    def __mul__(self, other: Self) -> Self:
        return self._with(self._functions * other._functions)

    def __pow__(self, alpha: float) -> Self:
        return self._with(self._functions**alpha)

    def log(self) -> Self:
        return self._with(self._functions.log())

    def scaled(self, logs: Array) -> Self:
        """By (leaves,) logs."""
        return self._with(self._functions.times(Signed.exp(logs)))

    def normalized(self) -> Self:
        return self._with(integrals.normalized(self._functions))

    def through_affine(self, scale: float, shift: float, name: str) -> Self:
        """The densities f(g(x))·|g′(x)| for g(x) = scale·x + shift. A refusal calls the variable `name`."""
        moved = transforms.through_affine(self._functions, scale, shift)
        transforms.require_resolved(self._functions, moved, name)
        return self._with(moved)

    def through_spline(self, knots: Array, name: str) -> Self:
        """As `through_affine`, for the spline g with (knots, 4) x, y, slopes and lambdas."""
        moved = transforms.through_spline(self._functions, knots)
        transforms.require_resolved(self._functions, moved, name)
        return self._with(moved)

    def after(self, spline: Splines) -> Self:
        """The densities f(S(x))·S′(x), all sharing the one spline S.

        Each leaf f is a flow with one knot. Others are refused.
        """
        return self._with(sharing.after(self._functions, spline))

    def before(self, spline: Splines) -> Self:
        """Undoes `after`."""
        return self._with(sharing.before(self._functions, spline))

    def column_spline(self, variable: int) -> Splines | None:
        """The piecewise-linear spline that all the flows on a variable share, if they do."""
        return sharing.common_spline(self._functions.take(np.flatnonzero(self.variable == variable)))

    def integrals(self) -> Signed:
        """(leaves,)"""
        return self.bounded_integrals.value[np.arange(len(self))]  # a copy

    @cached_property
    def bounded_integrals(self) -> Bounded:
        """(leaves,)"""
        return integrals.bounded_integrals(self._functions)

    @property
    def stored_drifts(self) -> Array:
        """(leaves,): the drift of the scale."""
        return rounding(self._functions.scale.log)

    def nonzero(self) -> Array:
        """(leaves,)"""
        return self._functions.nonzero

    def signs(self) -> tuple[Array, Array]:
        """Two (leaves,) flags."""
        return roots.signs(self._functions)

    def support(self) -> Support:
        leaf = np.flatnonzero(self.nonzero())
        return Support(leaf, self.variable[leaf], self.low[leaf], self.high[leaf])

    def inner_points(self) -> Array:
        """(leaves,)"""
        return forms.inner_points(self._functions)

    def log_bounds(self) -> Array:
        """(leaves,)"""
        return modes.log_bounds(self._functions)

    def modes(self) -> tuple[Array, Array]:
        """Two (leaves,) arrays."""
        return modes.modes(self._functions)

    def moments(self, variance: bool) -> tuple[Array, Array]:
        """Two (leaves,) arrays: the means and, if asked, the variances."""
        return moments.moments(self._functions, variance)

    def densities(self) -> Densities:
        return forms.densities(self._functions)

    def lines(self) -> Lines:
        return forms.lines(self._functions)

    def names(self) -> Array:
        """(leaves,)"""
        return forms.names(self._functions)

    def describe(self, leaf: int, variables: Variables) -> list[str]:
        return [variables[self.variable[leaf]].name, *forms.describe(self._functions, leaf)]

    def at(self, x: Array) -> Signed:
        """Each leaf at its own points. `x` and the result are (leaves, points)."""
        return values.at(self._functions, x)

    def reader(self, units: Array) -> Reader:
        """`units` is (leaves,)."""
        return RealReader(self, self._functions, units)

    def steps(self, units: Array) -> tuple[plan.Splines, plan.Densities]:
        """Those leaves that a device's fused kernels can read. `units` is (leaves,)."""
        return steps(self._functions, self.variable, units)

    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        """(chosen,)"""
        return drawing.draw(self._functions, chosen, rng)
