"""The family of leaves on a categorical variable: one value for each state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.choosing import choose
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.family import Block, Family, Piece, Reader, Support
from pcli.leaves.variables import Kind, Variables, sizes
from pcli.runtime.resources import require_memory

BYTES_PER_ENTRY = 40  # while leaves are gathered: an entry, its sign, and the indices that fetch it
SHOWN_STATES = 6  # more would not fit a box in a drawing


@dataclass(frozen=True, eq=False)
class CategoricalLeaves(Family):
    kind: ClassVar[Kind] = "categorical"

    variable: Array  # (leaves,)
    offsets: Array  # (leaves + 1,), into `entries`
    entries: Signed  # (entries,): leaf after leaf, its value at each state

    @classmethod
    def of(cls, variable: Array | int, values: Signed) -> Self:
        """Leaves with (leaves, states) values, on one variable or on (leaves,) variables with as many states."""
        count, states = values.log.shape
        return cls(np.full(count, variable), np.arange(count + 1) * states, values.reshape(-1))

    @classmethod
    def ones(cls, variable: Array, variables: Variables) -> Self:
        offsets = ragged.offsets_of(sizes(variables)[variable])
        return cls(variable, offsets, Signed.ones(offsets[-1]))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        variable = np.concatenate([part.variable for part in parts])
        offsets = ragged.offsets_of(np.concatenate([part.sizes for part in parts]))
        return cls(variable, offsets, Signed.join([part.entries for part in parts]))

    @classmethod
    def from_arrays(cls, variable: Array, variables: Variables, arrays: Mapping[str, Array]) -> Self:
        offsets = ragged.offsets_of(sizes(variables)[variable])
        return cls(variable, offsets, Signed(arrays["log_entries"], arrays["negative_entries"]))

    def to_arrays(self) -> dict[str, Array]:
        # Adding 0 turns −0 into 0, so that equal leaves give equal bytes.
        return {"log_entries": self.entries.log + 0.0, "negative_entries": self.entries.negative}

    @property
    def sizes(self) -> Array:
        """The (leaves,) numbers of states."""
        return ragged.lengths(self.offsets)

    def matrix(self) -> Signed:
        """The (leaves, states) values of leaves that all have as many states."""
        return self.entries.reshape(len(self), -1)

    def with_entries(self, entries: Signed) -> Self:
        """The same leaves with other values, of the shape (entries,)."""
        return replace(self, entries=entries)

    def take(self, leaves: Array) -> Self:
        require_memory(BYTES_PER_ENTRY * float(self.sizes[leaves].sum()), "the categorical leaves")
        counts, positions = ragged.select(self.offsets, leaves)
        return type(self)(self.variable[leaves], ragged.offsets_of(counts), self.entries[positions])

    def without_states(self) -> Self:
        """Stand-ins on the same variables, with empty tables."""
        return type(self)(self.variable, np.zeros_like(self.offsets), self.entries[:0])

    def on_common_states(self, ours: Array, other: Self, theirs: Array) -> tuple[Self, Self]:
        """Both sides of some (pairs,) of leaves, with tables that hold only the states at which neither is 0.

        Only the states of the side that has fewer are looked at.
        """
        our_offsets, our_states = self._allowed
        their_offsets, their_states = other._allowed
        our_counts = ragged.lengths(our_offsets)[ours]
        their_counts = ragged.lengths(their_offsets)[theirs]
        counts = np.minimum(our_counts, their_counts)
        require_memory(2 * BYTES_PER_ENTRY * float(counts.sum()), "the categorical leaves")
        starts = np.where(our_counts <= their_counts, our_offsets[ours], len(our_states) + their_offsets[theirs])
        states = np.concatenate([our_states, their_states])[ragged.ranges(starts, counts)]
        our_entries = self.entries[self.offsets[ours].repeat(counts) + states]
        their_entries = other.entries[other.offsets[theirs].repeat(counts) + states]
        common = our_entries.nonzero & their_entries.nonzero
        offsets = ragged.offsets_of(common)[ragged.offsets_of(counts)]
        variable = self.variable[ours]
        return type(self)(variable, offsets, our_entries[common]), type(self)(variable, offsets, their_entries[common])

    @cached_property
    def _allowed(self) -> tuple[Array, Array]:
        """The states at which each leaf is not 0, as (leaves + 1,) offsets into (states,)."""
        entries = np.flatnonzero(self.entries.nonzero)
        offsets = entries.searchsorted(self.offsets)
        return offsets, entries - self.offsets[:-1].repeat(ragged.lengths(offsets))

    def moved(self, target: Array, old: Variables, new: Variables) -> Self:
        """A state that is new has the value 0, and one that is gone is dropped."""
        variable = target[self.variable]
        if all(to < 0 or new[to].states == was.states for was, to in zip(old, target)):
            return replace(self, variable=variable)
        places = []  # of every old state, among its variable's new states, or -1
        for was, to in zip(old, target):
            states = new[to].states if to >= 0 else was.states
            place = {state: position for position, state in enumerate(states)}
            places += [place.get(state, -1) for state in was.states]
        _, old_states = ragged.select(ragged.offsets_of(sizes(old)), self.variable)
        offsets = ragged.offsets_of(sizes(new)[variable])
        entries = Signed.exp(np.full(offsets[-1], -np.inf))
        new_states = np.array(places, np.int64)[old_states]
        kept = new_states >= 0
        entries[(offsets[:-1].repeat(self.sizes) + new_states)[kept]] = self.entries[kept]
        return type(self)(variable, offsets, entries)

    def __mul__(self, other: Self) -> Self:
        return replace(self, entries=self.entries * other.entries)

    def __pow__(self, alpha: float) -> Self:
        return replace(self, entries=self.entries**alpha)

    def log(self) -> Self:
        return replace(self, entries=Signed.of(self.entries.log_on_support()))

    def scaled(self, logs: Array) -> Self:
        return replace(self, entries=self.entries * Signed.exp(logs.repeat(self.sizes)))

    @quiet
    def normalized(self) -> Self:
        masses = self.integrals()[ragged.owners(self.sizes)]
        logs = np.where(masses.nonzero, self.entries.log - masses.log, -np.inf)
        return replace(self, entries=Signed(logs, self.entries.negative ^ masses.negative))

    def integrals(self) -> Signed:
        return self.entries.sum_rows(self.offsets)

    @property
    def bounded_integrals(self) -> Bounded:
        """(leaves,). Without its zeros, an indicator has nothing to add up and is exact."""
        offsets, _ = self._allowed
        return Bounded.stored(self.entries[self.entries.nonzero]).sum_rows(offsets)

    @property
    def stored_drifts(self) -> Array:
        """(leaves,): the largest drift of an entry."""
        return ragged.reduce(np.maximum, rounding(self.entries.log), self.offsets, 0.0)

    def nonzero(self) -> Array:
        return self._any(self.entries.nonzero)

    def signs(self) -> tuple[Array, Array]:
        counted = self.entries.nonzero
        return self._any(counted & ~self.entries.negative), self._any(counted & self.entries.negative)

    def _any(self, flags: Array) -> Array:
        """(leaves,): whether any of its (entries,) flags is set."""
        return ragged.reduce(np.logical_or, flags, self.offsets, False)

    def support(self) -> Support:
        offsets, states = self._allowed
        leaf = ragged.owners(ragged.lengths(offsets))
        state = states.astype(float)
        return Support(leaf, self.variable[leaf], state, state + 1)

    def logs_on_support(self) -> Array:
        """The (intervals,) log magnitudes at the states that `support` lists."""
        return self.entries.log[self.entries.nonzero]

    def inner_points(self) -> Array:
        return self.modes()[0]

    def log_bounds(self) -> Array:
        return ragged.reduce(np.maximum, self.entries.log, self.offsets, -np.inf)

    def modes(self) -> tuple[Array, Array]:
        best = ragged.argmax(self.entries.log, self.offsets)
        return (best - self.offsets[:-1]).astype(float), self.entries.log[best]

    def names(self) -> Array:
        offsets, _ = self._allowed
        is_indicator = (ragged.lengths(offsets) == 1) & self._any(self.entries.log == 0)
        return np.where(is_indicator, "indicator", "categorical").astype(object)

    def describe(self, leaf: int, variables: Variables) -> list[str]:
        own = self.take(np.array([leaf]))
        name, states = variables[self.variable[leaf]]
        if own.names()[0] == "indicator":
            return [f"{name} = {states[own.entries.log.argmax()]}"]
        values = [Real.of(own.entries[state]).rounded(3) for state in range(min(SHOWN_STATES, len(states)))]
        if len(states) > SHOWN_STATES:
            values.append("…")
        return [name, ", ".join(values)]

    def reader(self, units: Array) -> Reader:
        return _Lookup(self, units)

    def draw(self, chosen: Array, rng: np.random.Generator) -> Array:
        entries = choose(self.entries.log, self.offsets, chosen, rng.random(len(chosen)))
        return entries - self.offsets[chosen]


class _Lookup(Reader):
    def __init__(self, leaves: CategoricalLeaves, units: Array) -> None:
        """`units` is (leaves,)."""
        super().__init__(leaves, units)
        self.signed = bool(leaves.entries.negative.any())
        self._index = ragged.as_index(units)
        self._variable = leaves.variable
        self._starts = leaves.offsets[:-1, None]
        self._logs = leaves.entries.log
        self._negative = leaves.entries.negative

    def pieces(self, block: Block) -> Iterator[Piece]:
        states = block.columns.astype(np.int64)
        entries = self._starts + np.maximum(states, 0)[self._variable]
        logs = self._logs.take(entries)
        if (block.columns < 0).any():  # −1 stands for a state that the circuit lacks
            logs = np.where(states[self._variable] < 0, -np.inf, logs)
        yield Piece(self._index, logs, self._negative.take(entries) if self.signed else None)
