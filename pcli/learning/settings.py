"""The options that decide what is learned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypeAlias, get_args

from pcli.circuit.circuit import Circuit
from pcli.runtime.errors import BadInput

Structure: TypeAlias = Literal["einsum", "hclt", "chow-liu"]
Leaf: TypeAlias = Literal["flow", "spline", "gaussian", "affine", "joint"]
Optimizer: TypeAlias = Literal["em", "adam"]

STRUCTURES: tuple[Structure, ...] = get_args(Structure)
LEAVES: tuple[Leaf, ...] = get_args(Leaf)
OPTIMIZERS: tuple[Optimizer, ...] = get_args(Optimizer)

MAX_BINS = 100  # a round number below the knots that the spline kernels allow


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `pcli learn --help`. None leaves an option to the learner. The seed belongs to the table."""

    structure: Structure | None = None
    deterministic: bool = False
    units: int | None = None
    replicas: int | None = None
    leaf: Leaf | None = None
    bins: int | None = None
    optimizer: Optimizer | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    like: Circuit | None = None
    init: Circuit | None = None
    target: str | None = None
    first_release: bool = False  # finish a run that it began, whose default was a spline for each leaf

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str, ...]] = {"structure": STRUCTURES, "leaf": LEAVES, "optimizer": OPTIMIZERS}
        for name, allowed in choices.items():
            value = getattr(self, name)
            if value is not None and value not in allowed:
                raise BadInput(f"{name} is one of {', '.join(allowed)}, not {value!r}.")
        if self.bins is not None and self.bins > MAX_BINS:
            raise BadInput(f"bins cannot be {self.bins}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise BadInput(f"learning_rate cannot be {self.learning_rate}.")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """The settings among all the options of `learn`."""
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})

    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["first_release"]
        return {name: value for name, value in values.items() if value is not None and value is not False}


def flag(name: str) -> str:
    """An option as it is typed."""
    return "--" + name.replace("_", "-")
