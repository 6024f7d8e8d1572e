"""One level of a decision diagram: how each state reads one variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays.ragged import Array

BACKOFFS = (
    3000.0,
    300.0,
    100.0,
    30.0,
    10.0,
    3.0,
    1.0,
    0.3,
    0.1,
)  # for validation to choose from; a tie takes the first
JEFFREYS = 0.5  # imagined rows in each cell of a marginal: Jeffreys' prior
MIN_GAIN = 0.1  # nats over all of a state's rows, for which a range is halved; less would only add leaves
MIN_BRANCHING_ROWS = 6  # a range with more is halved in any case, since its halves may have different futures


@dataclass(frozen=True, eq=False)
class Level:
    variable: int
    counts: Array  # (states, cells) rows
    ranges: Array  # (states, cells); cells with one number share a leaf and a next state
    next: Array  # (states, cells) states of the next level
    kernel: Array | None = None  # (cells, cells); spreads a count over the neighbouring cells
    backoff: float = 1.0  # imagined rows in each state that follow the marginal

    @staticmethod
    def of(variable: int, counts: Array) -> Level:
        """With (states, cells) counts. Every cell is its own range, and all lead to one state."""
        ranges = np.arange(counts.size).reshape(counts.shape)
        return Level(variable, counts, ranges, np.zeros_like(ranges))

    @property
    def states(self) -> int:
        return len(self.counts)

    @property
    def next_states(self) -> int:
        return int(self.next.max()) + 1

    def _smoothed(self) -> Array:
        """The (states, cells) probabilities, before cells are joined into ranges."""
        counts = self.counts if self.kernel is None else self.counts @ self.kernel
        marginal = counts.sum(axis=0) + JEFFREYS
        weights = counts + self.backoff * marginal / marginal.sum()
        return weights / weights.sum(axis=1, keepdims=True)

    def probabilities(self) -> Array:
        """Of shape (states, cells). The cells of a range share theirs evenly, as they have equal mass under the flow."""
        ranges = self.ranges.ravel()
        of_ranges = np.bincount(ranges, self._smoothed().ravel()) / np.bincount(ranges)
        return of_ranges[self.ranges]

    def tuned(self, kernels: Sequence[Array | None], visited: Array) -> Level:
        """With the smoothing under which the validation rows are likeliest.

        `visited` is (rows,), and holds each one's place in the flattened (states, cells).
        """
        candidates = (replace(self, kernel=kernel, backoff=backoff) for kernel in kernels for backoff in BACKOFFS)
        return max(candidates, key=lambda level: np.log(level._smoothed().ravel()[visited]).sum())

    def with_ranges(self, branching: bool) -> Level:
        """Halve each state's cells for as long as that tells enough. All states share the halves, so leaves are few."""
        probabilities = self._smoothed()
        rows = self.counts.sum(axis=1)[:, None]
        starts = np.zeros(probabilities.shape, bool)  # the cells that begin a range
        starts[:, 0] = True
        halving = np.ones((self.states, 1), bool)  # for each block of `span` cells
        span = probabilities.shape[1]
        while span > 1:
            blocks = probabilities.reshape(self.states, -1, span)
            gain = (blocks * np.log(blocks / blocks.mean(axis=2, keepdims=True))).sum(axis=2)
            worthwhile = rows * gain > MIN_GAIN
            if branching:
                worthwhile |= rows * blocks.sum(axis=2) > MIN_BRANCHING_ROWS
            halving &= worthwhile
            starts[:, span // 2 :: span] = halving
            halving = halving.repeat(2, axis=1)
            span //= 2
        return replace(self, ranges=starts.cumsum().reshape(starts.shape) - 1)
