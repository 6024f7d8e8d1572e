"""What a test finds, and the words that all findings share."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from pcli.analysis.drift.significance import LOG_LEVEL, Counts
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable

Kind: TypeAlias = Literal["values", "dependence", "gaps", "range", "states", "schema"]

LEAST_P_VALUE = 1e-300  # a smaller one is given as this, so that only a certainty is 0
DIGITS = 3  # that are shown of a value, and of its column's spread
SPREAD_QUANTILES = (0.25, 0.75)  # of the distinct values, so that neither ties nor far values sway it


class Finding(NamedTuple):
    """The strongest sign of one kind of change in some columns. It is reported only if it holds."""

    kind: Kind
    columns: tuple[str, ...]
    log_p: float  # corrected for all the tests of the report
    text: str

    @property
    def holds(self) -> bool:
        return self.log_p <= LOG_LEVEL


def p_value(log_p: float) -> float:
    return max(math.exp(log_p), LEAST_P_VALUE) if log_p > -math.inf else 0.0


def counted(counts: Counts, group: int) -> str:
    """A group's cells in both tables."""
    in_b = _part(int(counts.in_b[group]), counts.of_b)
    in_a = _part(int(counts.in_a[group]), counts.of_a)
    return f"{in_b} in B against {in_a} in A"


def _part(count: int, whole: int) -> str:
    return f"{count:,} of {whole:,} ({count / whole:.1%})" if count else f"none of {whole:,}"


def decimals_for(distinct: Array) -> int:
    """The digits after the point that tell a column's (values,) apart well enough for a sentence."""
    low, high = np.quantile(distinct, SPREAD_QUANTILES)
    return _decimals_of(high - low) if high > low else 0


def _decimals_of(size: float) -> int:
    return max(0, DIGITS - 1 - math.floor(math.log10(size)))


def shown(variable: Variable, value: float, decimals: int | None = None) -> str:
    """A real column's value as a date, or as a number without needless digits."""
    if variable.domain.dates:
        return variable.show(float(variable.domain.recorded(np.array(value))))
    if decimals is not None and value:
        value = round(float(value), max(decimals, _decimals_of(abs(value))))
    return repr(float(value) + 0.0).removesuffix(".0")
