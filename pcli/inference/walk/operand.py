"""One side of a pair walk: a circuit whose products can be regrouped to match the other side's."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import DENSE, PRODUCT, SUM
from pcli.circuit.scopes import ScopeNumbers
from pcli.inference.walk.masks import Masks
from pcli.inference.walk.spans import Spans
from pcli.runtime.resources import require_edges

ONE = DENSE + 1  # the kind of the constant 1, which partners a unit that has none of the shared variables
UNWEIGHTED = -1  # in place of an edge of the circuit: the weight is 1


class Operand:
    """Scopes here hold only the shared variables; a unit that has none of them is *free*.

    A product lists its free inputs first and the others in the order of their scopes' numbers, so two products
    match exactly if those lists are equal. Regrouping appends units, and leaves the circuit's own as they are.
    """

    def __init__(self, circuit: Circuit, shared: int, scopes: ScopeNumbers, masks: Masks) -> None:
        graph = circuit.graph
        self.circuit = circuit
        self.scopes = scopes
        self._masks = masks
        shared_part = np.array([scopes.number(scope & shared) for scope in circuit.scopes.table.sets])

        # (units,) arrays, with room at their ends once units are appended.
        self.kind = graph.kinds
        self.depth = graph.depths
        self.scope = shared_part[circuit.scopes.ids]
        self.mask = masks.of(circuit)
        self.start = graph.offsets[:-1]  # of its inputs
        self.count = graph.fan_in()
        owners = ragged.owners(self.count)
        self.free = np.bincount(owners[self.scope[graph.inputs] == 0], minlength=len(graph))  # inputs

        # (edges,) arrays.
        self.edge = np.argsort(owners * len(scopes.sets) + self.scope[graph.inputs], kind="stable")  # in the circuit
        self.inputs = graph.inputs[self.edge]

        self._units = len(graph)
        self._edges = len(graph.inputs)
        self._splits: dict[tuple[int, tuple[int, ...]], int | None] = {}
        self.one = self._add(ONE, [], 0)

    # What the walk reads

    def scope_of(self, unit: int) -> int:
        return self.scopes.sets[self.scope[unit]]

    def inputs_of(self, unit: int) -> list[int]:
        return self.inputs[self.start[unit] : self.start[unit] + self.count[unit]].tolist()

    def free_inputs(self, products: Array) -> tuple[Array, Array]:
        """How many free inputs each of the (products,) has, and those (inputs,)."""
        counts = self.free[products]
        return counts, self.inputs[ragged.ranges(self.start[products], counts)]

    def bound_inputs(self, products: Array) -> tuple[Array, Array]:
        """How many inputs with shared variables each of the (products,) has, and those (inputs,)."""
        free = self.free[products]
        counts = self.count[products] - free
        return counts, self.inputs[ragged.ranges(self.start[products] + free, counts)]

    def count_terms(self, units: Array) -> Array:
        """How many terms each of the (units,) has. A unit that is no sum is its own only term."""
        return np.where(self.kind[units] == SUM, self.count[units], 1)

    def terms(self, units: Array, counts: Array) -> tuple[Array, Array]:
        """The (terms,) of (units,) with these counts, and the edges that hold their weights."""
        is_sum = self.kind[units] == SUM
        if not is_sum.any():
            return units, np.full(len(units), UNWEIGHTED)
        positions = ragged.ranges(np.where(is_sum, self.start[units], 0), counts)
        inputs = self.inputs[positions]
        edges = self.edge[positions]
        if not is_sum.all():
            itself = ~is_sum.repeat(counts)
            inputs[itself] = units[~is_sum]
            edges[itself] = UNWEIGHTED
        return inputs, edges

    @cached_property
    def spans(self) -> Spans:
        return Spans.of(self.circuit)

    @cached_property
    def dense_places(self) -> tuple[Array, Array]:
        """Two (units,) arrays, up to `one`: its place in its dense group, and whether one side of that group is free."""
        place = np.zeros(self.one + 1, np.int64)
        one_sided = np.zeros(self.one + 1, bool)
        for start, groups in self.circuit.graph.dense.items():
            units = slice(start, start + len(groups) * groups.width)
            place[units] = np.tile(np.arange(groups.width), len(groups))
            has_a_free_side = (self.scope[groups.left[:, 0]] == 0) | (self.scope[groups.right[:, 0]] == 0)
            one_sided[units] = has_a_free_side.repeat(groups.width)
        return place, one_sided

    # Regrouping

    def opens(self, unit: int) -> bool:
        """Whether a unit is only a product, or a weight on one input, which regrouping may take apart."""
        return bool(self.kind[unit] == PRODUCT or (self.kind[unit] == SUM and self.count[unit] == 1))

    def factors(self, unit: int) -> Iterator[int]:
        """The units with shared variables that remain once all that opens is taken apart."""
        stack = [unit]
        while stack:
            unit = stack.pop()
            if not self.scope[unit]:
                continue
            if self.opens(unit):
                stack += self.inputs_of(unit)
            else:
                yield unit

    def split(self, unit: int, parts: tuple[int, ...]) -> int | None:
        """A product equal to `unit` with one input for each of the scopes `parts`, or None if a factor straddles them."""
        if (unit, parts) not in self._splits:
            self._splits[unit, parts] = self._split(unit, parts)
        return self._splits[unit, parts]

    def halves(self, unit: int, left: int, right: int) -> tuple[int, int] | None:
        """Two units with the given scopes whose product is `unit`."""
        if not (left and right):
            return (unit, self.one) if left else (self.one, unit)
        product = self.split(unit, (left, right))
        if product is None:
            return None
        inputs = self.inputs_of(product)
        second = next(unit for unit in inputs if self.scope_of(unit) == right)
        first = self._bundle([unit for unit in inputs if unit != second], left)
        return first, second

    def _split(self, unit: int, parts: tuple[int, ...]) -> int | None:
        if self.kind[unit] == ONE:
            return unit
        factors: dict[int, list[int]] = {part: [] for part in (0, *parts)}  # the empty scope collects the free ones
        stack = [unit]
        while stack:
            unit = stack.pop()
            scope = self.scope_of(unit)
            part = scope if scope in factors else next((part for part in parts if scope & part == scope), None)
            if part is not None:
                factors[part].append(unit)
                continue
            if not self.opens(unit):
                return None
            stack += self.inputs_of(unit)
            if self.kind[unit] == SUM:  # its weight stays, as a constant
                factors[0].append(self._add(SUM, [self.one], 0, self.edge[self.start[unit]]))
        free = factors.pop(0)
        bundles = [self._bundle(units, part) for part, units in factors.items()]
        return self._add(PRODUCT, free + bundles, sum(parts))

    def _bundle(self, units: Sequence[int], scope: int) -> int:
        """One unit that is the product of any number."""
        if len(units) > 1:
            return self._add(PRODUCT, units, scope)
        return units[0] if units else self.one

    def _add(self, kind: int, inputs: Sequence[int], scope: int, edge: int = UNWEIGHTED) -> int:
        below = np.array(inputs, np.int64)
        below = below[np.argsort(self.scope[below], kind="stable")]
        unit = self._units
        edges = slice(self._edges, self._edges + len(below))
        require_edges(edges.stop - len(self.circuit.graph.inputs), "regrouping the products")
        # Growing by an eighth keeps the copies few, and the waste small beside a large circuit.
        if unit == len(self.kind):
            self._grow(("kind", "depth", "scope", "mask", "start", "count", "free"), unit // 8 + 64)
        if edges.stop > len(self.inputs):
            self._grow(("inputs", "edge"), edges.stop // 8 + len(below))
        self.inputs[edges] = below
        self.edge[edges] = edge
        self.kind[unit] = kind
        self.depth[unit] = self.depth[below].max(initial=-1) + 1
        self.scope[unit] = self.scopes.number(scope)
        self.mask[unit] = self._masks.product(self.mask[below])
        self.start[unit] = edges.start
        self.count[unit] = len(below)
        self.free[unit] = (self.scope[below] == 0).sum()
        self._units += 1
        self._edges = edges.stop
        return unit

    def _grow(self, names: Sequence[str], extra: int) -> None:
        for name in names:
            array = getattr(self, name)
            room = np.zeros((extra, *array.shape[1:]), array.dtype)
            setattr(self, name, np.concatenate([array, room]))
