"""Whether a real leaf's integral converges, decided from how its flows behave at infinity."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts

LEFT = -1  # the sign of x in that tail
RIGHT = 1  # likewise
T3_ORDER = -4  # t₃ falls as |y|⁻⁴
RESIDUE = 1e-15  # of a sum's terms: a few of float64's steps of 2e-16, which is what a cancellation leaves


class Tail(NamedTuple):
    """Arrays are (leaves,)."""

    decay: Array  # r, if the leaf falls as |x|^-(1 + r). It is inf for a faster fall, or an interval that ends
    negative: Array  # the leaf's sign far out
    doubtful: Array  # a logarithm tends to a constant, which may be zero and so hide a faster fall
    blurred: Array  # the terms in x² cancel to within rounding, but not exactly, so that their sign is unknown


class _Growth(NamedTuple):
    """Far out, a function is quadratic·x² + linear·|x| + logarithmic·log|x| + O(1). Arrays have one shape."""

    quadratic: Array
    linear: Array
    logarithmic: Array

    def weighted_sum(self, weights: Array) -> "_Growth":
        """The growth of Σₖ weightₖ·functionₖ over the last axis, to whose shape the weights broadcast."""
        return _Growth(*(_sum_or_zero(weights * part) for part in self))

    @property
    def fast(self) -> Array:
        """The coefficient of the higher power of x that occurs, or 0, in the same shape."""
        return np.where(self.quadratic != 0, self.quadratic, self.linear)

    @property
    def degree(self) -> Array:
        """That power, or 0, in the same shape."""
        return np.select([self.quadratic != 0, self.linear != 0], [2, 1])

    @property
    def trend(self) -> Array:
        """The coefficient that decides the sign far out, in the same shape. It is 0 if the function stays bounded."""
        return np.where(self.fast != 0, self.fast, self.logarithmic)


@quiet
def tail(leaves: FlowProducts, side: int) -> Tail:
    """The tail on the LEFT or the RIGHT."""
    factors = _growth_of_factors(leaves, side)
    log_powers = factors.weighted_sum(leaves.powers.exponent)
    logarithms = _Growth(*(part[:, None] for part in factors)).weighted_sum(leaves.logarithms.weight)

    # Unless the powers rise or fall exponentially, the leaf goes as |x| to the sum of these two orders.
    orders = np.c_[log_powers.logarithmic, logarithms.degree.sum(axis=1)]
    slow_decay = _sum_or_zero(-np.c_[orders, np.ones(len(leaves))])
    decay = np.where(log_powers.fast == 0, slow_decay, -np.inf * log_powers.fast)
    unbounded = np.isinf(leaves.interval.high if side == RIGHT else leaves.interval.low)

    trend = logarithms.trend
    negative_logarithms = np.where(trend != 0, trend, leaves.logarithms.constant) < 0
    flips = np.c_[negative_logarithms, _negative_factors(leaves, side)]
    squares = (leaves.powers.exponent * factors.quadratic).sum(axis=1)
    return Tail(
        decay=np.where(unbounded, decay, np.inf),
        negative=leaves.scale.negative ^ np.logical_xor.reduce(flips, axis=1),
        doubtful=((trend == 0) & leaves.logarithms.varying).any(axis=1),
        blurred=unbounded & (log_powers.quadratic == 0) & (squares != 0),
    )


def _growth_of_factors(leaves: FlowProducts, side: int) -> _Growth:
    """That of log|f| for each of (leaves, factors). Past its outer knot, a spline is y + slope·(x − knot).

    Only the signs of the fast terms matter, so x is measured in units of a leaf's narrowest normal, and none overflows.
    """
    flows = leaves.flows
    flow = leaves.powers.flow_or_any
    knot, y, slope, _ = flows.last_knots(flow) if side == RIGHT else flows.first_knots(flow)
    bases = leaves.bases
    normal = bases == Base.NORMAL
    rate = np.select([normal, bases == Base.EXPONENTIAL], [slope * knot - y, flows.leading[flow]])
    steepest = np.where(normal, slope, 0).max(axis=1, keepdims=True, initial=0)
    _, binary_digits = np.frexp(steepest)
    slope = np.ldexp(slope, -binary_digits)  # which rounds nothing
    return _Growth(
        quadratic=np.where(normal, -slope * slope / 2, 0),
        linear=side * slope * rate,
        logarithmic=np.select([bases == Base.T3, bases == Base.POLYNOMIAL], [T3_ORDER, flows.degrees[flow]]),
    )


def _negative_factors(leaves: FlowProducts, side: int) -> Array:
    """(leaves, factors): which polynomials flip their leaf's sign far out."""
    flow = leaves.powers.flow_or_any
    odd_degree = leaves.flows.degrees[flow] % 2 == 1
    negative = (leaves.flows.leading[flow] < 0) ^ (odd_degree & (side == LEFT))
    return leaves.powers.odd & negative


def _sum_or_zero(terms: Array) -> Array:
    """The sums of (…, terms), where what is left of a cancellation counts as zero."""
    total = terms.sum(axis=-1)
    return np.where(np.abs(total) > RESIDUE * np.abs(terms).sum(axis=-1), total, 0.0)
