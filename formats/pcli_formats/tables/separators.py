"""Splits a text table's first lines into rows, and finds the separator to do so with."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pcli_formats.tables.names import fold
from pcli_formats.tables.numbers import is_number, parse

DELIMITERS = "\t;|, "  # the rarer in ordinary text, the likelier to be meant
MAX_TITLES = 30  # rows among which a header is looked for: a judgement, about a screen of them
EVEN_SHARE = 0.9  # of the rows that must have one width; the rest leaves room for footnotes and broken rows


class Row(NamedTuple):
    line: int  # the number of its last line
    cells: list[str]


class _Score(NamedTuple):
    """How well a separator splits the lines. The fields are compared in order."""

    expected_names: int
    splits_evenly: bool
    is_no_space: bool
    fitting_rows: int


def parser(lines: Iterable[str], delimiter: str) -> Any:
    """A `csv.reader`. Where spaces separate, those at the ends of a line do not."""
    if delimiter == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def split(lines: Sequence[str], delimiter: str) -> list[Row]:
    """The rows that are not blank."""
    reader = parser(lines, delimiter)
    return [Row(reader.line_num, cells) for cells in reader if len(cells) > 1 or "".join(cells).strip()]


def count_expected(cells: list[str], expected: set[str]) -> int:
    """How many cells are among the expected names, which are folded."""
    return sum(fold(cell) in expected for cell in cells) if expected else 0


def find_delimiter(lines: Sequence[str], expected: set[str]) -> str:
    """The separator that shows the most expected names, and else the first that splits most rows evenly."""
    excel_hint = re.match(r'"?sep=(.)', lines[0] if lines else "")
    if excel_hint:
        return excel_hint[1]
    scores = {}
    for delimiter in DELIMITERS:
        if not any(delimiter in line for line in lines):
            continue
        rows = [row.cells for row in split(lines, delimiter)] or [[""]]
        if delimiter == "," and _is_one_column_with_decimal_commas(rows):
            return ";"
        score = _score(rows, delimiter, expected)
        if score is not None:
            scores[delimiter] = score
    return max(scores, key=scores.__getitem__, default=",")


def _body(rows: list[list[str]]) -> list[list[str]]:
    """The lower half of the rows, which holds no titles."""
    return rows[len(rows) // 2 :]


def _is_one_column_with_decimal_commas(rows: list[list[str]]) -> bool:
    header, *below = rows
    checked = below[:2] + _body(rows)
    return len(header) == 1 and all(parse(",".join(cells), ",") is not None for cells in checked)


def _score(rows: list[list[str]], delimiter: str, expected: set[str]) -> _Score | None:
    """None if the separator is out of the question."""
    body = _body(rows)
    last_row = body[-1]
    names = max(count_expected(cells, expected) for cells in rows[:MAX_TITLES])
    ((width, count),) = Counter(map(len, body)).most_common(1)
    splits_first_row = len(rows[0]) > 1
    plausible = width > 1 or splits_first_row
    if delimiter == " ":
        # Spaces also stand inside labels, so they separate only where there are numbers under a header as wide.
        plausible = width > 1 and splits_first_row and any(map(is_number, last_row))
    if not plausible and names <= 1:
        return None
    even = width > 1 and count >= EVEN_SHARE * len(body)
    if even:
        # Where the rows end in a separator, the header may lack it.
        widths = {width} if last_row[-1] else {width, width - 1}
        fitting = sum(len(cells) in widths for cells in rows)
    else:
        fitting = count if width > 1 else 0
    return _Score(names, even, delimiter != " ", fitting)
