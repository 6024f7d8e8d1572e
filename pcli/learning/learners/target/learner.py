"""The learner for a target. It has no epochs: see the package's modules for its steps, in the order of `start`."""

import difflib
import math
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.learning.columns.column import columns_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.learner import Learner
from pcli.learning.learners.sample import Sample
from pcli.learning.learners.target.assembly import Outcomes, assembled
from pcli.learning.learners.target.coding import Coding, normalized
from pcli.learning.learners.target.mixture import Mixture
from pcli.learning.learners.target.spread import FLOOR, Errors, Spread
from pcli.learning.learners.target.students import Lesson, Students
from pcli.learning.learners.target.teacher import FOLDS, LogLoss, SquaredLoss, Teacher, boosted
from pcli.learning.learners.target.trees import LEAF
from pcli.learning.settings import Settings
from pcli.learning.training.run import Stage
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput

MAX_ANSWERS = 200_000  # rows that the teacher learns from; bounds its time
MAX_SCORES = 4_000_000  # rows times the target's states, real or made; likewise, and bounds memory
MAX_SAMPLE = 50_000  # rows that the mixture is fitted to, which is plenty for its few components
COMPONENTS_PER_ROOT_ROW = 0.2  # more give better samples, but each needs trees of its own
MAX_COMPONENTS = 32
MADE_PER_ROW = 30  # which gives the students about two leaves for each real row
MAX_MADE = 600_000  # gives about 40,000 leaves, which bounds the time of every query
CALIBRATING_ROWS = 10_000  # these measure a coverage to 0.3%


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
        target = _position(table.variables, self.settings.target)
        rng = generator(table.seed, Purpose.STRUCTURE)
        task = _Task.of(table, target)
        coding = task.coding
        teacher = boosted(task.loss(), coding, task.features, task.codes, task.answers(), task.fold, rng)
        rows = int(np.count_nonzero(task.fold < FOLDS))
        self.tell(f"boosted {len(teacher.rounds)} rounds on {rows:,} rows with a value of {self.settings.target}")

        sample = Sample.of(table, columns_of(table, with_flows=True), MAX_SAMPLE)
        codes = coding.codes(sample.rows)
        components = min(MAX_COMPONENTS, math.ceil(COMPONENTS_PER_ROOT_ROW * math.sqrt(table.rows)))
        mixture = Mixture.fitted(coding, codes, sample.clusters(components, rng), rng)
        made = min(MADE_PER_ROW * table.rows, MAX_MADE, MAX_SCORES // len(teacher.first_scores))
        lesson = Lesson(codes, mixture.shares(codes, task.features), made)
        students = Students.taught(teacher, mixture, coding, lesson, rng)
        leaves = np.flatnonzero(students.forest.variable == LEAF)
        self.tell(f"structure: {len(mixture.weights)} components, whose trees copy that with {len(leaves):,} leaves")

        if table.variables[target].is_real:
            outcomes = _real_outcomes(task, teacher, mixture, students, rng)
        else:
            distributions = normalized(students.predictions[:, leaves].T + FLOOR * coding.masses[target])
            outcomes = Outcomes(target, distributions, np.arange(len(leaves)))
        return assembled(coding, mixture, students, outcomes)


@dataclass(frozen=True, eq=False)
class _Task:
    """The rows that have a target."""

    coding: Coding
    target: int
    features: Array  # (features,) variables
    codes: Array  # (variables, rows)
    values: Array  # (rows,) of the target, as recorded
    fold: Array  # (rows,), with FOLDS for the validation rows, which come last

    @staticmethod
    def of(table: Table, target: int) -> "_Task":
        variables = table.variables
        own = variables[target]
        training = _answered(table, target)
        valid = table.valid[:0] if table.validates_on_training else table.valid[~np.isnan(table.valid[:, target])]
        rows = np.r_[training, valid]
        values = own.domain.recorded(rows[:, target])
        if not len(training):
            raise BadInput(f"the target {own.name} is empty in every training row, so there is nothing to learn from.")
        if values.min() == values.max():
            raise BadInput(f"the target {own.name} is constant, so there is nothing to predict.")
        coding = Coding.of(variables, table.page(0))
        # A column and its gap marker would give each other away.
        features = [
            at
            for at, variable in enumerate(variables)
            if at != target and variable.marks != own.name and variable.name != own.marks
        ]
        fold = np.r_[np.arange(len(training)) % FOLDS, np.full(len(valid), FOLDS)]
        return _Task(coding, target, np.array(features, np.int64), coding.codes(rows), values, fold)

    def loss(self) -> SquaredLoss | LogLoss:
        return SquaredLoss() if self.target in self.coding.cuts else LogLoss()

    def answers(self) -> Array:
        """(outputs, rows), as the loss takes them."""
        if self.target in self.coding.cuts:
            return (self.values[None] - self.values.mean()) / self.values.std()
        return (self.codes[self.target] == np.arange(self.coding.sizes[self.target])[:, None]).astype(float)

    def in_units(self, predictions: Array) -> Array:
        """The (rows,) values of a real target, from (1, rows) predictions."""
        return self.values.mean() + self.values.std() * predictions[0]


def _position(variables: Variables, name: str) -> int:
    names = [variable.name for variable in variables]
    if name in names:
        return names.index(name)
    hints = [f" Did you mean {near}?" for near in difflib.get_close_matches(name, names, n=1)]
    raise BadInput(f"the target {name} is not among the columns that are learned.{''.join(hints)}")


def _answered(table: Table, target: int) -> Array:
    """The first (rows, variables) training rows that have a target. Pages are shuffled, so they are a fair sample."""
    states = len(table.variables[target].states or ())
    wanted = min(MAX_ANSWERS, MAX_SCORES // min(max(states, 1), 256))
    parts = []
    for rows in table.pages():
        parts.append(rows[~np.isnan(rows[:, target])][:wanted])
        wanted -= len(parts[-1])
        if not wanted:
            break
    return np.concatenate(parts)


def _real_outcomes(
    task: _Task, teacher: Teacher, mixture: Mixture, students: Students, rng: np.random.Generator
) -> Outcomes:
    """A distribution around each leaf's mean."""
    unseen = task.in_units(teacher.predictions(task.codes, task.fold % FOLDS))
    errors = Errors(task.values, unseen, mixture.shares(task.codes, task.features))
    means = task.in_units(students.predictions)  # (nodes,)
    leaves = np.flatnonzero(students.forest.variable == LEAF)
    spread = Spread(task.coding, task.target, errors, means[leaves], rng)

    # The students have learned these rows through the teacher. So each row's votes are moved by as much as the
    # teacher's prediction moves when the row is left out.
    codes = np.ascontiguousarray(task.codes[:, :CALIBRATING_ROWS])
    rows = codes.shape[1]
    seen = np.mean([task.in_units(teacher.predictions(codes, np.full(rows, fold))) for fold in range(FOLDS)], axis=0)
    votes = students.votes(codes, errors.shares[:rows])
    moved = means[votes.leaf] + (unseen[:rows] - seen)[votes.row]
    distributions = spread.calibrated(votes, students.component[votes.leaf], moved)
    _, levels, cells = distributions.shape
    of_leaf = students.component[leaves] * levels + spread.level_of(means[leaves])
    return Outcomes(task.target, distributions.reshape(-1, cells), of_leaf)
