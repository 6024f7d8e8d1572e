"""The teacher: gradient-boosted trees (Friedman 2001), one model for each fold of the rows. It is no circuit."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding, normalized
from pcli.learning.learners.target.contrasts import Contrasts
from pcli.learning.learners.target.trees import LEAF, TINY, Examples, Forest, Limits, grown, totals

FOLDS = 4  # each row is judged by a model that has not seen it, and the models' mean is better than any one
DEPTH = 6  # the usual one
RATE = 0.1  # the usual one
MAX_ROUNDS = 300  # bounds the time. Held-out rows are meant to stop it sooner
PATIENCE = 12  # rounds without a gain
LEAST_GAIN = 1e-4  # of the held-out loss, as a share
ROW_SHARE = 0.6  # that one round looks at, which is quicker and overfits less
VARIABLE_SHARE = 0.6  # that one level tries, likewise
MAX_TRIED = 48  # variables; bounds the time on a wide table
CHUNK = 16_384  # rows whose nodes and codes stay in the cache


class Loss(ABC):
    """Scores and predictions are (outputs, …), and so are the answers that they are held against."""

    least_weight: float  # of a leaf, in the loss's curvature
    penalty: float  # imagined curvature in a leaf, without a gradient

    @abstractmethod
    def first_scores(self, answers: Array) -> Array:
        """The best (outputs,) constants for (outputs, rows) answers."""

    @abstractmethod
    def predictions(self, scores: Array) -> Array: ...

    @abstractmethod
    def curvatures(self, predictions: Array) -> Array: ...

    @abstractmethod
    def mean(self, predictions: Array, answers: Array) -> float: ...


class SquaredLoss(Loss):
    """The one output is a standardised value."""

    least_weight = 5.0
    penalty = 2.0

    def first_scores(self, answers: Array) -> Array:
        return answers.mean(axis=1)

    def predictions(self, scores: Array) -> Array:
        return scores

    def curvatures(self, predictions: Array) -> Array:
        return np.ones_like(predictions)

    def mean(self, predictions: Array, answers: Array) -> float:
        return float(np.mean((predictions - answers) ** 2))


class LogLoss(Loss):
    """The outputs are the probabilities of the codes."""

    least_weight = 0.5
    penalty = 1.0

    def first_scores(self, answers: Array) -> Array:
        return np.log(answers.sum(axis=1) + 0.5)  # Jeffreys' prior

    def predictions(self, scores: Array) -> Array:
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def curvatures(self, predictions: Array) -> Array:
        outputs = len(predictions)
        return predictions * (1 - predictions) * outputs / (outputs - 1)  # Friedman's, as all outputs move at once

    def mean(self, predictions: Array, answers: Array) -> float:
        return float(-np.log((predictions * answers).sum(axis=0)).mean())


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


def boosted(
    loss: Loss, coding: Coding, features: Array, codes: Array, answers: Array, fold: Array, rng: np.random.Generator
) -> Teacher:
    """From (variables, rows) codes, of which it splits the (features,), and (outputs, rows) answers.

    `fold` is (rows,). A row of the fold FOLDS only validates.
    """
    contrasts = Contrasts.of(coding, features, codes)
    codes = contrasts.added_to(codes)
    features = np.r_[features, contrasts.numbers]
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
        held_out_loss = loss.mean(loss.predictions(scores.take(unseen, axis=1)), unseen_answers)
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
