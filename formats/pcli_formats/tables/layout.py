"""Settles a text table's separator, titles and header from its first rows."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from pcli_formats.errors import FormatError
from pcli_formats.tables.names import fold
from pcli_formats.tables.numbers import is_number
from pcli_formats.tables.separators import MAX_TITLES, count_expected, find_delimiter, split
from pcli_formats.tables.table import Request, numbered

Rows: TypeAlias = list[list[str]]
IsMissing: TypeAlias = Callable[[str], bool]

MAX_TITLE_CELLS = 2  # a title line is a text, or a key and a value
NUMBERS_CHECKED = 20  # cells that must be numbers for a column to count as numeric; a later typo then does no harm
MAX_CHANCE_COUNT = 4  # a judgement: a row of data may be 0,1,2,3 by chance, and hardly a longer run


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    headed: bool
    skip: int  # the lines before the first row of data


def settle(lines: Sequence[str], request: Request, is_missing: IsMissing) -> Layout:
    expected = {fold(name) for name in request.expected}
    delimiter = request.options.delimiter or find_delimiter(lines, expected)
    rows = split(lines, delimiter)
    if not rows:
        raise FormatError(f"{request.source}: the table is empty.")
    headed = request.options.header
    titles = 0 if headed is False else _count_titles([row.cells for row in rows], expected, is_missing)
    first, *others = rows[titles:]
    body = [row.cells for row in others if row.cells != first.cells]  # a repeated header says nothing
    if headed is None:
        if _counts_columns(first.cells, body):
            raise FormatError(
                f"{request.source}:{first.line}: this row counts the columns. "
                "Say with --header or --no-header what it is."
            )
        has_expected_name = any(fold(cell) in expected and not is_number(cell) for cell in first.cells)
        headed = has_expected_name or _is_header(first.cells, body, is_missing)
    if headed:
        return Layout(delimiter, _header_names(first.cells, body, expected), headed=True, skip=first.line)
    skip = rows[titles - 1].line if titles else 0
    return Layout(delimiter, _numbered_names([first.cells, *body], expected), headed=False, skip=skip)


def _header_names(header: list[str], body: Rows, expected: set[str]) -> list[str]:
    names = [re.sub(r"^Unnamed: \d+$", "", cell.strip()) for cell in header]  # as pandas calls a column without one
    if fold(names[0]) not in expected:
        names[0] = names[0].removeprefix("# ")  # as numpy writes it
    # Separators at the ends of the lines make no columns.
    while len(names) > 1 and not names[-1] and _is_empty_from(len(names) - 1, body):
        names.pop()
    return names


def _is_empty_from(column: int, rows: Rows) -> bool:
    return not any("".join(row[column:]).strip() for row in rows)


def _numbered_names(rows: Rows, expected: set[str]) -> list[str]:
    names = numbered(len(rows[0]))
    ends_in_separator = not any(row[-1].strip() for row in rows)
    if len(names) > 1 and ends_in_separator and names[-1] not in expected:
        names.pop()
    return names


def _count_titles(rows: Rows, expected: set[str], is_missing: IsMissing) -> int:
    """How many rows stand above the table: comments, and nearly empty rows that a header follows."""
    names = [count_expected(row, expected) for row in rows[:MAX_TITLES]]
    enough_names = 2 if len(expected) > 1 else 1  # a title may be one of them by chance
    if max(names) >= enough_names:
        return names.index(max(names))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width = max(filled[len(filled) // 2 :])
    comments = 0
    for at, (row, below) in enumerate(pairwise(rows[:MAX_TITLES])):
        heads_numbers = len(row) == len(below) and any(map(is_number, below))
        is_comment = at == comments and re.match(r"#( |$)|sep=", row[0]) and not heads_numbers
        if is_comment:
            comments += 1
        elif filled[at] > min(MAX_TITLE_CELLS, width / 2):
            is_header = _is_header(row, rows[at + 1 :], is_missing) and not any(map(is_number, row))
            return at if is_header else comments
        elif is_number(row[0]) or heads_numbers:
            break
    return comments


def _is_header(first: list[str], body: Rows, is_missing: IsMissing) -> bool:
    """Text above numbers is a header. Above text, it is one unless a cell comes again in its own column."""
    has_words = False
    looks_like_data = False
    for at, cell in enumerate(first):
        if is_missing(cell):
            continue
        below = [row[at].strip() for row in body if at < len(row) and not is_missing(row[at])]
        above_numbers = bool(below) and all(map(is_number, below[:NUMBERS_CHECKED]))
        if not is_number(cell):
            if above_numbers:
                return True
            has_words = True
            looks_like_data |= cell.strip() in below
        elif above_numbers:
            is_year = re.fullmatch(r"(19|20)\d\d", cell.strip())  # years do head columns
            looks_like_data |= not is_year
    return has_words and not looks_like_data


def _counts_columns(first: list[str], body: Rows) -> bool:
    """A data frame without column names is saved with the header 0,1,2,…, after an empty cell for its index."""
    cells = [cell.strip() for cell in first]
    if not cells[0]:
        del cells[0]
    if len(cells) < 2 or cells != [str(at) for at in range(len(cells))]:
        return False
    return len(cells) > MAX_CHANCE_COUNT or any(_is_no_count(cell) for row in body for cell in row)


def _is_no_count(cell: str) -> bool:
    """Whether a cell is a number that is not just digits."""
    return not re.fullmatch(r"\s*\d*\s*", cell) and is_number(cell)
