"""Leaves as a table meets them: a value stands for its cell, and a gap gets a value that its column could hold."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.domains import ON_STEP, ROUNDING, WHOLE_LINE, Domain
from pcli.leaves.family import Visits
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.likeliest import cells_around, likeliest
from pcli.leaves.real.masses import CellMasses, cut
from pcli.leaves.variables import Variables


def as_recorded(leaves: Leaves, variables: Variables, continuous: bool) -> Leaves:
    """The leaves themselves where no domain matters.

    A gap ranges over the values within its bounds, or if `continuous` over the whole line. A variable that a joint
    leaf has is an exception in all its leaves: its value is read as it is, and a gap is filled first and rounded then.
    """
    domains = domains_of(variables)
    return RecordedLeaves(leaves.family, leaves.batches, domains, continuous) if domains else leaves


def domains_of(variables: Variables) -> dict[int, Domain]:
    """By position, those that have a step, a bound or a point."""
    domains = enumerate(variable.domain for variable in variables)
    return {at: domain for at, domain in domains if replace(domain, dates=None) != WHOLE_LINE}


@dataclass(frozen=True, eq=False)
class RecordedLeaves(Leaves):
    """Only the methods that deal with rows differ, and they keep their shapes. Threads can share it."""

    domains: dict[int, Domain]  # by the variable's position
    continuous: bool

    @cached_property
    def _parts(self) -> list[tuple[Array, Leaves | _Column]]:
        """The leaves without a domain, and then each column's, with their (part,) positions."""
        domains = {at: domain for at, domain in self.domains.items() if at not in self.joint_variables}
        others = np.flatnonzero(~np.isin(self.variable, list(domains)))
        parts: list[tuple[Array, Leaves | _Column]] = [(others, self.take(others))]
        for variable, domain in domains.items():
            units = np.flatnonzero(self.variable == variable)
            parts.append((units, _Column(self.take(units), variable, domain, self.continuous)))
        return parts

    @cached_property
    def integrals(self) -> Signed:
        """(leaves,): over what a gap ranges over."""
        integrals = Signed.ones(len(self))
        for units, part in self._parts:
            integrals[units] = part.integrals
        return integrals

    def at(self, rows: Array) -> Signed:
        """A leaf gives its mass on a value's cell, and its density at a value without one."""
        values = Signed.exp(np.empty((len(self), len(rows))))
        for units, part in self._parts:
            values[units] = part.at(rows)
        return values

    def log_maxima(self, rows: Array) -> Array:
        logs = np.empty((len(self), len(rows)))
        for units, part in self._parts:
            logs[units] = part.log_maxima(rows)
        return logs

    def sample_gaps(self, rows: Array, visits: Visits, rng: np.random.Generator) -> None:
        with self._rounding(rows):
            for part, own in self._by_part(visits):
                part.sample_gaps(rows, own, rng)

    def maximize_gaps(self, rows: Array, visits: Visits) -> None:
        with self._rounding(rows):
            for part, own in self._by_part(visits):
                part.maximize_gaps(rows, own)

    @contextmanager
    def _rounding(self, rows: Array) -> Iterator[None]:
        """Round what is meanwhile put in the gaps of (rows, variables) on the variables of joint leaves."""
        rounded = () if self.continuous else self.joint_variables.intersection(self.domains)
        gaps = {variable: np.isnan(rows[:, variable]) for variable in rounded}
        yield
        for variable, own in gaps.items():
            rows[own, variable] = self.domains[variable].recorded(rows[own, variable])

    @cached_property
    def _part_of_leaf(self) -> Array:
        """(leaves,)"""
        numbers = np.empty(len(self), np.int64)
        for number, (units, _) in enumerate(self._parts):
            numbers[units] = number
        return numbers

    def _by_part(self, visits: Visits) -> Iterator[tuple[Leaves | _Column, Visits]]:
        """Each part, with its own visits."""
        numbers = self._part_of_leaf[visits.leaf]
        order = np.argsort(numbers, kind="stable")
        ends = np.bincount(numbers, minlength=len(self._parts)).cumsum()
        for (units, part), own in zip(self._parts, np.split(order, ends)):
            yield part, Visits(visits.row[own], units.searchsorted(visits.leaf[own]))


class _Column:
    """The leaves on one variable that has a domain, with the same methods."""

    def __init__(self, leaves: Leaves, variable: int, domain: Domain, continuous: bool) -> None:
        self._leaves = leaves
        self._variable = variable
        self._domain = domain
        self._continuous = continuous
        real = leaves.batch(RealLeaves)
        self._on_gaps = real if continuous else cut(real, *domain.extent)

    @cached_property
    def integrals(self) -> Signed:
        return self._on_gaps.integrals()

    @cached_property
    def _masses(self) -> CellMasses:
        return CellMasses(self._leaves.batch(RealLeaves))

    @cached_property
    def _likeliest(self) -> tuple[Array, Array]:
        """The (leaves,) best values for a gap, and their log heights."""
        return self._on_gaps.modes() if self._continuous else likeliest(self._on_gaps, self._domain)

    def at(self, rows: Array) -> Signed:
        """Each distinct value is worked out once."""
        distinct, first, which = np.unique(rows[:, self._variable], return_index=True, return_inverse=True)
        starts, stops = self._domain.cells(distinct)
        has_cell = starts < stops
        gap = np.isnan(distinct)
        exact = ~has_cell & ~gap
        values = Signed.exp(np.empty((len(self._leaves), len(distinct))))
        if has_cell.any():
            values[:, has_cell] = self._masses.on(starts[has_cell], stops[has_cell])
        if exact.any():
            values[:, exact] = self._leaves.at(rows[first[exact]])
        if gap.any():
            values[:, gap] = self.integrals[:, None]
        return Signed(values.log.take(which, axis=1), values.negative.take(which, axis=1))

    def log_maxima(self, rows: Array) -> Array:
        logs = self.at(rows).log
        gaps = np.isnan(rows[:, self._variable])
        if gaps.any():
            _, heights = self._likeliest
            logs[:, gaps] = heights[:, None]
        return logs

    def sample_gaps(self, rows: Array, visits: Visits, rng: np.random.Generator) -> None:
        row, leaf = self._at_gaps(rows, visits)
        drawn = self._on_gaps.draw(leaf, rng)
        rows[row, self._variable] = drawn if self._continuous else self._domain.recorded(drawn)

    def maximize_gaps(self, rows: Array, visits: Visits) -> None:
        row, leaf = self._at_gaps(rows, visits)
        if len(row):
            values, _ = self._likeliest
            rows[row, self._variable] = values[leaf]

    def _at_gaps(self, rows: Array, visits: Visits) -> Visits:
        wanted = np.isnan(rows[visits.row, self._variable])
        return Visits(visits.row[wanted], visits.leaf[wanted])


def on_whole_cells(leaves: Leaves, variables: Variables) -> Leaves:
    """With each interval widened to the cells that it reaches into. The same object if none ends inside a cell."""
    real = leaves.batch(RealLeaves)
    low = real.low.copy()
    high = real.high.copy()
    widened = False
    for variable, domain in domains_of(variables).items():
        own = np.flatnonzero((real.variable == variable) & real.nonzero())
        low[own], splits_low = _moved_to_edges(domain, low[own], upwards=False)
        high[own], splits_high = _moved_to_edges(domain, high[own], upwards=True)
        widened |= splits_low or splits_high
    return leaves.with_batch(real.within(low, high)) if widened else leaves


def _moved_to_edges(domain: Domain, ends: Array, upwards: bool) -> tuple[Array, bool]:
    """(ends,) moved to the edges of their cells, and whether any was further from both than rounding explains."""
    starts, stops = cells_around(domain, ends)
    with np.errstate(invalid="ignore"):  # an infinite end has no cell
        slack = ON_STEP * (stops - starts) + ROUNDING * np.abs(ends)
        inside = (ends - starts > slack) & (stops - ends > slack)
        go_up = np.where(inside, upwards, stops - ends < ends - starts)
    return np.where(go_up, stops, starts), bool(inside.any())
