"""Circuits of one leaf, from which the operators build others. They are the leaves of the text format."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from pcli.api.arguments import WrongType, as_choice, as_list, as_number, as_numbers, as_text, is_number
from pcli.circuit.circuit import Circuit
from pcli.io import text
from pcli.leaves.variables import Variable, nearest
from pcli.operations.sums import finite
from pcli.runtime.errors import BadInput

__all__ = ["categorical", "flow", "gaussian", "indicator", "polynomial", "uniform_density"]

State: TypeAlias = str | float | bool
Interval: TypeAlias = tuple[float, float]
Base: TypeAlias = Literal["t3", "normal"]


def categorical(name: str, values: Mapping[State, float] | Sequence[float]) -> Circuit:
    """A value for each state of a categorical variable, of either sign and not normalised.

    `values` maps states to numbers. A list of numbers is for the states 0, 1, ….
    """
    if hasattr(values, "items"):  # a pandas Series too
        pairs = list(values.items())
    else:
        pairs = list(enumerate(as_list(values, "values", "a mapping from states to numbers")))
    variable = _categorical_variable(name, [state for state, _ in pairs], "values")
    entries = [_as_finite(value, f"values[{state!r}]") for state, value in pairs]
    return text.leaf("categorical", [variable], entries, {})


def indicator(name: str, state: State, states: Iterable[State]) -> Circuit:
    """1 at one state of a categorical variable, and 0 at the rest of its `states`."""
    variable = _categorical_variable(name, as_list(states, "states", "a list of states"), "states")
    label = _as_label(state, "state")
    if label not in variable.states:
        raise BadInput(f"state must be among the states, and {label!r} is not. {nearest(label, variable.states)}")
    return text.leaf("categorical", [variable], [float(other == label) for other in variable.states], {})


def gaussian(
    name: str | Sequence[str],
    mean: float | Iterable[float] = 0.0,
    std: float | Iterable[float] = 1.0,
    *,
    covariance: Iterable[Iterable[float]] | None = None,
    within: Interval | None = None,
) -> Circuit:
    """The normal density of a real variable, or of a list of them as one joint leaf.

    With a list, `mean` and `std` are one number for all or one for each, and a `covariance` matrix replaces `std`.
    For one name, `within=(a, b)` multiplies the density by the indicator of [a, b), without renormalising.
    """
    names = [name] if isinstance(name, str) else as_list(name, "name", "a name or a list of names")
    if not names:
        raise BadInput("name must hold at least one name.")
    listed = name if isinstance(name, str) else names
    means = _one_for_each(mean, "mean", listed)
    stds = _one_for_each(std, "std", listed)
    if covariance is not None:
        if set(stds) != {1.0}:
            raise BadInput("give either std or covariance, not both.")
        entries = _square(covariance, len(names))
        stds = [math.sqrt(max(entry, 0.0)) for entry in entries[:: len(names) + 1]]
    elif len(names) > 1 and min(stds) <= 0:
        raise BadInput(f"std must be positive, not {min(stds):g}.")
    else:
        entries = np.diag([own * own for own in stds]).ravel().tolist()
    if len(names) == 1:
        return _real_leaf("gaussian", names[0], [], {"mean": means, "std": stds}, within)
    if within is not None:
        raise BadInput("within is for one name. `pcli.condition` cuts a joint leaf to an interval.")
    variables = [Variable(_as_name(own)) for own in names]
    return text.leaf("gaussian", variables, [], {"mean": means, "covariance": entries})


def _one_for_each(values: object, argument: str, names: str | Sequence[str]) -> list[float]:
    count = 1 if isinstance(names, str) else len(names)
    if isinstance(names, str) or is_number(values):
        return [_as_finite(values, argument)] * count
    numbers = _as_finite_list(values, argument)
    if len(numbers) != count:
        raise BadInput(f"{argument} must be one number, or one for each of the {count} names, and has {len(numbers)}.")
    return numbers


def _square(covariance: object, size: int) -> list[float]:
    """A matrix's entries, row after row."""
    matrix = np.asarray(covariance) if hasattr(covariance, "shape") else covariance  # a frame lists its columns' names
    rows = [_as_finite_list(row, "covariance's rows") for row in as_list(matrix, "covariance", "a list of rows")]
    if [len(row) for row in rows] != [size] * size:
        raise BadInput(f"covariance must have {size} rows of {size} numbers, one for each name.")
    return [entry for row in rows for entry in row]


def uniform_density(name: str, low: float, high: float, *, within: Interval | None = None) -> Circuit:
    """1/(high − low) on [low, high), for a real variable."""
    parameters = {"low": [_as_finite(low, "low")], "high": [_as_finite(high, "high")]}
    return _real_leaf("uniform", name, [], parameters, within)


def polynomial(name: str, coefficients: Iterable[float], *, within: Interval | None = None) -> Circuit:
    """c₀ + c₁·v + … of a real variable v. With the coefficients `[1]` and `within`, it is an interval's indicator."""
    return _real_leaf("polynomial", name, _as_finite_list(coefficients, "coefficients"), {}, within)


def flow(
    name: str,
    x: Iterable[float],
    y: Iterable[float],
    slopes: Iterable[float],
    lambdas: Iterable[float],
    *,
    base: Base = "t3",
    within: Interval | None = None,
) -> Circuit:
    """The density base(g(v))·g′(v) of a real variable v.

    g is the linear rational spline through K+1 knots (x, y), with K+1 slopes and K lambdas, and goes on linearly
    with its end slopes. The base is Student's t with 3 degrees of freedom, or the normal density.
    """
    lists = {"x": x, "y": y, "slopes": slopes, "lambdas": lambdas}
    spline = {key: _as_finite_list(values, key) for key, values in lists.items()}
    return _real_leaf("flow", name, [], {"base": as_choice(base, "base", get_args(Base)), **spline}, within)


def _real_leaf(
    kind: str,
    name: str,
    values: list[float],
    parameters: Mapping[str, Sequence[float] | str],
    within: Interval | None,
) -> Circuit:
    if within is not None:
        ends = as_numbers(within, "within")
        if any(map(math.isnan, ends)):
            raise BadInput("within must be two numbers, not nan.")
        parameters = {**parameters, "within": ends}
    return text.leaf(kind, [Variable(_as_name(name))], values, parameters)


def _categorical_variable(name: str, states: list[State], argument: str) -> Variable:
    if not states:
        raise BadInput(f"{argument} must hold at least one state.")
    return Variable(_as_name(name), tuple(_as_label(state, f"each state in {argument}") for state in states))


def _as_name(value: object) -> str:
    name = as_text(value, "name")
    if not name:
        raise BadInput("name must not be empty.")
    return name


def _as_label(value: object, name: str) -> str:
    """A state as a table's cell would spell it: 1.0 is the state 1."""
    if isinstance(value, str | int | np.bool_ | np.integer):
        return str(value)
    if not is_number(value):
        raise WrongType.of(value, name, "a label, a number or a bool")
    return repr(_as_finite(value, name)).removesuffix(".0")


def _as_finite(value: object, name: str) -> float:
    return finite(as_number(value, name), name)


def _as_finite_list(values: object, name: str) -> list[float]:
    return [finite(value, f"each of {name}") for value in as_numbers(values, name)]
