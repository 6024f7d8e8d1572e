"""The grid that a formula cuts its variables into, and the formula in terms of that grid's cells."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from operator import and_, or_
from typing import TypeAlias

import numpy as np

from pcli.arrays.signed import Signed
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables
from pcli.logic import recorded
from pcli.logic.syntax import Among, Below, Compound, Count, Equal, Formula
from pcli.networks.rules import Cells, Counted, Joined, Rule

# A variable's cells are its states, or the intervals between the formula's bounds on it.
Box: TypeAlias = dict[int, int]  # for some variables, a set of their cells as the bits of a number
Cuts: TypeAlias = dict[int, list[float]]  # for each variable in the formula, its bounds from −∞ to ∞


NormalForm: TypeAlias = bool | Rule


class Grid:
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
            if isinstance(part, Compound | Count):
                stack += part.parts
            elif part.variable not in self.observed:
                bounds.setdefault(part.variable, {-math.inf, math.inf})
                if not isinstance(part, Among):
                    bounds[part.variable].update(self._interval(part))
        return {variable: sorted(bounds[variable]) for variable in sorted(bounds)}

    def _interval(self, part: Below | Equal) -> tuple[float, float]:
        """The [start, stop) on which a comparison holds."""
        domain = self.variables[part.variable].domain
        if isinstance(part, Equal):
            cell = recorded.cell(domain, part.value)
            assert cell is not None  # the parsers let no other value through
            return cell
        stop = recorded.threshold(domain, part.bound, part.inclusive)
        if stop is None:
            stop = math.nextafter(part.bound, math.inf) if part.inclusive and self.to_the_float else part.bound
        return -math.inf, stop

    def _holds_as_observed(self, part: Below | Equal) -> bool:
        value = self.observed[part.variable]
        if isinstance(part, Equal):
            return value == part.value
        if recorded.cell(self.variables[part.variable].domain, value):
            _, stop = self._interval(part)
            return value < stop
        return value <= part.bound if part.inclusive else value < part.bound

    def count_cells(self, variable: int) -> int:
        if self.variables[variable].is_real:
            return len(self.cuts[variable]) - 1
        return len(self.variables[variable].states)

    def whole(self) -> Box:
        """The box of every cell."""
        return {variable: (1 << self.count_cells(variable)) - 1 for variable in self.cuts}

    def pieces(self, variable: int, mask: int) -> list[int]:
        """Some cells in as few sets as have a leaf each. An interval has no gaps, so only states can lie apart."""
        if not self.variables[variable].is_real:
            return [mask]
        runs = []
        while mask:
            lowest_bit = mask & -mask
            runs.append(mask & ~(mask + lowest_bit))  # the carry clears the lowest run of ones
            mask -= runs[-1]
        return runs

    def leaf(self, variable: int, mask: int) -> Leaves:
        """The indicator of some cells. Those of a real variable must adjoin."""
        if not self.variables[variable].is_real:
            bits = [(mask >> state) & 1 for state in range(self.count_cells(variable))]
            return Leaves.of(CategoricalLeaves.of(variable, Signed.of([bits])))
        lowest_bit = mask & -mask
        low = self.cuts[variable][lowest_bit.bit_length() - 1]
        high = self.cuts[variable][mask.bit_length()]
        return Leaves.of(RealLeaves.intervals(variable, np.array([low]), np.array([high])))

    def normal_form(self, formula: Formula, negated: bool = False) -> NormalForm:
        """The formula or its negation, in terms of cells and with the observed values put in."""
        if isinstance(formula, Compound):
            if formula.operator == "not":
                return self.normal_form(formula.parts[0], not negated)
            is_or = (formula.operator == "or") != negated  # De Morgan's laws
            return joined(is_or, [self.normal_form(part, negated) for part in formula.parts])
        if isinstance(formula, Count):
            holds = [(count in formula.allowed) != negated for count in range(len(formula.parts) + 1)]
            return counted(holds, [self.normal_form(part) for part in formula.parts])
        if isinstance(formula, Among):
            mask = sum(1 << state for state in formula.states)
        elif formula.variable in self.observed:
            return self._holds_as_observed(formula) != negated
        else:
            first, past_last = (bisect_left(self.cuts[formula.variable], end) for end in self._interval(formula))
            mask = (1 << past_last) - (1 << first)
        return Cells(formula.variable, ~mask if negated else mask)


def joined(absorbing: bool, parts: list[NormalForm]) -> NormalForm:
    """The "or" or the "and" of some parts, without the constants among them, and with each variable's cells as one."""
    if any(part is absorbing for part in parts):
        return absorbing
    unite = or_ if absorbing else and_
    rest: list[Rule] = []
    places: dict[int, int] = {}  # of each variable's cells, in `rest`
    masks: dict[int, int] = {}
    for part in parts:
        if isinstance(part, Joined | Counted):
            rest.append(part)
        elif isinstance(part, Cells) and part.variable in places:
            masks[part.variable] = unite(masks[part.variable], part.mask)
        elif isinstance(part, Cells):
            places[part.variable] = len(rest)
            masks[part.variable] = part.mask
            rest.append(part)
    for variable, place in places.items():
        rest[place] = Cells(variable, masks[variable])
    if not rest:
        return not absorbing
    return rest[0] if len(rest) == 1 else Joined(absorbing, tuple(rest))


def counted(holds: Sequence[bool], parts: list[NormalForm]) -> NormalForm:
    """What is true when so many parts are as `holds` says, without the constants among them."""
    rest = tuple(part for part in parts if not isinstance(part, bool))
    true = sum(part is True for part in parts)
    holds = tuple(holds[true : true + len(rest) + 1])
    return holds[0] if len(set(holds)) == 1 else Counted(holds, rest)
