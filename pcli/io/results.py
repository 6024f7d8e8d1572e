"""Rows of numbers as the columns that Python's callers get, in the types of the table that they gave."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.copying import Copied
from pcli.io.frames import column_at, frame_of, is_series, keys_of
from pcli.io.retyping import TypedColumn
from pcli.io.tables import (
    NO_GAPS,
    Columns,
    Data,
    Gaps,
    TableOptions,
    Unknown,
    as_columns,
    decoder_for,
    is_array,
    is_path,
    opened_for,
)
from pcli.leaves.dates import DAY
from pcli.leaves.variables import Variables, find
from pcli.runtime.errors import NotTractable
from pcli_formats.tables import writing
from pcli_formats.tables.names import find_column
from pcli_formats.tables.table import Block

MAX_MICROS = 2.0**63  # `datetime64` counts in int64


def plain_columns(variables: Variables, rows: Array) -> Columns:
    """(rows, variables) by name. States are text, as are dates with a time zone, which `datetime64` cannot hold."""
    columns = {}
    for variable, column in zip(variables, rows.T):
        spelling = variable.domain.spelling
        if spelling and not spelling.zone:
            columns[variable.name] = _as_datetimes(column, spelling.unit)
        else:
            columns |= as_columns((variable,), column[:, None])
    return columns


def _as_datetimes(values: Array, unit: int) -> Array:
    """(rows,) counts of `unit` microseconds since 1970, in that unit if they are all whole. A gap is NaT."""
    known = values[~np.isnan(values)]
    if (np.abs(known) >= MAX_MICROS / unit).any():
        raise NotTractable("a date lies beyond the range of datetime64. Bound it with `given`.")
    if (known % 1).any():
        return np.rint(values * unit).astype("datetime64[us]")
    return values.astype("datetime64[D]" if unit == DAY else "datetime64[s]")


def stacked(blocks: Iterable[Array], columns: int) -> Array:
    """One (rows, columns) array, also from no blocks."""
    return np.concatenate([np.zeros((0, columns)), *blocks])


def copied_columns(data: Data, copied: Copied, rows: int, as_frame: bool) -> dict[str, Any]:
    """The whole of the columns that `read_rows` has copied: a file's as text, and others as they were given."""
    if is_path(data):
        return {name: np.array(texts, object) for name, texts in zip(copied.names, copied.take(rows))}
    columns = {name: column_at(data, place) for name, place in zip(copied.names, copied.places)}
    return {name: column if as_frame and is_series(column) else _untouched(column) for name, column in columns.items()}


def _untouched(column: Any) -> Array:
    """A column (rows,) as an array, which may be of objects."""
    if isinstance(getattr(column, "dtype", None), np.dtype):
        return np.array(column, subok=True)
    return np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column, object)


def labels_like(data: Data, variables: Variables, name: str, states: Array, options: TableOptions | None) -> Any:
    """The named variable's (rows,) states, in the type of its column if that is in memory, and else as text."""
    (at,) = find(variables, [name])
    typed = None
    if not is_path(data):
        others = [variable.name for variable in variables if variable.name != name]
        with opened_for(data, options, variables, NO_GAPS) as table:
            is_there = find_column(table, name) is not None
        typed = WholeTable(data, variables, options, "missing", Gaps(unread=others)).typed(at) if is_there else None
    return typed.like(states) if typed else as_columns((variables[at],), states[:, None])[name]


class WholeTable:
    """All the rows of a table, which remembers how they were given."""

    def __init__(
        self, data: Data, variables: Variables, options: TableOptions | None, unknown: Unknown, gaps: Gaps = NO_GAPS
    ) -> None:
        """A single row must have been through `as_rows`."""
        self._data = data
        self._variables = variables
        with opened_for(data, options, variables, gaps) as table:
            decoder = decoder_for(table, variables, unknown, gaps)
            self._names = table.names
            self._places = decoder.columns  # by variable
            others = set(range(len(table.names))) - set(self._places) if is_path(data) else set()
            self._texts: dict[int, list[str]] = {at: [] for at in others}  # a file's other columns
            self._blocks = [decoder(self._kept(block)) for block in table.blocks]
        self._rows = stacked(self._blocks, len(variables))
        self._width = 0 if is_path(data) else len(self._names) - table.added  # of the columns in memory

    def _kept(self, block: Block) -> Block:
        for place, texts in self._texts.items():
            texts.extend(writing.texts(block.columns[place]))
        return block

    def filled(self, fill: Callable[[Array], Array]) -> Array:
        """(rows, variables), from a function that is given each block of them in turn."""
        return stacked(map(fill, self._blocks), len(self._variables))

    def typed(self, variable: int) -> TypedColumn | None:
        """The variable's column, if it was given in memory."""
        place = self._places[variable]
        if place is None or place >= self._width:
            return None
        return TypedColumn(column_at(self._data, place), self._variables[variable], self._rows[:, variable])

    def as_columns(self, filled: Array, shown: Iterable[int]) -> Columns:
        """Some variables' columns, with their gaps taken from (rows, variables)."""
        columns = {}
        for at in shown:
            typed = self.typed(at)
            values = typed.filled_array(filled[:, at]) if typed else self._plain(filled, at)
            columns[self._variables[at].name] = values
        return columns

    def as_list(self, filled: Array) -> list[Any]:
        """All the table's columns, with the variables' gaps taken from (rows, variables)."""
        columns = {at: column_at(self._data, at) for at in range(self._width)} | self._texts
        for at, place in enumerate(self._places):
            if place is not None:
                typed = self.typed(at)
                columns[place] = typed.filled(filled[:, at]) if typed else self._plain(filled, at)
        return [columns[at] for at in range(len(self._names))]

    def as_frame(self, filled: Array) -> Any:
        """The same as a DataFrame."""
        frame = frame_of(dict(enumerate(self.as_list(filled))), self._data)
        if is_path(self._data) or is_array(self._data):
            frame.columns = self._names
        elif hasattr(self._data, "iloc") and self._width == len(self._names):
            frame.columns = self._data.columns
        else:
            frame.columns = [*keys_of(self._data), *self._names[self._width :]]
        return frame

    def _plain(self, filled: Array, at: int) -> Array:
        (column,) = plain_columns((self._variables[at],), filled[:, [at]]).values()
        return column
