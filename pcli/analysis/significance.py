"""Whether two samples differ by more than chance. Every test here is exact for independent rows, and so is their union."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference import evaluation
from pcli.leaves.variables import Variables

LEVEL = 0.0005  # the chance of a false alarm is at most this
FLOOR = LEVEL / 2  # smaller p-values are not worth their shuffles
ENOUGH, MAX_TESTED = 20, 5000
QUANTILES = 0.03, 0.15, 0.5, 0.85, 0.97


def column_p_values(variables: Variables, a: Array, b: Array) -> Array:
    """Fisher's test on each state, or on each side of a few pooled quantiles. The columns share half of the level."""
    from scipy.stats import hypergeom

    values = np.ones(len(variables))
    for at, variable in enumerate(variables):
        x, y = (rows[~np.isnan(rows[:, at]), at] for rows in (a, b))
        if not (len(x) and len(y)):
            continue
        if variable.states:
            in_x, in_y = (np.bincount(side.astype(int), minlength=len(variable.states)) for side in (x, y))
        else:
            cuts = np.unique(np.quantile(np.r_[x, y], QUANTILES))
            in_x, in_y = ((side[:, None] <= cuts).sum(axis=0) for side in (x, y))
        urn = len(x) + len(y), in_x + in_y, len(x)
        tail = np.minimum(hypergeom.cdf(in_x, *urn), hypergeom.sf(in_x - 1, *urn))
        values[at] = 2 * len(tail) * tail.min()
    return (2 * len(variables) * values).clip(FLOOR, 1)


def joint_p_value(trials: Sequence[tuple[Circuit, Circuit, Array, Array]], rng: np.random.Generator) -> float:
    """Do rows that neither model has seen lean to their own table's model more than shuffled ones do?

    A trial is a model of each table, and other rows of each. If both tables come from one distribution, every shuffle is
    as likely as the true split, however poor the models are. The trials share the other half of the level.
    """
    gaps = any(np.isnan(rows).any() for trial in trials for rows in trial[2:])
    tests = [(p, q, *layout) for p, q, a, b in trials for layout in _layouts(a[:MAX_TESTED], b[:MAX_TESTED], gaps)]
    best, shares = 1.0, 2 * len(tests)
    for p, q, rows, in_a, groups in tests:
        lean = np.tanh((evaluation.outputs(p, rows).log - evaluation.outputs(q, rows).log) / 2)
        observed, places = lean @ in_a - 1e-9, in_a[np.argsort(groups, kind="stable")]
        as_high = shuffles = 0
        while shuffles < shares / FLOOR and as_high < ENOUGH and best > FLOOR:
            as_high += int((lean[np.argsort(groups + rng.random((100, len(rows))), axis=1)] @ places >= observed).sum())
            shuffles += 100
        best = min(best, shares * (as_high + 1) / (shuffles + 1))
    return max(best, FLOOR)


def _layouts(a: Array, b: Array, gaps: bool) -> Iterator[tuple[Array, Array, Array]]:
    """Rows, which of them are A's, and the groups in which they trade places.

    A group has one pattern of gaps, so that a difference in the gaps alone is none.
    """
    rows = np.concatenate([a, b])
    yield rows, np.arange(len(rows)) < len(a), np.unique(np.isnan(rows), axis=0, return_inverse=True)[1].ravel()
    if gaps:  # scattered ones leave few rows alike, so rows are also paired, on the cells that both have
        pairs = np.stack([a[: len(b)], b[: len(a)]])
        side, pair = np.indices(pairs.shape[:2]).reshape(2, -1)
        yield np.concatenate(np.where(np.isnan(pairs).any(axis=0), np.nan, pairs)), side == 0, pair
