"""Finds the columns whose share of missing cells changed."""

from collections.abc import Iterator

import numpy as np

from pcli.analysis.drift.finding import Finding, counted
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.significance import FOR_GAPS, Counts
from pcli.leaves.variables import Variables


def gap_findings(variables: Variables, a: Side, b: Side) -> Iterator[Finding]:
    gaps = Counts(a.gaps, b.gaps, a.rows, b.rows)
    tested = np.flatnonzero(gaps.could_tell())
    for at, log_p in zip(tested.tolist(), FOR_GAPS.adjusted(gaps[tested].log_p(), max(1, len(tested)))):
        name = variables[at].name
        direction = "more" if gaps.rise[at] > 0 else "fewer"
        yield Finding("gaps", (name,), log_p, f"{name}: {direction} gaps in B, {counted(gaps, at)}")
