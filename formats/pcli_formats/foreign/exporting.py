"""What the writers of `.jpc` and `.psdd` share. They write as Juice.jl reads: an exact count, ids from 0, the root last.

`registry.Restriction` says what their records are like.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcli_formats.record import LEAF, Record, offsets_of
from pcli_formats.variables import Variable


class Unit(NamedTuple):
    kind: int
    items: list[int]  # a leaf's states or another unit's inputs, without those of weight zero
    logs: list[float]  # their weights
    variable: int = -1  # of a leaf


def units(record: Record) -> Iterator[Unit]:
    entries = offsets_of(record.leaf_sizes).tolist()
    offsets = record.offsets.tolist()
    for unit, kind in enumerate(record.kinds.tolist()):
        if kind == LEAF:  # leaves come first, so a unit's number is also the leaf's
            logs = record.log_entries[entries[unit] : entries[unit + 1]]
            items = np.arange(len(logs))
            variable = int(record.leaf_variables[unit])
        else:
            edges = slice(offsets[unit], offsets[unit + 1])
            logs = record.log_weights[edges]
            items = record.inputs[edges]
            variable = -1
        kept = logs > -np.inf
        yield Unit(kind, items[kept].tolist(), (logs[kept] + 0.0).tolist(), variable)  # + 0.0 turns -0.0 into 0.0


def number_of(variable: Variable) -> str:
    return variable.name.removeprefix("x")


def literal(variable: Variable, state: int) -> str:
    return number_of(variable) if state else f"-{number_of(variable)}"


def file_of(header: str, lines: Sequence[str], comments: Sequence[str] = ()) -> bytes:
    above = [f"c {comment}" for comment in ["written by pcli", *comments]]
    return "\n".join([*above, f"{header} {len(lines)}", *lines, ""]).encode()
