"""Writes a table as it was typed, with values in its gaps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.tables import Absent, Data, Gaps, TableOptions, Unknown, csv_cells, csv_header, decoder_for, opened_for
from pcli.leaves.variables import Variable, Variables
from pcli.runtime.notes import note
from pcli_formats.tables import writing
from pcli_formats.tables.table import Block, Cells, Table


def refilled(
    data: Data,
    variables: Variables,
    fill: Callable[[Array], Array],
    options: TableOptions | None,
    unknown: Unknown,
    absent: Absent = "error",
    mask: BinaryIO | None = None,
) -> Iterator[bytes]:
    """The table as it was typed, but for the gaps in the variables' columns.

    `fill` gives them values: it takes and returns (rows, variables). `mask` is written a CSV table of the same shape,
    with 1 for each cell that was filled.
    """
    with opened_for(data, options, variables, Gaps(absent=absent)) as table:
        refiller = _Refiller(table, variables, unknown, mask)
        has_typed_head = table.preamble or not table.headed
        head = table.preamble.encode() if has_typed_head else csv_header(table.names)
        # The head waits for the first block, so that a refusal of that leaves no output.
        pieces = (refiller.refilled(block, fill) for block in table.blocks)
        yield head + next(pieces, b"")
        yield from pieces


class _Refiller:
    def __init__(self, table: Table, variables: Variables, unknown: Unknown, mask: BinaryIO | None) -> None:
        self._table = table
        self._variables = variables
        self._decoder = decoder_for(table, variables, unknown)
        self._noted: set[str] = set()
        self._mask = mask
        if mask and table.headed:
            mask.write(csv_header(table.names))

    def refilled(self, block: Block, fill: Callable[[Array], Array]) -> bytes:
        """The block's lines, with the values that `fill` gives for its (rows, variables) in the gaps."""
        rows = self._decoder(block)
        gaps = np.isnan(rows)
        filled = fill(rows)
        changes: dict[int, dict[int, str]] = defaultdict(dict)  # by row and column
        for at, (variable, column) in enumerate(zip(self._variables, self._decoder.columns)):
            if column is None:
                continue  # a marker that the table supplies
            gap_rows = np.flatnonzero(gaps[:, at]).tolist()
            self._note_replaced_words(variable, block.columns[column], gap_rows)
            for row, text in zip(gap_rows, self._written(variable, filled[gap_rows, at])):
                changes[row][column] = text
        if self._mask:
            self._mask.write(self._mask_lines(gaps))
        records = list(block.records or writing.records(block.columns))
        for row, texts in changes.items():
            records[row] = writing.spliced(records[row], self._table.delimiter, texts)
        return "".join(records).encode()

    def _mask_lines(self, gaps: Array) -> bytes:
        """From (rows, variables) flags."""
        cells = np.full((len(self._table.names), len(gaps)), "0")
        for flags, column in zip(gaps.T, self._decoder.columns):
            if column is not None:
                cells[column, flags] = "1"
        return writing.lines(cells.tolist())

    def _written(self, variable: Variable, values: Array) -> Iterable[str]:
        """Values (cells,) with the table's own decimal mark."""
        delimiter = self._table.delimiter
        texts = csv_cells(variable, values, delimiter)
        if variable.is_real and not variable.domain.dates and self._table.decimal == ",":
            return [writing.cell(text.replace(".", ","), delimiter) for text in texts]
        return texts

    def _note_replaced_words(self, variable: Variable, cells: Cells, gap_rows: list[int]) -> None:
        """Among labels, a word such as NA may have been meant."""
        if variable.is_real or variable.name in self._noted:
            return
        typed = (cells[row] for row in gap_rows)
        words = (str(cell).strip() for cell in typed if isinstance(cell, str) or not np.isnan(cell))
        word = next(filter(None, words), None)
        if word is not None:
            note(f"{self._table.source}: cells of {variable.name} such as {word!r} count as gaps, and are replaced")
            self._noted.add(variable.name)
