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
NO_PRODUCT = -1  # in place of a number of inputs. The constant 1 is a product without any
OF_UNITS = ("kind", "depth", "scope", "mask", "start", "count", "first_term", "terms", "free", "bound", "first_bound")


class Operand:
    """Scopes here hold only the shared variables; a unit that has none of them is *free*.

    A product lists its free inputs first and the others by their first variables, so two products match exactly if
    their lists of scopes are equal. Regrouping appends units, and leaves the circuit's own as they are.

    A sum's *terms* are its inputs. Any other unit is its own only term, which `inputs` lists as well.
    """

    def __init__(self, circuit: Circuit, shared: int, scopes: ScopeNumbers, masks: Masks) -> None:
        graph = circuit.graph
        self.circuit = circuit
        self.scopes = scopes
        self._masks = masks
        shared_parts = [scope & shared for scope in circuit.scopes.table.sets]

        # (units,) arrays, which end in the constant 1 until units are appended.
        self.one = len(graph)
        self.kind = np.append(graph.kinds, np.int8(ONE))
        self.depth = np.append(graph.depths, 0)
        self.scope = np.append(np.array([scopes.number(scope) for scope in shared_parts])[circuit.scopes.ids], 0)
        self.mask = masks.of(circuit)
        self.start = graph.offsets  # of its inputs
        self.count = np.append(graph.fan_in(), 0)
        units = np.arange(len(self.kind))
        is_sum = self.kind == SUM
        self.first_term = np.where(is_sum, self.start, len(graph.inputs) + units)
        self.terms = np.where(is_sum, self.count, 1)

        # (edges + units,) arrays.
        self.inputs = np.concatenate([graph.inputs, units])
        self.edge = np.arange(len(self.inputs))  # in the circuit
        self.edge[len(graph.inputs) :] = UNWEIGHTED

        products = np.flatnonzero(graph.kinds == PRODUCT)
        counts, edges = ragged.select(graph.offsets, products)
        owners = products.repeat(counts)
        place = np.array([_place(scope) for scope in shared_parts])[circuit.scopes.ids[graph.inputs[edges]]]
        self.reorder(edges, np.argsort(owners * (len(circuit.variables) + 1) + place, kind="stable"))
        self.free = np.bincount(owners[place == 0], minlength=len(units))  # (units,): a product's free inputs
        self.bound = np.where(self.kind == PRODUCT, self.count - self.free, NO_PRODUCT)  # its other inputs
        self.bound[self.one] = 0
        self.first_bound = self.start + self.free

        self._units = len(units)
        self._edges = self._own_edges = len(self.inputs)
        self._splits: dict[tuple[int, tuple[int, ...]], int | None] = {}

    def reorder(self, edges: Array, order: Array) -> None:
        """Permute some units' (edges,), each within its unit."""
        source = edges[order]
        self.inputs[edges] = self.inputs[source]
        self.edge[edges] = self.edge[source]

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
        counts = self.bound[products]
        return counts, self.inputs[ragged.ranges(self.first_bound[products], counts)]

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
        if unit == self.one:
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
        below = np.array(sorted(inputs, key=lambda unit: _place(self.scope_of(unit))), np.int64)
        unit = self._units
        edges = slice(self._edges, self._edges + len(below))
        itself = edges.stop
        require_edges(itself - self._own_edges, "regrouping the products")
        # Growing by an eighth keeps the copies few, and the waste small beside a large circuit.
        if unit == len(self.kind):
            self._grow(OF_UNITS, unit // 8 + 64)
        if itself >= len(self.inputs):
            self._grow(("inputs", "edge"), itself // 8 + len(below) + 1)
        self.inputs[edges] = below
        self.edge[edges] = edge
        self.inputs[itself] = unit
        self.edge[itself] = UNWEIGHTED
        self.first_term[unit] = edges.start if kind == SUM else itself
        self.terms[unit] = 1
        self.kind[unit] = kind
        self.depth[unit] = self.depth[below].max(initial=-1) + 1
        self.scope[unit] = self.scopes.number(scope)
        self._masks.of_product(self.mask, unit, below)
        self.start[unit] = edges.start
        self.count[unit] = len(below)
        self.free[unit] = (self.scope[below] == 0).sum()
        self.bound[unit] = NO_PRODUCT if kind == SUM else len(below) - self.free[unit]
        self.first_bound[unit] = edges.start + self.free[unit]
        self._units += 1
        self._edges = itself + 1
        return unit

    def _grow(self, names: Sequence[str], extra: int) -> None:
        for name in names:
            array = getattr(self, name)
            room = np.zeros((extra, *array.shape[1:]), array.dtype)
            setattr(self, name, np.concatenate([array, room]))


def _place(scope: int) -> int:
    """What a product's inputs are sorted by: 0 for a free one, and else its first variable, counted from 1."""
    return (scope & -scope).bit_length()
