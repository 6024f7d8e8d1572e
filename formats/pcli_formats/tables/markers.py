"""The variables that mark a column's gaps. A table supplies one by itself, unless it has a column of that name."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pcli_formats.record import Array
from pcli_formats.tables.cells import real
from pcli_formats.tables.names import find_column
from pcli_formats.tables.table import Block, Cells, Table
from pcli_formats.variables import MARKER_STATES, Variable


class Markers:
    """Supplies those markers that have no column of their own, if the table has the column that they mark."""

    def __init__(self, table: Table, marks: Sequence[str | None], columns: Sequence[int | None]) -> None:
        """For each variable: the name of the column that it marks, and its own column."""
        self._table = table
        self._variables = {column: at for at, column in enumerate(columns)}  # by column
        wanted = {at: name for at, name in enumerate(marks) if name and columns[at] is None}
        found = {at: find_column(table, name) for at, name in wanted.items()}
        self._marked = {at: column for at, column in found.items() if column is not None}  # by marker

    def supply(self, block: Block, values: Array) -> None:
        """Fill in the markers among the block's values (variables, rows)."""
        for marker, column in self._marked.items():
            if column in self._variables:
                values[marker] = states_of(values[self._variables[column]])
            else:
                values[marker] = _states_of_cells(self._table, block.columns[column])


def without_empty_end(table: Table, blocks: Iterator[Block]) -> Iterator[Block]:
    """The table's blocks, less the rows of only separators at its end. Spreadsheets leave them, and they mark nothing."""
    held: list[Block] = []  # the empty rows since the last value
    for block in blocks:
        stop = len(block.lines)
        while stop and block.records and _is_only_separators(block.records[stop - 1], table.delimiter):
            stop -= 1
        if stop:
            yield from held
            held = []
            yield _part(block, slice(stop))
        if stop < len(block.lines):
            held.append(_part(block, slice(stop, None)))
    if held:
        table.note(f"{table.source}:{held[0].lines[0]}: the empty rows from here to the end are not learned as gaps")


def _is_only_separators(record: str, delimiter: str) -> bool:
    return delimiter in record and not record.replace(delimiter, "").strip()


def _part(block: Block, rows: slice) -> Block:
    if rows == slice(len(block.lines)):
        return block
    return Block([column[rows] for column in block.columns], block.lines[rows])


def marker_of(name: str) -> Variable:
    return Variable(f"{name}_missing", "categorical", MARKER_STATES, marks=name)


def states_of(values: Array) -> Array:
    """A marker's states as positions, in the shape of the values that were read from its column."""
    return np.isnan(values).astype(float)


def _states_of_cells(table: Table, cells: Cells) -> Array:
    """A marker's states (rows,), as positions, for a column that no variable reads."""
    texts = map(repr, cells.tolist()) if isinstance(cells, np.ndarray) else cells
    values = (real(table, text) for text in texts)
    gaps = np.array([value is not None and math.isnan(value) for value in values], bool)
    return (gaps | np.isnan(cells) if isinstance(cells, np.ndarray) else gaps).astype(float)
