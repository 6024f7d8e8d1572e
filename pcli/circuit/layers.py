"""Layers: units of one kind whose inputs all lie in earlier layers, so that array code can treat them at once."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.dense import Dense


@dataclass(frozen=True, eq=False)
class SparseLayer:
    units: slice  # of the graph's units
    edges: slice  # of the graph's edges
    offsets: Array  # (units + 1,), into `inputs`
    inputs: Array  # (edges,): unit after unit, the units that it takes

    def reduce(self, ufunc: np.ufunc, per_edge: Array, identity: Any) -> Array:
        """From (edges, …) to (units, …). A unit without inputs gets `identity`."""
        return ragged.reduce(ufunc, per_edge, self.offsets, identity)

    def repeat(self, per_unit: Array) -> Array:
        """From (units, …) to (edges, …)."""
        return ragged.repeat(per_unit, ragged.lengths(self.offsets))


@dataclass(frozen=True, eq=False)
class SumLayer(SparseLayer):
    weights: Signed  # (edges,)


@dataclass(frozen=True, eq=False)
class ProductLayer(SparseLayer):
    pass


@dataclass(frozen=True, eq=False)
class DenseLayer:
    units: slice  # of the graph's units: group after group, its sums
    groups: Dense

    def own(self, values: Array) -> Array:
        """The layer's part of a (units, …) array, as a (groups, width, …) view."""
        return values[self.units].reshape(len(self.groups), self.groups.width, *values.shape[1:])


Layer: TypeAlias = SumLayer | ProductLayer | DenseLayer
