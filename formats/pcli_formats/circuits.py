"""Tells a circuit file's format from its content, and an output's from its name."""

import os
import re
from importlib import import_module

from pcli_formats import container, hdf5, streams
from pcli_formats.errors import FormatError
from pcli_formats.record import ReadOptions, Record
from pcli_formats.streams import Path

# By a file's first word. Most files of logistic circuits misspell it.
READERS = {
    "circuit": "text.reader",
    "psdd": "foreign.psdd",
    "jpc": "foreign.jpc",
    "sdd": "foreign.sdd",
    "{": "foreign.xgboost",
}
READERS |= dict.fromkeys(("Logistic", "Logisitic", "Regression"), "foreign.regression")
READERS |= dict.fromkeys(("BAYES", "MARKOV"), "foreign.uai")
SUFFIXES = ("h5", "pc", "psdd", "jpc")
FIRST_WORD = re.compile(r"^[ \t]*(?!c(?:\s|$)|#)(\w+|\S)", re.MULTILINE)


def read(path: Path, options: ReadOptions) -> Record:
    name, limit = streams.display_name(path), options.limit
    with streams.chunks(path) as pieces:
        data = streams.read_all(pieces, name, limit)
    if data.startswith(container.MAGIC):
        return hdf5.read(data, name, limit)
    _refuse_pickle(data, name)
    text = data.decode(streams.encoding_of(data, name)) if data else ""
    if not (first := FIRST_WORD.search(text.replace("\r", "\n") if "\n" not in text else text)):
        raise FormatError(f"{name}: is empty, where a circuit was expected.")
    if first[1] not in READERS:
        line = text.count("\n", 0, first.start()) + 1
        raise FormatError(
            f"{name}:{line}: this is no circuit, or a damaged one. pcli reads its own HDF5 files, text that starts "
            "with 'circuit 1', .psdd, .sdd, .jpc, .circuit and .uai files, and XGBoost's JSON."
            + " A vtree goes with --vtree."
            * (first[1] == "vtree")
        )
    record: Record = import_module(f"pcli_formats.{READERS[first[1]]}").read(text, name, options)
    return record


def _refuse_pickle(data: bytes, name: str) -> None:
    """Binary pickles start with their protocol, text ones end with STOP after a call, and PyTorch zips them."""
    if re.match(rb"\x80[\x02-\x05]", data) or (
        re.match(rb"[(c\]}]", data) and re.search(rb"[abstRe)\n]\.\Z", data[-2:])
    ):
        pickled = data[0] == 0x80 or not data.startswith((b"c ", b"circuit"))
    else:
        pickled = data.startswith(b"PK\x03\x04") and b".pkl" in data[:256]
    if pickled:
        raise FormatError(
            f"{name}: is a Python pickle, as PyJuice and SPFlow write. Loading one runs code, so pcli never does. "
            "Export the circuit as text from the tool that made it."
        )


def format_of(path: Path) -> str | None:
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1][1:]
    return "h5" if suffix == "hdf5" else suffix if suffix in SUFFIXES else None
