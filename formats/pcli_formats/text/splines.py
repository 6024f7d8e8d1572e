"""Reads and writes the lists that describe a spline."""

import math
from itertools import pairwise

from pcli_formats.draft_flows import Spline
from pcli_formats.record import LAST_LAMBDA
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import show_numbers
from pcli_formats.text.words import Malformed

MIN_SCALE = 1e-150  # of a slope or a deviation, so that float64 holds its square
MAX_SCALE = 1e150  # likewise


def smooth(arguments: Arguments) -> Spline:
    """A spline with one slope at each knot."""
    x = arguments.numbers("x")
    y = arguments.numbers("y")
    slopes = arguments.numbers("slopes")
    lambdas = arguments.numbers("lambdas", "")
    if not len(x) == len(y) == len(slopes) == len(lambdas) + 1:
        raise Malformed("a spline of K bins has K+1 values in each of x, y and slopes, and K lambdas")
    _check_knots(x, y)
    if not _are_slopes(slopes) or not all(0 < value < 1 for value in lambdas):
        raise Malformed("a spline's slopes must be positive, and its lambdas between 0 and 1")
    return Spline(list(zip(x, y, slopes, [*lambdas, LAST_LAMBDA])))


def kinked(arguments: Arguments) -> Spline:
    """A spline that may have left_slopes=, or only x= and y= if it is straight between its knots."""
    if "slopes" in arguments:
        knots = smooth(arguments).knots
        left_slopes = arguments.numbers("left_slopes", "")
        if len(left_slopes) not in (0, len(knots)) or not _are_slopes(left_slopes):
            raise Malformed("a spline's left_slopes must be positive, one for each knot")
        return Spline(knots, left_slopes)
    x = arguments.numbers("x")
    y = arguments.numbers("y")
    if not 2 <= len(x) == len(y):
        raise Malformed("a spline without slopes= has as many values in x as in y, and at least two")
    _check_knots(x, y)
    spline = _straight(x, y)
    if not _are_slopes(list(spline.left_slopes)):
        raise Malformed("a spline's slopes must lie between 1e-150 and 1e150")
    return spline


def _straight(x: list[float], y: list[float]) -> Spline:
    """A bin whose slopes are both its secant's is straight, whatever its λ."""
    secants = [(y1 - y0) / (x1 - x0) for (x0, x1), (y0, y1) in zip(pairwise(x), pairwise(y))]
    leaving = [*secants, secants[-1]]
    arriving = [secants[0], *secants]
    return Spline(list(zip(x, y, leaving, [LAST_LAMBDA] * len(x))), arriving)


def _check_knots(x: list[float], y: list[float]) -> None:
    if not all(0 < after - before < math.inf for values in (x, y) for before, after in pairwise(values)):
        raise Malformed("a spline's x and y must both increase")


def _are_slopes(values: list[float]) -> bool:
    return all(MIN_SCALE <= value <= MAX_SCALE for value in values)


def words(spline: Spline, may_be_straight: bool) -> list[str]:
    """The lists that `kinked` reads back the same; or `smooth`, for a spline without kinks that may not be straight."""
    x, y, slopes, lambdas = map(list, zip(*spline.knots))
    arriving = list(spline.arriving)
    lists = {"x": x, "y": y}
    straight = _straight(x, y) if may_be_straight and len(x) > 1 else None
    if straight is None or (straight.knots, straight.arriving) != (spline.knots, arriving):
        lists |= {"slopes": slopes, "left_slopes": [] if arriving == slopes else arriving, "lambdas": lambdas[:-1]}
    return [f"{key}={show_numbers(values)}" for key, values in lists.items() if values]
