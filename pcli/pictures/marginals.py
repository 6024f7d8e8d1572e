"""Exact marginal densities on grids, and the ranges over which they are worth drawing."""

from collections.abc import Mapping

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import outputs
from pcli.leaves.variables import find
from pcli.operations.marginals import normalizer
from pcli.queries.sampling import draws

SAMPLES = 1000  # to find the ranges: five of them lie in each tail
TAIL = 0.005  # the mass left out at each end, so that a heavy tail does not squeeze the rest of the picture
MARGIN = 0.1  # of the range, added at each end to show the density falling off
MAX_LOG_DENSITY = 700  # a little below log(largest float64) = 709.8
TINY = 1e-300  # a divisor in place of the peak of a density that is 0 throughout


class Marginals:
    """The marginals of a circuit that can be sampled. Any other is refused."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.log_scale = normalizer(circuit).log
        self._samples = np.concatenate(list(draws(circuit, SAMPLES)))  # (samples, variables)

    def span(self, name: str) -> tuple[float, float]:
        """Where nearly all of a real variable's mass lies."""
        (column,) = find(self.circuit.variables, [name])
        low, high = np.quantile(self._samples[:, column], [TAIL, 1 - TAIL])
        margin = MARGIN * (high - low)
        return float(low - margin), float(high + margin)

    def density(self, axes: Mapping[str, Array]) -> Array:
        """The marginal of the named variables on the grid of their values, or of their states' positions.

        Axes of the shapes (m,), (n,), … give the shape (m, n, …).
        """
        grid = np.meshgrid(*axes.values(), indexing="ij")
        rows = np.full((grid[0].size, len(self.circuit.variables)), np.nan)
        rows[:, find(self.circuit.variables, axes)] = np.column_stack([axis.ravel() for axis in grid])
        logs = outputs(self.circuit, rows).log + self.log_scale
        return np.exp(np.minimum(logs, MAX_LOG_DENSITY)).reshape(grid[0].shape)
