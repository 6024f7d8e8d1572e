"""The first parameters of one dense tree, from clusters of a sample of the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.circuit.vtree import Vtree
from pcli.learning.data.dependence import MAX_GRADES, grades
from pcli.learning.data.standardization import FARTHEST
from pcli.learning.data.table import Table
from pcli.learning.learners.clustering import k_means, principal
from pcli.learning.training.inputs import FLOAT32_WIDTH
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves

FEATURES = 24  # the dimensions in which a node's rows are clustered; more keep more detail, and take longer
TIE_NOISE = 0.01  # parts equal rows, and is small beside the features' spread of about 1
BLUR = 0.1  # the share of a state's rows that is spread over all outcomes, as EM cannot move a weight of 0
POOLED_ROWS = 2  # imagined rows with the usual variance, so that a cluster of one row has a width
MIN_POOLED = 1e-4  # standardised; keeps that variance positive in a constant column


@dataclass(frozen=True, eq=False)
class Sample:
    """Some training rows of a table, and their coordinates for clustering."""

    table: Table
    rows: Array  # (rows, variables)
    features: list[Array]  # (rows, dimensions) for each variable

    @staticmethod
    def of(table: Table, size: int) -> Sample:
        """A gap sits at the centre, which only shapes the clusters that training starts from."""
        rows = table.sample(size)
        standard = np.nan_to_num(table.standardization.apply(rows))
        graded = grades(table.variables, rows, MAX_GRADES)
        features = []
        for at, variable in enumerate(table.variables):
            if variable.is_real:
                feature = 2 * np.arcsinh(standard[:, at, None] / 2)  # linear near the centre, and tames outliers
            else:
                feature = graded[:, at, None] == np.arange(min(len(variable.states), MAX_GRADES))
            features.append(feature.astype(np.float32))
        return Sample(table, rows, features)

    def take(self, rows: Array) -> Sample:
        """The rows at some (rows,) positions."""
        return Sample(self.table, self.rows[rows], [feature[rows] for feature in self.features])

    def clusters(self, count: int, rng: np.random.Generator) -> Array:
        """The (rows,) cluster of each row, by all its cells."""
        if count == 1:
            return np.zeros(len(self.rows), np.int64)
        return k_means(principal(np.hstack(self.features), FEATURES), count, rng)


class Replica:
    """Makes the leaves and groups of one vtree, with `units` states at each node."""

    def __init__(self, builder: Builder, sample: Sample, vtree: Vtree, units: int, rng: np.random.Generator) -> None:
        self.builder = builder
        self.sample = sample
        self.units = units
        self.rng = rng
        self.variables = sample.table.variables
        self.nodes = list(enumerate(vtree, len(self.variables)))  # the inner ones, each with its children
        self.root = len(self.variables) + len(vtree) - 1
        self.no_state = np.zeros(len(sample.rows), np.int64)  # (rows,) the one state above the root
        self.features = list(sample.features)  # (rows, dimensions) for each node
        for left, right in vtree:
            both = np.hstack([self.features[left], self.features[right]])
            self.features.append(principal(both, FEATURES) if both.shape[1] > 2 * FEATURES else both)

    def width(self, node: int) -> int:
        """How many sums a node has."""
        return 1 if node == self.root else self.units

    def clusters(self, *features: Array) -> Array:
        """A (rows,) state for each row, from (rows, dimensions) features."""
        points = np.hstack(features)
        noise = TIE_NOISE * self.rng.standard_normal(points.shape, np.float32)
        return k_means(points + noise, self.units, self.rng)

    def conditional(self, given: Array, outcome: Array, shape: tuple[int, ...]) -> Array:
        """P(outcome | given) from two (rows,) arrays, in a `shape` whose first axis is the given state."""
        outcomes = math.prod(shape[1:])
        counts = np.bincount(given * outcomes + outcome, minlength=math.prod(shape)).reshape(shape[0], outcomes)
        imagined = BLUR * counts.sum(axis=1, keepdims=True) + 1
        uneven = self.rng.uniform(0.5, 1.5, counts.shape)  # so that twin states can part
        weights = counts + uneven * imagined / outcomes
        return (weights / weights.sum(axis=1, keepdims=True)).reshape(shape)

    def leaves(self, variable: int, states: Array) -> Array:
        """The (units,) leaves of a variable, each fitted to the rows that have its state among the (rows,)."""
        column = self.sample.rows[:, variable]
        present = ~np.isnan(column)
        family: Family
        if self.variables[variable].is_real:
            family = self._gaussians(variable, column[present], states[present])
        else:
            shape = (self.units, len(self.variables[variable].states))
            probabilities = self.conditional(states[present], column[present].astype(np.int64), shape)
            family = CategoricalLeaves.of(variable, Signed.of(probabilities))
        return self.builder.leaves(Leaves.of(family))

    def _gaussians(self, variable: int, values: Array, states: Array) -> RealLeaves:
        """One for each state, from (cells,) values and their states. A state without any gets a random mean."""
        standardization = self.sample.table.standardization
        centre = standardization.centre[variable]
        scale = standardization.scale[variable]
        standard = ((values - centre) / scale).clip(-FARTHEST, FARTHEST)
        sizes = np.bincount(states, minlength=self.units)
        mean = np.bincount(states, standard, self.units) / np.maximum(sizes, 1)
        mean = np.where(sizes == 0, self.rng.normal(size=self.units), mean)
        squares = np.bincount(states, (standard - mean[states]) ** 2, self.units)
        several = sizes > 1
        usual = np.median(squares[several] / sizes[several]) if several.any() else 1
        variance = (squares + POOLED_ROWS * (usual + MIN_POOLED)) / (sizes + POOLED_ROWS - 1)
        variance += (FLOAT32_WIDTH * mean) ** 2
        std = np.maximum(scale * np.sqrt(variance), standardization.resolution[variable])
        return RealLeaves.gaussians(variable, centre + scale * mean, std)

    def group(self, left: Array, right: Array, weights: Array) -> Array:
        """The (sums,) units over two (units,) children, with weights of shape (sums, units) or (sums, units, units)."""
        if self.units == 1:  # a plain product, which matches any vtree
            return self.builder.products(np.c_[left, right])
        return self.builder.dense(Dense(left[None], right[None], (weights[None],)))[0]

    def one_variable(self) -> int:
        """The root of a replica whose vtree has no inner node: a mixture of leaves."""
        states = self.clusters(self.features[0])
        weights = Signed.of(self.conditional(self.no_state, states, (1, self.units)))
        return int(self.builder.sums(self.leaves(0, states)[None], weights)[0])
