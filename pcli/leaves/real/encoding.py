"""Functions of one real variable, in a form that products, powers and logarithms never leave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.bases import Base, is_density
from pcli.leaves.real.flows import NO_FLOWS, Flows
from pcli.leaves.real.parts import NO_FLOW, Interval, Logarithms, Powers, merge_factors
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_memory

NO_BASE = -1  # stands for the base of padding
BYTES_PER_FLOAT = 8  # float64
BYTES_PER_TAKEN = 50  # for each number of a leaf: room for about six copies, as a product of the leaves then makes


@dataclass(frozen=True, eq=False)
class FlowProducts:
    """A batch of leaves. Each is its scale, times its powers of flows, times its logarithms, on its interval."""

    interval: Interval
    scale: Signed  # (leaves,)
    powers: Powers
    logarithms: Logarithms
    flows: Flows  # those that the factors refer to, and perhaps others

    # Making and arranging

    @staticmethod
    def indicators(interval: Interval) -> FlowProducts:
        count = len(interval.low)
        return FlowProducts(interval, Signed.ones(count), Powers.none(count), Logarithms.none(count), NO_FLOWS)

    @staticmethod
    def ones(count: int) -> FlowProducts:
        return FlowProducts.indicators(Interval.whole(count))

    @staticmethod
    def of(flows: Flows) -> FlowProducts:
        """One leaf for each flow."""
        count = len(flows)
        signed = flows.base == Base.POLYNOMIAL
        powers = Powers(flow=np.arange(count)[:, None], exponent=np.ones((count, 1)), odd=signed[:, None])
        return FlowProducts(Interval.whole(count), Signed.ones(count), powers, Logarithms.none(count, factors=1), flows)

    @staticmethod
    def join(parts: Sequence[FlowProducts]) -> FlowProducts:
        if all(part.is_blank for part in parts):
            return parts[0]
        parts = _on_shared_flows(parts)
        return FlowProducts(
            interval=Interval.join([part.interval for part in parts]),
            scale=Signed.join([part.scale for part in parts]),
            powers=Powers.join([part.powers for part in parts]),
            logarithms=Logarithms.join([part.logarithms for part in parts]),
            flows=parts[0].flows,
        )

    def __len__(self) -> int:
        return len(self.scale)

    @cached_property
    def is_blank(self) -> bool:
        """Whether the batch holds nothing at all, as in a circuit without real leaves. That needs no work."""
        return not (len(self) or len(self.flows) or self.powers.count or self.logarithms.count)

    def take(self, leaves: Index) -> FlowProducts:
        if not isinstance(leaves, slice):
            if not len(leaves) and self.is_blank:
                return self
            numbers = (2 + self.logarithms.count) * (2 + self.powers.count)  # about as many as a leaf holds
            require_memory(float(BYTES_PER_TAKEN * len(leaves) * numbers), "the real leaves")
        return FlowProducts(
            interval=self.interval.take(leaves),
            scale=self.scale[leaves],
            powers=self.powers.take(leaves),
            logarithms=self.logarithms.take(leaves),
            flows=self.flows,
        )

    def one(self, leaf: int) -> FlowProducts:
        return self.take(slice(leaf, leaf + 1))

    def compact(self) -> FlowProducts:
        """The same leaves without the flows that none of them uses, or the padding that all of them have."""
        if self.is_blank:
            return self
        factors = slice(self.powers.in_use.any(axis=0).sum())
        flow = self.powers.flow[:, factors]
        used = np.flatnonzero(np.bincount(flow[flow != NO_FLOW]))
        renumbered = np.where(flow == NO_FLOW, NO_FLOW, np.searchsorted(used, flow))
        powers = Powers(renumbered, self.powers.exponent[:, factors], self.powers.odd[:, factors])
        kept = self.logarithms.in_use.any(axis=0)
        logarithms = Logarithms(self.logarithms.constant[:, kept], self.logarithms.weight[:, kept, factors])
        return replace(self, powers=powers, logarithms=logarithms, flows=self.flows.take(used))

    # Questions

    def per_factor(self, per_flow: Array, padding: int) -> Array:
        """A (leaves, factors) array of each factor's entry in a (flows,) one."""
        return np.append(per_flow, padding)[self.powers.flow]  # NO_FLOW reads the last entry

    @property
    def bases(self) -> Array:
        """(leaves, factors): each factor's base, or NO_BASE."""
        return self.per_factor(self.flows.base, NO_BASE)

    @property
    def factors(self) -> tuple[Array, Array]:
        """The (factors in use,) leaves and flows."""
        leaf, factor = np.nonzero(self.powers.in_use)
        return leaf, self.powers.flow[leaf, factor]

    @property
    def affine(self) -> Array:
        """(leaves, factors): which are flows through an affine map."""
        return self.per_factor(self.flows.is_affine, False)

    @property
    def is_constant(self) -> Array:
        """(leaves,): whether it is its scale all over its interval."""
        return (self.factor_counts == 0) & ~self.holds_logarithm

    @property
    def factor_counts(self) -> Array:
        """(leaves,)"""
        return self.powers.in_use.sum(axis=1)

    @property
    def first_flow(self) -> Array:
        """(leaves,): its first factor, or NO_FLOW."""
        return self.powers.flow[:, 0] if self.powers.count else np.full(len(self), NO_FLOW)

    @cached_property
    def nonzero(self) -> Array:
        """(leaves,): whether it is not zero everywhere."""
        return (self.interval.low < self.interval.high) & (self.scale.log > -np.inf) & self.logarithms.nonzero

    @property
    def holds_logarithm(self) -> Array:
        """(leaves,)"""
        return np.any(self.logarithms.in_use, axis=1)

    @property
    def holds_varying_logarithm(self) -> Array:
        """(leaves,): whether it holds one that is not a mere number."""
        return np.any(self.logarithms.varying, axis=1)

    @property
    def is_one_flow(self) -> Array:
        """(leaves,): whether it is a flow to the power 1, up to a scale and an interval."""
        return self._is_power_of_one_flow & (self.powers.exponent[:, :1] == 1).all(axis=1)

    @property
    def is_density(self) -> Array:
        """(leaves,): whether it is one flow into a base density, up to a scale and an interval."""
        return self.is_one_flow & is_density(self.bases).any(axis=1)

    @property
    def is_power_of_density(self) -> Array:
        """(leaves,): whether it is any power of such a leaf."""
        return self._is_power_of_one_flow & is_density(self.bases).any(axis=1)

    @property
    def _is_power_of_one_flow(self) -> Array:
        """(leaves,)"""
        return (self.factor_counts == 1) & ~self.holds_logarithm

    @property
    def has_only_gaussians(self) -> Array:
        """(leaves,): whether every factor is an affine flow into the normal base."""
        gaussian = (self.bases == Base.NORMAL) & self.affine
        return (gaussian | ~self.powers.in_use).all(axis=1)

    # The atlas's operations

    def times(self, numbers: Signed) -> FlowProducts:
        """Each leaf times one of (leaves,) numbers."""
        return replace(self, scale=self.scale * numbers)

    def __mul__(self, other: FlowProducts) -> FlowProducts:
        if self.is_blank and other.is_blank:
            return self
        ours, theirs = _on_shared_flows([self, other])
        product = FlowProducts(
            interval=ours.interval & theirs.interval,
            scale=ours.scale * theirs.scale,
            powers=ours.powers.followed_by(theirs.powers),
            logarithms=ours.logarithms.followed_by(theirs.logarithms),
            flows=ours.flows,
        )
        return product.merged()

    @quiet
    def __pow__(self, alpha: float) -> FlowProducts:
        """The power on the support. Only an odd power keeps the sign."""
        if self.is_blank:
            return self
        if alpha < 1 or alpha % 1:
            self._refuse_logarithms()
        copies = int(alpha) if self.holds_logarithm.any() else 0
        numbers = len(self) * (1 + self.logarithms.count) * (1 + self.powers.count)
        require_memory(float(BYTES_PER_FLOAT) * copies * numbers, "the power of the leaves")
        powers = Powers(self.powers.flow, self.powers.exponent * alpha, self.powers.odd & (alpha % 2 == 1))
        return replace(
            self, scale=self.scale**alpha, powers=powers, logarithms=self.logarithms.repeated(copies)
        ).merged()

    def log(self) -> FlowProducts:
        """The logarithm of the magnitude, on the support: the exponents become its weights."""
        self._refuse_logarithms()
        constant = np.where(self.nonzero, self.scale.log, 0.0)
        weight = np.where(self.nonzero[:, None], self.powers.exponent, 0.0)
        return replace(
            self,
            scale=Signed.ones(len(self)),
            powers=replace(Powers.none(len(self), self.powers.count), flow=self.powers.flow),
            logarithms=Logarithms(constant[:, None], weight[:, None]),
        )

    def _refuse_logarithms(self) -> None:
        if self.holds_logarithm.any():
            raise NotTractable(
                "a real leaf here holds a logarithm. Its support, its logarithm and its powers other than natural "
                "ones are outside the leaves that pcli can integrate exactly. Take the logarithm last."
            )

    def merged(self) -> FlowProducts:
        """The same leaves with each flow once, so that what cancels does so exactly."""
        # A polynomial to the power 0 stays, because its roots are outside the support.
        has_roots = (self.bases == Base.POLYNOMIAL) & (self.per_factor(self.flows.degrees, 0) > 0)
        powers, logarithms = merge_factors(self.powers, self.logarithms, has_roots)
        return replace(self, powers=powers, logarithms=logarithms)


def _on_shared_flows(parts: Sequence[FlowProducts]) -> Sequence[FlowProducts]:
    """The same leaves over one batch of flows, in which equal flows have one position."""
    batches = list(dict.fromkeys(part.flows for part in parts if len(part.flows)))  # each object once
    if len(batches) <= 1:
        flows = batches[0] if batches else NO_FLOWS
        return [replace(part, flows=flows) for part in parts]
    flows, position = Flows.join(batches).distinct()
    ends = np.cumsum([len(batch) for batch in batches])
    positions = dict(zip(batches, np.split(position, ends)))
    shared = []
    for part in parts:
        flow = part.per_factor(positions.get(part.flows, position[:0]), NO_FLOW)
        shared.append(replace(part, powers=replace(part.powers, flow=flow), flows=flows))
    return shared
