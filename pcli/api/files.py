"""Circuits to and from files, text and other libraries."""

import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, get_args

from pcli.api.arguments import (
    CircuitLike,
    Names,
    as_choice,
    as_circuit,
    as_list,
    as_mapping,
    as_names,
    as_path,
    as_text,
    as_whole,
    optional,
)
from pcli.circuit.circuit import Circuit
from pcli.io import circuits, saving
from pcli.io import examples as samples
from pcli.io.circuits import Categories, UaiOrder
from pcli.io.streams import Path
from pcli.io.text import from_text, to_text

__all__ = ["convert", "dumps", "examples", "from_sklearn", "load", "loads", "save"]

CategoriesLike: TypeAlias = Mapping[str, Iterable[object]] | Literal["codes"]


def load(
    path: Path,
    select: int | None = None,
    vtree: Path | None = None,
    uai_order: UaiOrder | None = None,
    categories: CategoriesLike | None = None,
) -> Circuit:
    """Read a circuit in any format, gzipped or not, from a path, a pipe or "-" for standard input.

    A network or a CNF is compiled when a job needs it, and as that job needs it.
    `select` takes one output of a model with several, and `vtree` is the path of an SDD's vtree. `uai_order` is the
    order of a `.uai` file's tables: "standard", "pgmpy" or "pyagrum". `categories` maps an XGBoost model's features to
    the labels of their codes 0, 1, …, or is "codes" if tables hold the codes themselves.
    """
    return circuits.load(
        as_path(path, "path"),
        optional(as_whole, select, "select"),
        optional(as_path, vtree, "vtree"),
        optional(as_choice, uai_order, "uai_order", choices=get_args(UaiOrder)),
        optional(_as_categories, categories, "categories"),
    )


def _as_categories(value: object, name: str) -> Categories:
    if isinstance(value, str) and value == "codes":
        return "codes"
    return {
        feature: list(map(str, as_list(labels, f"the {name} of {feature}", "a list of labels")))
        for feature, labels in as_mapping(value, name).items()
    }


def save(circuit: CircuitLike, path: Path, format: str | None = None) -> None:
    """Write a circuit in the format of the path's suffix, replacing the file atomically. "-" is standard output.

    `format` is "h5", "pc", "psdd" or "jpc", or "vtree" for its vtree alone. A `.psdd` file gets its `.vtree` beside it.
    """
    path = as_path(path, "path")
    saving.save(as_circuit(circuit, "circuit"), path, optional(as_text, format, "format"))


def convert(
    source: Path,
    target: Path,
    format: str | None = None,
    select: int | None = None,
    vtree: Path | None = None,
    uai_order: UaiOrder | None = None,
    categories: CategoriesLike | None = None,
) -> None:
    """Write the circuit of one file to another, in any of the formats. It is read as by `load`."""
    target = as_path(target, "target")
    save(load(as_path(source, "source"), select, vtree, uai_order, categories), target, format)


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
