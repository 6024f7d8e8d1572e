"""Finds columns by their names."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from pcli_formats.errors import FormatError
from pcli_formats.tables.table import Table

MAX_LISTED = 8  # names in a message: about a line


def fold(name: str) -> str:
    """A name without what people vary by accident: letter case, spacing and the forms of Unicode."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listed(names: Sequence[str]) -> str:
    more = ", …" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


def unique_columns(table: Table) -> dict[str, int]:
    """The position of each name that only one column has. For many names this is quicker than `find_column`."""
    uses = Counter(table.names)
    return {name: at for at, name in enumerate(table.names) if uses[name] == 1}


def find_column(table: Table, name: str) -> int | None:
    """The column with this name, or else the only one that has it but for letter case and spaces."""
    found = [at for at, column in enumerate(table.names) if column == name]
    if not found:
        found = [at for at, column in enumerate(table.names) if column and _resembles(column, name)]
    if len(found) > 1:
        raise FormatError(f"{table.source}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}.")
    return found[0] if found else None


def _resembles(column: str, name: str) -> bool:
    """A column's name may have the apostrophe that keeps a spreadsheet from running it."""
    return fold(name) in (fold(column), fold(column.removeprefix("'")))


def require_column(table: Table, name: str) -> int:
    column = find_column(table, name)
    if column is None:
        raise no_column(table, name)
    return column


def no_column(table: Table, name: str, advice: str = "") -> FormatError:
    lead = "Its columns are" if table.headed else "It has no header, so its columns are"
    return FormatError(f"{table.source}: has no column {name!r}. {lead} {listed(table.names)}.{advice}")
