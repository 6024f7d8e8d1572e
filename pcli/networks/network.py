"""A function as a product of tables, summed over its hidden axes.

Axis v stands for variable v, and a negative axis is hidden: the outcome of a gate, or the choice of a circuit's sum.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables, find, union

Scope: TypeAlias = tuple[int, ...]  # of axes
Sizes: TypeAlias = Mapping[int, int]  # how many values each axis has


class Factor(NamedTuple):
    scope: Scope
    table: Array  # with an axis for each of the scope. A network's factors hold logarithms

    def spread(self, scope: Sequence[int]) -> Array:
        """A view of the table that broadcasts over a larger scope."""
        order = [self.scope.index(axis) for axis in scope if axis in self.scope]
        index = tuple(slice(None) if axis in self.scope else None for axis in scope)
        return self.table.transpose(order)[(*index, ...)]


class Gate(NamedTuple):
    """A factor that is too wide for a table: it asks how many of some hidden axes, each with two values, are 1."""

    inputs: Scope
    anchors: tuple[str, ...]  # for each input, a variable on which it depends
    holds: Array  # (inputs + 1,): whether it is true at each count
    output: int | None  # the axis that says whether it is true. Without one, it must be


@dataclass(frozen=True, eq=False)
class Network:
    variables: Variables
    factors: tuple[Factor, ...]
    gates: tuple[Gate, ...] = ()
    allowed: Mapping[int, Array] = field(default_factory=dict)  # evidence: (states,) flags for some variables
    carried: Mapping[int, Leaves] = field(default_factory=dict)  # for an axis whose values are leaves, not states
    signs: Scope = ()  # hidden axes whose two values stand for the numbers 1 and −1
    deterministic: bool = True  # whether at most one value of the hidden axes and carried leaves counts at any row

    @cached_property
    def sizes(self) -> dict[int, int]:
        sizes = {at: len(variable.states) for at, variable in enumerate(self.variables)}
        sizes |= {at: len(leaves) for at, leaves in self.carried.items()}
        for scope, table in self.factors:
            sizes.update(zip(scope, table.shape))
        for gate in self.gates:
            sizes |= dict.fromkeys(gate.inputs if gate.output is None else (*gate.inputs, gate.output), 2)
        return sizes

    @property
    def ports(self) -> list[int]:
        """The axes whose values stand for units of the circuit."""
        return [*range(len(self.variables)), *self.signs]

    @property
    def hidden(self) -> int:
        """The hidden axes are among −1 to minus this."""
        return -min([0, *self.sizes])

    def over(self, variables: Variables) -> Network:
        """The same function, numbering its variables and states as another list does. States not listed are dropped."""
        if variables == self.variables:
            return self
        target = find(variables, [variable.name for variable in self.variables])
        sources = {}  # of an axis with other states: each new state's old position, or −1
        for at, old in enumerate(self.variables):
            new = variables[target[at]]
            if new.states != old.states and at not in self.carried:
                place = {state: position for position, state in enumerate(old.states)}
                sources[at] = np.array([place.get(state, -1) for state in new.states])

        def moved(factor: Factor) -> Factor:
            table = factor.table
            for position, axis in enumerate(factor.scope):
                if axis in sources:  # what a new state takes here is ruled out by `allowed`
                    table = table.take(sources[axis], axis=position)
            return Factor(tuple(target[axis] if axis >= 0 else axis for axis in factor.scope), table)

        allowed = {target[at]: flags for at, flags in self.allowed.items()}
        for at, source in sources.items():
            allowed[target[at]] = (source >= 0) & (self.allowed[at][source] if at in self.allowed else True)
        carried = {target[at]: leaves.moved(self.variables, variables) for at, leaves in self.carried.items()}
        factors = tuple(map(moved, self.factors))
        return replace(self, variables=variables, factors=factors, allowed=allowed, carried=carried)

    def shifted(self, by: int) -> Network:
        """With its hidden axes further down by so many."""

        def moved(scope: Scope) -> Scope:
            return tuple(axis - by if axis < 0 else axis for axis in scope)

        factors = tuple(Factor(moved(scope), table) for scope, table in self.factors)
        gates = tuple(
            gate._replace(inputs=moved(gate.inputs), output=gate.output and gate.output - by) for gate in self.gates
        )
        return replace(self, factors=factors, gates=gates, signs=moved(self.signs))

    def __mul__(self, other: Network) -> Network:
        """The product of two networks that carry no leaves."""
        variables = union(self.variables, other.variables)
        ours = self.over(variables)
        theirs = other.over(variables).shifted(ours.hidden)
        allowed = dict(ours.allowed)
        for at, flags in theirs.allowed.items():
            allowed[at] = allowed.get(at, True) & flags
        return Network(
            variables,
            ours.factors + theirs.factors,
            ours.gates + theirs.gates,
            allowed,
            signs=ours.signs + theirs.signs,
            deterministic=ours.deterministic and theirs.deterministic,
        )

    def __pow__(self, alpha: float) -> Network:
        """On the support, of a deterministic network that carries no leaves and no signs."""
        factors = (Factor(scope, (Signed.exp(table) ** alpha).log) for scope, table in self.factors)
        return replace(self, factors=tuple(factors))

    def hiding(self, gone: Collection[int]) -> Network:
        """With some variables summed out, of a network that carries no leaves."""
        kept = [at for at in range(len(self.variables)) if at not in gone]
        axes = {at: new for new, at in enumerate(kept)} | {at: -self.hidden - new for new, at in enumerate(gone, 1)}
        # A hidden axis is summed out only if some factor has it.
        own = (Factor((at,), np.where(self.allowed.get(at, True), np.zeros(self.sizes[at]), -np.inf)) for at in gone)
        factors = (
            Factor(tuple(axes.get(axis, axis) for axis in scope), table) for scope, table in (*self.factors, *own)
        )
        allowed = {axes[at]: flags for at, flags in self.allowed.items() if at not in gone}
        variables = tuple(self.variables[at] for at in kept)
        return replace(self, variables=variables, factors=tuple(factors), allowed=allowed, deterministic=False)

    def scaled(self, log: float) -> Network:
        """Times a positive number. The factors' scopes stay as they are, and with them the vtree."""
        if not self.factors:
            return replace(self, factors=(Factor((), np.array(log)),))
        first, *others = self.factors
        return replace(self, factors=(Factor(first.scope, np.asarray(first.table + log)), *others))

    def same_as(self, other: Network) -> bool:
        """Whether they are the same, table for table, as a file that is read twice is."""
        ours = self._arrays()
        theirs = other._arrays()
        alike = self.variables == other.variables and not (self.carried or other.carried) and len(ours) == len(theirs)
        return alike and all(map(np.array_equal, ours, theirs))

    def _arrays(self) -> list[Array]:
        """All that define it but the carried leaves, whatever their shapes."""
        arrays = [np.array(self.signs), np.array(list(self.allowed)), *self.allowed.values()]
        for scope, table in self.factors:
            arrays += [np.array(scope), table]
        for gate in self.gates:
            arrays += [np.array([*gate.inputs, gate.output or 0]), gate.holds]
        return arrays
