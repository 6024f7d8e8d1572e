"""Adaptive Gauss-Legendre quadrature, batched over real leaves and carried out on logarithms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import Bounded
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.quadrature import Densities, Estimates, Integrands, QuadratureLoops, Rule, loops_for
from pcli.leaves.real import noise, values
from pcli.leaves.real.bases import LOG_NORMAL, LOG_T3, Base, is_density
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.panels import Panels, cut_counts, first_panels
from pcli.leaves.real.parts import Logarithms
from pcli.runtime.errors import NotTractable

ORDER = 16  # nodes to a panel, which trades the work on each for the number of halvings
TOLERANCE = 1e-10  # the ten digits that pcli promises. It bounds the interpolant's error; the integral's is far less
LOG_ROUNDING = 1e-14  # relative: what a logarithm is off by after a few dozen rounded operations
GAIN_MARGIN = 10  # on the root of the interpolant's relative error. It covers a fractional power at a panel's end
ROUGH_NODES = np.array([0.1, 0.9])  # the larger of two values near the ends stands for a whole panel's rounding
MAX_ROUNDS = 400  # of halving: room for scales that differ by 2⁴⁰⁰, or 1e120
PATIENT_ROUNDS = 3  # of halving, after which it is worth asking whether only rounding is left
LOG_TERMS = 100  # about the size of the terms that a logarithm adds up, each with its rounding
MAX_PANELS = 2_000_000  # in one round; it trades the hardest integrand for the time and memory before a refusal
PANELS_AT_ONCE = 2048  # an array of their nodes then takes about 300 kB, and stays in the cache
CUTS_AT_ONCE = 8 * PANELS_AT_ONCE  # leaves are refined together, which trades memory for fewer rounds in Python


@cache
def rule() -> Rule:
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(ORDER)
    inverse_norms = np.arange(ORDER) + 0.5  # ∫ Pₖ² = 1 / (k + ½)
    to_coefficients = legendre.legvander(nodes, ORDER - 1) * inverse_norms * weights[:, None]
    to_ends = to_coefficients @ legendre.legvander([-1.0, 1.0], ORDER - 1).T
    return Rule((nodes + 1) / 2, weights / 2, np.c_[to_coefficients[:, -2:], to_ends])


@quiet
def integrate(leaves: FlowProducts) -> Bounded:
    """The (leaves,) integrals of leaves whose tails converge."""
    parts = [Bounded.stored(Signed.ones(0))]
    cuts = cut_counts(leaves)
    loops = loops_for(cuts.sum())
    for run in ragged.batches(cuts, CUTS_AT_ONCE):
        batch = leaves.take(run)
        panels, estimates = _refine(batch, loops)
        # The rule is exact to twice the interpolant's degree, so it gains most on the panels that are best resolved.
        log_gain = np.minimum(0, (estimates.log_error - estimates.log_magnitude) / 2 + np.log(GAIN_MARGIN))
        log_errors = np.fmax(estimates.log_error + log_gain, -np.inf)
        log_errors = np.logaddexp(log_errors, _log_roundings(batch, panels))
        masses = Bounded.within(Signed(estimates.log_mass, estimates.negative), log_errors)
        parts.append(masses.sum_rows(panels.offsets(len(batch))))
    return Bounded.join(parts)


def _log_roundings(leaves: FlowProducts, panels: Panels) -> Array:
    """(panels,): the log of the integral of the integrand's rounding, for which a rough rule will do."""
    parts = []
    for start in range(0, len(panels.leaf), CUTS_AT_ONCE):
        some = panels.take(slice(start, start + CUTS_AT_ONCE))
        own = leaves.take(some.leaf)
        anchor, step, log_jacobian = map(np.asfortranarray, some.points(ROUGH_NODES))  # numpy is slow along short rows
        logs = noise.log_errors(own, values.locate(own, some.low[:, None]), anchor, step) + log_jacobian
        parts.append(np.fmax.reduce(logs, axis=1, initial=-np.inf))
    return np.concatenate(parts)


def in_batches(leaves: FlowProducts) -> Iterator[tuple[slice, FlowProducts]]:
    """Runs of leaves with a bounded number of first panels, and where each run stands."""
    for run in ragged.batches(cut_counts(leaves), CUTS_AT_ONCE):
        yield run, leaves.take(run)


def refine(leaves: FlowProducts) -> tuple[Panels, Signed]:
    """Panels that are each resolved or negligible, in order, with their (panels,) integrals."""
    panels, estimates = _refine(leaves, QuadratureLoops())
    return panels, Signed(estimates.log_mass, estimates.negative)


@quiet
def _refine(leaves: FlowProducts, loops: QuadratureLoops) -> tuple[Panels, Estimates]:
    """Halve panels until each is good enough."""
    panels = first_panels(leaves)
    largest_done = np.full(len(leaves), -np.inf)  # the log magnitude of each leaf's largest finished panel
    done: list[Panels] = []
    found: list[Estimates] = []
    for halvings in range(MAX_ROUNDS):
        if halvings == PATIENT_ROUNDS:
            largest_done = np.maximum(largest_done, _least_magnitudes(leaves, panels, loops))
        estimates = _estimate_all(leaves, panels, loops)
        good = _good_enough(panels, estimates, largest_done)
        np.maximum.at(largest_done, panels.leaf[good], estimates.log_magnitude[good])
        done.append(panels.take(good))
        found.append(Estimates(*(column[good] for column in estimates)))
        if good.all():
            panels = Panels.join(done)
            order = np.lexsort((panels.low, panels.leaf))
            return panels.take(order), Estimates(*(np.concatenate(column)[order] for column in zip(*found)))
        panels = panels.take(~good).halved()
        too_narrow = not (panels.low < panels.high).all()
        if too_narrow or len(panels.leaf) > MAX_PANELS or np.isnan(estimates.log_error).any():
            break
    raise NotTractable(
        "the integral of a real leaf does not reach ten digits: it converges too slowly, or is narrower than "
        "float64 resolves. --estimate N gives a Monte Carlo value instead."
    )


def _least_magnitudes(leaves: FlowProducts, panels: Panels, loops: QuadratureLoops) -> Array:
    """(leaves,): the log magnitude below which rounding leaves fewer digits than the tolerance asks for.

    The logarithm of a ratio of two almost equal densities is almost 0, but as rounded as that of either.
    """
    least = np.full(len(leaves), -np.inf)
    if leaves.logarithms.constant.shape[1] == 1:
        bare = replace(leaves, logarithms=Logarithms.none(len(leaves), factors=leaves.powers.count))
        bounded = panels.take(leaves.holds_varying_logarithm[panels.leaf] & np.isfinite(panels.width))
        if len(bounded.leaf):
            np.maximum.at(least, bounded.leaf, _estimate_all(bare, bounded, loops).log_magnitude)
    return least + np.log(LOG_TERMS * LOG_ROUNDING / TOLERANCE)


def _good_enough(panels: Panels, estimates: Estimates, largest_done: Array) -> Array:
    """(panels,): whether its error is small beside the largest panel of its leaf, the finished ones included."""
    largest = largest_done.copy()
    np.maximum.at(largest, panels.leaf, estimates.log_magnitude)
    # A logarithm in the millions has fewer digits to give than the tolerance asks for.
    allowed = largest + np.log(TOLERANCE + LOG_ROUNDING * np.abs(largest))
    return (estimates.log_error <= allowed[panels.leaf]) | (estimates.log_error == -np.inf)


def _estimate_all(leaves: FlowProducts, panels: Panels, loops: QuadratureLoops) -> Estimates:
    starts = range(0, len(panels.leaf), PANELS_AT_ONCE)
    parts = [_estimate(leaves, panels.take(slice(start, start + PANELS_AT_ONCE)), loops) for start in starts]
    return Estimates(*(np.concatenate(column) for column in zip(*parts)))


def _estimate(leaves: FlowProducts, panels: Panels, loops: QuadratureLoops) -> Estimates:
    """The loops take products of densities. Other bases, and what leaves plain numbers' range, go the general way."""
    tau = np.r_[rule().nodes, 0.0, 1.0]
    unbounded = np.isinf(panels.width)
    own = leaves.take(panels.leaf)
    if own.powers.count and (is_density(own.bases) | ~own.powers.in_use).all():
        anchor, step, log_jacobian = panels.points(tau)
        found = loops.values(_integrands(own, panels), anchor, step)
        found = Signed(found.log + log_jacobian, found.negative ^ own.scale.negative[:, None])
        found.log[unbounded, ORDER] = 0
        beyond = np.flatnonzero(~np.isfinite(found.log.sum(axis=1)))
        if len(beyond):
            found[beyond] = panels.take(beyond).integrand(leaves, tau)
    else:
        found = panels.integrand(leaves, tau)
    found.log[unbounded, ORDER] = -np.inf  # τ = 0 lies at infinity
    return loops.estimates(rule(), found, unbounded)


def _integrands(leaves: FlowProducts, panels: Panels) -> Integrands:
    """From a leaf for each panel, whose factors are all densities."""
    flows = leaves.flows
    flow = leaves.powers.flow_or_any.T  # (factors, panels)
    piece = flows.locate(flow, panels.low)
    _, *pieces = flows.splines.pieces
    x, y, slope, bend = (column[piece] for column in pieces)
    heavy = flows.base[flow] == Base.T3
    log_peak = np.where(heavy, LOG_T3, LOG_NORMAL)
    densities = Densities(x, y, slope, bend, flows.maps[flow, 0], flows.maps[flow, 1], log_peak, heavy)
    logarithms = leaves.logarithms
    return Integrands(leaves.scale.log, densities, leaves.powers.exponent.T, logarithms.constant.T, logarithms.weight.T)
