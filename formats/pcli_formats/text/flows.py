"""Reads the kinds of leaf that are one flow."""

import math
from collections.abc import Callable
from itertools import pairwise

from pcli_formats.draft import Flow
from pcli_formats.record import BASES, EXPONENTIAL, LAST_LAMBDA, NORMAL, POLYNOMIAL, Knot, affine_knot
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import number
from pcli_formats.text.words import Malformed, shown

MAX_DEGREE = 200  # a judgement: room for long products, against the cubic cost of finding roots
MIN_SCALE = 1e-150  # of a slope or a deviation, so that float64 holds its square
MAX_SCALE = 1e150  # likewise


def gaussian(arguments: Arguments) -> Flow:
    mean = arguments.number("mean")
    std = arguments.number("std")
    if not MIN_SCALE <= std <= MAX_SCALE:
        raise Malformed(f"std must be positive, between 1e-150 and 1e150, not {std:g}")
    return Flow(NORMAL, [affine_knot(mean, 1 / std)])


def polynomial(arguments: Arguments) -> Flow:
    coefficients = [number(word) for word in arguments.rest()]
    return Flow(POLYNOMIAL, [affine_knot()], _trimmed(coefficients))


def exponential(arguments: Arguments) -> Flow:
    intercept = arguments.number("intercept", "0")
    slope = arguments.number("slope")
    return Flow(EXPONENTIAL, [affine_knot()], [intercept, slope])


def flow(arguments: Arguments) -> Flow:
    name = arguments.take("base", "t3")
    if name not in BASES:
        raise Malformed(f"the base is one of {', '.join(BASES)}, not {shown(name)}")
    base = BASES.index(name)
    coefficients = arguments.numbers("coefficients") if base in (POLYNOMIAL, EXPONENTIAL) else []
    knots = spline(arguments)
    if base == EXPONENTIAL and len(coefficients) != 2:
        raise Malformed("the exponential base takes two coefficients")
    return Flow(base, knots, _trimmed(coefficients) if base == POLYNOMIAL else coefficients)


def spline(arguments: Arguments) -> list[Knot]:
    x = arguments.numbers("x")
    y = arguments.numbers("y")
    slopes = arguments.numbers("slopes")
    lambdas = arguments.numbers("lambdas", "")
    if not len(x) == len(y) == len(slopes) == len(lambdas) + 1:
        raise Malformed("a spline of K bins has K+1 values in each of x, y and slopes, and K lambdas")
    if not (_increases(x) and _increases(y)):
        raise Malformed("a spline's x and y must both increase")
    slopes_fit = all(MIN_SCALE <= slope <= MAX_SCALE for slope in slopes)
    if not slopes_fit or not all(0 < value < 1 for value in lambdas):
        raise Malformed("a spline's slopes must be positive, and its lambdas between 0 and 1")
    return list(zip(x, y, slopes, [*lambdas, LAST_LAMBDA]))


def _increases(values: list[float]) -> bool:
    return all(0 < after - before < math.inf for before, after in pairwise(values))


def _trimmed(coefficients: list[float]) -> list[float]:
    """A polynomial's coefficients up to the last that is not zero."""
    if not 0 < len(coefficients) <= MAX_DEGREE + 1:
        raise Malformed(f"a polynomial has from 1 to {MAX_DEGREE + 1} coefficients")
    while coefficients and coefficients[-1] == 0:
        coefficients.pop()
    return coefficients


KINDS: dict[str, Callable[[Arguments], Flow]] = {
    "gaussian": gaussian,
    "polynomial": polynomial,
    "exponential": exponential,
    "flow": flow,
}
