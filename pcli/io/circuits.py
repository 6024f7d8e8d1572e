"""Circuits to and from files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.rewrite import smoothed
from pcli.inference.properties import CHECKS, verdict
from pcli.io import Path, translated_errors
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variable
from pcli.runtime.notes import note
from pcli.runtime.resources import max_edges, max_memory
from pcli_formats import circuits, hdf5, streams
from pcli_formats.record import Group, ReadOptions, Record

if TYPE_CHECKING:
    from pcli_formats.text.maps import Map

FORMATS = circuits.SUFFIXES
format_of = circuits.format_of


def load(path: Path, select: int | None = None, vtree: Path | None = None) -> Circuit:
    """Read a circuit in any format, gzipped or not, from a path, a pipe or "-" for standard input.

    `select` takes one output of a model with several, and `vtree` is the path of an SDD's vtree.
    """
    options = ReadOptions(
        max_memory() // 4,
        min(max_edges(), max_memory() // 400),
        note,
        select,
        None if vtree is None else os.fspath(vtree),
    )
    with translated_errors():
        record = circuits.read(path, options)
    return from_record(record, streams.display_name(path))


def from_sklearn(model: Any, names: Sequence[str] | None = None, select: int | None = None) -> Circuit:
    """A fitted scikit-learn tree, forest or diagonal `GaussianMixture`. `select` takes one class or output."""
    from pcli_formats.foreign import sklearn

    with translated_errors():
        return from_record(sklearn.convert(model, names, select), f"the {type(model).__name__}")


def parse_map(text: str) -> "Map":
    from pcli_formats.text import maps

    with translated_errors():
        return maps.parse(text)


def to_bytes(circuit: Circuit) -> bytes:
    """The content of the circuit's HDF5 file."""
    return hdf5.write(to_record(circuit))


def from_record(record: Record, source: str) -> Circuit:
    variables = tuple(Variable(*variable) for variable in record.variables)
    dense = {
        g.first: Dense(g.left[None], g.right[None], tuple(factor[None] for factor in g.factors)) for g in record.groups
    }
    weights = Signed(record.log_weights, record.negative_weights)
    builder = Builder(variables)
    units = builder.graph(
        Graph(record.kinds, np.zeros(len(record.kinds)), record.offsets, record.inputs, weights, dense),
        Leaves.from_arrays(variables, vars(record)),
    )
    # A stored "no" is found again when it matters, since a refusal needs its witness.
    known = {name: YES for name in CHECKS if record.properties.get(name) is True}
    labels = None if record.labels is None else np.array(record.labels, object)
    circuit = replace(builder.finish(units[-1], known, labels), source=source)
    return replace(circuit if known.get("smooth") else smoothed(circuit), provenance=record.provenance)


def to_record(circuit: Circuit) -> Record:
    graph = circuit.graph
    of_leaves: dict[str, Any] = circuit.leaves.compact().to_arrays()
    groups = [
        Group(start + g * layer.width, layer.left[g], layer.right[g], tuple(factor[g] for factor in layer.factors))
        for start, layer in graph.dense.items()
        for g in range(len(layer))
    ]
    return Record(
        variables=list(circuit.variables),
        kinds=graph.kinds,
        offsets=graph.offsets,
        inputs=graph.inputs,
        log_weights=graph.weights.log + 0.0,
        negative_weights=graph.weights.negative,
        **of_leaves,
        groups=groups,
        properties={name: verdict(circuit, name).holds for name in CHECKS},
        provenance=dict(circuit.provenance),
    )
