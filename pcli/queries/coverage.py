"""Whether one circuit has mass outside another's support. It counts in whole numbers, so no mass is too small."""

import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.inference.requirements import SUPPORT
from pcli.inference.semirings import Counts
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables, are_real, union
from pcli.networks.deferred import tables_in
from pcli.operations.restructuring import ensured
from pcli.queries.algebra import Expression
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import NotTractable

POINT_MASS = 1e-6  # a share of the mass below the precision that results promise
ROUNDING = 1e-9  # a share of the mass that cancelling terms can leave behind


def escapes(integral: Integrator, p: Circuit, q: Circuit) -> bool:
    """Count the cells under each of p's terms, alone and inside the support of q, which must be deterministic."""
    q = ensured(q, SUPPORT, integral.purpose)
    has_every_state = dict(union(q.variables, p.variables)) == dict(q.variables)
    if p is q or (has_every_state and _has_full_support(q)):
        return False
    pairing, walked = integral.pairing(p, q)
    cuts = _cuts([walked] if tables_in(q) else [walked, q])
    graph = pairing.graph(1, 1)
    leaves = pairing.leaves(1, 1)
    variables = union(p.variables, q.variables)

    def covered(cells: _Cells) -> bool:
        inside = cells.count(graph, leaves, variables)[pairing.root]
        return bool(inside == cells.count(walked.graph, walked.leaves, walked.variables)[walked.root])

    def lost() -> float:
        return integral(Expression.of(p)).log - integral(Expression.of(p) * Expression.of(q) ** 0).log

    if covered(_Cells(cuts)):
        return False
    # Conditioning on x <= 1 leaves a cell that holds the one float 1, and stands for a point without mass.
    wide = cuts[1:] > np.nextafter(cuts[:-1], np.inf)
    if not wide.all() and covered(_Cells(cuts, wide)) and lost() < POINT_MASS:
        return False
    if (
        walked.graph.signed or walked.leaves.signed
    ) and lost() < ROUNDING:  # a square, whose terms may cancel out there
        raise NotTractable(
            f"{p.source} has terms of both signs outside the support of {q.source}, and rounding hides whether "
            "they cancel. --restricted integrates over the common support."
        )
    return True


class _Cells:
    """A categorical variable's cells are its states, and a real one's are the intervals between some cuts."""

    def __init__(self, cuts: Array, counted: Array | None = None) -> None:
        """`cuts` is (cells + 1,), and `counted` has (cells,) flags for those that count, if not all do."""
        self.cuts = cuts
        self.before = np.arange(len(cuts)) if counted is None else ragged.offsets_of(counted)

    def count(self, graph: Graph, leaves: Leaves, variables: Variables) -> Array:
        """The (units,) numbers of cells under each unit's terms."""
        support = leaves.support
        real = are_real(variables)[support.variable]
        cells = np.ones(len(real), np.int64)
        first, stop = (self.before[self.cuts.searchsorted(end[real])] for end in (support.low, support.high))
        cells[real] = stop - first
        first_variable = support.variable == leaves.variable[support.leaf]
        counts = np.bincount(support.leaf, cells * first_variable, len(leaves))
        of_leaves = counts.astype(np.int64).astype(object)
        # A joint leaf's support is the product of its intervals.
        np.multiply.at(of_leaves, support.leaf[~first_variable], cells[~first_variable].astype(object))
        return Counts().of(graph, of_leaves)


def _has_full_support(circuit: Circuit) -> bool:
    if network := tables_in(circuit):  # for one with zeros, the walk will tell
        has_zeros = any((table == -np.inf).any() for _, table in network.factors)
        return not (has_zeros or network.gates or network.allowed)
    cuts = _cuts([circuit])
    cells = math.prod(len(cuts) - 1 if variable.is_real else len(variable.states) for variable in circuit.variables)
    return bool(_Cells(cuts).count(circuit.graph, circuit.leaves, circuit.variables)[circuit.root] == cells)


def _cuts(circuits: Sequence[Circuit]) -> Array:
    """The sorted (cuts,) at which any real leaf's interval ends, from −∞ to ∞."""
    ends = [np.array([-np.inf, np.inf])]
    for circuit in circuits:
        support = circuit.leaves.support
        real = are_real(circuit.variables)[support.variable]
        ends += [support.low[real], support.high[real]]
    cuts = np.concatenate(ends)
    distinct, _ = ragged.distinct(cuts)  # a plain np.unique would import numpy.ma, which takes longer than a query
    return cuts[distinct]
