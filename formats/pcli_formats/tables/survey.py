"""Reads tables whose variables are not known beforehand, in one pass."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables.cells import naming_cells, reals
from pcli_formats.tables.column import Column
from pcli_formats.tables.markers import Markers
from pcli_formats.tables.names import find_column, fold, require_column, unique_columns
from pcli_formats.tables.table import Block, Table
from pcli_formats.tables.writing import unguarded
from pcli_formats.variables import Kind, Variable

MAX_FOOTER_ROWS = 9  # a judgement: the last rows, among which totals and footnotes are looked for
MIN_DATA_ROWS = 3  # above a footer; in fewer, a label that stands once is nothing special
LABEL_COLUMNS = 2  # a row of averages says so at its start; further on, "average" is a label like "good"
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|(?P<also_a_label>average|mean)):?")
_FOOTNOTE = re.compile(r"\w+( \w+)?: .+|[*©#].* .+")
_ADVICE = " If the column holds labels, name it with --categorical."


class Survey:
    """The columns of the first table, which later ones must have too."""

    def __init__(
        self,
        table: Table,
        kinds: Mapping[str, Kind],
        ignore: Collection[str],
        known: Sequence[Variable] | None = None,
    ) -> None:
        """`kinds` overrules what the cells suggest. With `known` variables, only their columns are read."""
        skipped = {find_column(table, name) for name in ignore}
        forced = {require_column(table, name): kind for name, kind in kinds.items()}
        if len(forced) < len(kinds) or skipped & set(forced):
            raise FormatError(
                f"{table.source}: a column is named in more than one of --real, --categorical, --dates and --ignore."
            )
        if known is not None:
            self.columns = [Column(variable.name, variable.kind, variable.states, variable.marks) for variable in known]
        else:
            kept = [at for at in range(len(table.names)) if at not in skipped]
            self.columns = [Column(unguarded(table.names[at]), forced.get(at)) for at in kept]

    def close_states(self) -> None:
        for column in self.columns:
            column.close_states()

    def reader(self, table: Table) -> Callable[[Block], Array]:
        """A function that gives each of the table's blocks as numbers (rows, columns)."""
        unique = unique_columns(table)

        def find(column: Column) -> int | None:
            if column.left_out:
                return None
            if column.name in unique:
                return unique[column.name]
            return find_column(table, column.name) if column.marks else require_column(table, column.name)

        places = [find(column) for column in self.columns]
        markers = Markers(table, [column.marks for column in self.columns], places)

        def read(block: Block) -> Array:
            """The block as (rows, columns)."""
            _refuse_second_header(table, block)
            _refuse_footer(table, block)
            values = np.full((len(self.columns), len(block.lines)), np.nan)
            for at, (column, place) in enumerate(zip(self.columns, places)):
                if place is not None:
                    with naming_cells(table, block, place, _ADVICE if column.read_reals is reals else ""):
                        values[at] = column.read(table, block.columns[place])
            markers.supply(block, values)
            return values.T

        return read


def _refuse_second_header(table: Table, block: Block) -> None:
    """Files that were joined with `cat` have one."""
    last_name = table.names[-1]
    last_column = block.columns[-1]
    if not table.headed or len(table.names) < 2 or isinstance(last_column, np.ndarray) or last_name not in last_column:
        return
    row = last_column.index(last_name)
    if [str(cells[row]).strip() for cells in block.columns] == table.names:
        raise FormatError(
            f"{table.source}:{block.lines[row]}: the header stands here again. Give each file by itself instead."
        )


def _refuse_footer(table: Table, block: Block) -> None:
    """Look for totals and footnotes, from the last row up to one that holds data."""
    texts = {at: cells for at, cells in enumerate(block.columns) if not isinstance(cells, np.ndarray)}
    can_have_footnotes = len(texts) == len(block.columns) > 1
    rows = len(block.lines)
    for row in reversed(range(max(MIN_DATA_ROWS, rows - MAX_FOOTER_ROWS), rows)):
        place = f"{table.source}:{block.lines[row]}"
        filled = {at: cells[row] for at, cells in texts.items() if cells[row].strip()}
        for at, cell in filled.items():
            if _says_total(cell, at) and texts[at].count(cell) == 1:
                raise FormatError(f"{place}: this looks like a row of totals, which is no observation. Remove it.")
        if len(filled) > 1 or not can_have_footnotes:
            break
        for at, cell in filled.items():
            if _FOOTNOTE.fullmatch(cell.strip()) and texts[at].count(cell) == 1:
                raise FormatError(f"{place}: this looks like a footnote, which is no observation. Remove it.")


def _says_total(cell: str, column: int) -> bool:
    match = _TOTAL.fullmatch(fold(cell))
    return match is not None and (column < LABEL_COLUMNS or not match["also_a_label"])
