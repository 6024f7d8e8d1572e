"""Quadrature's inner loops as kernels. Those of `backends/quadrature.py` say what they mean.

A panel has too few points to fill the vectors, so the exponentials and logarithms run over all panels' points at once.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.compiled.elementary import exp, log
from pcli.backends.compiled.jit import kernel
from pcli.backends.quadrature import LEAST_RATIO, UNRESOLVED, Estimates, Integrands, QuadratureLoops, Rule


class CompiledQuadratureLoops(QuadratureLoops):
    def values(self, integrands: Integrands, anchor: Array, step: Array) -> Signed:
        logs = np.full(step.shape, integrands.log_scale[:, None])
        logarithms = integrands.constants[:, :, None].repeat(step.shape[1], axis=2)
        ratios, rests = np.empty((2, *step.shape))
        for factor, flows in enumerate(np.stack(integrands.densities, axis=2)):
            _densities(flows, anchor, step, ratios, rests)
            _add_logs(ratios.ravel(), rests.ravel())
            _add_multiples(integrands.exponents[factor].copy(), rests, logs)
            for weights, logarithm in zip(integrands.weights[factor], logarithms):
                _add_multiples(weights.copy(), rests, logarithm)
        negative = np.zeros(step.shape, bool)
        for logarithm in logarithms:
            _add_logs(logarithm.ravel(), logs.ravel())
            negative ^= logarithm < 0
        return Signed(logs, negative)

    @quiet
    def estimates(self, rule: Rule, values: Signed, unbounded: Array) -> Estimates:
        magnitudes = np.empty_like(values.log)
        log_unit = np.empty(len(unbounded))
        _shift(values.log, log_unit, magnitudes)
        _exponentials(magnitudes.ravel())
        mass, magnitude, error, peak = found = np.empty((4, len(unbounded)))
        _apply(rule, values.log, values.negative, magnitudes, unbounded, found)
        log_error = np.maximum(np.log(error) + log_unit, peak)
        return Estimates(np.log(np.abs(mass)) + log_unit, mass < 0, np.log(magnitude) + log_unit, log_error)


@kernel
def _densities(flows: Array, anchor: Array, step: Array, ratios: Array, rests: Array) -> None:
    """Each log density as log(ratio) + rest, from (panels, fields) in the order of `Densities`."""
    for panel in range(len(flows)):
        x, y, slope, bend, scale, shift, log_peak, heavy = flows[panel]
        spread = heavy / 3
        fall = (1 - heavy) / 2
        for point in range(step.shape[1]):
            distance = (anchor[panel, point] - x) + step[panel, point]
            weight = 1 + bend * distance
            image = scale * (y + slope * distance / weight) + shift
            square = image * image
            weight *= 1 + square * spread
            ratio = scale * slope / (weight * weight)
            ratios[panel, point] = 0.0 if ratio < LEAST_RATIO else ratio
            rests[panel, point] = log_peak - square * fall


@kernel
def _add_logs(numbers: Array, totals: Array) -> None:
    for position in range(len(numbers)):
        totals[position] += log(abs(numbers[position]))


@kernel
def _add_multiples(multipliers: Array, values: Array, totals: Array) -> None:
    for panel in range(len(multipliers)):
        multiplier = multipliers[panel]
        for point in range(values.shape[1]):
            totals[panel, point] += multiplier * values[panel, point]


@kernel
def _shift(logs: Array, log_unit: Array, shifted: Array) -> None:
    """By each panel's highest log. A nan need not be found here, as it shows in the sums."""
    for panel in range(len(logs)):
        top = -np.inf
        for point in range(logs.shape[1]):
            top = max(top, logs[panel, point])
        unit = top if top > -np.inf else 0.0
        log_unit[panel] = unit
        for point in range(logs.shape[1]):
            shifted[panel, point] = logs[panel, point] - unit


@kernel
def _exponentials(numbers: Array) -> None:
    for position in range(len(numbers)):
        numbers[position] = exp(numbers[position])


@kernel
def _apply(rule: Rule, logs: Array, negative: Array, magnitudes: Array, unbounded: Array, found: Array) -> None:
    """Fills the (4, panels) mass, magnitude and error in each panel's unit, and the log of a peak that may hide."""
    nodes, weights, to_checks = rule
    order = len(nodes)
    for panel in range(len(logs)):
        mass = magnitude = second = last = left = right = 0.0
        best = 0
        for node in range(order):
            size = magnitudes[panel, node]
            height = -size if negative[panel, node] else size
            mass += weights[node] * height
            magnitude += weights[node] * size
            second += to_checks[node, 0] * height
            last += to_checks[node, 1] * height
            left += to_checks[node, 2] * height
            right += to_checks[node, 3] * height
            best = node if logs[panel, node] > logs[panel, best] else best
        left -= -magnitudes[panel, order] if negative[panel, order] else magnitudes[panel, order]
        right -= -magnitudes[panel, order + 1] if negative[panel, order + 1] else magnitudes[panel, order + 1]
        error = abs(second) + abs(last) + nodes[0] * (abs(right) + (0.0 if unbounded[panel] else abs(left)))

        highest = logs[panel, best]
        beside = min(logs[panel, max(best - 1, 0)], logs[panel, min(best + 1, order - 1)])
        hides = error > UNRESOLVED and -np.inf < beside < highest
        found[0, panel] = mass
        found[1, panel] = magnitude
        found[2, panel] = error
        found[3, panel] = highest + (highest - beside) if hides else -np.inf
