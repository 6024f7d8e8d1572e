"""Plain Chow-Liu trees, as deterministic circuits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.data.dependence import information_of
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.schedules import schedule_for
from pcli.learning.learners.smoothing import Smoothing
from pcli.learning.learners.vtrees import chow_liu_vtree, marked_columns
from pcli.learning.settings import Settings
from pcli.learning.training.parts import Fitting
from pcli.learning.training.run import Stage
from pcli.leaves.variables import Variables

NO_HEAD = -1  # in place of a variable


class ChowLiuTree(Learner):
    """The tree of most information that the vtree allows, with smoothed counts from the rows that have both cells."""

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
        return _circuit(vtree, tree, cells, _conditionals(table, cells, tree))

    def stages(self, table: Table) -> list[Stage]:
        if not any(np.isnan(rows).any() for rows in table.pages()):
            return []
        return [Stage("the weights to the rows with gaps too", schedule_for(self.settings, table.rows), Fitting.FIXED)]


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


def _conditionals(table: Table, cells: Cells, tree: _Tree) -> list[Array]:
    """The (parent's cells, own cells) probabilities of every variable. No parent is a parent with one cell."""
    sizes = [*cells.sizes, 1]
    counts = [np.zeros((sizes[tree.parents[variable]], size)) for variable, size in enumerate(cells.sizes)]
    for rows in table.pages():
        for own, places in zip(counts, _places(rows, cells, tree)):
            own += np.bincount(places, minlength=own.size).reshape(own.shape)
    conditionals = []
    for variable, (own, checked) in enumerate(zip(counts, _places(table.valid, cells, tree))):
        expected = np.broadcast_to(cells.masses[variable], own.shape)
        conditionals.append(Smoothing.tuned(cells, variable, own, expected, checked).probabilities(own))
    return conditionals


def _places(rows: Array, cells: Cells, tree: _Tree) -> Iterator[Array]:
    """For each variable, where those of the (rows, variables) that have both fall in (parent's cells · own cells)."""
    codes = cells.codes(rows)
    for variable, (own, size) in enumerate(zip(codes, cells.sizes)):
        parent = tree.parents[variable]
        above = codes[parent] if parent < len(codes) else np.zeros_like(own)
        yield (above * size + own)[(above != GAP) & (own != GAP)]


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
