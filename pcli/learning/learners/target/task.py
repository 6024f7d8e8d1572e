"""The rows that have a target, as the teacher takes them."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.learning.learners.target.coding import MAX_LABELS, Coding
from pcli.learning.learners.target.losses import LogLoss, Loss, SquaredLoss
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput

FOLDS = 4  # each row is judged by a model that has not seen it, and the models' mean is better than any one
MAX_ROWS = 200_000  # that the teacher learns from; bounds its time
MAX_SCORES = 2_000_000  # rows times the target's codes; likewise, and bounds memory
MAX_CELLS = 40_000_000  # rows times variables; bounds memory


@dataclass(frozen=True, eq=False)
class Task:
    coding: Coding
    target: int
    features: Array  # (features,) variables
    codes: Array  # (variables, rows)
    values: Array  # (rows,) of the target, as recorded
    fold: Array  # (rows,), with FOLDS for the validation rows, which come last

    @staticmethod
    def of(table: Table, name: str) -> Task:
        variables = table.variables
        target = _position(variables, name)
        own = variables[target]
        training = _answered(table, target)
        if not len(training):
            raise BadInput(f"the target {name} is empty in every training row, so there is nothing to learn from.")
        valid = table.valid[:0] if table.validates_on_training else table.valid[~np.isnan(table.valid[:, target])]
        valid = valid[: len(training)]
        rows = np.r_[training, valid]
        values = own.domain.recorded(rows[:, target])
        if values.min() == values.max():
            raise BadInput(f"the target {name} is constant, so there is nothing to predict.")
        coding = Coding.of(variables, table.page(0), target, training[:, target])
        # A column and its gap marker would give each other away.
        features = [
            at
            for at, variable in enumerate(variables)
            if at != target and variable.marks != name and variable.name != own.marks
        ]
        fold = np.r_[np.arange(len(training)) % FOLDS, np.full(len(valid), FOLDS)]
        return Task(coding, target, np.array(features, np.int64), coding.codes(rows), values, fold)

    @property
    def is_real(self) -> bool:
        return self.coding.variables[self.target].is_real

    @property
    def loss(self) -> Loss:
        return SquaredLoss() if self.is_real else LogLoss()

    def answers(self) -> Array:
        """(outputs, rows), as the loss takes them."""
        if self.is_real:
            return (self.values[None] - self.values.mean()) / self.values.std()
        return (self.codes[self.target] == np.arange(self.coding.sizes[self.target])[:, None]).astype(float)

    def in_units(self, predictions: Array) -> Array:
        """The (rows,) values of a real target, from (1, rows) predictions."""
        return self.values.mean() + self.values.std() * predictions[0]


def most_rows(variables: Variables, target: int) -> int:
    """How many rows, real or made, may be held at once with a prediction for each."""
    outputs = min(max(1, len(variables[target].states)), MAX_LABELS + 1)
    return min(MAX_SCORES // outputs, MAX_CELLS // len(variables))


def _position(variables: Variables, name: str) -> int:
    names = [variable.name for variable in variables]
    if name in names:
        return names.index(name)
    hints = [f" Did you mean {near}?" for near in difflib.get_close_matches(name, names, n=1)]
    raise BadInput(f"the target {name} is not among the columns that are learned.{''.join(hints)}")


def _answered(table: Table, target: int) -> Array:
    """The first (rows, variables) training rows that have a target. Pages are shuffled, so they are a fair sample."""
    wanted = min(MAX_ROWS, most_rows(table.variables, target))
    parts = []
    for rows in table.pages():
        parts.append(rows[~np.isnan(rows[:, target])][:wanted])
        wanted -= len(parts[-1])
        if not wanted:
            break
    return np.concatenate(parts)
