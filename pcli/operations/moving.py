"""One variable's leaves and its domain under a map g. What was at x comes to lie at g⁻¹(x)."""

import math
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.domains import ROUNDING, WHOLE_LINE, Domain
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variable

TYPED_DIGITS = 12  # few enough that a number within rounding of such a decimal is hardly so by chance
SLIVER = 1e-9  # of a cell: an interval's end may move this far, which leaves its mass nine digits


def through_affine(leaves: RealLeaves, variable: Variable, scale: float, shift: float) -> tuple[RealLeaves, Domain]:
    """For g(v) = scale·v + shift. A step survives a shift by one of its multiples, and points survive any."""
    old = variable.domain
    moved = leaves.through_affine(scale, shift, variable.name)
    if old == WHOLE_LINE or (scale == 1 and shift == 0):
        return moved, old
    if old.step and not _is_multiple(shift, old):
        old = _without_step(old)
    new = _after_affine(old, scale, shift)
    return moved.within(_on_edges(moved.low, new), _on_edges(moved.high, new)), new


def through_spline(leaves: RealLeaves, variable: Variable, knots: Array) -> tuple[RealLeaves, Domain]:
    """For the spline with (knots, 4). It bends cells, so only the bounds are left, at the outer edges of theirs."""
    moved = leaves.through_spline(knots, variable.name)
    low, high = _outer_edges(variable.domain)
    if low == -math.inf and high == math.inf:
        return moved, WHOLE_LINE
    beyond = RealLeaves.intervals(0, np.array([-math.inf, high]), np.array([low, math.inf]))
    beyond = beyond.through_spline(knots, variable.name)
    return moved, Domain(low=float(beyond.high[0]), high=float(beyond.low[1]))


def _is_multiple(shift: float, domain: Domain) -> bool:
    assert domain.step is not None
    return abs(math.remainder(shift, domain.step)) <= SLIVER * domain.step + ROUNDING * abs(shift)


def _outer_edges(domain: Domain) -> tuple[float, float]:
    starts, stops = domain.cells(np.array([domain.low, domain.high]))
    return float(starts[0]), float(stops[1])


def _without_step(domain: Domain) -> Domain:
    """Points keep their cells. A bound that is no point loses its cell, and so moves out to that cell's edge."""
    assert domain.step is not None
    start, stop = _outer_edges(domain)
    return Domain(
        low=domain.low if domain.low in domain.points else start,
        high=domain.high if domain.high in domain.points else stop,
        points=domain.points,
        point_width=domain.step if domain.points else 0.0,
    )


@quiet
def _after_affine(old: Domain, scale: float, shift: float) -> Domain:
    """Without dates, which would no longer count days or seconds since 1970."""
    cells = Domain(step=_as_typed(old.step / abs(scale)) if old.step else None)

    def moved(values: tuple[float, ...]) -> list[float]:
        rough = cells.recorded((np.array(values) - shift) / scale)
        return sorted(rough.tolist() if cells.step else map(_as_typed, rough.tolist()))

    low, high = moved((old.low, old.high))
    width = _as_typed(old.point_width / abs(scale))
    return replace(cells, low=low, high=high, points=tuple(moved(old.points)), point_width=width)


def _as_typed(number: float) -> float:
    """0.1 for 0.01 / 0.1, which float64 makes 0.09999999999999999."""
    short = float(f"{number:.{TYPED_DIGITS}g}")
    return short if math.isclose(short, number, rel_tol=ROUNDING) else number


@quiet
def _on_edges(ends: Array, domain: Domain) -> Array:
    """(leaves,) ends of intervals, put back on the cells' edges that rounding has moved them off.

    Otherwise a leaf would reach into a cell that it does not belong to.
    """
    if domain.step:
        nearest = domain.edges(np.round(ends / domain.step + 0.5))
    elif domain.points:
        edges = np.concatenate(domain.cells(np.array(domain.points)))
        nearest = edges[np.abs(ends[:, None] - edges).argmin(axis=1)]
    else:
        return ends
    tolerance = SLIVER * (domain.step or domain.point_width) + ROUNDING * np.abs(nearest)
    return np.where(np.abs(ends - nearest) <= tolerance, nearest, ends)
