"""Conditions that map names to values, such as {"sky": ["sun", "fog"], "temp": 20}."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic.formulas import Among, Compound, Formula
from pcli.runtime.errors import BadInput


def as_formula(values: Mapping[str, Any], variables: Variables) -> tuple[Formula, dict[int, float]]:
    """The formula on the categorical variables, and apart from it the real variables' values by position."""
    positions = {variable.name: at for at, variable in enumerate(variables)}
    parts: list[Formula] = []
    observed = {}
    for name, value in values.items():
        if name not in positions:
            raise BadInput(f"given: there is no variable {name!r}. {nearest(name, list(positions))}")
        at = positions[name]
        if variables[at].is_real:
            observed[at] = _observation(name, _plain(value))
        else:
            several = np.iterable(value) and not isinstance(value, str | bytes | Mapping)
            choices = value if several else [value]
            parts.append(Among(at, frozenset(_state(variables[at], _plain(choice)) for choice in choices)))
    return Compound("and", tuple(parts)), observed


def _plain(value: Any) -> Any:
    """Python's own scalar in place of numpy's."""
    return value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value


def _observation(name: str, value: Any) -> float:
    is_finite = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    if not is_finite:
        raise BadInput(
            f"given: {name} is real, so its value must be one finite number, not {value!r}. A formula gives a range."
        )
    return float(value)


def _state(variable: Variable, value: Any) -> int:
    """The position of the state with this label, or else of the only one that spells this number or truth value."""
    if not isinstance(value, str | numbers.Real):
        raise BadInput(f"given: a state of {variable.name} is a label, a number or a bool, not {value!r}.")
    label = str(value)
    if label in variable.states:
        return variable.states.index(label)
    matches = [at for at, state in enumerate(variable.states) if _spells(state, value)]
    if len(matches) != 1:
        raise BadInput(f"given: {variable.name} has no state {value!r}. {nearest(label, variable.states)}")
    return matches[0]


def _spells(state: str, value: Any) -> bool:
    if isinstance(value, bool) and state.casefold() == str(value).casefold():
        return True
    try:
        # An int is compared as it is, since float64 cannot tell large ones apart.
        return float(state) == (float(value) if isinstance(value, str) else value)
    except ValueError:
        return False
