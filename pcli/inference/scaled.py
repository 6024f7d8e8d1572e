"""A shortcut for complete rows: the circuit is scaled so that plain numbers can hold every unit.

That takes one exponential for each leaf and one logarithm for each row, where `SignedLogs` takes both at every unit.
"""

from __future__ import annotations

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends import loops
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward
from pcli.inference.normal_form import convex
from pcli.leaves.leaves import LeafReader

FLOOR = 1e-140  # numbers near underflow are a hundred times slower to multiply; two of these multiply to far above it
TRUSTED = 1e-115  # at FLOOR for each of up to 1e9 edges, an output above this keeps its 16 digits
STATES_OF_A_REAL = 20  # a rough guess at how far below its peak a real leaf lies at a typical row: 3 nats


class ScaledNumbers(Semiring[Array]):
    """For a decomposable circuit without signs, at complete rows. Values are (units, rows).

    Leaves are scaled to at most 1 and sums are made convex. Then no unit exceeds 1 and no sum magnifies an error, so
    the output is off by at most `FLOOR` for each edge. An output far above that has all its digits.
    """

    def __init__(self, circuit: Circuit, block_rows: int) -> None:
        self.block_rows = block_rows
        bounds = circuit.leaves.log_bounds()
        self.graph, self.log_scale = convex(circuit.graph, bounds)
        self.weights = self.graph.weights.values()[:, None]
        self.reader = LeafReader(circuit.leaves.scaled(np.where(bounds > -np.inf, -bounds, 0.0)))

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        """A row is typically a few nats below the peak in each variable, so very wide circuits always underflow."""
        states = (STATES_OF_A_REAL if variable.is_real else len(variable.states) for variable in circuit.variables)
        narrow = sum(map(math.log, states)) < -math.log(TRUSTED)
        one_factor = all(len(groups.factors) == 1 for groups in circuit.graph.dense.values())
        return narrow and one_factor and not np.isnan(circuit.leaves.log_bounds()).any()

    @quiet
    def log_values(self, rows: Array) -> Array:
        """The (rows,) outputs at (rows, variables), with nan for a row that came near underflow."""
        values = np.empty((len(self.graph), len(rows)))
        for units, logs, _ in self.reader.pieces(rows):
            logs.clip(math.log(FLOOR), np.inf, out=logs)
            if isinstance(units, slice):
                np.exp(logs, out=values[units])
            else:
                values[units] = np.exp(logs, out=logs)
        output = upward(self.graph.layers, self, values)[-1]
        return np.where(output > TRUSTED, np.log(output) + self.log_scale, np.nan)

    def sums(self, layer: SumLayer, values: Array) -> None:
        terms = values.take(layer.inputs, axis=0)
        terms *= self.weights[layer.edges]
        np.add(layer.reduce(np.add, terms, 0), FLOOR, out=values[layer.units])

    def products(self, layer: ProductLayer, values: Array) -> None:
        factors = values.take(layer.inputs, axis=0)
        np.add(layer.reduce(np.multiply, factors, 1), FLOOR, out=values[layer.units])

    def dense(self, layer: DenseLayer, values: Array) -> None:
        groups = layer.groups
        (weights,) = groups.factors
        loops.dense(weights, (groups.left, groups.right), values, FLOOR, layer.own(values))
