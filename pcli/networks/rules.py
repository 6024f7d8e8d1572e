"""Logic over the cells of variables, and its network: a table for each small part, and a gate for each large one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.networks.gates import outcome
from pcli.networks.network import Factor, Gate, Network
from pcli.runtime.resources import require_edges

TABLE_CELLS = 64  # a clause of six literals. A table ties all its variables together, where a gate lets them lie apart


class Cells(NamedTuple):
    """A variable lies in one of some cells. Bits beyond its last cell mean nothing."""

    variable: int
    mask: int


class Joined(NamedTuple):
    """Two or more parts, none of which is True or False, and no two of which are cells of one variable."""

    absorbing: bool  # the value of a part that settles the whole: True for "or", False for "and"
    parts: tuple[Rule, ...]


class Counted(NamedTuple):
    """One part or more, none of which is True or False."""

    holds: tuple[bool, ...]  # whether it is true when so many of them are
    parts: tuple[Rule, ...]


Rule: TypeAlias = Cells | Joined | Counted  # a formula whose negations have been pushed into the cells


def network_of(rule: Rule | bool, variables: Variables, cells: Mapping[int, Leaves]) -> Network:
    """1 where the rule holds. A categorical variable's cells are its states, and `cells` has those of a real one."""
    writer = _Writer(variables, cells)
    stack = [rule]
    while stack:
        part = stack.pop()
        if isinstance(part, bool):
            writer.factors += [] if part else [outcome((), np.array(False), None)]
        elif isinstance(part, Joined) and not part.absorbing:
            stack += reversed(part.parts)
        elif isinstance(part, Cells):
            writer.allowed[part.variable] = writer.allowed.get(part.variable, True) & writer.flags(part)
        else:
            writer.write(part, None)
    return Network(variables, tuple(writer.factors), tuple(writer.gates), writer.allowed, cells)


def network_of_clauses(clauses: Sequence[Sequence[int]], variables: Variables) -> Network:
    """A literal is the number of a variable with two states, from 1. It is negative for the first state."""
    parts: list[Rule] = []
    for clause in clauses:
        masks: dict[int, int] = {}
        for literal in clause:
            masks[abs(literal) - 1] = masks.get(abs(literal) - 1, 0) | (0b10 if literal > 0 else 0b01)
        if not masks:
            return network_of(False, variables, {})
        if 0b11 not in masks.values():
            literals = tuple(Cells(*item) for item in masks.items())
            parts.append(Joined(True, literals) if len(literals) > 1 else literals[0])
    return network_of(Joined(False, tuple(parts)), variables, {})


def renumbered(rule: Rule, number: Mapping[int, int]) -> Rule:
    """With other numbers for its variables."""
    if isinstance(rule, Cells):
        return Cells(number[rule.variable], rule.mask)
    return rule._replace(parts=tuple(renumbered(part, number) for part in rule.parts))


def _holds(rule: Joined | Counted) -> Array:
    """(parts + 1,): whether it is true when so many of its parts are."""
    if isinstance(rule, Counted):
        return np.array(rule.holds)
    counts = np.arange(len(rule.parts) + 1)
    return counts > 0 if rule.absorbing else counts == len(rule.parts)


def _variables(rule: Rule) -> list[int]:
    if isinstance(rule, Cells):
        return [rule.variable]
    return list(dict.fromkeys(variable for part in rule.parts for variable in _variables(part)))


class _Writer:
    def __init__(self, variables: Variables, cells: Mapping[int, Leaves]) -> None:
        self.variables = variables
        self.sizes = [len(cells.get(at, variable.states)) for at, variable in enumerate(variables)]
        self.factors: list[Factor] = []
        self.gates: list[Gate] = []
        self.allowed: dict[int, Array] = {}
        self.hidden = 0
        self.entries = 0

    def write(self, rule: Rule, output: int | None) -> str:
        """Tie an axis to the rule's truth, or else make it true. Returns the name of one of its variables."""
        scope = _variables(rule)
        cells = math.prod(self.sizes[variable] for variable in scope)
        if isinstance(rule, Cells) or len(scope) == 1 or cells <= TABLE_CELLS:
            self.entries += cells
            require_edges(self.entries, "the formula")
            self.factors.append(outcome(scope, self._table(rule, scope), output))
        elif len(rule.parts) == 1:
            self.hidden += 1
            truth = -self.hidden
            self.factors.append(outcome((truth,), _holds(rule), output))
            self.write(rule.parts[0], truth)
        else:
            inputs = tuple(range(-self.hidden - 1, -self.hidden - len(rule.parts) - 1, -1))
            self.hidden += len(inputs)
            anchors = tuple(map(self.write, rule.parts, inputs))
            self.gates.append(Gate(inputs, anchors, _holds(rule), output))
        return self.variables[scope[0]].name

    def _table(self, rule: Rule, scope: list[int]) -> Array:
        """Its truth values, in a shape that broadcasts over the scope."""
        if isinstance(rule, Cells):
            return Factor((rule.variable,), self.flags(rule)).spread(scope)
        return _holds(rule)[sum(self._table(part, scope).astype(np.int64) for part in rule.parts)]

    def flags(self, cells: Cells) -> Array:
        """(cells,): whether each of the variable's is among them."""
        size = self.sizes[cells.variable]
        packed = (cells.mask % (1 << size)).to_bytes(size // 8 + 1, "little")
        return np.unpackbits(np.frombuffer(packed, np.uint8), count=size, bitorder="little").view(bool)
