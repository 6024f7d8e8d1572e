"""A circuit as plain arrays: what every reader returns and every writer takes. See docs/hdf5-format.md."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pcli_formats.variables import Variable

Array: TypeAlias = np.ndarray[Any, Any]
Interval: TypeAlias = tuple[float, float]  # [low, high)
Knot: TypeAlias = tuple[float, float, float, float]  # a row of `knots`

VERSION = 2  # the newest of the HDF5 and text formats

# The kinds of unit and the bases of flows, with the numbers that the HDF5 format gives them.
UNIT_KINDS = LEAF, SUM, PRODUCT, DENSE = range(4)
BASES = ("t3", "normal", "polynomial", "exponential")
T3, NORMAL, POLYNOMIAL, EXPONENTIAL = range(len(BASES))

# The columns of `knots`: a point (x, y) of a spline, its slope there, and the λ of the bin after it.
KNOT_COLUMNS = KNOT_X, KNOT_Y, KNOT_SLOPE, KNOT_LAMBDA = range(4)
SAME_MAP = (1.0, 0.0)  # the row of `flow_maps` for g = S
LAST_LAMBDA = 0.5  # no bin follows a spline's last knot, so any λ between 0 and 1 would do

# A real leaf is ±exp(L₀)·L₁·L₂⋯, and row r of its `exponents` says that Lᵣ = constant + Σₖ powerₖ·log|flowₖ|.
OUTER_ROW = 0  # L₀
LOGARITHM_ROWS = slice(1, None)  # L₁, L₂, …; one that is not needed is the constant 1
CONSTANT_COLUMN = 0  # the first column
POWER_COLUMNS = slice(1, None)  # one more for each slot of `factors`
NO_FLOW = -1  # in an unused slot of `factors`

EVERYWHERE: Interval = (-math.inf, math.inf)

# In a provenance: the model has default branches for missing values, which are no part of the circuit.
TREES = {"model": "decision trees"}


UaiOrder: TypeAlias = Literal["standard", "pgmpy", "pyagrum"]  # of the entries in a .uai file's tables
Categories: TypeAlias = Mapping[str, Sequence[str]] | Literal["codes"]  # the labels of XGBoost's codes, by feature


class ReadOptions(NamedTuple):
    limit: int  # in bytes: on the decompressed size, and on the sizes that a network declares
    note: Callable[[str], None]
    select: int | None = None  # which output of a model with several
    vtree: str | None = None  # the path of an SDD's vtree
    uai_order: UaiOrder | None = None  # None is the standard one, unless the file shows signs of another
    categories: Categories | None = None


class Group(NamedTuple):
    """Dense sums, numbered from `first`. Their weights are the Kronecker product of the factors."""

    first: int
    left: Array  # (the product of the factors' I,) units
    right: Array  # (the product of the factors' last sizes,) units
    factors: tuple[Array, ...]  # each (O, I, J) or (O, I)

    @property
    def size(self) -> int:
        """The number of sums."""
        return math.prod(len(factor) for factor in self.factors)


@dataclass
class Record:
    """Units stand in an order in which inputs come first, and the last is the output."""

    variables: list[Variable]
    kinds: Array  # (units,)
    offsets: Array  # (units + 1,) into the edges
    inputs: Array  # (edges,)
    log_weights: Array  # (edges,)
    negative_weights: Array  # (edges,)
    leaf_variables: Array  # (leaves,)
    log_entries: Array  # (entries,) of the categorical leaves, one leaf after another
    negative_entries: Array  # (entries,)
    intervals: Array  # (real leaves, 2)
    negative_leaves: Array  # (real leaves,)
    factors: Array  # (real leaves, slots) flows
    odd: Array  # (real leaves, slots) whether the flow's sign multiplies the leaf
    exponents: Array  # (real leaves, rows, 1 + slots)
    bases: Array  # (flows,)
    knot_offsets: Array  # (splines + 1,)
    knots: Array  # (knots, 4)
    term_offsets: Array  # (flows + 1,)
    coefficients: Array  # (terms,)
    groups: list[Group]
    # Version 2 adds these. Each is None when it says nothing new.
    flow_splines: Array | None = None  # (flows,) each one's spline S; without it, flow k has spline k
    flow_maps: Array | None = None  # (flows, 2) a and b of its map g = a·S + b; without it, g = S
    left_slopes: Array | None = None  # (knots,) the slope that arrives; without it, that is the one that leaves
    # So are these without joint leaves. `joint.py` reads them.
    joint_leaves: Array | None = None  # (joint leaves,) their positions among the leaves
    joint_forms: Array | None = None  # (joint leaves,)
    joint_numbers: Array | None = None  # (numbers,) one leaf after another
    form_sizes: Array | None = None  # (forms, 2) how many variables, and how many quadratics
    form_freedoms: Array | None = None  # (forms,)
    form_variables: Array | None = None  # (axes,) one form after another
    form_splines: Array | None = None  # (axes,)
    joint_knot_offsets: Array | None = None  # (splines + 1,)
    joint_knots: Array | None = None  # (knots, 5) the columns of `knots`, and the slope that arrives
    properties: dict[str, bool | None] = field(default_factory=dict)
    provenance: dict[str, str] = field(default_factory=dict)
    labels: list[str] | None = None  # the units' names in the file
    # For a format that needs one: the children of each inner node. The nodes are numbered after the variables.
    vtree: Sequence[tuple[int, int]] = ()

    @property
    def version(self) -> int:
        """The oldest version of the formats that holds it."""
        has_plain_variables = all(variable.is_plain for variable in self.variables)
        has_plain_flows = self.flow_splines is None and self.flow_maps is None and self.left_slopes is None
        return 1 if has_plain_variables and has_plain_flows and self.joint_leaves is None else 2

    @property
    def arrays(self) -> dict[str, Array]:
        """Those that it has, by name."""
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def leaf_is_real(self) -> Array:
        """Whether each leaf is on one real variable, as (leaves,)."""
        is_real = np.array([variable.is_real for variable in self.variables], bool)[self.leaf_variables]
        if self.joint_leaves is not None:
            is_real[self.joint_leaves] = False
        return is_real

    @property
    def leaf_sizes(self) -> Array:
        """How many of `log_entries` each leaf has, as (leaves,)."""
        return np.array([len(variable.states) for variable in self.variables], np.int64)[self.leaf_variables]


def affine_knot(origin: float = 0.0, slope: float = 1.0) -> Knot:
    """The one knot of the map slope·(x − origin)."""
    return origin, 0.0, slope, LAST_LAMBDA


def side_sizes(factors: Sequence[Array]) -> list[int]:
    """How many left and right inputs a dense group has, for factors of the shape (O, I, J) or (O, I)."""
    left = math.prod(factor.shape[1] for factor in factors)
    right = math.prod(factor.shape[-1] for factor in factors)
    return [left, right]


def offsets_of(counts: Sequence[int] | Array) -> Array:
    """Where each run starts and the last one ends, as (runs + 1,), for counts (runs,)."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
