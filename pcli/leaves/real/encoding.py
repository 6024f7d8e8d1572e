"""Leaves on real variables, in a family that products, powers and logarithms never leave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.flows import NO_FLOWS, Base, Flows
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_memory


@dataclass(frozen=True, eq=False)
class FlowProducts:
    """Each leaf is ±exp(L₀)·L₁·L₂⋯ on [low, high), where Lᵣ(x) = cᵣ + Σ eᵣₖ·log|fₖ(x)| for flows fₖ.

    So exp(L₀) is a scaled product of powers of flows, and each further row is the logarithm of one.
    A leaf with fewer logarithms than its neighbours has rows that are the constant 1.
    """

    low: Array
    high: Array
    negative: Array
    factors: Array  # (leaves, slots): a flow, or -1. Used slots come first
    odd: Array  # (leaves, slots): whether the flow's own sign counts. Only polynomials have one
    exponents: Array  # (leaves, rows, 1 + slots): cᵣ, then eᵣₖ
    flows: Flows

    @staticmethod
    def intervals(low: Array, high: Array) -> FlowProducts:
        count = len(low)
        none = np.zeros((count, 0), np.int64)
        return FlowProducts(low, high, np.zeros(count, bool), none, none > 0, np.zeros((count, 1, 1)), NO_FLOWS)

    @staticmethod
    def ones(count: int) -> FlowProducts:
        return FlowProducts.intervals(np.full(count, -np.inf), np.full(count, np.inf))

    @staticmethod
    def of(flows: Flows) -> FlowProducts:
        """One leaf for each flow."""
        count, odd = len(flows), (flows.base == Base.POLYNOMIAL)[:, None]
        exponents = np.tile([[[0.0, 1.0]]], (count, 1, 1))
        return replace(
            FlowProducts.ones(count), factors=np.arange(count)[:, None], odd=odd, exponents=exponents, flows=flows
        )

    @staticmethod
    def join(parts: Sequence[FlowProducts]) -> FlowProducts:
        rows, slots = max(part.rows for part in parts), max(part.slots for part in parts)
        parts = [part.padded(rows, slots) for part in _on_shared_flows(parts)]
        columns = zip(*((p.low, p.high, p.negative, p.factors, p.odd, p.exponents) for p in parts))
        low, high, negative, factors, odd, exponents = map(np.concatenate, columns)
        return FlowProducts(low, high, negative, factors, odd, exponents, parts[0].flows)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def rows(self) -> int:
        return self.exponents.shape[1]

    @property
    def slots(self) -> int:
        return self.factors.shape[1]

    @property
    def logarithms(self) -> Array:
        """(leaves, rows − 1): which rows after the first are in use."""
        return (self.exponents[:, 1:, 0] != 1) | self.exponents[:, 1:, 1:].any(axis=2)

    @cached_property
    def nonzero(self) -> Array:
        return (self.low < self.high) & (self.exponents[:, 0, 0] > -np.inf) & np.all(self.exponents[:, 1:].any(2), 1)

    @property
    def bases(self) -> Array:
        """(leaves, slots): each factor's base, or -1."""
        return np.append(self.flows.base, -1)[self.factors]

    def take(self, rows: Index) -> FlowProducts:
        if not isinstance(rows, slice):
            require_memory(50.0 * len(rows) * (1 + self.rows) * (2 + self.slots), "the real leaves")
        columns = (self.low, self.high, self.negative, self.factors, self.odd, self.exponents)
        low, high, negative, factors, odd, exponents = (column[rows] for column in columns)
        return FlowProducts(low, high, negative, factors, odd, exponents, self.flows)

    def padded(self, rows: int, slots: int) -> FlowProducts:
        exponents = np.zeros((len(self), rows, 1 + slots))
        exponents[:, 1:, 0] = 1
        exponents[:, : self.rows, : 1 + self.slots] = self.exponents
        factors, odd = np.full((len(self), slots), -1), np.zeros((len(self), slots), bool)
        factors[:, : self.slots], odd[:, : self.slots] = self.factors, self.odd
        return replace(self, factors=factors, odd=odd, exponents=exponents)

    def compact(self) -> FlowProducts:
        """The same leaves without the flows, slots and rows that none of them uses."""
        used = np.flatnonzero(np.bincount(self.factors.ravel() + 1, minlength=1)[1:])
        slots = int((self.factors >= 0).any(axis=0).sum())
        factors = np.where(self.factors < 0, -1, np.searchsorted(used, self.factors))[:, :slots]
        exponents = self.exponents[:, np.r_[True, self.logarithms.any(axis=0)], : 1 + slots]
        return replace(self, factors=factors, odd=self.odd[:, :slots], exponents=exponents, flows=self.flows.take(used))

    def __mul__(self, other: FlowProducts) -> FlowProducts:
        a, b = _on_shared_flows([self, other])
        wide = a.padded(a.rows + b.rows - 1, a.slots + b.slots)
        exponents, theirs = wide.exponents, slice(1 + a.slots, None)
        exponents[:, 0, 0] += b.exponents[:, 0, 0]
        exponents[:, 0, theirs] = b.exponents[:, 0, 1:]
        exponents[:, a.rows :, 0], exponents[:, a.rows :, theirs] = b.exponents[:, 1:, 0], b.exponents[:, 1:, 1:]
        wide.factors[:, a.slots :], wide.odd[:, a.slots :] = b.factors, b.odd
        low, high = np.maximum(a.low, b.low), np.minimum(a.high, b.high)
        return replace(wide, low=low, high=high, negative=a.negative ^ b.negative).merged()

    def merged(self) -> FlowProducts:
        """Add up the exponents of equal flows, so that what cancels does so exactly."""
        factors, odd, exponents = self.factors.copy(), self.odd.copy(), self.exponents.copy()
        for slot in range(self.slots):
            twins = (factors[:, slot + 1 :] == factors[:, slot, None]) & (factors[:, slot, None] >= 0)
            exponents[:, :, 1 + slot] += (exponents[:, :, slot + 2 :] * twins[:, None]).sum(axis=2)
            odd[:, slot] ^= np.logical_xor.reduce(odd[:, slot + 1 :] & twins, axis=1)
            factors[:, slot + 1 :][twins] = -1
        # A polynomial to the power 0 stays, because its roots are outside the support.
        rooted = (self.bases == Base.POLYNOMIAL) & (np.append(np.diff(self.flows.terms), 0)[self.factors] > 1)
        used = (factors >= 0) & (exponents[:, :, 1:].any(axis=1) | rooted)
        order = np.argsort(~used, axis=1, kind="stable")[:, : used.sum(axis=1).max(initial=0)]
        powers = np.take_along_axis(exponents[:, :, 1:] * used[:, None], order[:, None], axis=2)
        factors, odd = (np.take_along_axis(a, order, axis=1) for a in (np.where(used, factors, -1), odd & used))
        return replace(self, factors=factors, odd=odd, exponents=np.concatenate([exponents[:, :, :1], powers], axis=2))

    @quiet
    def __pow__(self, alpha: float) -> FlowProducts:
        """The power on the support. Only an odd power keeps the sign."""
        if alpha < 1 or alpha % 1:
            self._refuse_logarithms()
        copies = int(alpha) if self.logarithms.any() else 0
        require_memory(8.0 * copies * self.exponents.size, "the power of the leaves")
        first = np.where(self.exponents[:, :1] == -np.inf, -np.inf, self.exponents[:, :1] * alpha)
        exponents = np.concatenate([first, np.tile(self.exponents[:, 1:], (1, copies, 1))], axis=1)
        keeps_sign = alpha % 2 == 1
        return replace(
            self, negative=self.negative & keeps_sign, odd=self.odd & keeps_sign, exponents=exponents
        ).merged()

    def log(self) -> FlowProducts:
        """The logarithm of the magnitude, on the support."""
        self._refuse_logarithms()
        row = np.where(self.nonzero[:, None, None], self.exponents[:, :1], 0.0)
        exponents = np.concatenate([np.zeros_like(row), row], axis=1)
        return replace(self, negative=np.zeros(len(self), bool), odd=np.zeros_like(self.odd), exponents=exponents)

    def _refuse_logarithms(self) -> None:
        if self.logarithms.any():
            raise NotTractable(
                "a real leaf here holds a logarithm. Its support, its logarithm and its powers other than natural "
                "ones are outside the leaves that pcli can integrate exactly. Take the logarithm last."
            )

    def at(self, x: Array) -> Signed:
        """Values at a (leaves, points) array."""
        values = self.on_pieces(self.locate(x), x)
        if np.isfinite(self.low).any() or np.isfinite(self.high).any():
            values.log[(x < self.low[:, None]) | (x >= self.high[:, None])] = -np.inf
        return values

    def locate(self, x: Array) -> list[Array]:
        """For each slot, the pieces that hold the points of a (leaves, points) array."""
        return [self.flows.locate(np.maximum(flows, 0)[:, None], x) for flows in self.factors.T]

    @quiet
    def on_pieces(self, pieces: Sequence[Array], x: Array, step: Any = 0.0) -> Signed:
        """Values at x + step, whatever the interval, on pieces that are already located."""
        shape = np.broadcast(x, step).shape
        rows = [np.broadcast_to(constant[:, None], shape) for constant in self.exponents[:, :, 0].T]
        negative, root = np.broadcast_to(self.negative[:, None], shape), np.zeros(shape, bool)
        for slot, piece in enumerate(pieces):
            flows = self.factors[:, slot]
            values = self.flows.values(np.maximum(flows, 0), piece, x, step)
            values.log[flows < 0] = 0
            if (self.flows.base[flows] == Base.POLYNOMIAL).any() or values.log.min(initial=0) == -np.inf:
                negative = negative ^ (values.negative & self.odd[:, slot, None])
                # A density whose logarithm overflows is as good as 0 in a product, but is no root to divide by.
                powers = self.exponents[:, :, 1 + slot]
                needed = (self.flows.base[flows] != Base.POLYNOMIAL) & ((powers[:, 0] < 0) | powers[:, 1:].any(axis=1))
                values.log[needed[:, None] & (values.log == -np.inf)] = np.nan
                root |= values.log == -np.inf
            rows = [row + self.exponents[:, r, 1 + slot, None] * values.log for r, row in enumerate(rows)]
        log = rows[0]
        for row in rows[1:]:
            log, negative = log + np.log(np.abs(row)), negative ^ (row < 0)
        return Signed(np.where(root, -np.inf, log), negative.copy())

    def roots(self, leaf: int) -> Array:
        """The sorted roots of a leaf's polynomials."""
        flows = [flow for flow in self.factors[leaf] if flow >= 0 and self.flows.base[flow] == Base.POLYNOMIAL]
        return np.unique(np.concatenate([np.zeros(0), *map(self.flows.roots, flows)]))

    def signs(self) -> tuple[Array, Array]:
        """Whether each leaf can be positive, and whether it can be negative."""
        constants, varying = self.exponents[:, 1:, 0], self.exponents[:, 1:, 1:].any(axis=(1, 2))
        flipped = self.negative ^ np.logical_xor.reduce(constants < 0, axis=1)
        positive, negative = ~flipped | varying, flipped | varying
        for leaf in np.flatnonzero(self.odd.any(axis=1) & ~varying & self.nonzero).tolist():
            values = self.take(slice(leaf, leaf + 1)).at(self._between_roots(leaf)[None])
            positive[leaf], negative[leaf] = (~values.negative).any(), values.negative.any()
        return positive & self.nonzero, negative & self.nonzero

    def _between_roots(self, leaf: int) -> Array:
        """A point in each stretch of constant sign, leaving out the slivers that rounding opens at a double root."""
        roots, low, high = self.roots(leaf), self.low[leaf], self.high[leaf]
        cuts = np.r_[low, roots[(low < roots) & (roots < high)], high]
        reach = 1 + 2 * np.abs(cuts[np.isfinite(cuts)]).max(initial=0)
        cuts = cuts.clip(-reach, reach)
        middles = (cuts[:-1] + cuts[1:]) / 2
        clear = np.ones(len(middles), bool)
        for flow in self.factors[leaf][self.odd[leaf]]:
            terms = self.flows.terms_of(flow)[::-1]
            y = self.flows.forward(np.full(len(middles), flow), middles)
            clear &= np.abs(np.polyval(terms, y)) > 1e-14 * np.polyval(np.abs(terms), np.abs(y))
        return middles[clear] if clear.any() else middles


def _on_shared_flows(parts: Sequence[FlowProducts]) -> Sequence[FlowProducts]:
    """The same leaves over one list of flows, in which equal flows have one number."""
    lists = list({id(part.flows): part.flows for part in parts if len(part.flows)}.values())
    if len(lists) <= 1:
        return [replace(part, flows=lists[0] if lists else NO_FLOWS) for part in parts]
    flows, index = Flows.join(lists).distinct()
    starts = dict(zip(map(id, lists), np.cumsum([0, *map(len, lists)])))
    moved = (np.where(part.factors < 0, -1, index[part.factors + starts.get(id(part.flows), 0)]) for part in parts)
    return [replace(part, factors=factors, flows=flows) for part, factors in zip(parts, moved)]
