"""∫ p·f as one batch, for an f that is a sum of fully factorised terms: a moment, a formula, a tree ensemble.

Under such a term p keeps its graph and only its leaves change, so each term is one more row of an evaluation.
That costs O(|p|) a term whatever p's vtree is, and builds nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit, aligned
from pcli.circuit.graph import DENSE, LEAF, SUM, Graph
from pcli.inference import drifts
from pcli.inference.evaluation import block_rows
from pcli.inference.logs import unit_values
from pcli.leaves.bounds import bounded_integrals, product_drifts
from pcli.leaves.leaves import Leaves
from pcli.runtime.parallel import in_order
from pcli.runtime.resources import max_edges, require_memory

PAIRS_AT_ONCE = 1 << 18  # products of two leaves: enough for those on shared splines to become large matrix products
BYTES_PER_PAIR = 40  # an integral with its sign and its drift, in the parts and again when they are joined
NO_LEAF = -1  # of a term, on a variable that f lacks


class Terms(NamedTuple):
    weights: Signed  # (terms,)
    leaves: Array  # (terms, variables)
    drifts: Array  # (terms,): of the weights


def flat_terms(f: Circuit) -> Terms | None:
    """The terms of f that are not zero. None if a product has a mixture below it, or they are too many."""
    graph = f.graph
    top = _below_the_sums(graph, max_edges() / max(1, len(f.variables)))
    if top is None:
        return None
    units, found = top
    weights = found.value
    leaves = np.full((len(units), len(f.variables)), NO_LEAF)
    terms = np.arange(len(units))
    while len(units):
        kinds = graph.kinds[units]
        counts, edges = ragged.select(graph.offsets, units)
        if (kinds == DENSE).any() or (counts[kinds == SUM] > 1).any():
            return None
        arrived = kinds == LEAF
        leaves[terms[arrived], f.leaves.variable[units[arrived]]] = units[arrived]
        terms = terms.repeat(counts)
        units = graph.inputs[edges]
        np.add.at(weights.log, terms, graph.weights.log[edges])
        weighted = np.flatnonzero(graph.weights.log[edges])
        added = rounding(graph.weights.log[edges[weighted]]) + rounding(weights.log[terms[weighted]])
        np.add.at(found.drift, terms[weighted], added)
        np.logical_xor.at(weights.negative, terms[graph.weights.negative[edges]], True)
    return Terms(weights[weights.nonzero], leaves[weights.nonzero], found.drift[weights.nonzero])


def _below_the_sums(graph: Graph, most: float) -> tuple[Array, Bounded] | None:
    """The (terms,) units that the sums at the top add up, and their weights. None if there are more than `most`."""
    units = np.array([len(graph) - 1])
    weights = Bounded.stored(Signed.ones(1))
    found_units = []
    found_weights = []
    while len(units):
        mixing = graph.kinds[units] == SUM
        found_units.append(units[~mixing])
        found_weights.append(weights[~mixing])
        sums = units[mixing]
        if (graph.offsets[sums + 1] - graph.offsets[sums]).sum(dtype=float) > most:
            return None
        counts, edges = ragged.select(graph.offsets, sums)
        units = graph.inputs[edges]
        weights = weights[mixing][ragged.owners(counts)] * Bounded.stored(graph.weights[edges])
    return np.concatenate(found_units), Bounded.join(found_weights)


class _Integrals(NamedTuple):
    """On one variable, the integrals of each of p's leaves times each of f's."""

    units: Array  # (ours,): p's leaves
    column: Array  # (terms,): which of f's each term has
    values: Bounded  # (ours, theirs)


class Factorised:
    def __init__(self, p: Circuit, f: Circuit, terms: Terms) -> None:
        self.p = p
        self.f = f
        self.terms = terms
        self.used = np.flatnonzero((terms.leaves != NO_LEAF).any(axis=0)).tolist()
        self._integrals: dict[int, _Integrals] = {}

    @staticmethod
    def of(p: Circuit, f: Circuit) -> Factorised | None:
        """None unless f is such a sum over variables of p. Both must be decomposable."""
        p, f = aligned(p, f)
        if f.leaves.has_joint or p.leaves.joint_variables.intersection(f.leaves.variable.tolist()):
            return None  # a term's leaves would have to be merged to meet a joint one
        if f.scopes.of(f.root) & ~p.scopes.of(p.root):
            return None
        terms = flat_terms(f)
        return None if terms is None else Factorised(p, f, terms)

    def integral(self) -> Real | None:
        """Over all the variables, with its error. None if a leaf's integral is infinite."""
        integrals = [self._integrals_on(variable) for variable in self.used]
        of_p = bounded_integrals(self.p.leaves)
        if not all((own.value.log < np.inf).all() for own in [of_p, *(own.values for own in integrals)]):
            return None
        count = len(self.terms.weights)

        def outputs(_: None, terms: Array) -> Bounded:
            """The (terms,) outputs of p, each with a term's leaves."""
            leaves = of_p[:, None][:, np.zeros(len(terms), np.int64)]
            for own in integrals:
                leaves[own.units] = own.values[:, own.column[terms]]
            return drifts.output(self.p.graph, leaves)

        step = block_rows(self.p.graph)
        blocks = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
        values = Bounded.join([Bounded.stored(Signed.ones(0)), *in_order(outputs, None, blocks)])
        whole = (values * Bounded(self.terms.weights, self.terms.drifts)).sum()
        return drifts.result(whole, self.p.graph, self.p.leaves, self.f.graph, self.f.leaves)

    def at(self, rows: Array) -> Signed | None:
        """The (rows,) values of p·f at (rows, variables), with gaps integrated out. None if a leaf's integral is infinite."""
        gaps = np.isnan(rows)
        integrals = {variable: self._integrals_on(variable) for variable in self.used if gaps[:, variable].any()}
        of_p = self.p.leaves.at(rows)
        needed = [of_p, *(own.values.value for own in integrals.values())]
        if not all((values.log < np.inf).all() for values in needed):
            return None
        factors = self._known_factors(rows)
        row, term = np.nonzero(factors.nonzero)  # of a tree's leaves, the cells that a row has leave only a few

        def outputs(_: None, cases: slice) -> Signed:
            """The (cases,) outputs of p, each at a row and with a term's leaves on its gaps."""
            leaves = of_p[:, row[cases]]
            for variable, own in integrals.items():
                lacking = np.flatnonzero(gaps[row[cases], variable])
                leaves[own.units[:, None], lacking] = own.values.value[:, own.column[term[cases][lacking]]]
            return unit_values(self.p.graph, leaves)[[-1]][0]  # a copy, which lets go of the other units

        step = block_rows(self.p.graph)
        blocks = (slice(start, start + step) for start in range(0, len(row), step))
        values = Signed.join([Signed.ones(0), *in_order(outputs, None, blocks)])
        offsets = ragged.offsets_of(np.bincount(row, minlength=len(rows)))
        return (values * factors[row, term]).sum_rows(offsets)

    def _known_factors(self, rows: Array) -> Signed:
        """(rows, terms): each term's weight, times its leaves at the cells that (rows, variables) has."""
        of_f = self.f.leaves.at(np.nan_to_num(rows))
        factors = Signed.exp(np.zeros((len(rows), len(self.terms.weights)))) * self.terms.weights[None]
        for variable in self.used:
            known = np.flatnonzero(~np.isnan(rows[:, variable]))
            factors[known] = factors[known] * of_f[self.terms.leaves[None, :, variable], known[:, None]]
        return factors

    def _integrals_on(self, variable: int) -> _Integrals:
        if variable not in self._integrals:
            ours = np.flatnonzero(self.p.leaves.variable == variable)
            theirs, column = np.unique(self.terms.leaves[:, variable], return_inverse=True)
            values = _integrals_of_pairs(self.p.leaves.take(ours), self.f.leaves.take(theirs))
            self._integrals[variable] = _Integrals(ours, column, values)
        return self._integrals[variable]


def _integrals_of_pairs(a: Leaves, b: Leaves) -> Bounded:
    """The (a, b) integrals of the products of leaves on one variable."""
    pairs = len(a) * len(b)
    require_memory(BYTES_PER_PAIR * pairs, "the integrals of the leaves")
    both = Leaves.join([a.compact(), b.compact()])  # in one batch, so that no product has to merge two

    def integrals(_: None, start: int) -> Bounded:
        """Of the next (pairs,)."""
        i, j = np.divmod(np.arange(start, min(start + PAIRS_AT_ONCE, pairs)), len(b))
        sides = both.take(i), both.take(len(a) + j)
        return bounded_integrals(sides[0] * sides[1]).widened(product_drifts(sides, (1, 1)))

    return Bounded.join(list(in_order(integrals, None, range(0, pairs, PAIRS_AT_ONCE)))).reshape(len(a), -1)
