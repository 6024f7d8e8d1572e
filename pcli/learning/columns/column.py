"""A real column as the hidden learners see it: frequent values, each with its cell, and a flow for all the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.columns.splines import column_spline, straight_spline
from pcli.learning.data.table import Table
from pcli.leaves.domains import Domain
from pcli.leaves.real.splines import Splines

FREQUENT_SHARE = 0.01  # of the rows. Such a cell is about as wide as the narrowest leaves, which would spill over it
FREQUENT_ROWS = 10  # with fewer, a value's neighbours say more about it than its own rows do
MAX_FREQUENT = 64  # a row's time grows with them
LIGHT_TAILS = 6  # standard deviations from the mean, which a million normal values do not reach


@dataclass(frozen=True, eq=False)
class Column:
    domain: Domain
    frequent: Array  # (frequent,) increasing values
    spline: Splines | None  # takes the other values to the standard normal

    @staticmethod
    def with_flow(cells: Array, domain: Domain) -> Column:
        """From (rows,) training cells."""
        values = domain.recorded(cells[~np.isnan(cells)])
        frequent = _frequent(values, domain)
        return Column(domain, frequent, column_spline(values, domain, frequent))

    @staticmethod
    def without_flow(domain: Domain) -> Column:
        """Only its points have leaves of their own."""
        return Column(domain, np.array(domain.points), None)

    def which_frequent(self, cells: Array) -> Array:
        """For each of the (rows,) cells, its position among the frequent values, or -1."""
        starts, stops = self.domain.cells(self.frequent)
        position = starts.searchsorted(cells, "right") - 1
        return np.where(cells < np.append(stops, -np.inf)[position], position, -1)


def columns_of(table: Table, with_flows: bool) -> dict[int, Column]:
    """For each real variable, by its position."""
    return {
        at: Column.with_flow(cells, variable.domain) if with_flows else Column.without_flow(variable.domain)
        for at, (variable, cells) in enumerate(zip(table.variables, table.page(0).T))
        if variable.is_real
    }


def straightened(columns: dict[int, Column], table: Table) -> dict[int, Column]:
    """Those of the columns that Gaussians can follow as they are, each with a flow that only gives it tails."""
    found = {}
    for at, column in columns.items():
        cells = table.page(0)[:, at]
        cells = cells[~np.isnan(cells)]
        if len(cells) and not len(column.frequent) and np.abs(cells - cells.mean()).max() < LIGHT_TAILS * cells.std():
            centre = table.standardization.centre[at]
            scale = table.standardization.scale[at]
            found[at] = replace(column, spline=straight_spline(cells.min(), cells.max(), centre, scale))
    return found


def _frequent(values: Array, domain: Domain) -> Array:
    """Among (rows,) recorded values: the commonest of the points and of the values that hold many rows."""
    distinct, counts = np.unique(values[domain.has_cell(values)], return_counts=True)
    wanted = np.isin(distinct, domain.points) | (counts >= max(FREQUENT_ROWS, FREQUENT_SHARE * len(values)))
    commonest = np.argsort(-counts[wanted], kind="stable")[:MAX_FREQUENT]
    return np.sort(distinct[wanted][commonest])
