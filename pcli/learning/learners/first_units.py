"""The units that read a table's cells, one for each hidden state, fitted to the rows that start in that state."""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.training_gaussians import FLOAT32_WIDTH
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.learning.columns.ties import Tie
from pcli.learning.learners.sample import Sample
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves

BLUR = 0.1  # the share of a state's rows that is spread over all outcomes, as EM cannot move a weight of 0
POOLED_ROWS = 2  # imagined rows with the usual variance, so that a cluster of one row has a width
MIN_POOLED = 1e-4  # standardised; keeps that variance positive in a constant column
VALUES_PER_RANGE = 3  # distinct ones, for each Gaussian beside a column's frequent values
UNTIED = 1e-3  # scales the first weight of the term that breaks a tie, which no training row needs


def conditional(given: Array, outcome: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """P(outcome | given) from two (rows,) arrays, in a `shape` whose first axis is the given state."""
    outcomes = math.prod(shape[1:])
    counts = np.bincount(given * outcomes + outcome, minlength=math.prod(shape)).reshape(shape[0], outcomes)
    imagined = BLUR * counts.sum(axis=1, keepdims=True) + 1
    uneven = rng.uniform(0.5, 1.5, counts.shape)  # so that twin states can part
    weights = counts + uneven * imagined / outcomes
    return (weights / weights.sum(axis=1, keepdims=True)).reshape(shape)


class FirstUnits:
    def __init__(self, builder: Builder, sample: Sample, rng: np.random.Generator) -> None:
        self._builder = builder
        self._sample = sample
        self._rng = rng
        self._variables = sample.table.variables

    def of_variable(self, variable: int, states: Array, count: int) -> Array:
        """The (count,) units of a variable, from the (rows,) state of each row."""
        present = ~np.isnan(self._sample.rows[:, variable])
        cells = self._sample.rows[present, variable]
        standard = self._sample.standard[present, variable]
        states = states[present]
        if not self._variables[variable].is_real:
            shape = (count, len(self._variables[variable].states))
            probabilities = conditional(states, cells.astype(np.int64), shape, self._rng)
            return self._add(CategoricalLeaves.of(variable, Signed.of(probabilities)))
        column = self._sample.columns[variable]
        if not len(column.frequent):
            return self._add(self._gaussians(variable, standard, states, count))

        # The states share their leaves: the frequent values' cells, and Gaussians on ranges of the other values.
        leaf = column.which_frequent(cells)
        others = leaf < 0
        distinct = len(np.unique(column.domain.recorded(cells[others])))
        ranges = max(1, min(count, distinct // VALUES_PER_RANGE))
        rank = standard[others].argsort().argsort()
        own_range = rank * ranges // max(1, len(rank))
        leaf[others] = len(column.frequent) + own_range
        of_frequent = self._add(self._cells(variable, column.frequent))
        of_others = self._add(self._gaussians(variable, standard[others], own_range, ranges))
        leaves = np.r_[of_frequent, of_others]
        ones = self._builder.products(np.zeros((len(leaves), 0), np.int64))
        return self._mixtures(leaves, ones, conditional(states, leaf, (count, len(leaves)), self._rng))

    def of_tie(self, tie: Tie, states: Array, count: int) -> Array:
        """The (count,) units of tied variables: mixtures of their combinations, and of one term that allows any values."""
        first, *others = (self._indicators(*member) for member in zip(tie.variables, tie.combinations.T))
        rest = others[0] if len(others) == 1 else self._builder.products(np.stack(others, axis=1))
        combination = tie.which_combination(self._sample.table, self._sample.rows)
        complete = combination >= 0
        weights = conditional(states[complete], combination[complete], (count, len(first)), self._rng)
        weights[:, -1] *= UNTIED
        return self._mixtures(first, rest, weights / weights.sum(axis=1, keepdims=True))

    def _indicators(self, variable: int, values: Array) -> Array:
        """(values + 1,) leaves: one that allows only each of the (values,), and a last that allows all."""
        distinct, position = np.unique(values, return_inverse=True)
        if self._variables[variable].is_real:
            exact = self._add(self._cells(variable, distinct))
        else:
            is_state = distinct[:, None] == np.arange(len(self._variables[variable].states))
            exact = self._add(CategoricalLeaves.of(variable, Signed.of(is_state)))
        return np.r_[exact[position], self.of_variable(variable, np.zeros(len(self._sample.rows), np.int64), 1)]

    def _add(self, leaves: Family) -> Array:
        """Their (leaves,) numbers."""
        return self._builder.leaves(Leaves.of(leaves))

    def _mixtures(self, left: Array, right: Array, weights: Array) -> Array:
        """The (sums,) units over the products of two (terms,) arrays of units, with (sums, terms) weights."""
        return self._builder.dense(Dense(left[None], right[None], (weights[None],)))[0]

    def _cells(self, variable: int, values: Array) -> RealLeaves:
        """The uniform density on the cell of each of the (values,)."""
        return RealLeaves.intervals(variable, *self._variables[variable].domain.cells(values)).normalized()

    def _gaussians(self, variable: int, standard: Array, states: Array, count: int) -> RealLeaves:
        """One for each state, from (cells,) in standard units and their states. One without any gets a random mean."""
        sizes = np.bincount(states, minlength=count)
        mean = np.bincount(states, standard, count) / np.maximum(sizes, 1)
        mean = np.where(sizes == 0, self._rng.normal(size=count), mean)
        squares = np.bincount(states, (standard - mean[states]) ** 2, count)
        several = sizes > 1
        usual = np.median(squares[several] / sizes[several]) if several.any() else 1
        variance = (squares + POOLED_ROWS * (usual + MIN_POOLED)) / (sizes + POOLED_ROWS - 1)
        variance += (FLOAT32_WIDTH * mean) ** 2
        standardization = self._sample.standardization
        scale = standardization.scale[variable]
        std = np.maximum(scale * np.sqrt(variance), standardization.resolution[variable])
        gaussians = RealLeaves.gaussians(variable, standardization.centre[variable] + scale * mean, std)
        spline = self._sample.columns[variable].spline
        return gaussians if spline is None else gaussians.after(spline)
