"""The learner for a target. It has no epochs, and `start` lists its steps."""

import math
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.learning.columns.column import columns_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.sample import Sample
from pcli.learning.learners.target.assembly import Outcomes, assembled
from pcli.learning.learners.target.coding import normalized
from pcli.learning.learners.target.mixture import Mixture
from pcli.learning.learners.target.spread import FLOOR, Errors, Spread, Trial
from pcli.learning.learners.target.students import Lesson, Students
from pcli.learning.learners.target.task import FOLDS, Task, most_rows
from pcli.learning.learners.target.teacher import Teacher, boosted
from pcli.learning.learners.target.trees import TINY
from pcli.learning.settings import Settings
from pcli.learning.training.run import Stage

MAX_SAMPLE = 50_000  # rows that the mixture is fitted to, which is plenty for its few components
COMPONENTS_PER_ROOT_ROW = 0.3  # more give better samples, but each needs trees of its own
MAX_COMPONENTS = 48
FOCUS = 0.3  # the power of a column's importance by which it counts in the first clusters, which then save splits
MADE_PER_ROW = 40  # rows that the students learn from; twice as many gain about 1%
MAX_MADE = 400_000  # allows about 50,000 leaves, which bounds the time of every query
TRIAL_ROWS = 2_000  # on which intervals are calibrated; each counts with a whole distribution, so few suffice


class TargetLearner(Learner):
    name = "--target"
    options = frozenset({"target"})
    leaves = ()

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.target is not None

    def stages(self, table: Table) -> list[Stage]:
        return []

    def start(self, table: Table) -> Circuit:
        assert self.settings.target is not None
        task = Task.of(table, self.settings.target)
        rng = generator(table.seed, Purpose.STRUCTURE)
        teacher = boosted(task, rng)
        rows = np.count_nonzero(task.fold < FOLDS)
        self.tell(f"boosted {len(teacher.rounds)} rounds on {rows:,} rows with a value of {self.settings.target}")

        sample = Sample.of(table, columns_of(table, with_flows=True), MAX_SAMPLE)
        codes = task.coding.codes(sample.rows)
        mixture = Mixture.fitted(task.coding, codes, _clusters(sample, task, teacher, rng), rng)
        shares = mixture.shares(task.codes, task.features)
        unseen = teacher.predictions(task.codes, task.fold % FOLDS)
        lesson = Lesson(
            codes=codes,
            shares=mixture.shares(codes, task.features),
            losses=_local(task.loss.of_rows(unseen, task.answers()), shares),
            made=min(MADE_PER_ROW * table.rows, MAX_MADE, most_rows(table.variables, task.target)),
        )
        students = Students.taught(teacher, mixture, task.coding, lesson, rng)
        leaves = students.forest.leaves()
        self.tell(f"structure: {len(mixture.weights)} components, whose trees copy that with {len(leaves):,} leaves")

        if task.is_real:
            outcomes = _real_outcomes(task, teacher, students, Errors(task.values, task.in_units(unseen), shares), rng)
        else:
            distributions = normalized(students.predictions[:, leaves].T + FLOOR * task.coding.masses[task.target])
            outcomes = Outcomes(task.target, distributions, np.arange(len(leaves)))
        return assembled(task.coding, mixture, students, outcomes)


def _clusters(sample: Sample, task: Task, teacher: Teacher, rng: np.random.Generator) -> Array:
    """The (rows,) components that the mixture starts from."""
    importances = teacher.importances() + TINY
    importances[task.target] = importances.max()
    scales = (importances / importances.max()) ** FOCUS
    focused = replace(sample, features=[scale * own for scale, own in zip(scales.tolist(), sample.features)])
    count = min(MAX_COMPONENTS, math.ceil(COMPONENTS_PER_ROOT_ROW * math.sqrt(sample.table.rows)))
    return focused.clusters(count, rng)


def _local(losses: Array, shares: Array) -> Array:
    """(components,) losses, from (rows,) ones and (rows, components) shares.

    Each is the geometric mean of the component's own and of the whole table's: the first suits its intervals, and the
    second the overall error.
    """
    overall = losses.mean() + TINY
    own = (losses @ shares + overall) / (shares.sum(axis=0) + 1)  # with one imagined row
    return np.sqrt(own * overall)


def _real_outcomes(
    task: Task, teacher: Teacher, students: Students, errors: Errors, rng: np.random.Generator
) -> Outcomes:
    """A distribution around each leaf's mean."""
    means = task.in_units(students.predictions)  # (nodes,)
    leaves = students.forest.leaves()
    spread = Spread(task.coding, task.target, errors, means[leaves], rng)

    # A table that is too small to hold rows out has only its training rows to try.
    held_out = np.flatnonzero(task.fold == FOLDS)
    rows = (held_out if len(held_out) else np.arange(len(task.fold)))[:TRIAL_ROWS]
    codes = task.codes.take(rows, axis=1)
    taught = np.stack([task.in_units(teacher.predictions(codes, np.full(len(rows), fold))) for fold in range(FOLDS)])
    misses = taught - task.values[rows]  # (folds, rows)
    error_ratio = np.abs(misses.mean(axis=0)).mean() / (np.abs(misses).mean() or 1) if len(held_out) else 1.0
    votes = students.votes(codes, errors.shares[rows])
    trial = Trial(votes, students.component[votes.leaf], means[votes.leaf], taught.mean(axis=0), error_ratio)
    distributions = spread.calibrated(trial)
    _, levels, cells = distributions.shape
    of_leaf = students.component[leaves] * levels + spread.level_of(means[leaves])
    return Outcomes(task.target, distributions.reshape(-1, cells), of_leaf)
