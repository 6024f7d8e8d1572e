"""Conditions that map names to values, such as {"sky": ["sun", "fog"], "temp": 20}."""

import datetime
import numbers
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic import recorded
from pcli.logic.syntax import Among, Compound, Equal, Formula
from pcli.runtime.errors import BadInput


def as_formula(values: Mapping[str, Any], variables: Variables) -> tuple[Formula, dict[int, float]]:
    """The formula on states and lists of values, and apart from it the observed real values by position."""
    positions = {variable.name: at for at, variable in enumerate(variables)}
    parts: list[Formula] = []
    observed = {}
    for name, value in values.items():
        if name not in positions:
            raise BadInput(f"given: there is no variable {name!r}. {nearest(name, list(positions))}")
        at = positions[name]
        variable = variables[at]
        several = np.iterable(value) and not isinstance(value, str | bytes | Mapping)
        if not variable.is_real:
            choices = value if several else [value]
            parts.append(Among(at, frozenset(_state(variable, _plain(choice)) for choice in choices)))
        elif several and (variable.domain.step or variable.domain.points):
            parts.append(Compound("or", tuple(Equal(at, _with_cell(variable, choice)) for choice in value)))
        else:
            observed[at] = _value(variable, value)
    return Compound("and", tuple(parts)), observed


def _plain(value: Any) -> Any:
    """Python's own scalar in place of numpy's."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value


def _with_cell(variable: Variable, choice: Any) -> float:
    value = _value(variable, choice)
    if recorded.cell(variable.domain, value) is None:
        raise BadInput(f"given: {choice!r} is on no step and no point of {variable.name}, so it cannot be in a list.")
    return value


def _value(variable: Variable, value: Any) -> float:
    name = variable.name
    if variable.domain.dates and isinstance(value, str | datetime.date | np.datetime64):
        value = _date(variable, value)
    value = _plain(value)
    is_finite = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    if not is_finite:
        raise BadInput(
            f"given: {name} is real, so its value must be one finite number, not {value!r}. A formula gives a range."
        )
    return recorded.tidied(variable.domain, float(value))


def _date(variable: Variable, moment: str | datetime.date | np.datetime64) -> float:
    if isinstance(moment, np.datetime64):
        moment = str(np.datetime_as_string(moment, unit="us"))
    try:
        return variable.domain.parse(moment if isinstance(moment, str) else moment.isoformat())
    except BadInput as error:
        raise BadInput(f"given: {variable.name}: {error}") from None


def _state(variable: Variable, value: Any) -> int:
    """The position of the state with this label, or else of the only one that spells this number or truth value."""
    if not isinstance(value, str | numbers.Real):
        raise BadInput(f"given: a state of {variable.name} is a label, a number or a bool, not {value!r}.")
    label = str(value)
    if label in variable.states:
        return variable.states.index(label)
    matches = [at for at, state in enumerate(variable.states) if spells(state, value)]
    if len(matches) != 1:
        raise BadInput(f"given: {variable.name} has no state {value!r}. {nearest(label, variable.states)}")
    return matches[0]


def spells(state: str, value: Any) -> bool:
    """Whether a label stands for this truth value or number. The number may be text."""
    if isinstance(value, bool) and state.casefold() == str(value).casefold():
        return True
    try:
        return _number(state) == (_number(value) if isinstance(value, str) else value)
    except ValueError:
        return False


def _number(text: str) -> int | float:
    """An integer stays one, since float64 cannot tell long ones apart."""
    integer = re.fullmatch(r"([-+]?[0-9]+)(\.0*)?", text)
    return int(integer[1]) if integer else float(text)
