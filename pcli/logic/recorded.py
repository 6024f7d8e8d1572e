"""Where a statement about recorded values lies on the line. Bounds play no part, so cells go on beyond them."""

import math
from dataclasses import replace

import numpy as np

from pcli.leaves.domains import ROUNDING, Domain


def cell(domain: Domain, value: float) -> tuple[float, float] | None:
    """The interval [start, stop) that a value stands for, if it is on the step or is a point."""
    start, stop = domain.cells(np.array(value))
    return (float(start), float(stop)) if start < stop else None


def tidied(domain: Domain, value: float) -> float:
    """The value as the column holds it, such as 0.3 for 0.1 + 0.2. One without a cell stays as it is."""
    return _recorded(domain, value) if cell(domain, value) else value


def threshold(domain: Domain, bound: float, inclusive: bool) -> float | None:
    """The edge below which all is recorded as less than the bound or, if `inclusive`, as equal to it.

    There is none if the bound lies in no cell.
    """
    value = _recorded(domain, bound)
    around = cell(domain, value)
    if around is None:
        return None
    start, stop = around
    holds = inclusive if math.isclose(value, bound, rel_tol=ROUNDING) else value < bound
    return stop if holds else start


def unbounded(domain: Domain) -> Domain:
    return replace(domain, low=-math.inf, high=math.inf)


def _recorded(domain: Domain, x: float) -> float:
    return float(unbounded(domain).recorded(np.array(x)))
