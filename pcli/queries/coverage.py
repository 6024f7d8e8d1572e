"""Whether one circuit has mass outside another's support. It counts in whole numbers, so no mass is too small."""

import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM, Graph
from pcli.inference.requirements import SUPPORT, require
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import union
from pcli.queries.algebra import Expression
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import NotTractable


def escapes(integral: Integrator, p: Circuit, q: Circuit) -> bool:
    """Count the cells under each of p's terms, alone and inside the support of q, which must be deterministic."""
    require(q, SUPPORT, integral.purpose)
    q = integral.sparse(q)
    if p is q or (set(union(q.variables, p.variables)) == set(q.variables) and _has_full_support(q)):
        return False
    p, cuts = integral.sparse(p), _cuts([p, q])
    pairing = integral.pairing(p, q)
    graph = pairing.graph.reweighted(pairing.weights[0] * pairing.weights[1])
    both = pairing.leaves[0] * pairing.leaves[1]

    def covered(weighty: Array | None = None) -> bool:
        inside = _count(graph, both, cuts, weighty)[pairing.roots[0]]
        return bool(inside == _count(p.graph, p.leaves, cuts, weighty)[-1])

    def lost() -> float:
        return integral(Expression.of(p)).log - integral(Expression.of(p) * Expression.of(q) ** 0).log

    if covered():
        return False
    # Conditioning on x <= 1 leaves a cell that holds the one float 1, and stands for a point without mass.
    wide = cuts[1:] > np.nextafter(cuts[:-1], np.inf)
    if not wide.all() and covered(wide) and lost() < 1e-6:
        return False
    if (p.graph.signed or p.leaves.signs[1].any()) and lost() < 1e-9:  # a square, whose terms may cancel out there
        raise NotTractable(
            f"{p.source} has terms of both signs outside the support of {q.source}, and rounding hides whether "
            "they cancel. --restricted integrates over the common support."
        )
    return True


def _has_full_support(circuit: Circuit) -> bool:
    cuts = _cuts([circuit])
    cells = math.prod(len(variable.states) or len(cuts) - 1 for variable in circuit.variables)
    return bool(_count(circuit.graph, circuit.leaves, cuts)[-1] == cells)


def _cuts(circuits: Sequence[Circuit]) -> Array:
    ends = [
        end
        for circuit in circuits
        for end in (circuit.leaves.batch(RealLeaves).low, circuit.leaves.batch(RealLeaves).high)
    ]
    cuts = np.concatenate([[-np.inf, np.inf], *ends])
    return cuts[ragged.distinct(cuts)[0]]  # a plain np.unique would import numpy.ma, which takes longer than a query


def _count(graph: Graph, leaves: Leaves, cuts: Array, weighty: Array | None = None) -> Array:
    """The cells under each unit's terms. Of the intervals between the cuts, the `weighty` ones count, or else all."""
    before = np.arange(len(cuts)) if weighty is None else ragged.offsets_of(weighty)
    tables, reals = leaves.batch(CategoricalLeaves), leaves.batch(RealLeaves)
    states = ragged.reduce(np.add, tables.entries.nonzero.astype(np.int64), tables.offsets, 0)
    intervals = (before[cuts.searchsorted(reals.high)] - before[cuts.searchsorted(reals.low)]) * reals.nonzero()
    counts, weighs = graph.allocate(leaves.woven([states, intervals]).astype(object)), graph.weights.nonzero
    for layer in graph.layers:
        below = counts[layer.inputs]
        below[~weighs[layer.edges]] = 0
        counts[layer.units] = (
            layer.reduce(np.add, below, 0) if layer.kind == SUM else layer.reduce(np.multiply, below, 1)
        )
    return counts
