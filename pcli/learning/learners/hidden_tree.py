"""Hidden Chow-Liu trees, the default: each node of the vtree has a hidden variable, on which both children depend."""

from dataclasses import replace
from functools import partial

from pcli.circuit.circuit import Circuit
from pcli.learning.columns.ties import Tie, tied_groups
from pcli.learning.data.dependence import information_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.hidden import HiddenStateLearner
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.sizes import Choice, Size, validated
from pcli.learning.learners.tied_vtrees import tied_nodes, tied_vtree
from pcli.learning.settings import Settings
from pcli.learning.training.column_flows import ColumnFlows
from pcli.learning.training.run import Run
from pcli.leaves.variables import listing
from pcli.runtime.notes import silenced


class HiddenTree(HiddenStateLearner):
    name = "--structure hclt"
    weight_axes = 2

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure in (None, "hclt")

    def start(self, table: Table) -> Circuit:
        size = Size(self.settings.units, 1) if self.settings.units else Size.largest(table)
        size = size._replace(replicas=self.settings.replicas or size.replicas)
        self.tell(f"structure: a hidden Chow-Liu tree with {size}, all on one vtree")
        information = information_of(table)
        groups = tied_groups(table, information) if size.units > 1 else []  # one state asks for independent columns
        vtree = self.vtree or tied_vtree(information, groups)
        ties = {node: Tie.of(table, variables) for node, variables in tied_nodes(vtree, groups).items()}
        for group in groups:
            if any(set(group) == set(tie.variables) for tie in ties.values()):
                first, *others = (table.variables[at].name for at in group)
                self.tell(f"{first} determines {listing(others)}, and they are modelled together")
        rng = generator(table.seed, Purpose.STRUCTURE)
        return self.mixture(table, [vtree] * size.replicas, size.units, partial(_grow, ties), rng)

    def fit(self, table: Table, run: Run | None = None) -> Circuit:
        """What follows the first model is quick and depends only on the seed, so a run that resumes simply redoes it."""
        run = run or Run()
        model = super().fit(table, run)
        settings = self.settings
        if settings.epochs is not None or settings.first_release:
            return model
        choice = Choice(model)
        if not settings.units and not settings.replicas:
            choice = validated(model, Size.largest(table), table, partial(self._fit_smaller, model, table, run))
        is_by_em = self.leaf == "flow" and settings.optimizer != "adam"
        if is_by_em and table.held_out and len(table.sizes) == 1:  # a longer table can spare the rows
            run.judged = choice.mixed()
            choice = choice._replace(model=self.finished(run.with_held_out_rows(choice.model, table), table))
        return choice.mixed()

    def _fit_smaller(self, model: Circuit, table: Table, run: Run, size: Size) -> Circuit:
        """Behind the model's flows, and in at most as many epochs as that has taken."""
        settings = replace(self.settings, units=size.units, replicas=size.replicas, epochs=run.progress.epoch)
        learner = HiddenTree(settings, self.vtree)
        learner.column_flows = ColumnFlows.of(model.leaves).splines
        with silenced():
            return learner.fit(table, run.aside())


def _grow(ties: dict[int, Tie], replica: Replica) -> int:
    """`ties` are by their nodes. The highest node of a tie reads its variables together, and has no hidden variable."""
    features = replica.features
    hidden = [(node, children) for node, children in replica.nodes if node not in ties]
    # For each node, the rows' states of its own hidden variable and of its parent's.
    states = {replica.root: replica.clusters(features[replica.root])}
    above = {replica.root: replica.no_state}
    for node, (left, right) in reversed(hidden):
        for child, sibling in ((left, right), (right, left)):
            above[child] = states[node]
            if child >= len(replica.variables) and child not in ties:
                # A hidden state carries what its variables say about the others, so it sees its sibling's too.
                states[child] = replica.clusters(features[child], features[sibling])
    units = {}
    for node in sorted(above):
        if node in ties:
            units[node] = replica.first_units.of_tie(ties[node], above[node], replica.width(node))
        elif node < len(replica.variables):
            units[node] = replica.leaves(node, above[node])
    for node, (left, right) in hidden:
        weights = replica.conditional(above[node], states[node], (replica.width(node), replica.units))
        units[node] = replica.group(units[left], units[right], weights)
    return int(units[replica.root][0])
