"""What every kind of table file offers: column names, and blocks of cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pcli_formats.record import Array

Cells: TypeAlias = Sequence[str] | Array  # as typed, or as numbers with nan for a gap
MISSING = ("na", "n/a", "nan", "null", "?")
MAX_LINE, MAX_COLUMNS, MAX_STATES = 1 << 24, 100_000, 10_000


@dataclass(frozen=True)
class TableOptions:
    """Settles what a table's own content leaves open. None means: work it out."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    missing: Sequence[str] | None = None
    dataset: str | None = None  # which array of an HDF5 file


@dataclass
class Block:
    columns: Sequence[Cells]
    lines: Sequence[int]  # where each row stands in the file
    records: Sequence[str] | None = None  # each row as typed


@dataclass
class Table:
    source: str
    names: list[str]  # "" for a column without a name, such as a data frame's index
    blocks: Iterator[Block]
    note: Callable[[str], None]
    headed: bool = True
    preamble: str = ""  # the titles and the header as typed
    delimiter: str = ","
    decimal: str | None = "."  # None while the cells leave it open
    missing: frozenset[str] = field(default=frozenset(MISSING))

    def is_missing(self, cell: str) -> bool:
        return not (text := cell.strip().casefold()) or text in self.missing


def numbered(count: int) -> list[str]:
    return [f"x{column + 1}" for column in range(count)]
