"""The teacher: gradient-boosted trees, one model for each fold of the rows. It is no circuit."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import normalized
from pcli.learning.learners.target.contrasts import Contrasts
from pcli.learning.learners.target.losses import Loss
from pcli.learning.learners.target.task import FOLDS, Task
from pcli.learning.learners.target.trees import LEAF, TINY, Examples, Forest, Limits, grown, totals

DEPTH = 6  # the usual one
RATE = 0.1  # the usual one
MAX_ROUNDS = 300  # bounds the time. Held-out rows are meant to stop it sooner
PATIENCE = 12  # rounds without a gain
LEAST_GAIN = 1e-4  # of the held-out loss, as a share
ROW_SHARE = 0.6  # that one round looks at, which is quicker and overfits less
VARIABLE_SHARE = 0.6  # that one level tries, likewise
MAX_TRIED = 48  # variables; bounds the time on a wide table
CHUNK = 16_384  # rows whose nodes and codes stay in the cache


@dataclass(frozen=True, eq=False)
class Teacher:
    loss: Loss
    contrasts: Contrasts
    first_scores: Array  # (outputs,)
    rounds: list[tuple[Forest, Array]]  # a tree for each fold, and the (outputs, nodes) steps at their leaves

    def predictions(self, codes: Array, fold: Array) -> Array:
        """(outputs, rows) at (variables, rows) codes, each by the model that has not seen its (rows,) fold."""
        scores = np.tile(self.first_scores[:, None], len(fold))
        for start in range(0, len(fold), CHUNK):
            some = slice(start, start + CHUNK)
            own = self.contrasts.added_to(codes[:, some])
            row = np.arange(own.shape[1])
            for forest, steps in self.rounds:
                scores[:, some] += steps.take(forest.leaves_of(own, row, fold[some]), axis=1)
        return self.loss.predictions(scores)

    def importances(self) -> Array:
        """The (variables,) gains of all splits on each."""
        gains = np.zeros(len(self.contrasts.columns.sizes))
        for forest, _ in self.rounds:
            splits = forest.variable != LEAF
            gains += np.bincount(forest.variable[splits], forest.gain[splits], len(gains))
        return self.contrasts.credited(gains)


def boosted(task: Task, rng: np.random.Generator) -> Teacher:
    """The models grow side by side, until they no longer gain on the rows that they have not seen."""
    loss = task.loss
    fold = task.fold
    answers = task.answers()
    contrasts = Contrasts.of(task.coding, task.features, task.codes)
    codes = contrasts.added_to(task.codes)
    features = np.r_[task.features, contrasts.numbers]
    tried = min(MAX_TRIED, math.ceil(VARIABLE_SHARE * len(features)))
    limits = Limits(DEPTH, loss.least_weight, 0.0, features, tried)
    row = np.tile(np.arange(len(fold)), FOLDS)  # each model has a copy of each row
    model = np.arange(FOLDS).repeat(len(fold))
    is_unseen = (fold[row] == model) | (fold[row] == FOLDS)
    unseen = np.flatnonzero(is_unseen)
    seen = np.flatnonzero(~is_unseen)
    first_scores = loss.first_scores(answers[:, fold < FOLDS])
    scores = np.tile(first_scores[:, None], len(row))
    unseen_answers = answers[:, row[unseen]]

    rounds: list[tuple[Forest, Array]] = []
    best_loss = math.inf
    best_count = 0
    while True:
        held_out_loss = loss.of_rows(loss.predictions(scores.take(unseen, axis=1)), unseen_answers).mean()
        if held_out_loss < best_loss * (1 - LEAST_GAIN):
            best_loss = held_out_loss
            best_count = len(rounds)
        if len(rounds) >= min(MAX_ROUNDS, best_count + PATIENCE):
            return Teacher(loss, contrasts, first_scores, rounds[:best_count])
        chosen = seen[rng.random(len(seen)) < ROW_SHARE]
        predictions = loss.predictions(scores.take(chosen, axis=1))
        errors = answers.take(row[chosen], axis=1) - predictions
        curvatures = loss.curvatures(predictions)
        # One output shapes the trees, and all take a step. That finds more than splits that must suit them all.
        output = rng.choice(len(errors), p=normalized(curvatures.sum(axis=1) + TINY))
        examples = Examples(codes, row[chosen], model[chosen], errors[output, None], curvatures[output])
        forest = grown(examples, FOLDS, contrasts.columns, limits, rng)
        leaf = forest.leaves_of(codes, row, model)
        own = leaf[chosen]
        steps = RATE * totals(own, errors, len(forest)) / (totals(own, curvatures, len(forest)) + loss.penalty)
        scores += steps.take(leaf, axis=1)
        rounds.append((forest, steps))
