"""The values of polynomials, and their roots to the last digit, with their exact multiplicities.

Near a repeated root, or far from the origin, a polynomial's terms cancel and Horner's rule returns noise. The product
of the distances to its roots keeps every digit. Coefficients count as the decimals that were typed, and the constant
term comes first.
"""

import math
from decimal import Decimal, getcontext, localcontext
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.runtime.errors import NotTractable

Terms: TypeAlias = tuple[float, ...]  # c₀, c₁, …

HORNER_FLOOR = 1e-3  # a value this far below its terms has lost three digits; a higher floor finds roots more often
NEAR_UNDERFLOW = 1e-300  # float64 starts to lose digits at 2e-308
REMEMBERED = 4096  # polynomials whose roots are kept, which trades memory for finding them again
PRIME = 2**61 - 1  # a Mersenne prime, so large that a common factor by chance is rare; one would only cost time
MAX_ROUNDS = 200  # the iteration converges cubically once it has told the roots apart; this ends a hopeless one
MAX_LOG2 = 1000  # float64's exponents end at 1023
TURN = 1e-9  # radians: far more than rounding, and too little to spoil an estimate
CONVERGED = 1e-15  # a relative step of a few of float64's 2e-16
SPARE_DIGITS = 60  # beside two for each term, which trades time for how close two roots may lie
BEYOND = "the roots of a polynomial leaf are too close together or too far out for float64."


def horner(coefficients: Array, degrees: Array, y: Array) -> tuple[Signed, Array]:
    """Values at (polynomials, points), and flags where they overflow or cancel, so that `product_form` is needed.

    `coefficients` is (polynomials, terms), with zeros past the (polynomials,) degrees.
    """
    value = np.zeros(y.shape)
    size = np.zeros(y.shape)  # what the value would be if nothing cancelled
    for term in coefficients.T[::-1, :, None]:
        value = value * y + term
        size = size * np.abs(y) + np.abs(term)
    cancelled = (np.abs(value) < HORNER_FLOOR * size + NEAR_UNDERFLOW) & (degrees[:, None] > 1)
    return Signed.of(value), cancelled | np.isinf(size)


@quiet
def product_form(terms: Terms, y: Array, step: Array) -> Signed:
    """The polynomial at (points,) y + step, as its leading coefficient times the distances to its roots."""
    leading = terms[-1]
    log = np.full(len(y), np.log(abs(leading)))
    negative = np.full(len(y), leading < 0)
    for root, order in zip(*factored(terms)):
        distance = (y - root.real) + step
        log += order * np.log(np.hypot(distance, root.imag))
        if order % 2 and not root.imag:
            negative ^= distance < 0
    return Signed(log, negative)


def value_and_size(terms: Terms, y: Array) -> tuple[Array, Array]:
    """The polynomial's magnitude, and the sum of its terms' magnitudes, in the shape of y."""
    highest_first = terms[::-1]
    return np.abs(np.polyval(highest_first, y)), np.polyval(np.abs(highest_first), np.abs(y))


def derivative(terms: Terms) -> Terms:
    return tuple(power * term for power, term in enumerate(terms))[1:]


@lru_cache(REMEMBERED)
def factored(terms: Terms) -> tuple[Array, Array]:
    """The distinct complex (roots,), and how often each occurs."""
    at_zero = next((power for power, term in enumerate(terms) if term), 0)
    exact = np.array([Fraction(repr(term)) for term in terms[at_zero:]], object)
    # Square-free factorisation. Each of these has every root once less than the one before.
    chain = [exact]
    while len(chain[-1]) > 1:
        chain.append(_repeated_part(chain[-1]))
    # The k-th of these has, once each, the roots that occur at least k times.
    at_least = [_quotient(more, fewer) for more, fewer in pairwise(chain)] + [chain[-1]]
    roots = [0j] if at_zero else []
    orders = [at_zero] if at_zero else []
    for order, (more, fewer) in enumerate(pairwise(at_least), start=1):
        found = _simple_roots(_quotient(more, fewer))
        roots.extend(found)
        orders.extend([order] * len(found))
    return np.array(roots, complex), np.array(orders, np.int64)


def _divide(dividend: Array, divisor: Array) -> tuple[Array, ...]:
    """The quotient and the remainder of two polynomials with (terms,) fractions."""
    return np.polynomial.polynomial.polydiv(dividend, divisor)


def _quotient(dividend: Array, divisor: Array) -> Array:
    """Of two polynomials with (terms,) fractions."""
    quotient, _ = _divide(dividend, divisor)
    return quotient


def _repeated_part(f: Array) -> Array:
    """gcd(f, f′), by Euclid's algorithm on (terms,) fractions."""
    if _surely_square_free(f):
        return f[-1:]
    common = f
    rest = f[1:] * range(1, len(f))
    while rest.any():
        _, remainder = _divide(common, rest)
        common = rest / rest[-1]
        rest = remainder
    return common


def _surely_square_free(f: Array) -> bool:
    """Whether (terms,) f and f′ are coprime modulo a prime. They nearly always are, and this way no fractions grow."""
    common = np.array([term.numerator * pow(term.denominator, -1, PRIME) % PRIME for term in f], object)
    rest = common[1:] * range(1, len(common)) % PRIME
    while rest.any():
        while len(common) >= len(rest):  # cancel the leading term
            shifted = np.r_[[0] * (len(common) - len(rest)), rest * common[-1]]
            common = np.trim_zeros((common * rest[-1] - shifted) % PRIME, "b")
        common, rest = rest, common
    return len(common) == 1


@quiet
def _simple_roots(f: Array) -> Array:
    """The (roots,) of (terms,) fractions without a repeated root, by the Aberth-Ehrlich iteration."""
    roots = _estimated_roots(f)
    for _ in range(MAX_ROUNDS):
        newton = _newton_steps(f, roots)
        gaps = roots[:, None] - roots
        np.fill_diagonal(gaps, np.inf)
        repulsion = (1 / gaps).sum(axis=1)  # keeps two estimates from settling on one root
        steps = newton / (1 - newton * repulsion)
        roots = roots - steps
        if (np.abs(steps) <= CONVERGED * np.abs(roots)).all():
            roots = roots - _newton_steps(f, roots)
            return np.where(np.abs(roots.imag) < CONVERGED * np.abs(roots), roots.real, roots)
    raise NotTractable(BEYOND)


def _estimated_roots(f: Array) -> Array:
    """numpy's (roots,) of (terms,) fractions, each turned a little so that it can leave the real axis."""
    # In units of the roots' mean size, the coefficients are as near to 1 as they can be.
    degree = len(f) - 1
    unit = Fraction(2) ** round((_log2(f[0]) - _log2(f[-1])) / max(1, degree))
    scaled = f * [unit**power for power in range(len(f))] / f[0]
    largest = max(_log2(term) for term in scaled if term)
    if max(abs(_log2(unit)), largest) > MAX_LOG2:
        raise NotTractable(BEYOND)
    turns = np.exp(1j * TURN * np.arange(1, len(f)))
    return np.roots(scaled[::-1].astype(float)) * float(unit) * turns


def _log2(value: Fraction) -> float:
    return math.log2(abs(value.numerator)) - math.log2(value.denominator)


def _newton_steps(f: Array, z: Array) -> Array:
    """f(z) / f′(z) at complex (roots,), with enough digits for all that cancels. Decimals have no complex type."""
    no_traps = dict.fromkeys(getcontext().traps, False)
    with localcontext(prec=SPARE_DIGITS + 2 * len(f), traps=no_traps):
        point = (_decimals(z.real), _decimals(z.imag))
        zero = point[0] * 0
        value = (zero, zero)
        slope = (zero, zero)
        for term in f[::-1]:  # Horner's rule, for both at once
            real, imaginary = _times(slope, point)
            slope = (real + value[0], imaginary + value[1])
            real, imaginary = _times(value, point)
            value = (real + Decimal(term.numerator) / term.denominator, imaginary)
        conjugate = (slope[0], -slope[1])
        real, imaginary = _times(value, conjugate)
        size, _ = _times(slope, conjugate)
        return (real / size).astype(float) + 1j * (imaginary / size).astype(float)


def _decimals(values: Array) -> Array:
    """The exact decimals of (roots,) floats."""
    return np.array([Decimal(value) for value in values.tolist()], object)


def _times(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """The product of complex numbers, as (roots,) real and imaginary parts."""
    a, b = first
    c, d = second
    return a * c - b * d, a * d + b * c
