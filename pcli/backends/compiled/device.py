"""The inner loops compiled by Numba. Each makes one pass within a core's cache, where numpy makes several through memory."""

from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  # its BLAS, which Numba calls, must be loaded before threads are limited

from pcli.arrays.ragged import Array
from pcli.backends.compiled.evaluation import Player
from pcli.backends.compiled.jit import kernel
from pcli.backends.compiled.paths import Tracer
from pcli.backends.devices import Device
from pcli.backends.plan import Fused, Plan, Trace, Wiring


class _Side(NamedTuple):
    """The left or the right inputs of dense groups."""

    values: Array  # (units, rows)
    units: Array  # (groups, inputs)

    @staticmethod
    def gathered(values: Array) -> "_Side":
        """From (groups, inputs, rows)."""
        groups, inputs, rows = values.shape
        return _Side(values.reshape(-1, rows), np.arange(groups * inputs).reshape(groups, inputs))


class Compiled(Device):
    name = "numba"
    fuses = True

    def fused(self, plan: Plan) -> Fused:
        return Player(plan)

    def tracer(self, wiring: Wiring) -> Trace:
        return Tracer(wiring)

    def splines(self, columns: Array, variables: Array, starts: Array, table: Array) -> tuple[Array, Array, Array]:
        shape = (starts[0].size, columns.shape[1])
        out = (np.empty(shape, table.dtype), np.empty(shape, table.dtype), np.empty(shape, np.uint8))
        _splines(columns, variables.repeat(starts.shape[2]), starts.reshape(len(starts), -1), table, out)
        y, slope, piece = (result.reshape(*starts.shape[1:], -1) for result in out)
        return y, slope, piece

    def tucker(self, weights: Array, a: Array, b: Array) -> Array:
        out = np.empty((*weights.shape[:2], a.shape[2]), a.dtype)
        _tucker(weights, _Side.gathered(a), _Side.gathered(b), 0.0, out)
        return out

    def tucker_shares(self, weights: Array, a: Array, b: Array, ratio: Array) -> tuple[Array, Array, Array]:
        out = (np.empty_like(weights), np.zeros_like(a), np.zeros_like(b))
        _tucker_shares(weights, _Side.gathered(a), _Side.gathered(b), ratio, out)
        return out


@kernel
def _splines(columns: Array, variables: Array, starts: Array, table: Array, out: tuple[Array, Array, Array]) -> None:
    """`variables` is (leaves,), `starts` is (pieces − 1, leaves), and the results are (leaves, rows)."""
    all_values, all_slopes, all_pieces = out
    leaves, rows = all_values.shape
    one = table.dtype.type(1)
    own = np.empty((len(starts) + 1, 4), table.dtype)  # one leaf's part of the table
    pieces = np.empty(rows, np.int32)
    knot = np.empty(rows, table.dtype)
    y = np.empty(rows, table.dtype)
    slope = np.empty(rows, table.dtype)
    bend = np.empty(rows, table.dtype)
    for leaf in range(leaves):
        x = columns[variables[leaf]]
        for k in range(len(own)):
            for column in range(4):
                own[k, column] = table[column, k * leaves + leaf]
        pieces[:] = 0
        for k in range(len(starts)):
            start = starts[k, leaf]
            for row in range(rows):
                pieces[row] += x[row] >= start
        for row in range(rows):  # the only loop that cannot run on vectors
            piece = np.uint8(pieces[row])
            all_pieces[leaf, row] = piece
            knot[row] = own[piece, 0]
            y[row] = own[piece, 1]
            slope[row] = own[piece, 2]
            bend[row] = own[piece, 3]
        values = all_values[leaf]
        slopes = all_slopes[leaf]
        for row in range(rows):
            t = x[row] - knot[row]
            shrink = one / (bend[row] * t + one)
            values[row] = y[row] + slope[row] * shrink * t
            slopes[row] = slope[row] * shrink * shrink


@kernel
def _outer(left: _Side, right: _Side, group: int, products: Array) -> None:
    """One group's products, into (I·J, rows)."""
    right_size = right.units.shape[1]
    for i in range(left.units.shape[1]):
        x = left.values[left.units[group, i]]
        for j in range(right_size):
            y = right.values[right.units[group, j]]
            product = products[i * right_size + j]
            for row in range(len(product)):
                product[row] = x[row] * y[row]


@kernel
def _tucker(weights: Array, left: _Side, right: _Side, floor: float, out: Array) -> None:
    """From (groups, O, I·J) weights into (groups, O, rows)."""
    products = np.empty((weights.shape[2], out.shape[2]), out.dtype)
    for group in range(len(weights)):
        _outer(left, right, group, products)
        sums = np.dot(weights[group], products, out[group]).ravel()
        if floor:
            for at in range(len(sums)):
                sums[at] += floor


@kernel
def _tucker_shares(weights: Array, left: _Side, right: _Side, ratio: Array, out: tuple[Array, Array, Array]) -> None:
    """The shapes are those of `Device.tucker_shares`."""
    gradient, of_left, of_right = out
    right_size = right.units.shape[1]
    products = np.empty((weights.shape[2], ratio.shape[2]), left.values.dtype)
    for group in range(len(weights)):
        _outer(left, right, group, products)
        np.dot(ratio[group], products.T, gradient[group])
        by_products = np.dot(weights[group].T, ratio[group], products)
        for i in range(left.units.shape[1]):
            x = left.values[left.units[group, i]]
            to_left = of_left[group, i]
            for j in range(right_size):
                y = right.values[right.units[group, j]]
                to_right = of_right[group, j]
                by_product = by_products[i * right_size + j]
                for row in range(len(by_product)):
                    share = by_product[row] * x[row] * y[row]
                    to_left[row] += share
                    to_right[row] += share
