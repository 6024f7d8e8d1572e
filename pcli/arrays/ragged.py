"""Rows of unequal length in one flat array (CSR): row i is `values[offsets[i]:offsets[i + 1]]`.

So `offsets` is (rows + 1,), `counts` is (rows,), and `values` is (values, …).
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Index: TypeAlias = Array | slice

WIDE = 16  # numbers in each value, from which `reduceat` is slower than reducing blocks
SHORT = 8  # values in a row, below which `reduceat` spends more on starting a row than `at` does on its values
MANY_KEYS = (
    256  # from which it pays to sort keys with their positions packed in, which `argsort` would fetch one by one
)
BLOCK_COST = 512  # about how many numbers numpy reduces in the time that Python needs to start on a block


def offsets_of(counts: Array | Sequence[int]) -> Array:
    """From (rows,) to (rows + 1,)."""
    sums = np.cumsum(counts, dtype=np.int64)
    return np.concatenate([np.zeros(1, np.int64), sums])


def lengths(offsets: Array) -> Array:
    """From (rows + 1,) to (rows,)."""
    return offsets[1:] - offsets[:-1]


def repeat(per_row: Array, counts: Array) -> Array:
    """From (rows, …) to (values, …)."""
    return per_row.repeat(counts, axis=0)


def owners(counts: Array) -> Array:
    """(values,): the row of each."""
    return repeat(np.arange(len(counts)), counts)


def ranges(starts: Array | int, counts: Array) -> Array:
    """`arange(start, start + count)` for each of the (rows,), joined."""
    shifts = repeat(starts - counts.cumsum() + counts, counts)
    return shifts + np.arange(len(shifts))


def select(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The lengths of some (chosen,) rows, and the positions of their values."""
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    return counts, ranges(starts, counts)


def as_index(positions: Array) -> Index:
    """Increasing (positions,) as a slice if there are no jumps, since that is copied faster."""
    if len(positions) and positions[-1] - positions[0] == len(positions) - 1:
        return slice(positions[0], positions[-1] + 1)
    return positions


def runs(*keys: Array) -> Iterator[tuple[int, int]]:
    """The starts and stops of the spans over which none of the (items,) keys changes."""
    first, *others = keys
    if not len(first):
        return
    changes = first[1:] != first[:-1]
    for key in others:
        changes |= key[1:] != key[:-1]
    (before_a_change,) = changes.nonzero()
    yield from pairwise([0, *(before_a_change + 1).tolist(), len(first)])


def batches(costs: Array, budget: float) -> Iterator[slice]:
    """Consecutive slices of the (items,) that each cost about `budget`, or hold one item that costs more."""
    spent_before = costs.cumsum() - costs
    return (slice(start, stop) for start, stop in runs(spent_before // budget))


def reduce(ufunc: np.ufunc, values: Array, offsets: Array, identity: Any) -> Array:
    """From (values, …) to (rows, …). An empty row gives `identity`."""
    counts = lengths(offsets)
    shape = (len(counts), *values.shape[1:])
    if values.size >= WIDE * len(values) and values.size > BLOCK_COST * (
        1 + np.count_nonzero(counts[1:] != counts[:-1])
    ):
        return _reduce_blocks(ufunc, values, offsets, identity)
    if len(values) == 2 * len(counts) and not np.count_nonzero(counts != 2):  # as in nearly every layer of products
        return ufunc(values[::2], values[1::2])
    if np.count_nonzero(counts) == len(counts):
        return ufunc.reduceat(values, offsets[:-1], axis=0)
    result = np.full(shape, identity, values.dtype)
    if len(values):
        result[counts > 0] = ufunc.reduceat(values, offsets[:-1][counts > 0], axis=0)
    return result


def _reduce_blocks(ufunc: np.ufunc, values: Array, offsets: Array, identity: Any) -> Array:
    """`reduce`, with each run of rows of one length as a (rows, length, …) block."""
    counts = lengths(offsets)
    result = np.empty((len(counts), *values.shape[1:]), values.dtype)
    for start, stop in runs(counts):
        if counts[start]:
            block = values[offsets[start] : offsets[stop]].reshape(stop - start, counts[start], *values.shape[1:])
            ufunc.reduce(block, axis=1, out=result[start:stop])
        else:
            result[start:stop] = identity
    return result


def highest(values: Array, offsets: Array, floor: float) -> Array:
    """From (values, …) to (rows, …), on the host: each row's maximum, or `floor` if that is more. A nan may warn."""
    rows = len(offsets) - 1
    if values.ndim > 1 or len(values) >= SHORT * rows:
        return np.maximum(reduce(np.maximum, values, offsets, floor), floor)
    result = np.full(rows, floor)
    np.maximum.at(result, np.arange(rows).repeat(lengths(offsets)), values)
    return result


def argmax(values: Array, offsets: Array) -> Array:
    """(rows, …): the position of each row's first maximum. No row may be empty."""
    top = reduce(np.maximum, values, offsets, 0).repeat(lengths(offsets), axis=0)
    position = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    return reduce(np.minimum, np.where(values == top, position, len(values)), offsets, 0)


def search(values: Array, low: Array, high: Array, targets: Array) -> Array:
    """For each target, the last position in `low:high` whose value is at most the target; `low` if there is none.

    `values` is (values,), sorted within each range. The shapes of the other three broadcast to that of the result.
    """
    position = np.broadcast_to(low, np.broadcast_shapes(low.shape, targets.shape))
    if not position.size:
        return position
    longest_step = int((high - low - 1).max())
    for bit in reversed(range(longest_step.bit_length())):
        probe = np.minimum(position + (1 << bit), high - 1)
        position = np.where(values[probe] <= targets, probe, position)
    return position


def classes(values: Array, offsets: Array) -> tuple[Array, Array]:
    """Group equal rows: the (classes,) first row of each, and the (rows,) class of each."""
    counts = lengths(offsets)
    first_equal = np.zeros(len(counts), np.int64)
    for count in np.flatnonzero(np.bincount(counts)):
        rows = np.flatnonzero(counts == count)
        firsts, inverse = distinct_rows(values[offsets[rows, None] + np.arange(count)])
        first_equal[rows] = rows[firsts[inverse]]
    return np.unique(first_equal, return_inverse=True)


def distinct_rows(block: Array) -> tuple[Array, Array]:
    """`classes` for a (rows, columns) matrix. Integers must fit 32 bits."""
    rows, columns = block.shape
    if not block.size:
        return distinct(np.zeros(rows))
    if block.dtype.kind == "i" and columns <= 2:  # one number for each row sorts much faster than its bytes
        return distinct(block @ np.array([1, 1 << 32][:columns], np.int64))
    return distinct(np.ascontiguousarray(block).view(f"V{columns * block.itemsize}")[:, 0])


def distinct(keys: Array, stable: bool = True) -> tuple[Array, Array]:
    """A lean `np.unique`: where each (distinct,) key stands (first, if stable), and which each of the (keys,) is."""
    bits = len(keys).bit_length()
    is_many = isinstance(keys, np.ndarray) and len(keys) >= MANY_KEYS  # and on the host
    if is_many and keys.dtype == np.int64 and not np.count_nonzero(keys >> (63 - bits)):
        ordered = keys << bits | np.arange(len(keys))
        ordered.sort()
        order = ordered & ((1 << bits) - 1)
        ordered >>= bits
    else:
        order = keys.argsort(kind="stable" if stable else None)
        ordered = keys[order]
    is_first = np.empty_like(keys, bool)
    is_first[:1] = True
    is_first[1:] = ordered[1:] != ordered[:-1]
    inverse = np.empty_like(order)
    inverse[order] = is_first.cumsum() - 1
    return order[is_first], inverse
