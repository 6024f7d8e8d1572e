"""Circuits to and from the plain arrays that the formats read and write."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.rewrite import smoothed
from pcli.inference.properties import CHECKS, affordable
from pcli.io.variables import from_stored, to_stored
from pcli.leaves.leaves import Leaves
from pcli.runtime.errors import BadInput
from pcli_formats.record import Group, Record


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
