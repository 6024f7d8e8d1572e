"""Ties: columns of which one determines the others, as a code does its name. They are modelled as one column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.leaves.variables import Variable

PARTNERS = 8  # of a column, by their information on it: one that determines it has all there is
MAX_VALUES = 1024  # of a tied column: its indicators take their square in memory
EXCEPTIONS = 0.01  # the most rows that may break a tie, as a share of those that could
LEAST_EVIDENCE = 20  # rows that could break a tie; fewer may all agree by chance
LONE_LABELS = 0.2  # the most rows, as a share, whose label occurs once and so shows nothing
LONE_NUMBERS = 0.005  # likewise, and far fewer: a column with lone numbers will bring new ones


@dataclass(frozen=True, eq=False)
class Tie:
    variables: list[int]
    combinations: Array  # (combinations, variables): the recorded values that occur together

    @staticmethod
    def of(table: Table, variables: list[int]) -> Tie:
        """Validation rows count too, since they may be the only ones with some label."""
        rows = _recorded(table, np.r_[table.page(0)[:, variables], table.valid[:, variables]], variables)
        return Tie(variables, np.unique(rows[~np.isnan(rows).any(axis=1)], axis=0))

    def which_combination(self, table: Table, rows: Array) -> Array:
        """For each of the table's (rows, variables), the position of its combination, or -1 if it has a gap."""
        own = _recorded(table, rows[:, self.variables], self.variables)
        complete = ~np.isnan(own).any(axis=1)
        _, position = np.unique(np.r_[self.combinations, own[complete]], axis=0, return_inverse=True)
        result = np.full(len(rows), -1)
        result[complete] = position.ravel()[len(self.combinations) :]
        return result


def _recorded(table: Table, cells: Array, variables: list[int]) -> Array:
    """The recorded values of (rows, chosen) cells of some variables."""
    columns = [table.variables[at].domain.recorded(column) for at, column in zip(variables, cells.T)]
    return np.stack(columns, axis=1)


class _Coded(NamedTuple):
    """A column of few values."""

    codes: Array  # (rows,) from 0, or -1 for a gap
    values: int  # how many there are
    lone_share: float  # the most rows that may be alone with their value


def tied_groups(table: Table, information: Array) -> list[list[int]]:
    """Disjoint groups of variables, by their (variables, variables) information. The first determines the others."""
    columns = [_coded(variable, cells) for variable, cells in zip(table.variables, table.page(0).T)]
    coded = {at: column for at, column in enumerate(columns) if column is not None}
    determined: dict[int, list[int]] = {at: [] for at in coded}
    for at, column in coded.items():
        for partner in np.argsort(-information[at], kind="stable")[:PARTNERS].tolist():
            if partner != at and partner in coded and _determines(coded[partner], column):
                determined[partner].append(at)
    groups = []
    free = set(coded)
    for at in sorted(coded, key=lambda at: (-len(determined[at]), -coded[at].values)):
        others = [other for other in determined[at] if other in free]
        if at in free and others:
            groups.append([at, *others])
            free -= {at, *others}
    return groups


def _coded(variable: Variable, cells: Array) -> _Coded | None:
    """From (rows,) training cells. None if they have too many values, or one without a cell."""
    present = ~np.isnan(cells)
    distinct, position = np.unique(variable.domain.recorded(cells[present]), return_inverse=True)
    if not 1 < len(distinct) <= MAX_VALUES or (variable.is_real and not variable.domain.has_cell(distinct).all()):
        return None
    codes = np.full(len(cells), -1)
    codes[present] = position
    return _Coded(codes, len(distinct), LONE_NUMBERS if variable.is_real else LONE_LABELS)


def _determines(cause: _Coded, effect: _Coded) -> bool:
    both = (cause.codes >= 0) & (effect.codes >= 0)
    pairs = cause.codes[both] * effect.values + effect.codes[both]
    joint = np.bincount(pairs, minlength=cause.values * effect.values).reshape(cause.values, effect.values)
    for column, rows in ((cause, joint.sum(axis=1)), (effect, joint.sum(axis=0))):
        if np.count_nonzero(rows == 1) > column.lone_share * len(pairs):
            return False
    joint = joint[joint.sum(axis=1) > 1]
    # The misses of the best guess at the effect, without the cause and with it.
    blind_misses = joint.sum() - joint.sum(axis=0).max()
    misses = joint.sum() - joint.max(axis=1).sum()
    return bool(blind_misses >= LEAST_EVIDENCE and misses <= EXCEPTIONS * blind_misses)
