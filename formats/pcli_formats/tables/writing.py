"""Writes CSV in which users' text stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pcli_formats.tables.numbers import is_number
from pcli_formats.tables.table import Cells


def guarded(text: str) -> str:
    """A spreadsheet would run a cell like =A1 as a formula; after an apostrophe it shows it. Reading undoes this."""
    return "'" + text if len(text) > 1 and text[0] in "=+-@\t\r" and not is_number(text) else text


def cell(text: str, delimiter: str = ",") -> str:
    text = guarded(text)
    needs_quotes = delimiter in text or text != text.strip() or re.search('["\r\n]', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def lines(columns: Sequence[Iterable[str]]) -> bytes:
    """Rows from columns of cells that are ready to be written."""
    return ("\n".join(map(",".join, zip(*columns))) + "\n").encode()


def spliced(record: str, delimiter: str, cells: Mapping[int, str]) -> str:
    """A row as it was typed, with some cells replaced."""
    body = record.rstrip("\r\n")
    ending, separator = record[len(body) :] or "\n", " +" if delimiter == " " else re.escape(delimiter)
    field = re.compile(rf'( *(?:"(?:[^"]|"")*")?[^{re.escape(delimiter)}]*)({separator}|$)')
    parts = [list(match.groups()) for match in field.finditer(body)]
    for column, text in cells.items():
        parts[column][0] = text
    return "".join(map("".join, parts)) + ending


def records(columns: Sequence[Cells]) -> list[str]:
    """CSV rows for a block that was not read from text."""
    texts = (
        ["" if value != value else repr(value).removesuffix(".0") for value in column.tolist()]
        if isinstance(column, np.ndarray)
        else map(cell, column)
        for column in columns
    )
    return [",".join(row) + "\n" for row in zip(*texts)]
