"""The variables under each unit. A scope is an integer whose bit v stands for variable v."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.graph import SUM, Graph


@dataclass(eq=False)
class ScopeTable:
    """Numbers scopes, so that arrays can hold them. The empty scope is number 0."""

    sets: list[int] = field(default_factory=lambda: [0])
    numbers: dict[int, int] = field(default_factory=lambda: {0: 0})

    def number(self, scope: int) -> int:
        if scope not in self.numbers:
            self.numbers[scope] = len(self.sets)
            self.sets.append(scope)
        return self.numbers[scope]


class Scopes:
    def __init__(self, graph: Graph, leaf_variables: Array) -> None:
        self.table = ScopeTable()
        self.overlap: int | None = None  # a product whose inputs share a variable
        self.smooth = True
        singles = np.array([self.table.number(1 << v) for v in range(leaf_variables.max(initial=-1) + 1)], np.int64)
        self.ids = ids = graph.allocate(singles[leaf_variables])
        for layer in graph.layers:
            start, below = layer.units.start, ids[layer.inputs]
            if layer.dense:
                sides = [self._unite(ids[side]) for side in (layer.dense.left, layer.dense.right)]
                width = layer.dense.width
                ids[layer.units] = self._unite(np.stack(sides, axis=1), start, width).repeat(width)
                continue
            if layer.kind == SUM:
                ids[layer.units] = layer.reduce(np.maximum, below, 0)
                if (layer.repeat(ids[layer.units]) == below).all():
                    continue
            for a, b in ragged.runs(ragged.lengths(layer.offsets)):
                block = below[layer.offsets[a] : layer.offsets[b]].reshape(
                    b - a, layer.offsets[a + 1] - layer.offsets[a]
                )
                ids[start + a : start + b] = self._unite(block, None if layer.kind == SUM else start + a)

    def _unite(self, block: Array, first_product: int | None = None, stride: int = 1) -> Array:
        """The union of each row of scopes. They should be disjoint for products, and else equal."""
        rows, inverse = ragged.distinct_rows(block)
        unions = []
        for row, members in zip(rows.tolist(), block[rows].tolist()):
            union = 0
            for member in members:
                if first_product is not None and union & self.table.sets[member] and self.overlap is None:
                    self.overlap = first_product + row * stride
                union |= self.table.sets[member]
            self.smooth &= first_product is not None or len(set(members)) <= 1
            unions.append(self.table.number(union))
        return np.array(unions, np.int64)[inverse]

    def of(self, unit: int) -> int:
        return self.table.sets[self.ids[unit]]


def scope_of(variables: Iterable[int]) -> int:
    return sum(1 << int(variable) for variable in set(variables))


def members(scope: int) -> Array:
    """The variables of a scope, in order."""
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
            path = [1 << (rest.bit_length() - 1)]
            while path[-1] in swallowed_by:
                path.append(swallowed_by[path[-1]])
            if path[-1] & ~scope:
                return path[-1], scope
            rest &= ~path[-1]
            swallowed_by.update(dict.fromkeys(path, scope))
    return None
