"""What a real column can hold: multiples of a step, within bounds, with points that recur.

Each such recorded value stands for a *cell* [low, high) of the line. A circuit stays a density on the whole line.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.dates import Spelling
from pcli.runtime.errors import BadInput

ON_STEP = 1e-6  # of a step: how far from a multiple a value may lie, as 0.1 + 0.2 does, and still be that multiple
ROUNDING = 4 * float(np.finfo(float).eps)  # of a value, which adds to that where the multiple is large
FLOAT32_SPACINGS = 4  # in a step, at least, so that an unrounded float32 seldom passes for a rounded one


@dataclass(frozen=True)
class Domain:
    """The default is the whole line. Methods take and give arrays of any one shape, and leave nan as it is."""

    step: float | None = None
    low: float = -math.inf  # the least recorded value
    high: float = math.inf  # the greatest
    points: tuple[float, ...] = ()  # increasing, and on the step if there is one
    point_width: float = 0.0  # of a point's cell, where there is no step
    dates: str | None = None  # how values are spelled, if they are days or seconds since 1970

    def __and__(self, other: Domain) -> Domain:
        """What two domains agree on. Bounds widen to hold both."""
        if self == other:
            return self
        same_cells = self.step == other.step and (self.step or self.point_width == other.point_width)
        points = tuple(sorted(set(self.points) & set(other.points))) if same_cells else ()
        return Domain(
            step=self.step if self.step == other.step else None,
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            points=points,
            point_width=self.point_width if points else 0.0,
            dates=self.dates if self.date_unit == other.date_unit else None,
        )

    @cached_property
    def spelling(self) -> Spelling | None:
        """Of the values, if they are dates."""
        return None if self.dates is None else Spelling.of(self.dates)

    @property
    def date_unit(self) -> str | None:
        """What the values count, if they are dates. Two spellings with one unit give a date the same value."""
        if self.spelling is None:
            return None
        if not self.spelling.separator:
            return "days"
        return "seconds in UTC" if self.spelling.zone else "seconds without a time zone"

    @cached_property
    def decimals(self) -> int:
        """The digits after the point that a multiple of the step needs."""
        return max(0, -int(Decimal(repr(float(self.step or 1))).normalize().as_tuple().exponent))

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The interval [low, high) that holds the cells of all values within the bounds."""
        starts, stops = self.cells(np.array([self.low, self.high]))
        stop = stops[1] if stops[1] > starts[1] else math.nextafter(self.high, math.inf)
        return float(starts[0]), float(stop)

    def edges(self, multiples: Array) -> Array:
        """Where the cells of these multiples of the step start, in the same shape. Each ends where the next starts."""
        assert self.step is not None
        return (multiples - 0.5) * self.step

    def multiples(self, x: Array) -> Array:
        """The multiple of the step whose cell holds each x, as whole floats in the same shape."""
        assert self.step is not None
        nearest = np.floor(x / self.step + 0.5)
        # The division rounds, so the edges themselves have the last word.
        return nearest - (x < self.edges(nearest)) + (x >= self.edges(nearest + 1))

    @quiet
    def has_cell(self, values: Array) -> Array:
        """Whether each value is on the step or is a point, in the same shape. Bounds play no part."""
        if self.step is None:
            return np.isin(values, self.points)
        distance = np.abs(values - self.multiples(values) * self.step)
        return distance <= ON_STEP * self.step + ROUNDING * np.abs(values)

    @quiet
    def is_on_step(self, values: Array) -> Array:
        """Whether each value is a multiple of the step, or what float32 makes of one, in the same shape."""
        assert self.step is not None
        singles = Domain(self.step).recorded(values).astype(np.float32)
        is_resolved = FLOAT32_SPACINGS * np.abs(np.spacing(singles)) <= self.step
        return self.has_cell(values) | ((singles == values) & is_resolved)

    @quiet
    def cells(self, values: Array) -> tuple[Array, Array]:
        """The start and the stop of each value's cell, in the same shape. Both are the value itself if it has none."""
        if self.step is None:
            starts = values - self.point_width / 2
            stops = values + self.point_width / 2
        else:
            multiples = self.multiples(values)
            starts = self.edges(multiples)
            stops = self.edges(multiples + 1)
        has_cell = self.has_cell(values)
        return np.where(has_cell, starts, values), np.where(has_cell, stops, values)

    @quiet
    def recorded(self, x: Array) -> Array:
        """The value that the column would hold for each x, in the same shape."""
        if self.step is not None:
            rounded = np.round(self.multiples(x) * self.step, self.decimals)
            x = np.where(np.isfinite(rounded), rounded, x)
        elif self.points:
            points = np.array(self.points)
            starts, stops = self.cells(points)
            last_started = np.maximum(starts.searchsorted(x, "right") - 1, 0)
            inside = (starts[last_started] <= x) & (x < stops[last_started])
            x = np.where(inside, points[last_started], x)
        if self.step is None and self.spelling is not None:
            x = np.where(self.has_cell(x), x, self.spelling.truncated(x))
        return np.clip(x, self.low, self.high) + 0.0  # which turns −0 into 0

    def parse(self, text: str) -> float:
        """The value of a finite number, or of an ISO 8601 date or time if the values are dates."""
        text = text.strip()
        if self.spelling is not None:
            return self.spelling.parse(text)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise BadInput(f"{text!r} is not a finite number.")
        return value

    def spell(self, values: Array) -> list[str]:
        """Values (cells,) as the column spells them: 37, 0.25, 2021-03-04. Any other is in full, and nan is ""."""
        values = np.asarray(values, float) + 0.0  # which turns −0 into 0
        if self.spelling is not None:
            texts = self.spelling.spell(values)
        else:
            texts = list(map(repr, values.tolist()))
            is_recorded = self.has_cell(values) | np.isin(values, (self.low, self.high))
            distinct, positions = np.unique(values[is_recorded], return_inverse=True)
            short = list(map(self._shortest, distinct.tolist()))
            for at, position in zip(np.flatnonzero(is_recorded).tolist(), positions.tolist()):
                texts[at] = short[position]
        for at in np.flatnonzero(np.isnan(values)).tolist():
            texts[at] = ""
        return texts

    def _shortest(self, value: float) -> str:
        """A recorded value without needless digits."""
        if self.step is None or value in (self.low, self.high):
            return repr(value).removesuffix(".0")
        return np.format_float_positional(round(value, self.decimals) + 0.0, trim="-")


WHOLE_LINE = Domain()
