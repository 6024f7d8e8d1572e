"""Checkpoint files: a circuit, a header and a list of arrays, in the checksummed container of circuit files."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io import Path, replacing, translated_errors
from pcli.io.circuits import from_record, to_bytes
from pcli.runtime.errors import BadInput
from pcli.runtime.resources import max_memory
from pcli_formats import container, hdf5, streams

KIND, VERSION = "pcli checkpoint", 1


def write(path: Path, header: Mapping[str, Any], circuit: Circuit, arrays: Sequence[Array]) -> None:
    packed = io.BytesIO()  # a large network has thousands of arrays, and a dataset for each would be slow
    for array in arrays:
        np.save(packed, array)
    blobs = {"circuit": to_bytes(circuit), "arrays": packed.getvalue()}
    with replacing(path) as stream:
        stream.write(
            container.pack(KIND, VERSION, header, {key: np.frombuffer(blob, np.uint8) for key, blob in blobs.items()})
        )


def read(path: Path) -> tuple[dict[str, Any], Circuit, list[Array]]:
    name = streams.display_name(path)
    with translated_errors():
        with streams.chunks(path) as pieces:
            header, blobs = container.unpack(
                streams.read_all(pieces, name, max_memory()), name, KIND, VERSION, max_memory()
            )
        if "checksums" not in header or set(blobs) != {"circuit", "arrays"}:
            raise BadInput(f"{name}: is not a whole checkpoint.")
        circuit = from_record(hdf5.read(blobs["circuit"].tobytes(), name, max_memory()), name)
    packed, arrays = io.BytesIO(blobs["arrays"].tobytes()), []
    while packed.tell() < len(blobs["arrays"]):
        arrays.append(np.load(packed, allow_pickle=False))
    return header, circuit, arrays
