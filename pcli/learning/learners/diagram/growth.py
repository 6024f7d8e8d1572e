"""Grows a decision diagram a level at a time, at the width that validation prefers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import Cells
from pcli.learning.learners.clustering import k_means, sums_by
from pcli.learning.learners.diagram.futures import Features, Futures, mean_futures
from pcli.learning.learners.diagram.level import Level

HORIZONS = (2.0, 12.0)  # a short and a long memory, for validation to choose from; see `Features`
SHORT_ORDER = 4  # with no more variables than this, the horizons hardly differ and one is tried
MIN_GAIN = 1e-3  # nats a row, by which a later diagram must win; less is not worth more states
OVERFIT = 0.01  # nats a row, times √variables as noise grows: after such a loss no wider diagram is tried
EMPTY_STATE_ROWS = 0.1  # gives the ranges of a state without rows some weight
CLUSTER_ROUNDS = 10  # more than for hidden states, since no training mends these clusters


class _Walk:
    """Rows on their way through the diagram."""

    def __init__(self, codes: Array) -> None:
        """`codes` are their (variables, rows) cells."""
        self.codes = codes
        self.states = np.zeros(codes.shape[1], np.int64)  # (rows,)

    def visited(self, variable: int, size: int) -> Array:
        """The (rows,) places in the flattened (states, cells), of the rows that have one of the `size` cells."""
        cell = self.codes[variable]
        return (self.states * size + cell)[cell >= 0]

    def futures(self, level: Level, features: Features, step: int) -> Futures:
        present = self.codes[level.variable] >= 0
        visited = self.visited(level.variable, level.counts.shape[1])
        return Futures(visited, features.future(self.codes[:, present], step))

    def advance(self, level: Level, rng: np.random.Generator) -> None:
        """A row with a gap takes a random branch. That only shapes the structure, since such rows are recounted."""
        cell = self.codes[level.variable].copy()
        gaps = cell < 0
        if gaps.any():
            thresholds = level.probabilities().cumsum(axis=1)[self.states[gaps], :-1]
            cell[gaps] = (thresholds < rng.random((gaps.sum(), 1))).sum(axis=1)
        self.states = level.next[self.states, cell]


class Grower:
    """Grows diagrams on the first page of a table, reading the variables in one order."""

    def __init__(self, table: Table, cells: Cells, order: Sequence[int], rng: np.random.Generator) -> None:
        self._cells = cells
        self._order = order
        self._rng = rng
        self._train = cells.codes(table.page(0))  # (variables, rows)
        self._valid = cells.codes(table.valid)  # (variables, rows)
        self.saw_every_cell = len(table.sizes) == 1 and bool((self._train >= 0).all())

    def best_levels(self, widths: Sequence[int]) -> list[Level]:
        """Try more and more states while validation gains."""
        count = len(self._order)
        best: list[Level] = []
        best_score = -np.inf
        for horizon in HORIZONS if count > SHORT_ORDER else HORIZONS[:1]:
            features = Features(self._cells, self._train, self._order, horizon)
            last_score = -np.inf
            for width in widths:
                levels, score = self._grow(features, width)
                if score > best_score + MIN_GAIN:
                    best = levels
                    best_score = score
                if score < last_score - OVERFIT * count**0.5:
                    break
                last_score = score
        return best

    def _grow(self, features: Features, width: int) -> tuple[list[Level], float]:
        """The levels for at most `width` states, and the mean log probability of the validation rows' cells."""
        train = _Walk(self._train)
        valid = _Walk(self._valid)
        levels: list[Level] = []
        score = 0.0
        for step, variable in enumerate(self._order):
            size = self._cells.sizes[variable]
            states = levels[-1].next_states if levels else 1
            branching = width > 1 and step + 1 < len(self._order)
            kernels = self._cells.kernels(variable)
            checked = valid.visited(variable, size)
            counts = np.bincount(train.visited(variable, size), minlength=states * size)
            level = Level.of(variable, counts.reshape(states, size).astype(float)).tuned(kernels, checked)
            if self._cells.variables[variable].is_real:
                level = level.with_ranges(branching)
            score += np.log(level.probabilities().ravel()[checked]).sum() / len(valid.states)
            if branching:
                futures = [walk.futures(level, features, step) for walk in (train, valid)]
                every_other_kernel = kernels[::-2]  # from None on; half of them take half the time
                means = mean_futures(level.counts, futures[0], futures[1], every_other_kernel)
                level = self._branched(level, means, width)
                train.advance(level, self._rng)
                valid.advance(level, self._rng)
            levels.append(level)
        return levels, score

    def _branched(self, level: Level, means: Array, width: int) -> Level:
        """Cluster the ranges into next states, by the (states · cells, features) mean futures of their cells."""
        ranges = level.ranges.ravel()
        rows_of_states = level.counts.sum(axis=1, keepdims=True) + EMPTY_STATE_ROWS
        rows_of_cells = (level.probabilities() * rows_of_states).ravel()
        rows_of_ranges = np.bincount(ranges, rows_of_cells)
        points = sums_by(ranges, means * rows_of_cells[:, None], len(rows_of_ranges)) / rows_of_ranges[:, None]
        clusters = k_means(points, width, self._rng, rows_of_ranges, CLUSTER_ROUNDS)
        _, next_states = np.unique(clusters, return_inverse=True)
        return replace(level, next=next_states[level.ranges])
