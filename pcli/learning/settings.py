"""The options that decide what is learned, and the sizes that are chosen where they are silent."""

import math
from typing import Literal, TypedDict

from pcli.learning.dataset import Dataset
from pcli.runtime.errors import BadInput

STRUCTURES, LEAVES, OPTIMIZERS = ("einsum", "hclt", "chow-liu"), ("flow", "gaussian", "affine"), ("em", "adam")


class Settings(TypedDict, total=False):
    """See `pcli learn --help`. A value of None is the same as leaving the option out."""

    structure: Literal["einsum", "hclt", "chow-liu"] | None
    deterministic: bool
    units: int | None
    replicas: int | None
    leaf: Literal["flow", "gaussian", "affine"] | None
    bins: int | None
    optimizer: Literal["em", "adam"] | None
    learning_rate: float | None
    batch_size: int | None
    epochs: int | None
    seed: int


def conflict(settings: Settings, like: bool, init: bool) -> str | None:
    """Why these options cannot go together, if they cannot. An option is never ignored in silence."""
    given = {name for name, value in settings.items() if value is not None and value is not False} | (
        {"like"} if like else set()
    )
    trained = {"replicas", "bins", "optimizer", "learning_rate", "batch_size"} | (
        {"leaf"} if settings.get("leaf") != "flow" else set()
    )
    structure = settings.get("structure")
    if init:
        reason, barred = "--init", {"structure", "deterministic", "units", "replicas", "leaf", "bins", "like"}
    elif structure == "chow-liu":
        reason, barred = "--structure chow-liu", trained
    elif settings.get("deterministic"):
        reason, barred = "--deterministic", trained | {"structure"}
    else:
        reason, barred = f"--leaf {settings.get('leaf')}", set() if settings.get("leaf") in (None, "flow") else {"bins"}
    return next((f"--{name.replace('_', '-')} does not go with {reason}." for name in sorted(given & barred)), None)


def validate(settings: Settings, like: bool, init: bool) -> None:
    choices = {"structure": STRUCTURES, "leaf": LEAVES, "optimizer": OPTIMIZERS}
    for name, value in settings.items():
        if name not in Settings.__annotations__:
            raise TypeError(f"learn() got an unexpected keyword argument {name!r}")
        if name in choices and value not in (None, *choices[name]):
            raise BadInput(f"{name} is one of {', '.join(choices[name])}, not {value!r}.")
        lowest = 0 if name in ("epochs", "seed", "deterministic") else 1e-300
        if isinstance(value, int | float) and not lowest <= value < (101 if name == "bins" else math.inf):
            raise BadInput(f"{name} cannot be {value}.")
    if reason := conflict(settings, like, init):
        raise BadInput(reason)


def hidden_tree_size(data: Dataset, units: int | None, replicas: int | None) -> tuple[int, int]:
    """The states of each hidden variable, and how many trees are mixed.

    The transitions can afford about √rows states. Real columns also need many narrow leaves, which replicas supply
    at a cost that grows linearly, where more states would cost quadratically.
    """
    count, reals = len(data.variables), sum(not variable.states for variable in data.variables)
    affordable = math.sqrt(MAX_WEIGHTS / count)
    chosen = units or int(max(2, min(0.7 * math.sqrt(data.rows), affordable, 64 if reals else 128)))
    wanted = data.rows * reals / count / max(14, 3 * count)
    return chosen, replicas or (1 if units else max(1, round(min(wanted, MAX_LEAVES / count) / chosen)))


MAX_WEIGHTS, MAX_LEAVES = 1_000_000, 12_000  # of one tree, and in all: they bound the time that a row takes
