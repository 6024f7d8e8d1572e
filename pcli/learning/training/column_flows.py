"""Flows that all the leaves of a column share. Training maps each cell once, and fits the plain leaves behind them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.training_leaves import ColumnPieces
from pcli.learning.data.standardization import Standardization
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.bases import is_density
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.splines import Splines


class ColumnFlows:
    def __init__(self, splines: dict[int, Splines]) -> None:
        """One spline for each of some variables."""
        self.splines = splines
        self._variables = np.array(list(splines), np.int64)

    @staticmethod
    def of(leaves: Leaves) -> "ColumnFlows":
        reals = leaves.batch(RealLeaves)
        names = reals.names()
        is_flow = (names == "flow") & is_density(reals.densities().base)
        has_others = reals.variable[~is_flow & (names != "uniform")]
        variables = np.setdiff1d(reals.variable[is_flow], has_others).tolist()
        found = {variable: reals.column_spline(variable) for variable in variables}
        return ColumnFlows({variable: spline for variable, spline in found.items() if spline is not None})

    def pieces(self, variables: int) -> ColumnPieces:
        """For a table with so many variables."""
        none = np.empty((5, 0))
        pieces = [np.array(self.splines[at].pieces) if at in self.splines else none for at in range(variables)]
        offsets = ragged.offsets_of(np.array([own.shape[1] for own in pieces]))
        return ColumnPieces(offsets, np.concatenate(pieces, axis=1))

    @quiet
    def apply(self, columns: Array) -> tuple[Array, Array]:
        """(variables, rows) cells through their flows, and the logs of the flows' slopes there, which are 0 at a gap."""
        return self.pieces(len(columns)).apply(columns)

    def rest_of(self, standardization: Standardization) -> Standardization:
        """What is left to do: a column is in standard units once it has been through its flow."""
        has_flow = np.isin(np.arange(len(standardization.scale)), self._variables)
        return replace(
            standardization,
            centre=np.where(has_flow, 0.0, standardization.centre),
            scale=np.where(has_flow, 1.0, standardization.scale),
            resolution=np.where(has_flow, 0.0, standardization.resolution),
        )

    def taken_off(self, leaves: Leaves) -> Leaves:
        return self._changed(leaves, RealLeaves.before)

    def put_on(self, leaves: Leaves) -> Leaves:
        return self._changed(leaves, RealLeaves.after)

    def _changed(self, leaves: Leaves, change: Callable[[RealLeaves, Splines], RealLeaves]) -> Leaves:
        """Uniform leaves stay as they are, and read the cells before their flow."""
        if not self.splines:
            return leaves
        reals = leaves.batch(RealLeaves)
        behind_flow = np.isin(reals.variable, self._variables) & (reals.names() != "uniform")
        positions = [np.flatnonzero(~behind_flow)]
        parts = [reals.take(positions[0]).compact()]
        for variable, spline in self.splines.items():
            positions.append(np.flatnonzero(behind_flow & (reals.variable == variable)))
            parts.append(change(reals.take(positions[-1]).compact(), spline))
        return leaves.with_batch(RealLeaves.join(parts).take(np.argsort(np.concatenate(positions))))
