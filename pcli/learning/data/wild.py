"""Wild cells: a few that lie absurdly far from the rest of their column, as slips and placeholders do."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

LEAST_LEAP = 100  # times as far from the median as every other cell: a judgement of what is absurd
FALSE_ALARMS = 1e-4  # the chance that a power-law tail, of any exponent, makes so long a leap
TAIL_CELLS = 32  # that tell how heavy the tail is: more would reach into the column's body
OTHERS_PER_WILD = 8  # cells off the median, at least: fewer are no measure of the column
FEW = 5  # cells may be wild in any column. More are a group of their own, which is learned
FEW_SHARE = 1e-3  # of a long column's cells, which are few too
MANY_COLUMNS = 50  # so many are mostly of one kind, as pixels are: what is usual in half of them is wild in none


@dataclass(frozen=True, eq=False)
class Fences:
    """A cell outside its variable's [low, high] is wild."""

    low: Array  # (variables,)
    high: Array  # (variables,)

    @staticmethod
    def of(rows: Array, is_judged: Array) -> Fences:
        """From (rows, variables) cells. Only the columns with a (variables,) flag can have wild ones."""
        ranges = [tame_range(cells) if flag else (-math.inf, math.inf) for flag, cells in zip(is_judged, rows.T)]
        fences = Fences(*np.array(ranges).T)
        judged = fences.tamed(rows.copy())[:, is_judged]
        judged = judged[:, ~np.isnan(judged).all(axis=0)]
        if judged.shape[1] < MANY_COLUMNS:
            return fences
        low = np.median(np.nanmin(judged, axis=0))
        high = np.median(np.nanmax(judged, axis=0))
        return Fences(np.minimum(fences.low, 2 * low - high), np.maximum(fences.high, 2 * high - low))

    def wild(self, rows: Array) -> Array:
        """A flag for each of the (rows, variables) cells."""
        return (rows < self.low) | (rows > self.high)

    def tamed(self, rows: Array) -> Array:
        """The (rows, variables) cells with gaps for the wild ones, in place."""
        rows[self.wild(rows)] = np.nan
        return rows


@quiet
def tame_range(values: Array) -> tuple[float, float]:
    """Where cells are not wild, to judge by a column's (cells,) values with nan for gaps."""
    values = values[~np.isnan(values)]
    if not len(values):
        return -math.inf, math.inf
    centre = float(np.quantile(values, 0.5, method="lower"))
    distances = np.abs(values - centre)
    farthest_first = np.sort(np.log(distances[distances > 0]))[::-1]
    if len(farthest_first) < OTHERS_PER_WILD:
        return -math.inf, math.inf
    few = max(FEW, int(FEW_SHARE * len(values)))
    wild = min(few, len(farthest_first) // (OTHERS_PER_WILD + 1))
    # From the most that could be wild, so that one wild cell does not hide behind another.
    while wild and farthest_first[wild - 1] <= _log_reach(farthest_first[wild:]):
        wild -= 1
    reach = float(np.exp(_log_reach(farthest_first[wild:])))
    return centre - reach, centre + reach


def _log_reach(farthest_first: Array) -> float:
    """How far one more cell could honestly lie, given the (cells,) logs of the others' distances."""
    count = min(TAIL_CELLS, len(farthest_first) // 2)
    # Under a power law, the leap to the next log is exponential. Hill's estimator gives its mean, with a gamma
    # distribution, so P(leap > t · estimate) = (1 + t / count) ** −count.
    estimate = np.mean(farthest_first[:count] - farthest_first[count])
    leap = estimate * count * (FALSE_ALARMS ** (-1 / count) - 1)
    return float(farthest_first[0] + max(leap, math.log(LEAST_LEAP)))
