"""Named arrays and a JSON header in one HDF5 file, written so that any damage is noticed."""

import io
import json
import math
import os
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.record import Array
from pcli_formats.streams import Path

MAGIC = b"\x89HDF\r\n\x1a\n"
CHUNK_BYTES = 1 << 22  # a filter copies a chunk at a time; smaller chunks take less memory and more calls


def pack(kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    """A file's content, for arrays of any shape. Memory serves pipes, and takes no lock on a shared file system."""
    import h5py

    checksums = {key: _checksum(array) for key, array in arrays.items()}
    text = json.dumps({**header, "checksums": checksums}, ensure_ascii=False).encode(errors="surrogatepass")
    buffer = io.BytesIO()
    # This version of the library checksums its own structures.
    with h5py.File(buffer, "w", libver=("v110", "v110"), track_times=False) as file:
        file.attrs["format"] = np.bytes_(kind)
        file.attrs["version"] = version
        for key, array in {"header": np.frombuffer(text, np.uint8), **arrays}.items():
            file.create_dataset(key, data=array, track_times=False, **_filters(array))
    return buffer.getvalue()


def _filters(array: Array) -> dict[str, Any]:
    """The two filters that guard the data of an array (rows, …). HDF5 takes none for an empty one."""
    if not array.size:
        return {}
    row_bytes = array[:1].nbytes
    rows = max(1, min(len(array), CHUNK_BYTES // row_bytes))
    return {"chunks": (rows, *array.shape[1:]), "fletcher32": True, "compression": "gzip", "compression_opts": 0}


def lies_in_place(path: Path, limit: int) -> bool:
    """Whether it is an HDF5 file of at most `limit` bytes that can be read as it lies: no pipe, and not compressed."""
    if path == "-" or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(MAGIC)) == MAGIC and os.path.getsize(path) <= limit
    except OSError:
        return False  # reading it as a stream says what is wrong


def unpack(
    data: bytes | BinaryIO, name: str, kind: str, newest: int, limit: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and the arrays in the shapes that they were stored in. Together they may take `limit` bytes."""
    import h5py

    stream = io.BytesIO(data) if isinstance(data, bytes) else data
    if not MAGIC.startswith(stream.read(len(MAGIC))):
        raise FormatError(f"{name}: is no {kind}.")
    key = "/"  # what is being read, for the message
    try:
        with h5py.File(stream, "r") as file:
            _check_attributes(file.attrs, name, kind, newest)
            arrays = {}
            for key in file:
                arrays[key] = _read_numbers(file, key, name, limit)
                limit -= arrays[key].nbytes
        key = "header"
        header = dict(json.loads(arrays.pop(key).tobytes().decode(errors="surrogatepass")))
        checksums = dict(header.get("checksums", {}))
    except (FormatError, MemoryError):
        raise
    except Exception as error:  # h5py maps the library's errors to half a dozen kinds
        raise FormatError(f"{name}: {key}: the HDF5 file is damaged or truncated ({error}).") from None
    if "checksums" in header:
        for key in [*arrays, *(checksums.keys() - arrays.keys())]:
            if key not in arrays or checksums.get(key) != _checksum(arrays[key]):
                raise FormatError(f"{name}: {key}: does not match its checksum, so the file was damaged or edited.")
    return header, arrays


def _check_attributes(attributes: Mapping[str, Any], name: str, kind: str, newest: int) -> None:
    if attributes.get("format") != kind.encode():
        raise FormatError(f"{name}: is an HDF5 file, but its attribute 'format' does not say '{kind}'.")
    version = int(attributes["version"])
    if not 1 <= version <= newest:
        raise FormatError(f"{name}: has format version {version}, and this pcli reads up to {newest}. Upgrade pcli.")


def _read_numbers(file: Any, key: str, name: str, limit: int) -> Array:
    """An array of any shape."""
    dataset = plain_dataset(file, key, name, limit)
    if dataset.dtype.kind not in "biuf" or not dataset.ndim:
        raise FormatError(f"{name}: {key}: is not an array of numbers.")
    if not is_written(dataset):
        raise FormatError(f"{name}: {key}: was never written, or only in part.")
    return dataset[()]


def plain_dataset(file: Any, key: str, name: str, limit: int) -> Any:
    """A dataset that lies in this very file. Links and virtual datasets would read others, or give zeros."""
    import h5py

    is_link = not isinstance(file.get(key, getlink=True), h5py.HardLink)
    dataset = None if is_link else file[key]
    if dataset is None or not isinstance(dataset, h5py.Dataset):
        raise FormatError(f"{name}: {key}: is a link or a group, where a plain dataset is needed.")
    if dataset.is_virtual or dataset.external:
        raise FormatError(f"{name}: {key}: keeps its data in external or virtual storage, which is not read.")
    if dataset.nbytes > limit:
        raise TooLarge(f"{name}: {key}: is over the limit on memory. Raise --max-memory.")
    return dataset


def is_written(dataset: Any) -> bool:
    """Whether all of a dataset has its place in the file. HDF5 reads the rest as the fill value, without a word."""
    if not dataset.size:
        return True
    if dataset.chunks is None:
        return dataset.id.get_storage_size() > 0
    chunks = math.prod(math.ceil(size / chunk) for size, chunk in zip(dataset.shape, dataset.chunks))
    return dataset.id.get_num_chunks() >= chunks


def _checksum(array: Array) -> int:
    """The CRC-32 of the bytes of an array of any shape."""
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
