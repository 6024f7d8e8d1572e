"""The dense layer of a network: two tables multiplied and summed over some axes, as one batched matrix product."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.networks.network import Factor, Scope

ROWS = 1 << 62  # the axis of rows of evidence. It is never summed out, and always comes last
MAX_LOG = 690.0  # float64 keeps all its digits between e^−708 and e^709
FEW_CELLS = 512  # up to which arranging the axes costs more than it saves; measured


class OutOfRange(Exception):
    """Plain numbers cannot hold both the largest and the smallest term."""


class Logs(NamedTuple):
    """A table of logarithms, which can hold any terms."""

    logs: Factor

    @classmethod
    def of(cls, logs: Factor) -> Self:
        return cls(logs)

    @quiet
    def contracted(self, other: Logs, kept: Collection[int]) -> Logs:
        """The product, summed over all axes but those that are kept."""
        scope = _union(self.logs.scope, other.logs.scope)
        terms = np.asarray(self.logs.spread(scope) + other.logs.spread(scope))
        gone = tuple(position for position, axis in enumerate(scope) if axis not in kept and axis != ROWS)
        if not gone:
            return Logs(Factor(scope, terms))
        top = terms.max(axis=gone, keepdims=True)
        top[top == -np.inf] = 0.0
        terms -= top
        sums = np.log(np.exp(terms, out=terms).sum(axis=gone)) + top.squeeze(gone)
        return Logs(Factor(tuple(axis for axis in scope if axis in kept or axis == ROWS), np.asarray(sums)))


class Plain(NamedTuple):
    """A table of plain numbers times one scale. Bounds on its entries prove that no term has underflowed."""

    numbers: Factor
    log_scale: float
    low: float  # no entry but 0 has a smaller logarithm
    high: float  # and none a larger one

    @classmethod
    def of(cls, logs: Factor) -> Self:
        entries = logs.table.ravel()
        top = float(entries.max())
        if top == -math.inf:
            return cls(Factor(logs.scope, np.zeros_like(logs.table)), 0.0, 0.0, 0.0)
        low = float(entries.min(where=entries > -np.inf, initial=top)) - top
        if low < -MAX_LOG:
            raise OutOfRange
        return cls(Factor(logs.scope, np.asarray(np.exp(logs.table - top))), top, low, 0.0)

    @property
    @quiet
    def logs(self) -> Factor:
        return Factor(self.numbers.scope, np.asarray(np.log(self.numbers.table) + self.log_scale))

    def contracted(self, other: Plain, kept: Collection[int]) -> Plain:
        """The product, summed over all axes but those that are kept."""
        a = self
        b = other
        log_terms = math.log(a.numbers.table.size * b.numbers.table.size)  # no sum has more
        if a.low + b.low < -MAX_LOG or a.high + b.high + log_terms > MAX_LOG:
            a = a._centred()
            b = b._centred()
            if a.high + b.high + log_terms > MAX_LOG:
                raise OutOfRange
        numbers = _contracted(a.numbers, b.numbers, kept)
        return Plain(numbers, a.log_scale + b.log_scale, a.low + b.low, a.high + b.high + log_terms)

    def _centred(self) -> Plain:
        """With exact bounds, which lie equally far from 0."""
        scope, table = self.numbers
        top = float(table.max())
        if not top:
            return Plain(self.numbers, 0.0, 0.0, 0.0)
        low = math.log(table.min(where=table > 0, initial=top))
        middle = (low + math.log(top)) / 2
        numbers = Factor(scope, np.asarray(table * math.exp(-middle)))
        return Plain(numbers, self.log_scale + middle, low - middle, middle - low)


def _union(a: Scope, b: Scope) -> Scope:
    scope = dict.fromkeys(a + b)
    if ROWS in scope:
        scope[ROWS] = scope.pop(ROWS)
    return tuple(scope)


def _contracted(a: Factor, b: Factor, kept: Collection[int]) -> Factor:
    scope = _union(a.scope, b.scope)
    result = tuple([axis for axis in scope if axis in kept or axis == ROWS])
    in_both = ROWS in a.scope and ROWS in b.scope  # then the innermost loop is long as it is
    if in_both or a.table.size * b.table.size <= FEW_CELLS:
        place = scope.index
        table = np.einsum(a.table, [*map(place, a.scope)], b.table, [*map(place, b.scope)], [*map(place, result)])
        return Factor(result, np.asarray(table))
    if ROWS in a.scope or (ROWS not in b.scope and a.table.size > b.table.size):
        a, b = b, a
    return _as_matrices(_summed(a, result + b.scope), _summed(b, result + a.scope), result)


def _summed(factor: Factor, kept: Scope) -> Factor:
    gone = tuple(position for position, axis in enumerate(factor.scope) if axis not in kept)
    if not gone:
        return factor
    return Factor(tuple(axis for axis in factor.scope if axis in kept), np.asarray(factor.table.sum(axis=gone)))


def _as_matrices(a: Factor, b: Factor, kept: Scope) -> Factor:
    """Axes keep the order that they have in b, which is the larger or has the rows."""
    sizes = dict(zip(a.scope + b.scope, a.table.shape + b.table.shape))
    batch = tuple(axis for axis in b.scope if axis in a.scope and axis in kept)
    inner = tuple(axis for axis in b.scope if axis not in kept)
    ours = tuple(axis for axis in a.scope if axis not in b.scope)
    theirs = tuple(axis for axis in b.scope if axis not in a.scope)

    def size(axes: Scope) -> int:
        return math.prod(map(sizes.__getitem__, axes))

    def grouped(factor: Factor, *groups: Scope) -> Array:
        order = [factor.scope.index(axis) for group in groups for axis in group]
        return np.ascontiguousarray(factor.table.transpose(order)).reshape([*map(size, groups)])

    if ROWS not in theirs and size(batch) > size(ours + inner + theirs):  # many tiny matrices: the batch goes innermost
        scope = ours + theirs + batch
        table = np.einsum("ikb,kjb->ijb", grouped(a, ours, inner, batch), grouped(b, inner, theirs, batch))
    else:
        scope = batch + ours + theirs
        times = np.matmul if inner else np.multiply
        table = times(grouped(a, batch, ours, inner), grouped(b, batch, inner, theirs))
    return Factor(scope, table.reshape([sizes[axis] for axis in scope]))
