"""Reads the maps of `pcli transform`, which are written like leaves."""

import re
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.text import leaves
from pcli_formats.text.words import Malformed, Quotes


class Map(NamedTuple):
    """g(v) = matrix·v + shift, or else a spline of one variable through (knots, 4) x, y, slopes and lambdas."""

    names: list[str]
    matrix: Array
    shift: Array
    knots: Array | None = None


def parse(text: str) -> Map:
    quotes = Quotes()
    try:
        if not (match := re.fullmatch(r"([^=]+)=\s*(affine|spline)\b(.*)", quotes.hide(text), re.DOTALL)):
            raise Malformed("expected 'V = affine scale=S shift=B' or 'V = spline x=… y=… slopes=… lambdas=…'")
        names, arguments = [quotes.name(name.strip()) for name in match[1].split(",")], leaves.Arguments(match[3])
        size = len(names)
        if len(set(names)) < size or (match[2] == "spline" and size > 1):
            raise Malformed("a spline maps one variable, and no map takes a variable twice")
        if match[2] == "spline":
            found = Map(names, np.eye(1), np.zeros(1), np.array(leaves.spline(arguments)))
        else:
            matrix, shift = arguments.numbers("matrix", ""), arguments.numbers("shift", ",".join("0" * size))
            matrix = matrix or np.diag(arguments.numbers("scale", ",".join("1" * size))).ravel().tolist()
            if (len(matrix), len(shift)) != (size * size, size):
                raise Malformed(
                    f"{size} variables take {size} scales or a matrix of {size * size} numbers, and {size} shifts"
                )
            found = Map(names, np.reshape(matrix, (size, size)), np.array(shift))
        arguments.finish()
    except Malformed as error:
        raise FormatError(f"the map {text!r}: {error}.") from None
    return found
