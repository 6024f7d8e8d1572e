"""The parts that real leaves are products of: an interval, powers of flows, and logarithms of such powers.

Each part holds a batch of leaves. The leaves of a batch differ in how many factors and logarithms they have, so the
shorter ones are padded with what changes nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array, Index

NO_FLOW = -1  # marks padding among the factors, in files too


@dataclass(frozen=True, eq=False)
class Interval:
    """A leaf is zero outside [low, high)."""

    low: Array  # (leaves,)
    high: Array  # (leaves,)

    @staticmethod
    def whole(count: int) -> Interval:
        return Interval(np.full(count, -np.inf), np.full(count, np.inf))

    @staticmethod
    def join(parts: Sequence[Interval]) -> Interval:
        return Interval(np.concatenate([part.low for part in parts]), np.concatenate([part.high for part in parts]))

    def take(self, leaves: Index) -> Interval:
        return Interval(self.low[leaves], self.high[leaves])

    def __and__(self, other: Interval) -> Interval:
        return Interval(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    @property
    def width(self) -> Array:
        """(leaves,)"""
        return self.high - self.low

    @property
    def has_end(self) -> Array:
        """(leaves,): whether it is less than the whole line."""
        return np.isfinite(self.low) | np.isfinite(self.high)

    def clip(self, x: Array) -> Array:
        """The nearest points inside, to one of (leaves,) points each."""
        return x.clip(self.low, np.nextafter(self.high, -np.inf))


@dataclass(frozen=True, eq=False)
class Powers:
    """Πₖ |fₖ(x)|^exponentₖ over a leaf's *factors* fₖ, which are flows. Padding comes last, with the exponent 0."""

    flow: Array  # (leaves, factors): the position of fₖ in a batch of flows, or NO_FLOW
    exponent: Array  # (leaves, factors)
    odd: Array  # (leaves, factors): whether the sign of fₖ multiplies the leaf. Only polynomials have one

    @staticmethod
    def none(count: int, factors: int = 0) -> Powers:
        """Nothing but padding."""
        shape = (count, factors)
        return Powers(np.full(shape, NO_FLOW), np.zeros(shape), np.zeros(shape, bool))

    @staticmethod
    def join(parts: Sequence[Powers]) -> Powers:
        factors = max(part.count for part in parts)
        return Powers._concatenated([part._padded(factors) for part in parts], axis=0)

    @staticmethod
    def _concatenated(parts: Sequence[Powers], axis: int) -> Powers:
        return Powers(
            flow=np.concatenate([part.flow for part in parts], axis),
            exponent=np.concatenate([part.exponent for part in parts], axis),
            odd=np.concatenate([part.odd for part in parts], axis),
        )

    @property
    def count(self) -> int:
        """How many factors each leaf has, padding included."""
        return self.flow.shape[1]

    @property
    def in_use(self) -> Array:
        """(leaves, factors): which are not padding."""
        return self.flow != NO_FLOW

    @property
    def flow_or_any(self) -> Array:
        """(leaves, factors): `flow`, with the batch's first flow for padding, so that all can be looked up at once."""
        return np.maximum(self.flow, 0)

    def take(self, leaves: Index) -> Powers:
        return Powers(self.flow[leaves], self.exponent[leaves], self.odd[leaves])

    def followed_by(self, other: Powers) -> Powers:
        """The factors of both. Padding may then stand between them, until `FlowProducts.merged` moves it."""
        return Powers._concatenated([self, other], axis=1)

    def _padded(self, factors: int) -> Powers:
        if factors == self.count:
            return self
        return self.followed_by(Powers.none(len(self.flow), factors - self.count))


@dataclass(frozen=True, eq=False)
class Logarithms:
    """Πᵣ (constantᵣ + Σₖ weightᵣₖ·log|fₖ(x)|), over the factors fₖ of the leaf's `Powers`. Padding is the constant 1."""

    constant: Array  # (leaves, logarithms)
    weight: Array  # (leaves, logarithms, factors)

    @staticmethod
    def none(count: int, logarithms: int = 0, factors: int = 0) -> Logarithms:
        """Nothing but padding."""
        return Logarithms(np.ones((count, logarithms)), np.zeros((count, logarithms, factors)))

    @staticmethod
    def join(parts: Sequence[Logarithms]) -> Logarithms:
        logarithms = max(part.count for part in parts)
        factors = max(part.factors for part in parts)
        padded = [part._padded(logarithms, factors) for part in parts]
        constant = np.concatenate([part.constant for part in padded])
        return Logarithms(constant, np.concatenate([part.weight for part in padded]))

    @property
    def count(self) -> int:
        """How many logarithms each leaf has, padding included."""
        return self.weight.shape[1]

    @property
    def factors(self) -> int:
        return self.weight.shape[2]

    @property
    def varying(self) -> Array:
        """(leaves, logarithms): which depend on x."""
        return np.any(self.weight, axis=2)

    @property
    def in_use(self) -> Array:
        """(leaves, logarithms): which are not padding."""
        return (self.constant != 1) | self.varying

    @property
    def nonzero(self) -> Array:
        """(leaves,): whether none of its logarithms is the constant 0."""
        zero = (self.constant == 0) & ~self.varying
        return ~np.any(zero, axis=1)

    def take(self, leaves: Index) -> Logarithms:
        return Logarithms(self.constant[leaves], self.weight[leaves])

    def repeated(self, times: int) -> Logarithms:
        """Their product to a natural power."""
        return Logarithms(np.tile(self.constant, (1, times)), np.tile(self.weight, (1, times, 1)))

    def followed_by(self, other: Logarithms) -> Logarithms:
        """The logarithms of both, over the factors of both."""
        both = self._padded(self.count + other.count, self.factors + other.factors)
        both.constant[:, self.count :] = other.constant
        both.weight[:, self.count :, self.factors :] = other.weight
        return both

    def _padded(self, logarithms: int, factors: int) -> Logarithms:
        """Always a copy."""
        padded = Logarithms.none(len(self.constant), logarithms, factors)
        padded.constant[:, : self.count] = self.constant
        padded.weight[:, : self.count, : self.factors] = self.weight
        return padded


def merge_factors(powers: Powers, logarithms: Logarithms, needed: Array) -> tuple[Powers, Logarithms]:
    """Add up equal factors, and drop those that then do nothing, unless (leaves, factors) `needed` keeps them."""
    flow = powers.flow.copy()
    exponent = powers.exponent.copy()
    odd = powers.odd.copy()
    weight = logarithms.weight.copy()
    for factor in range(powers.count):
        later = slice(factor + 1, None)
        own = flow[:, factor, None]
        twins = (flow[:, later] == own) & (own != NO_FLOW)
        exponent[:, factor] += (exponent[:, later] * twins).sum(axis=1)
        weight[:, :, factor] += (weight[:, :, later] * twins[:, None]).sum(axis=2)
        odd[:, factor] ^= np.logical_xor.reduce(odd[:, later] & twins, axis=1)
        flow[:, later][twins] = NO_FLOW

    kept = (flow != NO_FLOW) & ((exponent != 0) | weight.any(axis=1) | needed)
    most = kept.sum(axis=1).max(initial=0)
    order = np.argsort(~kept, axis=1, kind="stable")[:, :most]  # padding goes last
    cells = (np.arange(len(flow))[:, None], order)
    merged = Powers(np.where(kept, flow, NO_FLOW)[cells], (exponent * kept)[cells], (odd & kept)[cells])
    weight = np.take_along_axis(weight * kept[:, None], order[:, None], axis=2)
    return merged, Logarithms(logarithms.constant, weight)
