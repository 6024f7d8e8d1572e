"""Entropies and divergences (the atlas's Table 2), each as its formula. Results are in nats."""

import math

import numpy as np

from pcli.arrays.arithmetic import difference, ln, minus_one, negated, quotient, times
from pcli.arrays.number import Real, total
from pcli.circuit.circuit import Circuit
from pcli.operations.sums import finite
from pcli.queries.algebra import Expression, log
from pcli.queries.measure import DEFAULTS, Integral, Measure, Options, Uncovered
from pcli.runtime.errors import NotTractable

P_OUTSIDE_Q = Uncovered(inner=0, outer=1, value=math.inf)  # the integrand divides by q, or takes its logarithm
Q_OUTSIDE_P = Uncovered(inner=1, outer=0, value=-math.inf)  # a negative α divides by p, and α − 1 turns the sign
HALF = Real.of(0.5)
HUGE_ORDER = 2.0**53  # from here on, float64 cannot tell α − 1 from α
NEAR_ONE = 1e-6  # dividing by a smaller α − 1 would magnify the integral's rounding over a million times


def entropy(p: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression) -> Real:
        return integral(-p * log(p))

    return Measure("entropy", formula).of([p], options)


def cross_entropy(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return integral(-p * log(q))

    return Measure("cross-entropy", formula, uncovered=P_OUTSIDE_Q).of([p, q], options)


def kld(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return integral(p * log(p / q))

    return Measure("kld", formula, divergence=True, uncovered=P_OUTSIDE_Q).of([p, q], options)


def renyi_entropy(p: Circuit, alpha: float, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression) -> Real:
        return negated(_over_alpha_minus_one(integral(p**alpha), alpha))

    if _is_one(alpha):
        return entropy(p, options=options)
    return Measure("renyi-entropy", formula).of([p], options)


def renyi_divergence(p: Circuit, q: Circuit, alpha: float, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return _over_alpha_minus_one(integral(p**alpha * q ** (1 - alpha)), alpha)

    if _is_one(alpha):
        return kld(p, q, options=options)
    uncovered = None
    if alpha > 1:
        uncovered = P_OUTSIDE_Q
    elif alpha < 0:
        uncovered = Q_OUTSIDE_P
    return Measure("renyi-divergence", formula, divergence=alpha >= 0, uncovered=uncovered).of([p, q], options)


def _over_alpha_minus_one(integral: Real, alpha: float) -> Real:
    """log(integral) / (α − 1)."""
    if abs(alpha) >= HUGE_ORDER and math.isinf(integral.log):
        raise NotTractable(
            f"alpha = {alpha:g} is so large that float64 cannot tell an infinite result from an overflow. "
            "Use an order below 1e15."
        )
    return quotient(ln(integral), total([Real.of(alpha), Real.of(-1.0)]))


def _is_one(alpha: float) -> bool:
    if 0 < abs(finite(alpha, "alpha") - 1) < NEAR_ONE:
        raise NotTractable(f"alpha = {alpha} is so close to 1 that rounding would swamp the result. Use 1, its limit.")
    return alpha == 1


def squared_hellinger(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return negated(minus_one(integral((p * q) ** 0.5)))

    return Measure("squared-hellinger", formula, nats=False, divergence=True).of([p, q], options)


def chi_squared(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return minus_one(integral(p**2 / q))

    return Measure("chi-squared", formula, nats=False, divergence=True, uncovered=P_OUTSIDE_Q).of([p, q], options)


def itakura_saito(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        common = (p * q) ** 0
        unbounded = not _cut_off(common) if options.estimate else integral(common).log == math.inf
        if unbounded:
            raise NotTractable(
                "itakura-saito needs a bounded common support, and this one reaches infinity. "
                "Cut the real leaves to an interval with within=A,B, or use `pcli condition`."
            )
        return integral(p / q - log(p / q) - common)

    return Measure("itakura-saito", formula, nats=False, divergence=True).of([p, q], options)


def _cut_off(support: Expression) -> bool:
    """Samples cannot show that a support is bounded, so each real variable's leaves must be, in one circuit at least."""
    (term,) = support.terms
    return not set.intersection(*map(_unbounded_names, term.circuits))


def _unbounded_names(circuit: Circuit) -> set[str]:
    support = circuit.leaves.support
    unbounded = np.isinf(support.high - support.low)
    return {circuit.variables[variable].name for variable in support.variable[unbounded]}


def cauchy_schwarz(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        p = p.without_errors()  # the masses cancel, and so do their errors
        q = q.without_errors()
        overlap = ln(integral(p * q))
        squares = total([ln(integral(p**2)), ln(integral(q**2))])
        return difference(times(HALF, squares), overlap)

    return Measure("cauchy-schwarz", formula, divergence=True).of([p, q], options)


def squared_loss(p: Circuit, q: Circuit, *, options: Options = DEFAULTS) -> Real:
    def formula(integral: Integral, p: Expression, q: Expression) -> Real:
        return integral((p - q) ** 2)

    return Measure("squared-loss", formula, nats=False, divergence=True).of([p, q], options)
