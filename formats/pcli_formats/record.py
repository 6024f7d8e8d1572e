"""A circuit as plain arrays: what every reader returns and every writer takes. See docs/hdf5-format.md."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

LEAF, SUM, PRODUCT, DENSE = range(4)
T3, NORMAL, POLYNOMIAL, EXPONENTIAL = range(4)
BASES = ("t3", "normal", "polynomial", "exponential")


# In a provenance: the model has default branches for missing values, which are no part of the circuit.
TREES = {"model": "decision trees"}


class ReadOptions(NamedTuple):
    limit: int  # on the decompressed size, in bytes
    max_edges: int
    note: Callable[[str], None]
    select: int | None = None  # which output of a model with several
    vtree: str | None = None  # the path of an SDD's vtree


class Group(NamedTuple):
    """Dense sums, numbered from `first`. Each factor has the shape (O, I, J) or (O, I)."""

    first: int
    left: Array
    right: Array
    factors: tuple[Array, ...]


@dataclass
class Record:
    """Units stand in an order in which inputs come first, and the last is the output."""

    variables: list[tuple[str, tuple[str, ...]]]
    kinds: Array
    offsets: Array
    inputs: Array
    log_weights: Array
    negative_weights: Array
    leaf_variables: Array
    log_entries: Array
    negative_entries: Array
    intervals: Array
    negative_leaves: Array
    factors: Array
    odd: Array
    exponents: Array
    bases: Array
    knot_offsets: Array
    knots: Array
    term_offsets: Array
    coefficients: Array
    groups: list[Group]
    properties: dict[str, bool | None] = field(default_factory=dict)
    provenance: dict[str, str] = field(default_factory=dict)
    labels: list[str] | None = None  # the units' names in the file

    @property
    def leaf_sizes(self) -> Array:
        """The states of each leaf's variable; 0 for a real one."""
        return np.array([len(states) for _, states in self.variables], np.int64)[self.leaf_variables]


def offsets_of(counts: Any) -> Array:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
