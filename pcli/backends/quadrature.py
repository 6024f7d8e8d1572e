"""The inner loops of quadrature, in numpy: an integrand at its nodes, and what the rule makes of those values."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import CPU
from pcli.backends.registry import find_device

UNRESOLVED = 1e-3  # with an error above this share of its height, a panel may hide a peak; less would halve more often
LEAST_RATIO = 1e-300  # a plain number below it may have lost digits to underflow
SECONDS_PER_PANEL = 1.5e-6  # that these loops take for each first panel of two flows, of which the twins save half


class Rule(NamedTuple):
    """Gauss-Legendre's rule on (0, 1)."""

    nodes: Array  # (order,)
    weights: Array  # (order,)
    to_checks: (
        Array  # (order, 4): from the values at the nodes to their interpolant's two top coefficients and two ends
    )


class Densities(NamedTuple):
    """Flows base(g)·g′ on one piece each, as (factors, panels) arrays. g = y + slope·t / (1 + bend·t) at x + t."""

    x: Array
    y: Array
    slope: Array
    bend: Array
    scale: Array  # then g is multiplied by this,
    shift: Array  # and this is added
    log_peak: Array  # of the base
    heavy: Array  # whether the base is Student's t with three degrees of freedom, and not the normal


class Integrands(NamedTuple):
    """exp(log_scale) · ∏ density^exponent · ∏ (constant + Σ weight·log density), one for each panel."""

    log_scale: Array  # (panels,)
    densities: Densities
    exponents: Array  # (factors, panels)
    constants: Array  # (logarithms, panels)
    weights: Array  # (factors, logarithms, panels)


class Estimates(NamedTuple):
    """Arrays are (panels,)."""

    log_mass: Array
    negative: Array
    log_magnitude: Array  # of the integral of the integrand's magnitude
    log_error: Array


class QuadratureLoops:
    @quiet
    def values(self, integrands: Integrands, anchor: Array, step: Array) -> Signed:
        """At the (panels, points) anchor + step. A log is not finite wherever plain numbers did not suffice."""
        log = np.full(step.shape, integrands.log_scale[:, None])
        logarithms = integrands.constants[:, :, None] + np.zeros(step.shape)  # (logarithms, panels, points)
        for factor, exponent in enumerate(integrands.exponents):
            own = _log_density(Densities(*(part[factor, :, None] for part in integrands.densities)), anchor, step)
            log += exponent[:, None] * own
            logarithms += integrands.weights[factor, :, :, None] * own
        negative = np.zeros(step.shape, bool)
        for logarithm in logarithms:
            log += np.log(np.abs(logarithm))
            negative ^= logarithm < 0
        return Signed(log, negative)

    @quiet
    def estimates(self, rule: Rule, values: Signed, unbounded: Array) -> Estimates:
        """From the (panels, order + 2) values at the nodes and then at both ends. An unbounded panel lacks its first."""
        order = len(rule.nodes)
        # Plain numbers, in units of each panel's highest value.
        top = values.log.max(axis=1)
        log_unit = np.where(top > -np.inf, top, 0.0)
        magnitudes = np.exp(values.log - log_unit[:, None])
        heights = np.where(values.negative, -magnitudes, magnitudes) if values.negative.any() else magnitudes

        mass = heights[:, :order] @ rule.weights
        error = _interpolation_error(rule, heights[:, :order], heights[:, order:], unbounded)
        return Estimates(
            log_mass=np.log(np.abs(mass)) + log_unit,
            negative=mass < 0,
            log_magnitude=np.log(magnitudes[:, :order] @ rule.weights) + log_unit,
            log_error=np.maximum(np.log(error) + log_unit, _hidden_peaks(values.log[:, :order], error > UNRESOLVED)),
        )


def _log_density(flow: Densities, anchor: Array, step: Array) -> Array:
    """(panels, points), from (panels, 1) flows. The step is added after the knot is subtracted, to keep its digits."""
    distance = (anchor - flow.x) + step
    weight = 1 + flow.bend * distance
    image = flow.scale * (flow.y + flow.slope * distance / weight) + flow.shift
    square = image * image
    weight *= 1 + square * (flow.heavy / 3)  # t₃ falls as the square of this, and so shares the slope's logarithm
    ratio = flow.scale * flow.slope / (weight * weight)
    ratio[ratio < LEAST_RATIO] = 0
    return np.log(ratio) + (flow.log_peak - square * (~flow.heavy / 2))


def _interpolation_error(rule: Rule, at_nodes: Array, at_ends: Array, unbounded: Array) -> Array:
    """(panels,): how far the interpolant of (panels, order) heights may be off, given the (panels, 2) at the ends."""
    checks = at_nodes @ rule.to_checks
    # Mass can hide in the gap between an end and the first node, so the ends must agree with the interpolant too.
    gap = rule.nodes[0]
    ends = checks[:, 2:]  # a view
    ends -= at_ends
    ends *= gap
    ends[unbounded, 0] = 0
    return np.abs(checks).sum(axis=1)


def _hidden_peaks(logs: Array, unresolved: Array) -> Array:
    """(panels,): the log height of a peak that may hide between (panels, order) logs, or −inf.

    It can rise above the best node by about as much as the next node lies below it.
    """
    panel = np.arange(len(logs))
    best = logs.argmax(axis=1)
    highest = logs[panel, best]
    beside = np.minimum(logs[panel, np.maximum(best - 1, 0)], logs[panel, np.minimum(best + 1, logs.shape[1] - 1)])
    rise = np.where(unresolved & (beside > -np.inf), highest - beside, 0.0)
    return np.where(rise > 0, highest + rise, -np.inf)


def loops_for(panels: float) -> QuadratureLoops:
    """For a job of so many first panels. The twins round differently, so nothing else decides whether they are used."""
    if find_device(None, panels * SECONDS_PER_PANEL) is CPU:
        return QuadratureLoops()
    from pcli.backends.compiled.quadrature import CompiledQuadratureLoops

    return CompiledQuadratureLoops()
