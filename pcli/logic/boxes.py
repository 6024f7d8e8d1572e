"""A formula as a sum of disjoint boxes: a deterministic circuit that is compatible with every vtree."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.graph import PRODUCT
from pcli.leaves.variables import Variables
from pcli.logic.grid import Box, Cells, Grid, Joined, NormalForm, joined
from pcli.logic.syntax import Formula
from pcli.runtime.errors import OverLimit

MAX_BOXES = 10_000  # a query costs O(|p|) for each, so beyond this an SDD serves better
MAX_STEPS = 2_000_000  # of simplifying, which bounds the time even for a formula that has few boxes


def indicator(
    formula: Formula, variables: Variables, observed: Mapping[int, float], to_the_float: bool = False
) -> Circuit:
    """1 where the formula holds. Where `<` and `<=` differ by no mass, they are told apart only `to_the_float`."""
    grid = Grid(formula, variables, observed, to_the_float)
    boxes = list(_Splitter(grid).boxes(grid.normal_form(formula)))
    return _sum_of_boxes(grid, boxes)


class _Splitter:
    """Splits a formula on one variable after another, within the limits."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.steps = 0

    def boxes(self, formula: NormalForm) -> Iterator[Box]:
        """Disjoint boxes that cover where the formula holds. A variable that a box leaves out is free in it."""
        stack: list[tuple[NormalForm, Box]] = [(formula, {})]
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

    def _branches(self, formula: NormalForm, variable: int) -> list[tuple[NormalForm, int]]:
        """What is left of the formula once the variable is known, each with the cells that leave it."""
        is_real = self.grid.variables[variable].is_real
        runs = groupby(range(self.grid.count_cells(variable)), lambda cell: self._given(formula, variable, cell))
        masks: dict[tuple[NormalForm, int], int] = {}
        for run, (rest, cells) in enumerate(runs):
            key = (rest, run if is_real else 0)  # an interval has no gaps, so only states merge across runs
            masks[key] = masks.get(key, 0) | sum(1 << cell for cell in cells)
        return [(rest, mask) for (rest, _), mask in masks.items() if rest is not False]

    def _given(self, formula: NormalForm, variable: int, cell: int) -> NormalForm:
        """The formula where the variable lies in the cell. Past the limit it gives up, and `boxes` then refuses."""
        self.steps += 1
        if isinstance(formula, Joined) and self.steps <= MAX_STEPS:
            return joined(formula.absorbing, [self._given(part, variable, cell) for part in formula.parts])
        if isinstance(formula, Cells) and formula.variable == variable:
            return bool((formula.mask >> cell) & 1)
        return formula


def _first_variable(formula: Cells | Joined) -> int:
    while isinstance(formula, Joined):
        formula = formula.parts[0]
    return formula.variable


def _sum_of_boxes(grid: Grid, boxes: list[Box]) -> Circuit:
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
