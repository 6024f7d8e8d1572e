"""Plain Chow-Liu trees, as deterministic circuits."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.data.dependence import information_of
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import Cells
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.tree_counting import TreeCounter
from pcli.learning.learners.vtrees import chow_liu_vtree, marked_columns
from pcli.learning.settings import Settings
from pcli.learning.training.run import Stage
from pcli.leaves.variables import Variables

EM_ROUNDS = 10  # each costs a pass over the table, and the counts start near their limit
NO_HEAD = -1  # in place of a variable


class ChowLiuTree(Learner):
    """The tree of most information that the vtree allows, with smoothed counts."""

    name = "--structure chow-liu"
    options = frozenset({"structure", "deterministic", "units", "leaf", "epochs", "like"})
    leaves = ("flow",)

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure == "chow-liu"

    def start(self, table: Table) -> Circuit:
        information = _without_own_markers(table.variables, information_of(table))
        vtree = self.vtree or chow_liu_vtree(information)
        self.tell("structure: a Chow-Liu tree")
        cells = Cells.of(table.variables, table.page(0), self.settings.units or max(2, round(table.rows ** (1 / 3))))
        tree = _best_tree(vtree, information)
        counter = TreeCounter(cells, [tree.parents[variable] for variable in range(len(table.variables))])
        rounds = EM_ROUNDS if self.settings.epochs is None else min(self.settings.epochs, EM_ROUNDS)
        return _circuit(vtree, tree, cells, counter.conditionals(table, rounds))

    def stages(self, table: Table) -> list[Stage]:
        return []


def _without_own_markers(variables: Variables, information: Array) -> Array:
    """The (variables, variables) information, least between a column and its marker: no row has it with "yes"."""
    column_of = marked_columns(variables)
    markers = np.flatnonzero(column_of != np.arange(len(variables)))
    information = information.copy()
    information[markers, column_of[markers]] = information[column_of[markers], markers] = information.min() - 1
    return information


class _Tree(NamedTuple):
    """A tree over the variables, laid on a vtree."""

    parents: dict[int, int]  # the variable that each node hangs on; the number of variables stands for none
    heads: dict[int, int]  # the nodes at which a lone variable is the parent of its sibling subtree


def _best_tree(vtree: Vtree, information: Array) -> _Tree:
    """The tree with the most of the (variables, variables) information.

    For every variable above it, a node either hangs both children on that one, or puts a lone variable between.
    """
    count = len(information)
    nodes = list(enumerate(vtree, count))
    # For each node, by the variable above it: the most information that its subtree can have, and its head then.
    scores = list(np.c_[information, np.zeros(count)])
    choices = {}
    for node, (left, right) in nodes:
        options = {NO_HEAD: scores[left] + scores[right]}
        for head, rest in ((left, right), (right, left)):
            if head < count:
                options[head] = scores[head] + scores[rest][head]
        stacked = np.array(list(options.values()))
        choices[node] = np.array(list(options))[stacked.argmax(axis=0)]
        scores.append(stacked.max(axis=0))

    root = len(scores) - 1
    tree = _Tree(parents={root: count}, heads={})
    for node, children in reversed(nodes):
        above = tree.parents[node]
        head = int(choices[node][above])
        if head != NO_HEAD:
            tree.heads[node] = head
        for child in children:
            tree.parents[child] = above if head in (NO_HEAD, child) else head
    return tree


def _circuit(vtree: Vtree, tree: _Tree, cells: Cells, conditionals: list[Array]) -> Circuit:
    """Each node has one unit for each cell of the variable above it. `conditionals` are (parent's cells, own cells)."""
    count = len(cells.variables)
    builder = Builder(cells.variables)

    def sums(variable: int, below: Array | None = None) -> Array:
        """The (parent's cells,) sums over a variable's cells, each cell times its unit of the (cells,) below."""
        size = len(cells.masses[variable])
        terms = cells.leaves(builder, variable, np.arange(size), np.arange(size) + 1)
        if below is not None:
            terms = builder.products(np.c_[terms, below])
        weights = conditionals[variable]
        return builder.sums(np.tile(terms, (len(weights), 1)), Signed.of(weights))

    if not vtree:
        return builder.finish(int(sums(0)[0]))
    units: dict[int, Array] = {}
    for node, children in enumerate(vtree, count):
        head = tree.heads.get(node)
        sides = [sums(child) if child < count else units[child] for child in children if child != head]
        units[node] = builder.products(np.stack(sides, axis=1)) if head is None else sums(head, *sides)
    root = max(units)
    return builder.finish(int(units[root][0]), {"deterministic": YES})
