"""Conditional quantiles of a variable that joint leaves have, whose distribution functions differ from row to row."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.masses import CellMasses
from pcli.queries.posterior import NEGLIGIBLE
from pcli.runtime.errors import NotTractable

HALVINGS = 52  # of a bracket that is some deviations wide: as many as float64 has bits


def joint_quantiles(
    circuit: Circuit, variable: int, levels: Array, rows: Array, posterior: tuple[Array, Array]
) -> Array:
    """(rows, levels), for (rows, variables) that lack the variable.

    `posterior` holds the (units, rows) shares, and the variable's (rows, 2) means and standard deviations.
    """
    shares, moments = posterior
    if not np.isfinite(moments).all():
        name = circuit.names[variable]
        raise NotTractable(
            f"the tails of {name} are too heavy for exact quantiles. Estimate them from `sample --given`."
        )
    leaves = circuit.leaves
    weights = shares[: len(leaves)] / shares[leaves.on(variable)].sum(axis=0)
    of_joint = weights[leaves.units_of(JointLeaves)]
    joint_mass = leaves.batch(JointLeaves).mass_below(rows, variable, np.where(of_joint > NEGLIGIBLE, of_joint, 0.0))
    single = np.intersect1d(leaves.on(variable), leaves.units_of(RealLeaves))
    masses = CellMasses(leaves.take(single).batch(RealLeaves).normalized()) if len(single) else None

    def mass_below(x: Array) -> Array:
        """From (rows,) to (rows,)."""
        if masses is None:
            return joint_mass(x)
        return joint_mass(x) + (weights[single] * masses.on(np.full(len(x), -np.inf), x).values()).sum(axis=0)

    mean, deviation = moments.T
    found = []
    for level in levels:
        # By Cantelli's inequality, no tail of the mass m lies more than 1/√m deviations out.
        low = mean - deviation / np.sqrt(level)
        high = mean + deviation / np.sqrt(1 - level)
        for _ in range(HALVINGS):
            middle = low / 2 + high / 2
            reached = mass_below(middle) >= level
            low = np.where(reached, low, middle)
            high = np.where(reached, middle, high)
        found.append(high)
    return circuit.variables[variable].domain.recorded(np.stack(found, axis=1))
