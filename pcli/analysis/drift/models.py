"""Deterministic models that differ only by their rows, so that their divergences are exact and hold little noise."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.dependence import mutual_information
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.spool import Pages
from pcli.learning.data.standardization import Standardization
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.decision_diagram import cells_per_real
from pcli.learning.learners.diagram import layout
from pcli.learning.learners.diagram.counting import recounted
from pcli.learning.learners.diagram.growth import Grower
from pcli.learning.learners.diagram.level import Level
from pcli.learning.learners.smoothing import Smoothing
from pcli.learning.learners.vtrees import chain_vtree
from pcli.leaves.variables import Variables

STATES = 12  # of a diagram. Wider ones follow more of a dependence, but take most of the time
MIN_CELLS = 16  # of a real column, however many there are, so that its own divergence means something
MAX_CELLS = 64  # finer ones add little to a divergence between so few states


@dataclass(frozen=True, eq=False)
class Model:
    """A decision diagram. Those of one `Fitter` read the same cells in the same order.

    Inside a cell they all have one shape, which cancels in a ratio. So sums over the levels give what their circuits
    would, in less time than it takes to lay those out.
    """

    cells: Cells
    levels: list[Level]
    probabilities: list[Array]  # (states, cells) for each level

    def kld(self, other: Model) -> float:
        total = 0.0
        reached: Array = np.ones((1, 1))  # (own states, the other's states), under this model
        for own, theirs, p, q in zip(self.levels, other.levels, self.probabilities, other.probabilities):
            joint = reached[:, :, None] * p[:, None]  # (own states, the other's states, cells)
            total += np.sum(joint * np.log(p[:, None] / q))
            shape = (own.next_states, theirs.next_states)
            targets = own.next[:, None] * theirs.next_states + theirs.next
            reached = np.bincount(targets.ravel(), joint.ravel(), math.prod(shape)).reshape(shape)
        return max(0.0, float(total))

    @cached_property
    def marginals(self) -> list[Array]:
        """The (cells,) probabilities of each variable, in the variables' order."""
        marginals = {}
        reached: Array = np.ones(1)  # (states,)
        for level, probabilities in zip(self.levels, self.probabilities):
            joint = reached[:, None] * probabilities
            marginals[level.variable] = joint.sum(axis=0)
            reached = np.bincount(level.next.ravel(), joint.ravel())
        return [marginals[variable] for variable in range(len(marginals))]

    def column_klds(self, other: Model) -> Array:
        """The (variables,) divergences of the marginals."""
        return np.array([max(0.0, p @ np.log(p / q)) for p, q in zip(self.marginals, other.marginals)])

    def log_dependence(self, codes: Array) -> Array:
        """The (rows,) log probability of (variables, rows) cells, less those of each cell by itself."""
        rows = codes.shape[1]
        logs = np.zeros(rows)
        beliefs = np.ones((rows, 1))  # (rows, states), given the cells so far
        for level, probabilities in zip(self.levels, self.probabilities):
            cell = codes[level.variable]
            gaps = cell == GAP
            width = level.next_states
            arriving = beliefs * (probabilities / self.marginals[level.variable]).T[cell]
            targets = np.arange(rows)[:, None] * width + level.next.T[cell]
            following = np.bincount(targets.ravel(), arriving.ravel(), rows * width).reshape(rows, width)
            moves = np.einsum("sc,scn->sn", probabilities, np.eye(width)[level.next])  # (states, next states)
            following[gaps] = beliefs[gaps] @ moves
            ratios = following.sum(axis=1)
            logs += np.log(ratios)
            beliefs = following / ratios[:, None]
        return logs


class Fitter:
    """The order, and the columns' flows and cuts, come from the pooled rows. Fitted apart they would add noise."""

    def __init__(self, variables: Variables, pooled: Array, seed: int) -> None:
        """`pooled` is (rows, variables)."""
        self._seed = seed
        self._variables = variables
        self._standardization = Standardization.of(variables, pooled)
        vtree = chain_vtree(variables, mutual_information(variables, pooled))
        self._order = layout.left_to_right(layout.larger_side_last(vtree, variables))
        per_real = min(MAX_CELLS, max(MIN_CELLS, cells_per_real(variables, len(pooled) // 2)))
        self._cells = Cells.of(variables, pooled, per_real)

    def of_pages(self, pages: Pages) -> Model:
        table = Table.of(pages, self._seed).standardized_by(self._standardization)
        cells = self._with_own_marginals(table)
        grower = Grower(table, cells, self._order, generator(self._seed, Purpose.STRUCTURE))
        levels = grower.best_levels([1, STATES])
        if not grower.saw_every_cell:
            levels = recounted(levels, table, cells)
        return Model(self._cells, levels, [level.probabilities() for level in levels])

    def _with_own_marginals(self, table: Table) -> Cells:
        """A state with few rows falls back on the marginal. On the pooled one, that would hide much of a shift."""
        masses = []
        for at, (train, valid) in enumerate(zip(self._cells.codes(table.page(0)), self._cells.codes(table.valid))):
            counts = np.bincount(train[train != GAP], minlength=len(self._cells.masses[at]))[None].astype(float)
            smoothing = Smoothing.tuned(self._cells, at, counts, None, valid[valid != GAP])
            masses.append(smoothing.probabilities(counts)[0])
        return replace(self._cells, masses=masses)

    def of_rows(self, rows: Array) -> Model:
        """From (rows, variables) cells."""
        return self.of_pages(Pages.of(self._variables, rows, self._seed))
