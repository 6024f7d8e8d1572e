"""Collects flows and their splines one at a time, as a reader meets them, into a record's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcli_formats.record import KNOT_COLUMNS, KNOT_SLOPE, SAME_MAP, Knot, offsets_of


@dataclass(frozen=True, eq=False)
class Spline:
    """Flows that are given the same object share it in the record."""

    knots: Sequence[Knot]
    left_slopes: Sequence[float] = ()  # one for each knot, if there are kinks

    @property
    def arriving(self) -> Sequence[float]:
        """The slope on the left of each knot."""
        return self.left_slopes or [knot[KNOT_SLOPE] for knot in self.knots]


class Flow(NamedTuple):
    """base(g(x))·g′(x), for g = scale·spline + shift."""

    base: int
    spline: Spline
    coefficients: Sequence[float] = ()  # of a polynomial or exponential base
    scale: float = 1.0
    shift: float = 0.0


class FlowDraft:
    def __init__(self) -> None:
        self._flows: list[Flow] = []
        self._splines: dict[Spline, int] = {}  # the number of each

    def add(self, flow: Flow) -> int:
        """Returns its number."""
        self._splines.setdefault(flow.spline, len(self._splines))
        self._flows.append(flow)
        return len(self._flows) - 1

    def arrays(self) -> dict[str, Any]:
        """A record's fields for flows, in its shapes. Those that would say nothing new are None."""
        flows = self._flows
        splines = self._splines
        knots = np.array([knot for spline in splines for knot in spline.knots], float).reshape(-1, len(KNOT_COLUMNS))
        flow_splines = np.array([splines[flow.spline] for flow in flows], np.int64)
        flow_maps = np.array([(flow.scale, flow.shift) for flow in flows], float).reshape(-1, len(SAME_MAP))
        left_slopes = np.array([slope for spline in splines for slope in spline.arriving], float)
        return {
            "bases": np.array([flow.base for flow in flows], np.int8),
            "knot_offsets": offsets_of([len(spline.knots) for spline in splines]),
            "knots": knots,
            "term_offsets": offsets_of([len(flow.coefficients) for flow in flows]),
            "coefficients": np.array([term for flow in flows for term in flow.coefficients], float),
            "flow_splines": flow_splines if len(splines) < len(flows) else None,
            "flow_maps": flow_maps if (flow_maps != SAME_MAP).any() else None,
            "left_slopes": left_slopes if (left_slopes != knots[:, KNOT_SLOPE]).any() else None,
        }
