"""One level of a decision diagram: how each state reads one variable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.learning.learners.smoothing import Smoothing

MIN_GAIN = 0.1  # nats over all of a state's rows, for which a range is halved; less would only add leaves
MIN_BRANCHING_ROWS = 2  # a range with more is halved in any case, since its halves may have different futures


@dataclass(frozen=True, eq=False)
class Level:
    variable: int
    masses: Array  # (cells,) the variable's marginal
    counts: Array  # (states, cells) rows
    smoothing: Smoothing
    ranges: Array  # (states, cells); cells with one number share a leaf and a next state
    next: Array  # (states, cells) states of the next level

    @staticmethod
    def of(variable: int, masses: Array, counts: Array, smoothing: Smoothing) -> Level:
        """With (cells,) masses and (states, cells) counts. Every cell is its own range, and all lead to one state."""
        ranges = np.arange(counts.size).reshape(counts.shape)
        return Level(variable, masses, counts, smoothing, ranges, np.zeros_like(ranges))

    @property
    def states(self) -> int:
        return len(self.counts)

    @property
    def next_states(self) -> int:
        return int(self.next.max()) + 1

    @cached_property
    def range_states(self) -> Array:
        """The (ranges,) state of each."""
        return np.repeat(np.arange(self.states), self.ranges[:, -1] - self.ranges[:, 0] + 1)

    @cached_property
    def range_probabilities(self) -> Array:
        """Of shape (ranges,), each in its state."""
        return np.bincount(self.ranges.ravel(), self.smoothing.probabilities(self.counts).ravel())

    @cached_property
    def shares(self) -> Array:
        """The (states, cells) share that each cell has of its range. A leaf follows the marginal."""
        of_ranges = np.bincount(self.ranges.ravel(), np.tile(self.masses, self.states))
        return self.masses / of_ranges[self.ranges]

    @cached_property
    def _covers(self) -> Any:
        """The shares as a sparse (ranges, cells) matrix."""
        from scipy.sparse import csr_array

        cells = np.tile(np.arange(len(self.masses)), self.states)
        offsets = ragged.offsets_of(np.bincount(self.ranges.ravel()))
        return csr_array((self.shares.ravel().astype(np.float32), cells, offsets))

    def range_means(self, of_cells: Array) -> Array:
        """The (ranges, columns) means of (cells, columns) values over each range."""
        return self._covers @ of_cells

    def probabilities(self) -> Array:
        """Of shape (states, cells)."""
        return self.range_probabilities[self.ranges] * self.shares

    def ready_to_branch(self, apart: Array) -> Level:
        """With ranges of few rows each. The cells with a flag in the (cells,) `apart` are ranges by themselves."""
        rows = self.counts.sum(axis=1)[:, None] * self.probabilities()
        borders = apart | np.roll(apart, 1)
        return self._halved(np.broadcast_to(borders, rows.shape), rows)

    def with_fewest_ranges(self) -> Level:
        """With only the ranges that its probabilities and its next states need."""
        return self._halved(self.next != np.roll(self.next, 1, axis=1), np.zeros(self.counts.shape))

    def _halved(self, borders: Array, crowding: Array) -> Level:
        """Halve each state's cells for as long as that tells enough. All states share the halves, so leaves are few.

        A range always starts at one of the `borders`, and is halved if its `crowding` adds up to too many rows. Both
        are (states, cells).
        """
        size = len(self.masses)
        span = 1 << (size - 1).bit_length()
        probabilities = self.smoothing.probabilities(self.counts)
        information = probabilities * np.log(probabilities / self.masses)
        rows = self.counts.sum(axis=1)[:, None]
        starts = np.zeros((self.states, size), bool)  # the cells that begin a range
        starts[:, 0] = True
        halving = np.ones((self.states, 1), bool)  # for each block of `span` cells; the last may be short
        while span > 1:
            blocks = np.arange(0, size, span)
            of_blocks = np.add.reduceat(probabilities, blocks, axis=1)
            undivided = of_blocks * np.log(of_blocks / np.add.reduceat(self.masses, blocks))
            worthwhile = rows * (np.add.reduceat(information, blocks, axis=1) - undivided) > MIN_GAIN
            worthwhile |= np.add.reduceat(crowding, blocks, axis=1) > MIN_BRANCHING_ROWS
            worthwhile |= np.add.reduceat(borders, blocks, axis=1, dtype=int) > borders[:, blocks]
            halving = halving[:, : len(blocks)] & worthwhile
            middles = np.arange(span // 2, size, span)
            starts[:, middles] = halving[:, : len(middles)]
            halving = halving.repeat(2, axis=1)
            span //= 2
        return replace(self, ranges=starts.cumsum().reshape(starts.shape) - 1)
