"""What a family of leaves offers. The rest of pcli needs no more than this, and never sees a family's encoding."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed
from pcli.leaves.variables import Kind, Variables


class Support(NamedTuple):
    """Intervals [low, high) outside which leaves are zero, as (intervals,) arrays. The state s is [s, s + 1).

    A leaf's intervals on one variable unite. A joint leaf has one on each of its variables, and those multiply.
    """

    leaf: Array
    variable: Array
    low: Array
    high: Array


class Visits(NamedTuple):
    """Which row has reached which leaf, as (visits,) arrays."""

    row: Array
    leaf: Array


class Family(ABC):
    """A batch of leaves of one family, which products, powers and logarithms never leave.

    A row holds a number for each variable: a real value, a state's position, or nan for a gap. The methods that
    have a body here suit leaves on one variable; a family over several variables overrides them.
    """

    kind: ClassVar[Kind]  # of the variables that its leaves are on
    variable: Array  # (leaves,): the first variable of each leaf

    def __len__(self) -> int:
        return len(self.variable)

    def scopes(self) -> Array:
        """The (leaves, most) variables of each leaf. A leaf with fewer than the most repeats its first."""
        return self.variable[:, None]

    # Making and arranging

    @classmethod
    @abstractmethod
    def ones(cls, variable: Array, variables: Variables) -> Self:
        """The constant 1 on each of the (leaves,) positions in `variables`."""

    @classmethod
    @abstractmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch after another."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, variable: Array, variables: Variables, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`, for leaves on the (leaves,) positions in `variables`."""

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """The parameters, under the names and in the shapes of docs/hdf5-format.md."""

    @abstractmethod
    def take(self, leaves: Array) -> Self:
        """The leaves at some (chosen,) positions."""

    @abstractmethod
    def moved(self, target: Array, old: Variables, new: Variables) -> Self:
        """The same functions on other variables. `target` is (old,): where each stands in `new`, or -1."""

    def compact(self) -> Self:
        """The same leaves, without whatever they kept of a larger batch."""
        return self

    # The atlas's operations, leaf by leaf

    @abstractmethod
    def __mul__(self, other: Self) -> Self:
        """The products of two batches that are on the same variables."""

    @abstractmethod
    def __pow__(self, alpha: float) -> Self:
        """The power on the support. Only an odd power keeps the sign."""

    @abstractmethod
    def log(self) -> Self:
        """The logarithm of the magnitude, on the support."""

    @abstractmethod
    def scaled(self, logs: Array) -> Self:
        """Each leaf times the exponential of one of the (leaves,) logs."""

    @abstractmethod
    def normalized(self) -> Self:
        """Each leaf over its integral. One whose integral is zero or infinite becomes zero."""

    # What is known of each leaf

    @abstractmethod
    def integrals(self) -> Signed:
        """The (leaves,) integrals. An undefined one has the log nan."""

    @abstractmethod
    def nonzero(self) -> Array:
        """(leaves,): whether it is not zero everywhere."""

    @abstractmethod
    def signs(self) -> tuple[Array, Array]:
        """Two (leaves,) flags: whether it can be positive, and whether it can be negative."""

    @abstractmethod
    def support(self) -> Support:
        """Where the leaves can be non-zero, in the order of the leaves."""

    @abstractmethod
    def inner_points(self) -> Array:
        """(leaves,): a value inside its support."""

    @abstractmethod
    def log_bounds(self) -> Array:
        """(leaves,): the log of a cheap upper bound on its magnitude, or nan where there is none."""

    @abstractmethod
    def modes(self) -> tuple[Array, Array]:
        """Two (leaves,) arrays: its likeliest value, and the log of its magnitude there."""

    @abstractmethod
    def names(self) -> Array:
        """(leaves,): what the text format would call it, such as "gaussian"."""

    @abstractmethod
    def describe(self, leaf: int, variables: Variables) -> list[str]:
        """A few short lines that show one leaf in a drawing."""

    # Rows

    @abstractmethod
    def reader(self, units: Array) -> Reader:
        """What evaluates the leaves at blocks of rows, into these (leaves,) positions."""

    @abstractmethod
    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        """One value from each of the (chosen,) leaves, taken as distributions."""

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """`modes`, with its (leaves,) arrays kept from one block of rows to the next."""
        return self.modes()

    def sample_gaps(self, rows: Array, visits: Visits, rng: np.random.Generator) -> None:
        """Fill the gaps of (rows, variables) in place, with draws from the leaves that each row has reached."""
        row, leaf = self._at_gaps(rows, visits)
        rows[row, self.variable[leaf]] = self.draw(leaf, rng)

    def maximize_gaps(self, rows: Array, visits: Visits) -> None:
        """Fill the gaps of (rows, variables) in place, with the modes of the leaves that each row has reached."""
        row, leaf = self._at_gaps(rows, visits)
        values, _ = self._modes
        rows[row, self.variable[leaf]] = values[leaf]

    def log_maxima(self, rows: Array, logs: Array) -> Array:
        """The (leaves, rows) logs of the largest values over the gaps of (rows, variables). `logs` holds the others."""
        _, peaks = self._modes
        return np.where(np.isnan(rows.T)[self.variable], peaks[:, None], logs)

    def _at_gaps(self, rows: Array, visits: Visits) -> Visits:
        """The visits whose leaf is on a gap of (rows, variables)."""
        wanted = np.isnan(rows[visits.row, self.variable[visits.leaf]])
        return Visits(visits.row[wanted], visits.leaf[wanted])


class Block(NamedTuple):
    """Some rows as (variables, rows) arrays, with 0 in the gaps."""

    columns: Array
    gaps: Array | None  # None if there are none


class Piece(NamedTuple):
    """The values of some leaves, as (leaves, rows) arrays."""

    units: Index
    log: Array
    negative: Array | None  # None if they have no signs


class Reader(ABC):
    """Evaluates one family's leaves, with their parameters laid out for that. Threads can share it."""

    signed: bool  # whether any value can be negative

    def __init__(self, leaves: Family, units: Array) -> None:
        """`units` is (leaves,): the row of the result that each leaf fills."""
        self.family = leaves
        self.units = units
        self._masses: tuple[bytes, Signed] | None = None

    @abstractmethod
    def pieces(self, block: Block) -> Iterator[Piece]:
        """The values at the block's cells, in pieces that fit the cache."""

    def read(self, block: Block, logs: Array, negative: Array | None) -> None:
        """Fill the leaves' part of two (units, rows) arrays. A leaf on a gap gives its integral."""
        for piece in self.pieces(block):
            logs[piece.units] = piece.log
            if negative is not None and piece.negative is not None:
                negative[piece.units] = piece.negative
        if block.gaps is None:
            return
        leaves = np.flatnonzero(np.any(block.gaps, axis=1)[self.family.variable])
        units = self.units[leaves]
        masses = self._integrals_of(leaves)
        missing = block.gaps[self.family.variable[leaves]]
        logs[units] = np.where(missing, masses.log[:, None], logs[units])
        if negative is not None and self.signed:
            negative[units] = np.where(missing, masses.negative[:, None], negative[units])

    def _integrals_of(self, leaves: Array) -> Signed:
        """Only these (chosen,) leaves are integrated, since another's integral may be costly or refused."""
        known = self._masses
        if known is None or known[0] != leaves.tobytes():
            known = (leaves.tobytes(), self.family.take(leaves).integrals())
            self._masses = known
        return known[1]
