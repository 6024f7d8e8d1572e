"""What every kind of table file offers: column names, and blocks of cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from pcli_formats.errors import TooLarge
from pcli_formats.record import Array

Cells: TypeAlias = Sequence[str] | Array  # (rows,): as typed, or as numbers with nan for a gap
MISSING = ("na", "n/a", "nan", "null", "?")
MAX_COLUMNS = 100_000  # a judgement: a wider table is more likely one with the wrong separator or line ends


class Moments(list[str]):
    """Cells that came as dates or times, so that their spelling is not the user's."""


class Integers(list[str]):
    """Cells that came as integers, of which some are too long for float64."""


@dataclass(frozen=True)
class TableOptions:
    """Settles what a table's own content leaves open. None means: work it out."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    missing: Sequence[str] | None = None
    dataset: str | None = None  # which array of an HDF5 file


class Request(NamedTuple):
    """What the reader of a table file is told."""

    source: str  # what messages call the file
    options: TableOptions
    expected: Collection[str]  # names that help to find the header
    limit: int  # in bytes, on a file that is read whole
    note: Callable[[str], None]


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
    missing: frozenset[str] = frozenset(MISSING)  # the words for a gap
    added: int = 0  # empty columns at its end that the source does not have

    def is_missing(self, cell: str) -> bool:
        text = cell.strip().casefold()
        return not text or text in self.missing


def gap_words(words: Iterable[str] | None) -> frozenset[str]:
    """A table's `missing`, from the words of a user if there are any."""
    return frozenset(word.strip().casefold() for word in (MISSING if words is None else words))


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(f"{source}: has more columns than the limit of {MAX_COLUMNS:,}.")


def numbered(count: int) -> list[str]:
    return [f"x{column + 1}" for column in range(count)]
