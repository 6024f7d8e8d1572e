"""The mean future of each range of a level. The next states are clusters of these."""

from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.diagram.features import Future
from pcli.learning.learners.diagram.level import Level

SHRINKAGES = (1e4, 128, 32, 8, 2, 0.5)  # imagined rows in each mean, for validation to choose from
CELL_ROWS = 0.1  # imagined in a cell's own mean, that have the future of all rows
FLOOR = 0.002  # smaller probabilities are not told apart, being mostly noise


class Visits(NamedTuple):
    """Where rows pass through a level."""

    ranges: Array  # (rows,)
    cells: Array  # (rows,)
    training: Array  # (rows,) flags; the others validate


class _Totals(NamedTuple):
    """Of some groups of rows."""

    sums: Array  # (groups, features)
    rows: Array  # (groups, features) that have the feature, or (groups, 1) if all do


def grouping(groups: Array, weights: Array, count: int) -> Any:
    """The sparse (count, items) matrix that sums items by their (items,) groups, with (items,) weights."""
    from scipy.sparse import csc_array

    return csc_array((weights.astype(np.float32), groups, np.arange(len(groups) + 1)), (count, len(groups)))


def as_points(means: Array, future: Future) -> Array:
    """Both (ranges, features). The squared distance of two points is about half the divergence of their futures."""
    return np.arcsin(np.sqrt(means.clip(FLOOR, 1 - FLOOR))) * np.sqrt(future.weights, dtype=np.float32)


def mean_futures(level: Level, future: Future, visits: Visits, guessed: Array) -> Array:
    """The (ranges, features) means, given the guide's in the same shape.

    What the rows add to those is shrunk towards the sum of a state's effect and a cell's. For each variable ahead,
    validation chooses how far, or that the cell alone decides.
    """
    count = len(guessed)
    train = _totals(future, grouping(visits.ranges, visits.training, count))
    valid = _totals(future, grouping(visits.ranges, ~visits.training, count))
    by_state = grouping(level.range_states, np.ones(count), level.states)
    by_cell = grouping(visits.cells, visits.training, len(level.masses))
    of_cells = _totals(future, by_cell)

    residuals = train.sums - train.rows * guessed
    of_states = _Totals(by_state @ residuals, by_state @ train.rows)
    # A range's residual is dealt to the cells of its rows.
    crossings = by_cell @ grouping(visits.ranges, visits.training, count).T  # (cells, ranges)
    rows_of_ranges = np.maximum(crossings.sum(axis=0), 1)[:, None]

    overall = of_cells.sums.sum(axis=0) / np.maximum(of_cells.rows.sum(axis=0), 1)
    best = level.range_means((of_cells.sums + CELL_ROWS * overall) / (of_cells.rows + CELL_ROWS))
    least_errors = _errors(best, valid, future)
    for imagined in SHRINKAGES:
        state_effects = (of_states.sums / (of_states.rows + imagined))[level.range_states]
        rest = residuals - train.rows * state_effects
        cell_effects = level.range_means(crossings @ (rest / rows_of_ranges) / (of_cells.rows + imagined))
        means = guessed + state_effects + (rest + imagined * cell_effects) / (train.rows + imagined)
        means = means.clip(0, 1)
        errors = _errors(means, valid, future)
        best = np.where(errors < least_errors, means, best)
        least_errors = np.minimum(errors, least_errors)
    return best


def _totals(future: Future, groups: Any) -> _Totals:
    """By the sparse (groups, rows) matrix."""
    if future.present is None:
        return _Totals(groups @ future.of_rows, groups.sum(axis=1)[:, None])
    return _Totals(groups @ future.of_rows, (groups @ future.present)[:, future.owners])


def _errors(means: Array, valid: _Totals, future: Future) -> Array:
    """For each of the (features,), the squared error of (ranges, features) means on its variable, less a constant."""
    of_features = (means * (valid.rows * means - 2 * valid.sums)).sum(axis=0, dtype=float)
    return np.bincount(future.owners, of_features)[future.owners]
