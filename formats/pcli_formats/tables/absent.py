"""Gives a table the columns that it lacks, as if it had them and they were empty."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from pcli_formats.tables import names, writing
from pcli_formats.tables.table import Block, Table

Absent: TypeAlias = Literal["error", "missing"]  # how to take a column that the table lacks
ADVICE = " --absent missing takes a column that is not there as all gaps."


def with_columns(table: Table, wanted: Iterable[str]) -> Table:
    """The table, with an empty column at its end for each of these names that it lacks."""
    unique = names.unique_columns(table)
    absent = [name for name in wanted if name not in unique and names.find_column(table, name) is None]
    if not absent:
        return table
    table.note(f"{table.source}: has no column for {names.listed(absent)}; taken as gaps")
    preamble = table.preamble
    if preamble and table.headed:
        preamble = _longer(preamble, table.delimiter, [writing.cell(name, table.delimiter) for name in absent])
    blocks = (_wider(block, table.delimiter, len(absent)) for block in table.blocks)
    return replace(table, names=[*table.names, *absent], preamble=preamble, blocks=blocks, added=len(absent))


def _wider(block: Block, delimiter: str, count: int) -> Block:
    gaps = np.full(len(block.lines), np.nan)
    empty = ['""' if delimiter == " " else ""] * count
    records = block.records and [_longer(record, delimiter, empty) for record in block.records]
    return Block([*block.columns, *[gaps] * count], block.lines, records)


def _longer(record: str, delimiter: str, cells: Sequence[str]) -> str:
    """A line as it was typed, with more cells."""
    body = record.rstrip("\r\n")
    return delimiter.join([body, *cells]) + record[len(body) :]
