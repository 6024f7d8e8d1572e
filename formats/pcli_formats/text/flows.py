"""Reads the kinds of leaf that are one flow."""

from collections.abc import Callable

from pcli_formats.draft_flows import Flow, Spline
from pcli_formats.record import BASES, EXPONENTIAL, NORMAL, POLYNOMIAL, affine_knot
from pcli_formats.text import splines
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import number
from pcli_formats.text.splines import MAX_SCALE, MIN_SCALE
from pcli_formats.text.words import Malformed, shown

MAX_DEGREE = 200  # a judgement: room for long products, against the cubic cost of finding roots
KINDS = ("gaussian", "polynomial", "exponential", "flow")


def read(kind: str, arguments: Arguments, find_spline: Callable[[str], Spline]) -> Flow:
    """A leaf of one of `KINDS`. A flow may refer to one of the named splines."""
    if kind != "flow":
        return {"gaussian": gaussian, "polynomial": polynomial, "exponential": exponential}[kind](arguments)
    if "spline" not in arguments:
        return flow(arguments, splines.smooth(arguments))
    spline = find_spline(arguments.take("spline"))
    scale = arguments.number("scale", "1")
    if not MIN_SCALE <= scale <= MAX_SCALE:
        raise Malformed(f"scale must be positive, between 1e-150 and 1e150, not {scale:g}")
    return flow(arguments, spline)._replace(scale=scale, shift=arguments.number("shift", "0"))


def gaussian(arguments: Arguments) -> Flow:
    mean = arguments.number("mean")
    std = arguments.number("std")
    if not MIN_SCALE <= std <= MAX_SCALE:
        raise Malformed(f"std must be positive, between 1e-150 and 1e150, not {std:g}")
    return Flow(NORMAL, Spline([affine_knot(mean, 1 / std)]))


def polynomial(arguments: Arguments) -> Flow:
    coefficients = [number(word) for word in arguments.rest()]
    return Flow(POLYNOMIAL, Spline([affine_knot()]), _trimmed(coefficients))


def exponential(arguments: Arguments) -> Flow:
    intercept = arguments.number("intercept", "0")
    slope = arguments.number("slope")
    return Flow(EXPONENTIAL, Spline([affine_knot()]), [intercept, slope])


def flow(arguments: Arguments, spline: Spline) -> Flow:
    name = arguments.take("base", "t3")
    if name not in BASES:
        raise Malformed(f"the base is one of {', '.join(BASES)}, not {shown(name)}")
    base = BASES.index(name)
    coefficients = arguments.numbers("coefficients") if base in (POLYNOMIAL, EXPONENTIAL) else []
    if base == EXPONENTIAL and len(coefficients) != 2:
        raise Malformed("the exponential base takes two coefficients")
    return Flow(base, spline, _trimmed(coefficients) if base == POLYNOMIAL else coefficients)


def _trimmed(coefficients: list[float]) -> list[float]:
    """A polynomial's coefficients up to the last that is not zero."""
    if not 0 < len(coefficients) <= MAX_DEGREE + 1:
        raise Malformed(f"a polynomial has from 1 to {MAX_DEGREE + 1} coefficients")
    while coefficients and coefficients[-1] == 0:
        coefficients.pop()
    return coefficients
