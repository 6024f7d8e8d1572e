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
from pcli.queries.integrator import Integrator, Walked
from pcli.runtime.errors import NotTractable

POINT_MASS = 1e-6  # a share of the mass below the precision that results promise
ROUNDING = 1e-9  # a share of the mass that cancelling terms can leave behind


def escapes(integral: Integrator, p: Circuit, q: Circuit) -> bool:
    """Count the cells under each of p's terms, alone and inside the support of q, which must be deterministic."""
    q = ensured(q, SUPPORT, integral.purpose)
    has_every_state = dict(union(q.variables, p.variables)) == dict(q.variables)
    if p is q or (has_every_state and _has_full_support(q)):
        return False
    found = integral.read((p, q), _covered)
    assert found is not None
    covered, walked = found
    if covered:
        return False

    def lost() -> float:
        return integral(Expression.of(p)).log - integral(Expression.of(p) * Expression.of(q) ** 0).log

    # Conditioning on x <= 1 leaves a cell that holds the one float 1, and stands for a point without mass.
    if not _wide(_cuts([walked, q])).all():  # which cells those are depends on the pair, so its walk is its own
        ((covered, _),) = _covered(integral.walk((p, q)), wide_only=True)
        if covered and lost() < POINT_MASS:
            return False
    signed = walked.graph.signed or walked.leaves.signed
    if signed and lost() < ROUNDING:  # a square, whose terms may cancel out there
        raise NotTractable(
            f"{p.source} has terms of both signs outside the support of {q.source}, and rounding hides whether "
            "they cancel. --restricted integrates over the common support."
        )
    return True


def _covered(walked: Walked, wide_only: bool = False) -> list[tuple[bool, Circuit]]:
    """For each pair, whether all of the cells under p's terms are inside q's support, and p as it was walked."""
    firsts = list(dict.fromkeys(walked.firsts))
    cuts = _cuts([*firsts, *dict.fromkeys(q for _, q in walked.cases)])
    cells = _Cells(cuts, _wide(cuts) if wide_only else None)
    pairing = walked.pairing.for_integrals
    variables = union(*(circuit.variables for circuit in walked.cases[0]))  # which all the pairs number alike
    inside = cells.count(pairing.graph(1, 1), pairing.leaves(1, 1), variables)[pairing.roots]
    alone = {p: cells.count(p.graph, p.leaves, p.variables)[p.root] for p in firsts}
    return [(bool(count == alone[p]), p) for count, p in zip(inside, walked.firsts)]


def _wide(cuts: Array) -> Array:
    """(cells,): whether it holds more than one float."""
    return cuts[1:] > np.nextafter(cuts[:-1], np.inf)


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
    if "full support" not in circuit.prepared:
        cuts = _cuts([circuit])
        sizes = (len(cuts) - 1 if variable.is_real else len(variable.states) for variable in circuit.variables)
        cells = _Cells(cuts).count(circuit.graph, circuit.leaves, circuit.variables)[circuit.root]
        circuit.prepared["full support"] = cells == math.prod(sizes)
    return bool(circuit.prepared["full support"])


def _cuts(circuits: Sequence[Circuit]) -> Array:
    """The sorted (cuts,) at which any real leaf's interval ends, from −∞ to ∞."""
    ends = [np.array([-np.inf, np.inf])]
    for circuit in circuits:
        if tables_in(circuit):  # it has no real leaf, and would be compiled to find that out
            continue
        support = circuit.leaves.support
        real = are_real(circuit.variables)[support.variable]
        ends += [support.low[real], support.high[real]]
    cuts = np.concatenate(ends)
    distinct, _ = ragged.distinct(cuts)  # a plain np.unique would import numpy.ma, which takes longer than a query
    return cuts[distinct]
