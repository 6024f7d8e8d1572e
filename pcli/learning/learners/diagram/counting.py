"""Counts all of a table's rows in a diagram of fixed structure, with EM over their gaps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.clustering import sums_by
from pcli.learning.learners.diagram.level import Level

EM_ROUNDS = 6  # each costs a pass over the table, and the counts start near their limit
BLOCK_BELIEFS = 1 << 22  # held at a time, over all levels: 32 MiB
MIN_BLOCK_ROWS = 16  # with fewer, Python's loop over the levels would take all the time


def recounted(levels: list[Level], table: Table, cells: Cells) -> list[Level]:
    """The levels with the expected counts of every page. Without gaps these are exact after one round."""
    for _ in range(EM_ROUNDS):
        counter = _Counter(levels)
        for rows in table.pages():
            counter.add(cells.codes(rows))
        levels = [replace(level, counts=counts) for level, counts in zip(levels, counter.counts)]
        if not counter.met_gaps:
            break
    return levels


class _Counter:
    """Sums expected counts, by the forward-backward algorithm where a row has gaps."""

    def __init__(self, levels: Sequence[Level]) -> None:
        self._levels = levels
        self._probabilities = [level.probabilities() for level in levels]  # (states, cells)
        self._moves = [_moves(level) for level in levels]  # (states, next states)
        self.counts = [np.zeros(level.counts.shape) for level in levels]  # (states, cells)
        self.met_gaps = False

    def add(self, codes: Array) -> None:
        """Count (variables, rows) cells."""
        whole = (codes != GAP).all(axis=0)
        states = np.zeros(whole.sum(), np.int64)
        for level, counts in zip(self._levels, self.counts):
            cell = codes[level.variable, whole]
            np.add.at(counts, (states, cell), 1)
            states = level.next[states, cell]
        others = np.flatnonzero(~whole)
        step = max(MIN_BLOCK_ROWS, BLOCK_BELIEFS // sum(level.states for level in self._levels))
        for start in range(0, len(others), step):
            block = codes[:, others[start : start + step]]
            self._backward(block, self._forward(block))
            self.met_gaps = True

    def _forward(self, codes: Array) -> list[Array]:
        """For each level, the (rows, states) probabilities given the earlier of the (variables, rows) cells."""
        rows = codes.shape[1]
        beliefs = [np.ones((rows, 1))]
        for level, probabilities, moves in zip(self._levels, self._probabilities, self._moves):
            cell = codes[level.variable]
            gaps = cell == GAP
            width = level.next_states
            targets = np.arange(rows)[:, None] * width + level.next.T[cell]
            arriving = beliefs[-1] * probabilities.T[cell]
            belief = np.bincount(targets.ravel(), arriving.ravel(), rows * width).reshape(rows, width)
            belief[gaps] = beliefs[-1][gaps] @ moves
            beliefs.append(belief / belief.sum(axis=1, keepdims=True))
        return beliefs

    def _backward(self, codes: Array, beliefs: list[Array]) -> None:
        """Add the posteriors of (variables, rows) cells to the counts, from the (rows, states) forward beliefs."""
        later = np.ones((codes.shape[1], 1))  # how likely the later cells are from each next state, up to a factor
        for at, level in reversed(list(enumerate(self._levels))):
            probabilities = self._probabilities[at]
            cell = codes[level.variable]
            gaps = cell == GAP
            from_here = probabilities.T[cell] * np.take_along_axis(later, level.next.T[cell], axis=1)
            from_here[gaps] = later[gaps] @ self._moves[at].T
            belief = beliefs[at] / (beliefs[at] * from_here).sum(axis=1, keepdims=True)
            posterior = belief * from_here
            self.counts[at] += sums_by(cell[~gaps], posterior[~gaps], probabilities.shape[1]).T
            crossings = belief[gaps].T @ later[gaps]  # (states, next states)
            self.counts[at] += probabilities * np.take_along_axis(crossings, level.next, axis=1)
            later = from_here / from_here.max(axis=1, keepdims=True)


def _moves(level: Level) -> Array:
    """The (states, next states) probabilities of a row whose cell is a gap."""
    moves = np.zeros((level.states, level.next_states))
    np.add.at(moves, (np.arange(level.states)[:, None], level.next), level.probabilities())
    return moves
