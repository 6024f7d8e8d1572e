"""How far rounding can move the value of a real leaf, from the sizes of the terms that `values` adds up."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays.bounded import EPS, log_expm1
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.polynomials import HORNER_FLOOR

ROUNDINGS = 4 * EPS  # of each term, on its way through a spline, a base and a sum of logarithms


@quiet
def log_errors(leaves: FlowProducts, pieces: Sequence[Array], x: Array, step: Array) -> Array:
    """The (leaves, points) logs of the absolute errors at x + step, on pieces that are already located."""
    log = np.full_like(step, leaves.scale.log[:, None])
    size = 1 + np.abs(log)
    constants = leaves.logarithms.constant.T[:, :, None]
    logarithms = constants + np.zeros_like(step)  # (logarithms, leaves, points)
    sizes = np.abs(logarithms)
    for factor, piece in enumerate(pieces):
        flow = leaves.powers.flow_or_any[:, factor]
        in_use = leaves.powers.in_use[:, factor, None]
        own = np.where(in_use, leaves.flows.values(flow, piece, x, step).log, 0)
        own_size = np.where(in_use, _log_sizes(leaves.flows, flow, own), 0)
        exponent = leaves.powers.exponent[:, factor, None]
        weights = leaves.logarithms.weight[:, :, factor].T[:, :, None]
        log += exponent * own
        size += np.abs(exponent) * own_size
        logarithms += weights * own
        sizes += np.abs(weights) * own_size
    errors = ROUNDINGS * sizes
    magnitudes = np.abs(logarithms) + errors
    drift = ROUNDINGS * size + np.where(errors > 0, errors / magnitudes, 0).sum(axis=0)
    return log + np.log(magnitudes).sum(axis=0) + log_expm1(drift)


def _log_sizes(flows: Flows, chosen: Array, logs: Array) -> Array:
    """How large the terms of (chosen, points) log values are, where a rounded argument counts by its effect."""
    base = flows.base[chosen, None]
    slope = flows.first_knots(chosen).slope[:, None]
    offset = flows.offsets(chosen)[:, None]
    size = 1 + np.abs(logs) + np.abs(np.log(slope))
    constant = np.abs(np.append(flows.coefficients, 0)[flows.term_offsets[chosen], None])
    constant = constant + np.abs(flows.leading[chosen, None]) * offset
    of_polynomials = np.where(
        flows.degrees[chosen, None] > 1, 1 / HORNER_FLOOR, constant * np.exp(np.log(slope) - logs)
    )
    kinds = [base == Base.NORMAL, base == Base.T3, base == Base.EXPONENTIAL]
    return size + np.select(kinds, [offset * np.sqrt(size), offset, constant], of_polynomials)
