"""A circuit without signs as a device sees it: a few kinds of layer-sized steps, in plain arrays on the host.

A step fills in its units for a block of rows, from columns and from earlier steps. The last unit is the output.
Whole numbers have any width, the others are float64, and a weight or value of 0 has the log −inf.

A leaf's cell may be a gap, which is nan. The leaf is then its mass, which the caller supplies with the rows.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, TypeAlias

from pcli.arrays.ragged import Array

NO_SPLINE = -1
MAX_WEIGHT = 1e200  # of a dense group, so that its sum over inputs near 1 is far from overflow


class Splines(NamedTuple):
    """Increasing functions g of one column each, which `Densities` read. They fill in no units.

    On the last piece whose start is at most x, with t = x − knot and s = 1 / (1 + bend·t), g = y + slope·s·t and
    g′ = slope·s².
    """

    variables: Array  # (splines,)
    offsets: Array  # (splines + 1,), into `pieces`
    pieces: Array  # (pieces, 5): start, knot, y, slope and bend. A spline's first piece starts at −inf


class Shape(IntEnum):
    """A function of u that is 1 at 0."""

    FLAT = 0  # 1
    NORMAL = 1  # exp(−u² / 2)
    T3 = 2  # (1 + u² / 3)⁻²


class Densities(NamedTuple):
    """Leaves exp(log_peak)·shape(y + slope·(g(x) − knot))·g′(x) for low ≤ x < high, and 0 elsewhere."""

    units: Array  # (leaves,)
    variables: Array  # (leaves,): the column x
    splines: Array  # (leaves,): the g in the plan's `Splines`, or NO_SPLINE for g(x) = x
    shapes: Array  # (leaves,)
    table: Array  # (leaves, 6): knot, y, slope, log_peak, low and high


class Tables(NamedTuple):
    """Leaves that look up the state in their column. The state −1 gives 0."""

    units: Array  # (leaves,)
    variables: Array  # (leaves,)
    offsets: Array  # (leaves + 1,), into `logs`
    logs: Array  # (entries,)


class Given(NamedTuple):
    """Leaves that the host evaluates, gaps included. Their logs follow the variables as further columns."""

    units: Array  # (leaves,)


class Sums(NamedTuple):
    first: int  # the units are numbered on from this one
    offsets: Array  # (units + 1,), into `inputs`. A unit may have none
    inputs: Array  # (edges,) units
    logs: Array  # (edges,): of the weights


class Products(NamedTuple):
    first: int  # as for `Sums`
    offsets: Array
    inputs: Array


class Groups(NamedTuple):
    """Dense sums: Σ W[o, i, j]·left[i]·right[j], or Σ W[o, i]·left[i]·right[i]."""

    first: int  # the units are numbered on from this one, group after group
    left: Array  # (groups, I) units
    right: Array  # (groups, J) units
    weights: Array  # (groups, O, I, J) or (groups, O, I): plain numbers from 0 to MAX_WEIGHT


class Plan(NamedTuple):
    variables: int
    units: int  # the leaves come first, and each is in one of the three steps for leaves
    splines: Splines
    densities: Densities
    tables: Tables
    given: Given
    layers: tuple[Sums | Products | Groups, ...]  # from the bottom up


# From (variables + given, rows) columns, and the (leaves,) logs of the masses or None without gaps, to the (rows,)
# logs of the output. All are on the host. A row whose output the device cannot give to float64's digits, or in which
# a leaf is +inf or nan, gets nan and is done again by numpy. The host's can be shared by threads, and pickled.
Fused: TypeAlias = Callable[[Array, Array | None], Array]

# From a step's `first`, the (visits,) units of it, counted from 0, and (visits,) random numbers in [0, 1), to the
# (visits, 1 or 2) inputs of the terms that those pick, as `arrays/choosing.py` would. All are on the host.
Choose: TypeAlias = Callable[[int, Array, Array], Array]

WORD_ROWS = 64  # the bits of a machine word


class Wiring(NamedTuple):
    """A deterministic circuit, whose nodes are its units and then the states in use.

    A categorical leaf is a sum over its states. Edges with the weight 0 are left out.
    """

    is_product: Array  # (units,)
    users: Array  # (edges,) units
    inputs: Array  # (edges,) nodes
    logs: Array  # (edges,): of the weights
    state_variable: Array  # (states,)
    state_value: Array  # (states,)
    outer: Array  # (leaves,): the other leaves, which the host reads


# From (variables, rows) columns to the (rows,) logs of the weights on each row's path, or −inf if it has none. The
# second array is (nodes, words) of bits for the rows. It comes with the outer leaves' supports, and is left with the
# rows whose paths end in them.
Trace: TypeAlias = Callable[[Array, Array], Array]
