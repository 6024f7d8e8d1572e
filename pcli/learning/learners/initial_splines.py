"""Where flow leaves start from."""

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.learning.learners.gaussian_leaves import GaussianLeaves
from pcli.leaves.real import bases
from pcli.leaves.real.bases import LOG_NORMAL, LOG_T3, Base
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import EVEN_SPLIT

REACH = 3.6  # standard deviations that a new spline covers, which hold 99.97% of the mass; past them it has t₃'s tails
FULL_REACH_BINS = 6  # fewer bins cover less, since a wider one follows the Gaussian poorly


def with_splines(circuit: Circuit, bins: int) -> Circuit:
    """Swap each Gaussian leaf for a flow into t₃ that nearly equals it, and that training can then bend."""
    # The spline for a standard normal: each knot goes to the same quantile of t₃, at the ratio of their densities.
    z = np.linspace(-REACH, REACH, bins + 1) * min(1, bins / FULL_REACH_BINS)
    ends = np.full(len(z), np.inf)
    y = bases.quantile(Base.T3, -ends, ends, np.exp(bases.log_cdf(Base.NORMAL, z)))
    slopes = np.exp(LOG_NORMAL - z * z / 2 - LOG_T3) * (1 + y * y / 3) ** 2

    gaussians = GaussianLeaves(circuit)
    mean = gaussians.mean[:, None]
    inverse_std = gaussians.inverse_std[:, None]
    knots = np.stack(np.broadcast_arrays(mean + z / inverse_std, y, slopes * inverse_std, EVEN_SPLIT), axis=2)
    return gaussians.replaced_by(RealLeaves.of_flows(gaussians.variable, Flows.stack(Base.T3, knots)))
