"""Settles a text table's separator, titles and header from its first rows."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pcli_formats.errors import FormatError
from pcli_formats.tables.numbers import is_number, parse
from pcli_formats.tables.table import TableOptions, numbered

DELIMITERS = "\t;|, "  # the rarer in ordinary text, the likelier to be meant
MAX_TITLES = 30


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    headed: bool
    skip: int  # the lines before the first row of data


def reader(lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that are not blank, each with the number of its last line."""
    rows = csv.reader((line.strip(" \r\n") for line in lines) if delimiter == " " else lines, **dialect(delimiter))
    return [(rows.line_num, row) for row in rows if len(row) > 1 or "".join(row).strip()]


def dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def settle(
    lines: Sequence[str],
    source: str,
    options: TableOptions,
    expected: Collection[str],
    is_missing: Callable[[str], bool],
) -> Layout:
    wanted = {fold(name) for name in expected}
    delimiter = options.delimiter or _delimiter(lines, wanted)
    rows = reader(lines, delimiter)
    if not rows:
        raise FormatError(f"{source}: the table is empty.")
    at = _titles([row for _, row in rows], wanted, is_missing) if options.header is not False else 0
    (line, first), body = rows[at], [row for _, row in rows[at + 1 :] if row != rows[at][1]]
    headed = options.header
    if headed is None:
        if _counts_columns(first, body):
            raise FormatError(
                f"{source}:{line}: this row counts the columns. Say with --header or --no-header what it is."
            )
        headed = any(fold(cell) in wanted and not is_number(cell) for cell in first) or _is_header(
            first, body, is_missing
        )
    if headed:
        names = [re.sub(r"^Unnamed: \d+$", "", cell.strip()) for cell in first]
        names[0] = names[0] if fold(names[0]) in wanted else names[0].removeprefix("# ")  # as numpy writes it
        while len(names) > 1 and not names[-1] and all(not "".join(row[len(names) - 1 :]).strip() for row in body):
            names.pop()
        return Layout(delimiter, names, True, line)
    trailing = len(first) > 1 and all(not row[-1].strip() for row in [first, *body]) and f"x{len(first)}" not in wanted
    return Layout(delimiter, numbered(len(first) - trailing), False, rows[at - 1][0] if at else 0)


def _delimiter(lines: Sequence[str], wanted: set[str]) -> str:
    """The separator that shows the most expected names, and else the first that splits most rows evenly."""
    if match := re.match(r'"?sep=(.)', lines[0] if lines else ""):  # Excel's own hint
        return match[1]
    scores = {}
    for delimiter in (delimiter for delimiter in DELIMITERS if any(delimiter in line for line in lines)):
        rows = [row for _, row in reader(lines, delimiter)] or [[""]]
        body, named = rows[len(rows) // 2 :], max(_named(row, wanted) for row in rows[:MAX_TITLES])
        width, count = Counter(len(row) for row in body).most_common(1)[0]
        if (
            delimiter == ","
            and len(rows[0]) == 1
            and all(parse(",".join(row), ",") is not None for row in rows[1:3] + body)
        ):
            return ";"  # one column with decimal commas
        # Spaces also stand inside labels, so they separate only where there are numbers under a header as wide.
        plausible = delimiter != " " or named > 1 or (len(rows[0]) > 1 and any(map(is_number, body[-1])))
        if plausible and (width > 1 or named > 1 or (len(rows[0]) > 1 and delimiter != " ")):
            even = width > 1 and count >= 0.9 * len(body)
            fitting = (
                sum(len(row) in (width, width - (not body[-1][-1])) for row in rows) if even else count * (width > 1)
            )
            scores[delimiter] = named, even, delimiter != " ", fitting
    return max(scores, key=scores.__getitem__, default=",")


def _named(row: list[str], wanted: set[str]) -> int:
    return sum(fold(cell) in wanted for cell in row) if wanted else 0


def _titles(rows: list[list[str]], wanted: set[str], is_missing: Callable[[str], bool]) -> int:
    """How many rows stand above the table: comments, and nearly empty rows that a header follows."""
    named = [_named(row, wanted) for row in rows[:MAX_TITLES]]
    if max(named) > (len(wanted) > 1):
        return named.index(max(named))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    width, comments = max(filled[len(filled) // 2 :]), 0
    for at, (row, below) in enumerate(pairwise(rows[:MAX_TITLES])):
        heads_numbers = len(row) == len(below) and any(map(is_number, below))
        if at == comments and re.match(r"#( |$)|sep=", row[0]) and not heads_numbers:
            comments += 1
        elif filled[at] > min(2, width / 2):
            return at if _is_header(row, rows[at + 1 :], is_missing) and not any(map(is_number, row)) else comments
        elif is_number(row[0]) or heads_numbers:
            break
    return comments


def _is_header(first: list[str], body: list[list[str]], is_missing: Callable[[str], bool]) -> bool:
    """Text above numbers is a header. Above text, it is one unless a cell comes again in its own column."""
    columns = [
        (cell, [row[at].strip() for row in body if at < len(row) and not is_missing(row[at])])
        for at, cell in enumerate(first)
        if not is_missing(cell)
    ]
    above_numbers = [cell.strip() for cell, below in columns if below and all(map(is_number, below[:20]))]
    if not all(map(is_number, above_numbers)):
        return True
    words = [(cell.strip(), below) for cell, below in columns if not is_number(cell)]
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in above_numbers)
    return years and bool(words) and not any(cell in below for cell, below in words)


def _counts_columns(first: list[str], body: list[list[str]]) -> bool:
    """A data frame without column names is saved with the header 0,1,2,…."""
    cells = [cell.strip() for cell in first[not first[0].strip() :]]
    if len(cells) < 2 or cells != [str(at) for at in range(len(cells))]:
        return False
    return len(cells) > 4 or any(
        not re.fullmatch(r"\s*\d*\s*", cell) and is_number(cell) for row in body for cell in row
    )
