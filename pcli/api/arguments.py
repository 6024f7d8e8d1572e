"""Checks the public functions' arguments. Each `as_…` takes a value and its argument's name, for the message."""

import numbers
import os
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar, get_args

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import INTEGRAL
from pcli.io.circuits import load, load_evidence
from pcli.io.streams import Path
from pcli.io.tables import Absent, Data, TableOptions
from pcli.logic.evidence import Evidence, Given
from pcli.operations.restructuring import ensured, is_restructuring, restructuring
from pcli.runtime.errors import BadInput

T = TypeVar("T")
CircuitLike: TypeAlias = Circuit | str | os.PathLike[str]  # a path stands for its circuit
Names: TypeAlias = str | Iterable[str]
Condition: TypeAlias = str | Mapping[str, Any] | Circuit | os.PathLike[str] | Evidence  # here a string is a formula


class WrongType(BadInput, TypeError):
    """An argument of the wrong type."""

    @classmethod
    def of(cls, value: object, name: str, wanted: str) -> "WrongType":
        readable = isinstance(value, str | numbers.Number | None)
        shown = reprlib.repr(value) if readable else f"of the type {type(value).__name__}"
        return cls(f"{name} must be {wanted}, not {shown}.")


def optional(check: Callable[..., T], value: object, name: str, **bounds: Any) -> T | None:
    """None as it is, and any other value as `check` takes it."""
    return None if value is None else check(value, name, **bounds)


def as_circuit(value: object, name: str) -> Circuit:
    if isinstance(value, str | os.PathLike):
        value = load(value)
    if not isinstance(value, Circuit):
        raise WrongType.of(value, name, "a circuit or the path of one")
    # Nearly everything needs this property, so it is settled here and not at each step.
    return ensured(value, INTEGRAL, "restructuring") if is_restructuring() else value


def as_circuits(values: object, name: str) -> list[Circuit]:
    """A list of circuits, or one by itself."""
    if isinstance(values, Circuit | str | os.PathLike):
        return [as_circuit(values, name)]
    return [as_circuit(value, f"each of {name}") for value in as_list(values, name, "a list of circuits")]


def as_condition(given: object, evidence: object = None) -> Given | None:
    """Both at once."""
    if isinstance(given, Evidence):  # a command has joined them already
        return given
    condition: str | Mapping[str, Any] | Circuit | None
    if given is None or isinstance(given, str):
        condition = given
    elif isinstance(given, Mapping):
        condition = as_mapping(given, "given")
    elif isinstance(given, Circuit | os.PathLike):
        condition = as_circuit(given, "given")
    else:
        raise WrongType.of(given, "given", "a formula, a mapping from names to values, or a logical circuit")
    return condition if evidence is None else Evidence(load_evidence(as_path(evidence, "evidence")), condition)


def as_restructuring(value: object) -> AbstractContextManager[None]:
    return restructuring(as_flag(value, "restructure"))


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise WrongType.of(value, name, "a path")
    return value


def as_data(value: object, name: str = "data") -> Data:
    """A table in any of its forms. What is wrong inside it is found when it is read."""
    if not (isinstance(value, os.PathLike | Iterable) or hasattr(value, "columns") or hasattr(value, "__array__")):
        raise WrongType.of(value, name, "a table: a path, a data frame, a mapping of columns or an array")
    return value


def as_table_options(value: object, name: str = "table") -> TableOptions | None:
    if value is None:
        return None
    if not isinstance(value, TableOptions):
        raise WrongType.of(value, name, "a pcli.TableOptions")
    return TableOptions(
        delimiter=optional(as_text, value.delimiter, f"{name}.delimiter"),
        decimal=optional(as_text, value.decimal, f"{name}.decimal"),
        encoding=optional(as_text, value.encoding, f"{name}.encoding"),
        header=optional(as_flag, value.header, f"{name}.header"),
        missing=optional(as_names, value.missing, f"{name}.missing"),
        dataset=optional(as_text, value.dataset, f"{name}.dataset"),
    )


def as_absent(value: object) -> Absent:
    return as_choice(value, "way to take an absent column", get_args(Absent))


def as_device(value: object) -> str | None:
    """None leaves the choice to the size of the job."""
    return None if value is None else as_text(value, "device")


def as_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise WrongType.of(value, name, "a string")
    return str(value)


def as_names(value: object, name: str) -> list[str]:
    """A list of names, or one by itself."""
    if isinstance(value, str):
        return [str(value)]
    return [as_text(item, f"each name in {name}") for item in as_list(value, name, "a name or a list of names")]


def as_choice(value: object, name: str, choices: Collection[T]) -> T:
    for choice in choices:
        if isinstance(value, str) and value == choice:
            return choice
    raise BadInput(f"the {name} is one of {', '.join(map(str, choices))}, not {reprlib.repr(value)}.")


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer | None):
        raise WrongType.of(value, name, "True or False")
    return bool(value)


def is_number(value: object) -> bool:
    """Whether a value is one real number, of Python's or numpy's."""
    if isinstance(value, np.ndarray | np.generic):
        return value.ndim == 0 and value.dtype.kind in "biuf"
    return isinstance(value, numbers.Number) and not isinstance(value, complex)


def as_number(value: Any, name: str) -> float:
    """A float. A `Real` stays one, since it may lie beyond float64's range."""
    if not is_number(value):
        raise WrongType.of(value, name, "a number")
    try:
        return value if isinstance(value, float) and not isinstance(value, np.generic) else float(value)
    except OverflowError:
        raise BadInput(f"{name} is beyond float64's range.") from None


def as_numbers(values: object, name: str) -> list[float]:
    return [as_number(value, f"each of {name}") for value in as_list(values, name, "a list of numbers")]


def as_whole(value: Any, name: str, least: int = 0) -> int:
    """A whole number from `least` up, also as 1e6."""
    if not is_number(value):
        raise WrongType.of(value, name, "a whole number")
    if not least <= value < np.inf or value % 1:
        raise BadInput(f"{name} must be a whole number from {least} up, not {value}.")
    return int(value)


def as_seed(value: object) -> int:
    """None is the default seed, since nothing in pcli is left to chance."""
    return 0 if value is None else as_whole(value, "seed")


def as_list(values: Any, name: str, wanted: str) -> list[Any]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise WrongType.of(values, name, wanted)
    return list(values)


def as_mapping(value: object, name: str) -> dict[str, Any]:
    """A mapping whose keys are names."""
    if not isinstance(value, Mapping):
        raise WrongType.of(value, name, "a mapping")
    return {as_text(key, f"each key of {name}"): item for key, item in value.items()}
