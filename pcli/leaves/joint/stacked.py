"""A batch of joint leaves of any forms, kept as one stack for each form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.leaves.family import Family
from pcli.leaves.joint import storage
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.stack import Frame, Parts, Stack, alike
from pcli.leaves.variables import Variables
from pcli.runtime.errors import NotTractable


@dataclass(frozen=True, eq=False)
class Stacked(Family):
    """The part of the family that arranges leaves, and knows nothing of their functions."""

    variable: Array  # (leaves,)
    _stack: Array  # (leaves,): each leaf is the next of this stack
    _stacks: tuple[Stack, ...]  # each of another form, and none empty

    @classmethod
    def assembled(cls, parts: Parts) -> Self:
        """From stacks whose positions together are 0, 1, 2, …. Forms are numbered in the order of their first leaves."""
        by_form: dict[object, Parts] = {}
        for positions, stack in sorted((part for part in parts if len(part[0])), key=lambda part: part[0].min()):
            by_form.setdefault(stack.form.key, []).append((positions, stack))
        number = np.empty(sum(len(positions) for positions, _ in parts), np.int64)
        stacks: list[Stack] = []
        for same in by_form.values():
            positions = np.concatenate([own for own, _ in same])
            numbers = np.concatenate([stack.numbers for _, stack in same])
            number[positions] = len(stacks)
            stacks.append(replace(same[0][1], numbers=numbers[positions.argsort()]))
        firsts = np.array([stack.form.scope[0] for stack in stacks], np.int64)
        return cls(firsts[number], number, tuple(stacks))

    @cached_property
    def parts(self) -> Parts:
        """For this package."""
        return list(zip(alike(self._stack[:, None]), self._stacks))

    @cached_property
    def _rank(self) -> Array:
        """The (leaves,) position of each in its stack."""
        return self._woven(lambda stack: np.arange(len(stack)), np.int64)

    def _woven(self, of_stack: Callable[[Stack], Array], dtype: type = float) -> Array:
        """One (leaves,) array, from one for each stack."""
        woven: Array = np.empty(len(self), dtype)
        for positions, stack in self.parts:
            woven[positions] = of_stack(stack)
        return woven

    def each(self, change: Callable[[Stack], Parts]) -> Self:
        """For this package: with what `change` makes of each stack."""
        return self.assembled([(positions[own], new) for positions, old in self.parts for own, new in change(old)])

    def _framed(self, frame: Callable[[Array, Stack], Frame]) -> Self:
        """With other frames, each from a stack and its (leaves,) positions."""
        return replace(self, _stacks=tuple(stack.framed(frame(own, stack)) for own, stack in self.parts))

    @classmethod
    def ones(cls, variable: Array, variables: Variables) -> Self:
        """Each on one of (leaves,) variables. In a circuit, such a leaf is a real one."""
        scopes = ((own, variable[own[:1]]) for own in alike(variable[:, None]))
        return cls.assembled([(own, Derived.flat(scope, Frame.whole(len(own), 1))) for own, scope in scopes])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        starts = ragged.offsets_of([len(part) for part in parts])
        return cls.assembled([(start + own, stack) for start, part in zip(starts, parts) for own, stack in part.parts])

    @classmethod
    def from_arrays(cls, variable: Array, variables: Variables, arrays: Mapping[str, Array]) -> Self:
        return cls.assembled(storage.from_arrays(arrays) if len(variable) else [])

    def to_arrays(self) -> dict[str, Array]:
        self.require_closed()
        return storage.to_arrays(self._stacks, self._stack) if len(self) else {}

    def take(self, leaves: Array) -> Self:
        return self.assembled([(own, self._part(leaves[own])) for own in alike(self._stack[leaves, None])])

    def _part(self, leaves: Array) -> Stack:
        """Some (chosen,) leaves of one stack."""
        return self._stacks[self._stack[leaves[0]]].take(self._rank[leaves])

    def moved(self, target: Array, old: Variables, new: Variables) -> Self:
        stacks = (replace(stack, form=replace(stack.form, scope=target[stack.form.scope])) for stack in self._stacks)
        return replace(self, variable=target[self.variable], _stacks=tuple(stacks))

    def scopes(self) -> Array:
        scopes = self.variable[:, None].repeat(max((stack.d for stack in self._stacks), default=1), axis=1)
        for positions, stack in self.parts:
            scopes[positions, : stack.d] = stack.form.scope
        return scopes

    def require_closed(self) -> None:
        """Refuse products that have left the family, of which only the supports are known."""
        for stack in self._stacks:
            if stack.form.refusal:
                raise NotTractable(stack.form.refusal)
