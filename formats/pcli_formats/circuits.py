"""Reads a circuit's or network's file in whichever format its content shows."""

import re
from typing import cast

from pcli_formats import container, hdf5, registry, streams
from pcli_formats.errors import FormatError
from pcli_formats.foreign import vtree
from pcli_formats.foreign.vtree import VtreeRecord
from pcli_formats.networks.record import NetworkRecord
from pcli_formats.record import ReadOptions, Record
from pcli_formats.streams import Path

# The first word or sign that is in no comment. Comments start with #, // or the word c, or stand between /* and */.
FIRST_WORD = re.compile(r"(?:\s+|(?:#|//|c(?![\w,;]))[^\r\n]*|/\*.*?\*/)*+(\w+|\S)", re.DOTALL)
# A UBJSON object whose first key has a length of 8 bytes or of 1, or the mark of the format before that.
XGBOOST_BINARY = re.compile(rb"\{(L\x00{7}|[iU])[\x01-\x1f](learner|version|Config|Model)|binf")
ZIP_HEAD = 256  # bytes: a zip archive's 30-byte header, and room for the name of its first member


def read(path: Path, options: ReadOptions) -> Record | NetworkRecord:
    name = streams.display_name(path)
    if container.lies_in_place(path, options.limit):  # which spares a copy of the file in memory
        with open(path, "rb") as file:
            return hdf5.read(file, name, options)
    return parse(streams.read_bytes(path, options.limit), name, options)


def read_any(path: Path, options: ReadOptions) -> Record | NetworkRecord | VtreeRecord:
    """As `read`, but the file may be a vtree too."""
    name = streams.display_name(path)
    content = _content_of(streams.read_bytes(path, options.limit), name)
    if isinstance(content, str) and _first_word(content, name)[1] == "vtree":
        return vtree.read(content, name)
    return _format_of(content, name).read(content, name, options)


def parse(data: bytes, name: str, options: ReadOptions) -> Record | NetworkRecord:
    """The circuit or network in a file's decompressed content. Messages call the file `name`."""
    content = _content_of(data, name)
    return _format_of(content, name).read(content, name, options)


def _content_of(data: bytes, name: str) -> bytes | str:
    """The bytes of a binary format that is read, or else the text."""
    if registry.by_magic(data) is not None:
        return data
    if _is_pickle(data):
        raise FormatError(
            f"{name}: is a Python pickle, as PyJuice and SPFlow write. Loading one runs code, so pcli never does. "
            "Export the circuit as text from the tool that made it."
        )
    if XGBOOST_BINARY.match(data):
        raise FormatError(
            f"{name}: is an XGBoost model in a binary form, such as UBJSON. Save it under a name that ends in .json: "
            'xgboost.Booster(model_file=...).save_model("model.json").'
        )
    return streams.decoded(data, name)


def _first_word(text: str, name: str) -> re.Match[str]:
    first = FIRST_WORD.match(text)
    if first is None:
        raise FormatError(f"{name}: is empty, where a circuit was expected.")
    return first


def _format_of(content: bytes | str, name: str) -> registry.Format:
    if isinstance(content, bytes):
        return cast(registry.Format, registry.by_magic(content))
    first = _first_word(content, name)
    word = first[1]
    format = registry.by_first_word(word)
    if format is None:
        line = content.count("\n", 0, first.start(1)) + 1
        hint = " A vtree goes with --vtree or --like." if word == "vtree" else ""
        raise FormatError(
            f"{name}:{line}: this is no circuit, or a damaged one. pcli reads {registry.described()}.{hint}"
        )
    return format


def _is_pickle(data: bytes) -> bool:
    """Binary pickles start with their protocol, text ones end with STOP after a call, and PyTorch zips them."""
    if re.match(rb"\x80[\x02-\x05]", data):
        return True
    if re.match(rb"[(c\]}]", data) and re.fullmatch(rb"[abstRe)\n]\.", data[-2:]):
        return not data.startswith((b"c ", b"c\t", b"c\r", b"c\n", b"circuit"))
    return data.startswith(streams.ZIP_MAGIC) and b".pkl" in data[:ZIP_HEAD]
