"""A variable as files declare it, and as tables' columns are matched to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["real", "categorical"]


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    states: tuple[str, ...] = ()  # the labels of a categorical variable

    @classmethod
    def real(cls, name: str) -> "Variable":
        return cls(name, "real")

    @classmethod
    def categorical(cls, name: str, states: Iterable[str]) -> "Variable":
        return cls(name, "categorical", tuple(states))

    @property
    def is_real(self) -> bool:
        return self.kind == "real"
