"""What a pair walk gives: the wiring of a product, on which callers put numbers, leaves or truth values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add, mul
from typing import NamedTuple

import numpy as np

from pcli.arrays.bounded import rounding
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves

FEW_STATES = 2  # from a table of so many there is next to nothing to cut


class Weights(NamedTuple):
    """One side's weights on the product's edges."""

    own: Signed  # (the side's edges,)
    edges: Index  # (edges,), into those


class Part(NamedTuple):
    """One side's part of the product's leaves."""

    own: Leaves
    chosen: Array | None = None  # (leaves,), into those; None for all in their order

    def taken(self) -> Leaves:
        return self.own if self.chosen is None else self.own.take(self.chosen)

    def tables(self) -> tuple[CategoricalLeaves, Array]:
        """Its own categorical leaves, and the (tables,) positions of the chosen among them."""
        tables = self.own.batch(CategoricalLeaves)
        ranks = np.full(len(self.own), -1)
        ranks[self.own.units_of(CategoricalLeaves)] = np.arange(len(tables))
        chosen = ranks if self.chosen is None else ranks[self.chosen]
        return tables, chosen[chosen >= 0]

    def with_tables(self, tables: CategoricalLeaves) -> Part:
        """With these for the chosen categorical leaves, whose own tables are never gathered."""
        stateless = self.own.with_batch(self.own.batch(CategoricalLeaves).without_states())
        return Part(Part(stateless, self.chosen).taken().with_batch(tables))


@dataclass(frozen=True, eq=False)
class Pairing:
    """Each side keeps its own weights and leaves, so one walk serves any powers of deterministic circuits."""

    wiring: Graph  # without its sparse weights
    weights: tuple[Weights, ...]  # for each side
    side_of_factors: Mapping[int, tuple[int, ...]]  # for each dense layer, whose each of its factors is
    parts: tuple[Part, ...]  # for each side
    roots: Array  # (pairs,): the units of the pairs that the walk began with
    stuck: Array  # (pairs,): products that stand for pairs which could not be matched

    @staticmethod
    def alone(circuit: Circuit) -> Pairing:
        """One circuit as the only side."""
        graph = circuit.graph
        side_of_factors = {start: (0,) * len(groups.factors) for start, groups in graph.dense.items()}
        roots = np.array([circuit.root])
        weights = Weights(graph.weights, slice(None))
        return Pairing(graph, (weights,), side_of_factors, (Part(circuit.leaves),), roots, roots[:0])

    @property
    def root(self) -> int:
        return int(self.roots[0])

    @cached_property
    def sides(self) -> tuple[Leaves, ...]:
        """For each side, its part of every leaf."""
        return tuple(part.taken() for part in self.parts)

    @property
    def for_integrals(self) -> Pairing:
        """With each pair of tables cut to the states that both allow, so that an indicator costs one and not them all.

        Its leaves no longer say which states those are. They can be integrated and counted, but make no circuit.
        """
        if len(self.parts) == 1 or self.parts[0].own.batch(CategoricalLeaves).sizes.max(initial=0) <= FEW_STATES:
            return self
        return self._on_common_states

    @cached_property
    def _on_common_states(self) -> Pairing:
        ours, theirs = self.parts
        our_tables, their_tables = CategoricalLeaves.on_common_states(*ours.tables(), *theirs.tables())
        return replace(self, parts=(ours.with_tables(our_tables), theirs.with_tables(their_tables)))

    def graph(self, *powers: float) -> Graph:
        """The graph of the product of each side to its power."""
        sides = zip(self.weights, powers, strict=True)
        raised = ((own if alpha == 1 else own**alpha)[edges] for (own, edges), alpha in sides)
        dense = {
            start: groups.raised([powers[side] for side in self.side_of_factors[start]])
            for start, groups in self.wiring.dense.items()
        }
        return replace(self.wiring, weights=reduce(mul, raised), dense=dense)

    def drifts(self, *powers: float) -> Array:
        """The (edges,) drifts of that graph's weights: those of the sides, whose logarithms may cancel.

        Each logarithm is rounded twice: when it is stored, and when it is scaled and added.
        """
        sides = zip(self.weights, powers, strict=True)
        return reduce(add, ((abs(alpha) * rounding(2 * own.log))[edges] for (own, edges), alpha in sides))

    def leaves(self, *powers: float) -> Leaves:
        """The leaves of that product."""
        return reduce(mul, (own**alpha for own, alpha in zip(self.sides, powers, strict=True)))
