"""The size of a hidden tree: the largest that the rows and the time allow, and smaller ones for validation to try."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import outputs
from pcli.learning.data.table import Table
from pcli.runtime.notes import note

STATES_PER_ROOT_ROW = 0.7  # a node has states² weights, so this leaves about two rows for each
MAX_STATES = 128  # a row's time grows with their square
MAX_STATES_WITH_REALS = 64  # fewer, as such a table gets replicas too
MAX_WEIGHTS = 1_000_000  # of one tree; bounds the time that a row takes
MAX_LEAVES = 12_000  # of all trees; likewise
ROWS_PER_LEAF = 14  # on a real column: narrower leaves follow the rows better, and overfit sooner
ROWS_PER_LEAF_AND_COLUMN = 3  # in a wide table a state must be placed in many columns at once

SHRINKING = 16  # of the weights from one size to the next, so that trying it costs little beside the first
FEWER_REPLICAS = 4  # their part in that, as far as there are any to spare
FALLBACK_SHARE = 0.05  # of a smaller model beside a larger: it catches the rows that one misses, and blurs few samples
CELLS_PER_WEIGHT = 10  # a table with more leaves a model little room to overfit, and no smaller one is tried


class Size(NamedTuple):
    units: int
    replicas: int

    @staticmethod
    def largest(table: Table) -> Size:
        """Real columns need many narrow leaves. Replicas supply them at a linear cost, and states at a quadratic one."""
        count = len(table.variables)
        reals = sum(variable.is_real for variable in table.variables)
        supported = STATES_PER_ROOT_ROW * math.sqrt(table.rows)
        affordable = math.sqrt(MAX_WEIGHTS / count)
        units = int(max(2, min(supported, affordable, MAX_STATES_WITH_REALS if reals else MAX_STATES)))
        wanted = table.rows * reals / count / max(ROWS_PER_LEAF, ROWS_PER_LEAF_AND_COLUMN * count)
        leaves_per_column = min(wanted, MAX_LEAVES / count)
        return Size(units, max(1, round(leaves_per_column / units)))

    def smaller(self) -> Size:
        replicas = max(1, self.replicas // FEWER_REPLICAS)
        units = self.units * math.sqrt(self.replicas / replicas / SHRINKING)
        return Size(max(2, round(units)), replicas)

    def can_overfit(self, table: Table) -> bool:
        """Whether it has many weights for the table, and validation has rows of its own to tell."""
        return not table.validates_on_training and table.rows < CELLS_PER_WEIGHT * self.replicas * self.units**2

    def __str__(self) -> str:
        return f"--units {self.units} --replicas {self.replicas}"


class Choice(NamedTuple):
    model: Circuit
    fallback: Circuit | None = None

    def mixed(self) -> Circuit:
        if self.fallback is None:
            return self.model
        builder = Builder(self.model.variables)
        roots = [builder.graph(circuit.graph, circuit.leaves)[-1] for circuit in (self.model, self.fallback)]
        weights = Signed.of(np.array([1 - FALLBACK_SHARE, FALLBACK_SHARE]))
        return builder.finish(builder.sums(np.array([roots]), weights)[0])


def validated(model: Circuit, size: Size, table: Table, fit: Callable[[Size], Circuit]) -> Choice:
    """While a model may overfit, fit a smaller one. That takes its place, joins it as a fallback, or is dropped."""
    logs = outputs(model, table.valid).log
    while size.smaller() != size and size.can_overfit(table):
        size = size.smaller()
        note(f"trying the smaller size {size}")
        smaller = fit(size)
        smaller_logs = outputs(smaller, table.valid).log
        joined_logs = np.logaddexp(math.log(1 - FALLBACK_SHARE) + logs, math.log(FALLBACK_SHARE) + smaller_logs)
        scores = f"larger {logs.mean():.4f}, smaller {smaller_logs.mean():.4f}, mixed {joined_logs.mean():.4f}"
        if smaller_logs.mean() < max(logs.mean(), joined_logs.mean()):
            is_mixed = joined_logs.mean() > logs.mean()
            note(f"validation keeps {'a mixture of both' if is_mixed else 'the larger'}: {scores}")
            return Choice(model, smaller if is_mixed else None)
        note(f"validation keeps the smaller: {scores}")
        model = smaller
        logs = smaller_logs
    return Choice(model)
