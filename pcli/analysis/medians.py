"""The conditional medians of real gaps."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import WHOLE_LINE
from pcli.queries.joint_quantiles import joint_quantiles
from pcli.queries.posterior import Posterior
from pcli.queries.quantiles import Quantiles

HALF = np.array([0.5])


class Medians:
    """Threads can share it. A variable's leaves are integrated when it first has a gap."""

    def __init__(self, posterior: Posterior, continuous: bool) -> None:
        """A median is a value that its column could hold, unless `continuous`."""
        circuit = posterior.circuit
        if continuous:
            unrounded = tuple(variable._replace(domain=WHOLE_LINE) for variable in circuit.variables)
            circuit = replace(circuit, variables=unrounded)
        self._circuit = circuit
        self._posterior = posterior
        self._quantiles: dict[int, Quantiles] = {}

    def of(self, variable: int, shares: Array, rows: Array) -> Array:
        """(rows,), from the (units, rows) shares at (rows, variables) that lack the variable."""
        if variable in self._circuit.leaves.joint_variables:
            (moments,) = self._posterior.of_each([variable], shares, rows)
            return joint_quantiles(self._circuit, variable, HALF, rows, (shares, moments))[:, 0]
        if variable not in self._quantiles:
            self._quantiles[variable] = Quantiles(self._circuit, variable, HALF)
        return self._quantiles[variable].of(shares)[:, 0]
