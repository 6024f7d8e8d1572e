"""Rows of unequal length in one flat array (CSR): row i is `values[offsets[i]:offsets[i + 1]]`.

What evaluation and sampling use of this module also takes a GPU's arrays.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Index: TypeAlias = Array | slice


def offsets_of(counts: Array | Sequence[int]) -> Array:
    sums = np.cumsum(counts, dtype=np.int64)
    return np.concatenate([np.zeros(1, np.int64, like=sums), sums])


def repeat(values: Array, counts: Array) -> Array:
    """Each row of `values` as often as `counts` says. CuPy's own repeat wants its counts on the host."""
    if isinstance(values, np.ndarray):
        return values.repeat(counts, axis=0)
    return values[np.searchsorted(counts.cumsum(), np.arange(int(counts.sum()), like=values), "right")]


def lengths(offsets: Array) -> Array:
    return offsets[1:] - offsets[:-1]


def owners(counts: Array) -> Array:
    """The row of each value."""
    return repeat(np.arange(len(counts), like=counts), counts)


def ranges(starts: Array | int, counts: Array) -> Array:
    """`arange(start, start + count)` for each pair, joined."""
    spread = repeat(starts - counts.cumsum() + counts, counts)
    return spread + np.arange(len(spread), like=spread)


def select(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The lengths of some rows, and the positions of their values."""
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    return counts, ranges(starts, counts)


def as_index(rows: Array) -> Index:
    """Increasing rows as a slice if there are no jumps, since that is copied faster."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] == len(rows) - 1 else rows


def runs(*keys: Array) -> Iterator[tuple[int, int]]:
    """The spans over which no key changes."""
    if len(keys[0]):
        changes = keys[0][1:] != keys[0][:-1]
        for key in keys[1:]:
            changes |= key[1:] != key[:-1]
        yield from pairwise([0, *(changes.nonzero()[0] + 1).tolist(), len(keys[0])])


def batches(costs: Array, budget: float) -> Iterator[slice]:
    """Consecutive slices that each cost about `budget`, or hold one item that costs more."""
    return (slice(*run) for run in runs((costs.cumsum() - costs) // budget))


def reduce(ufunc: np.ufunc, values: Array, offsets: Array, identity: Any) -> Array:
    """Reduce each row along the first axis. An empty row gives `identity`."""
    counts = lengths(offsets)
    if not isinstance(values, np.ndarray):  # CuPy has reduceat only for sums
        result = np.full(
            (len(counts), *values.shape[1:]), identity if ufunc is np.add else -np.inf, values.dtype, like=values
        )
        ufunc.at(result, owners(counts), values)
        return result
    if values[:1].size >= 16 and values.size > 512 * (1 + np.count_nonzero(counts[1:] != counts[:-1])):
        # reduceat crawls along a first axis, so rows of one length are reduced as a block.
        result = np.empty((len(counts), *values.shape[1:]), values.dtype)
        for start, stop in runs(counts):
            block = values[offsets[start] : offsets[stop]].reshape(stop - start, counts[start], *values.shape[1:])
            ufunc.reduce(block, 1, out=result[start:stop], **({} if counts[start] else {"initial": identity}))
        return result
    if len(values) == 2 * len(counts) and (counts == 2).all():  # as in nearly every layer of products
        return ufunc(values[::2], values[1::2])
    if counts.all():
        return ufunc.reduceat(values, offsets[:-1], axis=0) if len(counts) else values[:0]
    result = np.full((len(counts), *values.shape[1:]), identity, values.dtype)
    if len(values):
        result[counts > 0] = ufunc.reduceat(values, offsets[:-1][counts > 0], axis=0)
    return result


def argmax(values: Array, offsets: Array) -> Array:
    """The position of each row's first maximum. No row may be empty."""
    top = reduce(np.maximum, values, offsets, 0).repeat(lengths(offsets), axis=0)
    position = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return reduce(np.minimum, np.where(values == top, position, len(values)), offsets, 0)


def search(values: Array, low: Array, high: Array, targets: Array) -> Array:
    """For each target, the last position in `low:high` whose value is at most the target; `low` if there is none."""
    position = np.broadcast_to(low, np.broadcast_shapes(low.shape, targets.shape))
    for bit in reversed(range(int((high - low - 1).max()).bit_length() if position.size else 0)):
        probe = np.minimum(position + (1 << bit), high - 1)
        position = np.where(values[probe] <= targets, probe, position)
    return position


def classes(values: Array, offsets: Array) -> tuple[Array, Array]:
    """Group equal rows: the first row of each class, and each row's class."""
    counts = lengths(offsets)
    first = np.zeros(len(counts), np.int64)
    for count in np.flatnonzero(np.bincount(counts)):
        rows = np.flatnonzero(counts == count)
        index, inverse = distinct_rows(values[offsets[rows, None] + np.arange(count)])
        first[rows] = rows[index[inverse]]
    return np.unique(first, return_inverse=True)


def distinct_rows(block: Array) -> tuple[Array, Array]:
    """`classes` for a matrix. Integers must fit 32 bits."""
    if (block.dtype.kind == "i" and block.shape[1] <= 2) or not block.size:
        keys = block @ np.array([1, 1 << 32][: block.shape[1]], np.int64) if block.size else np.zeros(len(block))
    else:
        keys = np.ascontiguousarray(block).view(f"V{block.shape[1] * block.itemsize}")[:, 0]
    return distinct(keys)


def distinct(keys: Array, stable: bool = True) -> tuple[Array, Array]:
    """Where each distinct key stands (first, if stable), and which of them each key is: a lean `np.unique`."""
    order = keys.argsort(kind="stable" if stable else None)
    keys, first, inverse = keys[order], np.ones_like(keys, bool), np.empty_like(order)
    first[1:] = keys[1:] != keys[:-1]
    inverse[order] = first.cumsum() - 1
    return order[first], inverse
