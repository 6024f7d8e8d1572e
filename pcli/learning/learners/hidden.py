"""What hidden trees and einsum networks share: a mixture of dense replicas, whose hidden states start as clusters."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.inference.evaluation import outputs
from pcli.learning.columns.column import Column, columns_of, straightened
from pcli.learning.data.table import Table
from pcli.learning.learners.bounds import confined
from pcli.learning.learners.chow_liu import ChowLiuTree
from pcli.learning.learners.initial_splines import with_splines
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.sample import Sample
from pcli.learning.learners.schedules import TRAINING_OPTIONS, schedule_for
from pcli.learning.learners.variance_floor import with_floor
from pcli.learning.settings import Leaf, Settings
from pcli.learning.training.parts import Fitting
from pcli.learning.training.run import Stage
from pcli.leaves.real.splines import Splines
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_memory

DEFAULT_BINS = 8  # more bins follow finer shapes, and cost time on every row
ROWS_PER_STATE = 64  # of the sample that is clustered: enough for a first mean and variance
MIN_SAMPLE = 4096  # rows; clustering this many costs little beside an epoch
MAX_SAMPLE = 100_000  # rows; bounds the time of clustering
MIN_REPLICA_ROWS = 3  # a replica whose cluster has fewer starts from all the rows
REAL_LEAF_PARAMETERS = 40  # about those of a spline of the default bins, at four to a bin
PARAMETER_BYTES = 64  # an allowance for a parameter's copies, statistics and optimiser
HEAD_START = 0.02  # nats for each column that a flow gains only until training has shaped the plain leaves too
FLOW_SLOWING = 8  # of EM while Adam bends the leaves: the weights are nearly fitted by then
FLOW_HALVINGS = 3  # one fewer than usual, as that stage starts slow

Grow: TypeAlias = Callable[[Replica], int]  # builds one replica over two variables or more, and gives its root


class ColumnChoices(NamedTuple):
    """The real columns, by their positions."""

    bent: dict[int, Column]  # all of them
    straight: dict[int, Column]  # another way to take some


class Start(NamedTuple):
    """A mixture of replicas, and the rows from which they got their first parameters."""

    circuit: Circuit
    rows: Array  # (rows, variables)
    cluster: Array  # (rows,): the replica of each


class HiddenStateLearner(Learner):
    """Its real leaves are Gaussians, which EM fits in a few epochs. By default they lie behind their column's flow."""

    options = TRAINING_OPTIONS | {"structure", "units", "replicas", "leaf", "bins", "like"}
    leaves: ClassVar[tuple[Leaf, ...]] = ("flow", "spline", "gaussian", "affine")
    weight_axes: ClassVar[int]  # a node has `units` to this power of weights
    overfits_early: ClassVar[bool] = False  # as a model with about as many weights as rows does
    column_flows: Mapping[int, Splines] = MappingProxyType({})  # another model's, by variable, to share with it

    @property
    def leaf(self) -> Leaf:
        """Only a leaf with a spline of its own has bins."""
        leaf = self.settings.leaf or "flow"
        if leaf == "flow" and (self.settings.bins is not None or self.settings.first_release):
            return "spline"
        return leaf

    def mixture(
        self,
        table: Table,
        vtrees: Sequence[Vtree],
        units: int,
        grow: Grow,
        rng: np.random.Generator,
        least_rows: int = MIN_SAMPLE,
    ) -> Start:
        """The circuit to start from, by a sample of at least so many rows, if the table's first page has them.

        A flow frees the leaves from a column's own shape, but warps rows that lie along a smooth curve. So validation
        says whether the columns that can do without one should.
        """
        self._require_memory(table, len(vtrees), units)
        size = max(least_rows, min(MAX_SAMPLE, ROWS_PER_STATE * units * len(vtrees)))

        def built(columns: dict[int, Column]) -> Start:
            return _replicas(Sample.of(table, columns, size), vtrees, units, grow, deepcopy(rng))

        choices = self.column_choices(table)
        for at, spline in self.column_flows.items():
            choices.bent[at] = replace(choices.bent[at], spline=spline)
            choices.straight.pop(at, None)
        bent = built(choices.bent)
        if not choices.straight:
            return bent
        straight = built(choices.bent | choices.straight)
        gains = outputs(bent.circuit, table.valid).log - outputs(straight.circuit, table.valid).log
        return bent if gains.mean() > HEAD_START * len(choices.straight) else straight

    def column_choices(self, table: Table) -> ColumnChoices:
        columns = columns_of(table, with_flows=self.leaf == "flow")
        return ColumnChoices(columns, straightened(columns, table) if self.leaf == "flow" else {})

    def _require_memory(self, table: Table, replicas: int, units: int) -> None:
        weights = (len(table.variables) - 1) * units**self.weight_axes
        per_unit = sum(REAL_LEAF_PARAMETERS if v.is_real else len(v.states) for v in table.variables)
        require_memory(PARAMETER_BYTES * replicas * (weights + per_unit * units), "a model of this size")

    def stages(self, table: Table) -> list[Stage]:
        schedule = schedule_for(self.settings, table.rows)
        leaf = self.leaf
        if leaf in ("flow", "gaussian") or not any(variable.is_real for variable in table.variables):
            return [
                Stage(
                    "the weights and leaves",
                    replace(schedule, ends_on_a_fall=self.overfits_early and schedule.em_rate > 0),
                )
            ]
        last = Stage(f"the weights and {leaf} leaves", schedule, Fitting.ADAM)
        if leaf == "spline":
            last = replace(last, prepare=partial(with_splines, bins=self.settings.bins or DEFAULT_BINS))
        if self.settings.optimizer == "adam":
            return [last]
        first = Stage("the weights and Gaussian leaves", replace(schedule, last_epoch=schedule.last_epoch // 2))
        slower = replace(schedule, em_rate=schedule.em_rate / FLOW_SLOWING, halvings=FLOW_HALVINGS)
        return [first, replace(last, schedule=slower)]

    def rival(self, information: Array, variables: Variables) -> Learner | None:
        """A second hidden model would double the time. What a plain tree gains is cheap to find, and seldom more."""
        return ChowLiuTree(Settings(structure="chow-liu"), self.vtree).rival(information, variables)

    def finished(self, circuit: Circuit, table: Table) -> Circuit:
        if self.leaf in ("gaussian", "affine") and any(variable.is_real for variable in table.variables):
            circuit = with_floor(circuit, table)
        return confined(circuit)


def _replicas(sample: Sample, vtrees: Sequence[Vtree], units: int, grow: Grow, rng: np.random.Generator) -> Start:
    """A mixture of one replica for each vtree, each started from its own cluster of the rows."""
    cluster = sample.clusters(len(vtrees), rng)
    builder = Builder(sample.table.variables)
    roots = []
    for index, vtree in enumerate(vtrees):
        own = np.flatnonzero(cluster == index)
        if len(own) < MIN_REPLICA_ROWS:
            own = np.arange(len(cluster))
        replica = Replica(builder, sample.take(own), vtree, units, rng)
        roots.append(grow(replica) if vtree else replica.one_variable())
    sizes = np.bincount(cluster, minlength=len(vtrees)) + 1.0
    root = builder.sums(np.array([roots]), Signed.of(sizes / sizes.sum()))[0]
    return Start(builder.finish(root), sample.rows, cluster)
