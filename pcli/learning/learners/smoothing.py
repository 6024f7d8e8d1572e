"""Turns counts of a variable's cells in several groups of rows into probabilities, as validation prefers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.cells import Cells

# Imagined rows in each group, for validation to choose from. A tie takes the first.
BACKOFFS = np.array([3000, 300, 100, 30, 10, 3, 1, 0.1, 0.01])  # that follow the marginal
GUIDANCES = np.array([1000, 300, 100, 30, 10, 3, 0])  # that follow what is expected of the group
SURPRISES = 0.5  # imagined validation rows whose cell ignores their group: a few rows cannot show that none does
SURPRISE_PLACES = 200  # over which those are spread
STEADY_ROWS = 10  # in a cell with fewer, a change of the marginal is mostly noise


@dataclass(frozen=True, eq=False)
class Smoothing:
    """A point's many rows need less smoothing than the few in each other cell, so the two are smoothed apart."""

    points: Array  # (cells,) flags
    coarse: _Blend  # over the ordinary cells as one, and then each point
    fine: _Blend  # among the ordinary cells

    @staticmethod
    def tuned(cells: Cells, variable: int, counts: Array, expected: Array | None, checked: Array) -> Smoothing:
        """The one under which the validation rows are likeliest.

        `counts` and any `expected` probabilities are (groups, cells). `checked` is (rows,): each validation row's
        place in the flattened counts.
        """
        prior = _Prior(cells.masses[variable][None], expected)
        size = counts.shape[1]
        cuts = cells.cuts.get(variable)
        points = cuts.points if cuts else np.zeros(size, bool)
        group, cell = np.divmod(checked, size)
        coarse = _Blend.tuned(
            counts=_lumped(counts, points),
            prior=prior.changed(lambda weights: _lumped(weights, points)),
            kernels=[],
            checked=(group, (points.cumsum() * points)[cell]),
        )
        ordinary = ~points
        fine = _Blend.tuned(
            counts=counts[:, ordinary],
            prior=prior.changed(lambda weights: _normalised(weights[:, ordinary])),
            kernels=cuts.kernels() if cuts else [],
            checked=(group[ordinary[cell]], ordinary.cumsum()[cell[ordinary[cell]]] - 1),
        )
        return Smoothing(points, coarse, fine)

    def probabilities(self, counts: Array) -> Array:
        """From counts, both (groups, cells)."""
        coarse = self.coarse.probabilities(_lumped(counts, self.points))
        probabilities = np.empty(counts.shape)
        probabilities[:, ~self.points] = coarse[:, :1] * self.fine.probabilities(counts[:, ~self.points])
        probabilities[:, self.points] = coarse[:, 1:]
        return probabilities


class _Prior(NamedTuple):
    """What imagined rows may follow."""

    marginal: Array  # (1, cells)
    expected: Array | None  # (groups, cells), if anything is

    def changed(self, change: Callable[[Array], Array]) -> _Prior:
        return _Prior(change(self.marginal), None if self.expected is None else change(self.expected))


@dataclass(frozen=True, eq=False)
class _Blend:
    kernel: Array | None  # (cells, cells); spreads a count over the neighbouring cells
    backoff: Array  # (1, cells) imagined rows that follow the marginal, none of them 0
    guidance: Array  # (groups, cells) imagined rows that follow what is expected
    totals: Array  # (cells,) the rows that it was tuned on

    @staticmethod
    def tuned(counts: Array, prior: _Prior, kernels: Sequence[Array], checked: tuple[Array, Array]) -> _Blend:
        """For (groups, cells) counts and (cells, cells) kernels. `checked` is validation's (rows,) groups and cells."""
        group, cell, rows = _with_surprises(*checked, counts.shape[1])
        expected = np.zeros(counts.shape) if prior.expected is None else prior.expected
        guidances = np.zeros((1, 1)) if prior.expected is None else GUIDANCES[:, None]
        backoffs = BACKOFFS[:, None, None]
        # These two are (backoffs, guidances, places) and (backoffs, guidances).
        imagined = backoffs * prior.marginal[0, cell] + guidances * expected[group, cell]
        log_totals = np.log(backoffs + guidances + counts.sum(axis=1)) @ np.bincount(group, rows, len(counts))
        candidates = [*kernels, None]
        scores = [np.log(_spread(counts, kernel)[group, cell] + imagined) @ rows - log_totals for kernel in candidates]
        kernel, backoff, guidance = np.unravel_index(np.argmax(scores), np.shape(scores))
        return _Blend(
            kernel=candidates[kernel],
            backoff=BACKOFFS[backoff] * prior.marginal,
            guidance=guidances[guidance] * expected,
            totals=counts.sum(axis=0),
        )

    def probabilities(self, counts: Array) -> Array:
        """From counts, both (groups, cells). Where rows with gaps have moved the marginal, the backoff follows it."""
        totals = counts.sum(axis=0)
        as_tuned = self.totals * totals.sum() / max(1, self.totals.sum())
        tilt = (totals + STEADY_ROWS) / (as_tuned + STEADY_ROWS)
        backoff = self.backoff.sum() * _normalised(self.backoff * tilt)
        return _normalised(_spread(counts, self.kernel) + backoff + self.guidance)


def _normalised(weights: Array) -> Array:
    """The (groups, cells) weights, adding up to 1 in each group."""
    return weights / weights.sum(axis=1, keepdims=True)


def _lumped(weights: Array, points: Array) -> Array:
    """The (groups, 1 + points) weights from (groups, cells): of all that lack a flag in `points`, then of the rest."""
    return np.c_[weights[:, ~points].sum(axis=1), weights[:, points]]


def _spread(counts: Array, kernel: Array | None) -> Array:
    """The (groups, cells) counts after a (cells, cells) kernel."""
    return counts if kernel is None else counts @ kernel


def _with_surprises(groups: Array, cells: Array, size: int) -> tuple[Array, Array, Array]:
    """The group, cell and rows of some (places,): those of (rows,) groups and cells, and groups with others' cells."""
    places, rows = np.unique(groups * size + cells, return_counts=True)
    group, cell = np.divmod(places, size)
    others = np.roll(cells[:SURPRISE_PLACES], 1)
    shares = np.full(len(others), SURPRISES) / len(others)
    return np.r_[group, groups[:SURPRISE_PLACES]], np.r_[cell, others], np.r_[rows, shares]
