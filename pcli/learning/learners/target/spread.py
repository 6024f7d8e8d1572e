"""A real target's distribution around a predicted mean, from the teacher's errors on rows that it has not seen."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding, normalized
from pcli.learning.learners.target.students import Votes

QUANTILE_LEVELS = 128  # predicted means are rounded to these and to EVEN_LEVELS, which adds next to no error
EVEN_LEVELS = 64
WINDOW_PER_ROOT_ROW = 6  # the rows whose errors count at a level: those with the nearest predictions
PRIOR_ROWS = 60  # the weight of the whole window, beside its rows in the component
BLUR = 0.15  # of a window's typical error, added as noise so that the cells between its rows have mass too
LEAST_TILT = 0.1  # the least factor on a cell's mass by which a mean is put right
FLOOR = 1e-4  # the marginal's weight in each distribution, so that no value is impossible
LOW = 0.05  # with HIGH, the interval that is calibrated
HIGH = 0.95
SCALES = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.15)  # of the errors, to choose from
RELUCTANCE = 0.01  # the coverage that a scale must gain for each unit of its distance from 1


class Errors(NamedTuple):
    """Rows with their targets, and what a model that has not seen them predicts."""

    values: Array  # (rows,)
    predicted: Array  # (rows,)
    shares: Array  # (rows, components), given the features


class Trial(NamedTuple):
    """What the students and the teacher say of rows that neither has seen."""

    votes: Votes
    component: Array  # (votes,)
    means: Array  # (votes,)
    taught: Array  # (rows,) the mean of the teacher's models
    error_ratio: float  # of that mean, to one model's error


class Spread:
    """One distribution over the target's cells for each component and each level of the mean."""

    def __init__(self, coding: Coding, target: int, errors: Errors, means: Array, rng: np.random.Generator) -> None:
        """The levels suit the (leaves,) means that are to be served."""
        even = np.linspace(means.min(), means.max(), EVEN_LEVELS)
        self.levels = np.union1d(np.quantile(means, np.linspace(0, 1, QUANTILE_LEVELS)), even)
        self._cuts = coding.cuts[target]
        self._errors = errors
        self._cell = self._cells_of(errors.values)
        self._centres = coding.centres[target]

        rows = len(errors.values)
        width = min(rows, int(WINDOW_PER_ROOT_ROW * math.sqrt(rows)))
        order = np.argsort(errors.predicted, kind="stable")
        starts = (errors.predicted[order].searchsorted(self.levels) - width // 2).clip(0, rows - width)
        self._window = order[starts[:, None] + np.arange(width)]  # (levels, width) rows
        misses = (errors.values - errors.predicted)[self._window]
        typical = np.abs(misses).mean(axis=1, keepdims=True)
        self._misses = misses + BLUR * typical * rng.normal(size=misses.shape)
        # A frequent value keeps its mass: its row is not moved to the level, if it was predicted about there.
        is_near = np.abs(errors.predicted[self._window] - self.levels[:, None]) <= typical
        self._stays = is_near & self._cuts.frequent[self._cell[self._window]]

    def level_of(self, means: Array) -> Array:
        """The nearest levels, in the shape of `means`."""
        return ((self.levels[1:] + self.levels[:-1]) / 2).searchsorted(means)

    def distributions(self, scale: float) -> Array:
        """(components, levels, cells), with errors so many times their size."""
        levels, width = self._window.shape
        cells = len(self._centres)
        moved = self._cells_of(self.levels[:, None] + scale * self._misses)
        bins = np.where(self._stays, self._cell[self._window], moved) + cells * np.arange(levels)[:, None]
        counts = [
            np.bincount(bins.ravel(), shares[self._window].ravel() + PRIOR_ROWS / width, levels * cells)
            for shares in self._errors.shares.T
        ]
        found = normalized(np.reshape(counts, (-1, levels, cells)))
        return (1 - FLOOR) * self._tilted(found) + FLOOR * normalized(self._cuts.masses)

    def calibrated(self, trial: Trial) -> Array:
        """The `distributions` whose mixtures cover as often as they say.

        Trees that disagree widen a mixture, so the errors may have to shrink. The values to cover are the teacher's
        predictions plus all the errors that it makes around them: a few rows' own targets would say much less.
        """
        from scipy.sparse import csr_array

        components = self._errors.shares.shape[1]
        rows = len(trial.taught)

        def mixing(row: Array, component: Array, means: Array, weight: Array) -> csr_array:
            """(rows, components · levels) weights, from four (terms,) arrays."""
            weight = weight / np.bincount(row, weight)[row]
            place = component * len(self.levels) + self.level_of(means)
            return csr_array((weight, (row, place)), shape=(rows, components * len(self.levels)))

        cells = len(self._centres)
        votes = trial.votes
        of_students = mixing(votes.row, trial.component, trial.means, votes.weight)
        of_teacher = mixing(votes.row, trial.component, trial.taught[votes.row], votes.weight)
        truth = of_teacher @ self.distributions(trial.error_ratio).reshape(-1, cells)

        def fault(scale: float) -> float:
            predicted = of_students @ self.distributions(scale).reshape(-1, cells)
            return abs(_coverage(predicted, truth) - (HIGH - LOW)) + RELUCTANCE * abs(scale - 1)

        return self.distributions(min(SCALES, key=fault))

    def _cells_of(self, values: Array) -> Array:
        return self._cuts.edges[1:-1].searchsorted(values, "right")

    def _tilted(self, found: Array) -> Array:
        """(components, levels, cells) distributions, each times the line that takes its mean to its level."""
        mean = (found * self._centres).sum(axis=2, keepdims=True)
        offsets = self._centres - mean
        variance = (found * offsets**2).sum(axis=2, keepdims=True)
        shortfall = self.levels[:, None] - mean
        # A mean that is off by more than the spread cannot be mended by tilting, and the line stays gentle.
        slope = shortfall / np.maximum(np.maximum(variance, shortfall**2), np.finfo(float).tiny)
        return normalized(found * np.maximum(1 + slope * offsets, LEAST_TILT))


def _coverage(predicted: Array, truth: Array) -> float:
    """The share of the truth within the central interval of the prediction. Both are (rows, cells) probabilities."""
    stop = predicted.cumsum(axis=1)
    inside = (stop.clip(LOW, HIGH) - (stop - predicted).clip(LOW, HIGH)) / predicted  # the share of each cell
    return float((truth * inside).sum(axis=1).mean())
