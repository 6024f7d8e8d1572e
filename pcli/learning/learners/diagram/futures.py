"""The future of a row: the cells that the diagram has yet to read. States are clusters of mean futures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.cells import Cells
from pcli.learning.learners.clustering import sums_by
from pcli.learning.learners.diagram.level import JEFFREYS

FUTURE_FEATURES = 96  # about how many numbers describe a future; more see further, and take longer
MAX_FEATURES = 32  # of one variable, however few are left
RARE = 0.05  # added to a state's frequency, so that a rare one's noise does not lead the clusters
PRIOR_ROWS = 2  # imagined rows of the average future, in the effect of a state and in that of a cell
# For validation to choose from: the imagined rows in each mean, and whether they follow the cell's effect or none.
SHRINKAGES = ((0.5, False), (0.5, True), (5, True), (50, True))


class Features:
    """Centred functions of each variable's cell, whose means tell the futures of two groups of rows apart."""

    def __init__(self, cells: Cells, codes: Array, order: Sequence[int], horizon: float) -> None:
        """`codes` are the (variables, rows) training cells. A variable `horizon` steps on counts half."""
        self._cells = cells
        self._order = order
        self._horizon = horizon
        self._frequencies = []  # (cells,) for each variable
        for column, size in zip(codes, cells.sizes):
            counts = np.bincount(column[column >= 0], minlength=size) + JEFFREYS
            self._frequencies.append(counts / counts.sum())

    def _of_cells(self, variable: int, most: int) -> Array:
        """A (cells + 1, features) array, whose last row serves gaps."""
        frequencies = self._frequencies[variable]
        size = len(frequencies)
        if self._cells.variables[variable].is_real:
            waves = np.arange(1, min(most, size // 2) + 1)
            middles = (np.arange(size) + 0.5) / size
            features = np.cos(np.pi * np.outer(middles, waves)) * np.sqrt(2 / waves)
        else:
            common = np.argsort(-frequencies, kind="stable")[: 2 * most]
            variances = frequencies[common] + RARE
            if size == 2:  # either state tells all, so the rarer one counts for both
                common = common[1:]
                variances = variances[1:] / 2
            features = (np.arange(size)[:, None] == common) / np.sqrt(variances)
        centred = features - frequencies @ features
        return np.vstack([centred, np.zeros(features.shape[1])]).astype(np.float32)

    def future(self, codes: Array, step: int) -> Array:
        """The (rows, features) of what follows a step of the order, in (variables, rows) cells."""
        ahead = self._order[step + 1 :][:FUTURE_FEATURES]
        most = min(MAX_FEATURES, max(2, FUTURE_FEATURES // len(ahead)))
        parts = []
        for distance, variable in enumerate(ahead):
            faded = self._of_cells(variable, most) / (1 + distance / self._horizon) ** 0.5
            parts.append(faded[codes[variable]])
        return np.hstack(parts)


class Futures(NamedTuple):
    """Of the rows that have a cell at one level."""

    visited: Array  # (rows,) each one's place in the flattened (states, cells)
    features: Array  # (rows, features)


def mean_futures(counts: Array, train: Futures, valid: Futures, kernels: Sequence[Array | None]) -> Array:
    """The (states · cells, features) mean future, from (states, cells) counts.

    It is smoothed by one of the (cells, cells) kernels, and shrunk towards the sum of a state's effect and a cell's,
    as validation prefers.
    """
    sums = sums_by(train.visited, train.features, counts.size).reshape(*counts.shape, -1)
    of_state = sums.sum(axis=1, keepdims=True) / (counts.sum(axis=1)[:, None, None] + PRIOR_ROWS)
    sums -= counts[:, :, None] * of_state
    best = sums
    least_error = np.inf
    for kernel in kernels:
        residual = sums
        rows = counts[:, :, None]
        if kernel is not None:
            spread = kernel / kernel.diagonal()[:, None]
            residual = spread @ residual
            rows = spread @ rows
        of_cell = residual.sum(axis=0) / (rows.sum(axis=0) + PRIOR_ROWS)
        for imagined, follows_cell in SHRINKAGES:
            pulled = residual + imagined * of_cell if follows_cell else residual
            means = (of_state + pulled / (rows + imagined)).reshape(counts.size, -1)
            error = ((means[valid.visited] - valid.features) ** 2).sum()
            if error < least_error:
                best = means
                least_error = error
    return best
