"""The value of any real leaf, at points of its own."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.parts import NO_FLOW


def at(leaves: FlowProducts, x: Array) -> Signed:
    """The values at (leaves, points)."""
    values = on_pieces(leaves, locate(leaves, x), x)
    interval = leaves.interval
    if interval.has_end.any():
        values.log[(x < interval.low[:, None]) | (x >= interval.high[:, None])] = -np.inf
    return values


def locate(leaves: FlowProducts, x: Array) -> list[Array]:
    """For each factor, the pieces of its flow that hold (leaves, points)."""
    return [leaves.flows.locate(flow[:, None], x) for flow in leaves.powers.flow_or_any.T]


@quiet
def on_pieces(leaves: FlowProducts, pieces: Sequence[Array], x: Array, step: Array | float = 0.0) -> Signed:
    """The (leaves, points) values at x + step, whatever the interval, on pieces that are already located."""
    shape = np.broadcast(x, step).shape
    log = np.full(shape, leaves.scale.log[:, None])
    negative = np.full(shape, leaves.scale.negative[:, None])
    logarithms = [np.full(shape, constant[:, None]) for constant in leaves.logarithms.constant.T]
    at_root = np.zeros(shape, bool)
    for factor, piece in enumerate(pieces):
        flow = leaves.powers.flow[:, factor]
        values = leaves.flows.values(np.maximum(flow, 0), piece, x, step)
        values.log[flow == NO_FLOW] = 0
        polynomial = leaves.flows.base[flow] == Base.POLYNOMIAL
        if polynomial.any() or values.log.min(initial=0) == -np.inf:
            negative ^= values.negative & leaves.powers.odd[:, factor, None]
            # A density whose logarithm overflows is as good as 0 in a product, but is no root to divide by.
            undefined = ~polynomial & _divides_or_takes_log(leaves, factor)
            values.log[undefined[:, None] & (values.log == -np.inf)] = np.nan
            at_root |= values.log == -np.inf
        log += leaves.powers.exponent[:, factor, None] * values.log
        for logarithm, weight in zip(logarithms, leaves.logarithms.weight[:, :, factor].T):
            logarithm += weight[:, None] * values.log
    for logarithm in logarithms:
        log += np.log(np.abs(logarithm))
        negative ^= logarithm < 0
    log[at_root] = -np.inf
    return Signed(log, negative)


def _divides_or_takes_log(leaves: FlowProducts, factor: int) -> Array:
    """(leaves,): whether it divides by this factor, or holds its logarithm."""
    return (leaves.powers.exponent[:, factor] < 0) | leaves.logarithms.weight[:, :, factor].any(axis=1)
