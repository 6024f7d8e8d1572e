"""The deterministic learner: a decision diagram that reads the variables in order.

After each variable the rows are in one of a few states, which is all that the model remembers of them. A state
splits the next variable into ranges, and ranges whose rows have a similar future lead to the same next state.
Since a row has one path, the circuit is deterministic; since no range is left empty, its support is full.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.cells import Cells
from pcli.learning.clustering import k_means, sums_by
from pcli.learning.dataset import Dataset

BACKOFFS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 3000.0)  # imagined rows that follow the marginal
FUTURE_FEATURES = 96
HORIZONS = (2.0, 12.0)  # a variable this many steps on counts half in deciding what to remember
EM_ROUNDS = 6


@dataclass
class Level:
    """How one variable is read. Arrays are (states, cells)."""

    variable: int
    kernel: Array | None  # spreads a count over the neighbouring cells
    backoff: float
    counts: Array
    ranges: Array  # cells with one number share a leaf and a next state
    next: Array

    def smoothed(self) -> Array:
        counts = self.counts if self.kernel is None else self.counts @ self.kernel
        marginal = counts.sum(axis=0) + 0.5
        table = counts + self.backoff * marginal / marginal.sum()
        return table / table.sum(axis=1, keepdims=True)

    def tune(self, kernels: Sequence[Array | None], checks: Array) -> None:
        """Choose the smoothing under which the validation rows' states and cells are likeliest."""
        scores = {}
        for (at, self.kernel), self.backoff in product(enumerate(kernels), BACKOFFS[::-1]):
            scores[at, self.backoff] = np.log(self.smoothed().ravel()[checks]).sum()
        at, self.backoff = max(scores, key=scores.__getitem__)
        self.kernel = kernels[at]

    def probabilities(self) -> Array:
        """Of each cell in each state. The cells of a range share theirs evenly, as they have equal mass under the flow."""
        ranges = self.ranges.ravel()
        return (np.bincount(ranges, self.smoothed().ravel()) / np.bincount(ranges))[self.ranges]


def reading_order(information: Array) -> list[int]:
    """Each next variable is the one that depends most on those just read, which are the least forgotten."""
    order, pull = [int(information.sum(axis=1).argmax())], np.zeros(len(information))
    for _ in range(len(information) - 1):
        pull = 0.7 * pull + information[order[-1]]
        pull[order] = -np.inf
        order.append(int(pull.argmax()))
    return order


def learn_levels(
    data: Dataset, cells: Cells, order: Sequence[int], widths: Sequence[int], rng: np.random.Generator
) -> list[Level]:
    """Try more and more states while validation gains, then count all the rows."""
    train, valid = cells.codes(data.page(0)), cells.codes(data.valid)
    best, levels = -np.inf, list[Level]()
    for horizon in HORIZONS[: 1 + (len(order) > 4)]:
        features, before = _Features(cells, train, order, horizon), -np.inf
        for width in widths:
            score, tried = _grow(cells, order, train, valid, features, width, rng)
            if score > best + 1e-3:
                best, levels = score, tried
            if score < before - 0.01 * len(order) ** 0.5:
                break
            before = score
    complete = len(data.sizes) == 1 and (train >= 0).all()
    for _ in range(0 if complete else EM_ROUNDS):
        counts, gaps = [np.zeros(level.counts.shape) for level in levels], False
        for page in range(len(data.sizes)):
            gaps |= _add_expected_counts(levels, cells.codes(data.page(page)), counts)
        for level, table in zip(levels, counts):
            level.counts = table
        if not gaps:
            break
    return levels


class _Features:
    """Centred functions of each variable's cell, whose means tell the futures of two groups of rows apart."""

    def __init__(self, cells: Cells, train: Array, order: Sequence[int], horizon: float) -> None:
        self.cells, self.order, self.horizon = cells, order, horizon
        self.shares = [
            (np.bincount(c[c >= 0], minlength=n) + 0.5) / ((c >= 0).sum() + n / 2) for c, n in zip(train, cells.sizes)
        ]

    def _table(self, variable: int, most: int) -> Array:
        size, shares = self.cells.sizes[variable], self.shares[variable]
        if variable in self.cells.cuts:
            waves = np.arange(1, min(most, size // 2) + 1)
            table = np.cos(np.pi * np.outer((np.arange(size) + 0.5) / size, waves)) * np.sqrt(2 / waves)
        else:
            common = np.argsort(-shares, kind="stable")[size == 2 : 2 * most]
            table = (np.arange(size)[:, None] == common) / np.sqrt((shares[common] + 0.05) / (1 + (size == 2)))
        return np.vstack([table - shares @ table, np.zeros(table.shape[1])]).astype(
            np.float32
        )  # the last row serves gaps

    def future(self, codes: Array, step: int) -> Array:
        ahead = self.order[step + 1 :][:FUTURE_FEATURES]
        most = min(32, max(2, FUTURE_FEATURES // len(ahead)))
        return np.hstack(
            [(self._table(v, most) / (1 + d / self.horizon) ** 0.5)[codes[v]] for d, v in enumerate(ahead)]
        )


def _grow(
    cells: Cells,
    order: Sequence[int],
    train: Array,
    valid: Array,
    features: _Features,
    width: int,
    rng: np.random.Generator,
) -> tuple[float, list[Level]]:
    """The levels for at most `width` states, and their mean validation score over cells."""
    levels, score, states = [], 0.0, 1
    at, valid_at = np.zeros(train.shape[1], np.int64), np.zeros(valid.shape[1], np.int64)
    for step, variable in enumerate(order):
        size, real = cells.sizes[variable], variable in cells.cuts
        seen, checked = train[variable] >= 0, valid[variable] >= 0
        items, checks = (at * size + train[variable])[seen], (valid_at * size + valid[variable])[checked]
        counts = np.bincount(items, minlength=states * size).reshape(states, size).astype(float)
        kernels, single = cells.kernels(variable), np.arange(counts.size).reshape(counts.shape)
        level = Level(variable, None, 1.0, counts, single, 0 * single)
        level.tune(kernels, checks)
        if real:
            level.ranges = _ranges(level.smoothed(), counts.sum(axis=1), branching=step + 1 < len(order) and width > 1)
        table = level.probabilities()
        score += np.log(table.ravel()[checks]).sum() / valid.shape[1]
        levels.append(level)
        if step + 1 < len(order) and width > 1:
            futures = features.future(train[:, seen], step), features.future(valid[:, checked], step)
            means = _future_means(counts, items, checks, *futures, kernels[::-2])
            ranges, weights = level.ranges.ravel(), (table * (counts.sum(axis=1, keepdims=True) + 0.1)).ravel()
            mass = np.bincount(ranges, weights)
            clusters = k_means(
                sums_by(ranges, means * weights[:, None], len(mass)) / mass[:, None], width, rng, mass, 10
            )
            level.next = np.unique(clusters, return_inverse=True)[1][level.ranges]
            at, valid_at = (
                _advance(level, table, a, codes[variable], rng) for a, codes in ((at, train), (valid_at, valid))
            )
            states = int(level.next.max()) + 1
    return score, levels


def _advance(level: Level, table: Array, at: Array, codes: Array, rng: np.random.Generator) -> Array:
    """A row with a gap takes a random branch. That only shapes the structure: the counts come from `_add_expected_counts`."""
    codes, gaps = codes.copy(), codes < 0
    codes[gaps] = (table.cumsum(axis=1)[at[gaps], :-1] < rng.random((gaps.sum(), 1))).sum(axis=1)
    return level.next[at, codes]


def _ranges(table: Array, rows: Array, branching: bool) -> Array:
    """Halve each state's cells for as long as that tells enough. Halves are shared by all states, so leaves are few."""
    states, size = table.shape
    starts, open_, span = np.zeros((states, size), bool), np.ones((states, 1), bool), size
    starts[:, 0] = True
    while span > 1:
        blocks = table.reshape(states, -1, span)
        gain = (blocks * np.log(blocks / blocks.mean(axis=2, keepdims=True))).sum(axis=2)
        open_ = open_ & ((rows[:, None] * gain > 0.1) | branching & (rows[:, None] * blocks.sum(axis=2) > 6))
        starts[:, span // 2 :: span] = open_
        open_, span = open_.repeat(2, axis=1), span // 2
    return starts.cumsum().reshape(states, size) - 1


def _future_means(
    counts: Array, items: Array, checks: Array, future: Array, checked: Array, kernels: Sequence[Array | None]
) -> Array:
    """The mean future of each state and cell, smoothed and shrunk towards a sum of two effects as validation prefers."""
    sums = sums_by(items, future, counts.size).reshape(*counts.shape, -1)
    of_state = sums.sum(axis=1, keepdims=True) / (counts.sum(axis=1)[:, None, None] + 2)
    sums -= counts[:, :, None] * of_state
    best, least = sums, np.inf
    for kernel in kernels:
        spread = None if kernel is None else kernel / kernel.diagonal()[:, None]
        residual, seen = (sums, counts[:, :, None]) if spread is None else (spread @ sums, spread @ counts[:, :, None])
        of_cell = residual.sum(axis=0) / (seen.sum(axis=0) + 2)
        for shrink, trust in ((0.5, 0), (0.5, 1), (5, 1), (50, 1)):
            means = (of_state + (residual + shrink * trust * of_cell) / (seen + shrink)).reshape(counts.size, -1)
            if (error := ((means[checks] - checked) ** 2).sum()) < least:
                best, least = means, error
    return best


def _add_expected_counts(levels: Sequence[Level], codes: Array, counts: Sequence[Array]) -> bool:
    """EM's expected counts, with gaps summed over by the forward-backward algorithm. Returns whether there were any."""
    whole = (codes >= 0).all(axis=0)
    at = np.zeros(whole.sum(), np.int64)
    for level, table in zip(levels, counts):
        np.add.at(table, (at, codes[level.variable, whole]), 1)
        at = level.next[at, codes[level.variable, whole]]
    rows, tables = np.flatnonzero(~whole), [level.probabilities() for level in levels]
    step = max(16, (1 << 22) // sum(map(len, tables)))
    for start in range(0, len(rows), step):
        _forward_backward(levels, tables, codes[:, rows[start : start + step]], counts)
    return bool(len(rows))


def _forward_backward(levels: Sequence[Level], tables: Sequence[Array], codes: Array, counts: Sequence[Array]) -> None:
    rows, beliefs, moves = codes.shape[1], [np.ones((codes.shape[1], 1))], []
    for level, table in zip(levels, tables):
        cell, states = codes[level.variable], int(level.next.max()) + 1
        moves.append(np.zeros((len(table), states)))
        np.add.at(moves[-1], (np.arange(len(table))[:, None], level.next), table)
        targets = np.arange(rows)[:, None] * states + level.next.T[cell]
        belief = np.bincount(targets.ravel(), (beliefs[-1] * table.T[cell]).ravel(), rows * states).reshape(
            rows, states
        )
        belief[cell < 0] = beliefs[-1][cell < 0] @ moves[-1]
        beliefs.append(belief / belief.sum(axis=1, keepdims=True))
    later = np.ones((rows, 1))
    for level, table, move, belief, count in reversed(list(zip(levels, tables, moves, beliefs, counts))):
        cell, gaps = codes[level.variable], codes[level.variable] < 0
        earlier = table.T[cell] * np.take_along_axis(later, level.next.T[cell], axis=1)
        earlier[gaps] = later[gaps] @ move.T
        belief = belief / (belief * earlier).sum(axis=1, keepdims=True)
        count += sums_by(cell[~gaps], (belief * earlier)[~gaps], table.shape[1]).T
        count += table * np.take_along_axis(belief[gaps].T @ later[gaps], level.next, axis=1)
        later = earlier / earlier.max(axis=1, keepdims=True)
