"""Exact draws from real leaves, by inverting their distribution functions."""

from __future__ import annotations

import numpy as np

from pcli.arrays.choosing import choose
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real import bases, quadrature
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.parts import Interval

SHARES = 1 << 52  # so many equal cells of (0, 1) have middles that float64 holds exactly
HALVINGS = 46  # they place a draw to 7e-15 of its panel, well within the interpolant's own error


@quiet
def draw(leaves: FlowProducts, chosen: Array, rng: np.random.Generator) -> Array:
    """One value from each of the (chosen,) leaves, taken as distributions."""
    if not len(chosen):
        return np.zeros(0)
    used = np.bincount(chosen, minlength=len(leaves)) > 0
    leaves = leaves.take(np.flatnonzero(used))
    chosen = (used.cumsum() - 1)[chosen]

    values = np.empty(len(chosen))
    has_quantiles, images = _images(leaves)
    direct = has_quantiles[chosen]
    values[direct] = _draw_by_quantiles(leaves, images, chosen[direct], rng)
    others = np.flatnonzero(~has_quantiles)
    for run, batch in quadrature.in_batches(leaves.take(others)):
        wanted = np.flatnonzero(np.isin(chosen, others[run]))
        values[wanted] = _draw_by_panels(batch, others[run].searchsorted(chosen[wanted]), rng)
    return leaves.interval.take(chosen).clip(values)


def _images(leaves: FlowProducts) -> tuple[Array, Interval]:
    """(leaves,): which are densities whose base has usable quantiles, and their intervals in that base's units."""
    found = leaves.is_density
    flow = leaves.first_flow[found]
    images = Interval.whole(len(leaves))
    images.low[found] = leaves.flows.forward(flow, leaves.interval.low[found])
    images.high[found] = leaves.flows.forward(flow, leaves.interval.high[found])
    log_mass = bases.log_mass(leaves.flows.base[flow], images.low[found], images.high[found])
    usable = found.copy()
    usable[found] = ~np.isnan(log_mass)
    return usable, images


def _draw_by_quantiles(leaves: FlowProducts, images: Interval, chosen: Array, rng: np.random.Generator) -> Array:
    """(chosen,): draw from the base within the interval's image, and go back through the spline."""
    shares = (rng.integers(SHARES, size=len(chosen)) + 0.5) / SHARES  # never 0 or 1, whose quantiles are infinite
    flow = leaves.first_flow[chosen]
    y = bases.quantile(leaves.flows.base[flow], images.low[chosen], images.high[chosen], shares)
    return leaves.flows.inverse(flow, y)


def _draw_by_panels(leaves: FlowProducts, chosen: Array, rng: np.random.Generator) -> Array:
    """(chosen,): choose a panel of the quadrature by its mass, and invert the integral of its interpolant."""
    panels, masses = quadrature.refine(leaves)
    panel = choose(masses.log, panels.offsets(len(leaves)), chosen, rng.random(len(chosen)))
    logs = panels.integrand(leaves, quadrature.rule().nodes).log
    series = _integrated_interpolants(logs)[:, panel]
    totals = series.sum(axis=0)  # every Legendre polynomial is 1 at the right end
    tau = _bisect(series, rng.random(len(panel)) * totals)
    anchor, step, _ = panels.take(panel).points(tau[:, None])
    return (anchor + step)[:, 0]


def _integrated_interpolants(logs: Array) -> Array:
    """The (ORDER + 1, panels) Legendre series of the mass up to τ, up to a scale, from (panels, ORDER) log heights."""
    legendre = np.polynomial.legendre
    nodes, weights, _ = quadrature.rule()
    inverse_norms = 2 * np.arange(len(nodes)) + 1  # on (0, 1)
    to_coefficients = legendre.legvander(2 * nodes - 1, len(nodes) - 1) * weights[:, None] * inverse_norms
    heights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return legendre.legint((heights @ to_coefficients).T, lbnd=-1)


def _bisect(series: Array, targets: Array) -> Array:
    """The τ at which each increasing (terms, draws) Legendre series reaches one of (draws,) targets."""
    tau = np.full(len(targets), 0.5)
    step = 0.25
    for _ in range(HALVINGS):
        below = np.polynomial.legendre.legval(2 * tau - 1, series, tensor=False) < targets
        tau += np.where(below, step, -step)
        step /= 2
    return tau
