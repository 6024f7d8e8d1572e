"""Finds pairs of columns that go together differently, by the correlations of their ranks and labels."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from pcli.analysis.drift.finding import Finding
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.significance import FOR_PAIRS, LOG_LEVEL, paired, signs_log_p
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables, listing
from pcli.runtime.resources import require_memory

MAX_LABELS = 12  # of one column, the commonest
ALL_LABELS = 2048  # about, over all columns: the time grows with the square of this
MATRIX_BYTES = 64  # for each pair of scores: eight float64 matrices
ROUNDING = 1e-9  # of a sum of squares, added where two such sums nearly cancel
LEAST_CHANGE = 0.2  # of a correlation with a column that has changed itself: a judgement of what its ties can do
MOST_NAMED = 4  # further partners in a sentence


class _Score(NamedTuple):
    """A number for each cell of a column: its rank, its rank's distance from the middle, or whether it has a label."""

    variable: int
    state: int | None = None
    is_distance: bool = False

    def of(self, column: Array) -> Array:
        """For (rows,) cells, with mean 0 and variance 1 unless all are alike, and nan for gaps."""
        present = ~np.isnan(column)
        values = column[present]
        if self.state is None:
            _, which, uses = np.unique(values, return_inverse=True, return_counts=True)
            ranks = (uses.cumsum() - uses / 2 - len(values) / 2)[which]
            numbers = np.abs(ranks) if self.is_distance else ranks
        else:
            numbers = (values == self.state).astype(float)
        scores = np.where(present, 0.0, np.nan)
        if len(numbers) and np.ptp(numbers):
            scores[present] = (numbers - numbers.mean()) / numbers.std()
        return scores

    def name(self, variables: Variables) -> str:
        variable = variables[self.variable]
        if self.state is not None:
            return f"{variable.name} = {variable.states[self.state]!r}"
        return f"extreme {variable.name}" if self.is_distance else variable.name


def pair_findings(variables: Variables, a: Side, b: Side, changed: Collection[int]) -> Iterator[Finding]:
    """One for each column at the centre of some changed pairs, or else one for the likeliest pair.

    The `changed` variables have findings of their own. They are scored within each table, so that a shift is no change
    of dependence. That is not exact, but it follows only an alarm, and so adds none.
    """
    scores = list(_scores(variables, a, b))
    owners = np.array([score.variable for score in scores], np.int64)
    is_pair = owners[:, None] != owners
    if not is_pair.any():
        return
    require_memory(MATRIX_BYTES * is_pair.size, "comparing the pairs of columns")
    log_p, change = _tested(*_scored(scores, a.sample, b.sample, changed))
    is_changed = np.isin(owners, list(changed))
    is_explained = (is_changed[:, None] | is_changed) & (np.abs(change) < LEAST_CHANGE)
    log_p = np.where(is_pair & ~is_explained, FOR_PAIRS.adjusted(log_p, is_pair.sum() / 2), 0.0)
    columns, starts = np.unique(owners, return_index=True)
    of_columns = np.minimum.reduceat(np.minimum.reduceat(log_p, starts, axis=0), starts, axis=1)
    for centre, partners in _stars(of_columns):
        own = np.flatnonzero(owners == columns[centre])
        theirs = np.flatnonzero(owners == columns[partners[0]])
        first, second = np.unravel_index(log_p[np.ix_(own, theirs)].argmin(), (len(own), len(theirs)))
        text = _change(variables, (scores[own[first]], scores[theirs[second]]), a.sample, b.sample)
        name, partner, *others = (variables[at].name for at in columns[[centre, *partners]])
        if others:
            text += f"; {name} also changed with {listing(others, MOST_NAMED)}"
        yield Finding("dependence", (name, partner), of_columns[centre, partners[0]], f"{name} and {partner}: {text}")


def _scores(variables: Variables, a: Side, b: Side) -> Iterator[_Score]:
    most_labels = min(MAX_LABELS, max(2, ALL_LABELS // len(variables)))
    for at, variable in enumerate(variables):
        if variable.is_real:
            yield _Score(at)
            yield _Score(at, is_distance=True)
            continue
        uses = a.states[at] + b.states[at]
        seen = np.count_nonzero(uses)
        count = min(most_labels, seen if seen > 2 else seen // 2)  # of two labels either tells all
        yield from (_Score(at, state) for state in np.argsort(-uses, kind="stable")[:count].tolist())


def _scored(scores: list[_Score], a: Array, b: Array, changed: Collection[int]) -> tuple[Array, Array]:
    """The (pairs, scores) of each of two (rows, variables) samples."""
    a, b = paired(a, b)
    pooled = np.empty((len(scores), 2 * len(a)))
    for score, numbers in zip(scores, pooled):
        of_a = a[:, score.variable]
        of_b = b[:, score.variable]
        numbers[:] = np.r_[score.of(of_a), score.of(of_b)] if score.variable in changed else score.of(np.r_[of_a, of_b])
    of_a, of_b = np.split(pooled.T, 2)
    # A score that is constant in one table has no correlation there to compare.
    is_void = np.array([score.variable in changed for score in scores])
    is_void &= ~np.nan_to_num(of_a).any(axis=0) | ~np.nan_to_num(of_b).any(axis=0)
    return np.where(is_void, np.nan, of_a), np.where(is_void, np.nan, of_b)


def _tested(a: Array, b: Array) -> tuple[Array, Array]:
    """From (pairs, scores): the (scores, scores) two-sided log p-values, and the changes of the mean products."""
    present = (~np.isnan(a)).astype(np.float32)
    a = np.nan_to_num(a)
    b = np.nan_to_num(b)
    total = b.T @ b - a.T @ a
    apart = _gram(a * a) + _gram(b * b)
    squares = (1 + ROUNDING) * apart - 2 * _gram(a * b)  # the sum of (bᵢbⱼ − aᵢaⱼ)², multiplied out
    return math.log(2) + signs_log_p(np.abs(total), squares), total / np.maximum(1, _gram(present))


def _gram(columns: Array) -> Array:
    """The (columns, columns) inner products of (rows, columns)."""
    return columns.T @ columns


def _stars(log_p: Array) -> Iterator[tuple[int, Array]]:
    """Covers the changed pairs among (columns, columns) by centres, each with its (partners,), the strongest first."""
    strengths = np.where(log_p <= max(LOG_LEVEL, log_p.min()), -log_p, 0.0)
    while strengths.any():
        centre = int(strengths.sum(axis=1).argmax())
        yield centre, np.argsort(-strengths[centre], kind="stable")[: np.count_nonzero(strengths[centre])]
        strengths[centre] = 0
        strengths[:, centre] = 0


def _change(variables: Variables, pair: tuple[_Score, _Score], a: Array, b: Array) -> str:
    """In words, from two (rows, variables) samples."""
    in_a, rows_of_a = _correlation(pair, a)
    in_b, rows_of_b = _correlation(pair, b)
    direction = "more closely" if abs(in_b) > abs(in_a) else "less closely"
    if in_a * in_b < 0 and min(abs(in_a), abs(in_b)) > LEAST_CHANGE / 2:
        direction = "the other way round"
    measure = "rank correlation"
    if any(score.state is not None or score.is_distance for score in pair):
        measure = f"correlation of {pair[0].name(variables)} with {pair[1].name(variables)}"
    sizes = f"{in_b:z.2f} against {in_a:z.2f}, in {rows_of_b:,} and {rows_of_a:,} rows"
    return f"go together {direction} in B, {measure} {sizes}"


def _correlation(pair: tuple[_Score, _Score], sample: Array) -> tuple[float, int]:
    """In those rows of a (rows, variables) sample that have both cells, and their number."""
    cells = sample[:, [score.variable for score in pair]]
    cells = cells[~np.isnan(cells).any(axis=1)]
    first, second = (score.of(column) for score, column in zip(pair, cells.T))
    return float(first @ second) / len(cells), len(cells)
