"""A circuit's leaves: batches of every family in one order, behind the operations that all families have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Block, Family, Piece, Support, Visits
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables

# The first family of a kind holds the constant 1 on variables of that kind.
FAMILIES: tuple[type[Family], ...] = (CategoricalLeaves, RealLeaves, JointLeaves)
_EMPTY = tuple(family.ones(np.zeros(0, np.int64), ()) for family in FAMILIES)  # a batch of no leaves, of each

F = TypeVar("F", bound=Family)


@dataclass(frozen=True, eq=False)
class Leaves:
    """Most methods are those of `Family`, which says what they mean."""

    family: Array  # (leaves,): each leaf is the next of this batch
    batches: tuple[Family, ...]  # one for each of FAMILIES

    @staticmethod
    def of(batch: Family) -> Leaves:
        family = np.full(len(batch), FAMILIES.index(type(batch)), np.int8)
        return Leaves(family, _EMPTY).with_batch(batch)

    @staticmethod
    def ones(variables: Variables) -> Leaves:
        """The constant 1 on each variable."""
        family = _families_of(variables)
        batches = (kind.ones(np.flatnonzero(family == number), variables) for number, kind in enumerate(FAMILIES))
        return Leaves(family, tuple(batches))

    @staticmethod
    def join(parts: Sequence[Leaves]) -> Leaves:
        batches = (kind.join([part.batch(kind) for part in parts]) for kind in FAMILIES)
        return Leaves(np.concatenate([part.family for part in parts]), tuple(batches))

    @staticmethod
    def from_arrays(variables: Variables, arrays: Mapping[str, Array]) -> Leaves:
        """The inverse of `to_arrays`, with its shapes."""
        variable = arrays["leaf_variables"]
        family = _families_of(variables)[variable]
        family[arrays.get("joint_leaves", [])] = FAMILIES.index(JointLeaves)
        batches = (
            kind.from_arrays(variable[family == number], variables, arrays) for number, kind in enumerate(FAMILIES)
        )
        return Leaves(family, tuple(batches))

    def to_arrays(self) -> dict[str, Array]:
        """The parameters, under the names and in the shapes of docs/hdf5-format.md."""
        arrays = {"leaf_variables": self.variable}
        if self.has_joint:
            arrays["joint_leaves"] = self.units_of(JointLeaves)
        for batch in self.batches:
            arrays |= batch.to_arrays()
        return arrays

    def __len__(self) -> int:
        return len(self.family)

    # Between the families and the one order

    def batch(self, kind: type[F]) -> F:
        """The leaves of one family."""
        return cast(F, self.batches[FAMILIES.index(kind)])

    @property
    def has_joint(self) -> bool:
        """Whether any leaf is on several variables."""
        return len(self.batch(JointLeaves)) > 0

    def units_of(self, kind: type[Family]) -> Array:
        """The (batch,) positions of one family's leaves."""
        return np.flatnonzero(self.family == FAMILIES.index(kind))

    def with_batch(self, batch: Family) -> Leaves:
        """With other leaves in place of those of their family, one for one."""
        return Leaves(self.family, tuple(batch if type(old) is type(batch) else old for old in self.batches))

    @cached_property
    def rank(self) -> Array:
        """The (leaves,) position of each in its own batch."""
        return self.woven([np.arange(len(batch)) for batch in self.batches])

    def woven(self, parts: Sequence[Array]) -> Array:
        """One (leaves, …) array, from a (batch, …) array for each family."""
        for part in parts:
            if len(part) == len(self):
                return part
        woven = np.empty((len(self), *parts[0].shape[1:]), parts[0].dtype)
        for number, part in enumerate(parts):
            woven[self.family == number] = part
        return woven

    def _each(self, change: Callable[[Family], Family]) -> Leaves:
        return Leaves(self.family, tuple(map(change, self.batches)))

    def _split(self, visits: Visits) -> Iterator[tuple[Family, Visits]]:
        """Each batch, with its own visits."""
        family = self.family[visits.leaf]
        for number, batch in enumerate(self.batches):
            own = family == number
            yield batch, Visits(visits.row[own], self.rank[visits.leaf[own]])

    # Arranging

    def take(self, leaves: Array) -> Leaves:
        """The leaves at some (chosen,) positions."""
        family = self.family[leaves]
        rank = self.rank[leaves]
        return Leaves(family, tuple(batch.take(rank[family == number]) for number, batch in enumerate(self.batches)))

    def replaced(self, leaves: Array, others: Leaves) -> Leaves:
        """With others at some (chosen,) positions."""
        positions = np.arange(len(self))
        positions[leaves] = len(self) + np.arange(len(others))
        return Leaves.join([self, others]).take(positions)

    def moved(self, old: Variables, new: Variables) -> Leaves:
        """The same functions over another list of variables, which are found by name."""
        positions = {variable.name: position for position, variable in enumerate(new)}
        target = np.array([positions.get(variable.name, -1) for variable in old], np.int64)
        return self._each(lambda batch: batch.moved(target, old, new))

    def compact(self) -> Leaves:
        return self._each(lambda batch: batch.compact())

    # The atlas's operations

    def __mul__(self, other: Leaves) -> Leaves:
        """Where a joint leaf meets one on some of its variables, their product is joint."""
        if (self.has_joint or other.has_joint) and not np.array_equal(self.family, other.family):
            return self._lifted_to(other) * other._lifted_to(self)
        return Leaves(self.family, tuple(ours * theirs for ours, theirs in zip(self.batches, other.batches)))

    def _lifted_to(self, other: Leaves) -> Leaves:
        """With joint leaves wherever the other has them."""
        return self.lifted(np.intersect1d(self.units_of(RealLeaves), other.units_of(JointLeaves)))

    def lifted(self, leaves: Array) -> Leaves:
        """With some (chosen,) real leaves as joint ones on their one variable, so that they can be factors of such."""
        if not len(leaves):
            return self
        return self.replaced(leaves, Leaves.of(JointLeaves.lifted(self.take(leaves).batch(RealLeaves))))

    def __pow__(self, alpha: float) -> Leaves:
        return self if alpha == 1 else self._each(lambda batch: batch**alpha)

    def log(self) -> Leaves:
        return self._each(lambda batch: batch.log())

    def scaled(self, logs: Array) -> Leaves:
        """Each leaf times the exponential of one of the (leaves,) logs."""
        return self._each(lambda batch: batch.scaled(logs[self.units_of(type(batch))]))

    def normalized(self) -> Leaves:
        return self._each(lambda batch: batch.normalized())

    # What is known of each leaf

    @cached_property
    def variable(self) -> Array:
        """The (leaves,) first variable of each."""
        return self.woven([batch.variable for batch in self.batches])

    def scopes(self) -> Array:
        """The (leaves, most) variables of each. A leaf with fewer than the most repeats its first."""
        parts = [batch.scopes() for batch in self.batches]
        scopes = self.variable[:, None].repeat(max(part.shape[1] for part in parts), axis=1)
        for number, part in enumerate(parts):
            scopes[self.family == number, : part.shape[1]] = part
        return scopes

    def on(self, variable: int) -> Array:
        """The (chosen,) positions of the leaves that have this variable."""
        return np.flatnonzero((self._scopes == variable).any(axis=1))

    @cached_property
    def _scopes(self) -> Array:
        return self.scopes()

    @cached_property
    def joint_variables(self) -> frozenset[int]:
        """Those that some joint leaf has."""
        return frozenset(self.batch(JointLeaves).scopes().ravel().tolist())

    @cached_property
    def integrals(self) -> Signed:
        """(leaves,)"""
        parts = [batch.integrals() for batch in self.batches]
        return Signed(self.woven([part.log for part in parts]), self.woven([part.negative for part in parts]))

    @cached_property
    def nonzero(self) -> Array:
        """(leaves,)"""
        return self.woven([batch.nonzero() for batch in self.batches])

    @cached_property
    def signs(self) -> tuple[Array, Array]:
        """Two (leaves,) flags: whether it can be positive, and whether it can be negative."""
        positive, negative = zip(*(batch.signs() for batch in self.batches))
        return self.woven(positive), self.woven(negative)

    @property
    def signed(self) -> bool:
        """Whether any leaf can be negative."""
        _, negative = self.signs
        return bool(negative.any())

    @cached_property
    def support(self) -> Support:
        parts = []
        for batch in self.batches:
            own = batch.support()
            parts.append(own._replace(leaf=self.units_of(type(batch))[own.leaf]))
        joined = Support(*map(np.concatenate, zip(*parts)))
        order = np.argsort(joined.leaf, kind="stable")
        return Support(*(column[order] for column in joined))

    def inner_points(self) -> Array:
        """(leaves,)"""
        return self.woven([batch.inner_points() for batch in self.batches])

    def log_bounds(self) -> Array:
        """(leaves,)"""
        return self.woven([batch.log_bounds() for batch in self.batches])

    def names(self) -> Array:
        """(leaves,)"""
        return self.woven([batch.names() for batch in self.batches])

    def describe(self, leaf: int, variables: Variables) -> list[str]:
        return self.batches[self.family[leaf]].describe(self.rank[leaf], variables)

    # Rows

    @cached_property
    def _reader(self) -> LeafReader:
        return LeafReader(self)

    def at(self, rows: Array) -> Signed:
        """The (leaves, rows) values at (rows, variables). A gap is integrated out."""
        values = Signed.exp(np.empty((len(self), len(rows))))
        self._reader.read(rows, values.log, values.negative)
        return values

    def log_maxima(self, rows: Array) -> Array:
        """The (leaves, rows) log magnitudes at (rows, variables). A gap is maximised over."""
        logs = self.at(np.nan_to_num(rows)).log
        return self.woven([batch.log_maxima(rows, logs[self.units_of(type(batch))]) for batch in self.batches])

    def sample_gaps(self, rows: Array, visits: Visits, rng: np.random.Generator) -> None:
        """Fills (rows, variables) in place."""
        for batch, own in self._split(visits):
            batch.sample_gaps(rows, own, rng)

    def maximize_gaps(self, rows: Array, visits: Visits) -> None:
        """Fills (rows, variables) in place."""
        for batch, own in self._split(visits):
            batch.maximize_gaps(rows, own)


def _families_of(variables: Variables) -> Array:
    """The (variables,) number of the first family that is of each one's kind."""
    kinds = [family.kind for family in FAMILIES]
    return np.array([kinds.index(variable.kind) for variable in variables], np.int8)


class LeafReader:
    """Evaluates all of a circuit's leaves at blocks of rows. Threads can share it."""

    def __init__(self, leaves: Leaves) -> None:
        self._readers = [batch.reader(leaves.units_of(type(batch))) for batch in leaves.batches if len(batch)]
        self.signed = any(reader.signed for reader in self._readers)

    @quiet
    def read(self, rows: Array, logs: Array, negative: Array | None = None) -> None:
        """Fill the leaves' part of two (units, rows) arrays from (rows, variables). A gap is integrated out."""
        gaps = np.isnan(rows.T)
        block = Block(np.ascontiguousarray(np.where(gaps, 0.0, rows.T)), gaps if gaps.any() else None)
        for reader in self._readers:
            reader.read(block, logs, negative)

    def pieces(self, rows: Array) -> Iterator[Piece]:
        """The values at (rows, variables) without gaps, in pieces that fit the cache."""
        block = Block(np.ascontiguousarray(rows.T), None)
        for reader in self._readers:
            yield from reader.pieces(block)
