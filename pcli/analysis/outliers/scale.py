"""Puts the surprises of rows with any gaps on one scale, by comparing each with reference rows that have such gaps."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

GAPPED_ROWS = 2000  # of a reference with gaps, which puts a p-value of 0.05 within 0.005
MOST_PATTERNS = 32  # that get a reference of their own, since each costs as much as scoring so many rows
COMMON = 1 / 32  # of a block's rows: a pattern that covers them is no scatter of chance gaps
STRATA = 16  # into which the other patterns fall by their number of gaps. One for each number, up to so many columns
TIE = 1e-7  # of the surprises' spread: above their rounding, so that equal rows count as equally odd


class Ranks(NamedTuple):
    """Both are (rows,)."""

    score: Array
    p_value: Array


class _Reference(NamedTuple):
    """How surprising the reference rows are under some gaps."""

    effects: Array  # (variables, views): what a gap adds to the surprise, where gaps differ from row to row
    median: Array  # (views,)
    spread: Array  # (views,): between the quartiles, which even many outliers move little
    scores: Array  # (rows,) increasing

    @staticmethod
    def of(surprises: Array, gaps: Array, effects: Array) -> "_Reference":
        """From (rows, views) surprises at (rows, variables) gaps."""
        low, median, high = np.quantile(surprises - gaps @ effects, [0.25, 0.5, 0.75], axis=0)
        spread = np.where(high - low > TIE, high - low, 1.0)
        reference = _Reference(effects, median, spread, np.zeros(0))
        return reference._replace(scores=np.sort(reference.score(surprises, gaps)))

    def score(self, surprises: Array, gaps: Array) -> Array:
        """(rows,), by the view in which each row stands out most. The arguments are those of `of`."""
        return ((surprises - gaps @ self.effects - self.median) / self.spread).max(axis=1)

    def below(self, scores: Array) -> Array:
        """For (rows,) scores, how many of the reference rows are less odd."""
        return self.scores.searchsorted(scores - TIE)


class Scale:
    """A surprise is a negative log-likelihood. A row may have several, one in each *view* of the table."""

    def __init__(self, surprises: Callable[[Array], Array], shape: tuple[int, int], seed: int) -> None:
        """`surprises` takes (rows, variables) flags, and gives the (rows, views) surprises of the first so many
        reference rows with those cells left out. `shape` is that of all the reference rows, which are in random order.
        """
        self._surprises = surprises
        self._seed = seed
        self._variables = shape[1]
        self._rows = min(shape[0], GAPPED_ROWS)
        no_gaps = np.zeros(shape, bool)
        self._whole = surprises(no_gaps)  # (rows, views)
        self._no_effects = np.zeros((self._variables, self._whole.shape[1]))
        self._complete = _Reference.of(self._whole, no_gaps, self._no_effects)
        self._patterns = {no_gaps[0].tobytes(): self._complete}
        self._strata: dict[int, _Reference] = {}

    def adopt(self, gaps: Array) -> None:
        """Give the common patterns among (rows, variables) gaps references of their own."""
        patterns = sorted(_by_pattern(gaps), key=lambda found: -len(found[1]))
        for pattern, rows in patterns:
            is_wanted = len(rows) >= COMMON * len(gaps) and not pattern.all()
            if is_wanted and pattern.tobytes() not in self._patterns and len(self._patterns) <= MOST_PATTERNS:
                same = np.tile(pattern, (self._rows, 1))
                self._patterns[pattern.tobytes()] = _Reference.of(self._surprises(same), same, self._no_effects)

    @quiet
    def ranks(self, surprises: Array, gaps: Array) -> Ranks:
        """Of rows with these (rows, views) surprises and (rows, variables) gaps. An empty row is the least odd."""
        score = np.full(len(gaps), self._complete.scores[0])
        p_value = np.ones(len(gaps))
        for reference, rows in self._references(gaps):
            own = reference.score(surprises[rows], gaps[rows])
            count = len(reference.scores)
            p_value[rows] = np.maximum(count - reference.below(own), 1) / count
            score[rows] = own if reference is self._complete else self._as_if_complete(own, reference)
        return Ranks(score, np.where(score == np.inf, 0.0, p_value))

    def _references(self, gaps: Array) -> Iterator[tuple[_Reference, Array]]:
        """Each reference, with the (chosen,) positions among (rows, variables) gaps that it is for."""
        scattered: Array = gaps.sum(axis=1) < self._variables
        for pattern, rows in _by_pattern(gaps):
            if pattern.tobytes() in self._patterns:
                scattered[rows] = False
                yield self._patterns[pattern.tobytes()], rows
        strata = self._stratum_of(gaps.sum(axis=1))
        for stratum in np.unique(strata[scattered]).tolist():
            if stratum not in self._strata:
                self._strata[stratum] = self._scattered(stratum)
            yield self._strata[stratum], np.flatnonzero(scattered & (strata == stratum))

    def _stratum_of(self, counts: Array) -> Array:
        """For numbers of gaps, in the same shape."""
        return counts * STRATA // self._variables

    def _scattered(self, stratum: int) -> _Reference:
        """With gaps at random. One draw of them shows what each gap does, and a second is ranked."""
        rng = np.random.default_rng([self._seed, stratum])
        counts = np.arange(1, self._variables)
        counts = counts[self._stratum_of(counts) == stratum]
        places = rng.random((2, self._rows, self._variables)).argsort(axis=2)
        first, second = places < rng.choice(counts, (2, self._rows, 1))
        changes = self._surprises(first) - self._whole[: self._rows]
        effects, *_ = np.linalg.lstsq(first.astype(float), changes)
        return _Reference.of(self._surprises(second), second, effects)

    def _as_if_complete(self, scores: Array, reference: _Reference) -> Array:
        """The (rows,) scores of complete rows that are as rare. Beyond the reference, the excess carries over."""
        known = reference.scores
        complete = self._complete.scores
        matching = complete[reference.below(known) * len(complete) // len(known)]
        excess = scores - scores.clip(known[0], known[-1])
        return np.interp(scores, known, matching) + excess


def _by_pattern(gaps: Array) -> list[tuple[Array, Array]]:
    """Each distinct (variables,) pattern among (rows, variables) gaps, with its (chosen,) rows."""
    found: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(gaps):
        found.setdefault(pattern.tobytes(), []).append(row)
    return [(gaps[rows[0]], np.array(rows)) for rows in found.values()]
