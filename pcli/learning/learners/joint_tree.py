"""Hidden trees in which groups of real columns share full-covariance leaves. With one group, that is a plain mixture."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.columns.column import Column
from pcli.learning.columns.joint import bent_spline, joint_groups, smooth_variables, unbent_spline, widest_scope
from pcli.learning.columns.splines import NO_VALUES
from pcli.learning.data.table import Table
from pcli.learning.learners.clustering import sums_by
from pcli.learning.learners.hidden import ColumnChoices
from pcli.learning.learners.hidden_tree import Block, HiddenTree
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.sizes import Mixture, Size, stacked
from pcli.learning.learners.tied_vtrees import tied_nodes
from pcli.learning.settings import Leaf, Settings
from pcli.learning.training.joint_inputs import shrunk
from pcli.learning.training.run import Run
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.splines import Splines
from pcli.leaves.variables import listing

FIRST_FREEDOM = 12.0  # of the Student-t base; EM moves it
ROWS_PER_LEAF_AND_VARIABLE = 5  # in the largest model: about the fewest that show a leaf's own shape
LEAVES_PER_ROOT_ROW = 1.25  # the bound where there are few variables
MAX_LEAVES = 256  # on one group; bounds the time that a row takes


class JointTree(HiddenTree):
    name = "--leaf joint"
    options = HiddenTree.options - {"bins", "optimizer", "learning_rate"}
    leaves = ("joint",)

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.leaf == "joint" and HiddenTree.is_asked_for(settings)

    @property
    def leaf(self) -> Leaf:
        """That of the columns that stay by themselves."""
        return "flow"

    def largest(self, table: Table) -> Size:
        size = super().largest(table)
        scope = min(len(smooth_variables(table)), widest_scope(table))
        if scope < 2:
            return size
        supported = min(LEAVES_PER_ROOT_ROW * math.sqrt(table.rows), table.rows / (ROWS_PER_LEAF_AND_VARIABLE * scope))
        leaves = min(supported, MAX_LEAVES, size.units * size.replicas)
        replicas = math.ceil(leaves / size.units)
        return Size(max(2, round(leaves / replicas)), replicas)

    def column_choices(self, table: Table) -> ColumnChoices:
        choices = super().column_choices(table)
        smooth = smooth_variables(table)
        for at in smooth if len(smooth) > 1 else []:
            cells = table.page(0)[:, at]
            cells = cells[~np.isnan(cells)]
            domain = table.variables[at].domain
            choices.bent[at] = Column(domain, NO_VALUES, bent_spline(cells, domain))
            choices.straight[at] = Column(domain, NO_VALUES, unbent_spline(cells, domain))
        return choices

    def further_groups(self, table: Table, information: Array, tied: set[int]) -> list[list[int]]:
        smooth = [at for at in smooth_variables(table) if at not in tied]
        if self.vtree is not None:  # its subtrees are the only groups to be had
            return [smooth]
        return joint_groups(smooth, information, widest_scope(table))

    def further_blocks(self, table: Table, vtree: Vtree, groups: list[list[int]]) -> dict[int, Block]:
        scopes = tied_nodes(vtree, groups, widest_scope(table))
        widest = [scope for scope in scopes.values() if not any(set(scope) < set(other) for other in scopes.values())]
        for scope in widest:
            self.tell(f"joint leaves over {listing(table.variables[at].name for at in sorted(scope))}")
        if not scopes:
            self.tell("no joint leaves: they need two real columns without frequent values, side by side in the vtree")
        return {node: partial(_joint_units, sorted(scope)) for node, scope in scopes.items()}

    def validated(self, model: Circuit, table: Table, run: Run) -> Mixture:
        """Models from other starts err in different places, so a mixture of them beats the best one."""
        on_one_vtree = JointTree(self.settings, self.layout(table).vtree)  # another seed might choose another

        def fit(size: Size, start: int) -> Circuit:
            return on_one_vtree.fit_smaller(model, replace(table, seed=table.seed + start), run, size)

        return stacked(model, self.largest(table), table, fit)


def _joint_units(scope: list[int], replica: Replica, node: int, states: Array) -> Array:
    """The units of a node, from the (rows,) states above it. The root has no state above, and mixes leaves of its own."""
    if node != replica.root:
        return _leaves(scope, replica, states)
    states = replica.clusters(replica.features[node])
    weights = replica.conditional(replica.no_state, states, (1, replica.units))
    return replica.builder.sums(_leaves(scope, replica, states)[None], Signed.of(weights))


def _leaves(scope: list[int], replica: Replica, states: Array) -> Array:
    """The (units,) leaves, each fitted to the rows that have its state among the (rows,). Gaps start at the centre."""
    count = replica.units
    points = np.nan_to_num(replica.sample.standard[:, scope])
    sizes = np.bincount(states, minlength=count)
    mean = sums_by(states, points, count) / np.maximum(sizes, 1)[:, None]
    offsets = points - mean[states]
    squares = np.stack([offsets[states == state].T @ offsets[states == state] for state in range(count)])
    if len(points) <= count + len(scope):  # the clusters leave too few rows to measure a spread by
        squares += np.eye(len(scope))
    splines = [replica.sample.columns[at].spline for at in scope]
    joined = Splines.join([spline for spline in splines if spline is not None])
    leaves = JointLeaves.densities(np.array(scope), mean, shrunk(squares, sizes), FIRST_FREEDOM, joined)
    return replica.builder.leaves(Leaves.of(leaves))
