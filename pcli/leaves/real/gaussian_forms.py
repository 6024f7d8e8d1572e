"""Real leaves as exp(q₀)·q₁·q₂⋯ for parabolas q, the form in which they meet joint leaves, and the way back."""

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.bases import LOG_NORMAL, LOG_T3, Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import Splines

ONE = (0.0, 1.0, 0.0, 0.0)  # a parabola is its centre, and then its coefficients in x − centre
T3_FREEDOM = 3  # of the one t base that flows have


class Parabolas(NamedTuple):
    """A leaf that is `found` is its scale, times exp(Σ exponents), times ∏ factors, times the sum of each of its logs."""

    found: Array  # (leaves,)
    scale: Signed  # (leaves,)
    exponents: Array  # (terms, leaves, 4)
    factors: list[Array]  # each (leaves, 4)
    logarithms: Array  # (logarithms, terms, leaves, 4)


@quiet
def parabolas(batch: RealLeaves) -> Parabolas:
    leaves = batch._functions.compact()
    powers = leaves.powers
    weight = leaves.logarithms.weight
    is_bell = leaves.affine & np.isin(leaves.bases, [Base.NORMAL, Base.EXPONENTIAL])
    is_natural = (powers.exponent >= 0) & (powers.exponent % 2 == powers.odd)
    is_polynomial = leaves.affine & (leaves.bases == Base.POLYNOMIAL) & is_natural & ~weight.any(axis=1)
    found = (is_bell | is_polynomial | ~powers.in_use).all(axis=1)

    logs = np.r_[_logs_of(leaves.flows), np.zeros((1, len(ONE)))][powers.flow.T]  # padding reads the last
    logs[~is_bell.T] = 0.0
    constants = np.zeros((leaves.logarithms.count, 1, len(leaves), len(ONE)))
    constants[:, 0, :, 1] = leaves.logarithms.constant.T
    logarithms = np.concatenate([constants, _times(logs, weight.transpose(1, 2, 0))], axis=1)
    factors = _factors(leaves, np.where(is_polynomial & found[:, None], powers.exponent, 0).astype(np.int64))
    return Parabolas(found, leaves.scale, _times(logs, powers.exponent.T), factors, logarithms)


def _times(parabolas: Array, factors: Array) -> Array:
    """(…, 4) parabolas times (…) numbers, which broadcast."""
    return parabolas * np.stack([np.ones_like(factors), factors, factors, factors], axis=-1)


def _logs_of(flows: Flows) -> Array:
    """The (flows, 4) logarithms of those that are affine and normal or exponential."""
    x, y, slope, _ = flows.first_knots(np.arange(len(flows)))
    logs = np.c_[x - y / slope, LOG_NORMAL + np.log(slope), np.zeros(len(flows)), -(slope**2) / 2]
    own = np.flatnonzero(flows.base == Base.EXPONENTIAL)
    first = flows.term_offsets[own]
    logs[own, 1] = flows.coefficients[first] + np.log(slope[own])
    logs[own, 2] = flows.coefficients[first + 1] * slope[own]
    logs[own, 3] = 0.0
    return logs


def _factors(leaves: FlowProducts, orders: Array) -> list[Array]:
    """The polynomials to their (leaves, factors) orders, as (leaves, 4) parabolas that are padded with 1."""
    factors: list[Array] = []
    used = np.zeros(len(leaves), np.int64)  # of the slots
    for flow in np.unique(leaves.powers.flow[orders > 0]).tolist():
        order = (orders * (leaves.powers.flow == flow)).sum(axis=1)
        for parabola in _split(leaves.flows, flow):
            for copy in range(order.max()):
                own = np.flatnonzero(order > copy)
                for slot in np.unique(used[own]).tolist():
                    if slot == len(factors):
                        factors.append(np.tile(ONE, (len(leaves), 1)))
                    factors[slot][own[used[own] == slot]] = parabola
                used[own] += 1
    return factors


def _split(flows: Flows, flow: int) -> list[tuple[float, ...]]:
    """Parabolas whose product is one affine polynomial flow."""
    x, y, slope, _ = map(float, flows.first_knots(np.array(flow)))
    centre = x - y / slope
    terms = [term * slope ** (power + 1) for power, term in enumerate(flows.terms_of(flow))]
    if len(terms) < len(ONE):
        return [(centre, *terms, 0.0, 0.0)[: len(ONE)]]
    roots = np.roots(terms[::-1])
    lines = [(centre, -root.real, 1.0, 0.0) for root in roots if root.imag == 0]
    pairs = [(centre + root.real, root.imag**2, 0.0, 1.0) for root in roots if root.imag > 0]
    return [(0.0, terms[-1], 0.0, 0.0), *lines, *pairs]


def signed(leaves: RealLeaves, scale: Signed) -> RealLeaves:
    """Each times one of (leaves,) numbers."""
    return RealLeaves(leaves.variable, leaves._functions.times(scale))


def exponentials(variable: int, parabolas: Array) -> RealLeaves:
    """exp(q) for (leaves, 4) parabolas, as a power of a Gaussian times an exponential."""
    centre, constant, slope, curvature = parabolas.T
    steepness = np.sqrt(2 * np.abs(np.where(curvature == 0, 0.5, curvature)))
    bells = FlowProducts.of(Flows.affine(Base.NORMAL, centre, steepness))
    power = -np.sign(curvature)
    bells.powers.exponent[:, 0] = power
    lines = FlowProducts.of(Flows.affine(Base.EXPONENTIAL, centre, 1.0, np.c_[np.zeros(len(slope)), slope]))
    lines.powers.exponent[:, 0] = slope != 0
    log_scale = constant - power * (LOG_NORMAL + np.log(steepness))
    return RealLeaves(np.full(len(centre), variable), bells * lines).scaled(log_scale)


def polynomials(variable: int, parabolas: Array) -> RealLeaves:
    """The (leaves, 4) parabolas themselves."""
    leaves = []
    for centre, *terms in parabolas:
        used = np.trim_zeros(np.array(terms), "b")
        flows = Flows.affine(Base.POLYNOMIAL, centre, 1.0, used[None] if len(used) else np.ones((1, 1)))
        leaves.append(RealLeaves.of_flows(variable, flows).scaled(np.array([0.0 if len(used) else -np.inf])))
    return RealLeaves.join(leaves)


def students(variable: int, centre: Array, deviation: Array, freedom: float, spline: Splines | None) -> RealLeaves:
    """t(S(x))·S′(x), for t laws with (leaves,) centres and scales. Any such law is a power of t₃."""
    is_normal = freedom == math.inf
    slope = 1 / deviation if is_normal else math.sqrt(T3_FREEDOM / freedom) / deviation
    leaves = RealLeaves.of_flows(variable, Flows.affine(Base.NORMAL if is_normal else Base.T3, centre, slope))
    if spline is not None:
        leaves = leaves.after(spline)
    if is_normal or freedom == T3_FREEDOM:
        return leaves
    alpha = (freedom + 1) / (T3_FREEDOM + 1)
    log_peak = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    leaves = (leaves**alpha).scaled(log_peak - np.log(deviation) - alpha * (LOG_T3 + np.log(slope)))
    if spline is None:
        return leaves
    slopes = RealLeaves.of_flows(variable, Flows.affine(Base.POLYNOMIAL, 0.0, 1.0, np.ones((1, 1)))).after(spline)
    return leaves * (slopes ** (1 - alpha)).take(np.zeros(len(leaves), np.int64))


def spline_of(leaf: RealLeaves) -> Splines:
    """That of a batch's only flow."""
    return leaf._functions.compact().flows.splines
