"""Judges rows by a given circuit: a row is as odd as it is unlikely, beside rows that the circuit draws."""

import numpy as np

from pcli.analysis.filling import conditioned
from pcli.analysis.markers import markers_of
from pcli.analysis.outliers.blaming import Blamer
from pcli.analysis.outliers.findings import Blame, in_parts
from pcli.analysis.outliers.scale import Scale
from pcli.analysis.outliers.spreads import Spreads
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import block_rows
from pcli.leaves.domains import Domain
from pcli.leaves.recorded import as_recorded
from pcli.logic.conditioning import MAX_LOG
from pcli.queries.posterior import Posterior
from pcli.queries.sampling import draws
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import in_order

OWN_ROWS = 10_000  # that are drawn, which puts a p-value of 0.01 within 0.001


class ModelJudge:
    """A `Judge`. A row that the circuit rules out has the score ∞ and the p-value 0."""

    def __init__(self, p: Circuit, seed: int) -> None:
        circuit = conditioned(p, None, "outliers")
        if not circuit.variables:
            raise BadInput(f"{circuit.source} has no variables to judge a row by.")
        self.variables = circuit.variables
        self._markers = markers_of(circuit.variables)
        self._own = np.concatenate(list(draws(circuit, OWN_ROWS, seed, continuous=False)))
        for marker in self._markers:
            self._own[self._own[:, marker.variable] == marker.yes, marker.column] = np.nan
        self._step = block_rows(circuit.graph)
        self._posterior = Posterior(circuit, as_recorded(circuit.leaves, circuit.variables, continuous=True))
        self._spreads = Spreads(circuit, self._own)
        self._blamer = Blamer(self._posterior, self._spreads)
        self._scale = Scale(self._own_surprises, self._own.shape, seed)

    def rank(self, rows: Array) -> tuple[Array, Array]:
        """The (rows,) scores and p-values of (rows, variables)."""
        unseen = self._unseen(rows)
        surprises = self._surprises(self._readable(rows))
        surprises[unseen.any(axis=1)] = np.inf
        gaps = np.isnan(rows)
        for marker in self._markers:  # the circuit's own rows have such gaps too
            gaps[:, marker.column] &= rows[:, marker.variable] != marker.yes
        self._scale.adopt(gaps)
        return self._scale.ranks(surprises, gaps)

    def blame(self, rows: Array) -> Blame:
        """For (rows, variables)."""
        parts = in_order(ModelJudge._blame, self, (rows[some] for some in in_parts(len(rows), self._blamer.step)))
        return Blame(*map(np.concatenate, zip(*parts)))

    def _blame(self, rows: Array) -> Blame:
        """For one block of (rows, variables)."""
        return self._blamer(self._readable(rows), self._unseen(rows))

    def _unseen(self, rows: Array) -> Array:
        """Which of (rows, variables) are labels that the circuit lacks."""
        return (rows < 0) & [not variable.is_real for variable in self.variables]

    def _readable(self, rows: Array) -> Array:
        """(rows, variables) with gaps for unseen labels. A value off its step stands for the cell that it lies in."""
        rows = np.where(self._unseen(rows), np.nan, rows)
        for at, variable in enumerate(self.variables):
            if variable.domain.step is not None:
                rows[:, at] = Domain(variable.domain.step).recorded(rows[:, at])
        return rows

    def _own_surprises(self, gaps: Array) -> Array:
        """Of the first drawn rows under (rows, variables) gaps, as (rows, 1). Rounding may have ruled one out."""
        return np.minimum(self._surprises(np.where(gaps, np.nan, self._own[: len(gaps)])), MAX_LOG)

    def _surprises(self, rows: Array) -> Array:
        """(rows, 1), at (rows, variables)."""
        parts = in_order(ModelJudge._log_values, self, (rows[some] for some in in_parts(len(rows), self._step)))
        return -(np.concatenate(list(parts)) + self._spreads.log_units(rows))[:, None]

    def _log_values(self, rows: Array) -> Array:
        """From (rows, variables) to (rows,)."""
        return self._posterior.logs(rows)[-1].copy()
