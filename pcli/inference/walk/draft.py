"""The product's graph while the walk draws it up from the top down, before its units can have their numbers."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.walk import WalkLoops
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, LEAF, Graph
from pcli.inference.walk.operand import UNWEIGHTED, Operand
from pcli.inference.walk.pairing import Pairing, Part, Weights
from pcli.leaves.leaves import Leaves
from pcli.runtime.resources import require_edges

NOTHING = np.zeros(0, np.int64)  # the start of every list that is joined, so that none is empty
UNIT_BITS = 32  # a pair's key holds both of its units in one int64


class Pairs(NamedTuple):
    """(pairs,) arrays: each pair's number, and its unit in each of the two circuits."""

    numbers: Array
    u: Array
    v: Array

    def take(self, index: Array) -> Pairs:
        """`index` is (pairs,) flags or (chosen,) positions."""
        return Pairs(self.numbers[index], self.u[index], self.v[index])


class Step(NamedTuple):
    """A layer of the product. Its inputs are slots, which learn their pair's number when that pair's turn comes."""

    kind: int
    pairs: Array  # (units,)
    counts: Array  # (units,): of inputs
    slots: Array  # (edges,)
    edges: tuple[Array, Array] | None = None  # (edges,) for each side: where the weight stands in its circuit
    groups: Dense | None = None  # with slots for inputs
    side_of_factors: tuple[int, ...] = ()

    @staticmethod
    def without_edges(kind: int, pairs: Array) -> Step:
        """Of (units,) pairs."""
        return Step(kind, pairs, np.zeros(len(pairs), np.int64), NOTHING)


class Draft:
    def __init__(self, p: Operand, q: Operand, loops: WalkLoops) -> None:
        self.loops = loops
        self.p = p
        self.q = q
        self.slots = 0
        self.steps: list[Step] = []
        self.leaves = [Pairs(NOTHING, NOTHING, NOTHING)]
        self.stuck = [NOTHING]
        self._pairs = 0
        self._waiting: dict[int, list[tuple[Array, Array]]] = {}  # slots and their keys, by depth
        self._depths: list[int] = []  # those with any waiting, negated: a heap that gives the greatest first
        self._filled: list[tuple[Array, Array]] = []  # slots and their pairs

    def new_pairs(self, count: int) -> Array:
        """(count,) unused numbers."""
        self._pairs += count
        return np.arange(self._pairs - count, self._pairs)

    def push(self, u: Array, v: Array) -> Array:
        """Queue (pairs,) of units by depth, so that all the ways to reach a pair meet before it is expanded.

        Returns a slot for each.
        """
        require_edges(self.slots + len(u), "the product")
        slots = np.arange(self.slots, self.slots + len(u))
        self.slots += len(u)
        keys = u << UNIT_BITS | v
        depths = np.maximum(self.p.depth[u], self.q.depth[v])
        if not len(u):
            return slots
        if not np.count_nonzero(depths != depths[0]):
            self._queue(int(depths[0]), slots, keys)
            return slots
        shallow = depths.max() < 1 << 16  # numpy sorts 16-bit numbers by radix, in linear time
        order = (depths.astype(np.uint16) if shallow else depths).argsort(kind="stable")
        depths = depths[order]
        for start, stop in ragged.runs(depths):
            alike = order[start:stop]
            self._queue(int(depths[start]), slots[alike], keys[alike])
        return slots

    def _queue(self, depth: int, slots: Array, keys: Array) -> None:
        """(pairs,) of one depth."""
        if depth not in self._waiting:
            self._waiting[depth] = []
            heapq.heappush(self._depths, -depth)
        self._waiting[depth].append((slots, keys))

    def frontiers(self) -> Iterator[Pairs]:
        """The distinct pairs of the greatest depth that is waiting, until none is."""
        while self._depths:
            depth = -heapq.heappop(self._depths)
            slots, keys = map(np.concatenate, zip(*self._waiting.pop(depth)))
            keys, inverse = self.loops.distinct(keys)
            numbers = self.new_pairs(len(keys))
            self._filled.append((slots, numbers[inverse]))
            yield Pairs(numbers, keys >> UNIT_BITS, keys & ((1 << UNIT_BITS) - 1))

    def finish(self, roots: Array) -> Pairing:
        """Number the pairs from the leaves up, which is the order of the steps reversed. `roots` is (pairs,) slots."""
        leaves = Pairs(*map(np.concatenate, zip(*self.leaves)))
        steps = [Step.without_edges(LEAF, leaves.numbers), *reversed(self.steps)]
        order = np.concatenate([step.pairs for step in steps])
        unit_of_pair = np.zeros(self._pairs, np.int64)
        unit_of_pair[order] = np.arange(len(order))
        unit_of_slot = np.zeros(self.slots, np.int64)
        for slots, pairs in self._filled:
            unit_of_slot[slots] = unit_of_pair[pairs]

        p = self.p.circuit
        q = self.q.circuit
        inputs = unit_of_slot[np.concatenate([step.slots for step in steps])]
        sizes = [len(step.pairs) for step in steps]
        dense = {int(unit_of_pair[step.pairs[0]]): step for step in steps if step.kind == DENSE}
        wiring = Graph(
            kinds=np.array([step.kind for step in steps], np.int8).repeat(sizes),
            depths=np.arange(len(steps)).repeat(sizes),
            offsets=ragged.offsets_of(np.concatenate([step.counts for step in steps])),
            inputs=inputs,
            weights=Signed.ones(0),
            dense={start: step.groups.renumbered(unit_of_slot) for start, step in dense.items() if step.groups},
        )
        return Pairing(
            wiring,
            weights=(_weights(p, steps, 0), _weights(q, steps, 1)),
            side_of_factors={start: step.side_of_factors for start, step in dense.items()},
            parts=(_leaves(p, leaves.u, q, leaves.v), _leaves(q, leaves.v, p, leaves.u)),
            roots=unit_of_slot[roots],
            stuck=unit_of_pair[np.concatenate(self.stuck)],
        )


def _weights(circuit: Circuit, steps: list[Step], side: int) -> Weights:
    """One side's weight on each of the product's (edges,)."""
    edges = [step.edges[side] if step.edges else np.full(len(step.slots), UNWEIGHTED) for step in steps]
    with_a_last_one = Signed.join([circuit.graph.weights, Signed.ones(1)])
    return Weights(with_a_last_one, np.concatenate(edges))


def _leaves(circuit: Circuit, units: Array, other: Circuit, partners: Array) -> Part:
    """One side's (leaves,) units as leaves, where the constant 1 becomes a leaf on its partner's variable."""
    is_one = units >= len(circuit.leaves)
    if not is_one.any():
        return Part(circuit.leaves, units)
    units = units.copy()
    units[is_one] = len(circuit.leaves) + other.leaves.variable[partners[is_one]]
    return Part(Leaves.join([circuit.leaves, Leaves.ones(circuit.variables)]), units)
