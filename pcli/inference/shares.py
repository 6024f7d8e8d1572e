"""The descent that gives each unit's share of the output: the probability that a term drawn from it passes there.

The leaves' shares give every variable's conditional distribution, from one pass up and one down.
"""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.contraction import contract
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, downward

LOST_SHARE = 1e-9  # far above the rounding of shares that add up to at most 1, and below what any result shows


@quiet
def shares(graph: Graph, logs: Array) -> Array:
    """The (units, rows) shares, from the (units, rows) log values of a circuit without negative terms."""
    values = np.zeros_like(logs)
    values[-1] = 1
    return downward(graph.layers, Shares(logs), values)


class Shares(Descent[Array]):
    """A product hands its whole share to each input, and a sum divides it as its terms divide its value."""

    def __init__(self, logs: Array) -> None:
        """`logs` is (units, rows), from the pass up."""
        self.logs = logs

    def sums(self, layer: SumLayer, values: Array) -> None:
        arriving = layer.repeat(values[layer.units])
        terms = self.logs[layer.inputs] + layer.weights.log[:, None]
        fractions = np.exp(terms - layer.repeat(self.logs[layer.units]))
        _add_rows(values, layer.inputs, np.where(arriving > 0, arriving * fractions, 0.0))

    def products(self, layer: ProductLayer, values: Array) -> None:
        _add_rows(values, layer.inputs, layer.repeat(values[layer.units]))

    def dense(self, layer: DenseLayer, values: Array) -> None:
        rows = values.shape[1]
        for some in layer.groups.chunks(rows):
            groups = layer.groups.take(some)
            of_products = self._of_products(groups, layer.own(values)[some], layer.own(self.logs)[some])
            for inputs, amounts in zip((groups.left, groups.right), groups.unpair(of_products)):
                _add_rows(values, inputs.ravel(), amounts.reshape(-1, rows))

    def _of_products(self, groups: Dense, arriving: Array, sum_logs: Array) -> Array:
        """The (groups, products, rows) shares, from the sums' (groups, width, rows) shares and log values."""
        product_logs = groups.pair(np.add, self.logs[groups.left], self.logs[groups.right])
        log_ratios = np.where(arriving > 0, np.log(arriving) - sum_logs, -np.inf)
        top = np.maximum(log_ratios.max(axis=1, keepdims=True), -1e300)  # finite, also where nothing arrives
        transposed = [np.abs(matrix).swapaxes(1, 2) for matrix in groups.matrices]
        passed = np.exp(np.log(contract(transposed, np.exp(log_ratios - top))) + top + product_logs)

        # What arrives is passed on, so a loss shows where the shift has pushed a term out of range.
        conserved = np.abs(passed.sum(axis=1) - arriving.sum(axis=1)) < LOST_SHARE
        for group, row in zip(*np.nonzero(~conserved)):
            weights = groups.weights(np.full(groups.width, group), np.arange(groups.width))
            terms = weights.log + log_ratios[group, :, row, None] + product_logs[group, :, row]
            passed[group, :, row] = np.exp(terms).sum(axis=0)
        return passed


def _add_rows(into: Array, units: Array, amounts: Array) -> None:
    """Add (edges, rows) amounts to a (units, rows) array, at (edges,) units that may repeat."""
    order = np.argsort(units, kind="stable")
    targets, counts = np.unique(units, return_counts=True)
    into[targets] += ragged.reduce(np.add, amounts[order], ragged.offsets_of(counts), 0.0)
