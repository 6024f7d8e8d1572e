"""The rows from which a hidden model gets its first parameters."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.columns.column import Column
from pcli.learning.data.dependence import MAX_GRADES, grades
from pcli.learning.data.standardization import FARTHEST, Standardization
from pcli.learning.data.table import Table
from pcli.learning.learners.clustering import k_means, principal
from pcli.learning.training.column_flows import ColumnFlows

FEATURES = 24  # the dimensions in which a node's rows are clustered; more keep more detail, and take longer


@dataclass(frozen=True, eq=False)
class Sample:
    """Some training rows of a table, and their coordinates for clustering."""

    table: Table
    columns: dict[int, Column]  # of the real variables
    standardization: Standardization  # of the cells, after their columns' flows
    rows: Array  # (rows, variables)
    standard: Array  # (rows, variables)
    features: list[Array]  # (rows, dimensions) for each variable

    @staticmethod
    def of(table: Table, columns: dict[int, Column], size: int) -> Sample:
        """A gap sits at the centre, which only shapes the clusters that training starts from."""
        rows = table.sample(size)
        flows = ColumnFlows({at: column.spline for at, column in columns.items() if column.spline is not None})
        standardization = flows.rest_of(table.standardization)
        mapped, _ = flows.apply(rows.T)
        standard = standardization.apply(mapped.T).clip(-FARTHEST, FARTHEST)
        graded = grades(table.variables, rows, MAX_GRADES)
        features = []
        for at, variable in enumerate(table.variables):
            if variable.is_real:
                feature = _real_feature(columns[at], rows[:, at], standard[:, at])[:, None]
            else:
                feature = graded[:, at, None] == np.arange(min(len(variable.states), MAX_GRADES))
            features.append(feature.astype(np.float32))
        return Sample(table, columns, standardization, rows, standard, features)

    def take(self, rows: Array) -> Sample:
        """The rows at some (rows,) positions."""
        features = [feature[rows] for feature in self.features]
        return replace(self, rows=self.rows[rows], standard=self.standard[rows], features=features)

    def clusters(self, count: int, rng: np.random.Generator) -> Array:
        """The (rows,) cluster of each row, by all its cells."""
        if count == 1:
            return np.zeros(len(self.rows), np.int64)
        return k_means(principal(np.hstack(self.features), FEATURES), count, rng)


def _real_feature(column: Column, cells: Array, standard: Array) -> Array:
    """The (rows,) coordinates of a column's (rows,) cells, which come in standard units too."""
    from scipy.special import ndtri

    if not len(column.frequent):
        return 2 * np.arcsinh(np.nan_to_num(standard) / 2)  # linear near the centre, and tames outliers
    # The flow leaves no room for frequent values, so ranks set them apart from their neighbours.
    values = column.domain.recorded(cells)
    ordered = np.sort(values[~np.isnan(values)])
    rank = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
    return np.where(np.isnan(values), 0.0, ndtri(rank / (len(ordered) + 1)))
