"""Variables, matched by name, and their states, matched by label."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.runtime.errors import BadInput


class Variable(NamedTuple):
    name: str
    states: tuple[str, ...] = ()  # none for a real variable

    @property
    def kind(self) -> str:
        return "categorical" if self.states else "real"

    @property
    def values(self) -> tuple[float, ...] | None:
        """The states as numbers, if they all are."""
        try:
            values = tuple(map(float, self.states))
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def show(self, value: float) -> str:
        return self.states[int(value)] if self.states else repr(float(value))


Variables = tuple[Variable, ...]


def sizes(variables: Sequence[Variable]) -> Array:
    return np.array([len(variable.states) for variable in variables], np.int64)


def union(*groups: Variables) -> Variables:
    """Every variable with every state that any group gives it, in order of appearance."""
    found: dict[str, Variable] = {}
    for variable in (variable for group in groups for variable in group):
        known = found.setdefault(variable.name, variable)
        if known.kind != variable.kind:
            raise BadInput(f"{variable.name} is {known.kind} in one circuit and {variable.kind} in another.")
        if known != variable:
            found[variable.name] = Variable(variable.name, tuple(dict.fromkeys(known.states + variable.states)))
    return tuple(found.values())


def find(variables: Variables, names: Iterable[str]) -> list[int]:
    """The positions of the named variables."""
    positions = {variable.name: position for position, variable in enumerate(variables)}
    try:
        return [positions[name] for name in names]
    except KeyError as error:
        name = error.args[0]
        raise BadInput(f"there is no variable {name!r}. {nearest(name, list(positions))}") from None


def nearest(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the names that the user may have meant."""
    import difflib

    close = difflib.get_close_matches(name, known)
    return f"Did you mean {listing(close)}?" if close else f"There are: {listing(known)}."


def listing(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "") or "none"
