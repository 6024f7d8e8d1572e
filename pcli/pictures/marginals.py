"""Exact marginal densities on grids, and the ranges over which they are worth drawing."""

from collections.abc import Mapping

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import outputs
from pcli.leaves.variables import find
from pcli.operations.marginals import normalizer
from pcli.queries.sampling import draws


class Marginals:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self.log_scale = circuit, normalizer(circuit).log
        self._samples = np.concatenate(list(draws(circuit, 1000)))

    def span(self, name: str) -> tuple[float, float]:
        """Where nearly all of a real variable's mass lies."""
        low, high = np.quantile(self._samples[:, find(self.circuit.variables, [name])[0]], [0.005, 0.995])
        return float(low - 0.1 * (high - low)), float(high + 0.1 * (high - low))

    def density(self, axes: Mapping[str, Array]) -> Array:
        """The marginal of the named variables on the grid of their values, or of their states' positions."""
        grid = np.meshgrid(*axes.values(), indexing="ij")
        rows = np.full((grid[0].size, len(self.circuit.variables)), np.nan)
        rows[:, find(self.circuit.variables, axes)] = np.column_stack([axis.ravel() for axis in grid])
        return np.exp(np.minimum(outputs(self.circuit, rows).log + self.log_scale, 700)).reshape(grid[0].shape)
