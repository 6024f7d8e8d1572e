"""Where leaves peak, and their means and variances."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import quadrature
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Base, Flows
from pcli.leaves.real.integrals import integrals


def modes(reals: FlowProducts) -> tuple[Array, Array]:
    """Two (leaves,) arrays: each leaf's likeliest value, and the log of its magnitude there."""
    x = np.zeros(len(reals))
    alive = np.flatnonzero(reals.nonzero)
    for rows, batch in quadrature.in_batches(reals.take(alive)):
        x[alive[rows]] = _real_modes(batch)
    return x, reals.at(x[:, None]).log[:, 0]


@quiet
def _real_modes(reals: FlowProducts) -> Array:
    """The best of the candidates: the interval's ends, and every point at which the slope may vanish."""
    lone = (
        ((reals.factors >= 0).sum(axis=1) == 1)
        & ~reals.logarithms.any(axis=1)
        & (reals.bases <= Base.NORMAL).all(axis=1)
    )
    found = [(np.arange(len(reals)).repeat(2), np.c_[reals.low, reals.high].ravel())]
    knots = np.append(ragged.lengths(reals.flows.offsets), 1)[reals.factors]
    gaussian = (
        ((reals.factors < 0) | (reals.bases == Base.NORMAL) & (knots == 1)).all(axis=1)
        & ~reals.logarithms.any(axis=1)
        & ~lone
    )
    for chosen, candidates in (
        (lone, _stationary_points),
        (gaussian, _weighted_means),
        (~lone & ~gaussian, _panel_peaks),
    ):
        rows = np.flatnonzero(chosen)
        if len(rows):
            leaf, x = candidates(reals.take(rows))
            found.append((rows[leaf], x))
    leaf, x = map(np.concatenate, zip(*found))
    x = np.where(np.isfinite(x), x, 0.0)
    x = x.clip(reals.low[leaf], np.nextafter(reals.high[leaf], -np.inf))
    order = np.argsort(leaf, kind="stable")
    logs = reals.take(leaf[order]).at(x[order, None]).log[:, 0]
    return x[order][ragged.argmax(logs, ragged.offsets_of(np.bincount(leaf)))]


def _stationary_points(reals: FlowProducts) -> tuple[Array, Array]:
    """The flow paper's Lemma 3: on each piece the density's slope vanishes at the roots of a quadratic.

    With w = 1 + bend·t and y·w = y₀ + e·t, the t₃ density is ∝ w² / (w² + (y·w)² / 3)². Setting the slope of its
    logarithm to zero gives 3·bend·w² + 2·slope·y·w + bend·(y·w)² = 0, and for a normal base 2·bend·w² + slope·y·w = 0.
    """
    flows, flow = reals.flows, reals.factors[:, 0]
    counts, piece = ragged.select(2 * flows.offsets, flow)
    start, knot, y, slope, bend = (column[piece] for column in flows.pieces)
    e, student = slope + bend * y, flows.base[flow].repeat(counts) == Base.T3
    ww, yw, yy = np.where(student, 3, 2) * bend, np.where(student, 2, 1) * slope, np.where(student, bend, 0)
    a, b, c = ww * bend**2 + yy * e**2, 2 * ww * bend + yw * e + 2 * yy * y * e, ww + yw * y + yy * y**2
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    return ragged.owners(counts).repeat(3), np.c_[start, knot + q / a, knot + c / q].ravel()


def _weighted_means(reals: FlowProducts) -> tuple[Array, Array]:
    x, y, slope, _ = np.moveaxis(reals.flows.knots[reals.flows.offsets[np.maximum(reals.factors, 0)]], -1, 0)
    precisions = reals.exponents[:, 0, 1:] * slope**2
    return np.arange(len(reals)), (precisions * (x - y / slope)).sum(axis=1) / precisions.sum(axis=1)


def _panel_peaks(reals: FlowProducts) -> tuple[Array, Array]:
    """For other leaves: narrow down on the highest node of every panel that the quadrature resolves."""
    panels, _ = quadrature.refine(reals)
    panels = panels.take(np.isfinite(panels.high - panels.low))
    rows, low, high = reals.take(panels.leaf), panels.low, panels.high
    pieces, at = rows.locate(low[:, None]), np.arange(len(low))
    for _ in range(12):
        x = np.linspace(low, high, 17, axis=1)
        best = rows.on_pieces(pieces, x).log.argmax(axis=1)
        low, high = x[at, np.maximum(best - 1, 0)], x[at, np.minimum(best + 1, 16)]
    return panels.leaf, _polished(rows, pieces, x[at, best], panels)


def _polished(rows: FlowProducts, pieces: list[Array], x: Array, panels: quadrature.Panels) -> Array:
    """A peak is flat, so comparing heights finds half of its digits. A step of Newton's method finds the rest."""
    h = 1e-3 * (panels.high - panels.low)
    a, b, c, d, e = rows.on_pieces(pieces, x[:, None], h[:, None] * np.arange(-2, 3)).log.T
    step = -h * (8 * (d - b) - (e - a)) / (16 * (b + d) - (a + e) - 30 * c)
    return np.where(np.abs(step) < 0.1 * h, (x + step).clip(panels.low, panels.high), x)


def powers_about(centres: Array, order: int) -> FlowProducts:
    """The leaves (x − centre)^order."""
    line = FlowProducts.of(Flows.affine(Base.POLYNOMIAL, centres, 1.0, np.tile([0.0, 1.0], (len(centres), 1))))
    return line**order if order else FlowProducts.ones(len(centres))


@quiet
def moments(reals: FlowProducts, variance: bool) -> tuple[Array, Array]:
    """Each leaf's mean and, if asked, its variance. Both are taken about a point inside it, to keep their digits."""
    masses, (mean, spread) = integrals(reals), np.zeros((2, len(reals)))
    alive = np.flatnonzero(np.isfinite(masses.log))
    for rows, batch in quadrature.in_batches(reals.take(alive)):
        batch, per_mass = batch.compact(), Signed(-masses.log[alive[rows]], masses.negative[alive[rows]])
        anchor = _real_modes(batch)
        mean[alive[rows]] = centre = anchor + (integrals(batch * powers_about(anchor, 1)) * per_mass).values()
        if variance:
            spread[alive[rows]] = (
                integrals(batch * powers_about(np.nan_to_num(centre, posinf=0, neginf=0), 2)) * per_mass
            ).values()
    return mean, spread
