"""Which cell of a row a circuit blames, from one pass up and one down, and what it expected there.

The blame goes to the cell with the best odds of being an error: its chance as one, over its probability given the rest
of the row. The output is linear in the leaves on one variable, so those odds are the sum over these leaves of

    share × (the leaf without the cell × the cell's chance as an error) / the leaf.
"""

import numpy as np

from pcli.analysis.markers import markers_of
from pcli.analysis.outliers.findings import NO_COLUMN, Blame
from pcli.analysis.outliers.spreads import Spreads
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.inference.evaluation import block_rows
from pcli.inference.logs import unit_values
from pcli.inference.shares import shares
from pcli.leaves.joint.family import JointLeaves
from pcli.logic.conditioning import MAX_LOG
from pcli.queries.posterior import Posterior

DEEP = 100  # nats below an error, down to which a leaf is read as it is. Shares underflow at 708
DEEPEST = 50  # nats further, into which all the rest is squeezed, 0 included
LEAST_STEP = 32  # rows at once, which still hides Python's cost for each layer
SURE_GAP = np.log(2)  # odds against a marker's no, at which it is less likely than yes


class Blamer:
    """Threads can share it. Its rows are (rows, variables), with nan for gaps."""

    def __init__(self, posterior: Posterior, spreads: Spreads) -> None:
        circuit = posterior.circuit
        leaves = circuit.leaves
        self._posterior = posterior
        self._spreads = spreads
        self._markers = markers_of(circuit.variables)
        self._integrals = posterior.leaves.integrals.finite().log
        joint = leaves.units_of(JointLeaves)
        on_each = [leaves.on(at) for at in range(len(circuit.variables))]
        self._single = [np.setdiff1d(units, joint) for units in on_each]  # by variable
        self._joint = {at: np.intersect1d(on_each[at], joint) for at in sorted(leaves.joint_variables)}
        self._joint_leaves = {at: leaves.take(units) for at, units in self._joint.items()}
        widest = leaves.scopes().shape[1]
        self.step = min(block_rows(circuit.graph), max(LEAST_STEP, block_rows(circuit.graph) // widest))

    def __call__(self, rows: Array, unseen: Array) -> Blame:
        """`unseen` flags the gaps of (rows, variables) that were labels which the circuit lacks."""
        odds = np.where(unseen, np.inf, self.log_odds(rows))
        for marker in self._markers:  # a value is seldom wrong just by being there
            is_harmless = (rows[:, marker.variable] == marker.no) & (odds[:, marker.variable] < SURE_GAP)
            odds[is_harmless, marker.variable] = -np.inf
        column = np.where(odds.max(axis=1) > -np.inf, odds.argmax(axis=1), NO_COLUMN)
        asked = column.copy()  # the variable whose value is expected
        rest = rows.copy()
        for marker in self._markers:
            blamed = column == marker.variable
            column[blamed] = marker.column
            asked[blamed] = np.where(rows[blamed, marker.variable] == marker.no, NO_COLUMN, marker.column)
            rest[blamed, marker.variable] = marker.no
        return Blame(column, self._expected(rest, asked))

    @quiet
    def log_odds(self, rows: Array) -> Array:
        """(rows, variables). They are −∞ just at the gaps."""
        graph = self._posterior.circuit.graph
        errors = self._errors(rows)
        logs = self._lifted(self._posterior.leaves.at(rows).finite().log, errors)
        of_units = shares(graph, unit_values(graph, Signed.exp(logs)).log)
        odds = np.zeros(rows.shape)
        for at, units, as_error in errors:
            terms = of_units[units] * np.exp(as_error - logs[units])
            odds[:, at] += np.nansum(terms, axis=0)  # nan is from a leaf that is 0 with or without the cell
        return np.where(np.isnan(rows), -np.inf, np.log(np.maximum(odds, np.finfo(float).tiny)))

    def _errors(self, rows: Array) -> list[tuple[int, Array, Array]]:
        """A variable, some (chosen,) leaves on it, and their (chosen, rows) logs with an error in place of its cell."""
        chances = self._spreads.log_errors(rows)
        found = [(at, units, self._integrals[units, None] + chances[at]) for at, units in enumerate(self._single)]
        for at, leaves in self._joint_leaves.items():
            rest = np.where(np.arange(rows.shape[1]) == at, np.nan, rows)
            found.append((at, self._joint[at], leaves.at(rest).finite().log + chances[at]))
        return found

    def _lifted(self, logs: Array, errors: list[tuple[int, Array, Array]]) -> Array:
        """The leaves' (leaves, rows) logs, raised where they are so low that their shares would be 0.

        It is just those leaves that explain the rest of a row whose cell is wrong. Their order is kept.
        """
        best = np.full(logs.shape, -np.inf)
        for _, units, as_error in errors:
            best[units] = np.maximum(best[units], as_error)
        excess = best - logs - DEEP
        return np.where(excess > 0, best - DEEP - np.minimum(np.log1p(excess), DEEPEST), logs)

    @quiet
    def _expected(self, rows: Array, asked: Array) -> Array:
        """The (rows,) means or likeliest states of the (rows,) variables. nan where the rest is itself ruled out."""
        posterior = self._posterior
        rest = np.where(np.arange(rows.shape[1]) == asked[:, None], np.nan, rows)
        logs = posterior.logs(rest)
        asked = np.where(logs[-1] > -MAX_LOG, asked, NO_COLUMN)
        of_units = shares(posterior.circuit.graph, logs)
        expected = np.full(len(rows), np.nan)
        for at in np.unique(asked[asked != NO_COLUMN]).tolist():
            own = asked == at
            variable = posterior.circuit.variables[at]
            law = posterior.of(at, of_units[:, own], rest[own])
            expected[own] = variable.domain.recorded(law[:, 0]) if variable.is_real else law.argmax(axis=1)
        return expected
