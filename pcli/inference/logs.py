"""The semiring of real numbers, held as signs and log magnitudes. It gives values, integrals and marginals."""

import numpy as np

from pcli.arrays.contraction import CACHE_FLOATS, contract, sums_of_pairs
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward

UNDERFLOW = 1e-280  # terms below float64's 1e-308 are lost, and they are nothing beside a shifted sum above this


@quiet
def unit_values(graph: Graph, leaves: Signed) -> Signed:
    """Every unit's value, as (units,) or (units, rows), from finite (leaves,) or (leaves, rows) values."""
    values = Signed(graph.allocate(leaves.log), graph.allocate(leaves.negative))
    return upward(graph.layers, SignedLogs(graph.signed or bool(leaves.negative.any())), values)


class SignedLogs(Semiring[Signed]):
    """Values are (units,) or (units, rows). Unless `signed`, no sign is read."""

    def __init__(self, signed: bool) -> None:
        self.signed = signed

    def sums(self, layer: SumLayer, values: Signed) -> None:
        weights = layer.weights if values.log.ndim == 1 else layer.weights[:, None]
        logs = values.log.take(layer.inputs, axis=0)
        logs += weights.log
        negative = values.negative[layer.inputs] ^ weights.negative if self.signed else np.zeros(0, bool)
        values[layer.units] = Signed(logs, negative).sum_rows(layer.offsets)

    def products(self, layer: ProductLayer, values: Signed) -> None:
        values.log[layer.units] = layer.reduce(np.add, values.log.take(layer.inputs, axis=0), 0.0)
        if self.signed:
            minus_signs = layer.reduce(np.add, values.negative[layer.inputs].astype(np.int32), 0)
            values.negative[layer.units] = minus_signs % 2 == 1

    def dense(self, layer: DenseLayer, values: Signed) -> None:
        """Inputs and weights are divided by their largest, so that matrix products of plain numbers can sum them."""
        if values.log.ndim == 1:
            values = values[:, None]
        result = Signed(layer.own(values.log), layer.own(values.negative))
        _, log_scale = layer.groups.scaled
        for some in layer.groups.chunks(values.log.shape[1]):
            totals, shift = self._shifted_sums(layer.groups, some, values)
            if self.signed:
                result.negative[some] = totals < 0
                totals = np.abs(totals)
            tiny = totals < UNDERFLOW if totals.min() < UNDERFLOW else None
            np.log(totals, out=totals)
            totals += log_scale[some, :, None]
            np.add(totals, shift, out=result.log[some])
            if tiny is not None:
                _redo_in_logs(layer.groups.take(some), values, tiny, result[some])

    def _shifted_sums(self, groups: Dense, some: slice, values: Signed) -> tuple[Array, Array]:
        """Some groups' (groups, width, rows) sums as plain numbers, and the (groups, 1, rows) logs of their divisors."""
        left = groups.left[some]
        right = groups.right[some]
        scaled, _ = groups.scaled
        matrices = [matrix[some] for matrix in scaled]
        if groups.products == left.shape[1] == right.shape[1]:  # they pair off, so one shift serves both sides
            products, shift = _shifted(values.log[left] + values.log[right])
            if self.signed:
                products *= _signs(values.negative[left] != values.negative[right])
            return contract(matrices, products), shift
        a, shift_a = _shifted(values.log[left])
        b, shift_b = _shifted(values.log[right])
        if self.signed:
            a *= _signs(values.negative[left])
            b *= _signs(values.negative[right])
        if len(matrices) == 1:
            return sums_of_pairs(matrices[0], a, b), shift_a + shift_b
        return contract(matrices, groups.pair(np.multiply, a, b)), shift_a + shift_b


def _signs(negative: Array) -> Array:
    """1 or −1, in the same shape."""
    return 1 - 2 * negative


def _shifted(logs: Array) -> tuple[Array, Array]:
    """(groups, inputs, rows) logs as plain numbers that peak at 1, in place; and the (groups, 1, rows) shift."""
    top = logs.max(axis=1, keepdims=True)
    top = np.where(top == -np.inf, 0.0, top)
    logs -= top
    return np.exp(logs, out=logs), top


def _redo_in_logs(groups: Dense, values: Signed, tiny: Array, result: Signed) -> None:
    """Work out the `tiny` ones of the (groups, width, rows) results again, term by term.

    A term far below the maximum still counts when the maximum's weight is zero.
    """
    nonzero = np.empty_like(values.log, dtype=bool)  # only the groups' inputs are read, of all the circuit's units
    for side in (groups.left, groups.right):
        nonzero[side] = values[side].nonzero
    lost = np.nonzero(tiny & (groups.count_terms(nonzero) > 0))
    inputs = groups.product_inputs()
    step = max(1, 4 * CACHE_FLOATS // groups.products)
    for start in range(0, len(lost[0]), step):
        group, output, row = (index[start : start + step] for index in lost)
        left = values[inputs[group, :, 0], row[:, None]]
        right = values[inputs[group, :, 1], row[:, None]]
        terms = groups.weights(group, output) * left * right
        offsets = np.arange(len(group) + 1) * groups.products
        result[group, output, row] = terms.reshape(-1).sum_rows(offsets)
