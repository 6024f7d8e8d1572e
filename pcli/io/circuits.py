"""Circuits to and from files."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import NamedVtree
from pcli.io.networks import from_network
from pcli.io.records import from_record as from_record
from pcli.io.records import to_record as to_record
from pcli.io.streams import Path, translated_errors
from pcli.runtime.notes import note
from pcli.runtime.resources import max_memory
from pcli_formats import circuits, hdf5, registry, streams
from pcli_formats.networks.record import NetworkRecord
from pcli_formats.record import Categories as Categories
from pcli_formats.record import ReadOptions, Record
from pcli_formats.record import UaiOrder as UaiOrder

if TYPE_CHECKING:
    from pcli_formats.text.maps import Map

VTREE = "vtree"  # not of a circuit, but of its vtree alone
FORMATS = (*registry.WRITABLE, VTREE)  # the names of those that can be written
# A judgement of what reading costs in memory, which keeps it within --max-memory.
COPIES_OF_A_FILE = 4  # its pieces, its bytes, its text and its lines


def format_of(path: Path) -> str | None:
    """The name of the format that an output's suffix asks for."""
    if os.fspath(path).lower().removesuffix(".gz").endswith(f".{VTREE}"):
        return VTREE
    format = registry.by_suffix(path)
    return None if format is None else format.name


def read_options() -> ReadOptions:
    """What a reader may use under the present limits."""
    return ReadOptions(limit=max_memory() // COPIES_OF_A_FILE, note=note)


def load(
    path: Path,
    select: int | None = None,
    vtree: Path | None = None,
    uai_order: UaiOrder | None = None,
    categories: Categories | None = None,
) -> Circuit:
    """Read a circuit in any format, gzipped or not, from a path, a pipe or "-" for standard input.

    `vtree` is the path of an SDD's vtree. `ReadOptions` explains the other arguments.
    """
    with translated_errors():
        record = circuits.read(path, _options(select, vtree, uai_order, categories))
    return _circuit_of(record, streams.display_name(path))


def load_like(path: Path, **options: Any) -> Circuit | NamedVtree:
    """`load`, but the file may be a vtree too."""
    with translated_errors():
        record = circuits.read_any(path, _options(**options))
    if isinstance(record, Record | NetworkRecord):
        return _circuit_of(record, streams.display_name(path))
    return NamedVtree(tuple(record.names), record.joins)


def load_evidence(path: Path) -> Sequence[tuple[int, int, str]]:
    """The observations of a UAI `.evid` file."""
    from pcli_formats.networks import evidence

    with translated_errors():
        return evidence.read(path, read_options())


def _options(
    select: int | None = None,
    vtree: Path | None = None,
    uai_order: UaiOrder | None = None,
    categories: Categories | None = None,
) -> ReadOptions:
    vtree = None if vtree is None else os.fspath(vtree)
    return read_options()._replace(select=select, vtree=vtree, uai_order=uai_order, categories=categories)


def _circuit_of(record: Record | NetworkRecord, source: str) -> Circuit:
    return from_record(record, source) if isinstance(record, Record) else from_network(record, source)


def from_sklearn(model: Any, names: Sequence[str] | None = None, select: int | None = None) -> Circuit:
    """A fitted scikit-learn tree, forest or diagonal `GaussianMixture`. `select` takes one class or output."""
    from pcli_formats.foreign import sklearn

    with translated_errors():
        return from_record(sklearn.convert(model, names, select), f"the {type(model).__name__}")


def parse_map(text: str) -> "Map":
    """A change of variables as `pcli transform` takes it."""
    from pcli_formats.text import maps

    with translated_errors():
        return maps.parse(text)


def to_bytes(circuit: Circuit) -> bytes:
    """The content of the circuit's HDF5 file."""
    return hdf5.write(to_record(circuit))
