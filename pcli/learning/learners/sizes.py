"""The size of a hidden tree: the largest that the rows and the time allow, and smaller ones for validation to try."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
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
FEW_REPLICAS = 4  # apart, so few would save little time
FEW_LEAVES = 2_000  # of all trees, which then take seconds together, and fit rows on a smooth curve a little better

SHRINKING = 16  # of the weights from one size to the next, so that trying it costs little beside the first
FEWER_REPLICAS = 4  # their part in that, as far as there are any to spare
# Of a smaller model beside a larger. It catches the rows that the larger misses, and blurs that share of the samples.
FALLBACK_SHARES = (0.05, 0.1, 0.2, 0.4)
MAX_RESTARTS = 2  # each gains less than the one before
RESTART_LEAVES = 768  # times the table's columns, in all restarts together; bounds their time
LEAST_WEIGHT = 0.02  # of a model in a stack; a lighter one adds more to the size than to the score
STACKING_ROUNDS = 50  # of EM on a few weights, which then move by less than a hundredth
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

    def halved(self) -> Size:
        """With half the leaves."""
        replicas = math.ceil(self.replicas / 2)
        return Size(max(1, round(self.units * self.replicas / 2 / replicas)), replicas)

    def can_overfit(self, table: Table) -> bool:
        """Whether it has many weights for the table, and validation has rows of its own to tell."""
        return not table.validates_on_training and table.rows < CELLS_PER_WEIGHT * self.replicas * self.units**2

    def is_slow_together(self, table: Table) -> bool:
        """Whether training would take much longer if every replica read every row."""
        leaves = self.replicas * self.units * len(table.variables)
        return self.replicas > FEW_REPLICAS and leaves > FEW_LEAVES

    def __str__(self) -> str:
        return f"--units {self.units} --replicas {self.replicas}"


class Mixture(NamedTuple):
    """Models on one vtree."""

    models: list[Circuit]
    weights: list[float]

    def circuit(self) -> Circuit:
        if len(self.models) == 1:
            return self.models[0]
        builder = Builder(self.models[0].variables)
        roots = [builder.graph(model.graph, model.leaves)[-1] for model in self.models]
        return builder.finish(builder.sums(np.array([roots]), Signed.of(np.array(self.weights)))[0])


def validated(model: Circuit, size: Size, table: Table, fit: Callable[[Size], Circuit]) -> Mixture:
    """While a model may overfit, fit a smaller one. That takes its place, joins it as a fallback, or is dropped."""
    logs = outputs(model, table.valid).log
    while size.smaller() != size and size.can_overfit(table):
        size = size.smaller()
        note(f"trying the smaller size {size}")
        smaller = fit(size)
        smaller_logs = outputs(smaller, table.valid).log
        share, joined_logs = with_fallback(logs, smaller_logs)
        scores = f"larger {logs.mean():.4f}, smaller {smaller_logs.mean():.4f}, mixed {joined_logs.mean():.4f}"
        if smaller_logs.mean() < max(logs.mean(), joined_logs.mean()):
            is_mixed = joined_logs.mean() > logs.mean()
            note(f"validation keeps {'a mixture of both' if is_mixed else 'the larger'}: {scores}")
            if is_mixed:
                return Mixture([model, smaller], [1 - share, share])
            break
        note(f"validation keeps the smaller: {scores}")
        model = smaller
        logs = smaller_logs
    return Mixture([model], [1.0])


def with_fallback(larger: Array, smaller: Array) -> tuple[float, Array]:
    """The least share of the smaller model at which the mixture beats it, or else the last, and the mixture's logs.

    All logs are (rows,). The larger model's samples are far more like real rows, so a slight lead must not cost them all.
    """
    for share in FALLBACK_SHARES:
        joined = np.logaddexp(math.log(1 - share) + larger, math.log(share) + smaller)
        if joined.mean() > smaller.mean():
            break
    return share, joined


def stacked(model: Circuit, size: Size, table: Table, fit: Callable[[Size, int], Circuit]) -> Mixture:
    """Fit models of half the size while they score better, and then the best size again from other starts.

    `fit` takes a size and the number of a start. Validation sets the weights.
    """
    if table.validates_on_training:
        return Mixture([model], [1.0])
    models = [model]
    logs = [outputs(model, table.valid).log]

    def add(size: Size, start: int) -> None:
        models.append(fit(size, start))
        logs.append(outputs(models[-1], table.valid).log)
        note(f"a further model with {size} scores {logs[-1].mean():.4f}")

    while size.halved() != size:
        add(size.halved(), 0)
        if logs[-1].mean() < logs[-2].mean():
            break
        size = size.halved()
    affordable = RESTART_LEAVES // (size.units * size.replicas * len(table.variables))
    for start in range(1, 1 + min(MAX_RESTARTS, affordable)):
        add(size, start)
    weights = _likeliest_weights(np.array(logs))
    kept = np.flatnonzero(weights >= LEAST_WEIGHT)
    return Mixture([models[at] for at in kept], (weights[kept] / weights[kept].sum()).tolist())


def _likeliest_weights(logs: Array) -> Array:
    """The (models,) weights of a mixture, by EM on (models, rows) log densities."""
    densities = np.exp(logs - logs.max(axis=0))
    weights = np.full(len(logs), 1 / len(logs))
    for _ in range(STACKING_ROUNDS):
        weights = weights * (densities / (weights @ densities)).mean(axis=1)
    return weights
