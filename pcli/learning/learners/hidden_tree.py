"""Hidden Chow-Liu trees, the default: each node of the vtree has a hidden variable, on which both children depend."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.columns.ties import Tie, tied_groups
from pcli.learning.data.dependence import information_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.apart import polishing, trained_apart
from pcli.learning.learners.hidden import MAX_SAMPLE, MIN_SAMPLE, HiddenStateLearner, Start
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.sizes import Mixture, Size, validated
from pcli.learning.learners.tied_vtrees import tied_nodes, tied_vtree
from pcli.learning.settings import Settings
from pcli.learning.training.column_flows import ColumnFlows
from pcli.learning.training.run import Run
from pcli.leaves.variables import listing
from pcli.runtime.notes import note, silenced

LEAST_EPOCHS = 8  # that a smaller model may take, as it goes on gaining after a larger one has begun to overfit

# Makes the units of a node that reads several variables at once, from the (rows,) states above it.
Block: TypeAlias = Callable[[Replica, int, Array], Array]


class Layout(NamedTuple):
    """A vtree, and the groups of variables that should be read together."""

    vtree: Vtree
    ties: list[list[int]]
    further: list[list[int]]


class HiddenTree(HiddenStateLearner):
    name = "--structure hclt"
    weight_axes = 2
    overfits_early = True

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure in (None, "hclt")

    def largest(self, table: Table) -> Size:
        return Size.largest(table)

    def start(self, table: Table) -> Circuit:
        return self._start(table).circuit

    def _start(self, table: Table, least_rows: int = MIN_SAMPLE) -> Start:
        size = Size(self.settings.units, 1) if self.settings.units else self.largest(table)
        size = size._replace(replicas=self.settings.replicas or size.replicas)
        self.tell(f"structure: a hidden Chow-Liu tree with {size}, all on one vtree")
        is_factorised = size.units == 1 and self.settings.leaf != "joint"  # one state asks for independent columns
        vtree, ties, further = self.layout(table, with_ties=not is_factorised)
        blocks = self._tie_blocks(table, vtree, ties) | self.further_blocks(table, vtree, further)
        rng = generator(table.seed, Purpose.STRUCTURE)
        return self.mixture(table, [vtree] * size.replicas, size.units, partial(_grow, blocks), rng, least_rows)

    def layout(self, table: Table, with_ties: bool = True) -> Layout:
        information = information_of(table)
        ties = tied_groups(table, information) if with_ties else []
        further = self.further_groups(table, information, {at for group in ties for at in group})
        vtree = tied_vtree(information, ties + further) if self.vtree is None else self.vtree
        return Layout(vtree, ties, further)

    def _tie_blocks(self, table: Table, vtree: Vtree, groups: list[list[int]]) -> dict[int, Block]:
        scopes = tied_nodes(vtree, groups)
        for group in groups:
            if any(set(group) == set(scope) for scope in scopes.values()):
                first, *others = (table.variables[at].name for at in group)
                self.tell(f"{first} determines {listing(others)}, and they are modelled together")
        return {node: partial(_tie_units, Tie.of(table, scope)) for node, scope in scopes.items()}

    def further_groups(self, table: Table, information: Array, tied: set[int]) -> list[list[int]]:
        """Other groups of variables that should be subtrees, given their (variables, variables) information."""
        return []

    def further_blocks(self, table: Table, vtree: Vtree, groups: list[list[int]]) -> dict[int, Block]:
        """What reads those groups, by node."""
        return {}

    def trained(self, table: Table, run: Run) -> Circuit:
        """What follows the first model is quick and depends only on the seed, so a run that resumes simply redoes it."""
        is_apart = self._trains_apart(table)
        model = self._trained_apart(table, run) if is_apart else super().trained(table, run)
        settings = self.settings
        if settings.epochs is not None or settings.first_release:
            return model
        mixture = Mixture([model], [1.0])
        if not settings.units and not settings.replicas:
            mixture = self.validated(model, table, run)
        is_by_em = self.leaf == "flow" and settings.optimizer != "adam"
        is_short = len(table.sizes) == 1 and not is_apart  # a longer table can spare the rows
        if is_by_em and table.held_out and is_short:
            run.judged = mixture.circuit()
            note(f"fitting the {table.held_out:,} held-out rows too")
            models = [self.finished(run.with_held_out_rows(model, table), table) for model in mixture.models]
            mixture = mixture._replace(models=models)
        return mixture.circuit()

    def _trains_apart(self, table: Table) -> bool:
        """Only where neither the size nor the training was asked for."""
        is_default = self.settings.given().keys() <= {"structure", "leaf", "like"} and self.leaf == "flow"
        return is_default and self.largest(table).is_slow_together(table)

    def _trained_apart(self, table: Table, run: Run) -> Circuit:
        """Each replica learns its own cluster of the rows, and then all are polished."""

        def start(table: Table) -> Circuit:
            return trained_apart(self._start(table, MAX_SAMPLE), table, run)

        return self.finished(run.train(table, start, [polishing(table)]), table)

    def validated(self, model: Circuit, table: Table, run: Run) -> Mixture:
        """What validation makes of the largest model and of smaller ones."""
        return validated(model, self.largest(table), table, partial(self.fit_smaller, model, table, run))

    def fit_smaller(self, model: Circuit, table: Table, run: Run, size: Size) -> Circuit:
        """Behind the model's flows, and trained as that was: apart, or in about as many epochs."""
        epochs = max(run.progress.epoch, LEAST_EPOCHS)
        settings = replace(self.settings, units=size.units, replicas=size.replicas, epochs=epochs)
        learner = type(self)(settings, self.vtree)
        learner.column_flows = ColumnFlows.of(model.leaves).splines
        with silenced():
            if self._trains_apart(table):
                return learner._trained_apart(table, run.aside())
            return learner.trained(table, run.aside())


def _tie_units(tie: Tie, replica: Replica, node: int, states: Array) -> Array:
    """The (width,) units of a tie's node, from the (rows,) states above it."""
    return replica.first_units.of_tie(tie, states, replica.width(node))


def _grow(blocks: dict[int, Block], replica: Replica) -> int:
    """`blocks` are by their nodes. The highest node of a block reads its variables together, and has no hidden variable."""
    features = replica.features
    hidden = [(node, children) for node, children in replica.nodes if node not in blocks]
    # For each node, the rows' states of its own hidden variable and of its parent's.
    states = {replica.root: replica.clusters(features[replica.root])}
    above = {replica.root: replica.no_state}
    for node, (left, right) in reversed(hidden):
        for child, sibling in ((left, right), (right, left)):
            above[child] = states[node]
            if child >= len(replica.variables) and child not in blocks:
                # A hidden state carries what its variables say about the others, so it sees its sibling's too.
                states[child] = replica.clusters(features[child], features[sibling])
    units = {}
    for node in sorted(above):
        if node in blocks:
            units[node] = blocks[node](replica, node, above[node])
        elif node < len(replica.variables):
            units[node] = replica.leaves(node, above[node])
    for node, (left, right) in hidden:
        weights = replica.conditional(above[node], states[node], (replica.width(node), replica.units))
        units[node] = replica.group(units[left], units[right], weights)
    return int(units[replica.root][0])
