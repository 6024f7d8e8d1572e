"""Every format of circuit files, as data. A new format is one module and one entry in `FORMATS`."""

import os
from collections.abc import Callable
from importlib import import_module
from itertools import groupby
from typing import Any, Literal, NamedTuple

from pcli_formats import container
from pcli_formats.networks.record import NetworkRecord
from pcli_formats.record import ReadOptions, Record
from pcli_formats.streams import Path


class Restriction(NamedTuple):
    """What a format asks of a circuit, if it cannot hold every one.

    Its writer gets a decomposable circuit over x1, x2, … with the states 0, 1, …. That has no negative numbers and
    no dense groups, its leaves come first, and every unit but the last is normalised.
    """

    variables: Literal["categorical", "Boolean"]
    properties: tuple[str, ...] = ()  # beyond decomposability
    only_distributions: bool = False
    needs_vtree: bool = False  # the record brings one, and each product splits its variables as that does


class Companion(NamedTuple):
    """A second file, written beside the first."""

    suffix: str
    writer: str

    def write(self, record: Record) -> bytes:
        return _function(self.writer)(record)


class Format(NamedTuple):
    """Readers and writers are named as "module:function", so that only those in use are imported."""

    name: str
    description: str  # in the list of what pcli reads; a suffix stands for the files that have it
    reader: str  # gets the bytes of a format with a `magic`, and the text of any other
    magic: bytes = b""  # what a binary file starts with
    first_words: tuple[str, ...] = ()  # what a text starts with, below its comments
    writer: str | None = None
    suffixes: tuple[str, ...] = ()  # of the outputs that are written in this format
    companion: Companion | None = None
    restriction: Restriction | None = None

    def read(self, content: bytes | str, name: str, options: ReadOptions) -> Record | NetworkRecord:
        return _function(self.reader)(content, name, options)

    def write(self, record: Record) -> bytes:
        if self.writer is None:
            raise ValueError(f"the {self.name} format is only read")
        return _function(self.writer)(record)


FORMATS = (
    Format(
        name="h5",
        description="its own HDF5 files",
        reader="hdf5:read",
        magic=container.MAGIC,
        writer="hdf5:write",
        suffixes=(".h5", ".hdf5"),
    ),
    Format(
        name="pc",
        description="text that starts with 'circuit 1'",
        reader="text.reader:read",
        first_words=("circuit",),
        writer="text.writer:write",
        suffixes=(".pc",),
    ),
    Format(
        name="psdd",
        description=".psdd",
        reader="foreign.psdd:read",
        first_words=("psdd",),
        writer="foreign.psdd:write",
        suffixes=(".psdd",),
        companion=Companion(".vtree", "foreign.vtree:write_companion"),
        restriction=Restriction(
            variables="Boolean",
            properties=("structured_decomposable", "deterministic"),
            only_distributions=True,
            needs_vtree=True,
        ),
    ),
    Format(name="sdd", description=".sdd", reader="foreign.sdd:read", first_words=("sdd",)),
    Format(
        name="jpc",
        description=".jpc",
        reader="foreign.jpc:read",
        first_words=("jpc",),
        writer="foreign.jpc:write",
        suffixes=(".jpc",),
        restriction=Restriction(variables="categorical"),
    ),
    Format(
        name="circuit",
        description=".circuit",
        reader="foreign.regression:read",
        first_words=("Logistic", "Logisitic", "Regression"),  # most files of logistic circuits misspell it
    ),
    Format(name="uai", description=".uai", reader="networks.uai:read", first_words=("BAYES", "MARKOV")),
    Format(name="bif", description=".bif", reader="networks.bif:read", first_words=("network", "variable")),
    Format(name="cnf", description=".cnf", reader="networks.cnf:read", first_words=("p",)),
    Format(name="xgboost", description="XGBoost's JSON", reader="foreign.xgboost:read", first_words=("{",)),
)
WRITABLE = {format.name: format for format in FORMATS if format.writer}


def by_magic(data: bytes) -> Format | None:
    return next((format for format in FORMATS if format.magic and data.startswith(format.magic)), None)


def by_first_word(word: str) -> Format | None:
    return next((format for format in FORMATS if word in format.first_words), None)


def by_suffix(path: Path) -> Format | None:
    """The format that an output's name asks for. A final .gz only asks for compression."""
    _, suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))
    return next((format for format in FORMATS if suffix in format.suffixes), None)


def described() -> str:
    """All formats, as a list in a sentence. Neighbours that go by their suffixes share the word "files"."""
    phrases: list[str] = []
    descriptions = (format.description for format in FORMATS)
    for are_suffixes, run in groupby(descriptions, lambda description: description.startswith(".")):
        if are_suffixes:
            phrases.append(f"{_listed(list(run), ' and ')} files")
        else:
            phrases += run
    return _listed(phrases, ", and ")


def _listed(phrases: list[str], before_last: str) -> str:
    *others, last = phrases
    return ", ".join(others) + before_last + last if others else last


def _function(name: str) -> Callable[..., Any]:
    module, function = name.split(":")
    return getattr(import_module(f"pcli_formats.{module}"), function)
