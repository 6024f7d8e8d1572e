"""Where flow leaves start from."""

from dataclasses import replace

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.leaves.real import bases
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import LOG_NORMAL, LOG_T3, Base, Flows

REACH = 3.6  # standard deviations that a new spline covers; past them its tails are Student's


def with_splines(circuit: Circuit, bins: int) -> Circuit:
    """Swap each Gaussian leaf for a flow into t₃ that nearly equals it, and that training can then bend."""
    z = np.linspace(-REACH, REACH, bins + 1) * min(1, bins / 6)
    share = np.exp(bases.log_cdf(Base.NORMAL, z))
    y = bases.quantile(Base.T3, np.full(len(z), -np.inf), np.full(len(z), np.inf), share)
    slopes = np.exp(LOG_NORMAL - z * z / 2 - LOG_T3) * (1 + y * y / 3) ** 2
    reals = circuit.leaves.batch(RealLeaves)
    densities = reals.densities()
    mean, _, slope, _ = densities.flows.knots[densities.flow].T[:, :, None]
    knots = np.stack(np.broadcast_arrays(mean + z / slope, y, slopes * slope, 0.5), axis=2)
    return replace(
        circuit, leaves=circuit.leaves.with_batch(RealLeaves.of_flows(reals.variable, Flows.stack(Base.T3, knots)))
    )
