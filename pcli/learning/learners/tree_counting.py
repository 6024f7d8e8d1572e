"""The probabilities of a tree of variables, from a table's cells, with EM over its gaps."""

from collections.abc import Iterator
from graphlib import TopologicalSorter

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.clustering import sums_by
from pcli.learning.learners.smoothing import Smoothing

BLOCK_BELIEFS = 1 << 21  # held at a time in each direction, over all variables: 16 MiB
MIN_BLOCK_ROWS = 16  # with fewer, Python's loop over the variables would take all the time


class TreeCounter:
    """A variable without a parent hangs on an imagined one, which is numbered last and has one cell.

    A child sees only the class of its parent's cell. `classes` has them as (cells,) for each variable.
    """

    def __init__(self, cells: Cells, parents: list[int]) -> None:
        self._cells = cells
        self._parents = parents
        self._sizes = [*cells.sizes, 1]
        self.classes = [*map(cells.classes, range(len(parents))), np.zeros(1, np.int64)]
        sorter = TopologicalSorter({variable: [parent] for variable, parent in enumerate(parents)})
        _, *self._downwards = sorter.static_order()  # parents before their children, without the imagined one

    def conditionals(self, table: Table, rounds: int) -> list[Array]:
        """The (parent's classes, own cells) probabilities of every variable, after at most `rounds` of EM."""
        counts = self._zeros()
        has_gaps = False
        for codes in map(self._cells.codes, table.pages()):
            self._add_pairs(counts, codes)
            has_gaps |= bool((codes == GAP).any())
        smoothings = []
        for variable, (own, checked) in enumerate(zip(counts, self._places(self._cells.codes(table.valid)))):
            smoothings.append(Smoothing.tuned(self._cells, variable, own, None, checked))
        conditionals = list(map(Smoothing.probabilities, smoothings, counts))
        for _ in range(rounds if has_gaps else 0):
            conditionals = list(map(Smoothing.probabilities, smoothings, self._expected_counts(table, conditionals)))
        return conditionals

    def _zeros(self) -> list[Array]:
        """(parent's classes, own cells) for each variable."""
        return [np.zeros((self.classes[parent].max() + 1, size)) for parent, size in zip(self._parents, self._sizes)]

    def _places(self, codes: Array) -> Iterator[Array]:
        """For each variable, the flat places in its counts of those (variables, rows) cells that have both."""
        for own, parent, size in zip(codes, self._parents, self._sizes):
            above = codes[parent] if parent < len(codes) else np.zeros_like(own)
            yield (self.classes[parent][above] * size + own)[(above != GAP) & (own != GAP)]

    def _add_pairs(self, counts: list[Array], codes: Array) -> None:
        """Count (variables, rows) cells wherever a row has both a variable and its parent."""
        for own, places in zip(counts, self._places(codes)):
            own += np.bincount(places, minlength=own.size).reshape(own.shape)

    def _expected_counts(self, table: Table, conditionals: list[Array]) -> list[Array]:
        """All arrays are (parent's classes, own cells)."""
        counts = self._zeros()
        step = max(MIN_BLOCK_ROWS, BLOCK_BELIEFS // sum(self._sizes))
        for codes in map(self._cells.codes, table.pages()):
            whole = (codes != GAP).all(axis=0)
            self._add_pairs(counts, codes[:, whole])
            others = np.flatnonzero(~whole)
            for start in range(0, len(others), step):
                self._add_posteriors(counts, codes[:, others[start : start + step]], conditionals)
        return counts

    def _add_posteriors(self, counts: list[Array], codes: Array, conditionals: list[Array]) -> None:
        """Count (variables, rows) cells by belief propagation."""
        certain = np.ones((codes.shape[1], 1))
        # (rows, cells) for each variable: how likely its subtree's cells are from each of its own, up to a factor.
        below = [
            certain * ((own == np.arange(size)) | (own == GAP)) for own, size in zip(codes[..., None], self._sizes)
        ]
        below.append(certain.copy())
        messages = {}  # the same from each of its parent's classes
        for variable in reversed(self._downwards):
            messages[variable] = below[variable] @ conditionals[variable].T
            of_parent = below[self._parents[variable]]
            of_parent *= messages[variable][:, self.classes[self._parents[variable]]]
            of_parent /= of_parent.max(axis=1, keepdims=True)
        posteriors = {len(codes): certain}  # each (rows, classes)
        for variable in self._downwards:
            from_above = posteriors[self._parents[variable]] / messages.pop(variable)
            counts[variable] += conditionals[variable] * (from_above.T @ below[variable])
            of_cells = (from_above @ conditionals[variable]) * below[variable]
            posteriors[variable] = self._by_classes(variable, of_cells)

    def _by_classes(self, variable: int, of_cells: Array) -> Array:
        """The (rows, classes) sums of (rows, cells) probabilities."""
        if not self._cells.has_many_labels(variable):
            return of_cells
        classes = self.classes[variable]
        return sums_by(classes, of_cells.T, classes.max() + 1).T
