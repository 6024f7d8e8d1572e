"""Dense layers: stacks of weight tensors that run as batched matrix products."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet

CACHE_FLOATS, DEVICE_FLOATS = 1 << 18, 1 << 25
UNDERFLOW = 1e-280  # a shifted result this small may have lost terms


@dataclass(frozen=True, eq=False)
class Dense:
    """Groups of sums, each over products of one `left` and one `right` unit.

    A factor of shape (groups, O, I, J) gives out[o] = Σ W[o, i, j]·left[i]·right[j], as in an einsum network.
    One of shape (groups, O, I) gives Σ W[o, i]·left[i]·right[i], as in a hidden tree. Several factors stand for
    their Kronecker product, the first changing slowest; that is how products of dense layers stay small.
    """

    left: Array  # (groups, ∏I) units
    right: Array  # (groups, ∏J)
    factors: tuple[Array, ...]

    @staticmethod
    def join(parts: Sequence[Dense]) -> Dense:
        left, right = np.concatenate([p.left for p in parts]), np.concatenate([p.right for p in parts])
        return Dense(left, right, tuple(map(np.concatenate, zip(*(part.factors for part in parts)))))

    def __len__(self) -> int:
        return len(self.left)

    @cached_property
    def shape(self) -> tuple[tuple[int, ...], ...]:
        return tuple(factor.shape[1:] for factor in self.factors)

    @cached_property
    def width(self) -> int:
        """The sums in a group."""
        return math.prod(shape[0] for shape in self.shape)

    @cached_property
    def products(self) -> int:
        """The products in a group."""
        return math.prod(math.prod(shape[1:]) for shape in self.shape)

    def take(self, groups: Index) -> Dense:
        return Dense(self.left[groups], self.right[groups], tuple(factor[groups] for factor in self.factors))

    def renumbered(self, number: Array) -> Dense:
        return replace(self, left=number[self.left], right=number[self.right])

    def mirrored(self) -> Dense:
        return Dense(self.right, self.left, tuple(f.swapaxes(2, 3) if f.ndim == 4 else f for f in self.factors))

    def spread(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Reshape (groups, inputs, rows) arrays so that they broadcast to one entry for each product."""
        lefts = [size for shape in self.shape for size in (shape[1], 1)]
        rights = [size for shape in self.shape for size in ((1, shape[2]) if len(shape) == 3 else (shape[1], 1))]
        return left.reshape(len(left), *lefts, -1), right.reshape(len(right), *rights, -1)

    def pair(self, ufunc: np.ufunc, left: Array, right: Array) -> Array:
        """Combine the two inputs of every product, into a (groups, products, rows) array."""
        return ufunc(*self.spread(left, right)).reshape(len(left), self.products, -1)

    def product_inputs(self) -> Array:
        """The (groups, products, 2) units that the products multiply."""
        sides = np.broadcast_arrays(*self.spread(self.left[..., None], self.right[..., None]))
        return np.stack([side.reshape(len(self), -1) for side in sides], axis=2)

    def weights(self, groups: Array, outputs: Array) -> Signed:
        """The weights of some sums, written out as a (sums, products) array."""
        weights = Signed.of(np.ones((len(groups), 1), like=groups))
        for factor, row in zip(self.factors, np.unravel_index(outputs, tuple(shape[0] for shape in self.shape))):
            both = weights[:, :, None] * Signed.of(factor[groups, row].reshape(len(groups), 1, -1))
            weights = Signed(both.log.reshape(len(groups), -1), both.negative.reshape(len(groups), -1))
        return weights

    @cached_property
    @quiet
    def _scaled(self) -> tuple[list[Array], Array]:
        """The factors as matrices whose rows peak at 1, and the (groups, width) logs of what was divided out."""
        matrices, scale = [], np.zeros((len(self), 1), like=self.left)
        for factor in self.factors:
            matrix = factor.reshape(*factor.shape[:2], -1)
            top = np.abs(matrix).max(axis=2)
            matrices.append(matrix / np.where(top > 0, top, 1)[..., None])
            scale = (scale[:, :, None] + np.log(top)[:, None]).reshape(len(self), -1)
        return matrices, scale

    def chunks(self, rows: int) -> Iterator[slice]:
        step = max(1, (CACHE_FLOATS if isinstance(self.left, np.ndarray) else DEVICE_FLOATS) // (self.products * rows))
        return (slice(start, start + step) for start in range(0, len(self), step))

    @quiet
    def apply(self, values: Signed, units: slice, signed: bool) -> None:
        """Fill in the layer's rows of a (units, rows) array, from those of the earlier units."""
        (matrices, scale), shape = self._scaled, (len(self), self.width, values.log.shape[1])
        result = Signed(values.log[units].reshape(shape), values.negative[units].reshape(shape))
        for groups in self.chunks(shape[2]):
            total, shift = self._shifted_sums([matrix[groups] for matrix in matrices], values, groups, signed)
            if signed:
                result.negative[groups], total = total < 0, np.abs(total)
            tiny = total < UNDERFLOW if total.min() < UNDERFLOW else None
            np.log(total, out=total)
            total += scale[groups, :, None]
            np.add(total, shift, out=result.log[groups])
            if tiny is not None:
                self._redo_in_logs(values, groups, tiny, result)

    def _shifted_sums(self, matrices: list[Array], values: Signed, groups: slice, signed: bool) -> tuple[Array, Array]:
        """The sums as plain numbers, and the log of what they were divided by."""
        left, right = self.left[groups], self.right[groups]
        if self.products == left.shape[1] == right.shape[1]:
            products, shift = _shifted(values.log[left] + values.log[right])
            products = products * (1 - 2 * (values.negative[left] != values.negative[right])) if signed else products
            return contract(matrices, products), shift
        (a, shift), (b, shift_b) = _shifted(values.log[left]), _shifted(values.log[right])
        if signed:
            a, b = a * (1 - 2 * values.negative[left]), b * (1 - 2 * values.negative[right])
        return self.sums(matrices, a, b), shift + shift_b

    def sums(self, matrices: list[Array], left: Array, right: Array) -> Array:
        """Some groups' (groups, width, rows) sums, where inputs and weights are plain numbers."""
        if len(matrices) > 1 or self.products == left.shape[1] or self.width > right.shape[1]:
            return contract(matrices, self.pair(np.multiply, left, right))
        # Summing over the right side first never writes the products out.
        halfway = matrices[0].reshape(len(left), -1, right.shape[1]) @ right
        return np.einsum("goin,gin->gon", halfway.reshape(len(left), self.width, *left.shape[1:]), left)

    def _redo_in_logs(self, values: Signed, groups: slice, tiny: Array, result: Signed) -> None:
        """A term far below the maximum still counts when the maximum's weight is zero."""
        some = self.take(groups)
        group, output, row = np.nonzero(tiny & (some.count_terms(values.nonzero) > 0))
        inputs, step = some.product_inputs(), max(1, 4 * CACHE_FLOATS // self.products)
        for at in range(0, len(group), step):
            g, o, r = group[at : at + step], output[at : at + step], row[at : at + step]
            terms = some.weights(g, o) * values[inputs[g, :, 0], r[:, None]] * values[inputs[g, :, 1], r[:, None]]
            flat = Signed(terms.log.ravel(), terms.negative.ravel())
            result[groups.start + g, o, r] = flat.sum_rows(np.arange(len(g) + 1, like=g) * self.products)

    def count_terms(self, nonzero: Array) -> Array:
        """How many terms of each sum are non-zero, as a (groups, width, rows) array."""
        matrices = [(factor != 0).reshape(*factor.shape[:2], -1).astype(float) for factor in self.factors]
        return contract(matrices, self.pair(np.logical_and, nonzero[self.left], nonzero[self.right]).astype(float))


def contract(matrices: Sequence[Array], products: Array) -> Array:
    """Apply a Kronecker product one factor at a time: K³ for W·M·Wᵀ, where writing it out costs K⁴."""
    groups, rows, done = len(products), products.shape[-1], 1
    for matrix in matrices:
        block = products.reshape(groups, done, matrix.shape[2], -1)
        products = block[..., 0] @ matrix.swapaxes(1, 2) if block.shape[3] == 1 else matrix[:, None] @ block
        done *= matrix.shape[1]
    return products.reshape(groups, done, rows)


def _shifted(logs: Array) -> tuple[Array, Array]:
    top = logs.max(axis=1, keepdims=True)
    top = np.where(top == -np.inf, 0.0, top)
    logs -= top
    return np.exp(logs, out=logs), top
