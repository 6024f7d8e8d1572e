"""Tables that are already arrays: .npy, HDF5 and Parquet files, and data in memory."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pcli_formats import container
from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.record import Array
from pcli_formats.tables.table import MAX_COLUMNS, Block, Cells, Table, numbered

BLOCK_CELLS = 1 << 18
NPY, PARQUET = b"\x93NUMPY", b"PAR1"


def cells_of(values: Any) -> Cells:
    """Numbers stay numbers. Anything else becomes text, with "" for None, nan and pandas's NA."""
    array = np.asarray(values)
    if array.dtype.kind in "iuf":
        return array.astype(float)
    if array.dtype.kind == "M":
        array = np.where(np.isnat(array), "", array.astype(str))
    items = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in array.tolist()]
    return [("" if item is None or repr(item) in ("nan", "<NA>", "NaT") else str(item)) for item in items]


def of_columns(names: Sequence[str] | None, columns: Sequence[Any], source: str, note: Callable[[str], None]) -> Table:
    if len({len(column) for column in columns}) != 1:
        raise FormatError(f"{source}: has no columns, or columns of different lengths.")
    if len(columns) > MAX_COLUMNS:
        raise TooLarge(f"{source}: has more columns than the limit of {MAX_COLUMNS:,}.")
    arrays, step = [np.asarray(column) for column in columns], max(1, BLOCK_CELLS // len(columns))
    starts = range(0, len(arrays[0]), step)
    blocks = (_block([array[start : start + step] for array in arrays], start) for start in starts)
    return Table(source, list(names or numbered(len(columns))), blocks, note, headed=names is not None)


def _block(columns: Sequence[Any], start: int) -> Block:
    return Block([cells_of(column) for column in columns], range(start + 1, start + 1 + len(columns[0])))


def of_array(array: Array, source: str, note: Callable[[str], None]) -> Table:
    if array.dtype.names:
        return of_columns(array.dtype.names, [array[name] for name in array.dtype.names], source, note)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise FormatError(
            f"{source}: a table has rows and columns of real numbers, and this array has the shape {array.shape}."
        )
    array = array.astype(np.uint8) if array.dtype == bool else array
    return of_columns(None, list(array.T if array.ndim == 2 else array[None]), source, note)


def read_npy(data: bytes, source: str, note: Callable[[str], None]) -> Table:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError) as error:
        raise FormatError(
            f"{source}: is a damaged .npy file, or holds a pickle, which is never loaded ({error})."
        ) from None
    return of_array(array, source, note)


def read_hdf5(data: bytes, source: str, key: str | None, limit: int, note: Callable[[str], None]) -> Table:
    import h5py

    try:
        with h5py.File(io.BytesIO(data), "r") as file:
            if "format" in file.attrs and "header" in file:
                raise FormatError(f"{source}: is a circuit, where a table was expected.")
            keys: list[str] = []
            file.visititems(lambda name, item: keys.append(name) if isinstance(item, h5py.Dataset) else None)
            if (key := key.strip("/") if key else keys[0] if len(keys) == 1 else None) not in keys:
                raise FormatError(
                    f"{source}: choose one of its arrays with --dataset: {', '.join(keys[:20]) or 'it has none'}."
                )
            return of_array(container.read_dataset(file, key, source, limit), source, note)
    except (OSError, RuntimeError, KeyError) as error:
        raise FormatError(f"{source}: the HDF5 file is damaged or truncated ({error}).") from None


def read_parquet(data: bytes, source: str, note: Callable[[str], None]) -> Table:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise FormatError(f"{source}: is a Parquet file, which needs pyarrow: pip install pyarrow") from None

    def blocks() -> Iterator[Block]:
        start = 0
        try:
            for batch in file.iter_batches(max(1, BLOCK_CELLS // len(names))):
                numeric = [pyarrow.types.is_integer(c.type) or pyarrow.types.is_floating(c.type) for c in batch.columns]
                values = [
                    c.to_numpy(False) if plain else np.fromiter(c.to_pylist(), object)
                    for c, plain in zip(batch.columns, numeric)
                ]
                yield _block(values, start)
                start += len(batch)
        except (OSError, pyarrow.ArrowException) as error:
            raise FormatError(f"{source}: the Parquet file is damaged ({error}).") from None

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
    except (OSError, pyarrow.ArrowException) as error:
        raise FormatError(f"{source}: the Parquet file is damaged ({error}).") from None
    names = ["" if name.startswith("__index_level_") else name for name in file.schema_arrow.names]
    return Table(source, names, blocks(), note)
