"""Reads tables from .npy, HDF5 and Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pcli_formats import container, streams
from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables import arrays
from pcli_formats.tables.table import Block, Request, Table

MAX_OFFERED = 20  # datasets in a message: a few lines


def read_npy(pieces: Iterator[bytes], request: Request) -> Table:
    data = streams.read_all(pieces, request.source, request.limit)
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError) as error:
        raise FormatError(
            f"{request.source}: is a damaged .npy file, or holds a pickle, which is never loaded ({error})."
        ) from None
    return arrays.of_array(array, request.source, request.note)


def read_hdf5(pieces: Iterator[bytes], request: Request) -> Table:
    import h5py

    source = request.source
    data = streams.read_all(pieces, source, request.limit)
    try:
        with h5py.File(io.BytesIO(data), "r") as file:
            if "format" in file.attrs and "header" in file:
                raise FormatError(f"{source}: is a circuit, where a table was expected.")
            array = container.read_dataset(file, _chosen_dataset(file, request), source, request.limit)
    except (OSError, RuntimeError, KeyError) as error:
        raise FormatError(f"{source}: the HDF5 file is damaged or truncated ({error}).") from None
    return arrays.of_array(array, source, request.note)


def _chosen_dataset(file: Any, request: Request) -> str:
    """The key that the options name, or else the only one."""
    import h5py

    keys: list[str] = []
    file.visititems(lambda key, item: keys.append(key) if isinstance(item, h5py.Dataset) else None)
    named = request.options.dataset
    if named and named.strip("/") in keys:
        return named.strip("/")
    if not named and len(keys) == 1:
        return keys[0]
    offered = ", ".join(keys[:MAX_OFFERED]) or "it has none"
    raise FormatError(f"{request.source}: choose one of its arrays with --dataset: {offered}.")


def read_parquet(pieces: Iterator[bytes], request: Request) -> Table:
    source = request.source
    data = streams.read_all(pieces, source, request.limit)
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise FormatError(f"{source}: is a Parquet file, which needs pyarrow: pip install pyarrow") from None
    with _naming_damage(source):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    # pandas stores an index without a name under a made-up one.
    names = ["" if name.startswith("__index_level_") else name for name in file.schema_arrow.names]
    return Table(source, names, _parquet_blocks(file, len(names), source), request.note)


def _parquet_blocks(file: Any, columns: int, source: str) -> Iterator[Block]:
    rows_before = 0
    with _naming_damage(source):
        for batch in file.iter_batches(arrays.rows_per_block(columns)):
            yield arrays.block_of([_parquet_values(column) for column in batch.columns], rows_before)
            rows_before += len(batch)


def _parquet_values(column: Any) -> Array:
    """Numbers or Python objects, as (rows,)."""
    from pyarrow import types

    if types.is_integer(column.type) or types.is_floating(column.type):
        return column.to_numpy(zero_copy_only=False)
    return np.fromiter(column.to_pylist(), object)


@contextmanager
def _naming_damage(source: str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        raise FormatError(f"{source}: the Parquet file is damaged ({error}).") from None
