"""Tables that are already arrays in memory."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import Any

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables.numbers import LONG
from pcli_formats.tables.table import Block, Cells, Integers, Moments, Table, check_width, numbered

BLOCK_CELLS = 1 << 18  # 2 MiB of float64: Python's cost for each block is small, and so is the copy
_GAPS = ("None", "nan", "<NA>", "NaT", "masked")  # by their `repr`, which spares importing pandas


def array_of(values: Any) -> Array:
    """A column (rows,) of any library as numpy's, with its mask and with all the digits of its integers."""
    if isinstance(values, np.ma.MaskedArray):
        return values
    array = np.asarray(values)
    if isinstance(values, np.ndarray) or array.dtype.kind != "f" or not _has_long_numbers(array):
        return array
    # Data frames and Arrow hand integers with gaps to numpy as floats.
    gaps = np.isnan(array)
    items = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    filled = [0 if gap else item for item, gap in zip(items, gaps.tolist())]
    if not all(isinstance(item, int | np.integer) for item in filled):
        return array
    return np.ma.array(list(map(int, filled)), np.int64 if min(filled) < 0 else np.uint64, mask=gaps)


def _has_long_numbers(array: Array) -> bool:
    return bool((np.abs(array.astype(float)) >= LONG).any())


def cells_of(column: Array) -> Cells:
    """Numbers (rows,) stay numbers, if float64 holds them. Anything else becomes text. What is masked is a gap."""
    kind = column.dtype.kind
    fits = kind == "f" or (kind in "iu" and column.itemsize < 8)
    if fits and not isinstance(column, np.ma.MaskedArray):  # the usual column takes one pass
        return column.astype(float)
    array = np.ma.getdata(column)
    masked = np.ma.getmaskarray(column)
    if fits or (kind in "iu" and not _has_long_numbers(array[~masked])):
        return np.where(masked, np.nan, array.astype(float))
    if kind == "M":  # dates
        return Moments(np.where(masked | np.isnat(array), "", array.astype(str)).tolist())
    items = column.tolist()  # with None for what is masked
    texts = list(map(_text, items))
    if kind in "iu":
        return Integers(texts)
    first = next((item for item, text in zip(items, texts) if text), None)
    return Moments(texts) if isinstance(first, date) else texts


def _text(item: object) -> str:
    if type(item) is str or item is None:  # nearly every cell
        return item or ""
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return "" if is_gap(item) else str(item)


def is_gap(item: object) -> bool:
    if isinstance(item, float | np.floating | np.datetime64):
        return bool(item != item)
    return repr(item) in _GAPS


def rows_per_block(columns: int) -> int:
    return max(1, BLOCK_CELLS // columns)


def of_columns(names: Sequence[str] | None, columns: Sequence[Any], source: str, note: Callable[[str], None]) -> Table:
    if len({len(column) for column in columns}) != 1:
        raise FormatError(f"{source}: has no columns, or columns of different lengths.")
    check_width(len(columns), source)
    blocks = _blocks([array_of(column) for column in columns])
    return Table(source, list(names or numbered(len(columns))), blocks, note, headed=names is not None)


def _blocks(columns: Sequence[Array]) -> Iterator[Block]:
    """Each column is (rows,)."""
    step = rows_per_block(len(columns))
    for start in range(0, len(columns[0]), step):
        cells = [cells_of(column[start : start + step]) for column in columns]
        yield Block(cells, range(start + 1, start + 1 + len(cells[0])))


def of_array(array: Array, source: str, note: Callable[[str], None]) -> Table:
    """The table in an array (rows, columns), in one column (rows,), or in records with named fields."""
    if array.dtype.names:
        _require_flat_records(array, source)
        return of_columns(array.dtype.names, [array[name] for name in array.dtype.names], source, note)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise FormatError(
            f"{source}: a table has rows and columns of real numbers, and this array has the shape {array.shape}."
        )
    if array.dtype == bool:
        array = array.astype(np.uint8)
    columns = list(array.T) if array.ndim == 2 else [array]
    return of_columns(None, columns, source, note)


def _require_flat_records(array: Array, source: str) -> None:
    if array.ndim != 1:
        raise FormatError(f"{source}: a table has one record for each row, and this array has the shape {array.shape}.")
    for name in array.dtype.names or ():
        if array.dtype[name].shape or array.dtype[name].names:
            raise FormatError(f"{source}: column {name!r} holds several values in each row. Give each its own field.")
