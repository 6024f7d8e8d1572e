"""Reads tables from .npy and Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pcli_formats import streams
from pcli_formats.errors import FormatError
from pcli_formats.tables import arrays
from pcli_formats.tables.table import Block, Cells, Moments, Request, Table


def read_npy(pieces: Iterator[bytes], request: Request) -> Table:
    data = streams.read_all(pieces, request.source, request.limit)
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError) as error:
        raise FormatError(
            f"{request.source}: is a damaged .npy file, or holds a pickle, which is never loaded ({error})."
        ) from None
    return arrays.of_array(array, request.source, request.note)


def read_parquet(pieces: Iterator[bytes], request: Request) -> Table:
    source = request.source
    data = streams.read_all(pieces, source, request.limit)
    try:
        import pyarrow
        import pyarrow.parquet
    except MemoryError:
        raise
    except Exception as error:  # a library that does not suit its numpy can raise anything
        fault = f"is installed but fails to load: {type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and error.name == "pyarrow":
            fault = "is not installed: pip install pyarrow"
        raise FormatError(f"{source}: is a Parquet file and needs pyarrow, which {fault}") from error
    with _naming_damage(source):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    # pandas stores an index without a name under a made-up one.
    names = ["" if name.startswith("__index_level_") else name for name in file.schema_arrow.names]
    return Table(source, names, _parquet_blocks(file, len(names), source), request.note)


def _parquet_blocks(file: Any, columns: int, source: str) -> Iterator[Block]:
    first = 1
    with _naming_damage(source):
        for batch in file.iter_batches(arrays.rows_per_block(columns)):
            named = zip(batch.schema.names, batch.columns)
            cells = [_parquet_cells(column, f"{source}: column {name!r}") for name, column in named]
            yield Block(cells, range(first, first + len(batch)))
            first += len(batch)


def _parquet_cells(column: Any, place: str) -> Cells:
    import pyarrow

    if pyarrow.types.is_integer(column.type) or pyarrow.types.is_floating(column.type):
        return arrays.cells_of(arrays.array_of(column))
    try:
        if pyarrow.types.is_time64(column.type):
            column = column.cast(pyarrow.time64("us"))  # raises where `to_pylist` would drop digits
        items = column.to_pylist()
    except (ValueError, OverflowError):  # Python's times have no nanoseconds, and end in the year 9999
        return _spelt_by_arrow(column, place)
    return arrays.cells_of(np.fromiter(items, object))


def _spelt_by_arrow(column: Any, place: str) -> Cells:
    import pyarrow

    try:
        return Moments(column.cast(pyarrow.string()).fill_null("").to_pylist())
    except pyarrow.ArrowException as error:
        raise FormatError(f"{place}, of the type {column.type}, cannot be read ({error}).") from None


@contextmanager
def _naming_damage(source: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        raise FormatError(f"{source}: the Parquet file is damaged ({error}).") from None
