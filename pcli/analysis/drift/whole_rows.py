"""Finds a change of dependence that no pair of columns shows, by how models of the two tables score unseen rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcli.analysis.drift.finding import Finding
from pcli.analysis.drift.models import Model
from pcli.analysis.drift.significance import FOR_WHOLE_ROWS, LOG_LEVEL, paired, signs_log_p
from pcli.arrays.ragged import Array
from pcli.leaves.variables import listing

MAX_PAIRS = 5000  # of rows in a trial, since naming the columns scores them many times
KEPT_EVIDENCE = 0.8  # of the log p-value, which the named columns must keep by themselves: a judgement
ROUNDING = 1e-9  # a smaller difference between two leans is only that of the arithmetic


class Trial(NamedTuple):
    """A model of each table, and rows of each that neither model has seen."""

    model_a: Model
    model_b: Model
    a: Array  # (rows, variables)
    b: Array  # (rows, variables)

    def differences(self, columns: Array) -> Array:
        """How much more B's row leans to B's model than A's row does, in (pairs,), on the (chosen,) columns."""
        both = np.concatenate(paired(self.a[:MAX_PAIRS], self.b[:MAX_PAIRS]))
        rows = np.full(both.shape, np.nan)
        rows[:, columns] = both[:, columns]
        codes = self.model_a.cells.codes(rows)
        log_ratios = self.model_b.log_dependence(codes) - self.model_a.log_dependence(codes)
        leans = np.tanh(log_ratios / 2)  # (q − p) / (q + p), which no single row can carry far
        of_a, of_b = np.split(leans, 2)
        return np.where(np.abs(of_b - of_a) > ROUNDING, of_b - of_a, 0.0)

    def log_p(self, columns: Array) -> float:
        """On the (chosen,) columns. It holds however poor the models are."""
        differences = self.differences(columns)
        return float(signs_log_p(differences.sum(), differences @ differences))


def whole_row_findings(trials: Sequence[Trial], columns: Array) -> Iterator[Finding]:
    """That of the most telling trial, among the (chosen,) columns."""
    if len(columns) < 2:
        return
    of_trials = np.array([trial.log_p(columns) for trial in trials])
    trial = trials[int(of_trials.argmin())]
    log_p = float(FOR_WHOLE_ROWS.adjusted(of_trials.min(), len(trials)))
    if log_p <= LOG_LEVEL:
        columns = _needed(trial, columns, KEPT_EVIDENCE * of_trials.min())
        differences = trial.differences(columns)
        right = np.count_nonzero(differences > 0)
        decided = np.count_nonzero(differences)
        size = f"which tells B's row from A's in {right:,} of {decided:,} pairs ({right / decided:.0%}; chance is 50%)"
    else:
        size = "as far as chance allows"
    names = tuple(trial.model_a.cells.variables[at].name for at in columns)
    yield Finding("dependence", names, log_p, f"{listing(names)}: combine differently in B, {size}")


def _needed(trial: Trial, columns: Array, log_p: float) -> Array:
    """Few of the (chosen,) columns that still reach `log_p`. Blocks of them are dropped, or else halved."""
    blocks = np.array_split(columns, 2)
    while blocks:
        block = blocks.pop()
        others = np.setdiff1d(columns, block)
        if len(others) > 1 and trial.log_p(others) <= log_p:
            columns = others
        elif len(block) > 1:
            blocks += np.array_split(block, 2)
    return columns
