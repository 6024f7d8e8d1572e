"""Circuits to and from files, text and other libraries."""

import pathlib
from typing import Any

from pcli.api.arguments import CircuitLike, Names, as_circuit, as_names, as_path, as_text, as_whole, optional
from pcli.circuit.circuit import Circuit
from pcli.io import circuits, saving
from pcli.io import examples as samples
from pcli.io.streams import Path
from pcli.io.text import from_text, to_text

__all__ = ["convert", "dumps", "examples", "from_sklearn", "load", "loads", "save"]


def load(path: Path, select: int | None = None, vtree: Path | None = None) -> Circuit:
    """Read a circuit in any format, gzipped or not, from a path, a pipe or "-" for standard input.

    `select` takes one output of a model with several, and `vtree` is the path of an SDD's vtree.
    """
    return circuits.load(as_path(path, "path"), optional(as_whole, select, "select"), optional(as_path, vtree, "vtree"))


def save(circuit: CircuitLike, path: Path, format: str | None = None) -> None:
    """Write a circuit in the format of the path's suffix, replacing the file atomically. "-" is standard output.

    `format` is "h5", "pc", "psdd" or "jpc". A `.psdd` file gets its `.vtree` beside it.
    """
    path = as_path(path, "path")
    saving.save(as_circuit(circuit, "circuit"), path, optional(as_text, format, "format"))


def convert(
    source: Path, target: Path, format: str | None = None, select: int | None = None, vtree: Path | None = None
) -> None:
    """Write the circuit of one file to another, in any of the formats."""
    target = as_path(target, "target")
    save(load(as_path(source, "source"), select, vtree), target, format)


def loads(text: str) -> Circuit:
    """The circuit that a string holds in the text format."""
    return from_text(as_text(text, "text"))


def dumps(circuit: CircuitLike) -> str:
    """A circuit in the text format, as a `.pc` file holds it."""
    return to_text(as_circuit(circuit, "circuit"))


def from_sklearn(model: Any, names: Names | None = None, select: int | None = None) -> Circuit:
    """A fitted scikit-learn tree, forest or diagonal `GaussianMixture`. `select` takes one class or output."""
    if isinstance(names, str) and getattr(model, "n_features_in_", 1) > 1:
        names = list(names)  # a letter for each feature
    return circuits.from_sklearn(model, optional(as_names, names, "names"), optional(as_whole, select, "select"))


def examples(folder: Path | None = None) -> pathlib.Path:
    """The folder that holds the samples. Given a folder, they are first copied there; files that it has are kept."""
    return samples.examples(optional(as_path, folder, "folder"))
