"""Reads a circuit file in whichever format its content shows."""

import re

from pcli_formats import registry, streams
from pcli_formats.errors import FormatError
from pcli_formats.record import ReadOptions, Record
from pcli_formats.streams import Path

# The first word or sign on a line that is no comment. Comments start with # or with the word c.
FIRST_WORD = re.compile(r"^[ \t]*(?!c(?:\s|$)|#)(\w+|\S)", re.MULTILINE)
# A UBJSON object whose first key has a length of 8 bytes or of 1, or the mark of the format before that.
XGBOOST_BINARY = re.compile(rb"\{(L\x00{7}|[iU])[\x01-\x1f](learner|version|Config|Model)|binf")
ZIP_HEAD = 256  # bytes: a zip archive's 30-byte header, and room for the name of its first member


def read(path: Path, options: ReadOptions) -> Record:
    return parse(streams.read_bytes(path, options.limit), streams.display_name(path), options)


def parse(data: bytes, name: str, options: ReadOptions) -> Record:
    """The circuit in a file's decompressed content. Messages call the file `name`."""
    binary = registry.by_magic(data)
    if binary is not None:
        return binary.read(data, name, options)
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
    text = data.decode(streams.encoding_of(data, name)) if data else ""
    return _format_of(text, name).read(text, name, options)


def _format_of(text: str, name: str) -> registry.Format:
    first = FIRST_WORD.search(text if "\n" in text else text.replace("\r", "\n"))
    if first is None:
        raise FormatError(f"{name}: is empty, where a circuit was expected.")
    word = first[1]
    format = registry.by_first_word(word)
    if format is None:
        line = text.count("\n", 0, first.start()) + 1
        hint = " A vtree goes with --vtree." if word == "vtree" else ""
        raise FormatError(
            f"{name}:{line}: this is no circuit, or a damaged one. pcli reads {registry.described()}.{hint}"
        )
    return format


def _is_pickle(data: bytes) -> bool:
    """Binary pickles start with their protocol, text ones end with STOP after a call, and PyTorch zips them."""
    if re.match(rb"\x80[\x02-\x05]", data):
        return True
    if re.match(rb"[(c\]}]", data) and re.fullmatch(rb"[abstRe)\n]\.", data[-2:]):
        return not data.startswith((b"c ", b"circuit"))
    return data.startswith(streams.ZIP_MAGIC) and b".pkl" in data[:ZIP_HEAD]
