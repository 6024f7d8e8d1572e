"""A list of leaves of both families, behind one set of operations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.categorical import Tables
from pcli.leaves.real.encoding import Reals
from pcli.leaves.real.integrals import integrals
from pcli.leaves.real.reader import LeafReader
from pcli.leaves.variables import Variables, sizes

NO_TABLES, NO_REALS = Tables.ones(np.zeros(0, np.int64)), Reals.ones(0)


@dataclass(frozen=True, eq=False)
class Leaves:
    variable: Array
    real: Array  # whether a leaf is the next of `reals`, or else of `tables`
    tables: Tables = NO_TABLES
    reals: Reals = NO_REALS

    @staticmethod
    def of(variable: Array, family: Tables | Reals) -> Leaves:
        if isinstance(family, Tables):
            return Leaves(variable, np.zeros(len(variable), bool), tables=family)
        return Leaves(variable, np.ones(len(variable), bool), reals=family)

    @staticmethod
    def ones(variables: Variables) -> Leaves:
        """The constant 1 on each variable."""
        states = sizes(variables)
        real = states == 0
        return Leaves(np.arange(len(variables)), real, Tables.ones(states[~real]), Reals.ones(real.sum()))

    @staticmethod
    def join(parts: Sequence[Leaves]) -> Leaves:
        return Leaves(
            np.concatenate([part.variable for part in parts]),
            np.concatenate([part.real for part in parts]),
            Tables.join([part.tables for part in parts]),
            Reals.join([part.reals for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.variable)

    @cached_property
    def rank(self) -> Array:
        """Each leaf's row in its own family."""
        return np.where(self.real, self.real.cumsum(), (~self.real).cumsum()) - 1

    def take(self, leaves: Array) -> Leaves:
        real, rank = self.real[leaves], self.rank[leaves]
        return Leaves(self.variable[leaves], real, self.tables.take(rank[~real]), self.reals.take(rank[real]))

    def compact(self) -> Leaves:
        return replace(self, reals=self.reals.compact())

    def weave(self, of_tables: Array, of_reals: Array) -> Array:
        """One array over all leaves, from one for each family."""
        if not len(of_reals) or not len(of_tables):
            return of_reals if len(of_reals) else of_tables
        woven = np.empty((len(self), *of_tables.shape[1:]), of_tables.dtype)
        woven[~self.real], woven[self.real] = of_tables, of_reals
        return woven

    def _weave(self, of_tables: Signed, of_reals: Signed) -> Signed:
        return Signed(self.weave(of_tables.log, of_reals.log), self.weave(of_tables.negative, of_reals.negative))

    def __mul__(self, other: Leaves) -> Leaves:
        return replace(self, tables=self.tables * other.tables, reals=self.reals * other.reals)

    def __pow__(self, alpha: float) -> Leaves:
        return self if alpha == 1 else replace(self, tables=self.tables**alpha, reals=self.reals**alpha)

    def scaled(self, logs: Array) -> Leaves:
        """Each leaf times exp(log)."""
        entries, exponents = (
            self.tables.entries * Signed.exp(logs[~self.real].repeat(self.tables.sizes)),
            self.reals.exponents.copy(),
        )
        exponents[:, 0, 0] += logs[self.real]
        return replace(
            self, tables=replace(self.tables, entries=entries), reals=replace(self.reals, exponents=exponents)
        )

    def log(self) -> Leaves:
        return replace(self, tables=self.tables.log(), reals=self.reals.log())

    @cached_property
    def integrals(self) -> Signed:
        return self._weave(self.tables.integrals(), integrals(self.reals))

    @cached_property
    def nonzero(self) -> Array:
        return self.weave(self.tables.any(self.tables.entries.nonzero), self.reals.nonzero)

    @cached_property
    def signs(self) -> tuple[Array, Array]:
        """Whether each leaf can be positive, and whether it can be negative."""
        minus, (positive, negative) = self.tables.entries.negative, self.reals.signs()
        return self.weave(self.tables.any(~minus), positive), self.weave(self.tables.any(minus), negative)

    @cached_property
    def _reader(self) -> LeafReader:
        return LeafReader(self)

    def at(self, rows: Array) -> Signed:
        """A (leaves, rows) array of values. Rows hold reals and states' positions; a nan is integrated out."""
        values = Signed.exp(np.empty((len(self), len(rows))))
        self._reader.read(rows, values)
        return values

    def moved(self, old: Variables, new: Variables) -> Leaves:
        """The same functions over another list of variables. A state that is new has the value 0."""
        positions = {variable.name: position for position, variable in enumerate(new)}
        target = np.array([positions.get(variable.name, -1) for variable in old], np.int64)
        variable = target[self.variable]
        if all(to < 0 or new[to] == was for was, to in zip(old, target)):
            return replace(self, variable=variable)
        places = []
        for was, to in zip(old, target):
            place = {state: position for position, state in enumerate(new[to].states if to >= 0 else was.states)}
            places += [place[state] for state in was.states]
        _, entries = ragged.select(ragged.offsets_of(sizes(old)), self.variable[~self.real])
        offsets = ragged.offsets_of(sizes(new)[variable[~self.real]])
        table = Signed.exp(np.full(offsets[-1], -np.inf))
        table[offsets[:-1].repeat(self.tables.sizes) + np.array(places, np.int64)[entries]] = self.tables.entries
        return replace(self, variable=variable, tables=Tables(offsets, table))
