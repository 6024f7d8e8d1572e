"""Checkpoint files: a circuit, a header and a list of arrays, in the checksummed container of circuit files."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io.circuits import from_record, read_options, to_bytes
from pcli.io.streams import Path, replacing, translated_errors
from pcli.runtime.errors import BadInput
from pcli.runtime.resources import max_memory
from pcli_formats import container, hdf5, streams

KIND = "pcli checkpoint"
VERSION = 1  # of the layout below: the datasets "circuit" and "arrays", each the bytes of a file


def write(path: Path, header: Mapping[str, Any], circuit: Circuit, arrays: Sequence[Array]) -> None:
    """The arrays may have any shapes."""
    blobs = {"circuit": to_bytes(circuit), "arrays": _packed(arrays)}
    datasets = {key: np.frombuffer(blob, np.uint8) for key, blob in blobs.items()}
    with replacing(path) as stream:
        stream.write(container.pack(KIND, VERSION, header, datasets))


def read(path: Path) -> tuple[dict[str, Any], Circuit, list[Array]]:
    """What `write` was given, with the arrays in their shapes."""
    name = streams.display_name(path)
    limit = max_memory()
    with translated_errors():
        header, datasets = container.unpack(streams.read_bytes(path, limit), name, KIND, VERSION, limit)
        if "checksums" not in header or set(datasets) != {"circuit", "arrays"}:
            raise BadInput(f"{name}: is not a whole checkpoint.")
        record = hdf5.read(datasets["circuit"].tobytes(), name, read_options()._replace(limit=limit))
    return header, from_record(record, name), _unpacked(datasets["arrays"].tobytes())


def _packed(arrays: Sequence[Array]) -> bytes:
    """Arrays of any shapes as .npy files in a row. A large network has thousands, and a dataset for each is slow."""
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array)
    return stream.getvalue()


def _unpacked(data: bytes) -> list[Array]:
    """The arrays of `_packed`, in their shapes."""
    stream = io.BytesIO(data)
    arrays = []
    while stream.tell() < len(data):
        arrays.append(np.load(stream, allow_pickle=False))
    return arrays
