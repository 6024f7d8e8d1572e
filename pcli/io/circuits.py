"""Circuits to and from files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.rewrite import smoothed
from pcli.inference.properties import CHECKS, affordable
from pcli.io.streams import Path, translated_errors
from pcli.io.variables import from_stored, to_stored
from pcli.leaves.leaves import Leaves
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import max_edges, max_memory
from pcli_formats import circuits, hdf5, registry, streams
from pcli_formats.record import Categories as Categories
from pcli_formats.record import Group, ReadOptions, Record
from pcli_formats.record import UaiOrder as UaiOrder

if TYPE_CHECKING:
    from pcli_formats.text.maps import Map

FORMATS = tuple(registry.WRITABLE)  # the names of those that can be written
# Two judgements of what reading costs in memory, which keep it within --max-memory.
COPIES_OF_A_FILE = 4  # its pieces, its bytes, its text and its lines
BYTES_PER_COMPILED_EDGE = 400  # a network's edges pass through lists of Python numbers, and then through the builder


def format_of(path: Path) -> str | None:
    """The name of the format that an output's suffix asks for."""
    format = registry.by_suffix(path)
    return None if format is None else format.name


def read_options() -> ReadOptions:
    """What a reader may use under the present limits."""
    return ReadOptions(
        limit=max_memory() // COPIES_OF_A_FILE,
        max_edges=max_edges(),
        edges_in_memory=max_memory() // BYTES_PER_COMPILED_EDGE,
        note=note,
    )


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
    vtree = None if vtree is None else os.fspath(vtree)
    options = read_options()._replace(select=select, vtree=vtree, uai_order=uai_order, categories=categories)
    with translated_errors():
        record = circuits.read(path, options)
    return from_record(record, streams.display_name(path))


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


def from_record(record: Record, source: str) -> Circuit:
    """The circuit in a record, smoothed. Messages call it `source`."""
    variables = tuple(map(from_stored, record.variables))
    builder = Builder(variables)
    units = builder.graph(_graph_of(record), Leaves.from_arrays(variables, record.arrays))
    # A stored "no" is found again when it matters, since a refusal needs its witness.
    known = {name: YES for name in CHECKS if record.properties.get(name) is True}
    labels = None if record.labels is None else np.array(record.labels, object)
    circuit = replace(builder.finish(units[-1], known, labels), source=source)
    if "smooth" not in known:
        circuit = smoothed(circuit)
    return replace(circuit, provenance=record.provenance)


def _graph_of(record: Record) -> Graph:
    dense = {group.first: _layer_of(group) for group in record.groups}
    weights = Signed(record.log_weights, record.negative_weights)
    depths = np.zeros(len(record.kinds))  # the builder finds them
    return Graph(record.kinds, depths, record.offsets, record.inputs, weights, dense)


def _layer_of(group: Group) -> Dense:
    """A dense layer that stacks just this group."""
    return Dense(group.left[None], group.right[None], tuple(factor[None] for factor in group.factors))


def to_record(circuit: Circuit) -> Record:
    variables = to_stored(circuit.variables)
    for variable in variables:
        if variable.fault():  # a reader would refuse the file
            raise BadInput(f"{circuit.source} cannot be written: {variable.name}: {variable.fault()}.")
    graph = circuit.graph
    of_leaves: dict[str, Any] = circuit.leaves.compact().to_arrays()
    return Record(
        variables=variables,
        kinds=graph.kinds,
        offsets=graph.offsets,
        inputs=graph.inputs,
        log_weights=graph.weights.log + 0.0,  # turns -0.0 into 0.0, so that equal circuits have the same bytes
        negative_weights=graph.weights.negative,
        **of_leaves,
        groups=list(_groups_of(graph)),
        properties={name: found.holds for name, found in affordable(circuit).items()},
        provenance=dict(circuit.provenance),
    )


def _groups_of(graph: Graph) -> Iterator[Group]:
    for start, layer in graph.dense.items():
        for at in range(len(layer)):
            factors = tuple(factor[at] for factor in layer.factors)
            yield Group(start + at * layer.width, layer.left[at], layer.right[at], factors)
