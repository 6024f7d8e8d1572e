"""∫ p·f as one batch, for an f that is a sum of fully factorised terms: a moment, a formula, a tree ensemble.

Under such a term p keeps its graph and only its leaves change, so each term is one more row of an evaluation.
That costs O(|p|) a term whatever p's vtree is, and builds nothing.
"""

from __future__ import annotations

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit, aligned
from pcli.circuit.graph import DENSE, LEAF, SUM, Graph
from pcli.inference.evaluation import block_rows
from pcli.leaves.leaves import Leaves
from pcli.runtime.parallel import in_order
from pcli.runtime.resources import max_edges, require_memory

PAIRS_AT_ONCE = 1 << 15


def flat_terms(graph: Graph, variables: Array, count: int) -> tuple[Signed, Array] | None:
    """Each term's weight, and its leaf on each variable or -1. None if a product has a mixture below it."""
    units, weights, done = np.array([len(graph) - 1]), Signed.ones(1), list[tuple[Array, Signed]]()
    while len(units):
        mixing = graph.kinds[units] == SUM
        done.append((units[~mixing], weights[~mixing]))
        if ragged.lengths(graph.offsets)[units[mixing]].sum(dtype=float) * max(1, count) > max_edges():
            return None
        counts, edges = ragged.select(graph.offsets, units[mixing])
        units, weights = graph.inputs[edges], weights[mixing][ragged.owners(counts)] * graph.weights[edges]
    units, weights = np.concatenate([part for part, _ in done]), Signed.join([part for _, part in done])
    terms, found = np.arange(len(units)), list[tuple[Array, Array]]()
    while len(units):
        kinds = graph.kinds[units]
        found.append((terms[kinds == LEAF], units[kinds == LEAF]))
        counts, edges = ragged.select(graph.offsets, units)
        if (kinds == DENSE).any() or (counts[kinds == SUM] > 1).any():
            return None
        terms, units = terms.repeat(counts), graph.inputs[edges]
        np.add.at(weights.log, terms, graph.weights.log[edges])
        np.logical_xor.at(weights.negative, terms[graph.weights.negative[edges]], True)
    leaves = np.full((len(weights), count), -1)
    for terms, units in found:
        leaves[terms, variables[units]] = units
    return weights[weights.nonzero], leaves[weights.nonzero]


class Factorised:
    def __init__(self, p: Circuit, f: Circuit, weights: Signed, terms: Array) -> None:
        self.p, self.f, self.weights, self.terms = p, f, weights, terms
        self.used = np.flatnonzero((terms >= 0).any(axis=0)).tolist()
        self._tables: dict[int, tuple[Array, Array, Signed]] = {}

    @staticmethod
    def of(p: Circuit, f: Circuit) -> Factorised | None:
        """None unless f is such a sum over variables of p. Both must be decomposable."""
        p, f = aligned(p, f)
        if f.scopes.of(f.root) & ~p.scopes.of(p.root):
            return None
        found = flat_terms(f.graph, f.leaves.variable, len(p.variables))
        return found and Factorised(p, f, *found)

    def _table(self, variable: int) -> tuple[Array, Array, Signed]:
        """p's leaves on a variable, each term's column, and the integrals of those leaves times the terms' own."""
        if variable not in self._tables:
            ours = np.flatnonzero(self.p.leaves.variable == variable)
            theirs, column = np.unique(self.terms[:, variable], return_inverse=True)
            require_memory(24 * len(ours) * len(theirs), "the integrals of the leaves")
            a, b = self.p.leaves.take(ours).compact(), self.f.leaves.take(theirs).compact()
            both, parts = Leaves.join([a, b]), []  # on one list of flows, so that the products need not merge two
            for start in range(0, len(a) * len(b), PAIRS_AT_ONCE):
                i, j = np.divmod(np.arange(start, min(start + PAIRS_AT_ONCE, len(a) * len(b))), len(b))
                parts.append((i, len(a) + j))
            table = Signed.join(
                list(in_order(lambda leaves, ij: (leaves.take(ij[0]) * leaves.take(ij[1])).integrals, both, parts))
            )
            self._tables[variable] = (
                ours,
                column,
                Signed(table.log.reshape(len(a), -1), table.negative.reshape(len(a), -1)),
            )
        return self._tables[variable]

    def integral(self) -> Real | None:
        values = self.at(np.full((1, len(self.p.variables)), np.nan))
        return None if values is None else Real.of(values[0])

    def at(self, rows: Array) -> Signed | None:
        """p·f at each row, with its gaps integrated out. None if a leaf's integral is infinite."""
        gaps = np.isnan(rows)
        tables = {variable: self._table(variable) for variable in self.used if gaps[:, variable].any()}
        of_p, of_f = self.p.leaves.at(rows), self.f.leaves.at(np.nan_to_num(rows))
        if not all((values.log < np.inf).all() for values in (of_p, *(table for _, _, table in tables.values()))):
            return None
        factors = Signed.exp(np.zeros((len(rows), len(self.terms)))) * self.weights[None]
        for variable in self.used:
            seen = np.flatnonzero(~gaps[:, variable])
            factors[seen] = factors[seen] * of_f[self.terms[None, :, variable], seen[:, None]]
        row, term = np.nonzero(factors.nonzero)  # of a tree's leaves, the cells that a row has leave only a few

        def block(_: None, part: slice) -> Signed:
            leaves = of_p[:, row[part]]
            for variable, (ours, column, table) in tables.items():
                open_ = np.flatnonzero(gaps[row[part], variable])
                leaves[ours[:, None], open_] = table[:, column[term[part][open_]]]
            return self.p.graph.evaluate(leaves)[[-1]][0]

        step = block_rows(self.p.graph)
        values = Signed.join(
            [Signed.ones(0), *in_order(block, None, (slice(at, at + step) for at in range(0, len(row), step)))]
        )
        return (values * factors[row, term]).sum_rows(ragged.offsets_of(np.bincount(row, minlength=len(rows))))
