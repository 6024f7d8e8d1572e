"""The descent that gives each unit's share of the output: the probability that a term drawn from it passes there.

The leaves' shares give every variable's conditional distribution, from one pass up and one down.
"""

import numpy as np

from pcli.arrays.contraction import CACHE_FLOATS, contract
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, downward
from pcli.inference.logs import UNDERFLOW


@quiet
def shares(graph: Graph, logs: Array, floor: float = 0.0) -> Array:
    """The (units, rows) shares, from the (units, rows) log values of a circuit without negative terms.

    With a `floor`, no edge hands down less, unless it is exactly 0. So a share cannot vanish unnoticed.
    """
    values = np.zeros(logs.shape)
    values[-1] = 1
    return downward(graph.layers, Shares(logs, floor), values)


@quiet
def log_shares(graph: Graph, logs: Array) -> Array:
    """The (units, rows) logarithms of `shares`. They take several times as long, and have their digits however small."""
    values = np.full(logs.shape, -np.inf)
    values[-1] = 0
    return downward(graph.layers, LogShares(logs), values)


def floored(logs: Array, floor: float) -> Array:
    """Logs of any shape as plain numbers, which are at least `floor` unless they are exactly 0."""
    if not floor:
        return np.exp(logs)
    numbers = np.maximum(logs, np.log(floor))
    np.exp(numbers, out=numbers)
    numbers *= logs > -np.inf
    return numbers


class Shares(Descent[Array]):
    """A product hands its whole share to each input, and a sum divides it as its terms divide its value."""

    plus: np.ufunc = np.add

    def __init__(self, logs: Array, floor: float = 0.0) -> None:
        """`logs` is (units, rows), from the pass up."""
        self.logs = logs
        self.floor = floor

    def to_logs(self, shares: Array) -> Array:
        """In the same shape."""
        return np.log(shares)

    def from_logs(self, logs: Array) -> Array:
        """In the same shape."""
        return floored(logs, self.floor)

    def sums(self, layer: SumLayer, values: Array) -> None:
        terms = self.logs.take(layer.inputs, axis=0)
        terms += layer.weights.log[:, None]
        terms += layer.repeat(self.log_ratios(values[layer.units], self.logs[layer.units]))
        self.add(values, layer.inputs, self.from_logs(terms))

    def products(self, layer: ProductLayer, values: Array) -> None:
        self.add(values, layer.inputs, layer.repeat(values[layer.units]))

    def dense(self, layer: DenseLayer, values: Array) -> None:
        for some in layer.groups.chunks(values.shape[1]):
            groups = layer.groups.take(some)
            scaled, log_scale = layer.groups.scaled
            log_ratios = self.log_ratios(layer.own(values)[some], layer.own(self.logs)[some])
            product_logs = groups.pair(np.add, self.logs[groups.left], self.logs[groups.right])

            # The weights are applied backwards, to ratios that are divided by their largest.
            shifted = log_ratios + log_scale[some, :, None]
            top = np.maximum(shifted.max(axis=1, keepdims=True), -1e300)  # finite, also where nothing arrives
            totals = contract([matrix[some].swapaxes(1, 2) for matrix in scaled], np.exp(shifted - top))
            passed = np.log(totals) + top
            if totals.min() < UNDERFLOW:
                _redo_in_logs(groups, log_ratios, (totals < UNDERFLOW) & (product_logs > -np.inf), passed)
            passed += product_logs
            self.add_products(values, groups, self.from_logs(passed))

    def log_ratios(self, shares: Array, logs: Array) -> Array:
        """Sums' shares over their values, all in one shape. A sum that is 0 has no share."""
        return np.where(logs > -np.inf, self.to_logs(shares) - logs, -np.inf)

    def add_products(self, values: Array, groups: Dense, amounts: Array) -> None:
        """Hand (groups, products, rows) shares to both inputs of each product."""
        for inputs, totals in zip((groups.left, groups.right), groups.unpair(amounts)):
            self.add(values, inputs.ravel(), totals)

    def add(self, values: Array, units: Array, amounts: Array) -> None:
        """Add (edges, rows) amounts to the (units, rows) values, at (edges,) units that may repeat."""
        rows = values.shape[1]
        cells = units if rows == 1 else (units[:, None] * rows + np.arange(rows)).ravel()
        self.plus.at(values.reshape(-1), cells, amounts.ravel())  # `at` is fast only on one axis


class LogShares(Shares):
    """The same with logarithms for values."""

    plus = np.logaddexp

    def to_logs(self, shares: Array) -> Array:
        return shares

    def from_logs(self, logs: Array) -> Array:
        return logs

    def add_products(self, values: Array, groups: Dense, amounts: Array) -> None:
        for inputs in groups.product_inputs().reshape(-1, 2).T:
            self.add(values, inputs, amounts)


def _redo_in_logs(groups: Dense, log_ratios: Array, tiny: Array, passed: Array) -> None:
    """Work out the `tiny` ones of the (groups, products, rows) logs again, from the (groups, width, rows) ratios.

    A ratio far below the largest still counts where the largest has the weight zero.
    """
    if not tiny.any():
        return
    patterns = [(matrix != 0).astype(float).swapaxes(1, 2) for matrix in groups.matrices]
    has_terms = contract(patterns, (log_ratios > -np.inf).astype(float)) > 0
    lost = np.nonzero(tiny & has_terms)
    backwards = Dense(groups.left, groups.right, tuple(matrix.swapaxes(1, 2) for matrix in groups.matrices))
    step = max(1, CACHE_FLOATS // groups.width)
    for start in range(0, len(lost[0]), step):
        group, product, row = (index[start : start + step] for index in lost)
        terms = backwards.weights(group, product).log + log_ratios[group, :, row]
        passed[group, product, row] = np.logaddexp.reduce(terms, axis=1)
