"""The two tests behind every finding, and how the chance of a false alarm is shared among the kinds.

Both hold at any number of independent rows. They are conditional on the pooled rows, so whatever is chosen without
regard to the rows' tables, such as a cut or a weight, costs no further share. All p-values are logarithms.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array

LEVEL = 0.0005  # the chance of any false alarm is at most this
LOG_LEVEL = math.log(LEVEL)
EATON = 2 * math.e**3 / 9  # a sum of random signs has at most this many times the normal's tail (Pinelis 1994)
TERMS_PER_ROOT_CELL = 3  # of a hypergeometric tail: 12 standard deviations at least, beyond which float64 adds nothing
BLOCK_TERMS = 1 << 20  # held at a time: 8 MiB


class Share(NamedTuple):
    """Of the level."""

    size: float

    def adjusted(self, log_p: Array, parts: Array | float) -> Array:
        """Bonferroni's correction, in the shape of `log_p`, for tests that each get one of so many parts of this."""
        return np.minimum(0.0, log_p + np.log(parts / self.size))


# These add up to 1. Far values are few, so their tests gain most from a larger share.
FOR_RANGES = Share(0.35)
FOR_COLUMNS = Share(0.30)  # values and states
FOR_PAIRS = Share(0.15)
FOR_WHOLE_ROWS = Share(0.10)
FOR_GAPS = Share(0.05)
FOR_KINDS = Share(0.05)


@dataclass(frozen=True, eq=False)
class Counts:
    """How many of each table's cells fall in some groups."""

    in_a: Array  # (groups,)
    in_b: Array  # (groups,)
    of_a: int
    of_b: int

    def __getitem__(self, groups: Array) -> Counts:
        return Counts(self.in_a[groups], self.in_b[groups], self.of_a, self.of_b)

    @property
    def rise(self) -> Array:
        """The (groups,) share in B less that in A."""
        return self.in_b / max(1, self.of_b) - self.in_a / max(1, self.of_a)

    def log_p(self) -> Array:
        """Fisher's exact test of each of the (groups,): twice the smaller tail."""
        pooled = self.in_a + self.in_b
        most = np.minimum(pooled, self.of_b)
        least = np.maximum(0, pooled - self.of_a)
        outwards = np.where(self.rise > 0, 1, -1)
        reach = 1 + min((most - least).max(initial=0), int(TERMS_PER_ROOT_CELL * math.sqrt(self.of_a + self.of_b)))
        tails = np.zeros(len(pooled))
        step = max(1, BLOCK_TERMS // reach)
        for start in range(0, len(pooled), step):
            block = slice(start, start + step)
            in_b = self.in_b[block, None] + outwards[block, None] * np.arange(reach)  # (groups, terms)
            terms = self._log_chance(pooled[block, None], in_b)
            tails[block] = terms[:, 0] + np.log(np.exp(terms - terms[:, :1]).sum(axis=1))
        return np.where(self.rise == 0, 0.0, np.minimum(0.0, tails + math.log(2)))

    def could_tell(self) -> Array:
        """Whether each of the (groups,) has cells enough to reach the level. Others need no share (Tarone 1990)."""
        pooled = self.in_a + self.in_b
        all_in_b = self._log_chance(pooled, np.minimum(pooled, self.of_b))
        all_in_a = self._log_chance(pooled, np.maximum(0, pooled - self.of_a))
        return np.minimum(all_in_a, all_in_b) + math.log(2) <= LOG_LEVEL

    def _log_chance(self, pooled: Array, in_b: Array) -> Array:
        """That B gets so many of a group's pooled cells, in the shape of `in_b`."""
        ways = _log_choose(self.of_b, in_b) + _log_choose(self.of_a, pooled - in_b)
        return ways - _log_choose(self.of_a + self.of_b, pooled)


def _log_choose(count: int, chosen: Array) -> Array:
    """In the shape of `chosen`. The poles of the gamma function make it −∞ outside 0 to `count`."""
    from scipy.special import gammaln

    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)


def paired(a: Array, b: Array) -> tuple[Array, Array]:
    """Two shuffled (rows, columns) samples as (pairs, columns) each, with only the cells that both rows have.

    If the tables have one distribution, the rows of a pair may trade places, even where their gaps differ at random.
    """
    pairs = min(len(a), len(b))
    gaps = np.isnan(a[:pairs]) | np.isnan(b[:pairs])
    return np.where(gaps, np.nan, a[:pairs]), np.where(gaps, np.nan, b[:pairs])


def signs_log_p(total: Array, squares: Array) -> Array:
    """A bound on the chance that differences add up to `total` or more, if each is as likely to have the other sign.

    `squares` is the sum of their squares. All three have one shape.
    """
    from scipy.special import log_ndtr

    deviations = np.divide(total, np.sqrt(squares), out=np.zeros(np.shape(total)), where=squares > 0)
    return np.minimum(0.0, math.log(EATON) + log_ndtr(-deviations))
