"""Further features for the teacher: how two real columns that rise together differ, as an end does from its start.

A tree that splits one column at a time needs a whole staircase to see such a difference.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding
from pcli.learning.learners.target.trees import Columns

LEAST_CORRELATION = 0.9  # with less, the difference is about as easy to see in the columns themselves
MAX_CONTRASTS = 8  # each takes as long as a column
CODES = 64  # of a contrast, at its quantiles
ROWS = 10_000  # that choose the pairs and their slopes
KEPT = 0.95  # the share of the rows, nearest to a first line, that the second is fitted to; the rest may be wild


class _Contrast(NamedTuple):
    pair: list[int]  # of variables
    terms: list[Array]  # (codes + 1,) for each of them: what it adds, with nan for a gap
    edges: Array  # (CODES − 1,)

    def codes(self, codes: Array) -> Array:
        """(rows,), from (variables, rows)."""
        first, second = (terms.take(codes[at]) for at, terms in zip(self.pair, self.terms))
        return np.where(np.isnan(first + second), CODES, self.edges.searchsorted(first + second)).astype(codes.dtype)


@dataclass(frozen=True, eq=False)
class Contrasts:
    """They are numbered after the variables."""

    columns: Columns  # the variables and the contrasts
    _contrasts: list[_Contrast]

    @staticmethod
    def of(coding: Coding, features: Array, codes: Array) -> Contrasts:
        """Between the (features,), from (variables, rows) codes."""
        reals = np.array([at for at in features if at in coding.cuts], np.int64)
        codes = codes[:, :ROWS]
        contrasts = [_contrast(pair, coding, codes) for pair in _close_pairs(reals, coding, codes)]
        plain = Columns.of(coding)
        sizes = np.r_[plain.sizes, np.full(len(contrasts), CODES)]
        return Contrasts(Columns(sizes, np.r_[plain.ordered, np.ones(len(contrasts), bool)]), contrasts)

    @property
    def numbers(self) -> Array:
        """(contrasts,)"""
        total = len(self.columns.sizes)
        return np.arange(total - len(self._contrasts), total)

    def added_to(self, codes: Array) -> Array:
        """(variables + contrasts, rows) codes, from those of the variables."""
        return np.ascontiguousarray(np.vstack([codes, *(contrast.codes(codes) for contrast in self._contrasts)]))

    def credited(self, gains: Array) -> Array:
        """(variables,) gains, from (variables + contrasts,). That of a contrast counts for both its variables."""
        credits = gains[: len(gains) - len(self._contrasts)].copy()
        for number, contrast in zip(self.numbers, self._contrasts):
            credits[contrast.pair] += gains[number]
        return credits


def _close_pairs(reals: Array, coding: Coding, codes: Array) -> list[list[int]]:
    """The pairs of the (reals,) whose ranks go together best, by (variables, rows) codes. A gap has the middle rank."""
    ranks = np.zeros((len(reals), codes.shape[1]))
    for own, at in zip(ranks, reals):
        masses = coding.masses[at]
        own[:] = np.append(masses.cumsum() - masses / 2, 0.5)[codes[at]]
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True) + 1e-6  # which leaves a constant column at about 0
    closeness = np.triu(np.abs(ranks @ ranks.T), 1)
    pairs = np.argwhere(closeness > LEAST_CORRELATION)
    best = np.argsort(-closeness[tuple(pairs.T)], kind="stable")[:MAX_CONTRASTS]
    return reals[pairs[best]].tolist()


def _contrast(pair: list[int], coding: Coding, codes: Array) -> _Contrast:
    """What is left of the second variable after a line through the first, by (variables, rows) codes."""
    of_x, of_y = (np.append(coding.centres[at], np.nan) for at in pair)
    points = np.stack([of_x[codes[pair[0]]], of_y[codes[pair[1]]]])
    x, y = points[:, ~np.isnan(points).any(axis=0)]
    misses = y - _slope(x, y) * x
    misses = np.abs(misses - np.median(misses))
    near = misses <= np.quantile(misses, KEPT)
    slope = _slope(x[near], y[near])
    return _Contrast(pair, [-slope * of_x, of_y], np.quantile(y - slope * x, np.arange(1, CODES) / CODES))


def _slope(x: Array, y: Array) -> float:
    """Of the least-squares line through (rows,) points."""
    return float(np.mean((x - x.mean()) * (y - y.mean())) / (x.var() or 1))
