"""Tables that are already arrays in memory."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables.table import Block, Cells, Moments, Table, check_width, numbered

BLOCK_CELLS = 1 << 18  # 2 MiB of float64: Python's cost for each block is small, and so is the copy


def cells_of(values: Any) -> Cells:
    """Numbers stay numbers. Anything else becomes text."""
    array = np.asarray(values)
    if array.dtype.kind in "iuf":
        return array.astype(float)
    if array.dtype.kind == "M":  # dates
        return Moments(np.where(np.isnat(array), "", array.astype(str)).tolist())
    items = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.tolist()]
    gaps = ("nan", "<NA>", "NaT")  # by their spelling, which spares importing pandas
    texts = ["" if item is None or repr(item) in gaps else str(item) for item in items]
    first = next((item for item, text in zip(items, texts) if text), None)
    return Moments(texts) if isinstance(first, date) else texts


def rows_per_block(columns: int) -> int:
    return max(1, BLOCK_CELLS // columns)


def block_of(columns: Sequence[Any], rows_before: int) -> Block:
    first = rows_before + 1
    return Block([cells_of(column) for column in columns], range(first, first + len(columns[0])))


def of_columns(names: Sequence[str] | None, columns: Sequence[Any], source: str, note: Callable[[str], None]) -> Table:
    if len({len(column) for column in columns}) != 1:
        raise FormatError(f"{source}: has no columns, or columns of different lengths.")
    check_width(len(columns), source)
    blocks = _blocks([np.asarray(column) for column in columns])
    return Table(source, list(names or numbered(len(columns))), blocks, note, headed=names is not None)


def _blocks(columns: Sequence[Array]) -> Iterator[Block]:
    """Each column is (rows,)."""
    step = rows_per_block(len(columns))
    for start in range(0, len(columns[0]), step):
        yield block_of([column[start : start + step] for column in columns], start)


def of_array(array: Array, source: str, note: Callable[[str], None]) -> Table:
    """The table in an array (rows, columns), in one column (rows,), or in records with named fields."""
    if array.dtype.names:
        return of_columns(array.dtype.names, [array[name] for name in array.dtype.names], source, note)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise FormatError(
            f"{source}: a table has rows and columns of real numbers, and this array has the shape {array.shape}."
        )
    if array.dtype == bool:
        array = array.astype(np.uint8)
    columns = list(array.T) if array.ndim == 2 else [array]
    return of_columns(None, columns, source, note)
