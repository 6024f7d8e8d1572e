"""The kernels compiled by Numba. Each makes one pass within a core's cache, where numpy makes several through memory.

Nothing is cached on disk, since a job may not write outside its outputs. Logarithms and exponentials stay with numpy,
whose vector code for them is faster.
"""

import numpy as np
import scipy.linalg  # noqa: F401  # its BLAS, which Numba calls, must be loaded before threads are limited
from numba import njit

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.circuit.dense import Dense

compiled = njit(nogil=True, error_model="numpy")
contiguous = np.ascontiguousarray


class Compiled(Device):
    def parabolas(self, columns: Array, variables: Array, table: Array) -> Array:
        out = np.empty((len(variables), columns.shape[1]), columns.dtype)
        _parabolas(columns, variables, table, out)
        return out

    def splines(self, columns: Array, variables: Array, starts: Array, table: Array) -> tuple[Array, Array, Array]:
        shape = (starts[0].size, columns.shape[1])
        results = np.empty(shape, table.dtype), np.empty(shape, table.dtype), np.empty(shape, np.uint8)
        _splines(columns, variables.repeat(starts.shape[2]), starts.reshape(len(starts), -1), table, *results)
        y, slope, piece = (result.reshape(*starts.shape[1:], -1) for result in results)
        return y, slope, piece

    def dense(self, layer: Dense, values: Array, floor: float, out: Array) -> None:
        if layer.factors[0].ndim < 4:
            return super().dense(layer, values, floor, out)
        weights = contiguous(layer.factors[0]).reshape(len(layer), layer.width, -1)
        _tucker(weights, values, contiguous(layer.left), values, contiguous(layer.right), floor, out)

    def tucker(self, weights: Array, a: Array, b: Array) -> Array:
        out = np.empty((*weights.shape[:2], a.shape[2]), a.dtype)
        _tucker(weights, *_numbered(a), *_numbered(b), 0.0, out)
        return out

    def tucker_flows(self, weights: Array, a: Array, b: Array, ratio: Array) -> tuple[Array, Array, Array]:
        results = np.empty_like(weights), np.zeros_like(a), np.zeros_like(b)
        _tucker_flows(weights, *_numbered(a), *_numbered(b), ratio, *results)
        return results


def _numbered(side: Array) -> tuple[Array, Array]:
    return side.reshape(-1, side.shape[2]), np.arange(len(side) * side.shape[1]).reshape(side.shape[:2])


@compiled
def _parabolas(columns: Array, variables: Array, table: Array, out: Array) -> None:
    for leaf in range(len(variables)):
        x, logs = columns[variables[leaf]], out[leaf]
        knot, y, slope, peak = table[0, leaf], table[1, leaf], table[2, leaf], table[3, leaf]
        for n in range(len(x)):
            z = (x[n] - knot) * slope + y
            logs[n] = peak - z * z


@compiled
def _splines(columns: Array, variables: Array, starts: Array, table: Array, g: Array, slopes: Array, at: Array) -> None:
    count, rows = g.shape
    own, found = np.empty((len(starts) + 1, 4), table.dtype), np.empty((4, rows), table.dtype)
    pieces, one = np.empty(rows, np.int32), table.dtype.type(1)
    knot, y, slope, bend = found[0], found[1], found[2], found[3]
    for leaf in range(count):
        x = columns[variables[leaf]]
        for k in range(len(own)):
            for column in range(4):
                own[k, column] = table[column, k * count + leaf]
        pieces[:] = 0
        for k in range(len(starts)):
            start = starts[k, leaf]
            for n in range(rows):
                pieces[n] += x[n] >= start
        for n in range(rows):  # the only loop that cannot run on vectors
            at[leaf, n] = piece = np.uint8(pieces[n])
            knot[n], y[n], slope[n], bend[n] = own[piece, 0], own[piece, 1], own[piece, 2], own[piece, 3]
        values, derivatives = g[leaf], slopes[leaf]
        for n in range(rows):
            t = x[n] - knot[n]
            w = one / (bend[n] * t + one)
            values[n], derivatives[n] = y[n] + slope[n] * w * t, slope[n] * w * w


@compiled
def _outer(a: Array, left: Array, b: Array, right: Array, products: Array) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            x, y, product = a[left[i]], b[right[j]], products[i * len(right) + j]
            for n in range(len(product)):
                product[n] = x[n] * y[n]


@compiled
def _tucker(weights: Array, a: Array, left: Array, b: Array, right: Array, floor: float, out: Array) -> None:
    products = np.empty((weights.shape[2], a.shape[1]), a.dtype)
    for group in range(len(weights)):
        _outer(a, left[group], b, right[group], products)
        sums = np.dot(weights[group], products, out[group]).ravel()
        for at in range(len(sums) if floor else 0):
            sums[at] += floor


@compiled
def _tucker_flows(
    weights: Array, a: Array, left: Array, b: Array, right: Array, ratio: Array, by: Array, of_a: Array, of_b: Array
) -> None:
    products = np.empty((weights.shape[2], a.shape[1]), a.dtype)
    for group in range(len(weights)):
        _outer(a, left[group], b, right[group], products)
        np.dot(ratio[group], products.T, by[group])
        np.dot(weights[group].T, ratio[group], products)
        for i in range(left.shape[1]):
            for j in range(right.shape[1]):
                x, y, back = a[left[group, i]], b[right[group, j]], products[i * right.shape[1] + j]
                to_a, to_b = of_a[group, i], of_b[group, j]
                for n in range(len(back)):
                    flow = back[n] * x[n] * y[n]
                    to_a[n] += flow
                    to_b[n] += flow
