"""The roots of polynomials to the last digit, with their exact multiplicities.

Near a repeated root, or far from the origin, a polynomial's terms cancel and Horner's rule returns noise. The product
of the distances to its roots keeps every digit. Coefficients count as the decimals that were typed.
"""

import math
from decimal import Decimal, getcontext, localcontext
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.runtime.errors import NotTractable

PRIME, MAX_ROUNDS = 2**61 - 1, 200
BEYOND = "the roots of a polynomial leaf are too close together or too far out for float64."


@lru_cache(4096)
def factored(coefficients: tuple[float, ...]) -> tuple[Array, Array]:
    """The distinct complex roots of c₀ + c₁y + …, and how often each occurs."""
    zeros = next((k for k, c in enumerate(coefficients) if c), 0)
    chain = [np.array([Fraction(repr(c)) for c in coefficients[zeros:]], object)]
    while len(chain[-1]) > 1:  # each divisor has every root once less than the one before
        chain.append(_repeated_part(chain[-1]))
    at_least = [*(_divide(a, b)[0] for a, b in pairwise(chain)), chain[-1]]
    roots = [np.zeros(min(zeros, 1), complex), *(_simple_roots(_divide(a, b)[0]) for a, b in pairwise(at_least))]
    return np.concatenate(roots), np.repeat([zeros, *range(1, len(roots))], list(map(len, roots)))


@quiet
def product_form(coefficients: tuple[float, ...], y: Array, step: Array) -> Signed:
    """The polynomial at y + step."""
    roots, orders = factored(coefficients)
    log, negative = np.full(len(y), np.log(abs(coefficients[-1]))), np.full(len(y), coefficients[-1] < 0)
    for root, order in zip(roots, orders):
        distance = (y - root.real) + step
        log += order * np.log(np.hypot(distance, root.imag))
        negative ^= (distance < 0) & bool(order % 2 and not root.imag)
    return Signed(log, negative)


def _divide(a: Array, b: Array) -> tuple[Array, ...]:
    return np.polynomial.polynomial.polydiv(a, b)


def _repeated_part(f: Array) -> Array:
    """gcd(f, f′). It is nearly always 1, which arithmetic modulo a prime shows without the fractions' growth."""
    a = np.array([c.numerator * pow(c.denominator, -1, PRIME) % PRIME for c in f], object)
    b = a[1:] * range(1, len(a)) % PRIME
    while b.any():
        while len(a) >= len(b):
            a = np.trim_zeros((a * b[-1] - np.r_[[0] * (len(a) - len(b)), b * a[-1]]) % PRIME, "b")
        a, b = b, a
    if len(a) == 1:
        return f[-1:]
    a, b = f, f[1:] * range(1, len(f))
    while b.any():
        a, b = b / b[-1], _divide(a, b)[1]
    return a


@quiet
def _simple_roots(f: Array) -> Array:
    """The Aberth-Ehrlich iteration, from numpy's estimates. They are turned a little, so that they can leave the axis."""
    # In units of the roots' mean size, the coefficients are as near to 1 as they can be.
    unit = Fraction(2) ** round((_log2(f[0]) - _log2(f[-1])) / max(1, len(f) - 1))
    scaled = f * [unit**k for k in range(len(f))] / f[0]
    if max(abs(_log2(unit)), *map(_log2, filter(None, scaled))) > 1000:
        raise NotTractable(BEYOND)
    roots = np.roots(scaled[::-1].astype(float)) * float(unit) * np.exp(1e-9j * np.arange(1, len(f)))
    for _ in range(MAX_ROUNDS):
        newton, gaps = _newton_steps(f, roots), roots[:, None] - roots
        np.fill_diagonal(gaps, np.inf)
        steps = newton / (1 - newton * (1 / gaps).sum(axis=1))
        roots = roots - steps
        if (np.abs(steps) <= 1e-15 * np.abs(roots)).all():
            roots = roots - _newton_steps(f, roots)
            return np.where(np.abs(roots.imag) < 1e-15 * np.abs(roots), roots.real, roots)
    raise NotTractable(BEYOND)


def _log2(value: Fraction) -> float:
    return math.log2(abs(value.numerator)) - math.log2(value.denominator)


def _newton_steps(f: Array, z: Array) -> Array:
    """f(z) / f′(z), with enough digits for all that cancels."""
    with localcontext(prec=60 + 2 * len(f), traps=dict.fromkeys(getcontext().traps, False)):
        x, y = (np.array(list(map(Decimal, part.tolist())), object) for part in (z.real, z.imag))
        a = b = c = d = x * 0  # f = a + bi and f′ = c + di
        for term in f[::-1]:
            c, d = c * x - d * y + a, c * y + d * x + b
            a, b = a * x - b * y + Decimal(term.numerator) / term.denominator, a * y + b * x
        size = c * c + d * d
        return ((a * c + b * d) / size).astype(float) + 1j * ((b * c - a * d) / size).astype(float)
