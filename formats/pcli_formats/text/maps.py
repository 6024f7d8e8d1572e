"""Reads the maps of `pcli transform`, which are written like leaves."""

import re
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.text import splines
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.words import Malformed, Quotes

_MAP = re.compile(r"(?P<names>[^=]+)=\s*(?P<kind>affine|spline)\b(?P<arguments>.*)", re.DOTALL)


class Map(NamedTuple):
    """g(v) = matrix·v + shift, or else a spline of one variable."""

    names: list[str]
    matrix: Array  # (variables, variables)
    shift: Array  # (variables,)
    knots: Array | None = None  # (knots, 4), as in a record


def parse(text: str) -> Map:
    try:
        return _parse(text)
    except Malformed as error:
        raise FormatError(f"the map {text!r}: {error}.") from None


def _parse(text: str) -> Map:
    quotes = Quotes()
    match = _MAP.fullmatch(quotes.hide(text))
    if not match:
        raise Malformed("expected 'V = affine scale=S shift=B' or 'V = spline x=… y=… slopes=… lambdas=…'")
    names = [quotes.name(name.strip()) for name in match["names"].split(",")]
    is_spline = match["kind"] == "spline"
    if len(set(names)) < len(names) or (is_spline and len(names) > 1):
        raise Malformed("a spline maps one variable, and no map takes a variable twice")
    arguments = Arguments(match["arguments"])
    found = _spline(names, arguments) if is_spline else _affine(names, arguments)
    arguments.finish()
    return found


def _spline(names: list[str], arguments: Arguments) -> Map:
    return Map(names, np.eye(1), np.zeros(1), np.array(splines.smooth(arguments).knots))


def _affine(names: list[str], arguments: Arguments) -> Map:
    size = len(names)
    matrix = arguments.numbers("matrix", "")
    shift = arguments.numbers("shift", ",".join(["0"] * size))
    if not matrix:
        scales = arguments.numbers("scale", ",".join(["1"] * size))
        matrix = np.diag(scales).ravel().tolist()
    if len(matrix) != size * size or len(shift) != size:
        raise Malformed(f"{size} variables take {size} scales or a matrix of {size * size} numbers, and {size} shifts")
    return Map(names, np.reshape(matrix, (size, size)), np.array(shift))
