"""The means and variances of real leaves."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import modes, piecewise, quadrature
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.integrals import integrals


def powers_about(centres: Array, order: int) -> FlowProducts:
    """The leaves (x − centre)^order, for (leaves,) centres."""
    if not order:
        return FlowProducts.ones(len(centres))
    identity = np.tile([0.0, 1.0], (len(centres), 1))  # the polynomial 0 + 1·y
    return FlowProducts.of(Flows.affine(Base.POLYNOMIAL, centres, 1.0, identity)) ** order


@quiet
def moments(leaves: FlowProducts, variance: bool) -> tuple[Array, Array]:
    """The (leaves,) means and, if asked, variances."""
    means, variances = piecewise.moments(leaves)
    width = leaves.interval.width
    uniform = leaves.is_constant & leaves.nonzero & np.isfinite(width)
    means[uniform] = (leaves.interval.low + width / 2)[uniform]
    variances[uniform] = width[uniform] ** 2 / 12
    rest = np.flatnonzero(np.isnan(means + variances))
    means[rest], variances[rest] = _by_integrals(leaves.take(rest), variance)
    return means, variances if variance else np.zeros(len(leaves))


def _by_integrals(leaves: FlowProducts, variance: bool) -> tuple[Array, Array]:
    """The same (leaves,) arrays for any leaf. Each is taken about a point near the mass, to keep its digits."""
    masses = integrals(leaves)
    means = np.zeros(len(leaves))
    variances = np.zeros(len(leaves))
    alive = np.flatnonzero(np.isfinite(masses.log))
    for run, batch in quadrature.in_batches(leaves.take(alive)):
        own = alive[run]
        batch = batch.compact()
        mode = modes.likeliest(batch)
        means[own] = mode + _moment(batch, masses[own], mode, 1)
        if variance:
            centres = np.nan_to_num(means[own], posinf=0, neginf=0)
            variances[own] = _moment(batch, masses[own], centres, 2)
    return means, variances


def _moment(leaves: FlowProducts, masses: Signed, centres: Array, order: int) -> Array:
    """The (leaves,) expectations of (x − centre)^order, given the leaves' integrals."""
    return (integrals(leaves * powers_about(centres, order)) * masses**-1).values()
