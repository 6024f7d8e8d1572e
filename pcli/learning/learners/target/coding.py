"""A table's cells as small whole numbers, and the units of a circuit that stand for distributions over them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.learning.learners.cells import GAP, INDICATOR_BYTES, Cells
from pcli.learning.learners.cuts import Cuts
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_memory

CELLS = 256  # of a real column, as in histogram boosting. Each unit on it has a weight for each
ALL_CELLS = 12_000  # a wide table's columns share so many, since each is a leaf that every row is read at
MIN_CELLS = 16
BAND = 32  # codes. Narrower bands would store fewer zeros, in more groups
MAX_LABELS = 255  # with codes of their own, as in histogram boosting. The rarer ones share one more


@dataclass(frozen=True, eq=False)
class Coding:
    """A real variable's codes are its cells, and a categorical one's are its states, the commonest first.

    The code after a variable's last one is a gap.
    """

    cells: Cells
    of_cell: list[Array]  # (cells,) codes for each variable
    centres: dict[int, Array]  # (codes,) for each real variable: the mean of a cell's rows, or its middle

    @staticmethod
    def of(variables: Variables, rows: Array, target: int, answers: Array) -> Coding:
        """From (rows, variables) values, but for the target, which has its own (answers,)."""
        cells = Cells.of(variables, rows, int(np.clip(ALL_CELLS // len(variables), MIN_CELLS, CELLS)))
        of_target = Cells.of((variables[target],), answers[:, None], CELLS)
        cells.masses[target] = of_target.masses[0]
        if variables[target].is_real:
            cells.cuts[target] = of_target.cuts[0]
        of_cell = []
        for variable, masses in zip(variables, cells.masses):
            rank = np.argsort(-masses, kind="stable").argsort()
            of_cell.append(np.arange(len(masses)) if variable.is_real else np.minimum(rank, MAX_LABELS))
        centres = {
            at: _centres(cuts, variables[at].domain.recorded(answers if at == target else rows[:, at]))
            for at, cuts in cells.cuts.items()
        }
        return Coding(cells, of_cell, centres)

    @property
    def variables(self) -> Variables:
        return self.cells.variables

    @property
    def cuts(self) -> dict[int, Cuts]:
        """Of the real variables."""
        return self.cells.cuts

    @cached_property
    def masses(self) -> list[Array]:
        """(codes,) for each variable: its marginal, which is nowhere 0."""
        return [np.bincount(codes, masses) for codes, masses in zip(self.of_cell, self.cells.masses)]

    @cached_property
    def sizes(self) -> Array:
        """The (variables,) numbers of codes, which are also the codes of gaps."""
        return np.array([len(masses) for masses in self.masses])

    def codes(self, rows: Array) -> Array:
        """The (variables, rows) codes of (rows, variables) values."""
        cells = self.cells.codes(rows)
        codes = np.empty(cells.shape, np.int16)
        for at, own in enumerate(cells):
            codes[at] = np.where(own == GAP, self.sizes[at], self.of_cell[at][own])
        return codes

    def leaves(self, builder: Builder, variable: int) -> Array:
        """(codes,) normalised leaves: the variable's marginal, cut to each code."""
        codes = np.arange(self.sizes[variable])
        if variable in self.cuts:
            return self.cells.leaves(builder, variable, codes, codes + 1)
        masses = self.cells.masses[variable]
        require_memory(INDICATOR_BYTES * len(codes) * len(masses), f"the indicators of {self.variables[variable].name}")
        tables = (codes[:, None] == self.of_cell[variable]) * masses
        return builder.leaves(Leaves.of(CategoricalLeaves.of(variable, Signed.of(normalized(tables)))))

    def units(self, builder: Builder, variable: int, distributions: Array) -> Array:
        """One unit for each row of (units, codes) probabilities. They are dense groups over shared leaves.

        Most units allow a narrow range of codes. Those that span the same bands share a group, which omits the rest.
        """
        leaves = self.leaves(builder, variable)
        ones = builder.products(np.zeros((len(leaves), 0), np.int64))
        allowed = distributions > 0
        first = allowed.argmax(axis=1)
        last = len(leaves) - 1 - allowed[:, ::-1].argmax(axis=1)
        spans, span = np.unique(np.c_[first, last] // BAND, axis=0, return_inverse=True)
        units = np.zeros(len(distributions), np.int64)
        for number, (first_band, last_band) in enumerate(spans.tolist()):
            own = span.ravel() == number
            codes = slice(first_band * BAND, (last_band + 1) * BAND)
            units[own] = builder.dense(
                Dense(leaves[None, codes], ones[None, codes], (distributions[None, own, codes],))
            )[0]
        return units


def _centres(cuts: Cuts, values: Array) -> Array:
    """(cells,), from (rows,) recorded values."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.zeros(len(cuts.masses))
    cell = cuts.edges[1:-1].searchsorted(values, "right")
    counts = np.bincount(cell, minlength=len(cuts.masses))
    edges = cuts.edges.clip(values.min(), values.max())
    means = np.bincount(cell, values, len(counts)) / np.maximum(counts, 1)
    return np.where(counts > 0, means, (edges[1:] + edges[:-1]) / 2)


def normalized(weights: Array) -> Array:
    """In the same shape, with a sum of 1 along the last axis."""
    return weights / weights.sum(axis=-1, keepdims=True)
