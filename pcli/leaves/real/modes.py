"""Where real leaves peak, and how high."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real import piecewise, quadrature, values
from pcli.leaves.real.bases import LOG_NORMAL, LOG_T3, Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.panels import Panels

GRID_CELLS = 16  # a zoom keeps the two cells beside the best point, so it narrows eightfold
ZOOMS = 12  # 8⁻¹² is 1e-11 of a panel, past the eight digits that comparing heights can tell
STENCIL_STEP = 1e-3  # of a panel: the differences' error goes as its fourth power, and their rounding as its inverse
LONGEST_STEP = 0.1  # of the stencil's step. The zooms end far closer than this, so a longer step means no smooth peak


@quiet
def log_bounds(leaves: FlowProducts) -> Array:
    """(leaves,): a bound for constants and densities. Other leaves give nan.

    A density is at most its base's peak times its steepest slope. On a shared linear spline that slope may lie far
    from the leaf's mass, so there the peak itself is found.
    """
    bounds = np.where(leaves.is_constant, leaves.scale.log, np.nan)
    if len(leaves):
        found = leaves.is_density
        flow = leaves.first_flow[found]
        log_peak = np.where(leaves.flows.base[flow] == Base.T3, LOG_T3, LOG_NORMAL)
        bounds[found] = leaves.scale.log[found] + np.log(leaves.flows.steepest()[flow]) + log_peak
        linear = np.flatnonzero(found & piecewise.is_piecewise_gaussian(leaves))
        _, peaks = piecewise.peaks(leaves.take(linear))
        bounds[linear] = leaves.scale.log[linear] + peaks
    return bounds


def modes(leaves: FlowProducts) -> tuple[Array, Array]:
    """Two (leaves,) arrays: each leaf's likeliest value, and the log of its magnitude there."""
    x, _ = piecewise.peaks(leaves)
    x[~leaves.nonzero] = 0
    alive = np.flatnonzero(np.isnan(x))
    for run, batch in quadrature.in_batches(leaves.take(alive)):
        x[alive[run]] = likeliest(batch)
    return x, values.at(leaves, x[:, None]).log[:, 0]


@quiet
def likeliest(leaves: FlowProducts) -> Array:
    """The (leaves,) best of their candidates, for leaves that are not zero."""
    leaf, x = _candidates(leaves)
    order = np.argsort(leaf, kind="stable")
    owners = leaves.take(leaf[order])
    x = owners.interval.clip(np.where(np.isfinite(x), x, 0.0)[order])
    logs = values.at(owners, x[:, None]).log[:, 0]
    return x[ragged.argmax(logs, ragged.offsets_of(np.bincount(leaf)))]


def _candidates(leaves: FlowProducts) -> tuple[Array, Array]:
    """(candidates,) leaves and points: the ends, the jumps, and wherever the slope may vanish. Some are not finite."""
    ends = np.c_[leaves.interval.low, leaves.interval.high]
    found = [(np.arange(len(leaves)).repeat(2), ends.ravel()), _beside_kinks(leaves)]
    density = leaves.is_power_of_density
    gaussian = leaves.has_only_gaussians & ~leaves.holds_logarithm & ~density
    other = ~density & ~gaussian
    for suited, search in ((density, _stationary_points), (gaussian, _weighted_means), (other, _panel_peaks)):
        chosen = np.flatnonzero(suited)
        if len(chosen):
            leaf, x = search(leaves.take(chosen))
            found.append((chosen[leaf], x))
    leaf, x = (np.concatenate(column) for column in zip(*found))
    return leaf, x


def _beside_kinks(leaves: FlowProducts) -> tuple[Array, Array]:
    """(candidates,): a leaf jumps at a kink, so it may be highest there or at the last point before."""
    flows = leaves.flows
    leaf, flow = leaves.factors
    kinked = flows.splines.is_kinked[flows.spline[flow]]
    leaf = leaf[kinked]
    counts, x = flows.breaks_within(flow[kinked], leaves.interval.low[leaf], leaves.interval.high[leaf])
    return leaf.repeat(2 * counts), np.c_[x, np.nextafter(x, -np.inf)].ravel()


def _stationary_points(leaves: FlowProducts) -> tuple[Array, Array]:
    """(candidates,) for one density: each piece's start, and the roots of a quadratic (the flow paper's Lemma 3).

    At a distance t from the knot, the weight w = 1 + bend·t and the numerator n = g·w = y + rate·t are both linear.
    The t₃ density is ∝ w² / (w² + n²/3)². Setting the slope of its logarithm to zero gives
    3·bend·w² + 2·slope·n + bend·n² = 0, and a normal base gives 2·bend·w² + slope·n = 0.
    """
    flow = leaves.first_flow
    counts, (start, knot, y, slope, bend) = leaves.flows.pieces_of(flow)
    student = leaves.flows.base[flow].repeat(counts) == Base.T3
    rate = slope + bend * y
    of_ww = np.where(student, 3, 2) * bend
    of_n = np.where(student, 2, 1) * slope
    of_nn = np.where(student, bend, 0)

    # The same equation as a·t² + b·t + c = 0, solved in the form in which nothing cancels.
    a = of_ww * bend**2 + of_nn * rate**2
    b = 2 * of_ww * bend + of_n * rate + 2 * of_nn * y * rate
    c = of_ww + of_n * y + of_nn * y**2
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    points = np.c_[start, knot + q / a, knot + c / q]
    return ragged.owners(counts).repeat(points.shape[1]), points.ravel()


def _weighted_means(leaves: FlowProducts) -> tuple[Array, Array]:
    """(candidates,) for products of Gaussians: the mean of their means, weighted by their precisions."""
    knots = leaves.flows.first_knots(leaves.powers.flow_or_any)
    precisions = leaves.powers.exponent * knots.slope**2
    return np.arange(len(leaves)), (precisions * knots.root).sum(axis=1) / precisions.sum(axis=1)


def _panel_peaks(leaves: FlowProducts) -> tuple[Array, Array]:
    """(candidates,) for any leaf: zoom in on the highest point of every bounded panel that the quadrature resolves."""
    panels, _ = quadrature.refine(leaves)
    panels = panels.take(np.isfinite(panels.width))
    owners = leaves.take(panels.leaf)
    pieces = values.locate(owners, panels.low[:, None])
    panel = np.arange(len(owners))
    low = panels.low
    high = panels.high
    for _ in range(ZOOMS):
        grid = np.linspace(low, high, GRID_CELLS + 1, axis=1)
        best = values.on_pieces(owners, pieces, grid).log.argmax(axis=1)
        low = grid[panel, np.maximum(best - 1, 0)]
        high = grid[panel, np.minimum(best + 1, GRID_CELLS)]
    return panels.leaf, _polished(owners, pieces, grid[panel, best], panels)


def _polished(owners: FlowProducts, pieces: list[Array], x: Array, panels: Panels) -> Array:
    """A peak is flat, so comparing heights finds half of the digits of (panels,) x. A Newton step finds the rest."""
    h = STENCIL_STEP * panels.width
    stencil = h[:, None] * np.arange(-2, 3)
    far_left, left, centre, right, far_right = values.on_pieces(owners, pieces, x[:, None], stencil).log.T
    # The five-point differences: 12h times the first derivative, and 12h² times the second.
    first = 8 * (right - left) - (far_right - far_left)
    second = 16 * (left + right) - (far_left + far_right) - 30 * centre
    step = -h * first / second
    return np.where(np.abs(step) < LONGEST_STEP * h, (x + step).clip(panels.low, panels.high), x)
