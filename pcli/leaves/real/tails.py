"""Whether a real leaf's integral converges, decided from how its flows behave at infinity."""

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Base


class Tail(NamedTuple):
    decay: Array  # r, if the leaf falls as |x|^-(1 + r). It is inf for a faster fall, or an interval that ends
    negative: Array  # the leaf's sign far out
    doubtful: Array  # a logarithm tends to a constant, which may be zero and so hide a faster fall


@quiet
def tail(leaves: FlowProducts, side: int) -> Tail:
    """The tail towards `side`·∞. There log|f| = a·x² + b·|x| + c·log|x| + O(1) for each flow f."""
    flows, bases = leaves.flows, leaves.bases
    used = np.maximum(leaves.factors, 0)
    x, y, slope, _ = np.moveaxis(flows.knots[flows.offsets[used + 1] - 1 if side > 0 else flows.offsets[used]], -1, 0)
    degree, leading = ragged.lengths(flows.terms)[used] - 1, np.append(0.0, flows.coefficients)[flows.terms[used + 1]]
    normal, polynomial = bases == Base.NORMAL, bases == Base.POLYNOMIAL
    orders = (
        np.where(normal, -slope * slope / 2, 0),
        side * slope * np.select([normal, bases == Base.EXPONENTIAL], [slope * x - y, leading]),
        np.select([bases == Base.T3, polynomial], [-4, degree]),
    )
    a, b, c = (_sum_or_zero(leaves.exponents[:, :, 1:] * order[:, None]) for order in orders)
    fast = np.where(a != 0, a, b)
    growth = np.select([a != 0, b != 0], [2, 1])[:, 1:].sum(axis=1)
    decay = np.where(fast[:, 0] == 0, _sum_or_zero(np.c_[-c[:, 0], -growth, -np.ones(len(c))]), -np.inf * fast[:, 0])
    trend = np.where(fast != 0, fast, c)[:, 1:]
    flips = np.c_[
        np.where(trend != 0, trend, leaves.exponents[:, 1:, 0]) < 0,
        leaves.odd & ((leading < 0) ^ ((degree % 2 == 1) & (side < 0))),
    ]
    doubtful = ((trend == 0) & leaves.exponents[:, 1:, 1:].any(axis=2)).any(axis=1)
    unbounded = np.isinf(leaves.high if side > 0 else leaves.low)
    return Tail(np.where(unbounded, decay, np.inf), leaves.negative ^ np.logical_xor.reduce(flips, axis=1), doubtful)


def _sum_or_zero(terms: Array) -> Array:
    """The sum over the last axis, where what is left of a cancellation counts as zero."""
    total = terms.sum(axis=-1)
    return np.where(np.abs(total) > 1e-15 * np.abs(terms).sum(axis=-1), total, 0.0)
