"""Finds odd rows without a given model: many small mixtures, each of which judges only rows that it has not seen.

A rich density would learn the outliers too. Mixtures of one shape are averaged into a *view* of the table, and a row
is as odd as it is in the view where it stands out most.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.analysis.outliers.coding import Coding
from pcli.analysis.outliers.findings import NO_COLUMN, Blame, in_parts
from pcli.analysis.outliers.mixture import Mixture, Shape
from pcli.analysis.outliers.scale import Scale
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import in_order, single_threaded_blas

# The floors were chosen by the areas under the ROC curve on twelve tables, which change little with them.
VIEWS = (
    Shape(components=8, floor=0.01, correlated=True),  # off the local trend. The sharpest, so it also gives the blame
    Shape(components=8, floor=0.1, correlated=True),  # far from every cluster
    Shape(components=1, floor=0.01, correlated=True),  # off the whole table's trend
    Shape(components=1, floor=0.01, correlated=False),  # extreme in its columns
)
PAIRS = 8  # of members in a view. The two of a pair share no row, so at least so many judge each
MEMBER_ROWS = 256  # as in an isolation forest: so few rows seldom hold a cluster of outliers
MOST_COLUMNS = 32  # of one mixture, whose rows must settle its covariances. A wider table is split at random
MOST_ROWS = 10_000  # that are kept, to learn from and to rank by
FILLING_ROUNDS = 5  # of stochastic EM, which draws values for the gaps of those rows
FILLING_ROWS = 2048  # that each round is fitted to
BLOCK_ROWS = 1024  # keeps a mixture's arrays near the size of the cache
BROAD = 4  # standard units, over which a wrong real value is taken to be spread


class _Member(NamedTuple):
    mixtures: list[Mixture]  # independent, on columns that together are the table's
    judges: Array  # (kept rows + 1,): whether it has not seen each. The last stands for any new row
    typical: float  # the median of its surprises


class Detector:
    """A `Judge` that is fitted when it is made, and can be pickled.

    A row's results depend on no other row that comes with it. One that was learned from is known by its cells, and is
    judged as if it had been left out.
    """

    def __init__(self, variables: Variables, rows: Array, seed: int = 0) -> None:
        """Learn from (rows, variables): reals and states' positions, with nan for gaps."""
        rng = np.random.default_rng(seed)
        usable = np.flatnonzero(~np.isnan(rows).all(axis=1))
        if len(usable) < 2:
            raise BadInput(f"finding outliers without a model takes at least 2 rows, not {len(usable)}.")
        kept = rows[rng.permutation(usable)[:MOST_ROWS]]
        self.variables = variables
        self._coding = Coding(variables, kept)
        cells = self._coding(kept)
        self._numbers = {key: number for number, key in enumerate(_keys(cells))}
        self._own_numbers = self._numbers_of(cells)
        with single_threaded_blas():
            self._cells = self._filled(cells, rng)
            self._views = [[member for _ in range(PAIRS) for member in self._pair(shape, rng)] for shape in VIEWS]
        self._scale = Scale(self._own_surprises, cells.shape, seed)
        self._scale.adopt(np.isnan(cells))

    def rank(self, rows: Array) -> tuple[Array, Array]:
        """For (rows, variables): the (rows,) scores, and the (rows,) shares of the learned rows that are as odd.

        A score is finite, and higher for an odder row. An unseen label is −1.
        """
        cells = self._coding(rows)
        return self._scale.ranks(self._surprises(cells, self._numbers_of(cells)), np.isnan(cells))

    def blame(self, rows: Array) -> Blame:
        """For (rows, variables)."""
        parts = list(in_order(Detector._blame, self, (rows[some] for some in in_parts(len(rows), BLOCK_ROWS))))
        return Blame(*map(np.concatenate, zip(*parts)))

    # Learning

    def _mixtures(self, cells: Array, shape: Shape, rng: np.random.Generator) -> list[Mixture]:
        """Of (rows, variables) without gaps."""
        tamed = cells.clip(*self._coding.fences)
        groups = np.array_split(rng.permutation(cells.shape[1]), -(-cells.shape[1] // MOST_COLUMNS))
        return [Mixture(tamed, np.sort(columns), self._coding, shape) for columns in groups]

    def _filled(self, cells: Array, rng: np.random.Generator) -> Array:
        """(rows, variables) with draws in their gaps, so that they can be learned from and be given any other gaps."""
        gaps = np.isnan(cells)
        filled = np.nan_to_num(cells)  # which is the median, or the commonest label
        for _ in range(FILLING_ROUNDS if gaps.any() else 0):
            mixtures = self._mixtures(rng.permutation(filled)[:FILLING_ROWS], VIEWS[0], rng)
            filled = cells.copy()
            for mixture in mixtures:
                for at in np.intersect1d(mixture.columns, np.flatnonzero(gaps.any(axis=0))).tolist():
                    filled[gaps[:, at], at] = mixture.draw(filled[gaps[:, at]].clip(*self._coding.fences), at, rng)
        return filled

    def _pair(self, shape: Shape, rng: np.random.Generator) -> Iterator[_Member]:
        count = len(self._cells)
        halves = rng.choice(count, (2, min(MEMBER_ROWS, count // 2)), replace=False)
        for own, others in (halves, halves[::-1]):
            mixtures = self._mixtures(self._cells[own], shape, rng)
            judges = np.ones(count + 1, bool)
            judges[own] = False
            typical = np.median(sum(mixture.surprises(self._cells[others]) for mixture in mixtures))
            yield _Member(mixtures, judges, float(typical))

    # Judging. `cells` are (rows, variables) in their codes, and `numbers` their (rows,) places among the kept rows

    def _numbers_of(self, cells: Array) -> Array:
        return np.array([self._numbers.get(key, -1) for key in _keys(cells)], np.int64)

    def _own_surprises(self, gaps: Array) -> Array:
        """The (rows, views) surprises of the first kept rows, under (rows, variables) gaps."""
        return self._surprises(np.where(gaps, np.nan, self._cells[: len(gaps)]), self._own_numbers[: len(gaps)])

    def _surprises(self, cells: Array, numbers: Array) -> Array:
        """(rows, views)"""
        blocks = ((cells[some], numbers[some]) for some in in_parts(len(cells), BLOCK_ROWS))
        return np.concatenate(list(in_order(Detector._block_surprises, self, blocks)))

    def _block_surprises(self, block: tuple[Array, Array]) -> Array:
        """(rows, views), from cells and numbers."""
        cells, numbers = block
        found = np.zeros((len(cells), len(self._views)))
        for at, view in enumerate(self._views):
            for member, weights in zip(view, _weights(view, numbers)):
                surprises = sum(mixture.surprises(cells) for mixture in member.mixtures)
                found[:, at] += weights * (surprises - member.typical)
        return found

    def _blame(self, rows: Array) -> Blame:
        """The cell that is likeliest to have been replaced at random, for one block of (rows, variables)."""
        coding = self._coding
        cells = coding(rows)
        view = self._views[0]
        weights = _weights(view, self._numbers_of(cells))
        odds = np.tile(np.where(coding.is_real, -np.log(BROAD), 0.0), (len(rows), 1))
        for at, frequencies in coding.frequencies.items():
            own = frequencies[np.nan_to_num(cells[:, at]).astype(np.int64)]
            odds[:, at] = np.where(rows[:, at] < 0, np.inf, np.log((own + 1 / len(coding.states[at])) / 2))
        for member, own in zip(view, weights):
            odds += own[:, None] * sum(mixture.cell_surprises(cells) for mixture in member.mixtures)
        gaps = np.isnan(rows)
        column = np.where(gaps.all(axis=1), NO_COLUMN, np.where(gaps, -np.inf, odds).argmax(axis=1))
        expected = np.full(len(rows), np.nan)
        for at in np.unique(column[column != NO_COLUMN]).tolist():
            expected[column == at] = self._expected(cells[column == at], at, weights[:, column == at])
        return Blame(column, expected)

    def _expected(self, cells: Array, at: int, weights: Array) -> Array:
        """One column's (rows,) values given the others, under the first view's (members, rows) weights."""
        coding = self._coding
        mixtures = [mixture for member in self._views[0] for mixture in member.mixtures if at in mixture.columns]
        if not coding.is_real[at]:
            law = np.einsum("mr,mrc->rc", weights, [mixture.label_law(cells, at) for mixture in mixtures])
            return coding.states[at][law[:, : len(coding.states[at])].argmax(axis=1)]
        laws = (mixture.real_law(cells, at) for mixture in mixtures)
        mean = (weights * [(shares * means).sum(axis=0) for shares, means, _ in laws]).sum(axis=0)
        mean = mean.clip(self._cells[:, at].min(), self._cells[:, at].max())
        return self.variables[at].domain.recorded(coding.centre[at] + coding.spread[at] * mean)


def _weights(view: list[_Member], numbers: Array) -> Array:
    """(members, rows): equal among those that have not seen the row."""
    judges = np.array([member.judges[numbers] for member in view])
    return judges / judges.sum(axis=0)


def _keys(cells: Array) -> Iterator[bytes]:
    """For each of (rows, variables), with one pattern of bits for nan and one for ±0."""
    return (row.tobytes() for row in np.where(np.isnan(cells), np.nan, cells + 0.0))
