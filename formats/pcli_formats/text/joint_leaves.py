"""Reads the definitions of leaves on several real variables."""

import math
from collections.abc import Callable

import numpy as np

from pcli_formats.draft import Draft
from pcli_formats.draft_flows import Spline
from pcli_formats.joint import MAX_FREEDOM, NO_SPLINE, Form, covariance_fault
from pcli_formats.record import EVERYWHERE, Array
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import number, weight
from pcli_formats.text.splines import MAX_SCALE, MIN_SCALE
from pcli_formats.text.words import Malformed

KINDS = ("gaussian", "flow", "derived")


def read(draft: Draft, kind: str, variables: list[int], text: str, find_spline: Callable[[str], Spline]) -> int:
    """Add a leaf to the draft, from the text after its variables."""
    if kind not in KINDS:
        raise Malformed(f"{kind} takes one variable; leaves on several are {', '.join(KINDS)}")
    if len(set(variables)) < len(variables):
        raise Malformed("a leaf cannot take a variable twice")
    d = len(variables)
    arguments = Arguments(text)
    form = Form(tuple(variables), (NO_SPLINE,) * d)
    if kind == "derived":
        quadratics = [arguments.take("exp"), *arguments.take_all("times")]
        form = form._replace(quadratics=len(quadratics))
        body = [value for quadratic in quadratics for value in _quadratic(quadratic, d)]
    else:
        body = _mean(arguments, d) + _covariance(arguments, "covariance" if kind == "gaussian" else "scatter", d)
    if kind == "flow":
        form = form._replace(freedom=_freedom(arguments))
        if "splines" in arguments:
            names = arguments.take("splines").split(",")
            if len(names) != d:
                raise Malformed(f"splines= takes one name for each of the {d} variables")
            form = form._replace(splines=tuple(draft.joints.spline(find_spline(name)) for name in names))
    numbers = [*weight(arguments.take("factor", "1")), *_box(arguments, d), *body]
    arguments.finish()
    return draft.joint(form, numbers)


def _mean(arguments: Arguments, d: int) -> list[float]:
    mean = arguments.numbers("mean")
    if len(mean) != d:
        raise Malformed(f"mean= takes one number for each of the {d} variables, and has {len(mean)}")
    return mean


def _covariance(arguments: Arguments, key: str, d: int) -> list[float]:
    entries = arguments.numbers(key)
    if len(entries) != d * d:
        raise Malformed(f"{key}= takes {d} rows of {d} numbers, one row after another, and has {len(entries)} numbers")
    matrix = np.reshape(entries, (d, d))
    if fault := covariance_fault(matrix[None]):
        raise Malformed(f"the {key} matrix {fault}")
    if not all(MIN_SCALE <= math.sqrt(variance) <= MAX_SCALE for variance in matrix.diagonal()):
        raise Malformed(f"the diagonal of {key}= must lie between 1e-300 and 1e300")
    return _symmetric(matrix)


def _symmetric(matrix: Array) -> list[float]:
    """The entries of the symmetric part of a (d, d) matrix."""
    return np.where(matrix == matrix.T, matrix, matrix / 2 + matrix.T / 2).ravel().tolist()


def _freedom(arguments: Arguments) -> float:
    freedom = number(arguments.take("freedom", "inf"), allow=(math.inf,))
    if not (0 < freedom <= MAX_FREEDOM or freedom == math.inf):
        raise Malformed(f"freedom must be above 0 and at most {MAX_FREEDOM:,.0f}; leave it out for the normal base")
    return freedom


def _quadratic(text: str, d: int) -> list[float]:
    parts = [[number(word) for word in part.split(",")] for part in text.split(":")]
    if list(map(len, parts)) != [d, 1, d, d * d]:
        raise Malformed(f"a quadratic is CENTRE:CONSTANT:SLOPE:CURVATURE, with {d}, 1, {d} and {d * d} numbers")
    centre, constant, slope, curvature = parts
    return [*centre, *constant, *slope, *_symmetric(np.reshape(curvature, (d, d)))]


def _box(arguments: Arguments, d: int) -> list[float]:
    """All the low ends, and then all the high ones."""
    words = arguments.take("within", ",".join(["-inf,inf"] * d)).split(",")
    ends = [number(word, allow=EVERYWHERE) for word in words]
    lows = ends[0::2]
    highs = ends[1::2]
    if len(ends) != 2 * d or not all(low < high for low, high in zip(lows, highs)):
        raise Malformed(f"within= takes a pair A,B for each of the {d} variables, and each A must be below its B")
    return lows + highs
