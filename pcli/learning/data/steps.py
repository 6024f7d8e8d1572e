"""The step to which a column was rounded."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import ROUNDING, Domain

MOST_MULTIPLES = 2.0**42  # up to there a cell is over a thousand spacings of float64 wide
MOST_DIGITS = 9  # of a typical fraction: the mass of a finer cell would be lost in the rounding of a CDF
LAST_EXACT_POWER = 22  # of ten, in float64
FIRST_TRIED = 32  # values, which rule out most wrong steps at little cost
WITNESSES = 10  # so many cells are all even multiples by chance once in a thousand times


def find_step(values: Array) -> float | None:
    """The coarsest step of which all the finite (cells,) values are multiples, if float64 resolves its cells.

    A few values bear out no more than the last decimal that they use.
    """
    nonzero, counts = np.unique(values[values != 0], return_counts=True)
    if not len(nonzero):
        return 1.0
    unit = _last_decimal(nonzero)
    if unit is None:
        return None
    # The commonest value may be a cap or a default, so it is no witness.
    if counts.sum() - counts.max() < WITNESSES:
        step = min(unit, Decimal(1))
    else:
        multiples = np.rint(nonzero / float(unit)).astype(np.int64)
        step = unit * int(np.gcd.reduce(multiples))
    return _if_resolved(float(step), nonzero)


def finer_step(step: float | None, values: Array) -> float | None:
    """The coarsest step that divides `step` and the (cells,) values, if there is one."""
    if step is None:
        return None
    if not Domain(step).is_on_step(values).all():
        own = find_step(values)
        if own is None:
            return None
        step = _common_divisor(step, own)
    return _if_resolved(step, values)


def _last_decimal(nonzero: Array) -> Decimal | None:
    """The greatest power of ten that divides all of the (values,), which are distinct."""
    magnitudes = np.sort(np.abs(nonzero))
    typical = magnitudes[len(magnitudes) // 2]
    first = min(math.floor(math.log10(typical)), LAST_EXACT_POWER)
    last = max(min(first - MOST_DIGITS + 1, 0), -LAST_EXACT_POWER)
    ends = nonzero[[0, -1]]
    vary = not math.isclose(*ends, rel_tol=ROUNDING)
    for exponent in range(first, last - 1, -1):
        unit = Decimal(1).scaleb(exponent)
        if _if_resolved(float(unit), ends) is None:
            return None
        lowest, highest = Domain(step=float(unit)).multiples(ends)
        if vary and lowest == highest:
            continue  # all that the column says would pass for noise
        if _divides(float(unit), nonzero[:FIRST_TRIED]) and _divides(float(unit), nonzero):
            return unit
    return None


def _divides(unit: float, values: Array) -> bool:
    """Whether all (cells,) values are multiples of a power of ten. However large that is, a whole 1 is no noise."""
    if unit > 1 and (np.rint(values) % unit).any():
        return False
    return bool(Domain(min(unit, 1)).is_on_step(values).all())


def _if_resolved(step: float, values: Array) -> float | None:
    """The step, unless the cells of some of the (cells,) values would be too narrow for float64."""
    return step if np.abs(values).max(initial=0) <= MOST_MULTIPLES * step else None


def _common_divisor(first: float, second: float) -> float:
    """The greatest one, of two numbers as they are written in decimals."""
    a = Fraction(repr(first))
    b = Fraction(repr(second))
    return float(a / (a / b).numerator)
