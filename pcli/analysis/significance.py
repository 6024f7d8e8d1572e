"""Whether two samples differ by more than chance. Every test here is exact for independent rows, and so is their union."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference import evaluation
from pcli.leaves.variables import Variable, Variables

LEVEL = 0.0005  # the chance of a false alarm is at most this
FLOOR = LEVEL / 2  # smaller p-values are not worth their shuffles
ENOUGH = 20  # shuffles that score as high as the true split; by then the p-value is known to about a quarter
SHUFFLES = 100  # drawn at a time
MAX_TESTED = 5000  # rows of each side in a trial; every shuffle sorts them
ROUNDING = 1e-9  # a shuffle that falls short by less than this ties with the true split
QUANTILES = (0.03, 0.15, 0.5, 0.85, 0.97)  # the middle, the flanks and the tails; each one more costs some power


def column_p_values(variables: Variables, a: Array, b: Array) -> Array:
    """The (variables,) p-values for two (rows, variables) samples. The columns share half of the level."""
    values = np.ones(len(variables))
    for at, variable in enumerate(variables):
        of_a = a[~np.isnan(a[:, at]), at]
        of_b = b[~np.isnan(b[:, at]), at]
        if len(of_a) and len(of_b):
            values[at] = _column_p_value(variable, of_a, of_b)
    return (2 * len(variables) * values).clip(FLOOR, 1)


def _column_p_value(variable: Variable, a: Array, b: Array) -> float:
    """Fisher's test of (cells,) values on each state, or on each side of a few pooled quantiles."""
    from scipy.stats import hypergeom

    if variable.is_real:
        cuts = np.unique(np.quantile(np.r_[a, b], QUANTILES))
        in_a = (a[:, None] <= cuts).sum(axis=0)
        in_b = (b[:, None] <= cuts).sum(axis=0)
    else:
        in_a = np.bincount(a.astype(int), minlength=len(variable.states))
        in_b = np.bincount(b.astype(int), minlength=len(variable.states))
    urn = (len(a) + len(b), in_a + in_b, len(a))
    tails = np.minimum(hypergeom.cdf(in_a, *urn), hypergeom.sf(in_a - 1, *urn))
    return 2 * len(tails) * tails.min()


class Trial(NamedTuple):
    """A model of each table, and rows of each that neither model has seen."""

    model_a: Circuit
    model_b: Circuit
    a: Array  # (rows, variables)
    b: Array  # (rows, variables)


class _Layout(NamedTuple):
    """The rows of both tables, and the groups in which they trade places."""

    rows: Array  # (rows, variables)
    in_a: Array  # (rows,) flags
    groups: Array  # (rows,) whole numbers


def joint_p_value(trials: Sequence[Trial], rng: np.random.Generator) -> float:
    """Do rows that neither model has seen lean to their own table's model more than shuffled ones do?

    If both tables come from one distribution, every shuffle is as likely as the true split, however poor the models
    are. The trials share the other half of the level.
    """
    gaps = any(np.isnan(trial.a).any() or np.isnan(trial.b).any() for trial in trials)
    tests = [(trial, layout) for trial in trials for layout in _layouts(trial, gaps)]
    correction = 2 * len(tests)  # Bonferroni's
    best = 1.0
    for trial, layout in tests:
        if best <= FLOOR:
            break
        as_high, shuffles = _shuffle(trial, layout, correction / FLOOR, rng)
        best = min(best, correction * (as_high + 1) / (shuffles + 1))
    return max(best, FLOOR)


def _shuffle(trial: Trial, layout: _Layout, most: float, rng: np.random.Generator) -> tuple[int, int]:
    """How many shuffles lean at least as far as the true split, and how many were drawn."""
    log_a = evaluation.outputs(trial.model_a, layout.rows).log
    log_b = evaluation.outputs(trial.model_b, layout.rows).log
    lean = np.tanh((log_a - log_b) / 2)  # (p − q) / (p + q), which no single row can carry far
    observed = lean @ layout.in_a - ROUNDING
    places = layout.in_a[np.argsort(layout.groups, kind="stable")]
    as_high = 0
    shuffles = 0
    while shuffles < most and as_high < ENOUGH:
        within_groups = np.argsort(layout.groups + rng.random((SHUFFLES, len(lean))), axis=1)
        as_high += int((lean[within_groups] @ places >= observed).sum())
        shuffles += SHUFFLES
    return as_high, shuffles


def _layouts(trial: Trial, gaps: bool) -> Iterator[_Layout]:
    """A group has one pattern of gaps, so that a difference in the gaps alone is none."""
    a = trial.a[:MAX_TESTED]
    b = trial.b[:MAX_TESTED]
    rows = np.concatenate([a, b])
    _, patterns = np.unique(np.isnan(rows), axis=0, return_inverse=True)
    yield _Layout(rows, np.arange(len(rows)) < len(a), patterns.ravel())
    if gaps:  # scattered ones leave few rows alike, so rows are also paired, on the cells that both have
        pairs = np.stack([a[: len(b)], b[: len(a)]])
        shared = np.where(np.isnan(pairs).any(axis=0), np.nan, pairs)
        side, pair = np.indices(pairs.shape[:2]).reshape(2, -1)
        yield _Layout(np.concatenate(shared), side == 0, pair)
