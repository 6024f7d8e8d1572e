"""The variables under each unit. A scope is an integer whose bit v stands for variable v."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SparseLayer, SumLayer
from pcli.circuit.passes import Semiring, upward


@dataclass(eq=False)
class ScopeNumbers:
    """Numbers scopes, so that arrays can hold them. The empty scope is number 0."""

    sets: list[int] = field(default_factory=lambda: [0])
    numbers: dict[int, int] = field(default_factory=lambda: {0: 0})

    def number(self, scope: int) -> int:
        if scope not in self.numbers:
            self.numbers[scope] = len(self.sets)
            self.sets.append(scope)
        return self.numbers[scope]


class Scopes(Semiring[Array]):
    """Each unit's scope. Both a sum and a product unite their inputs' scopes, and note what is amiss with them."""

    def __init__(self, graph: Graph, leaf_scopes: Array) -> None:
        """`leaf_scopes` is (leaves, most): the variables of each leaf."""
        self.table = ScopeNumbers()
        self.overlap: int | None = None  # the first product whose inputs share a variable
        self.smooth = True  # whether the inputs of every sum have one scope
        self.smooth_groups = True  # the same, of the dense sums alone
        singles = [self.table.number(1 << variable) for variable in range(leaf_scopes.max(initial=-1) + 1)]
        of_leaves, _ = self._unite(np.array(singles, np.int64)[leaf_scopes])
        self.ids = upward(graph.layers, self, graph.allocate(of_leaves))  # (units,): numbers in `table`

    def of(self, unit: int) -> int:
        return self.table.sets[self.ids[unit]]

    def sums(self, layer: SumLayer, values: Array) -> None:
        below = values[layer.inputs]
        values[layer.units] = layer.reduce(np.maximum, below, 0)
        if (layer.repeat(values[layer.units]) != below).any():
            self.smooth = False
            self._unite_inputs(layer, values)

    def products(self, layer: ProductLayer, values: Array) -> None:
        self._note_overlap(layer.units.start, self._unite_inputs(layer, values))

    def dense(self, layer: DenseLayer, values: Array) -> None:
        groups = layer.groups
        sides = []
        for below in (values[groups.left], values[groups.right]):
            if (below != below[:, :1]).any():
                self.smooth = self.smooth_groups = False
            sides.append(self._unite(below)[0])
        unions, overlapping = self._unite(np.stack(sides, axis=1))
        values[layer.units] = unions.repeat(groups.width)
        self._note_overlap(layer.units.start, overlapping.repeat(groups.width))

    def _note_overlap(self, first: int, overlapping: Array) -> None:
        """From (units,) flags of the layer that starts at `first`."""
        if self.overlap is None and overlapping.any():
            self.overlap = first + int(overlapping.argmax())

    def _unite_inputs(self, layer: SparseLayer, ids: Array) -> Array:
        """Fill in the layer's part of the (units,) ids. Returns a flag for each of its units whose inputs overlap."""
        counts = ragged.lengths(layer.offsets)
        own = ids[layer.units]
        overlapping = np.empty(len(counts), bool)
        for start, stop in ragged.runs(counts):
            inputs = layer.inputs[layer.offsets[start] : layer.offsets[stop]].reshape(stop - start, counts[start])
            own[start:stop], overlapping[start:stop] = self._unite(ids[inputs])
        return overlapping

    def _unite(self, ids: Array) -> tuple[Array, Array]:
        """The (rows,) union of each row of (rows, scopes) ids, and whether two of its scopes overlap."""
        distinct, inverse = ragged.distinct_rows(ids)
        unions = []
        overlapping = []
        for row in ids[distinct].tolist():
            union = shared = 0
            for number in row:
                shared |= union & self.table.sets[number]
                union |= self.table.sets[number]
            unions.append(self.table.number(union))
            overlapping.append(shared != 0)
        return np.array(unions, np.int64)[inverse], np.array(overlapping, bool)[inverse]


def scope_of(variables: Iterable[int]) -> int:
    return sum(1 << int(variable) for variable in set(variables))


def members(scope: int) -> Array:
    """The (variables,) of a scope, in order."""
    packed = np.frombuffer(scope.to_bytes((scope.bit_length() + 7) // 8, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))


def crosses(a: int, b: int) -> bool:
    """Whether two scopes overlap although neither holds the other."""
    return (a & b) not in (0, a, b)


def find_crossing(scopes: Iterable[int]) -> tuple[int, int] | None:
    """Two scopes that cross. If there are none, the scopes are nodes of one vtree.

    Going from small to large, each scope swallows the largest earlier ones that it touches.
    """
    swallowed_by: dict[int, int] = {}
    for scope in sorted(set(scopes), key=lambda scope: (scope.bit_count(), scope)):
        rest = scope if scope.bit_count() > 1 else 0
        while rest:
            last_variable = 1 << (rest.bit_length() - 1)
            path = [last_variable]
            while path[-1] in swallowed_by:
                path.append(swallowed_by[path[-1]])
            largest = path[-1]
            if largest & ~scope:
                return largest, scope
            rest &= ~largest
            swallowed_by.update(dict.fromkeys(path, scope))
    return None
