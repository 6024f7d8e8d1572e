"""Entropies and divergences (the atlas's Table 2), each as its formula. Results are in nats.

Every query normalises its circuits first and takes the keyword arguments of `Options`.
"""

import math
from typing import Unpack

import numpy as np

from pcli.arrays.number import Real, total
from pcli.circuit.circuit import Circuit
from pcli.operations.sums import finite
from pcli.queries.algebra import Expression, ln, log, times
from pcli.queries.measure import Integral, Options, measure
from pcli.runtime.errors import NotTractable

P_OUTSIDE_Q = (0, 1, math.inf)
MINUS_ONE = Real.of(-1.0)


def entropy(p: Circuit, **options: Unpack[Options]) -> Real:
    """−∫ p log p, for a deterministic p."""
    return measure("entropy", lambda integral, p: integral(-p * log(p)), [p], **options)


def cross_entropy(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """−∫ p log q, for compatible circuits of which q is deterministic."""
    return measure(
        "cross-entropy", lambda integral, p, q: integral(-p * log(q)), [p, q], uncovered=P_OUTSIDE_Q, **options
    )


def kld(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """∫ p log(p/q), for compatible deterministic circuits."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        return integral(p * log(p / q))

    return measure("kld", formula, [p, q], uncovered=P_OUTSIDE_Q, divergence=True, **options)


def renyi_entropy(p: Circuit, alpha: float, **options: Unpack[Options]) -> Real:
    """log ∫ p^α / (1 − α), for a deterministic p, or a natural α and a structured-decomposable p."""
    if _is_one(alpha):
        return entropy(p, **options)
    return measure("renyi-entropy", lambda integral, p: ln(integral(p**alpha)) / (1 - alpha), [p], **options)


def renyi_divergence(p: Circuit, q: Circuit, alpha: float, **options: Unpack[Options]) -> Real:
    """log ∫ p^α q^(1−α) / (α − 1), for compatible deterministic circuits. With a natural α only q need be deterministic."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        return ln(integral(p**alpha * q ** (1 - alpha))) / (alpha - 1)

    if _is_one(alpha):
        return kld(p, q, **options)
    uncovered = P_OUTSIDE_Q if alpha > 1 else (1, 0, -math.inf) if alpha < 0 else None
    return measure("renyi-divergence", formula, [p, q], uncovered=uncovered, divergence=alpha >= 0, **options)


def _is_one(alpha: float) -> bool:
    if 0 < abs(finite(alpha, "alpha") - 1) < 1e-6:
        raise NotTractable(f"alpha = {alpha} is so close to 1 that rounding would swamp the result. Use 1, its limit.")
    return alpha == 1


def squared_hellinger(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """1 − ∫ √(pq), for compatible deterministic circuits."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        return times(MINUS_ONE, total([integral((p * q) ** 0.5), MINUS_ONE]))

    return measure("squared-hellinger", formula, [p, q], nats=False, divergence=True, **options)


def chi_squared(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """∫ p²/q − 1, for compatible circuits of which q is deterministic."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        return total([integral(p**2 / q), MINUS_ONE])

    return measure("chi-squared", formula, [p, q], nats=False, uncovered=P_OUTSIDE_Q, divergence=True, **options)


def itakura_saito(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """∫ (p/q − log(p/q) − 1) over the common support, which must be bounded, for compatible deterministic circuits."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        common = (p * q) ** 0
        if not _cut_off(common) if options.get("estimate") else integral(common).log == math.inf:
            raise NotTractable(
                "itakura-saito needs a bounded common support, and this one reaches infinity. "
                "Cut the real leaves to an interval with within=A,B, or use `pcli condition`."
            )
        return integral(p / q - log(p / q) - common)

    return measure("itakura-saito", formula, [p, q], nats=False, divergence=True, **options)


def _cut_off(support: Expression) -> bool:
    """Samples cannot show that a support is bounded, so each real variable's leaves must be, in one circuit at least."""
    unbounded = [
        {c.variables[v].name for v in c.leaves.support.variable[np.isinf(c.leaves.support.high - c.leaves.support.low)]}
        for c in support.terms[0].circuits
    ]
    return not set.intersection(*unbounded)


def cauchy_schwarz(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """−log(∫ pq / √(∫ p² ∫ q²)), for compatible circuits that are each structured-decomposable or deterministic."""

    def formula(integral: Integral, p: Expression, q: Expression) -> float:
        return -ln(integral(p * q)) + (ln(integral(p**2)) + ln(integral(q**2))) / 2

    return measure("cauchy-schwarz", formula, [p, q], divergence=True, **options)


def squared_loss(p: Circuit, q: Circuit, **options: Unpack[Options]) -> Real:
    """∫ (p − q)², for compatible circuits that are each structured-decomposable or deterministic."""
    return measure(
        "squared-loss", lambda integral, p, q: integral((p - q) ** 2), [p, q], nats=False, divergence=True, **options
    )
