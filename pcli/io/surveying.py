"""Reads tables to learn from: their variables are found on the way, and the decisions are noted."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.tables import Data, TableOptions, is_array, opened
from pcli.io.variables import from_stored, to_stored
from pcli.leaves.variables import Kind, Variable, Variables, listing
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli_formats.tables.column import Column
from pcli_formats.tables.names import find_column
from pcli_formats.tables.survey import Survey
from pcli_formats.tables.table import Table


class Surveyor:
    """First `read` every table, then `conclude`; `recode` then turns what was read into rows of the variables."""

    def __init__(
        self,
        options: TableOptions | None,
        real: Collection[str] = (),
        categorical: Collection[str] = (),
        ignore: Collection[str] = (),
        known: Variables | None = None,
    ) -> None:
        self._options = options
        self._ignore = _column_names(ignore)
        self._kinds = _forced_kinds(_column_names(real), _column_names(categorical))
        self._known = None if known is None else to_stored(known)
        self._survey: Survey | None = None  # the first table starts it
        self._unseen = set(self._ignore)
        self._kept: list[int] = []  # each variable's column
        self._codes: dict[int, Array] = {}  # by categorical variable: (states,) the number that stands for each

    def read(self, tables: Sequence[Data]) -> Iterator[Array]:
        """Blocks of (rows, columns), with labels numbered as they are met."""
        for data in tables:
            with opened(data, self._options, self._expected_names()) as table:
                if self._survey is None:
                    if not table.headed and not is_array(data):
                        note(
                            f"{table.source} has no header, so its columns are called x1, x2, …; "
                            "--header overrules that"
                        )
                    self._survey = Survey(table, self._kinds, self._ignore, self._known)
                self._note_extra_columns(table, self._survey)
                self._unseen = {name for name in self._unseen if find_column(table, name) is None}
                yield from _blocks(table, self._survey)

    def _expected_names(self) -> list[str]:
        if self._survey is None:
            return [variable.name for variable in self._known or ()]
        return [column.name for column in self._survey.columns if column.name]

    def _note_extra_columns(self, table: Table, survey: Survey) -> None:
        names = [column.name for column in survey.columns] + self._ignore
        wanted = {name.casefold() for name in names}
        extra = [name for name in table.names if name and name.casefold().removeprefix("'") not in wanted]
        if extra:
            note(f"{table.source}: not using {listing(extra)}, since the first table or the given model lacks it")

    def conclude(self) -> Variables:
        if self._unseen:
            raise BadInput(f"there is no column {listing(sorted(self._unseen))} to ignore.")
        variables: list[Variable] = []
        for at, column in enumerate(self._survey.columns if self._survey else []):
            conclusion = column.conclude()
            if conclusion is None:
                way_in = ". --real or --categorical keeps it" if column.name and column.count else ""
                note(f"leaving out column {column.name or at + 1}: {column.left_out}{way_in}")
                continue
            if not column.count and not column.given:
                raise BadInput(f"column {column.name!r} has no values to learn from.")
            variable = from_stored(conclusion.variable)
            if not variable.is_real:
                self._codes[len(variables)] = conclusion.codes
            self._kept.append(at)
            variables.append(variable)
            _note_doubts(column, variable)
        if not variables:
            raise BadInput("the table has no column to learn from.")
        _note_kinds(variables)
        return tuple(variables)

    def recode(self, block: Array) -> Array:
        """A block (rows, columns) from `read` as (rows, variables), with states' positions."""
        rows = block[:, self._kept]
        for variable, codes in self._codes.items():
            column = rows[:, variable]
            present = ~np.isnan(column)
            order = np.argsort(codes)
            column[present] = order[codes[order].searchsorted(column[present])]
        return rows


def _column_names(names: Collection[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise BadInput("columns are chosen by name, and those of an array are called x1, x2, ….")
    return listed


def _forced_kinds(real: list[str], categorical: list[str]) -> dict[str, Kind]:
    twice = set(real) & set(categorical)
    if twice:
        raise BadInput(f"{listing(sorted(twice))} cannot be both real and categorical.")
    kinds: dict[str, Kind] = dict.fromkeys(real, "real")
    for name in categorical:
        kinds[name] = "categorical"
    return kinds


def _blocks(table: Table, survey: Survey) -> Iterator[Array]:
    """The table's blocks as (rows, columns). It must have one."""
    empty = True
    for block in map(survey.reader(table), table.blocks):
        empty = False
        yield block
    if empty:
        raise BadInput(f"{table.source}: the table is empty: it has no rows below its header.")


def _note_doubts(column: Column, variable: Variable) -> None:
    for doubt in column.doubts():
        note(f"{column.name}: {doubt}")
    new_states = variable.states[len(column.given) :]
    if column.given and new_states:
        note(f"{column.name} has states that the given model lacks: {listing(new_states)}")


def _note_kinds(variables: list[Variable]) -> None:
    parts = []
    for kind in ("real", "categorical"):
        names = [variable.name for variable in variables if variable.kind == kind]
        if names:
            parts.append(f"{kind}: {listing(names)}")
    note("; ".join(parts))
