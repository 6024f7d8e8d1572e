"""The variables in the JSON header of an HDF5 circuit file."""

import math
from collections.abc import Sequence
from typing import Any

from pcli_formats.validation import Invalid, need
from pcli_formats.variables import Domain, Variable


def entry_of(variable: Variable) -> dict[str, Any]:
    """What a variable lacks is left out."""
    entry: dict[str, Any] = {"name": variable.name, "states": None if variable.is_real else list(variable.states)}
    domain = variable.domain
    bounds = [None if math.isinf(end) else end for end in (domain.low, domain.high)]  # JSON has no infinity
    optional = {
        "step": domain.step,
        "bounds": None if bounds == [None, None] else bounds,
        "points": domain.points,
        "point_width": domain.point_width,
        "dates": domain.dates,
        "marks": variable.marks,
    }
    return entry | {key: value for key, value in optional.items() if value}


def variables_of(header: dict[str, Any]) -> list[Variable]:
    try:
        variables = [_variable(entry) for entry in header["variables"]]
    except (KeyError, TypeError):
        raise Invalid("header: lacks a list of variables, each with a name and states") from None
    _check_names([variable.name for variable in variables])
    for variable in variables:
        _check_names(variable.states)
        fault = variable.fault()
        need(not fault, "header", f"variable {variable.name!r}: {fault}")
    return variables


def _variable(entry: dict[str, Any]) -> Variable:
    """The format has no word for the kind: it gives a real variable null for its states."""
    name = entry["name"]
    states = tuple(entry["states"] or ())
    try:
        return Variable(name, "categorical" if states else "real", states, _domain(entry), _text(entry.get("marks")))
    except (TypeError, ValueError, OverflowError):
        raise Invalid(
            f"header: variable {name!r}: step and point_width are numbers, bounds two numbers or nulls, "
            "points a list of numbers, and dates and marks text"
        ) from None


def _domain(entry: dict[str, Any]) -> Domain:
    step = entry.get("step")
    low, high = entry.get("bounds", (None, None))
    return Domain(
        step=None if step is None else _number(step),
        low=-math.inf if low is None else _number(low),
        high=math.inf if high is None else _number(high),
        points=tuple(map(_number, entry.get("points", ()))),
        point_width=_number(entry.get("point_width", 0)),
        dates=_text(entry.get("dates")),
    )


def _number(value: Any) -> float:
    if type(value) not in (int, float):
        raise TypeError
    return float(value)


def _text(value: Any) -> str | None:
    if value is not None and not isinstance(value, str):
        raise TypeError
    return value


def _check_names(names: Sequence[object]) -> None:
    need(all(isinstance(name, str) for name in names), "header", "has a name that is not text")
    need(len(set(names)) == len(names), "header", "names a variable or a state twice")
