"""The wiring of a circuit: units in topological order, grouped into layers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.dense import Dense
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer

LEAF, SUM, PRODUCT, DENSE = range(4)  # the kinds of unit, numbered as in the files


@dataclass(frozen=True, eq=False)
class Graph:
    """Leaves come first. A run of units of one kind and one depth is a layer."""

    kinds: Array  # (units,)
    depths: Array  # (units,): greater than those of its inputs
    offsets: Array  # (units + 1,), into `inputs`. Leaves and dense sums have no edges
    inputs: Array  # (edges,): unit after unit, the units that it takes
    weights: Signed  # (edges,): 1 at a product
    dense: Mapping[int, Dense] = field(default_factory=dict)  # by the layer's first unit

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """All but the leaves, from the bottom up."""
        # Dense layers of different shapes can have one depth, so each start of one ends a run too.
        dense_before = np.searchsorted(sorted(self.dense), np.arange(len(self)), "right")
        spans = ragged.runs(self.kinds, self.depths, dense_before)
        return tuple(self.layer(start, stop) for start, stop in spans if self.kinds[start] != LEAF)

    def layer(self, start: int, stop: int) -> Layer:
        """The layer of these units. They may be any part of a sparse layer, or the whole of a dense one."""
        units = slice(start, stop)
        if self.kinds[start] == DENSE:
            return DenseLayer(units, self.dense[start])
        edges = slice(int(self.offsets[start]), int(self.offsets[stop]))
        offsets = self.offsets[start : stop + 1] - edges.start
        if self.kinds[start] == SUM:
            return SumLayer(units, edges, offsets, self.inputs[edges], self.weights[edges])
        return ProductLayer(units, edges, offsets, self.inputs[edges])

    @property
    def size(self) -> tuple[int, int]:
        """The units and the edges, with dense layers counted as if written out."""
        units = len(self)
        edges = len(self.inputs)
        for groups in self.dense.values():
            products = len(groups) * groups.products
            units += products
            edges += products * (groups.width + 2)  # one to each sum of its group, and two from its inputs
        return units, edges

    @cached_property
    def signed(self) -> bool:
        """Whether any weight is negative."""
        sparse = (self.weights.negative & self.weights.nonzero).any()
        return bool(sparse) or any(groups.signed for groups in self.dense.values())

    def fan_in(self) -> Array:
        """The (units,) numbers of edges into each."""
        return ragged.lengths(self.offsets)

    def owners(self) -> Array:
        """(edges,): the unit that each leads into."""
        return ragged.owners(self.fan_in())

    def inputs_of(self, unit: int) -> Array:
        """The (inputs,) of a sparse sum or product."""
        return self.inputs[self.offsets[unit] : self.offsets[unit + 1]]

    def group_of(self, unit: int) -> Dense:
        """The one group that holds a dense sum."""
        start = max(start for start in self.dense if start <= unit)
        group = (unit - start) // self.dense[start].width
        return self.dense[start].take(slice(group, group + 1))

    def allocate(self, of_leaves: Array) -> Array:
        """A (units, …) array for a pass up, which starts with the (leaves, …) values."""
        values = np.zeros((len(self), *of_leaves.shape[1:]), of_leaves.dtype)
        values[: len(of_leaves)] = of_leaves
        return values

    def __pow__(self, alpha: float) -> Graph:
        """Every weight to a power, on its support. Dense layers must be able to hold theirs."""
        dense = {start: groups.raised([alpha] * len(groups.factors)) for start, groups in self.dense.items()}
        return replace(self, weights=self.weights**alpha, dense=dense)
