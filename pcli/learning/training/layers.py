"""Cuts a circuit's layers into ones that fit the cache, and gives each its part and its inputs on a device."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.devices import Device
from pcli.backends.training import Inputs
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer
from pcli.learning.training.parts import DenseWeights, Part, Placement, Simplices


class Wiring(NamedTuple):
    """What training keeps beside a layer."""

    part: Part
    inputs: tuple[Inputs, ...]  # one for a sparse layer; the left and the right ones of a dense layer


def wired_layers(graph: Graph, placement: Placement) -> dict[Layer, Wiring]:
    """The cache-sized layers from the leaves up. The units of a sparse one all have equally many inputs."""
    sides = [side.ravel() for groups in graph.dense.values() for side in (groups.left, groups.right)]
    alone = np.bincount(np.concatenate([graph.inputs, *sides]), minlength=len(graph)) == 1
    most = 2 * placement.loops.part_units  # edges, or products
    wirings: dict[Layer, Wiring] = {}
    for whole in graph.layers:
        layers = _cut_dense(whole, most) if isinstance(whole, DenseLayer) else _cut_sparse(whole, most)
        for layer in layers:
            wirings[layer] = wiring_of(layer, alone, placement)
    return wirings


def _cut_dense(layer: DenseLayer, most: int) -> Iterator[Layer]:
    width = layer.groups.width
    step = max(1, most // layer.groups.products)
    for start in range(0, len(layer.groups), step):
        groups = layer.groups.take(slice(start, start + step))
        first = layer.units.start + start * width
        yield DenseLayer(slice(first, first + len(groups) * width), groups)


def _cut_sparse(layer: SumLayer | ProductLayer, most: int) -> Iterator[Layer]:
    for start, stop in ragged.runs(ragged.lengths(layer.offsets), layer.offsets[:-1] // most):
        offsets = layer.offsets[start : stop + 1]
        own = slice(int(offsets[0]), int(offsets[-1]))
        units = slice(layer.units.start + start, layer.units.start + stop)
        edges = slice(layer.edges.start + own.start, layer.edges.start + own.stop)
        if isinstance(layer, SumLayer):
            yield SumLayer(units, edges, offsets - own.start, layer.inputs[own], layer.weights[own])
        else:
            yield ProductLayer(units, edges, offsets - own.start, layer.inputs[own])


def wiring_of(layer: Layer, alone: Array, placement: Placement) -> Wiring:
    """For one cache-sized layer. The (units,) flags `alone` say which of all units have only one parent."""

    def inputs_of(units: Array) -> Inputs:
        return placement.loops.inputs(units, adds=not alone[units].all())

    if isinstance(layer, DenseLayer):
        groups = layer.groups
        (weights,) = groups.factors
        part = DenseWeights(weights.reshape(len(groups), groups.width, -1), placement)
        return Wiring(part, (inputs_of(groups.left), inputs_of(groups.right)))
    shape = (len(layer.offsets) - 1, int(layer.offsets[1]))
    inputs = (inputs_of(layer.inputs.reshape(shape)),)
    if isinstance(layer, SumLayer):
        return Wiring(Simplices(layer.weights.values().reshape(shape), placement), inputs)
    return Wiring(Part(), inputs)


def summed_units(graph: Graph, wirings: dict[Layer, Wiring], device: Device) -> Array:
    """The (some,) units whose shares must start at 0, since no layer overwrites them. The output is not among them."""
    is_summed = np.ones(len(graph) - 1, bool)
    for wiring in wirings.values():
        for inputs in wiring.inputs:
            is_summed[device.get(inputs.units)] = inputs.adds
    return device.put(np.flatnonzero(is_summed))


def trained_graph(graph: Graph, wirings: dict[Layer, Wiring]) -> Graph:
    """The graph with the weights that its layers' parts have now."""
    weights = graph.weights[np.arange(len(graph.inputs))]  # a copy
    factors = {first: np.empty(groups.factors[0].shape) for first, groups in graph.dense.items()}
    first = 0  # the first unit of the whole dense layer that is being filled in
    for layer, (part, _) in wirings.items():
        if not isinstance(part, Simplices):
            continue
        trained = part.normalized()
        if isinstance(layer, DenseLayer):
            if layer.units.start in factors:
                first = layer.units.start
            group = (layer.units.start - first) // layer.groups.width
            target = factors[first][group : group + len(layer.groups)]
            target[:] = trained.reshape(target.shape)
        else:
            weights[layer.edges] = Signed.of(trained.ravel())
    dense = {first: replace(groups, factors=(factors[first],)) for first, groups in graph.dense.items()}
    return replace(graph, weights=weights, dense=dense)
