"""Exact draws from leaves, by inverting their distribution functions."""

from __future__ import annotations

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.choosing import choose
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real import bases, quadrature
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.integrals import single_density


def draw(reals: FlowProducts, chosen: Array, rng: np.random.Generator) -> Array:
    """One value from each of the (chosen,) leaves, taken as distributions."""
    if not len(chosen):
        return np.zeros(0)
    used = np.bincount(chosen, minlength=len(reals)) > 0
    return _draw_reals(reals.take(np.flatnonzero(used)), (used.cumsum() - 1)[chosen], rng)


@quiet
def _draw_reals(reals: FlowProducts, chosen: Array, rng: np.random.Generator) -> Array:
    flows, simple, values = reals.flows, single_density(reals), np.empty(len(chosen))
    flow, (low, high) = np.zeros(len(reals), np.int64), np.zeros((2, len(reals)))
    flow[simple] = reals.factors[simple, :1].ravel()
    low[simple], high[simple] = (flows.forward(flow[simple], end[simple]) for end in (reals.low, reals.high))
    simple[simple] = ~np.isnan(bases.log_mass(flows.base[flow[simple]], low[simple], high[simple]))
    at = chosen[simple[chosen]]
    shares = (rng.integers(1 << 52, size=len(at)) + 0.5) / (1 << 52)  # never 0 or 1, whose quantiles are infinite
    values[simple[chosen]] = flows.inverse(flow[at], bases.quantile(flows.base[flow[at]], low[at], high[at], shares))
    others = np.flatnonzero(~simple)
    for rows, batch in quadrature.in_batches(reals.take(others)):
        wanted = np.flatnonzero(np.isin(chosen, others[rows]))
        values[wanted] = _draw_by_panels(batch, others[rows].searchsorted(chosen[wanted]), rng)
    return values.clip(reals.low[chosen], np.nextafter(reals.high[chosen], -np.inf))


def _draw_by_panels(reals: FlowProducts, chosen: Array, rng: np.random.Generator) -> Array:
    """Choose a panel of the quadrature by its mass, and invert the integral of its interpolant by bisection."""
    legendre, (nodes, weights, _) = np.polynomial.legendre, quadrature.rule()
    panels, masses = quadrature.refine(reals)
    panel = choose(
        masses.log, ragged.offsets_of(np.bincount(panels.leaf, minlength=len(reals))), chosen, rng.random(len(chosen))
    )
    logs = panels.values(reals, nodes).log
    basis = legendre.legvander(2 * nodes - 1, len(nodes) - 1) * weights[:, None] * (2 * np.arange(len(nodes)) + 1)
    integral = legendre.legint((np.exp(logs - logs.max(axis=1, keepdims=True)) @ basis).T, lbnd=-1)[:, panel]
    target, tau = rng.random(len(panel)) * integral.sum(axis=0), np.full(len(panel), 0.5)
    for halving in range(2, 48):
        tau += np.where(legendre.legval(2 * tau - 1, integral, tensor=False) < target, 1, -1) * 0.5**halving
    anchor, step, _ = panels.take(panel).points(tau[:, None])
    return (anchor + step)[:, 0]
