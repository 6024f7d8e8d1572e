"""Grows a decision diagram a level at a time, at the width that validation prefers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.diagram.features import Features, Future
from pcli.learning.learners.diagram.futures import Visits, as_points, grouping, mean_futures
from pcli.learning.learners.diagram.guide import Guide
from pcli.learning.learners.diagram.level import Level
from pcli.learning.learners.diagram.merging import merged
from pcli.learning.learners.smoothing import Smoothing
from pcli.runtime.resources import require_memory

MIN_GAIN = 1e-3  # nats a row, by which a wider diagram must win; less is not worth more states
OVERFIT = 0.01  # nats a row, times √variables as noise grows: after such a loss no wider diagram is tried
MEETING_BUDGET = 6e7  # about how many pairs of ranges a divergence may have to look at, to find those that overlap
EMPTY_STATE_ROWS = 0.1  # gives the ranges of a state without rows some weight
FREE_COST = 0.01  # about half the nats lost over all rows, by a merge of states that is made in any case
LEAST_BELIEF = 1e-12  # keeps float32 clear of its slow subnormal numbers
BELIEF_BYTES = 8  # for each range and component: a float32 and one copy
FUTURE_BYTES = 48  # for each range and feature: a dozen float32 arrays


class Grower:
    """Grows diagrams on the first page of a table, reading the variables in one order."""

    def __init__(self, table: Table, cells: Cells, order: Sequence[int], rng: np.random.Generator) -> None:
        self._cells = cells
        self._order = order
        self._rng = rng
        train = cells.codes(table.page(0))
        self._codes = np.hstack([train, cells.codes(table.valid)])  # (variables, rows)
        self._training = np.arange(self._codes.shape[1]) < train.shape[1]  # (rows,) flags; the others validate
        self._guide = Guide.of(cells, train, rng)
        self._features = Features(cells, self._guide, self._codes, order)
        self.saw_every_cell = len(table.sizes) == 1 and bool((train != GAP).all())

    def best_levels(self, widths: Sequence[int], narrows: Mapping[int, int] = {}) -> list[Level]:
        """Try more and more states while validation gains. `narrows` bounds the states after some steps of the order."""
        best: list[Level] = []
        best_score = -np.inf
        affordable = np.inf
        for wanted in widths:
            width = int(min(wanted, affordable))
            levels, score = self._grow(width, narrows)
            if score > best_score + MIN_GAIN:
                best = levels
                best_score = score
            is_full = any(level.states == width for level in levels)
            # Two paths through the first two levels can meet in few ways.
            meetings = sum(len(level.range_states) ** 2 for level in levels[2:])
            affordable = width * (MEETING_BUDGET / max(1, meetings)) ** 0.5
            if not is_full or affordable < width + 1 or score < best_score - OVERFIT * len(levels) ** 0.5:
                break
        return best

    def _grow(self, width: int, narrows: Mapping[int, int]) -> tuple[list[Level], float]:
        """The levels for at most `width` states, and the mean log probability of the validation rows' cells."""
        states = np.zeros(self._codes.shape[1], np.int64)  # of each row
        beliefs = self._guide.weights[None]  # (states, components): the guide's posterior in each state
        levels: list[Level] = []
        score = 0.0
        for step, variable in enumerate(self._order):
            branching = width > 1 and step + 1 < len(self._order)
            level = self._counted(variable, states, beliefs)
            cuts = self._cells.cuts.get(variable)
            checked = self._places(variable, states, ~self._training)
            if branching:
                level = level.ready_to_branch(cuts.frequent) if cuts else level
                cell = self._filled(level, states)
                visits = Visits(level.ranges[states, cell], cell, self._training)
                most = min(width, narrows.get(step, width))
                level, beliefs = self._branched(level, beliefs, self._features.future(step), visits, most)
                states = level.next[states, cell]
            level = level.with_fewest_ranges() if cuts else level
            score += np.log(level.probabilities().ravel()[checked]).sum()
            levels.append(level)
        return levels, score / np.count_nonzero(~self._training)

    def _places(self, variable: int, states: Array, chosen: Array) -> Array:
        """The places in the flattened (states, cells) of the chosen rows that have a cell. Arguments are (rows,)."""
        cell = self._codes[variable]
        return (states * len(self._cells.masses[variable]) + cell)[chosen & (cell != GAP)]

    def _counted(self, variable: int, states: Array, beliefs: Array) -> Level:
        """The level of rows in (rows,) states, with (states, components) beliefs, before it has ranges or branches."""
        masses = self._cells.masses[variable]
        expected = (beliefs @ self._guide.tables[variable].T).astype(float)
        counts = np.bincount(self._places(variable, states, self._training), minlength=expected.size)
        counts = counts.reshape(expected.shape).astype(float)
        checked = self._places(variable, states, ~self._training)
        smoothing = Smoothing.tuned(self._cells, variable, counts, expected, checked)
        return Level.of(variable, masses, counts, smoothing)

    def _filled(self, level: Level, states: Array) -> Array:
        """The (rows,) cells of rows in (rows,) states, with a random one for a gap.

        That only shapes the structure, since such rows are recounted.
        """
        cell = self._codes[level.variable].copy()
        gaps = cell == GAP
        if gaps.any():
            size = len(level.masses)
            before = np.pad(level.probabilities().cumsum(axis=1)[:, :-1], ((0, 0), (1, 0)))  # (states, cells)
            first = states[gaps] * size
            cell[gaps] = ragged.search(before.ravel(), first, first + size, self._rng.random(len(first))) - first
        return cell

    def _branched(
        self, level: Level, beliefs: Array, future: Future, visits: Visits, width: int
    ) -> tuple[Level, Array]:
        """The level with next states, and the beliefs in those. Beliefs are (states, components)."""
        components, features = future.of_components.shape
        range_bytes = BELIEF_BYTES * components + FUTURE_BYTES * features
        require_memory(range_bytes * len(level.range_states), f"a decision diagram of {width} states")
        posteriors = level.range_means(self._guide.tables[level.variable])  # (ranges, components)
        posteriors *= beliefs[level.range_states]
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        means = mean_futures(level, future, visits, posteriors @ future.of_components)
        rows_of_states = np.bincount(level.range_states[visits.ranges[visits.training]], minlength=level.states)
        rows = level.range_probabilities * (rows_of_states + EMPTY_STATE_ROWS)[level.range_states]
        next_states = merged(as_points(means, future), rows, width, self._rng, FREE_COST)
        shares = rows / np.bincount(next_states, rows)[next_states]
        next_beliefs = grouping(next_states, shares, next_states.max() + 1) @ posteriors
        return replace(level, next=next_states[level.ranges]), np.maximum(next_beliefs, LEAST_BELIEF)
