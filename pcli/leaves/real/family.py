"""Real leaves as the rest of pcli sees them. The other modules of this package do the work, on `FlowProducts`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import Device
from pcli.leaves.family import Family, Reader, Support
from pcli.leaves.real import drawing, integrals, summaries, transforms
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import LOG_PEAKS, Base, Flows
from pcli.leaves.real.reading import RealReader
from pcli.leaves.variables import Kind, Variables


class Densities(NamedTuple):
    """Which leaves are one flow into a base density, up to a scale and an interval. Arrays are (leaves,)."""

    found: Array  # the other arrays mean something only where this is set
    flow: Array  # its number in `flows`
    base: Array
    knots: Array  # how many its spline has
    log_scale: Array
    flows: Flows


class Lines(NamedTuple):
    """Which leaves are intercept + slope·x on the whole line. Arrays are (leaves,)."""

    found: Array
    intercept: Array
    slope: Array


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
        return cls._on(variable, FlowProducts.intervals(low, high))

    @classmethod
    def monomial(cls, variable: int, order: int) -> Self:
        """The one leaf x^order."""
        return cls._on(variable, summaries.powers_about(np.zeros(1), order))

    @classmethod
    def ones(cls, variable: Array, variables: Variables) -> Self:
        return cls(variable, FlowProducts.ones(len(variable)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        variable = np.concatenate([part.variable for part in parts])
        return cls(variable, FlowProducts.join([part._functions for part in parts]))

    @classmethod
    def from_arrays(cls, variable: Array, variables: Variables, arrays: Mapping[str, Array]) -> Self:
        flows = Flows(*(arrays[key] for key in ("bases", "knot_offsets", "knots", "term_offsets", "coefficients")))
        low, high = arrays["intervals"].T
        rest = (arrays[key] for key in ("negative_leaves", "factors", "odd", "exponents"))
        negative, factors, odd, exponents = rest
        return cls(variable, FlowProducts(low, high, negative, factors, odd, exponents, flows))

    def to_arrays(self) -> dict[str, Array]:
        functions = self._functions
        flows = functions.flows
        return {
            "intervals": np.c_[functions.low, functions.high],
            "negative_leaves": functions.negative,
            "factors": functions.factors,
            "odd": functions.odd,
            "exponents": functions.exponents,
            "bases": flows.base,
            "knot_offsets": flows.offsets,
            "knots": flows.knots,
            "term_offsets": flows.terms,
            "coefficients": flows.coefficients,
        }

    def _with(self, functions: FlowProducts) -> Self:
        return type(self)(self.variable, functions)

    @property
    def low(self) -> Array:
        """The (leaves,) first value of each interval."""
        return self._functions.low

    @property
    def high(self) -> Array:
        """The (leaves,) first value past each interval."""
        return self._functions.high

    def within(self, low: Array, high: Array) -> Self:
        """The same functions on other (leaves,) intervals."""
        return self._with(replace(self._functions, low=low, high=high))

    def take(self, leaves: Array) -> Self:
        return type(self)(self.variable[leaves], self._functions.take(leaves))

    def moved(self, target: Array, old: Variables, new: Variables) -> Self:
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
        exponents = self._functions.exponents.copy()
        exponents[:, 0, 0] += logs
        return self._with(replace(self._functions, exponents=exponents))

    @quiet
    def normalized(self) -> Self:
        masses = self.integrals()
        functions = self.scaled(np.where(np.isfinite(masses.log), -masses.log, -np.inf))._functions
        return self._with(replace(functions, negative=functions.negative ^ masses.negative))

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

    def integrals(self) -> Signed:
        return integrals.integrals(self._functions)

    def nonzero(self) -> Array:
        return self._functions.nonzero

    def signs(self) -> tuple[Array, Array]:
        return self._functions.signs()

    def support(self) -> Support:
        leaf = np.flatnonzero(self.nonzero())
        return Support(leaf, self.variable[leaf], self.low[leaf], self.high[leaf])

    @quiet
    def inner_points(self) -> Array:
        low, high = self.low, self.high
        start = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2 - np.abs(high), -0.5))
        stop = np.where(np.isfinite(high), high, start + 2 + np.abs(start))
        # Not the middle, where a symmetric polynomial has its root.
        return start + 0.375 * (stop - start)

    @quiet
    def log_bounds(self) -> Array:
        """A flow's slope is continuous, and monotone on each piece."""
        densities = self.densities()
        flows = densities.flows
        start, x, _, slope, bend = flows.pieces
        slopes = slope / np.where(bend != 0, 1 + bend * (start - x), 1) ** 2
        steepest = np.log(ragged.reduce(np.maximum, slopes, 2 * flows.offsets, 0.0))
        found, bounds = densities.found, np.full(len(self), np.nan)
        peaks = np.array(list(LOG_PEAKS.values()))[densities.base[found]]
        bounds[found] = densities.log_scale[found] + steepest[densities.flow[found]] + peaks
        return bounds

    def modes(self) -> tuple[Array, Array]:
        return summaries.modes(self._functions)

    def moments(self, variance: bool) -> tuple[Array, Array]:
        """Two (leaves,) arrays: the means and, if asked, the variances."""
        return summaries.moments(self._functions, variance)

    def densities(self) -> Densities:
        functions = self._functions
        flows = functions.flows
        flow = functions.padded(functions.rows, functions.slots + 1).factors[:, 0]
        knots = np.append(ragged.lengths(flows.offsets), 0)[flow]
        base = np.append(flows.base, 0)[flow]
        return Densities(integrals.single_density(functions), flow, base, knots, functions.exponents[:, 0, 0], flows)

    def lines(self) -> Lines:
        reals = self._functions
        flows, used = reals.flows, np.maximum(reals.factors, 0)
        affine = (reals.bases == Base.POLYNOMIAL) & (ragged.lengths(flows.offsets)[used] == 1)
        degrees = np.where(affine, ragged.lengths(flows.terms)[used] - 1, 2) * (reals.factors >= 0)
        plain = ((degrees == 0) | (reals.exponents[:, 0, 1:] == 1) & reals.odd).all(axis=1) & (degrees.sum(axis=1) <= 1)
        linear = plain & np.isinf(reals.low) & np.isinf(reals.high) & ~reals.exponents[:, 1:, 1:].any(axis=(1, 2))
        # The slope is the leaf with its line replaced by the line's derivative: c₁·g′, beside the flow's own factor g′.
        lines = np.flatnonzero(ragged.lengths(flows.terms) == 2)
        coefficients = flows.coefficients.copy()
        coefficients[flows.terms[lines]] = coefficients[flows.terms[lines] + 1] * flows.knots[flows.offsets[lines], 2]
        coefficients[flows.terms[lines] + 1] = 0
        derivatives, zero = replace(reals, flows=replace(flows, coefficients=coefficients)), np.zeros((len(reals), 1))
        return Lines(linear, reals.at(zero).values()[:, 0], derivatives.at(zero).values()[:, 0] * degrees.any(axis=1))

    def names(self) -> Array:
        reals = self._functions.padded(self._functions.rows, self._functions.slots + 1)
        count, base = (reals.factors >= 0).sum(axis=1), reals.bases[:, 0]
        affine = np.append(ragged.lengths(reals.flows.offsets), 0)[reals.factors[:, 0]] == 1
        return np.select(
            [
                reals.logarithms.any(axis=1) | (count > 1),
                count == 0,
                reals.exponents[:, 0, 1] != 1,
                ~affine | (base == Base.T3),
            ],
            ["derived", np.where(np.isfinite(reals.high - reals.low), "uniform", "constant"), "derived", "flow"],
            np.array(["", "gaussian", "polynomial", "exponential"])[base],
        ).astype(object)

    def describe(self, leaf: int, variables: Variables) -> list[str]:
        own = self.take(np.array([leaf])).compact()
        lines = [variables[self.variable[leaf]].name, own.names()[0]]
        if lines[1] == "gaussian":
            x, y, slope, _ = own._functions.flows.knots[0]
            lines[1] = f"gaussian {x - y / slope:.3g} ± {1 / slope:.3g}"
        if np.isfinite(own.low[0]) or np.isfinite(own.high[0]):
            lines.append(f"on [{own.low[0]:.3g}, {own.high[0]:.3g})")
        return lines

    def at(self, x: Array) -> Signed:
        """Each leaf at its own points. `x` and the result are (leaves, points)."""
        return self._functions.at(x)

    def reader(self, units: Array, device: Device) -> Reader:
        return RealReader(self, self._functions, units, device)

    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        return drawing.draw(self._functions, chosen, rng)
