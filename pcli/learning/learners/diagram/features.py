"""The future of a row: the cells that the diagram has yet to read, as numbers between 0 and 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.diagram.guide import Guide

NEAR_FEATURES = (128, 16)  # at most, of the next column and of the one after it
FAR_FEATURES = 5  # at most, of any later one
ALL_FAR_FEATURES = 96  # about how many of those describe a future; more see further, and take longer
HORIZON = 6  # a column so many steps on counts half, since a diagram's few states soon forget


class Future(NamedTuple):
    """What follows one step of the order."""

    of_rows: Array  # (rows, features), with 0 for a gap
    present: Array | None  # (rows, variables ahead) flags, if there are gaps
    of_components: Array  # (components, features) means under the guide
    owners: Array  # (features,) each one's place among the variables ahead
    weights: Array  # (features,)


class Features:
    """Each feature is the indicator of a state, or of a range with soft ends. Its mean is a probability."""

    def __init__(self, cells: Cells, guide: Guide, codes: Array, order: Sequence[int]) -> None:
        """`codes` are (variables, rows) cells."""
        self._cells = cells
        self._guide = guide
        self._codes = codes
        self._order = order
        self._has_gaps = bool((codes == GAP).any())
        # A marker shares its column's step, so that it pushes no column out of sight.
        is_column = np.array([cells.variables[variable].marks is None for variable in order])
        self._columns_before = is_column.cumsum() - is_column
        of_rows, of_components = zip(*(self._of_variable(variable, FAR_FEATURES) for variable in order))
        self._far_of_rows = np.hstack(of_rows)
        self._far_of_components = np.hstack(of_components)
        self._far_offsets = np.r_[0, np.cumsum([part.shape[1] for part in of_rows])]

    def future(self, step: int) -> Future:
        first = step + 1
        distances = self._columns_before[first:] - self._columns_before[first]
        near = distances[distances < len(NEAR_FEATURES)]
        ahead = self._order[first:]
        of_rows, of_components = zip(*(self._of_variable(v, NEAR_FEATURES[d]) for v, d in zip(ahead, near)))
        offsets = self._far_offsets[first + len(near) :]
        offsets = offsets[offsets <= offsets[0] + ALL_FAR_FEATURES]
        far = slice(offsets[0], offsets[-1])
        sizes = [*(part.shape[1] for part in of_rows), *np.diff(offsets)]
        owners = np.repeat(np.arange(len(sizes)), sizes)
        return Future(
            of_rows=np.hstack([*of_rows, self._far_of_rows[:, far]]),
            present=(self._codes[ahead[: len(sizes)]] != GAP).T if self._has_gaps else None,
            of_components=np.hstack([*of_components, self._far_of_components[:, far]]),
            owners=owners,
            weights=1 / (1 + distances[owners] / HORIZON),
        )

    def _of_variable(self, variable: int, most: int) -> tuple[Array, Array]:
        """Its features in each row and in each component, as (rows, features) and (components, features)."""
        masses = self._cells.masses[variable]
        size = len(masses)
        count = min(most, size)
        if size == 2:  # either cell tells all
            of_cells = np.eye(size, 1)
        elif variable in self._cells.cuts:
            places = np.linspace(0, count - 1, size)
            of_cells = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(count)))
        else:
            of_cells = np.arange(size)[:, None] == np.argsort(-masses, kind="stable")[:count]
        of_cells = of_cells.astype(np.float32)
        and_of_gaps = np.pad(of_cells, ((0, 1), (0, 0)))
        return and_of_gaps[self._codes[variable]], self._guide.tables[variable].T @ of_cells
