"""What the teacher minimises. With either loss, the gradient is the prediction less the answer."""

from abc import ABC, abstractmethod

import numpy as np

from pcli.arrays.ragged import Array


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
    def of_rows(self, predictions: Array, answers: Array) -> Array:
        """The (rows,) losses."""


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

    def of_rows(self, predictions: Array, answers: Array) -> Array:
        return (predictions[0] - answers[0]) ** 2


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

    def of_rows(self, predictions: Array, answers: Array) -> Array:
        return -np.log((predictions * answers).sum(axis=0))
