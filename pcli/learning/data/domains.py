"""A real column's domain, found from its values and widened to hold more of them."""

import math
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.points import MAX_POINTS, apart, find_points, point_width
from pcli.learning.data.steps import find_step, finer_step
from pcli.leaves.domains import WHOLE_LINE, Domain


def find_domain(values: Array, given: Domain = WHOLE_LINE) -> Domain:
    """The domain of a column of (cells,) values, with nan for gaps. It keeps the dates and any step of `given`."""
    values = values[~np.isnan(values)]
    if not len(values):
        return Domain(step=given.step, dates=given.dates)
    domain = Domain(step=given.step or _step(values, given), dates=given.dates)
    domain = with_points_of(domain, values)
    ends = domain.recorded(np.array([values.min(), values.max()]))
    least, greatest = ends.tolist()
    low = least if least in domain.points else _natural_low(domain, least)
    high = greatest if greatest in domain.points else math.inf
    return replace(domain, low=low, high=high)


def widened(domain: Domain, values: Array) -> Domain:
    """The domain with the step and the bounds that it needs to hold these (cells,) values too."""
    values = values[~np.isnan(values)]
    if not len(values):
        return domain
    step = finer_step(domain.step, values)
    if step != domain.step:
        domain = _with_points(replace(domain, step=step), np.array(domain.points), values)
    unbounded = replace(domain, low=-math.inf, high=math.inf)
    least, greatest = unbounded.recorded(np.array([values.min(), values.max()])).tolist()
    low = domain.low if least >= domain.low else _natural_low(domain, least)
    high = domain.high if greatest <= domain.high else math.inf
    return replace(domain, low=low, high=high)


def with_points_of(domain: Domain, values: Array) -> Domain:
    """The domain with the points of these (cells,) values too, as far as there is room for them."""
    values = domain.recorded(values[~np.isnan(values)])
    new = np.setdiff1d(find_points(values, domain.step), domain.points)
    room = max(0, MAX_POINTS - len(domain.points))
    if not len(new) or not room:
        return domain
    counts = np.array([np.count_nonzero(values == point) for point in new])
    commonest = new[np.argsort(-counts, kind="stable")[:room]]
    return _with_points(domain, np.union1d(domain.points, commonest), values)


def says_something(domain: Domain) -> bool:
    """Whether it has a step, a bound or a point."""
    return replace(domain, dates=None) != WHOLE_LINE


def without_noise(domain: Domain, values: Array) -> Array:
    """The (cells,) values, with the multiple of the step in place of what arithmetic or float32 made of it."""
    if domain.step is None or (domain.step == 1 and np.array_equal(np.rint(values), values, equal_nan=True)):
        return values
    multiples = Domain(step=domain.step).recorded(values)
    if np.array_equal(multiples, values, equal_nan=True):
        return values
    return np.where(domain.is_on_step(values), multiples, values)


def spread_over_cells(domain: Domain, values: Array, places: Array) -> Array:
    """Each of the (cells,) values at its (cells,) place in [0, 1) of its own cell. One without a cell stays."""
    starts, stops = domain.cells(values)
    spread = starts + places * (stops - starts)
    return np.where(spread < stops, spread, starts)  # the sum may round up into the next cell


def _step(values: Array, given: Domain) -> float | None:
    """That of the (cells,) values. The spelling of dates vouches for its last digit, however few they are."""
    found = find_step(values)
    if given.spelling is None:
        return found
    last_digit = finer_step(given.spelling.resolution / given.spelling.unit, values)
    return max((step for step in (found, last_digit) if step), default=None)


def _with_points(domain: Domain, points: Array, values: Array) -> Domain:
    """The domain with these increasing (points,). Cells that are new get their width from the (cells,) values."""
    width = 0.0
    if domain.step is None and len(points):
        width = domain.point_width or point_width(points, values)
    return replace(domain, points=tuple(apart(points, width).tolist()), point_width=width)


def _natural_low(domain: Domain, least: float) -> float:
    """Amounts are not negative. For dates 0 is a day like any other."""
    return 0.0 if least >= 0 and domain.dates is None else -math.inf
