"""The pair walk (the atlas's Algorithm 1), behind products, the determinism check and every two-circuit query.

It goes down from pairs of units a level at a time, and gives the graph of their product. Callers put numbers,
leaves or truth values on that graph.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM, Graph
from pcli.circuit.scopes import ScopeTable
from pcli.inference.masks import Masks
from pcli.inference.operand import ONE, Operand, facing, regroup
from pcli.leaves.leaves import Leaves
from pcli.runtime.resources import require_edges, require_memory

NOTHING = np.zeros(0, np.int64)
CANDIDATE_WORDS = 1 << 20  # mask words compared at once
PRUNED_SHARE = 64  # how many candidates may be looked at for each edge that the limit allows


class Stuck(Exception):
    """Two units whose products cannot be regrouped to match."""


@dataclass(frozen=True, eq=False)
class Pairing:
    """A product's graph, with each side's own weights and leaves on it."""

    graph: Graph  # its weights are all 1
    weights: tuple[Signed, ...]
    leaves: tuple[Leaves, ...]
    roots: Array
    stuck: Array  # units that stand for pairs which could not be matched

    @staticmethod
    def alone(circuit: Circuit) -> Pairing:
        graph = circuit.graph.reweighted(Signed.ones(len(circuit.graph.inputs)))
        return Pairing(graph, (circuit.graph.weights,), (circuit.leaves,), np.array([circuit.root]), NOTHING)


class _Step(NamedTuple):
    """A layer of the product. Its inputs are slots, which learn their pair's number when that pair's turn comes."""

    kind: int
    pairs: Array
    counts: Array
    slots: Array
    edges: tuple[Array, Array] | None = None
    dense: Dense | None = None


def _step_kinds() -> Array:
    """What a pair becomes, by its units' kinds. A sum goes first, so that a product only ever meets products."""
    table = np.full((5, 5), PRODUCT, np.int8)
    table[LEAF, LEAF] = table[LEAF, ONE] = table[ONE, LEAF] = LEAF
    table[DENSE, :] = table[:, DENSE] = DENSE
    table[SUM, :] = table[:, SUM] = SUM
    return table


STEP_KINDS = _step_kinds()


class Walker:
    """Walks two decomposable circuits that number their variables alike."""

    def __init__(self, p: Circuit, q: Circuit) -> None:
        shared, table = p.scopes.of(p.root) & q.scopes.of(q.root), ScopeTable()
        self.masks = Masks([p, q])
        self.p = Operand(p, shared, table, self.masks)
        self.q = self.p if q is p else Operand(q, shared, table, self.masks)

    def agreeing(self, u: Array, v: Array) -> Array:
        """The positions of the pairs that the masks do not rule out."""
        return np.flatnonzero(self.masks.agree(self.p.mask.take(u, axis=0), self.q.mask.take(v, axis=0)))

    def walk(self, u: Array, v: Array, tolerant: bool = False) -> Pairing:
        """Pair each u with its v. A pair that cannot be matched raises `Stuck`, unless the walk is tolerant."""
        self._waiting: dict[int, list[tuple[Array, Array]]] = {}
        self._levels: list[int] = []
        self._steps: list[_Step] = []
        self._stuck, self._tolerant = [NOTHING], tolerant
        self._slots = self._pairs = 0
        roots, filled, leaves = self._push(u, v), [], [(NOTHING, NOTHING, NOTHING)]
        while self._levels:
            slots, keys = map(np.concatenate, zip(*self._waiting.pop(-heapq.heappop(self._levels))))
            first, inverse = ragged.distinct(keys, stable=False)
            keys = keys[first]
            u, v, pairs = keys >> 32, keys & 0xFFFFFFFF, self._new_pairs(len(keys))
            filled.append((slots, pairs[inverse]))
            kinds = STEP_KINDS[self.p.kind[u], self.q.kind[v]]
            kinds[(self.p.scope[u] == 0) & (u != self.p.one) & (v != self.q.one)] = PRODUCT  # nothing in common
            for kind in np.flatnonzero(np.bincount(kinds)).tolist():
                rows = np.flatnonzero(kinds == kind)
                if kind == LEAF:
                    leaves.append((pairs[rows], u[rows], v[rows]))
                else:
                    {SUM: self._sums, PRODUCT: self._products, DENSE: self._dense}[kind](pairs[rows], u[rows], v[rows])
        return self._assemble(roots, filled, *map(np.concatenate, zip(*leaves)))

    def _new_pairs(self, count: int) -> Array:
        self._pairs += count
        return np.arange(self._pairs - count, self._pairs)

    def _push(self, u: Array, v: Array) -> Array:
        """Queue pairs by depth, so that all the ways to reach a pair meet before it is expanded."""
        require_edges(self._slots + len(u), "the product")
        slots, keys = np.arange(self._slots, self._slots + len(u)), u << 32 | v
        self._slots += len(u)
        depths = np.maximum(self.p.depth[u], self.q.depth[v])
        order = np.argsort(depths.astype(np.uint16) if depths.max(initial=0) < 1 << 16 else depths, kind="stable")
        depths = depths[order]
        for start, stop in ragged.runs(depths):
            if (depth := int(depths[start])) not in self._waiting:
                self._waiting[depth] = []
                heapq.heappush(self._levels, -depth)
            self._waiting[depth].append((slots[order[start:stop]], keys[order[start:stop]]))
        return slots

    def _sums(self, pairs: Array, u: Array, v: Array) -> None:
        """Every input of one sum meets every input of the other. A unit that is no sum is its own only input."""
        p_counts, q_counts = (np.where(s.kind[w] == SUM, s.count[w], 1) for s, w in ((self.p, u), (self.q, v)))
        require_edges(
            self._slots + (p_counts * q_counts).sum(dtype=float) / (PRUNED_SHARE if self.masks else 1), "the product"
        )
        (p_inputs, p_edges), (q_inputs, q_edges) = _terms(self.p, u, p_counts), _terms(self.q, v, q_counts)
        owner, q_starts = ragged.owners(p_counts), q_counts.cumsum() - q_counts
        partners, kept, total = q_counts[owner], [(NOTHING, NOTHING)], self._slots
        for batch in ragged.batches(partners, max(1, CANDIDATE_WORDS // self.masks.width)):
            i = np.arange(batch.start, batch.stop).repeat(partners[batch])
            j = ragged.ranges(q_starts[owner[batch]], partners[batch])
            agree = self.agreeing(p_inputs[i], q_inputs[j]) if self.masks else slice(None)
            kept.append((i[agree], j[agree]))
            require_edges(total := total + len(kept[-1][0]), "the product")
        i, j = map(np.concatenate, zip(*kept))
        counts = np.bincount(owner[i], minlength=len(u))
        self._steps.append(_Step(SUM, pairs, counts, self._push(p_inputs[i], q_inputs[j]), (p_edges[i], q_edges[j])))

    def _products(self, pairs: Array, u: Array, v: Array) -> None:
        """Inputs with the same shared variables pair up, and each free input goes with the constant 1."""
        p, q = self.p, self.q
        (counts, a), (q_counts, b) = p.bound_inputs(u), q.bound_inputs(v)
        match = (counts == q_counts) & _is_product(p.kind[u]) & _is_product(q.kind[v])
        if not (match.all() and (p.scope[a] == q.scope[b]).all()):
            differ = p.scope[a[match.repeat(counts)]] != q.scope[b[match.repeat(q_counts)]]
            match[np.flatnonzero(match).repeat(counts[match])[differ]] = False
            before = u.copy(), v.copy()
            u[~match], v[~match] = regroup(p, q, u[~match], v[~match])
            self._give_up(pairs[u < 0], before[0][u < 0], before[1][u < 0])
            u, v = np.where(u < 0, p.one, u), np.where(v < 0, q.one, v)
            (counts, a), (_, b) = p.bound_inputs(u), q.bound_inputs(v)
        p_free, q_free = p.free[u], q.free[v]
        if p_free.any() or q_free.any():
            left, right = p.inputs[ragged.ranges(p.start[u], p_free)], q.inputs[ragged.ranges(q.start[v], q_free)]
            order = np.argsort(np.concatenate([*map(ragged.owners, (counts, p_free, q_free))]), kind="stable")
            a = np.concatenate([a, left, np.full(len(right), p.one)])[order]
            b = np.concatenate([b, np.full(len(left), q.one), right])[order]
            counts = counts + p_free + q_free
        self._steps.append(_Step(PRODUCT, pairs, counts, self._push(a, b)))

    def _dense(self, pairs: Array, u: Array, v: Array) -> None:
        """Two dense groups give one whose weights are the Kronecker product of theirs, kept as its factors."""
        (u_group, u_output), (v_group, v_output) = self.p.groups(u, self.q, v), self.q.groups(v, self.p, u)
        stacks: dict[object, list[tuple[Array, Dense]]] = defaultdict(list)
        order, stored = np.lexsort((u_group, v_group)), 0
        for start, stop in ragged.runs(u_group[order], v_group[order]):
            rows = order[start:stop]
            if not (groups := facing(self.p, self.q, int(u_group[rows[0]]), int(v_group[rows[0]]))):
                self._give_up(pairs[rows], u[rows], v[rows])
                self._steps.append(_Step(PRODUCT, pairs[rows], np.zeros(len(rows), np.int64), NOTHING))
                continue
            a, b = groups
            stored += sum(factor.nbytes for factor in a.factors + b.factors)
            require_memory(2 * stored + 32 * a.products * b.products, "the product of the dense layers")
            require_edges(self._slots + a.left.size * b.left.size + a.width * b.width, "the product")
            units = self._new_pairs(a.width * b.width)
            units[u_output[rows] * b.width + v_output[rows]] = pairs[rows]
            sides = (a.left[0], b.left[0]), (a.right[0], b.right[0])
            left, right = (self._push(x.repeat(len(y)), np.tile(y, len(x)))[None] for x, y in sides)
            block = Dense(left, right, a.factors + b.factors)
            stacks[block.shape].append((units, block))
        for stack in stacks.values():
            units, layer = np.concatenate([units for units, _ in stack]), Dense.join([block for _, block in stack])
            self._steps.append(_Step(DENSE, units, np.zeros(len(units), np.int64), NOTHING, dense=layer))

    def _give_up(self, pairs: Array, u: Array, v: Array) -> None:
        if len(pairs) and not self._tolerant:
            raise Stuck(int(u[0]), int(v[0]))
        self._stuck.append(pairs)

    def _assemble(self, roots: Array, filled: list[tuple[Array, Array]], leaves: Array, u: Array, v: Array) -> Pairing:
        """Number the pairs from the leaves up, which is the order of the steps reversed."""
        steps = [_Step(LEAF, leaves, np.zeros(len(leaves), np.int64), NOTHING), *reversed(self._steps)]
        order, sizes = np.concatenate([step.pairs for step in steps]), [len(step.pairs) for step in steps]
        number, target = np.zeros(self._pairs, np.int64), np.zeros(self._slots, np.int64)
        number[order] = np.arange(len(order))
        for slots, pairs in filled:
            target[slots] = number[pairs]
        inputs = target[np.concatenate([step.slots for step in steps])]
        graph = Graph(
            np.array([step.kind for step in steps], np.int8).repeat(sizes),
            np.arange(len(steps)).repeat(sizes),
            ragged.offsets_of(np.concatenate([step.counts for step in steps])),
            inputs,
            Signed.ones(len(inputs)),
            {int(number[step.pairs[0]]): step.dense.renumbered(target) for step in steps if step.dense},
        )
        p, q = self.p.circuit, self.q.circuit
        weights = []
        for side, circuit in enumerate((p, q)):
            edges = [step.edges[side] if step.edges else np.full(len(step.slots), -1) for step in steps]
            weights.append(Signed.join([circuit.graph.weights, Signed.ones(1)])[np.concatenate(edges)])
        both = _leaves(p, u, q, v), _leaves(q, v, p, u)
        return Pairing(graph, tuple(weights), both, target[roots], number[np.concatenate(self._stuck)])


def _is_product(kinds: Array) -> Array:
    return (kinds == PRODUCT) | (kinds == ONE)


def _terms(side: Operand, units: Array, counts: Array) -> tuple[Array, Array]:
    """The inputs of sums, and the edges that hold their weights."""
    is_sum = side.kind[units] == SUM
    if not is_sum.any():
        return units, np.full(len(units), -1)
    positions = ragged.ranges(side.start[units] * is_sum, counts)
    if is_sum.all():
        return side.inputs[positions], side.edge[positions]
    is_sum = is_sum.repeat(counts)
    return np.where(is_sum, side.inputs[positions], units.repeat(counts)), np.where(is_sum, side.edge[positions], -1)


def _leaves(circuit: Circuit, units: Array, other: Circuit, partners: Array) -> Leaves:
    """One side's leaves, where the constant 1 becomes a leaf on its partner's variable."""
    one = units >= len(circuit.leaves)
    if not one.any():
        return circuit.leaves.take(units)
    units = units.copy()
    units[one] = len(circuit.leaves) + other.leaves.variable[partners[one]]
    return Leaves.join([circuit.leaves, Leaves.ones(circuit.variables)]).take(units)
