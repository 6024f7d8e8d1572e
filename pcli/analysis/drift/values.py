"""Finds how the distribution of one real column changed."""

from collections.abc import Iterator

import numpy as np

from pcli.analysis.drift.finding import Finding, counted, decimals_for, shown
from pcli.analysis.drift.significance import FOR_COLUMNS, Counts
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable

QUANTILES = (0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99)  # to cut at; each one more costs some power
COMMONEST = 3  # values that are counted by themselves, since a default or a filled gap hardly moves a quantile
OUTLINE = (0.1, 0.5, 0.9)  # the quantiles that choose a sentence
SPREAD_PER_SHIFT = 3  # the outline's width must change so many times as much as its median, to be called a spread


def value_findings(variable: Variable, a: Array, b: Array, columns: int) -> Iterator[Finding]:
    """The strongest, if there is a test, for increasing (cells,) values in one of so many columns."""
    if not (len(a) and len(b)):
        return
    pooled = np.r_[a, b]
    distinct, uses = np.unique(pooled, return_counts=True)
    decimals = decimals_for(distinct)
    cuts = np.quantile(pooled, QUANTILES, method="lower")
    cuts = np.unique(cuts if variable.domain.dates else cuts.round(decimals))
    points = distinct[np.argsort(-uses, kind="stable")[:COMMONEST]]
    counts = Counts(_in_groups(a, cuts, points), _in_groups(b, cuts, points), len(a), len(b))
    tests = counts.could_tell()
    if not tests.any():
        return
    log_p = np.where(tests, FOR_COLUMNS.adjusted(counts.log_p(), columns * tests.sum()), 0.0)
    cut = int(log_p[: len(cuts)].argmin())
    best = int(log_p.argmin())
    # A shift moves a common value too, so that is named only if it tells much more than any cut.
    if log_p[best] < 2 * log_p[cut]:
        direction = "more" if counts.rise[best] > 0 else "less"
        text = f"{shown(variable, points[best - len(cuts)])} is {direction} common in B, {counted(counts, best)}"
    else:
        change = _change(variable, np.quantile(a, OUTLINE), np.quantile(b, OUTLINE), decimals, counts.rise[cut])
        text = f"{change}; {_tail(shown(variable, cuts[cut]), counts[np.array([cut])])}"
    yield Finding("values", (variable.name,), log_p[best], f"{variable.name}: {text}")


def _in_groups(values: Array, cuts: Array, points: Array) -> Array:
    """How many increasing (cells,) values are above each of the (cuts,), and then how many are at each of the (points,)."""
    above = len(values) - values.searchsorted(cuts, "right")
    return np.r_[above, values.searchsorted(points, "right") - values.searchsorted(points, "left")]


def _change(variable: Variable, of_a: Array, of_b: Array, decimals: int, rise: float) -> str:
    """In words, from each table's (3,) outline and the rise of the share above the most telling cut."""
    low_a, median_a, high_a = (shown(variable, value, decimals) for value in of_a)
    low_b, median_b, high_b = (shown(variable, value, decimals) for value in of_b)
    low, middle, high = of_b - of_a
    if np.sign(low) == -np.sign(high) and abs(high - low) > SPREAD_PER_SHIFT * abs(middle):
        direction = "more" if high > 0 else "less"
        return f"{direction} spread out in B, the middle 80% from {low_b} to {high_b} against {low_a} to {high_a}"
    higher, lower = ("later", "earlier") if variable.domain.dates else ("higher", "lower")
    direction = higher if rise > 0 else lower
    if np.sign(middle) == np.sign(rise) and median_a != median_b:
        return f"{direction} in B, median {median_b} against {median_a}"
    return f"partly {direction} in B, though the median is {median_b} against {median_a}"


def _tail(cut: str, above: Counts) -> str:
    """The counts on the smaller side of one cut."""
    if 2 * (above.in_a + above.in_b).item() <= above.of_a + above.of_b:
        return f"values above {cut} are {counted(above, 0)}"
    others = Counts(above.of_a - above.in_a, above.of_b - above.in_b, above.of_a, above.of_b)
    return f"values up to {cut} are {counted(others, 0)}"
