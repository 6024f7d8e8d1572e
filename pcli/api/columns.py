"""Checks the arguments that say which columns are learned, and what they can hold."""

import datetime
from typing import TypeAlias, get_args

import numpy as np

from pcli.api.arguments import (
    Names,
    WrongType,
    as_choice,
    as_flag,
    as_list,
    as_mapping,
    as_names,
    as_number,
    as_table_options,
    is_number,
    optional,
)
from pcli.circuit.circuit import Circuit
from pcli.io.surveying import Surveyor
from pcli.io.tables import Absent, TableOptions
from pcli.learning.data.options import Bound, ColumnOptions, Unknown
from pcli.runtime.errors import BadInput

End: TypeAlias = float | str | datetime.date | np.datetime64 | None  # of an interval. None is an open one


def as_column_options(
    step: object, bounds: object, continuous: object, dates: Names = (), gaps: object = False, unknown: object = "error"
) -> ColumnOptions:
    steps = optional(as_mapping, step, "step") or {}
    intervals = optional(as_mapping, bounds, "bounds") or {}
    return ColumnOptions(
        step={name: float(as_number(value, f"the step of {name}")) for name, value in steps.items()},
        bounds={name: _as_bounds(value, f"the bounds of {name}") for name, value in intervals.items()},
        continuous=as_flag(continuous, "continuous"),
        dates=tuple(as_names(dates, "dates")),
        gaps=as_flag(gaps, "gaps"),
        unknown=as_choice(unknown, "way to take an unknown label", get_args(Unknown)),
    )


def _as_bounds(value: object, name: str) -> tuple[Bound, Bound]:
    ends = as_list(value, name, "a pair (low, high)")
    if len(ends) != 2:
        raise BadInput(f"{name} must be a pair (low, high), not {len(ends)} values.")
    low, high = (_as_bound(end, f"each of {name}") for end in ends)
    return low, high


def _as_bound(value: object, name: str) -> Bound:
    if value is None:
        return None
    if is_number(value):
        return float(as_number(value, name))
    if not isinstance(value, str | datetime.date | np.datetime64):
        raise WrongType.of(value, name, "a number, a date or None")
    return str(value)  # which is ISO 8601 for each kind of date


def _as_columns(value: object, name: str) -> list[str]:
    """The surveyor refuses an item that is no name, and says what an array's columns are called."""
    return [value] if isinstance(value, str) else as_list(value, name, "a name or a list of names")


def surveyor_for(
    table: TableOptions | None,
    real: Names,
    categorical: Names,
    ignore: Names,
    columns: ColumnOptions,
    model: Circuit | None = None,
    absent: Absent = "error",
) -> Surveyor:
    """Finds the variables of the tables that it reads, or takes those of a model."""
    real = _as_columns(real, "real")
    categorical = _as_columns(categorical, "categorical")
    ignore = _as_columns(ignore, "ignore")
    if model is not None and (real or categorical or set(ignore) & set(model.names)):
        raise BadInput("with --like or --init, the model decides which columns are used and of what kind they are.")
    known = None if model is None else model.variables
    return Surveyor(
        as_table_options(table),
        real,
        categorical,
        ignore,
        known,
        dates=columns.dates,
        gaps=columns.gaps,
        unknown=columns.unknown,
        absent=absent,
        declared=columns.declared_domains(known or ()),
    )
