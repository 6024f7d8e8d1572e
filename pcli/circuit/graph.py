"""The wiring of a circuit: units in topological order, grouped into layers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import Device
from pcli.circuit.dense import Dense

LEAF, SUM, PRODUCT, DENSE = range(4)


class Layer(NamedTuple):
    """Units of one kind whose inputs all lie in earlier layers."""

    kind: int
    units: slice
    edges: slice
    offsets: Array  # into `inputs`
    inputs: Array
    dense: Dense | None

    def reduce(self, ufunc: np.ufunc, per_edge: Array, identity: Any) -> Array:
        return ragged.reduce(ufunc, per_edge, self.offsets, identity)

    def repeat(self, per_unit: Array) -> Array:
        return ragged.repeat(per_unit, ragged.lengths(self.offsets))


@dataclass(frozen=True, eq=False)
class Graph:
    """Leaves come first. Sums and products list their inputs in CSR form; a product's edges weigh 1."""

    kinds: Array
    depths: Array
    offsets: Array
    inputs: Array
    weights: Signed
    dense: Mapping[int, Dense] = field(default_factory=dict)  # by the layer's first unit

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        block = np.searchsorted(sorted(self.dense), np.arange(len(self)), "right")
        layers = []
        for start, stop in ragged.runs(self.kinds, self.depths, block):
            if self.kinds[start] != LEAF:
                offsets = self.offsets[start : stop + 1]
                edges = slice(int(offsets[0]), int(offsets[-1]))
                kind, dense = int(self.kinds[start]), self.dense.get(start)
                layers.append(Layer(kind, slice(start, stop), edges, offsets - offsets[0], self.inputs[edges], dense))
        return tuple(layers)

    def reweighted(self, weights: Signed) -> Graph:
        graph = Graph(self.kinds, self.depths, self.offsets, self.inputs, weights, self.dense)
        graph.__dict__["layers"] = self.layers  # they do not depend on the weights
        return graph

    @property
    def size(self) -> tuple[int, int]:
        """The units and the edges, with dense layers counted as if written out."""
        dense = self.dense.values()
        units = len(self) + sum(len(layer) * layer.products for layer in dense)
        return units, len(self.inputs) + sum(len(layer) * layer.products * (layer.width + 2) for layer in dense)

    @cached_property
    def signed(self) -> bool:
        """Whether any weight is negative."""
        factors = (factor for layer in self.dense.values() for factor in layer.factors)
        return bool((self.weights.negative & self.weights.nonzero).any() or any(f.min() < 0 for f in factors))

    def inputs_of(self, unit: int) -> Array:
        return self.inputs[self.offsets[unit] : self.offsets[unit + 1]]

    def locate_dense(self, unit: int) -> tuple[Dense, int]:
        """The group that holds a dense unit, and the unit's place in it."""
        start = max(start for start in self.dense if start <= unit)
        group, output = divmod(unit - start, self.dense[start].width)
        return self.dense[start].take(slice(group, group + 1)), output

    def allocate(self, of_leaves: Array) -> Array:
        """An array over all units, of which the leaves' part is filled in."""
        values = np.zeros((len(self), *of_leaves.shape[1:]), of_leaves.dtype)
        values[: len(of_leaves)] = of_leaves
        return values

    def on(self, device: Device) -> Graph:
        """The graph with its weights and inputs on a device."""
        if device.on_host:
            return self
        put, weights = device.put, self.weights
        dense = {at: Dense(put(d.left), put(d.right), tuple(map(put, d.factors))) for at, d in self.dense.items()}
        graph = Graph(
            self.kinds,
            self.depths,
            put(self.offsets),
            put(self.inputs),
            Signed(put(weights.log), put(weights.negative)),
            dense,
        )
        graph.__dict__["layers"] = tuple(
            layer._replace(
                offsets=put(layer.offsets), inputs=graph.inputs[layer.edges], dense=dense.get(layer.units.start)
            )
            for layer in self.layers
        )
        return graph

    def evaluate(self, leaves: Signed) -> Signed:
        """Every unit's value, from finite values of the leaves. A second axis holds rows."""
        values = Signed(self.allocate(leaves.log), self.allocate(leaves.negative))
        self.propagate(values, self.signed or bool(leaves.negative.any()))
        return values

    @quiet
    def propagate(self, values: Signed, signed: bool) -> None:
        """Fill in the units above the leaves. Unless `signed`, no sign is read or written."""
        batched = values.log.ndim > 1
        weights = self.weights[:, None] if batched else self.weights
        for layer in self.layers:
            if layer.dense:
                layer.dense.apply(values if batched else values[:, None], layer.units, signed)
                continue
            log = values.log.take(layer.inputs, axis=0)
            negative = values.negative[layer.inputs] ^ weights.negative[layer.edges] if signed else np.zeros(0, bool)
            if layer.kind == SUM:
                log += weights.log[layer.edges]
                values[layer.units] = Signed(log, negative).sum_rows(layer.offsets)
            else:
                values.log[layer.units] = layer.reduce(np.add, log, 0.0)
                if signed:
                    values.negative[layer.units] = layer.reduce(np.add, negative.astype(np.int32), 0) % 2 == 1

    def alive(self, leaves: Array, dead: Array | None = None) -> Array:
        """Which units have a term that is not zero, given which leaves have and which other units have not."""
        alive, counts = self.allocate(leaves), self.weights.nonzero
        for layer in self.layers:
            if layer.dense:
                alive[layer.units] = layer.dense.count_terms(alive[:, None]).ravel() > 0
            elif layer.kind == SUM:
                alive[layer.units] = layer.reduce(np.logical_or, alive[layer.inputs] & counts[layer.edges], False)
            else:
                alive[layer.units] = layer.reduce(np.logical_and, alive[layer.inputs], True)
            if dead is not None:
                alive[layer.units] &= ~dead[layer.units]
        return alive
