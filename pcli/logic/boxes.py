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

MAX_BOXES = 10_000  # a query costs O(|p|) for each, so beyond this an SDD serves better
MAX_STEPS = 2_000_000  # of simplifying, which bounds the time even for a formula that has few boxes

# A variable's cells are its states, or the intervals between the formula's bounds on it.
Box: TypeAlias = dict[int, int]  # for some variables, a set of their cells as the bits of a number
Cuts: TypeAlias = dict[int, list[float]]  # for each variable in the formula, its bounds from −∞ to ∞


class _Cells(NamedTuple):
    """A variable lies in one of some cells."""

    variable: int
    mask: int


class _Joined(NamedTuple):
    """Two or more parts, none of which is True or False."""

    absorbing: bool  # the value of a part that settles the whole: True for "or", False for "and"
    parts: "tuple[_Cells | _Joined, ...]"


_NormalForm: TypeAlias = bool | _Cells | _Joined  # a formula whose negations have been pushed into the cells


def indicator(
    formula: Formula, variables: Variables, observed: Mapping[int, float], to_the_float: bool = False
) -> Circuit:
    """1 where the formula holds. `<` and `<=` differ by no mass, so they are told apart only `to_the_float`."""
    grid = _Grid(formula, variables, observed, to_the_float)
    boxes = list(_Splitter(grid).boxes(grid.normal_form(formula)))
    return _sum_of_boxes(grid, boxes)


class _Grid:
    """The cells of the variables that a formula mentions, apart from the observed ones."""

    def __init__(
        self, formula: Formula, variables: Variables, observed: Mapping[int, float], to_the_float: bool
    ) -> None:
        self.variables = variables
        self.observed = observed
        self.to_the_float = to_the_float
        self.cuts = self._cuts(formula)

    def _cuts(self, formula: Formula) -> Cuts:
        bounds: dict[int, set[float]] = {}
        stack = [formula]
        while stack:
            part = stack.pop()
            if isinstance(part, Compound):
                stack += part.parts
            elif part.variable not in self.observed:
                bounds.setdefault(part.variable, {-math.inf, math.inf})
                if isinstance(part, Below):
                    bounds[part.variable].add(self._exclusive_bound(part))
        return {variable: sorted(bounds[variable]) for variable in sorted(bounds)}

    def _exclusive_bound(self, below: Below) -> float:
        if below.inclusive and self.to_the_float:
            return math.nextafter(below.bound, math.inf)
        return below.bound

    def count_cells(self, variable: int) -> int:
        if self.variables[variable].is_real:
            return len(self.cuts[variable]) - 1
        return len(self.variables[variable].states)

    def whole(self) -> Box:
        """The box of every cell."""
        return {variable: (1 << self.count_cells(variable)) - 1 for variable in self.cuts}

    def leaf(self, variable: int, mask: int) -> Leaves:
        """The indicator of some cells. Those of a real variable must adjoin."""
        if not self.variables[variable].is_real:
            bits = [(mask >> state) & 1 for state in range(self.count_cells(variable))]
            return Leaves.of(CategoricalLeaves.of(variable, Signed.of([bits])))
        lowest_bit = mask & -mask
        low = self.cuts[variable][lowest_bit.bit_length() - 1]
        high = self.cuts[variable][mask.bit_length()]
        return Leaves.of(RealLeaves.intervals(variable, np.array([low]), np.array([high])))

    def normal_form(self, formula: Formula, negated: bool = False) -> _NormalForm:
        """The formula or its negation, in terms of cells and with the observed values put in."""
        if isinstance(formula, Compound):
            if formula.operator == "not":
                return self.normal_form(formula.parts[0], not negated)
            is_or = (formula.operator == "or") != negated  # De Morgan's laws
            return _joined(is_or, [self.normal_form(part, negated) for part in formula.parts])
        if isinstance(formula, Among):
            mask = sum(1 << state for state in formula.states)
        else:
            assert isinstance(formula, Below)
            if formula.variable in self.observed:
                value = self.observed[formula.variable]
                holds = value <= formula.bound if formula.inclusive else value < formula.bound
                return holds != negated
            cells_below = self.cuts[formula.variable].index(self._exclusive_bound(formula))
            mask = (1 << cells_below) - 1
        return _Cells(formula.variable, ~mask if negated else mask)


class _Splitter:
    """Splits a formula on one variable after another, within the limits."""

    def __init__(self, grid: _Grid) -> None:
        self.grid = grid
        self.steps = 0

    def boxes(self, formula: _NormalForm) -> Iterator[Box]:
        """Disjoint boxes that cover where the formula holds. A variable that a box leaves out is free in it."""
        stack: list[tuple[_NormalForm, Box]] = [(formula, {})]
        count = 0
        while stack:
            rest, box = stack.pop()
            if rest is True:
                count += 1
                yield box
            if count > MAX_BOXES or self.steps > MAX_STEPS:
                raise OverLimit(
                    f"the formula's circuit is over the limit of {MAX_BOXES:,} boxes. Give it as an SDD file instead."
                )
            if not isinstance(rest, bool):
                variable = _first_variable(rest)
                stack += [(branch, box | {variable: mask}) for branch, mask in self._branches(rest, variable)]

    def _branches(self, formula: _NormalForm, variable: int) -> list[tuple[_NormalForm, int]]:
        """What is left of the formula once the variable is known, each with the cells that leave it."""
        is_real = self.grid.variables[variable].is_real
        runs = groupby(range(self.grid.count_cells(variable)), lambda cell: self._given(formula, variable, cell))
        masks: dict[tuple[_NormalForm, int], int] = {}
        for run, (rest, cells) in enumerate(runs):
            key = (rest, run if is_real else 0)  # an interval has no gaps, so only states merge across runs
            masks[key] = masks.get(key, 0) | sum(1 << cell for cell in cells)
        return [(rest, mask) for (rest, _), mask in masks.items() if rest is not False]

    def _given(self, formula: _NormalForm, variable: int, cell: int) -> _NormalForm:
        """The formula where the variable lies in the cell. Past the limit it gives up, and `boxes` then refuses."""
        self.steps += 1
        if isinstance(formula, _Joined) and self.steps <= MAX_STEPS:
            return _joined(formula.absorbing, [self._given(part, variable, cell) for part in formula.parts])
        if isinstance(formula, _Cells) and formula.variable == variable:
            return bool((formula.mask >> cell) & 1)
        return formula


def _first_variable(formula: _Cells | _Joined) -> int:
    while isinstance(formula, _Joined):
        formula = formula.parts[0]
    return formula.variable


def _joined(absorbing: bool, parts: list[_NormalForm]) -> _NormalForm:
    """The "or" or the "and" of some parts, without the constants among them."""
    if any(part is absorbing for part in parts):
        return absorbing
    rest = tuple(part for part in parts if not isinstance(part, bool))
    if not rest:
        return not absorbing
    return rest[0] if len(rest) == 1 else _Joined(absorbing, rest)


def _sum_of_boxes(grid: _Grid, boxes: list[Box]) -> Circuit:
    """A product of indicators for each box. Without boxes, the whole grid stands in with the weight 0."""
    weight = 1.0 if boxes else 0.0
    whole = grid.whole()
    boxes = [whole | box for box in boxes] or [whole]
    builder = Builder(grid.variables)
    sides = [side for box in boxes for side in box.items()]
    leaves = {side: int(builder.leaves(grid.leaf(*side))[0]) for side in dict.fromkeys(sides)}
    inputs = np.array([leaves[side] for side in sides], np.int64)
    products = builder.units(PRODUCT, np.full(len(boxes), len(whole)), inputs)
    (root,) = builder.sums(products[None], Signed.of(weight))
    known = dict.fromkeys(("decomposable", "omni_compatible", "deterministic", "non_negative"), YES)
    return builder.finish(root, known)
