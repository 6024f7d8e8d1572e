"""Reads the cells of real columns that are more than numbers: dates, and values with a declared step or bounds."""

import math
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.dates import Spelling, moment_of
from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.leaves.variables import Variables
from pcli_formats.tables import numbers
from pcli_formats.tables.cells import BadCell, Reader, real, reals
from pcli_formats.tables.table import Cells, Moments, Table


def date_readers(variables: Variables) -> dict[str, Reader]:
    """For each variable that holds dates, by name."""
    dated = [variable for variable in variables if variable.domain.dates]
    return {variable.name: RealColumn(are_dates=True, spelling=variable.domain.spelling) for variable in dated}


class RealColumn:
    """A `Reader`. Where dates have no spelling yet, the first block that has any settles it."""

    def __init__(self, are_dates: bool, spelling: Spelling | None = None, declared: Domain = WHOLE_LINE) -> None:
        """The bounds that are declared for dates count in the declaration's own `dates`, if it has any."""
        self._are_dates = are_dates
        self._spelling = spelling
        self._declared = declared

    @property
    def domain(self) -> Domain:
        """What was declared, in the column's spelling."""
        declared = self._declared
        if self._spelling is None:
            return declared
        domain = replace(declared, dates=self._spelling.pattern)
        if declared.dates is None:
            return domain
        ends = np.array([declared.low, declared.high])
        finite = np.isfinite(ends)
        ends[finite] = [domain.parse(text) for text in declared.spell(ends[finite])]
        low, high = ends.tolist()
        return replace(domain, low=low, high=high)

    def __call__(self, table: Table, cells: Cells) -> Array:
        """The values (rows,), with nan for gaps."""
        values = self._dates(table, cells) if self._are_dates else reals(table, cells)
        if self._declared != WHOLE_LINE:
            _require_within(self.domain, cells, values)
        return values

    def _dates(self, table: Table, cells: Cells) -> Array:
        """The values (rows,)."""
        present = ~np.isnan(cells) if isinstance(cells, np.ndarray) else np.ones(len(cells), bool)
        listed = cells[present].tolist() if isinstance(cells, np.ndarray) else cells
        texts = {cell: cell.strip() if isinstance(cell, str) else numbers.label_of(cell) for cell in listed}
        dates = {cell: text for cell, text in texts.items() if not table.is_missing(text)}
        values = np.full(len(cells), np.nan)
        if dates:
            if self._spelling is None:
                self._spelling = _spelling_of(table, dates, is_typed=not isinstance(cells, Moments))
            by_cell = {cell: _value(table, self._spelling, cell, text) for cell, text in dates.items()}
            values[present] = [by_cell.get(cell, math.nan) for cell in listed]
        return values


def _spelling_of(table: Table, dates: dict[str | float, str], is_typed: bool) -> Spelling:
    """From the text of each cell. A data frame's dates were never typed, so they get the plainest that holds them."""
    spelling = Spelling.like(dates.values())
    if is_typed:
        return spelling
    values = np.array([_value(table, spelling, cell, text) for cell, text in dates.items()])
    return spelling.plainest(values)


def _value(table: Table, spelling: Spelling, cell: str | float, text: str) -> float:
    moment = moment_of(text)
    if moment is None:
        value = real(table, text)
        if value is not None and math.isnan(value):
            return value  # a number that stands for a gap
        raise BadCell(cell, "is not an ISO 8601 date or time, such as 2021-03-04 or 2021-03-04T17:30:00")
    if moment.tzinfo and not spelling.zone:
        raise BadCell(cell, "has a time zone, and the variable's dates have none")
    if spelling.zone and not moment.tzinfo:
        raise BadCell(cell, "has no time zone, and the variable's dates have one")
    return spelling.value_of(moment)


def _require_within(domain: Domain, cells: Cells, values: Array) -> None:
    """Refuse the first of the values (rows,) that the declared domain cannot hold."""
    off_step = np.zeros(len(values), bool)
    if domain.step is not None:
        off_step = ~domain.is_on_step(values) & ~np.isnan(values)
        values = Domain(domain.step).recorded(values)
    outside = (values < domain.low) | (values > domain.high)
    wrong = np.flatnonzero(off_step | outside)
    if not len(wrong):
        return
    row = int(wrong[0])
    if off_step[row]:
        raise BadCell(cells[row], f"is no multiple of the --step {numbers.label_of(domain.step or 0)}")
    bounds = ",".join(domain.spell(np.array([domain.low, domain.high])))
    raise BadCell(cells[row], f"is outside the --bounds {bounds}")
