"""Plain Chow-Liu trees, as deterministic circuits."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.data.dependence import information_of
from pcli.learning.data.table import Table
from pcli.learning.learners.best_tree import Tree, best_tree, without_own_markers
from pcli.learning.learners.cells import Cells, label_leaves
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.tree_counting import TreeCounter
from pcli.learning.learners.vtrees import chow_liu_vtree
from pcli.learning.settings import Settings
from pcli.learning.training.run import Stage
from pcli.leaves.variables import Variables

EM_ROUNDS = 10  # each costs a pass over the table, and the counts start near their limit


class ChowLiuTree(Learner):
    """The tree of most information that the vtree allows, with smoothed counts."""

    name = "--structure chow-liu"
    options = frozenset({"structure", "deterministic", "units", "leaf", "epochs", "like"})
    leaves = ("flow",)

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure == "chow-liu"

    def start(self, table: Table) -> Circuit:
        information = without_own_markers(table.variables, information_of(table))
        vtree = self.vtree or chow_liu_vtree(information)
        self.tell("structure: a Chow-Liu tree")
        cells = Cells.of(table.variables, table.page(0), self.settings.units or max(2, round(table.rows ** (1 / 3))))
        tree = best_tree(vtree, information)
        counter = TreeCounter(cells, [tree.parents[variable] for variable in range(len(table.variables))])
        self._tell_of_classes(cells, tree)
        rounds = EM_ROUNDS if self.settings.epochs is None else min(self.settings.epochs, EM_ROUNDS)
        return _circuit(vtree, tree, cells, counter.conditionals(table, rounds))

    def stages(self, table: Table) -> list[Stage]:
        return []

    def rival(self, information: Array, variables: Variables) -> Learner | None:
        if not self.loses_information(information, variables, chow_liu_vtree(information)):
            return None
        return ChowLiuTree(replace(self.settings, like=None))

    def _tell_of_classes(self, cells: Cells, tree: Tree) -> None:
        for head in sorted(filter(cells.has_many_labels, tree.heads.values())):
            variable = cells.variables[head]
            self.tell(
                f"{variable.name} has {len(variable.states):,} labels: the columns that depend on it tell the "
                f"{cells.classes(head).max():,} commonest apart, and take the others as one"
            )


def _circuit(vtree: Vtree, tree: Tree, cells: Cells, conditionals: list[Array]) -> Circuit:
    """Each node has a unit for each class of the variable above it. `conditionals` are (parent's classes, own cells)."""
    count = len(cells.variables)
    builder = Builder(cells.variables)

    def sums(variable: int, below: Array | None = None) -> Array:
        """The (parent's classes,) sums over a variable's cells, each times its unit of the (classes,) below."""
        if cells.has_many_labels(variable):
            return _of_many_labels(builder, cells, variable, conditionals[variable], below)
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


def _of_many_labels(builder: Builder, cells: Cells, variable: int, weights: Array, below: Array | None) -> Array:
    """`sums`, from (parent's classes, labels) weights. The labels that have one unit below them share a leaf."""
    if below is None:
        leaves, _ = label_leaves(builder, variable, weights)
        return leaves
    classes = cells.classes(variable)
    is_rare = classes == classes.max()
    common = np.flatnonzero(~is_rare)
    indicators = cells.leaves(builder, variable, common, common + 1)
    of_common = builder.products(np.c_[indicators, below[classes[common]]])
    leaves, rare_weights = label_leaves(builder, variable, weights * is_rare)
    of_rare = builder.products(np.c_[leaves, np.full(len(leaves), below[-1])])
    terms = np.c_[np.tile(of_common, (len(weights), 1)), of_rare]
    return builder.sums(terms, Signed.of(np.c_[weights[:, common], rare_weights]))
