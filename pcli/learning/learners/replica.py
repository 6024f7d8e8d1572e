"""The first parameters of one dense tree, from clusters of a sample of the rows."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.circuit.vtree import Vtree
from pcli.learning.learners.clustering import k_means, principal
from pcli.learning.learners.first_units import FirstUnits, conditional
from pcli.learning.learners.sample import FEATURES, Sample

TIE_NOISE = 0.01  # parts equal rows, and is small beside the features' spread of about 1


class Replica:
    """Makes the leaves and groups of one vtree, with `units` states at each node."""

    def __init__(self, builder: Builder, sample: Sample, vtree: Vtree, units: int, rng: np.random.Generator) -> None:
        self.builder = builder
        self.sample = sample
        self.units = units
        self.rng = rng
        self.first_units = FirstUnits(builder, sample, rng)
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
        return conditional(given, outcome, shape, self.rng)

    def leaves(self, variable: int, states: Array) -> Array:
        """The (units,) units of a variable, each fitted to the rows that have its state among the (rows,)."""
        return self.first_units.of_variable(variable, states, self.units)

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
