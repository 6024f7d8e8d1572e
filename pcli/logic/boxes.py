"""A formula as a sum of disjoint boxes: a deterministic circuit that is compatible with every vtree."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.graph import PRODUCT
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables
from pcli.logic.formulas import Among, Below, Compound, Formula
from pcli.runtime.errors import OverLimit

MAX_BOXES, MAX_STEPS = 10_000, 2_000_000


class _Cells(NamedTuple):
    """A variable lies in one of some cells: states, or the intervals between the formula's bounds."""

    variable: int
    mask: int


class _Joined(NamedTuple):
    absorbing: bool  # True for "or", False for "and"
    parts: "tuple[_Plain, ...]"


_Plain: TypeAlias = bool | _Cells | _Joined


def indicator(
    formula: Formula, variables: Variables, observed: Mapping[int, float], to_the_float: bool = False
) -> Circuit:
    """1 where the formula holds. `<` and `<=` differ by no mass, so they are told apart only `to_the_float`."""
    return _Compiler(variables, observed, to_the_float).circuit(formula)


class _Compiler:
    def __init__(self, variables: Variables, observed: Mapping[int, float], to_the_float: bool) -> None:
        self.variables, self.observed, self.to_the_float, self.steps = variables, observed, to_the_float, 0
        self.cuts: dict[int, list[float]] = {}  # for every variable in the formula

    def bound(self, below: Below) -> float:
        return math.nextafter(below.bound, math.inf) if below.inclusive and self.to_the_float else below.bound

    def cells(self, variable: int) -> int:
        return len(self.variables[variable].states) or len(self.cuts[variable]) - 1

    def circuit(self, formula: Formula) -> Circuit:
        stack = [formula]
        while stack:
            if isinstance(part := stack.pop(), Compound):
                stack += part.parts
            elif part.variable not in self.observed:
                self.cuts.setdefault(part.variable, [-math.inf, math.inf]).extend(
                    [self.bound(part)] if isinstance(part, Below) else []
                )
        self.cuts = {variable: sorted(set(cuts)) for variable, cuts in sorted(self.cuts.items())}
        everything = {variable: (1 << self.cells(variable)) - 1 for variable in self.cuts}
        boxes = [everything | box for box in self.boxes(self.plain(formula, True))]

        builder = Builder(self.variables)
        keys = dict.fromkeys(item for box in boxes or [everything] for item in box.items())
        units = {key: int(builder.leaves(self.leaf(*key))[0]) for key in keys}
        inputs = np.array([units[item] for box in boxes or [everything] for item in box.items()], np.int64)
        products = builder.units(PRODUCT, np.full(len(boxes) or 1, len(everything)), inputs)
        known = dict.fromkeys(("decomposable", "omni_compatible", "deterministic", "non_negative"), YES)
        return builder.finish(builder.sums(products[None], Signed.of(bool(boxes)))[0], known)

    def leaf(self, variable: int, mask: int) -> Leaves:
        if states := len(self.variables[variable].states):
            values = Signed.of([[mask >> state & 1 for state in range(states)]])
            return Leaves.of(CategoricalLeaves.of(variable, values))
        low, high = self.cuts[variable][(mask & -mask).bit_length() - 1], self.cuts[variable][mask.bit_length()]
        return Leaves.of(RealLeaves.intervals(variable, np.array([low]), np.array([high])))

    def plain(self, formula: Formula, wanted: bool) -> _Plain:
        """With the negations pushed into the cells."""
        if isinstance(formula, Compound):
            parts = [self.plain(part, wanted != (formula.operator == "not")) for part in formula.parts]
            return _joined((formula.operator == "or") == wanted, parts)
        if isinstance(formula, Among):
            mask = sum(1 << state for state in formula.states)
        else:
            assert isinstance(formula, Below)
            if (value := self.observed.get(formula.variable)) is not None:
                return (value < formula.bound or (formula.inclusive and value == formula.bound)) == wanted
            mask = (1 << self.cuts[formula.variable].index(self.bound(formula))) - 1
        return _Cells(formula.variable, mask if wanted else ~mask)

    def boxes(self, formula: _Plain) -> Iterator[dict[int, int]]:
        """Split on one variable after another, keeping together the cells that leave the same formula."""
        stack, count = [(formula, dict[int, int]())], 0
        while stack:
            formula, box = stack.pop()
            if formula is True:
                count += 1
                yield box
            if count > MAX_BOXES or self.steps > MAX_STEPS:
                raise OverLimit(
                    f"the formula's circuit is over the limit of {MAX_BOXES:,} boxes. Give it as an SDD file instead."
                )
            if isinstance(formula, bool):
                continue
            first = formula
            while isinstance(first, _Joined):
                first = first.parts[0]  # type: ignore[assignment]
            variable, masks = first.variable, dict[tuple[_Plain, int], int]()
            rests = groupby(range(self.cells(variable)), lambda cell: self.given(formula, variable, cell))  # noqa: B023
            for run, (rest, cells) in enumerate(rests):
                key = rest, 0 if self.variables[variable].states else run  # an interval has no gaps
                masks[key] = masks.get(key, 0) | sum(1 << cell for cell in cells)
            stack += [(rest, box | {variable: mask}) for (rest, _), mask in masks.items() if rest is not False]

    def given(self, formula: _Plain, variable: int, cell: int) -> _Plain:
        self.steps += 1
        if isinstance(formula, _Joined) and self.steps <= MAX_STEPS:
            return _joined(formula.absorbing, [self.given(part, variable, cell) for part in formula.parts])
        return (
            bool(formula.mask >> cell & 1) if isinstance(formula, _Cells) and formula.variable == variable else formula
        )


def _joined(absorbing: bool, parts: list[_Plain]) -> _Plain:
    if any(part is absorbing for part in parts):
        return absorbing
    rest = tuple(part for part in parts if not isinstance(part, bool))
    return _Joined(absorbing, rest) if len(rest) > 1 else rest[0] if rest else not absorbing
