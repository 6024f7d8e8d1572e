"""Rewrites circuits so that their leaves group the variables alike: a joint leaf cannot be split, so others are merged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from math import prod
from operator import mul
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import LEAF, PRODUCT, SUM
from pcli.circuit.rewrite import lowered
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.runtime.errors import NotTractable

MAX_TERMS = 200_000  # written out for one group of variables, which takes about a second
UNWEIGHTED = -1  # in place of an edge of the circuit: the weight is 1
KEPT = ("decomposable", "deterministic", "non_negative")  # the circuit's terms stay as they are, and so do these

Units: TypeAlias = tuple[int, ...]  # that are multiplied


def blocks_of(scopes: Iterable[int]) -> list[int]:
    """The finest partition that cuts none of the scopes."""
    blocks: list[int] = []
    for scope in filter(None, scopes):
        touched = [block for block in blocks if block & scope]
        blocks = [block for block in blocks if not block & scope]
        blocks.append(scope | sum(touched))
    return sorted(blocks)


def grouped_alike(p: Circuit, q: Circuit) -> tuple[Circuit, Circuit]:
    """The same two functions, in which any two leaves have the same shared variables or none in common.

    The circuits are decomposable and number their variables alike. One that needs no change comes back itself.
    """
    if not (p.leaves.has_joint or q.leaves.has_joint):
        return p, q
    shared = p.scopes.of(p.root) & q.scopes.of(q.root)
    blocks = blocks_of(scope & shared for scope in _leaf_scopes(p) | _leaf_scopes(q))
    ours = reduce(_merged, blocks, p)
    return ours, ours if q is p else reduce(_merged, blocks, q)


def _leaf_scopes(circuit: Circuit) -> set[int]:
    return {circuit.scopes.table.sets[number] for number in set(circuit.scopes.ids[: len(circuit.leaves)].tolist())}


def _merged(circuit: Circuit, block: int) -> Circuit:
    """With one leaf for all of a block's variables, wherever they occur."""
    if all(scope & block in (0, block) for scope in _leaf_scopes(circuit)):
        return circuit
    return _Merger(lowered(circuit), block).circuit()


class _Expansion(NamedTuple):
    """A unit with only some of the block's variables, as ∏ common · Σ ∏ leaves · ∏ rest, with the block in the leaves."""

    common: Units
    terms: dict[Units, Units]  # the rest, by the leaves


class _Merger:
    """Multiplies out the units that have only some of a block's variables, up to the products that have them all.

    The circuit's units keep their numbers, and new ones follow. The merged leaves are −1, −2, … until those are done.
    """

    def __init__(self, circuit: Circuit, block: int) -> None:
        self._old = circuit
        self._block = block
        self._expansions: dict[int, _Expansion] = {}
        self._leaves: dict[Units, int] = {}
        self._units: list[tuple[int, Units, Units]] = []  # a kind, the inputs, and the edges that hold their weights
        self._terms = 0

    def circuit(self) -> Circuit:
        old = self._old
        graph = old.graph
        is_part = np.array([scope & self._block not in (0, self._block) for scope in old.scopes.table.sets])
        is_part = is_part[old.scopes.ids]
        for unit in np.flatnonzero(is_part).tolist():
            self._expansions[unit] = self._expanded(unit)
        stand_ins = np.full(len(graph), -1)
        meets_parts = np.bincount(graph.owners(), is_part[graph.inputs], len(graph)) > 0
        for unit in np.flatnonzero(meets_parts & ~is_part).tolist():
            stand_ins[unit] = self._closed(self._expanded(unit))

        builder = Builder(old.variables)
        root = builder.graph(graph, old.leaves, stand_ins)[-1]
        kinds, inputs, edges = zip(*self._units)
        numbers = np.array([unit for own in inputs for unit in own], np.int64)
        numbers = np.where(numbers < 0, builder.size + len(kinds) - 1 - numbers, numbers)
        weights = Signed.join([graph.weights, Signed.ones(1)])[np.array([edge for own in edges for edge in own])]
        builder.units(np.array(kinds, np.int8), np.array(list(map(len, inputs))), numbers, weights)
        builder.leaves(_products(old.leaves, list(self._leaves)))
        merged = builder.finish(root, old.inherited(*KEPT), old.labels).over(old.variables)
        return replace(merged, source=old.source)

    def _add(self, kind: int, inputs: Units, edges: Units = ()) -> int:
        self._units.append((kind, inputs, edges or (UNWEIGHTED,) * len(inputs)))
        return len(self._old.graph) + len(self._units) - 1

    def _product(self, inputs: Units) -> int:
        return inputs[0] if len(inputs) == 1 else self._add(PRODUCT, inputs)

    def _expanded(self, unit: int) -> _Expansion:
        graph = self._old.graph
        if graph.kinds[unit] == LEAF:
            return _Expansion((), {(unit,): ()})
        inputs = graph.inputs_of(unit).tolist()
        parts = [self._expansions.get(below) or _Expansion((below,), {(): ()}) for below in inputs]
        sizes = [len(part.terms) for part in parts]
        if graph.kinds[unit] == SUM:
            self._count(sum(sizes))
            return self._sum(parts, int(graph.offsets[unit]))
        self._count(prod(sizes))
        choices = (zip(*choice) for choice in product(*(part.terms.items() for part in parts)))
        terms = {tuple(sorted(sum(leaves, ()))): sum(rests, ()) for leaves, rests in choices}
        return _Expansion(sum((part.common for part in parts), ()), terms)

    def _sum(self, parts: Sequence[_Expansion], first_edge: int) -> _Expansion:
        if len(parts) == 1:  # only a weight, which need not go into each term
            weight = self._add(SUM, (self._product(()),), (first_edge,))
            return parts[0]._replace(common=(*parts[0].common, weight))
        by_leaves = defaultdict(list)
        for edge, part in enumerate(parts, first_edge):
            for leaves, rest in part.terms.items():
                by_leaves[leaves].append((self._product(part.common + rest), edge))
        return _Expansion((), {leaves: (self._add(SUM, *zip(*terms)),) for leaves, terms in by_leaves.items()})

    def _closed(self, expansion: _Expansion) -> int:
        """The unit for an expansion that has the whole block."""
        terms = []
        for leaves, rest in expansion.terms.items():
            merged = self._leaves.setdefault(leaves, -1 - len(self._leaves))
            terms.append(self._product((merged, *rest)))
        mixture = terms[0] if len(terms) == 1 else self._add(SUM, tuple(terms))
        return self._add(PRODUCT, (mixture, *expansion.common))

    def _count(self, terms: int) -> None:
        self._terms += terms
        if self._terms > MAX_TERMS:
            old = self._old
            raise NotTractable(
                f"the circuits are not compatible: a joint leaf holds {old.show_scope(self._block)} together, and "
                f"{old.source} has more than {MAX_TERMS:,} terms over those variables. --estimate N gives a query's "
                "value by sampling."
            )


def _products(leaves: Leaves, factors: Sequence[Units]) -> Leaves:
    """One joint leaf for each list of leaves."""
    counts = np.array(list(map(len, factors)))
    order = counts.argsort(kind="stable")
    parts = []
    for count in sorted(set(counts.tolist())):
        columns = np.array([own for own in factors if len(own) == count]).T
        parts.append(reduce(mul, (_as_joint(leaves, column) for column in columns)))
    return Leaves.join(parts).take(order.argsort())


def _as_joint(leaves: Leaves, chosen: Array) -> Leaves:
    """Some (chosen,) leaves on real variables."""
    own = leaves.take(chosen)
    return own.lifted(own.units_of(RealLeaves))
