"""What a pair walk gives: the wiring of a product, on which callers put numbers, leaves or truth values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.leaves.leaves import Leaves


@dataclass(frozen=True, eq=False)
class Pairing:
    """Each side keeps its own weights and leaves, so one walk serves any powers of deterministic circuits."""

    wiring: Graph  # its sparse weights mean nothing
    weights: tuple[Signed, ...]  # for each side, (edges,)
    side_of_factors: Mapping[int, tuple[int, ...]]  # for each dense layer, whose each of its factors is
    sides: tuple[Leaves, ...]  # for each side, its part of every leaf
    roots: Array  # (pairs,): the units of the pairs that the walk began with
    stuck: Array  # (pairs,): products that stand for pairs which could not be matched

    @staticmethod
    def alone(circuit: Circuit) -> Pairing:
        """One circuit as the only side."""
        graph = circuit.graph
        side_of_factors = {start: (0,) * len(groups.factors) for start, groups in graph.dense.items()}
        roots = np.array([circuit.root])
        return Pairing(graph, (graph.weights,), side_of_factors, (circuit.leaves,), roots, roots[:0])

    @property
    def root(self) -> int:
        return int(self.roots[0])

    def graph(self, *powers: float) -> Graph:
        """The graph of the product of each side to its power."""
        raised = (own if alpha == 1 else own**alpha for own, alpha in zip(self.weights, powers, strict=True))
        dense = {
            start: groups.raised([powers[side] for side in self.side_of_factors[start]])
            for start, groups in self.wiring.dense.items()
        }
        return replace(self.wiring, weights=reduce(mul, raised), dense=dense)

    def leaves(self, *powers: float) -> Leaves:
        """The leaves of that product."""
        return reduce(mul, (own**alpha for own, alpha in zip(self.sides, powers, strict=True)))
