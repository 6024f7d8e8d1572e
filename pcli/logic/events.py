"""A formula as the circuit that is 1 where it holds, in whichever form costs the distribution beside it less."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.properties import verdict
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.logic.boxes import MAX_BOXES, sum_of_boxes
from pcli.logic.grid import Grid, NormalForm
from pcli.logic.syntax import Formula
from pcli.networks import planning
from pcli.networks.deferred import deferred, network_in, tables_in
from pcli.networks.network import Network
from pcli.networks.rules import Cells, Joined, network_of, renumbered
from pcli.operations.restructuring import plan_beside
from pcli.runtime.errors import OverLimit

FEW_BOXES = 32  # so many cost a query less than planning a compilation does
MAX_ENTRIES = 1_000_000  # in a network that is written only to learn its cost: some hundredths of a second
SOURCE = "the formula"


def indicator(
    formula: Formula, p: Circuit, observed: Mapping[int, float], to_the_float: bool = False, any_vtree: bool = False
) -> Circuit:
    """Over p's variables. Where `<` and `<=` differ by no mass, they are told apart only `to_the_float`.

    The compiler takes any formula, and follows p's vtree. A few boxes are cheaper, and suit a p that has no vtree.
    With `any_vtree` it has, whatever that costs, the form whose product with p suits all circuits that p does.
    """
    grid = Grid(formula, p.variables, observed, to_the_float)
    rule = grid.normal_form(formula)
    network = tables_in(p)
    # Then p is compiled after the condition.
    if network and (any_vtree or _is_evidence(rule) or not planning.is_small(network)):
        return deferred(_network(grid, rule), SOURCE)
    boxes = sum_of_boxes(grid, rule, FEW_BOXES)
    boxes = boxes or sum_of_boxes(grid, rule, MAX_BOXES if any_vtree else _boxes_worth_it(grid, rule, p))
    return boxes or deferred(_network(grid, rule), SOURCE)


def real_leaves(event: Circuit) -> RealLeaves:
    """The intervals that an event tells apart, without compiling it."""
    network = network_in(event)
    leaves = event.leaves if network is None else Leaves.join([Leaves.ones(()), *network.carried.values()])
    return leaves.batch(RealLeaves)


def _is_evidence(rule: NormalForm) -> bool:
    """Whether it only rules out states."""
    if isinstance(rule, Joined) and not rule.absorbing:
        return all(map(_is_evidence, rule.parts))
    return isinstance(rule, bool | Cells)


def _boxes_worth_it(grid: Grid, rule: NormalForm, p: Circuit) -> int:
    """How many are as large as the compiled formula would be."""
    if p.is_network:
        return 0
    if verdict(p, "structured_decomposable") and not p.leaves.has_joint and _entries(grid, rule) <= MAX_ENTRIES:
        with suppress(OverLimit):
            return min(MAX_BOXES, plan_beside(_network(grid, rule), p, SOURCE).edges // len(grid.cuts))
    return MAX_BOXES


def _entries(grid: Grid, rule: NormalForm) -> int:
    if isinstance(rule, bool):
        return 0
    return (
        grid.count_cells(rule.variable) if isinstance(rule, Cells) else sum(_entries(grid, part) for part in rule.parts)
    )


def _network(grid: Grid, rule: NormalForm) -> Network:
    """Over the variables that the formula names."""
    number = {variable: at for at, variable in enumerate(grid.cuts)}
    cells = {}
    for variable, cuts in grid.cuts.items():
        if grid.variables[variable].is_real:
            cells[number[variable]] = Leaves.of(
                RealLeaves.intervals(number[variable], np.array(cuts[:-1]), np.array(cuts[1:]))
            )
    variables = tuple(grid.variables[variable] for variable in number)
    return network_of(rule if isinstance(rule, bool) else renumbered(rule, number), variables, cells)
