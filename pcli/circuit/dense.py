"""Dense groups: stacks of weight tensors that run as batched matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays.contraction import chunks, contract
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet

MAX_LOG_WEIGHT = 300.0  # float64 ends near exp(±708), so the product of two such weights still has all its digits


@dataclass(frozen=True, eq=False)
class Dense:
    """Groups of sums, each over products of one `left` and one `right` unit.

    A factor of shape (groups, O, I, J) gives out[o] = Σ W[o, i, j]·left[i]·right[j], as in an einsum network.
    One of shape (groups, O, I) gives Σ W[o, i]·left[i]·right[i], as in a hidden tree. Several factors stand for
    their Kronecker product, the first changing slowest; that is how products of dense layers stay small.
    """

    left: Array  # (groups, ∏I) units
    right: Array  # (groups, ∏J) units
    factors: tuple[Array, ...]  # plain numbers

    @staticmethod
    def join(parts: Sequence[Dense]) -> Dense:
        left = np.concatenate([part.left for part in parts])
        right = np.concatenate([part.right for part in parts])
        factors = zip(*(part.factors for part in parts))
        return Dense(left, right, tuple(map(np.concatenate, factors)))

    def __len__(self) -> int:
        return len(self.left)

    @cached_property
    def shape(self) -> tuple[tuple[int, ...], ...]:
        """(O, I, J) or (O, I), for each factor."""
        return tuple(factor.shape[1:] for factor in self.factors)

    @cached_property
    def width(self) -> int:
        """The sums in a group."""
        return math.prod(outputs for outputs, *_ in self.shape)

    @cached_property
    def products(self) -> int:
        """The products in a group."""
        return math.prod(math.prod(inputs) for _, *inputs in self.shape)

    @property
    def signed(self) -> bool:
        return any(factor.min() < 0 for factor in self.factors)

    @property
    def matrices(self) -> list[Array]:
        """The factors as (groups, O, products) matrices."""
        return [factor.reshape(*factor.shape[:2], -1) for factor in self.factors]

    def take(self, groups: Index) -> Dense:
        return Dense(self.left[groups], self.right[groups], tuple(factor[groups] for factor in self.factors))

    def chunks(self, rows: int) -> Iterator[slice]:
        """Runs of groups whose products at so many rows fit the cache."""
        return chunks(self.left, self.products * rows)

    def renumbered(self, number: Array) -> Dense:
        """With the inputs looked up in a (units,) array."""
        return replace(self, left=number[self.left], right=number[self.right])

    def mirrored(self) -> Dense:
        """The same sums, with left and right exchanged."""
        factors = (factor.swapaxes(2, 3) if factor.ndim == 4 else factor for factor in self.factors)
        return Dense(self.right, self.left, tuple(factors))

    def holds_power(self, alpha: float) -> bool:
        """Whether plain numbers can hold this power of every weight, without turning a small one into zero."""
        logs = (Signed.of(factor).log_on_support() for factor in self.factors)
        return alpha in (0, 1) or all(float(np.abs(own).max()) * abs(alpha) < MAX_LOG_WEIGHT for own in logs)

    def raised(self, powers: Sequence[float]) -> Dense:
        """Each factor's weights to its own power, on their support."""
        factors = []
        for factor, alpha in zip(self.factors, powers, strict=True):
            factors.append(factor if alpha == 1 else (Signed.of(factor) ** alpha).values())
        return replace(self, factors=tuple(factors))

    # The products, which are no units

    def _axes(self) -> tuple[list[int], list[int]]:
        """The shapes in which a group's left and right inputs broadcast to its products: two axes for each factor."""
        left_axes = []
        right_axes = []
        for _, *inputs in self.shape:
            left_axes += [inputs[0], 1]
            right_axes += [1, inputs[1]] if len(inputs) == 2 else [inputs[0], 1]
        return left_axes, right_axes

    def pair(self, times: Callable[[Array, Array], Array], left: Array, right: Array) -> Array:
        """Combine (groups, ∏I, …) and (groups, ∏J, …) values into (groups, products, …)."""
        left_axes, right_axes = self._axes()
        groups, _, *rest = left.shape
        products = times(left.reshape(groups, *left_axes, *rest), right.reshape(groups, *right_axes, *rest))
        return products.reshape(groups, self.products, *rest)

    def unpair(self, per_product: Array) -> list[Array]:
        """The reverse: (groups, products, rows) amounts, added up as (groups, ∏I, rows) and (groups, ∏J, rows)."""
        groups, _, rows = per_product.shape
        sides = self._axes()
        per_product = per_product.reshape(groups, *np.maximum(*sides), rows)
        totals = []
        for axes in sides:
            shared = tuple(axis for axis, size in enumerate(axes, 1) if size == 1)
            totals.append(per_product.sum(axis=shared).reshape(groups, -1, rows))
        return totals

    def product_inputs(self) -> Array:
        """The (groups, products, 2) units that the products multiply."""
        left_axes, right_axes = self._axes()
        sides = np.broadcast_arrays(self.left.reshape(-1, *left_axes), self.right.reshape(-1, *right_axes))
        return np.stack([side.reshape(len(self), -1) for side in sides], axis=2)

    # The weights

    def weights(self, groups: Array, outputs: Array) -> Signed:
        """The (sums, products) weights of some sums, which are given by (sums,) groups and places in them."""
        weights = Signed.of(np.ones((len(groups), 1)))
        places = np.unravel_index(outputs, tuple(outputs for outputs, *_ in self.shape))
        for factor, place in zip(self.factors, places):
            own = Signed.of(factor[groups, place].reshape(len(groups), 1, -1))
            weights = (weights[:, :, None] * own).reshape(len(groups), -1)
        return weights

    @cached_property
    @quiet
    def scaled(self) -> tuple[list[Array], Array]:
        """The matrices with each row's largest magnitude divided out, and the (groups, width) logs of the divisors."""
        matrices = []
        log_scale = np.zeros((len(self), 1))
        for matrix in self.matrices:
            top = np.abs(matrix).max(axis=2)
            matrices.append(matrix / np.where(top > 0, top, 1)[..., None])
            log_scale = (log_scale[:, :, None] + np.log(top)[:, None]).reshape(len(self), -1)
        return matrices, log_scale

    def count_terms(self, nonzero: Array) -> Array:
        """How many terms of each sum are not zero, as (groups, width, rows), from (units, rows) flags."""
        matrices = [(matrix != 0).astype(float) for matrix in self.matrices]
        products = self.pair(np.logical_and, nonzero[self.left], nonzero[self.right])
        return contract(matrices, products.astype(float))
