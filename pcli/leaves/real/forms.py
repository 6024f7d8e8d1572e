"""Recognises the simple forms among real leaves, for those who can do more with them or must name them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real import values
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows

OFF_CENTRE = 0.375  # of an interval. Not its middle, where a symmetric polynomial has its root
AFFINE_NAMES = {Base.NORMAL: "gaussian", Base.POLYNOMIAL: "polynomial", Base.EXPONENTIAL: "exponential"}


class Densities(NamedTuple):
    """Which leaves are one flow into a base density, up to a scale and an interval. Arrays are (leaves,).

    Only `plain` flows are found, whose knots say all about them and can be trained: none with a kink or an affine map.
    """

    found: Array  # the other arrays mean something for any leaf that is one flow
    flow: Array  # its number in `flows`
    base: Array
    knots: Array  # how many its spline has
    log_scale: Array
    flows: Flows


class Lines(NamedTuple):
    """Which leaves are intercept + slope·x on the whole line. Arrays are (leaves,)."""

    found: Array
    intercept: Array
    slope: Array


def densities(leaves: FlowProducts) -> Densities:
    flows = leaves.flows
    flow = leaves.first_flow
    # A leaf without factors reads the appended 0.
    base = np.append(flows.base, 0)[flow]
    knots = np.append(flows.sizes, 0)[flow]
    return Densities(
        leaves.is_density & np.append(flows.plain, False)[flow], flow, base, knots, leaves.scale.log, flows
    )


def lines(leaves: FlowProducts) -> Lines:
    """A line has at most one factor of degree 1, to the power 1 and with its sign. Any others are constants."""
    powers = leaves.powers
    in_x = (leaves.bases == Base.POLYNOMIAL) & leaves.affine  # a polynomial in x itself
    degrees = leaves.per_factor(leaves.flows.degrees, 0)
    constant = ~powers.in_use | (in_x & (degrees == 0))
    linear = in_x & (degrees == 1) & (powers.exponent == 1) & powers.odd
    found = (constant | linear).all(axis=1) & (linear.sum(axis=1) <= 1)
    found &= ~leaves.interval.has_end & ~leaves.holds_varying_logarithm

    origin = np.zeros((len(leaves), 1))
    derivatives = replace(leaves, flows=_lines_differentiated(leaves.flows))
    intercept = values.at(leaves, origin).values()[:, 0]
    slope = values.at(derivatives, origin).values()[:, 0] * linear.any(axis=1)
    return Lines(found, intercept, slope)


def _lines_differentiated(flows: Flows) -> Flows:
    """With the constant c₁·g′ in place of each c₀ + c₁·y. For an affine g, that is the flow's derivative."""
    line = np.flatnonzero(flows.degrees == 1)
    first = flows.term_offsets[line]
    coefficients = flows.coefficients.copy()
    coefficients[first] = coefficients[first + 1] * flows.first_knots(line).slope
    coefficients[first + 1] = 0
    return replace(flows, coefficients=coefficients)


def names(leaves: FlowProducts) -> Array:
    """(leaves,): what the text format would call each."""
    result = np.full(len(leaves), "derived", object)
    flat = leaves.is_constant
    result[flat] = "constant"
    result[flat & np.isfinite(leaves.interval.width)] = "uniform"
    one_flow = leaves.is_one_flow
    result[one_flow] = "flow"
    for base, name in AFFINE_NAMES.items():
        result[one_flow & (leaves.affine & (leaves.bases == base)).any(axis=1)] = name
    return result


def describe(leaves: FlowProducts, leaf: int) -> list[str]:
    """One leaf's name, and its interval if that ends."""
    own = leaves.one(leaf).compact()
    name = names(own)[0]
    if own.is_density[0] and own.has_only_gaussians[0]:
        knot = own.flows.first_knots(own.first_flow)
        name = f"{name} {knot.root[0]:.3g} ± {1 / knot.slope[0]:.3g}"
    if not own.interval.has_end[0]:
        return [name]
    return [name, f"on [{own.interval.low[0]:.3g}, {own.interval.high[0]:.3g})"]


@quiet
def inner_points(leaves: FlowProducts) -> Array:
    """(leaves,): a value inside each interval. An infinite end gives way to one whose distance survives rounding."""
    low = leaves.interval.low
    high = leaves.interval.high
    start = np.select([np.isfinite(low), np.isfinite(high)], [low, high - 2 - np.abs(high)], -0.5)
    stop = np.where(np.isfinite(high), high, start + 2 + np.abs(start))
    return start + OFF_CENTRE * (stop - start)
