"""Reads a table from one dataset of an HDF5 file: an array, or records with named fields."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from pcli_formats import container, streams
from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables import arrays
from pcli_formats.tables.table import Request, Table

MAX_OFFERED = 20  # datasets in a message: a few lines


def read(pieces: Iterator[bytes], request: Request) -> Table:
    import h5py

    source = request.source
    data = streams.read_all(pieces, source, request.limit)
    try:
        with h5py.File(io.BytesIO(data), "r") as file:
            if "format" in file.attrs and "header" in file:
                raise FormatError(f"{source}: is a circuit, where a table was expected.")
            key = _chosen_dataset(file, request)
            dataset = container.plain_dataset(file, key, source, request.limit)
            array = _contents(dataset, f"{source}: {key}", request)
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


def _contents(dataset: Any, place: str, request: Request) -> Array:
    """The dataset as numbers of any shape, or as records (rows,) of numbers and text."""
    if not dataset.ndim or not (dataset.dtype.names or dataset.dtype.kind in "biuf"):
        raise FormatError(f"{place}: is not an array of numbers or of records.")
    if not container.is_written(dataset):
        _accept_fill_value(dataset, place, request)
    array = dataset[()]
    if not array.dtype.names:
        return array
    fields = {name: _field(array[name], f"{place}: column {name!r}", request) for name in array.dtype.names}
    layout = [(name, field.dtype, field.shape[array.ndim :]) for name, field in fields.items()]
    records = np.empty(array.shape, layout)
    for name, field in fields.items():
        records[name] = field
    return records


def _accept_fill_value(dataset: Any, place: str, request: Request) -> None:
    """What was never written reads as the fill value. That is data only if the file's maker chose it."""
    from h5py import h5d

    is_chosen = dataset.id.get_create_plist().fill_value_defined() == h5d.FILL_VALUE_USER_DEFINED
    if not is_chosen or dataset.dtype.names or not dataset.id.get_storage_size():
        raise FormatError(
            f"{place}: was never written, or only in part, and the rest would read as zeros. "
            "Write it in full, or resize it to the rows that it has."
        )
    if not np.isnan(dataset.fillvalue):
        request.note(
            f"{place}: the part that was never written reads as its fill value {dataset.fillvalue}; "
            "--missing makes that a gap"
        )


def _field(values: Array, place: str, request: Request) -> Array:
    """A field's values in their shape, with text for bytes."""
    import h5py

    if h5py.check_string_dtype(values.dtype) is None:
        if values.dtype.kind in "cO":
            raise FormatError(f"{place} holds neither real numbers nor text.")
        return values
    encoding = request.options.encoding or "utf-8"
    try:
        texts = [item.decode(encoding) for item in values.ravel().tolist()]
    except (UnicodeError, LookupError):
        raise FormatError(f"{place} cannot be read as {encoding}. Name its --encoding.") from None
    return np.array(texts, object).reshape(values.shape)
