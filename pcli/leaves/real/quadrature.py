"""Adaptive Gauss-Legendre quadrature, batched over real leaves and carried out on logarithms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import CANCELLED, Signed, quiet
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Base
from pcli.leaves.real.tails import tail
from pcli.runtime.errors import NotTractable

ORDER = 16
TOLERANCE = 1e-10  # on the interpolant's error, of which the integral's own is about the square
LANDMARKS = np.array([-7.0, -2.5, 0.0, 2.5, 7.0])  # in a base's units: around where it has its mass
MAX_ROUNDS, MAX_PANELS, BATCH = 400, 2_000_000, 2048


class Panels(NamedTuple):
    """Intervals on which a leaf is smooth. One with an infinite end is mapped to (0, 1) by `span`·(τ^-`stretch` − 1)."""

    leaf: Array
    low: Array
    high: Array
    span: Array
    stretch: Array

    def take(self, rows: Index) -> Panels:
        return Panels(*(column[rows] for column in self))

    @staticmethod
    def join(parts: list[Panels]) -> Panels:
        return Panels(*map(np.concatenate, zip(*parts)))

    @quiet
    def points(self, tau: Array) -> tuple[Array, Array, Array]:
        """An exact anchor, the steps from it to the points at `tau`, and the log of the map's derivative."""
        width = (self.high - self.low)[:, None]
        step = width * tau
        log_jacobian = np.broadcast_to(np.log(width), step.shape).copy()
        far = np.flatnonzero(np.isinf(width[:, 0]))
        log_tau = np.log(np.broadcast_to(tau, step.shape)[far])
        span, stretch = self.span[far, None], self.stretch[far, None]
        step[far] = np.where(np.isinf(self.low[far, None]), -span, span) * np.expm1(-stretch * log_tau)
        log_jacobian[far] = np.log(span * stretch) - (stretch + 1) * log_tau
        at_high = np.isinf(self.low)[:, None] | (tau == 1) & np.isfinite(width)
        return np.where(at_high, self.high[:, None], self.low[:, None]), step * (tau < 1), log_jacobian

    def values(self, leaves: FlowProducts, tau: Array) -> Signed:
        """The integrand over (0, 1), as a (panels, points) array."""
        rows = leaves.take(self.leaf)
        anchor, step, log_jacobian = self.points(tau)
        values = rows.on_pieces(rows.locate(self.low[:, None]), anchor, step)
        return Signed(values.log + log_jacobian, values.negative)

    @quiet
    def halved(self) -> Panels:
        left, right = np.isinf(self.low), np.isinf(self.high)
        cut = np.select(
            [left, right], [self.high - 3 * self.span, self.low + 3 * self.span], self.low / 2 + self.high / 2
        )
        halves = [self._replace(high=cut, span=4 * self.span), self._replace(low=cut, span=4 * self.span)]
        return Panels.join(halves)


@cache
def rule() -> tuple[Array, Array, Array]:
    """Nodes and weights on (0, 1), and a map from values there to four numbers that describe their interpolant:
    its two highest Legendre coefficients, and its values at 0 and 1."""
    nodes, weights = np.polynomial.legendre.leggauss(ORDER)
    coefficients = np.polynomial.legendre.legvander(nodes, ORDER - 1) * (np.arange(ORDER) + 0.5) * weights[:, None]
    ends = coefficients @ np.polynomial.legendre.legvander([-1.0, 1.0], ORDER - 1).T
    return (nodes + 1) / 2, weights / 2, np.c_[coefficients[:, -2:], ends]


def integrate(leaves: FlowProducts) -> Signed:
    """The integrals of leaves whose tails converge."""
    parts = [Signed.ones(0)]
    for _, batch in in_batches(leaves):
        panels, masses = refine(batch)
        offsets = ragged.offsets_of(np.bincount(panels.leaf, minlength=len(batch)))
        parts.append(masses.sum_rows(offsets))
        if masses.negative.any():  # what is left of an odd function's two sides is rounding
            parts[-1].log[parts[-1].log < Signed.exp(masses.log).sum_rows(offsets).log + np.log(CANCELLED)] = -np.inf
    return Signed.join(parts)


def in_batches(leaves: FlowProducts) -> Iterator[tuple[slice, FlowProducts]]:
    """Runs of leaves whose panels fit the cache."""
    knots = np.append(ragged.lengths(leaves.flows.offsets), 0)[leaves.factors]
    for rows in ragged.batches(2 + (2 * knots + len(LANDMARKS)).sum(axis=1), 8 * BATCH):
        yield rows, leaves.take(rows)


@quiet
def refine(leaves: FlowProducts) -> tuple[Panels, Signed]:
    """Halve panels until each is resolved or negligible. Returns them in order, with their integrals."""
    panels, settled = first_panels(leaves), np.full(len(leaves), -np.inf)
    done: list[tuple[Panels, Signed]] = []
    for _ in range(MAX_ROUNDS):
        parts = [_estimate(leaves, panels.take(slice(at, at + BATCH))) for at in range(0, len(panels.leaf), BATCH)]
        log_mass, negative, magnitude, error = map(np.concatenate, zip(*parts))
        scale = settled.copy()
        np.maximum.at(scale, panels.leaf, magnitude)
        # A logarithm in the millions has fewer digits to give than the tolerance asks for.
        good = (error <= (scale + np.log(TOLERANCE + 1e-14 * np.abs(scale)))[panels.leaf]) | (error == -np.inf)
        np.maximum.at(settled, panels.leaf[good], magnitude[good])
        done.append((panels.take(good), Signed(log_mass[good], negative[good])))
        if good.all():
            panels = Panels.join([part for part, _ in done])
            order = np.lexsort((panels.low, panels.leaf))
            return panels.take(order), Signed.join([masses for _, masses in done])[order]
        panels = panels.take(~good).halved()
        if len(panels.leaf) > MAX_PANELS or np.isnan(error).any() or not (panels.low < panels.high).all():
            break
    raise NotTractable(
        "the integral of a real leaf does not reach ten digits: it converges too slowly, or is narrower than "
        "float64 resolves. --estimate N gives a Monte Carlo value instead."
    )


def _estimate(leaves: FlowProducts, panels: Panels) -> tuple[Array, Array, Array, Array]:
    """Each panel's integral and its sign, the integral of the magnitude, and a bound on the error, as logarithms."""
    nodes, weights, interpolant = rule()
    values = panels.values(leaves, np.r_[nodes, 0.0, 1.0])
    log, unbounded = values.log, np.isinf(panels.high - panels.low)
    log[unbounded, ORDER] = -np.inf
    rows, peak = np.arange(len(log)), log[:, :ORDER].argmax(axis=1)
    top = log.max(axis=1)
    shift = np.where(top > -np.inf, top, 0.0)
    magnitudes = np.exp(log - shift[:, None])
    scaled = np.where(values.negative, -magnitudes, magnitudes) if values.negative.any() else magnitudes
    mass, traits = scaled[:, :ORDER] @ weights, scaled[:, :ORDER] @ interpolant
    # Mass can hide between an end and the first node, so the ends must agree with the interpolant too.
    traits[:, 2:] = (traits[:, 2:] - scaled[:, ORDER:]) * nodes[0]
    traits[unbounded, 2] = 0
    error = np.abs(traits).sum(axis=1)
    # An unresolved peak can rise above the best node by about as much as the next node lies below it.
    beside = np.minimum(log[rows, np.maximum(peak - 1, 0)], log[rows, np.minimum(peak + 1, ORDER - 1)])
    hidden = np.where((error > 1e-3) & (beside > -np.inf), log[rows, peak] - beside, 0.0)
    error = np.maximum(np.log(error) + shift, np.where(hidden > 0, log[rows, peak] + hidden, -np.inf))
    return np.log(np.abs(mass)) + shift, mass < 0, np.log(magnitudes[:, :ORDER] @ weights) + shift, error


@quiet
def first_panels(leaves: FlowProducts) -> Panels:
    """Cut each leaf's interval wherever one of its flows changes piece, has its mass, or is zero."""
    flows, everyone = leaves.flows, np.arange(len(leaves))
    leaf, slot = np.nonzero(leaves.factors >= 0)
    flow = leaves.factors[leaf, slot]
    counts, pieces = ragged.select(2 * flows.offsets, flow)
    dense = flows.base[flow] <= Base.NORMAL
    landmarks = flows.inverse(flow[dense, None], LANDMARKS)
    cuts = [(leaf.repeat(counts), flows.pieces.start[pieces]), (leaf[dense].repeat(len(LANDMARKS)), landmarks.ravel())]
    for owner in np.unique(leaf[flows.base[flow] == Base.POLYNOMIAL]):
        roots = leaves.roots(owner)
        cuts.append((np.full(len(roots), owner), roots))
    owners, points = map(np.concatenate, zip(*cuts, (everyone, leaves.low), (everyone, leaves.high)))
    order = np.lexsort((points, owners))
    owners, points = owners[order], points[order]
    offsets, finite = ragged.offsets_of(np.bincount(owners)), np.isfinite(points)
    span = ragged.reduce(np.maximum, np.where(finite, points, -np.inf), offsets, 0)
    span -= ragged.reduce(np.minimum, np.where(finite, points, np.inf), offsets, 0)
    # Only a density's landmarks show its scale. Halving mends a span that is too wide sooner than one too narrow.
    span = np.maximum(span, np.bincount(leaf[dense], minlength=len(leaves)) == 0)
    span = np.maximum(span, 1e-12 * ragged.reduce(np.maximum, np.where(finite, np.abs(points), 0), offsets, 0))
    points = points.clip(leaves.low[owners], leaves.high[owners])
    at = np.flatnonzero((owners[:-1] == owners[1:]) & (points[:-1] < points[1:]))
    leaf, low, high = owners[at], points[at], points[at + 1]
    # With this stretch a tail that falls as a slow power becomes nearly constant in τ.
    decay = np.where(np.isinf(low), tail(leaves, -1).decay[leaf], tail(leaves, 1).decay[leaf])
    return Panels(leaf, low, high, span[leaf] / 2, np.maximum(1, 1 / decay))
