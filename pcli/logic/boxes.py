"""A formula as a sum of disjoint boxes: a deterministic circuit that is compatible with every vtree."""

import math
from collections.abc import Iterator
from itertools import islice, product

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.graph import PRODUCT
from pcli.leaves.leaves import Leaves
from pcli.logic.grid import Box, Grid, NormalForm, counted, joined
from pcli.networks.rules import Cells, Counted, Joined, Rule

MAX_BOXES = 10_000  # a query costs O(|p|) for each
FEW_INTERVALS = 16  # for each box, on average. More cost less as one sum, which a product with p meets only at leaves
MAX_STEPS = 4_000_000  # of simplifying, which bounds the time even for a formula that has few boxes


def sum_of_boxes(grid: Grid, formula: NormalForm, most: int) -> Circuit | None:
    """1 where the formula holds, unless that takes more than so many boxes."""
    try:
        boxes = list(islice(_Splitter(grid).boxes(formula), most + 1))
    except _TooManySteps:
        return None
    return _circuit_of(grid, _without_gaps(grid, boxes)) if len(boxes) <= most else None


class _TooManySteps(Exception):
    pass


class _Splitter:
    """Splits a formula on one variable after another."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.steps = 0

    def boxes(self, formula: NormalForm) -> Iterator[Box]:
        """Disjoint boxes that cover where the formula holds. A side may have gaps, and one left out is whole."""
        stack: list[tuple[NormalForm, Box]] = [(formula, {})]
        while stack:
            rest, box = stack.pop()
            if rest is True:
                yield box
            if not isinstance(rest, bool):
                variable = _first_variable(rest)
                stack += [(branch, box | {variable: mask}) for branch, mask in self._branches(rest, variable)]

    def _branches(self, formula: NormalForm, variable: int) -> list[tuple[NormalForm, int]]:
        """What is left of the formula once the variable is known, each with the cells that leave it."""
        masks: dict[NormalForm, int] = {}
        # The cells are halved until the formula says the same of all, so n intervals take n log n steps.
        stack = [(formula, 0, self.grid.count_cells(variable))]
        while stack:
            rest, start, stop = stack.pop()
            cells = Cells(variable, (1 << stop) - (1 << start))
            rest = self._given(rest, cells)
            if _mentions(rest, variable):
                middle = (start + stop) // 2
                stack += [(rest, middle, stop), (rest, start, middle)]
            else:
                masks[rest] = masks.get(rest, 0) | cells.mask
        return [(rest, mask) for rest, mask in masks.items() if rest is not False]

    def _given(self, formula: NormalForm, cells: Cells) -> NormalForm:
        """The formula where a variable is known to lie in some cells."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise _TooManySteps
        if isinstance(formula, Counted):
            return counted(formula.holds, [self._given(part, cells) for part in formula.parts])
        if isinstance(formula, Joined):
            return joined(formula.absorbing, [self._given(part, cells) for part in formula.parts])
        if isinstance(formula, Cells) and formula.variable == cells.variable:
            common = formula.mask & cells.mask
            if common in (0, cells.mask):
                return bool(common)
        return formula


def _mentions(formula: NormalForm, variable: int) -> bool:
    if isinstance(formula, Joined | Counted):
        return any(_mentions(part, variable) for part in formula.parts)
    return isinstance(formula, Cells) and formula.variable == variable


def _first_variable(formula: Rule) -> int:
    while not isinstance(formula, Cells):
        formula = formula.parts[0]
    return formula.variable


def _without_gaps(grid: Grid, boxes: list[Box]) -> list[Box]:
    """The boxes cut up at their gaps, since queries take plain products as one batch. If that gives many, they stay."""
    sides = {side for box in boxes for side in box.items()}
    pieces = {side: grid.pieces(*side) for side in sides}
    choices = [[pieces[side] for side in box.items()] for box in boxes]
    count = sum(math.prod(map(len, own)) for own in choices)
    if count > min(MAX_BOXES, FEW_INTERVALS * len(boxes)):
        return boxes
    return [dict(zip(box, masks)) for box, own in zip(boxes, choices) for masks in product(*own)]


def _side(builder: Builder, grid: Grid, variable: int, mask: int) -> int:
    """The unit that is 1 on some cells: a leaf, or a sum of intervals."""
    leaves = builder.leaves(Leaves.join([grid.leaf(variable, piece) for piece in grid.pieces(variable, mask)]))
    (unit,) = leaves if len(leaves) == 1 else builder.sums(leaves[None], Signed.of(1.0))
    return int(unit)


def _circuit_of(grid: Grid, boxes: list[Box]) -> Circuit:
    """A product of indicators for each box. Without boxes, the whole grid stands in with the weight 0."""
    weight = 1.0 if boxes else 0.0
    whole = grid.whole()
    boxes = [whole | box for box in boxes] or [whole]
    builder = Builder(grid.variables)
    sides = [side for box in boxes for side in box.items()]
    units = {side: _side(builder, grid, *side) for side in dict.fromkeys(sides)}
    inputs = np.array([units[side] for side in sides], np.int64)
    products = builder.units(PRODUCT, np.full(len(boxes), len(whole)), inputs)
    (root,) = builder.sums(products[None], Signed.of(weight))
    known = dict.fromkeys(("decomposable", "omni_compatible", "deterministic", "non_negative"), YES)
    return builder.finish(root, known)
