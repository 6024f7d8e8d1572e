"""Reads the columns of known variables from a table."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables import cells, names
from pcli_formats.tables.absent import ADVICE, Absent
from pcli_formats.tables.cells import UNKNOWN_STATE, Reader, Unknown
from pcli_formats.tables.markers import Markers
from pcli_formats.tables.table import Block, Table
from pcli_formats.variables import Variable


class Gaps(NamedTuple):
    """Which variables are all gaps."""

    unread: Collection[str] = ()  # these, whatever their columns hold
    optional: bool = False  # whether those without a column are too, if another has one. Their markers are unknown
    absent: Absent = "error"  # with "missing", the table is first given empty columns for those that it lacks


NO_GAPS = Gaps()


class Decoder:
    """Turns blocks into rows of numbers."""

    def __init__(
        self,
        table: Table,
        variables: Sequence[Variable],
        unknown: Unknown = "error",
        gaps: Gaps = NO_GAPS,
        readers: Mapping[str, Reader] | None = None,
    ) -> None:
        """`readers` has those real variables, by name, whose cells are not plain numbers."""
        if unknown not in get_args(Unknown):
            raise FormatError(f"unknown is one of {', '.join(get_args(Unknown))}, not {unknown!r}.")
        self._table = table
        readers = readers or {}
        self.columns = _columns(table, variables, gaps)
        self._readers = [
            partial(readers.get(variable.name, cells.reals), table)
            if variable.is_real
            else cells.States(table, variable, unknown).positions
            for variable in variables
        ]
        # A column that is not read tells nothing, not even where its gaps are.
        marks = [None if {variable.name, variable.marks} & {*gaps.unread} else variable.marks for variable in variables]
        self._markers = Markers(table, marks, self.columns)
        categorical = [at for at, variable in enumerate(variables) if not variable.is_real]
        self._unknown_are_gaps = categorical if unknown == "missing" else []  # in these variables

    def __call__(self, block: Block) -> Array:
        """The block as (rows, variables)."""
        values = np.empty((len(self.columns), len(block.lines)))
        for at, (column, read) in enumerate(zip(self.columns, self._readers)):
            if column is None:
                values[at] = np.nan
            else:
                with cells.naming_cells(self._table, block, column):
                    values[at] = read(block.columns[column])
        self._markers.supply(block, values)  # first, since a cell with an unknown label is not missing
        for at in self._unknown_are_gaps:
            values[at, values[at] == UNKNOWN_STATE] = np.nan
        return values.T


def _columns(table: Table, variables: Sequence[Variable], gaps: Gaps) -> list[int | None]:
    """The column of each variable, or None where it is all gaps or a marker that is supplied."""
    wanted = [variable.name for variable in variables]
    markers = {variable.name for variable in variables if variable.marks}
    unique = names.unique_columns(table)

    def find(name: str) -> int | None:
        if name in gaps.unread:
            return None
        return unique[name] if name in unique else names.find_column(table, name)

    columns = [find(name) for name in wanted]
    taken = [column for column in columns if column is not None]
    absent = [name for name, column in zip(wanted, columns) if column is None and name not in markers]
    may_lack = {*gaps.unread, *markers}
    if gaps.optional and absent and taken:
        table.note(f"{table.source}: has no column for {names.listed(absent)}; taken as gaps")
        may_lack.update(absent)
    # If two names have found one column, a likeness is not enough.
    need_exact = len(set(taken)) < len(taken)
    for name, column in zip(wanted, columns):
        lacks = column is None or (need_exact and table.names[column] != name)
        if lacks and name not in may_lack:
            raise names.no_column(table, name, ADVICE if column is None else "")
    return columns
