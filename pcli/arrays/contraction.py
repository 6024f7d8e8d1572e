"""Weighted sums of products as batched matrix products, in plain numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcli.arrays.ragged import Array

CACHE_FLOATS = 1 << 18  # 2 MiB of float64: about what a core's own cache holds


def chunks(items: Array, floats_each: int) -> Iterator[slice]:
    """Slices of an (items, …) array, each with about as much work as fits the cache."""
    step = max(1, CACHE_FLOATS // floats_each)
    return (slice(start, start + step) for start in range(0, len(items), step))


def contract(matrices: Sequence[Array], products: Array) -> Array:
    """The Kronecker product of (groups, O, I) matrices, applied to (groups, ∏I, rows) to give (groups, ∏O, rows).

    One factor at a time, W·M·Wᵀ costs K³, where writing the Kronecker product out costs K⁴.
    """
    groups, _, rows = products.shape
    done = 1  # the outputs of the factors that have been applied
    for matrix in matrices:
        _, outputs, inputs = matrix.shape
        block = products.reshape(groups, done, inputs, -1)
        if block.shape[3] == 1:  # one product of matrices is faster than a stack of products with vectors
            products = block[..., 0] @ matrix.swapaxes(1, 2)
        else:
            products = matrix[:, None] @ block
        done *= outputs
    return products.reshape(groups, done, rows)


def sums_of_pairs(weights: Array, left: Array, right: Array) -> Array:
    """The (groups, O, rows) sums of weighted products of (groups, I, rows) and (groups, J, rows) arrays.

    Weights of shape (groups, O, I·J) take all pairs, and those of shape (groups, O, I) take left[i]·right[i].
    """
    groups, outputs, products = weights.shape
    _, right_size, rows = right.shape
    if products == left.shape[1]:
        return contract([weights], left * right)
    if outputs > right_size:
        pairs = left[:, :, None] * right[:, None]
        return contract([weights], pairs.reshape(groups, products, rows))
    # Summing over the right side first never writes the products out.
    halfway = weights.reshape(groups, -1, right_size) @ right
    return np.einsum("goin,gin->gon", halfway.reshape(groups, outputs, -1, rows), left)
