"""The Gaussian leaves of a circuit whose only other real leaves are the cells of points."""

from dataclasses import replace

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.leaves.real.family import RealLeaves


class GaussianLeaves:
    """`variable`, `mean` and `inverse_std` are (gaussians,)."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._reals = circuit.leaves.batch(RealLeaves)
        densities = self._reals.densities()
        self._is_gaussian = densities.found
        knots = densities.flows.first_knots(densities.flow[densities.found])
        self.variable = self._reals.variable[densities.found]
        self.mean = knots.root
        self.inverse_std = knots.slope

    def replaced_by(self, leaves: RealLeaves) -> Circuit:
        """The circuit with other leaves in their places, one for one."""
        cells = self._reals.take(np.flatnonzero(~self._is_gaussian)).compact()
        place = np.argsort(np.argsort(self._is_gaussian, kind="stable"))
        reals = RealLeaves.join([cells, leaves]).take(place)
        return replace(self._circuit, leaves=self._circuit.leaves.with_batch(reals))
