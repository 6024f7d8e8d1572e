"""Writes CSV in which users' text stays text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pcli_formats.tables.numbers import is_number
from pcli_formats.tables.table import Cells


def guarded(text: str) -> str:
    """A spreadsheet would run a cell like =A1 as a formula; after an apostrophe it shows it."""
    looks_like_formula = len(text) > 1 and text[0] in "=+-@\t\r" and not is_number(text)
    return "'" + text if looks_like_formula else text


def unguarded(text: str) -> str:
    return re.sub(r"^'(?=[-=+@].)", "", text)


def cell(text: str, delimiter: str = ",") -> str:
    return quoted(guarded(text), delimiter)


def quoted(text: str, delimiter: str = ",") -> str:
    needs_quotes = delimiter in text or text != text.strip() or re.search('["\r\n]', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text


def lines(columns: Sequence[Iterable[str]]) -> bytes:
    """Rows from columns of cells that are ready to be written."""
    rows = (",".join(cells) or '""' for cells in zip(*columns))  # other readers would skip a blank line
    return ("\n".join(rows) + "\n").encode()


def spliced(record: str, delimiter: str, cells: Mapping[int, str]) -> str:
    """A row as it was typed, with the cells of some columns replaced."""
    body = record.rstrip("\r\n")
    ending = record[len(body) :] or "\n"
    separator = " +" if delimiter == " " else re.escape(delimiter)
    typed_cell = rf' *(?:"(?:[^"]|"")*")?[^{re.escape(delimiter)}]*'
    fields = re.findall(f"({typed_cell})({separator}|$)", body)
    parts = [cells.get(column, typed) + after for column, (typed, after) in enumerate(fields)]
    return "".join(parts) + ending


def records(columns: Sequence[Cells]) -> list[str]:
    """CSV rows for a block that was not read from text."""
    return [",".join(row) + "\n" for row in zip(*map(_written, columns))]


def _written(column: Cells) -> Iterable[str]:
    return texts(column) if isinstance(column, np.ndarray) else map(cell, column)


def texts(column: Cells) -> Sequence[str]:
    if isinstance(column, np.ndarray):
        return ["" if math.isnan(value) else repr(value).removesuffix(".0") for value in column.tolist()]
    return column
