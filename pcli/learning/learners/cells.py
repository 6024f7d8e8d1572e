"""Cuts each variable into cells, on which the deterministic learners count.

A categorical variable's cells are its states. A real one has its column's flow, and cuts that never part the domain's
cell of a recorded value. A leaf is that flow cut to some cells: the flow gives the shape, the cells the dependence.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.learning.learners.cuts import Cuts
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_memory

JEFFREYS = 0.5  # imagined rows in each state of a marginal: Jeffreys' prior
INDICATOR_BYTES = 40  # an allowance for one entry of a categorical leaf, and its copies in the builder
MANY_LABELS = 2048  # an indicator has an entry for each label, so those of more labels would take over 36 MiB
LEAST_CLASSES = 256  # of a variable with many labels, however many there are
GAP = -1  # in place of a cell


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of every variable of a table."""

    variables: Variables
    cuts: dict[int, Cuts]  # of the real variables
    masses: list[Array]  # (cells,) for each variable: its marginal, which is nowhere 0

    @staticmethod
    def of(variables: Variables, rows: Array, per_real: int) -> Cells:
        """From (rows, variables) values. A real variable gets about `per_real` cells, more if values need their own."""
        cuts = {}
        masses = []
        for at, (variable, column) in enumerate(zip(variables, rows.T)):
            values = column[~np.isnan(column)]
            if variable.is_real:
                cuts[at] = Cuts.of(variable.domain.recorded(values), variable.domain, per_real)
                masses.append(cuts[at].masses)
            else:
                counts = np.bincount(values.astype(np.int64), minlength=len(variable.states)) + JEFFREYS
                masses.append(counts / counts.sum())
        return Cells(variables, cuts, masses)

    @property
    def sizes(self) -> list[int]:
        return [len(masses) for masses in self.masses]

    def has_many_labels(self, variable: int) -> bool:
        """Whether it is categorical, with too many states for an indicator of each."""
        return variable not in self.cuts and len(self.masses[variable]) > MANY_LABELS

    def classes(self, variable: int) -> Array:
        """The (cells,) class of each, from 0: its own, but for the rarer of many labels, which share the last."""
        size = len(self.masses[variable])
        if not self.has_many_labels(variable):
            return np.arange(size)
        rank = np.argsort(-self.masses[variable], kind="stable").argsort()
        return np.minimum(rank, max(LEAST_CLASSES, MANY_LABELS**2 // size) - 1)

    def codes(self, rows: Array) -> Array:
        """The (variables, rows) cells of (rows, variables) values."""
        codes = np.array(rows.T, order="C")
        for at, cuts in self.cuts.items():
            codes[at] = cuts.edges[1:-1].searchsorted(codes[at], "right")
        return np.where(np.isnan(rows.T), GAP, codes).astype(np.int64)

    def leaves(self, builder: Builder, variable: int, start: Array, stop: Array) -> Array:
        """Normalised leaves on (leaves,) ranges of cells. A categorical range is a single state."""
        family: Family
        if variable in self.cuts:
            cuts = self.cuts[variable]
            whole = RealLeaves.gaussians(variable, np.zeros(1), np.ones(1)).after(cuts.spline)
            copies = whole.take(np.zeros(len(start), np.int64))
            family = copies.within(cuts.edges[start], cuts.edges[stop]).normalized()
        else:
            size = len(self.masses[variable])
            require_memory(INDICATOR_BYTES * size * len(start), f"the indicators of {self.variables[variable].name}")
            family = CategoricalLeaves.of(variable, Signed.of(start[:, None] == np.arange(size)))
        return builder.leaves(Leaves.of(family))


def label_leaves(builder: Builder, variable: int, weights: Array) -> tuple[Array, Array]:
    """Normalised (leaves,) in proportion to (leaves, states) weights, and the (leaves,) weight of each in all."""
    totals = weights.sum(axis=1)
    leaves = CategoricalLeaves.of(variable, Signed.of(weights / totals[:, None]))
    return builder.leaves(Leaves.of(leaves)), totals
