"""Finds values that lie far from the rest of their column, and that one table has more than chance allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.analysis.drift.finding import Finding, counted, decimals_for, shown
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.significance import FOR_RANGES, Counts
from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable, Variables

LEAST_LEAP = 0.25  # of the span of the nearer values: a judgement of what is far
MOST_LEAP = 20.0  # a longer one gets no more of the level, which leaves some for the other columns


class FarGroup(NamedTuple):
    """The values of a column from `edge` outwards."""

    variable: int
    sign: int  # 1 for the high end, −1 for the low one
    edge: float
    leap: float  # from the nearer values, as a multiple of their span
    counts: Counts  # of this one group

    def holds(self, values: Array) -> Array:
        """A flag for each of the (cells,) values."""
        return self.sign * values >= self.sign * self.edge


def range_findings(variables: Variables, a: Side, b: Side) -> dict[int, tuple[Finding, FarGroup]]:
    """The strongest of each variable. A longer leap gets more of the level, so 999 among ages needs few rows."""
    groups = [
        group
        for at, variable in enumerate(variables)
        if variable.is_real
        for group in _far_groups(at, a.values(at), b.values(at))
    ]
    all_leaps = sum(group.leap for group in groups)
    found: dict[int, tuple[Finding, FarGroup]] = {}
    for group in groups:
        at = group.variable
        log_p = FOR_RANGES.adjusted(group.counts.log_p(), all_leaps / group.leap).item()
        if at not in found or log_p < found[at][0].log_p:
            found[at] = _described(variables[at], group, (a.values(at), b.values(at)), log_p), group
    return found


def _far_groups(variable: int, a: Array, b: Array) -> Iterator[FarGroup]:
    """Those that the pooled (cells,) values show. None holds more than half of them, or of the distinct ones."""
    for sign in (1, -1):
        distinct = np.unique(sign * np.r_[a, b])
        if len(distinct) < 2:
            return
        # A span starts at the lower quartile, so that far values at the other end hide nothing.
        start = distinct[len(distinct) // 4]
        edges = distinct[(len(distinct) + 1) // 2 :]
        nearer = distinct[(len(distinct) - 1) // 2 : -1]
        with np.errstate(divide="ignore", over="ignore"):
            leaps = np.minimum((edges - nearer) / (nearer - start), MOST_LEAP)
        for edge, leap in zip(edges[leaps >= LEAST_LEAP], leaps[leaps >= LEAST_LEAP]):
            in_a = np.sum(sign * a >= edge)
            in_b = np.sum(sign * b >= edge)
            counts = Counts(np.array([in_a]), np.array([in_b]), len(a), len(b))
            if 2 * (in_a + in_b) <= len(a) + len(b) and counts.could_tell().item():
                yield FarGroup(variable, sign, sign * edge, leap, counts)


def _described(variable: Variable, group: FarGroup, values: tuple[Array, Array], log_p: float) -> Finding:
    """From the increasing (cells,) values of A and of B. Where both have far ones, only their share has changed."""
    a, b = values
    is_in_b = group.counts.rise.item() > 0
    own, others = (b, a) if is_in_b else (a, b)
    own_name, other_name = "BA" if is_in_b else "AB"
    decimals = decimals_for(np.unique(np.r_[a, b]))

    def extent(cells: Array) -> str:
        ends = [shown(variable, end, decimals) for end in (cells[0], cells[-1])]
        return " to ".join(dict.fromkeys(ends))

    name = variable.name
    far = extent(own[group.holds(own)])
    where = "above" if group.sign > 0 else "below"
    tally = counted(group.counts, 0)
    if group.holds(others).any():
        text = f"{name}: more values far {where} the rest in {own_name} ({far}), {tally}"
        return Finding("values", (name,), log_p, text)
    text = f"{name}: {own_name} has values of {far}, far {where} {other_name}'s {extent(others)}, {tally}"
    return Finding("range", (name,), log_p, text)
