"""Columns of a table that go into a result untouched, before its own."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from pcli.arrays.ragged import Array
from pcli.leaves.variables import listing
from pcli.runtime.errors import BadInput
from pcli_formats.tables import writing
from pcli_formats.tables.names import require_column
from pcli_formats.tables.table import Block, Table


class Copied:
    """A queue of the named columns' cells. `read_rows` fills it, and whoever writes the results empties it."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = list(names)
        self.places: list[int] = []  # among the table's columns, once it is open
        self._queues: list[deque[str]] = [deque() for _ in self.names]

    def watching(self, table: Table) -> Iterator[Block]:
        """The table's blocks."""
        self.places = [require_column(table, name) for name in self.names]
        for block in table.blocks:
            for queue, place in zip(self._queues, self.places):
                queue.extend(writing.texts(block.columns[place]))
            yield block

    def before(self, results: Iterable[str]) -> list[str]:
        """The names of all the result's columns."""
        names = [*self.names, *results]
        twice = [name for name in self.names if names.count(name) > 1]
        if twice:
            raise BadInput(f"with --copy, the result would have two columns called {listing(dict.fromkeys(twice))}.")
        return names

    def take(self, rows: int) -> list[list[str]]:
        """For each column, the text of its next cells."""
        return [[queue.popleft() for _ in range(rows)] for queue in self._queues]

    def written(self, rows: Array) -> list[list[str]]:
        """The same as cells of CSV, for the next (rows, anything) results."""
        return [list(map(writing.quoted, texts)) for texts in self.take(len(rows))]
