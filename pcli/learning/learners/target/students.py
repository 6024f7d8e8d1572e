"""The students: for each component of the mixture, a few trees that copy the teacher where that component lives.

They learn from made rows, which the teacher labels. So they see far more rows than the table has, and no noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding, normalized
from pcli.learning.learners.target.mixture import Mixture
from pcli.learning.learners.target.task import FOLDS
from pcli.learning.learners.target.teacher import Teacher
from pcli.learning.learners.target.trees import Columns, Examples, Forest, Limits, grown, totals

TREES = FOLDS  # of a component; each copies one of the teacher's models
REDRAWN = 0.3  # the share of a made row's cells that come from the component's histograms, and not from a real row
MAX_VARIABLES = 32  # that are split: those that matter most to the teacher. Time grows with them
DEPTH = 20  # only a bound, which keeps the circuit's layers few
LEAST_ROWS = 6  # made ones in a leaf
LEAST_GAIN = 1.0  # of a split, in one row's loss. So leaves go where the teacher is sharp, and a noisy target gets few
REFINEMENTS = 12  # more gain next to nothing on held-out rows
LEAST_SHARE = 1e-3  # of a component in a row, for its trees to be worth asking


class Lesson(NamedTuple):
    """The real rows from which others are made."""

    codes: Array  # (variables, rows)
    shares: Array  # (rows, components), given the features
    losses: Array  # (components,) the teacher's on unseen rows, beside which a student's error is to be small
    made: int  # how many rows to make


class Votes(NamedTuple):
    """The leaves that rows reach, as three (votes,) arrays."""

    row: Array
    leaf: Array
    weight: Array  # those of a row add up to about 1


@dataclass(frozen=True, eq=False)
class Students:
    """Tree t belongs to component t // TREES."""

    forest: Forest
    component: Array  # (nodes,)
    predictions: Array  # (outputs, nodes): at a leaf, the teacher's mean

    @staticmethod
    def taught(
        teacher: Teacher, mixture: Mixture, coding: Coding, lesson: Lesson, rng: np.random.Generator
    ) -> Students:
        counts = np.ceil(lesson.made * mixture.weights / TREES).astype(np.int64)  # for each tree of a component
        roots = len(counts) * TREES
        root = np.arange(roots).repeat(counts.repeat(TREES))
        made = np.hstack([_made(mixture, at, lesson, TREES * count, rng) for at, count in enumerate(counts)])
        made = np.ascontiguousarray(made)
        labels = teacher.predictions(_with_marked_gaps(made, coding), root % FOLDS)

        importances = teacher.importances()
        variables = np.argsort(-importances, kind="stable")[: min(MAX_VARIABLES, np.count_nonzero(importances))]
        limits = Limits(DEPTH, LEAST_ROWS, LEAST_GAIN, variables, len(variables))
        # Squared distances between the roots of probabilities are close to divergences.
        responses = labels if len(labels) == 1 else np.sqrt(2 * labels)
        responses = responses / np.sqrt(lesson.losses[root // TREES])
        row = np.arange(len(root))
        forest = grown(Examples(made, row, root, responses, np.ones(len(row))), roots, Columns.of(coding), limits, rng)
        first_root = root - root % TREES
        leaves = np.stack([forest.leaves_of(made, row, first_root + tree) for tree in range(TREES)])
        return Students(forest, forest.roots() // TREES, _refined(leaves, labels, len(forest)))

    def votes(self, codes: Array, shares: Array) -> Votes:
        """For (variables, rows) codes and their (rows, components) shares. A gap just takes one side of a split."""
        row, component = np.nonzero(shares > LEAST_SHARE)
        weight = shares[row, component].repeat(TREES) / TREES
        root = (TREES * component[:, None] + np.arange(TREES)).ravel()
        row = row.repeat(TREES)
        return Votes(row, self.forest.leaves_of(codes, row, root), weight)


def _refined(leaves: Array, labels: Array, nodes: int) -> Array:
    """(outputs, nodes) predictions, from the (trees, rows) leaves that made rows reach and their (outputs, rows) labels.

    A leaf starts at its rows' mean, and then moves to make up for the other trees' errors.
    """
    sizes = np.maximum(np.bincount(leaves.ravel(), minlength=nodes), 1)

    def means(values: Array) -> Array:
        return sum(totals(own, values, nodes) for own in leaves) / sizes

    predictions = means(labels)
    for _ in range(REFINEMENTS):
        together = sum(predictions.take(own, axis=1) for own in leaves) / TREES
        if len(labels) == 1:
            predictions += means(labels - together)
        else:  # a step of EM, which keeps them probabilities
            predictions *= means(labels / together)
    return predictions


def _made(mixture: Mixture, component: int, lesson: Lesson, count: int, rng: np.random.Generator) -> Array:
    """(variables, count) codes without gaps: real rows, by their shares in a component, with some cells redrawn."""
    chances = normalized(lesson.shares[:, component] + np.finfo(float).tiny)
    made = lesson.codes.take(rng.choice(len(chances), count, p=chances), axis=1)
    for own, histograms in zip(made, mixture.histograms):
        size = histograms.shape[1]
        redrawn = np.flatnonzero((own == size) | (rng.random(count) < REDRAWN))
        own[redrawn] = rng.choice(size, len(redrawn), p=histograms[component])
    return made


def _with_marked_gaps(codes: Array, coding: Coding) -> Array:
    """(variables, rows) codes as a table would have them: with a gap wherever a marker says that there is one."""
    names = [variable.name for variable in coding.variables]
    marked = codes.copy()
    for at, variable in enumerate(coding.variables):
        if variable.marks in names and "yes" in variable.states:
            column = names.index(variable.marks)
            marked[column, codes[at] == coding.of_cell[at][variable.states.index("yes")]] = coding.sizes[column]
    return marked
