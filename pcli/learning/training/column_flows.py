"""Flows that all the leaves of a column share. Training maps each cell once, and fits the plain leaves behind them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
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
        self._joined = Splines.join(list(splines.values())) if splines else None

    @staticmethod
    def of(leaves: Leaves) -> "ColumnFlows":
        reals = leaves.batch(RealLeaves)
        names = reals.names()
        is_flow = (names == "flow") & is_density(reals.densities().base)
        has_others = reals.variable[~is_flow & (names != "uniform")]
        variables = np.setdiff1d(reals.variable[is_flow], has_others).tolist()
        found = {variable: reals.column_spline(variable) for variable in variables}
        return ColumnFlows({variable: spline for variable, spline in found.items() if spline is not None})

    def apply(self, columns: Array) -> tuple[Array, Array]:
        """(variables, rows) cells through their flows, and the logs of the flows' slopes there, which are 0 at a gap."""
        log_slopes = np.zeros(columns.shape)
        if self._joined is None:
            return columns, log_slopes
        cells = columns[self._variables]
        gaps = np.isnan(cells)
        cells[gaps] = 0
        pieces = self._joined.locate(np.arange(len(cells))[:, None], cells)
        images, slopes = self._joined.along(pieces, cells)
        images[gaps] = np.nan
        slopes[gaps] = 1
        mapped = columns.copy()
        mapped[self._variables] = images
        log_slopes[self._variables] = np.log(slopes)
        return mapped, log_slopes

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
