"""A look at the start of a table before it is read: its columns, and whether they hold numbers or text."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.streams import translated_errors
from pcli.io.tables import Data, TableOptions, is_path, opened
from pcli.runtime.errors import BadInput, PcliError
from pcli.runtime.notes import silenced
from pcli_formats import streams
from pcli_formats.tables import numbers
from pcli_formats.tables.clues import FEW
from pcli_formats.tables.names import find_column, unique_columns
from pcli_formats.tables.table import Block, Table


class Content(NamedTuple):
    """Of a column's first block."""

    cells: int  # that are no gaps
    words: int  # of those, the cells that are no numbers
    word: str  # the commonest of them, or ""
    are_codes: bool  # whether most cells are a few whole numbers, which are states


@dataclass(frozen=True, eq=False)
class Outline:
    _table: Table
    _unique: dict[str, int]  # the position of each name that stands once
    _first: Block | None

    @staticmethod
    def of(data: Data, options: TableOptions | None, expected: Collection[str] = ()) -> Outline:
        """The `expected` names help to find the header. Notes are left to the reading itself."""
        with silenced(), opened(data, options, expected) as table:
            return Outline(table, unique_columns(table), next(table.blocks, None))

    @property
    def source(self) -> str:
        return self._table.source

    @property
    def names(self) -> list[str]:
        return [name for name in self._table.names if name]

    def find(self, name: str) -> str | None:
        """A column's name as this table spells it, if it has the column."""
        if name in self._unique:
            return name
        with translated_errors():
            position = find_column(self._table, name)
        return None if position is None else self._table.names[position]

    def content(self, name: str) -> Content:
        """Of a column that `find` finds."""
        if self._first is None:
            return Content(0, 0, "", False)
        cells = self._first.columns[self._unique[self.find(name) or name]]
        words: Counter[str] = Counter()
        values = cells if isinstance(cells, np.ndarray) else _plain_numbers(cells)
        if values is None:
            uses = Counter(cell.strip() for cell in cells if not self._table.is_missing(cell))
            words.update({cell: count for cell, count in uses.items() if not numbers.is_number(cell)})
            numeric = [cell for cell in uses if cell not in words]
            count = uses.total()
            are_few = len(numeric) <= FEW and all(cell.lstrip("-").isdecimal() for cell in numeric)
        else:
            values = values[~np.isnan(values)]
            count = len(values)
            distinct = np.unique(values)
            are_few = len(distinct) <= FEW and bool((distinct == np.rint(distinct)).all())
        word = words.most_common(1)[0][0] if words else ""
        return Content(count, words.total(), word, are_few and 2 * words.total() < count)


def _plain_numbers(cells: Collection[str]) -> Array | None:
    """The (rows,) values if numpy reads them all, which is far quicker than a look at each."""
    try:
        return np.array(cells, float)
    except ValueError:
        return None


@contextmanager
def rereadable(data: Data) -> Iterator[Data]:
    """The table in a form that can be opened twice: a pipe is copied to a file. Errors still name the pipe."""
    if not is_path(data) or (data != "-" and os.path.isfile(data)):
        yield data
        return
    name = streams.display_name(data)
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "piped table")
        try:
            with translated_errors(), streams.chunks(data) as pieces, open(copy, "wb") as file:
                file.writelines(pieces)
        except OSError as error:
            raise BadInput(f"{name} cannot be kept in the temporary folder ($TMPDIR): {error.strerror}.") from None
        try:
            yield copy
        except PcliError as error:
            raise type(error)(str(error).replace(copy, name)) from None
