"""A variable as files declare it, and as tables' columns are matched to it."""

import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["real", "categorical"]

MARKER_STATES = ("no", "yes")  # of a variable that marks a column's gaps
ON_STEP = 1e-6  # of a step: how far from a multiple a value may lie, as 0.1 + 0.2 does, and still be that multiple
ROUNDING = 4 * sys.float_info.epsilon  # of a value, which adds to that where the multiple is large
_ZONE = r"Z|[-+]([01][0-9]|2[0-3])(:?[0-5][0-9])?"
_DATES = re.compile(rf"%Y%m%d|%Y-%m-%d([T ]%H:%M(:%S(\.%[1-9]?f)?)?({_ZONE})?)?")


@dataclass(frozen=True)
class Domain:
    """What a real variable can hold. docs/text-format.md says what the fields mean."""

    step: float | None = None
    low: float = -math.inf
    high: float = math.inf
    points: tuple[float, ...] = ()
    point_width: float = 0.0
    dates: str | None = None

    def fault(self) -> str:
        """What is wrong with it; "" if nothing is."""
        if self.step is not None and not 0 < self.step < math.inf:
            return "the step must be positive and finite"
        if not self.low <= self.high or self.low == math.inf or self.high == -math.inf:
            return "the bounds must be the least value and then the greatest"
        if self.dates is not None and not _DATES.fullmatch(self.dates):
            return "dates must be the pattern of an ISO 8601 date or time, such as %Y-%m-%d or %Y-%m-%dT%H:%M:%SZ"
        if not 0 <= self.point_width < math.inf:
            return "point_width must be positive and finite"
        return self._fault_of_points() if self.points else ""

    def _fault_of_points(self) -> str:
        if not all(math.isfinite(point) and self.low <= point <= self.high for point in self.points):
            return "the points must lie within the bounds"
        if not all(before < after for before, after in pairwise(self.points)):
            return "the points must increase"
        if self.step is not None:
            for point in self.points:
                if abs(math.remainder(point, self.step)) > ON_STEP * self.step + ROUNDING * abs(point):
                    return f"the point {point!r} is no multiple of the step"
            return ""
        if not self.point_width:
            return "points need a step, or else a point_width for their cells"
        if any(after - before < self.point_width * (1 - ON_STEP) for before, after in pairwise(self.points)):
            return "the points must be at least point_width apart"
        return ""


WHOLE_LINE = Domain()


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    states: tuple[str, ...] = ()  # the labels of a categorical variable
    domain: Domain = WHOLE_LINE  # of a real one
    marks: str | None = None  # the column whose gaps it marks

    @classmethod
    def real(cls, name: str) -> "Variable":
        return cls(name, "real")

    @classmethod
    def categorical(cls, name: str, states: Iterable[str]) -> "Variable":
        return cls(name, "categorical", tuple(states))

    @property
    def is_real(self) -> bool:
        return self.kind == "real"

    @property
    def is_plain(self) -> bool:
        """Whether version 1 of the formats can hold it."""
        return self.domain == WHOLE_LINE and self.marks is None

    def fault(self) -> str:
        """What is wrong with its domain or its marks; "" if nothing is."""
        if not self.is_real and self.domain != WHOLE_LINE:
            return "only a real variable has a domain"
        if self.marks is not None and self.states != MARKER_STATES:
            return "a variable that marks gaps has the states no and yes, in that order"
        if self.marks in ("", self.name):
            return "marks must name another column"
        return self.domain.fault()
