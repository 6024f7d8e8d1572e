"""One side of a pair walk: a circuit whose products can be regrouped to match the other side's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, PRODUCT, SUM
from pcli.circuit.scopes import ScopeTable
from pcli.inference.masks import Masks
from pcli.runtime.resources import require_edges

ONE = 4  # the kind of the constant 1, which partners a unit that has none of the shared variables


class Operand:
    """Scopes here hold only the shared variables; a unit that has none of them is *free*.

    A product lists its free inputs first and the others in the order of their scopes' numbers, so two products
    match exactly if those lists are equal. Regrouping appends units, and leaves the circuit's own as they are.
    """

    def __init__(self, circuit: Circuit, shared: int, table: ScopeTable, masks: Masks) -> None:
        graph, scopes = circuit.graph, circuit.scopes
        self.circuit, self.table, self._masks = circuit, table, masks
        self.scope = np.array([table.number(scope & shared) for scope in scopes.table.sets])[scopes.ids]
        self.kind, self.depth, self.mask = graph.kinds, graph.depths, masks.of(circuit)
        self.start, self.count = graph.offsets[:-1], ragged.lengths(graph.offsets)
        owner = ragged.owners(self.count)
        self.edge = np.argsort(owner * len(table.sets) + self.scope[graph.inputs], kind="stable")  # -1 weighs 1
        self.inputs = graph.inputs[self.edge]
        self.free = np.bincount(owner[self.scope[self.inputs] == 0], minlength=len(graph))
        self._units, self._edges = len(graph), len(graph.inputs)
        self._splits: dict[tuple[int, tuple[int, ...]], int | None] = {}
        self.one = self._add(ONE, [], 0)

    def _add(self, kind: int, inputs: Sequence[int], scope: int, edge: int = -1) -> int:
        below = np.array(inputs, np.int64)
        below = below[np.argsort(self.scope[below], kind="stable")]
        unit, start, stop = self._units, self._edges, self._edges + len(below)
        require_edges(stop - len(self.circuit.graph.inputs), "regrouping the products")
        if unit == len(self.kind):
            self._grow(("kind", "depth", "scope", "mask", "start", "count", "free"), unit // 8 + 64)
        if stop > len(self.inputs):
            self._grow(("inputs", "edge"), stop // 8 + len(below))
        self.inputs[start:stop], self.edge[start:stop] = below, edge
        self.kind[unit], self.scope[unit] = kind, self.table.number(scope)
        self.depth[unit] = self.depth[below].max(initial=-1) + 1
        self.mask[unit] = self._masks.product(self.mask[below])
        self.start[unit], self.count[unit], self.free[unit] = start, len(below), (self.scope[below] == 0).sum()
        self._units, self._edges = unit + 1, stop
        return unit

    def _grow(self, names: Sequence[str], extra: int) -> None:
        for name in names:
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, np.zeros((extra, *column.shape[1:]), column.dtype)]))

    def scope_of(self, unit: int) -> int:
        return self.table.sets[self.scope[unit]]

    def inputs_of(self, unit: int) -> list[int]:
        return self.inputs[self.start[unit] : self.start[unit] + self.count[unit]].tolist()

    def bound_inputs(self, units: Array) -> tuple[Array, Array]:
        """How many inputs with shared variables each product has, and those inputs."""
        counts = self.count[units] - self.free[units]
        return counts, self.inputs[ragged.ranges(self.start[units] + self.free[units], counts)]

    def opens(self, unit: int) -> bool:
        """Whether a unit is only a product, or a weight on one input, which regrouping may take apart."""
        return bool(self.kind[unit] == PRODUCT or (self.kind[unit] == SUM and self.count[unit] == 1))

    def factors(self, unit: int) -> Iterator[int]:
        """The units with shared variables that remain once all that opens is taken apart."""
        stack = [unit]
        while stack:
            if self.scope[unit := stack.pop()] and self.opens(unit):
                stack += self.inputs_of(unit)
            elif self.scope[unit]:
                yield unit

    def split(self, unit: int, parts: tuple[int, ...]) -> int | None:
        """A product equal to `unit` with one input for each of the scopes `parts`, or None if a factor straddles them."""
        if (unit, parts) not in self._splits:
            self._splits[unit, parts] = self._split(unit, parts)
        return self._splits[unit, parts]

    def _split(self, unit: int, parts: tuple[int, ...]) -> int | None:
        if self.kind[unit] == ONE:
            return unit
        groups: dict[int, list[int]] = {part: [] for part in (0, *parts)}
        stack = [unit]
        while stack:
            scope = self.scope_of(unit := stack.pop())
            part = scope if scope in groups else next((part for part in parts if scope & part == scope), None)
            if part is not None:
                groups[part].append(unit)
            elif not self.opens(unit):
                return None
            else:
                stack += self.inputs_of(unit)
                if self.kind[unit] == SUM:
                    groups[0].append(self._add(SUM, [self.one], 0, self.edge[self.start[unit]]))
        free = groups.pop(0)
        return self._add(PRODUCT, [*free, *(self._bundle(units, part) for part, units in groups.items())], sum(parts))

    def _bundle(self, units: Sequence[int], scope: int) -> int:
        return self._add(PRODUCT, units, scope) if len(units) > 1 else next(iter(units), self.one)

    def halves(self, unit: int, left: int, right: int) -> tuple[int, int] | None:
        """Two units with the given scopes whose product is `unit`."""
        if not (left and right):
            return (unit, self.one) if left else (self.one, unit)
        if (product := self.split(unit, (left, right))) is None:
            return None
        inputs = self.inputs_of(product)
        second = next(unit for unit in inputs if self.scope_of(unit) == right)
        return self._bundle([unit for unit in inputs if unit != second], left), second

    @cached_property
    def _dense(self) -> tuple[Array, Array]:
        """Each unit's place in its dense group, and whether all of that group's shared variables lie on one side."""
        place, one_sided = np.zeros(self.one + 1, np.int64), np.zeros(self.one + 1, bool)
        for start, layer in self.circuit.graph.dense.items():
            units = slice(start, start + len(layer) * layer.width)
            place[units] = np.tile(np.arange(layer.width), len(layer))
            one_sided[units] = (self.scope[layer.left[:, 0]] * self.scope[layer.right[:, 0]] == 0).repeat(layer.width)
        return place, one_sided

    def groups(self, units: Array, other: Operand, partners: Array) -> tuple[Array, Array]:
        """The first unit of each unit's dense group, and its place there. A unit that stays whole is a group of one."""
        place, one_sided = (column[np.minimum(units, self.one)] for column in self._dense)
        place = place * (one_sided | ~other._dense[1][np.minimum(partners, other.one)])
        return units - place, place

    def group(self, unit: int) -> tuple[Dense, tuple[int, int]] | None:
        """A dense unit's group, and the scopes of its two sides."""
        if self.kind[unit] != DENSE:
            return None
        group, _ = self.circuit.graph.locate_dense(unit)
        return group, (self.scope_of(group.left[0, 0]), self.scope_of(group.right[0, 0]))


def facing(p: Operand, q: Operand, u: int, v: int) -> tuple[Dense, Dense] | None:
    """Two units as dense groups whose left sides share their variables, and so their right sides too."""
    a, b = p.group(u), q.group(v)
    if a and b and sorted(a[1]) == sorted(b[1]):
        return a[0], b[0] if a[1] == b[1] else b[0].mirrored()
    if b and not (a and all(b[1])):
        halves = p.halves(u, *b[1])
        return halves and (_group_of_one(*halves), b[0])
    halves = q.halves(v, *a[1]) if a else None
    return (a[0], _group_of_one(*halves)) if a and halves else None


def _group_of_one(left: int, right: int) -> Dense:
    return Dense(np.array([[left]]), np.array([[right]]), ())


def regroup(p: Operand, q: Operand, u: Array, v: Array) -> tuple[Array, Array]:
    """Products equal to the units u and v that match input by input; -1 where there are none.

    One side keeps its product where it can, since that keeps the sharing in its circuit.
    """
    u, v, open_ = u.copy(), v.copy(), np.ones(len(u), bool)
    for keeper, other, kept, changed in ((p, q, u, v), (q, p, v, u)):
        pairs = np.flatnonzero(open_ & (keeper.kind[kept] == PRODUCT))
        counts, inputs = keeper.bound_inputs(kept[pairs])
        scopes, offsets = keeper.scope[inputs], ragged.offsets_of(counts)
        first, shape = ragged.classes(scopes, offsets)
        parts = [tuple(p.table.sets[s] for s in scopes[offsets[i] : offsets[i + 1]]) for i in first]
        first, inverse = ragged.distinct_rows(np.c_[shape, changed[pairs]])
        splits = [other.split(int(changed[pairs[i]]), parts[shape[i]]) for i in first]
        found = np.array([-1 if unit is None else unit for unit in splits], np.int64)[inverse]
        changed[pairs[found >= 0]], open_[pairs[found >= 0]] = found[found >= 0], False
    for i in np.flatnonzero(open_):
        blocks = _blocks([*map(p.scope_of, p.factors(u[i])), *map(q.scope_of, q.factors(v[i]))])
        u[i], v[i] = (-1, -1) if len(blocks) == 1 else (p.split(u[i], blocks), q.split(v[i], blocks))
    return u, v


def _blocks(scopes: Sequence[int]) -> tuple[int, ...]:
    """The finest partition that cuts none of the scopes."""
    blocks: list[int] = []
    for scope in scopes:
        touched = [block for block in blocks if block & scope]
        blocks = [block for block in blocks if not block & scope] + [scope | sum(touched)]
    return tuple(sorted(blocks))
