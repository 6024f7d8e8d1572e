"""Variables, matched by name, and their states, matched by label."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.runtime.errors import BadInput

Kind: TypeAlias = Literal["categorical", "real"]


class _NameAndStates(NamedTuple):
    name: str
    states: tuple[str, ...] = ()


class Variable(_NameAndStates):
    """A categorical variable with its states, or a real one. It unpacks as the pair (name, states).

    Unless `kind` is given, a variable with states is categorical and one without is real.
    """

    kind: Kind
    domain: Domain  # what a real variable can hold
    marks: str | None  # for a variable with the states no and yes: the column whose gaps it marks

    def __new__(
        cls,
        name: str,
        states: tuple[str, ...] = (),
        *,
        kind: Kind | None = None,
        domain: Domain = WHOLE_LINE,
        marks: str | None = None,
    ) -> Self:
        variable = super().__new__(cls, name, states)
        variable.kind = "categorical" if states else "real"
        if kind not in (None, variable.kind):
            raise BadInput(f"{name} cannot be {kind} and have {len(states)} states.")
        variable.domain = domain
        variable.marks = marks
        return variable

    @classmethod
    def _make(cls, fields: Iterable[Any]) -> Self:  # type: ignore[override]
        return cls(*fields)  # a named tuple's own way would skip `__new__`

    def _replace(self, **changes: Any) -> Self:
        fields: dict[str, Any] = {**self._asdict(), "domain": self.domain, "marks": self.marks}
        return type(self)(**(fields | changes))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Variable) and (self.domain, self.marks) != (other.domain, other.marks):
            return False
        return tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    @property
    def is_real(self) -> bool:
        return self.kind == "real"

    @property
    def values(self) -> tuple[float, ...] | None:
        """The states as numbers, if they all are."""
        try:
            values = tuple(map(float, self.states))
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def show(self, value: float) -> str:
        """A cell of a row as the user knows it: a number, a date or a state's label."""
        return self.domain.spell(np.array([value]))[0] if self.is_real else self.states[int(value)]


Variables = tuple[Variable, ...]


def sizes(variables: Sequence[Variable]) -> Array:
    """The (variables,) numbers of states."""
    return np.array([len(variable.states) for variable in variables], np.int64)


def are_real(variables: Sequence[Variable]) -> Array:
    """A (variables,) flag for each real one."""
    return np.array([variable.is_real for variable in variables], bool)


def union(*groups: Variables) -> Variables:
    """Every variable with every state that any group gives it, in order of appearance. Domains keep what agrees."""
    found: dict[str, Variable] = {}
    for group in groups:
        for variable in group:
            known = found.setdefault(variable.name, variable)
            if known is variable:
                continue
            if known.kind != variable.kind:
                raise BadInput(f"{variable.name} is {known.kind} in one circuit and {variable.kind} in another.")
            if known != variable:
                _require_one_unit(known, variable)
                states = tuple(dict.fromkeys(known.states + variable.states))
                marks = known.marks if known.marks == variable.marks else None
                found[variable.name] = known._replace(states=states, domain=known.domain & variable.domain, marks=marks)
    return tuple(found.values())


def _require_one_unit(first: Variable, second: Variable) -> None:
    one = first.domain.date_unit
    other = second.domain.date_unit
    if one and other and one != other:
        raise BadInput(
            f"the dates of {first.name} count {one} in one circuit and {other} in another. "
            "Learn one of them with --like the other."
        )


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
    """The first few names, for a message."""
    names = list(names)
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text or "none"
