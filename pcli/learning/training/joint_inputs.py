"""Leaves over several variables in training: EM for normal and Student-t densities, with gaps. All is on the host.

EM takes a gap as its conditional mean, and a Student-t as a normal whose rows are weighted (Liu and Rubin 1995).
"""

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training_gaussians import LEAST_COUNT
from pcli.backends.training_leaves import Batch
from pcli.learning.data.standardization import FARTHEST
from pcli.learning.training.inputs import LeafBlock, LeafPart
from pcli.learning.training.parts import Step
from pcli.leaves.real.splines import Splines

FREEDOMS = (3.5, 200.0)  # the least has a variance, and the most is as good as normal
FREEDOM_STEP = 1.15  # the factor by which one batch may move it
POOLED_ROWS_PER_ENTRY = 0.012  # imagined rows with the usual scatter; few, as averaging several fits steadies them too
NARROWEST = 1e-10  # a variance in standard units, added so that a column that copies another leaves the scatter regular


class Standardizer(NamedTuple):
    """Takes the cells of some variables through their splines, if they have any, and then to standard units."""

    scope: Array  # (d,)
    splines: Splines | None
    centre: Array  # (d,)
    scale: Array  # (d,)

    def apply(self, columns: Array) -> tuple[Array, Array]:
        """From (variables, rows) cells to (rows, d) with nan for gaps, and the (rows,) logs of the map's determinant."""
        cells = columns[self.scope]
        gaps = np.isnan(cells)
        slopes = np.ones(cells.shape)
        if self.splines is not None:
            filled = np.where(gaps, 0.0, cells)
            cells, slopes = self.splines.along(self.splines.locate(np.arange(len(cells))[:, None], filled), filled)
        standard = ((cells.T - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)
        log_slopes = np.where(gaps.T, 0.0, np.log(slopes.T / self.scale))
        return np.where(gaps.T, np.nan, standard), log_slopes.sum(axis=1)


class _Gaps(NamedTuple):
    """Rows with equally many gaps."""

    rows: Array  # (rows,)
    places: Array  # (rows, gaps): which of the d variables
    scatter: Array  # (leaves, rows, gaps, gaps): theirs, given the row's other cells


class _Rows(NamedTuple):
    """What each leaf makes of a block of rows."""

    offsets: Array  # (leaves, rows, d): from its mean, with the conditional mean in each gap
    distances: Array  # (leaves, rows): Mahalanobis's, squared
    present: Array  # (rows,): how many cells
    gaps: list[_Gaps]


class Joints(LeafPart):
    """Leaves on one scope, which share their degrees of freedom."""

    stays_on_host = True

    def __init__(
        self, block: LeafBlock, standardizer: Standardizer, mean: Array, scatter: Array, freedom: float
    ) -> None:
        """`mean` is (leaves, d) and `scatter` is (leaves, d, d), both in standard units."""
        self.block = block
        self.standardizer = standardizer
        self.state = {"mean": mean, "scatter": scatter, "freedom": np.array(freedom)}

    def refresh(self) -> None:
        roots = np.linalg.cholesky(self.state["scatter"])
        whitening = np.linalg.inv(roots).swapaxes(1, 2)  # offsets @ whitening have the identity for scatter
        log_determinant = 2 * np.log(np.einsum("lii->li", roots)).sum(axis=1)
        self.working = (self.state["mean"], whitening, log_determinant, self.state["freedom"])

    def evaluate(self, batch: Batch, values: Array) -> _Rows:
        """Into (units, rows) values."""
        mean, whitening, log_determinant, freedom = self.working
        get = self.block.placement.device.get
        standard, log_slope = self.standardizer.apply(get(batch.cells))
        is_gap = np.isnan(standard)
        offsets = standard - mean[:, None]
        logs = np.empty((len(mean), len(standard)))
        logs[:] = -log_determinant[:, None] / 2
        gaps = _fill(offsets, is_gap, whitening) if is_gap.any() else []
        for some in gaps:
            logs[:, some.rows] += np.linalg.slogdet(some.scatter)[1] / 2
        white = offsets @ whitening
        rows = _Rows(offsets, np.einsum("lrd,lrd->lr", white, white), (~is_gap).sum(axis=1), gaps)
        logs += _log_base(rows, float(freedom))
        logs += log_slope + get(batch.log_stretch)[self.standardizer.scope].sum(axis=0)
        self.block.placement.loops.write_units(self.block.indices.units, logs[None], values)
        return rows

    def statistics(self, batch: Batch, shares: Array, kept: _Rows) -> Array:
        """(leaves, d + 2, d + 1): the weighted moments of (offsets, 1), and a last row of the count and the slope by the freedom."""
        shares = self.block.placement.loops.read_units(self.block.indices.units, shares)[0].astype(float)
        count, _, size = kept.offsets.shape
        freedom = float(self.working[-1])
        result = np.zeros((count, size + 2, size + 1))
        weights = shares
        if freedom < math.inf:
            weights = shares * (freedom + kept.present) / (freedom + kept.distances)
            result[:, -1, 1] = (shares * _log_base_slope(kept, freedom)).sum(axis=1)
        weighted = weights[:, :, None] * kept.offsets
        result[:, :size, :size] = weighted.swapaxes(1, 2) @ kept.offsets
        result[:, size, :size] = weighted.sum(axis=1)
        result[:, size, size] = weights.sum(axis=1)
        result[:, -1, 0] = shares.sum(axis=1)
        for some in kept.gaps:
            entries = (np.arange(count)[:, None, None, None], some.places[:, :, None], some.places[:, None, :])
            np.add.at(result, entries, shares[:, some.rows, None, None] * some.scatter)
        return result

    def begin(self, shares: Array, statistics: Array | None) -> None:
        """The running sums start at what the (units, 1) shares and the leaves themselves imply."""
        count = shares[self.block.units].ravel().astype(float)
        self.state.update(count=count, weight=count.copy(), squares=count[:, None, None] * self.state["scatter"])

    def update(self, statistics: Array, step: Step) -> None:
        """Blend (leaves, d + 2, d + 1) statistics into the running sums, which are about the running mean."""
        state = self.state
        size = state["mean"].shape[1]
        remembered = 1 - step.em_rate
        added = statistics * (step.em_rate * step.weight)
        count = remembered * state["count"] + added[:, -1, 0] + LEAST_COUNT
        weight = remembered * state["weight"] + added[:, size, size] + LEAST_COUNT
        shift = added[:, size, :size] / weight[:, None]
        squares = remembered * state["squares"] + added[:, :size, :size]
        squares -= weight[:, None, None] * shift[:, :, None] * shift[:, None, :]
        state.update(count=count, weight=weight, squares=squares, mean=state["mean"] + shift)
        state["scatter"] = shrunk(squares, count)
        if state["freedom"] < math.inf:
            factor = FREEDOM_STEP ** (np.sign(statistics[:, -1, 1].sum()) * step.em_rate**0.5)
            state["freedom"] = np.clip(state["freedom"] * factor, *FREEDOMS)


def shrunk(squares: Array, count: Array) -> Array:
    """The (leaves, d, d) scatters, from sums of squares over (leaves,) counts of rows, pulled towards the usual one."""
    size = squares.shape[1]
    imagined = 1 + POOLED_ROWS_PER_ENTRY * size**2
    usual = squares.sum(axis=0) / max(count.sum(), 1)
    scatter = (squares + imagined * usual) / (count + imagined)[:, None, None]
    scatter = (scatter + scatter.swapaxes(1, 2)) / 2
    diagonal = np.einsum("lii->li", scatter)
    diagonal += NARROWEST * (1 + diagonal)
    return scatter


def _fill(offsets: Array, is_gap: Array, whitening: Array) -> list[_Gaps]:
    """Put the conditional means into (leaves, rows, d) offsets, where the (rows, d) flags are set.

    It goes through the precision matrices, so that each row needs only a system as large as its gaps.
    """
    precision = whitening @ whitening.swapaxes(1, 2)
    offsets[:, is_gap] = 0
    pulls = offsets @ precision
    counts = is_gap.sum(axis=1)
    found = []
    for count in np.unique(counts[counts > 0]).tolist():
        rows = np.flatnonzero(counts == count)
        places = np.nonzero(is_gap[rows])[1].reshape(len(rows), count)
        patterns, pattern = np.unique(places, axis=0, return_inverse=True)
        scatter = np.linalg.inv(precision[:, patterns[:, :, None], patterns[:, None, :]])[:, pattern.ravel()]
        offsets[:, rows[:, None], places] = -np.einsum("lrij,lrj->lri", scatter, pulls[:, rows[:, None], places])
        found.append(_Gaps(rows, places, scatter))
    return found


def _log_base(rows: _Rows, freedom: float) -> Array:
    """The (leaves, rows) log densities of the standard normal or Student-t in as many dimensions as are present."""
    from scipy.special import gammaln

    if freedom == math.inf:
        return -(rows.distances + rows.present * math.log(2 * math.pi)) / 2
    power = (freedom + rows.present) / 2
    log_peak = gammaln(power) - gammaln(freedom / 2) - rows.present / 2 * math.log(freedom * math.pi)
    return log_peak - power * np.log1p(rows.distances / freedom)


def _log_base_slope(rows: _Rows, freedom: float) -> Array:
    """Twice the (leaves, rows) derivative of `_log_base` by the degrees of freedom."""
    from scipy.special import digamma

    of_peak = digamma((freedom + rows.present) / 2) - digamma(freedom / 2)
    return of_peak - np.log1p(rows.distances / freedom) + (rows.distances - rows.present) / (freedom + rows.distances)
