"""What the tests see of one table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables


@dataclass(frozen=True, eq=False)
class Side:
    """Gaps and states are counted in all rows. Real values and dependence are judged by the sample."""

    sample: Array  # (rows, variables) in random order, with the wild cells
    rows: int
    gaps: Array  # (variables,) cells
    states: list[Array]  # (states,) cells for each variable

    @staticmethod
    def of(variables: Variables, pages: Iterable[Array], rng: np.random.Generator) -> Side:
        """From (rows, variables) pages, of which the first is the sample."""
        sample = None
        rows = 0
        gaps = np.zeros(len(variables), np.int64)
        states = [np.zeros(len(variable.states), np.int64) for variable in variables]
        for page in pages:
            if sample is None:
                sample = rng.permutation(page)  # anew, or a row of an edited copy would be paired with its original
            rows += len(page)
            gaps += np.isnan(page).sum(axis=0)
            for counts, column in zip(states, page.T):
                if len(counts):
                    counts += np.bincount(column[~np.isnan(column)].astype(np.int64), minlength=len(counts))
        assert sample is not None
        return Side(sample, rows, gaps, states)

    def values(self, variable: int) -> Array:
        """The sample's (cells,) values in increasing order, without gaps."""
        column = self.sample[:, variable]
        return np.sort(column[~np.isnan(column)])
