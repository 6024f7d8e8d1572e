"""Runs all the tests that need no model."""

from collections.abc import Iterator

from pcli.analysis.drift.finding import Finding
from pcli.analysis.drift.gaps import gap_findings
from pcli.analysis.drift.pairs import pair_findings
from pcli.analysis.drift.ranges import range_findings
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.states import state_findings
from pcli.analysis.drift.values import value_findings
from pcli.leaves.variables import Variables

OWN_KINDS = ("values", "range", "states")  # the findings that a column's distribution changed


def search(variables: Variables, a: Side, b: Side) -> list[Finding]:
    """Findings, whether they hold or not."""
    findings = [*gap_findings(variables, a, b), *_of_columns(variables, a, b)]
    return [*findings, *pair_findings(variables, a, b, changed_variables(variables, findings))]


def changed_variables(variables: Variables, findings: list[Finding]) -> list[int]:
    """Those whose own distribution is found to differ."""
    names = {finding.columns[0] for finding in findings if finding.holds and finding.kind in OWN_KINDS}
    return [at for at, variable in enumerate(variables) if variable.name in names]


def _of_columns(variables: Variables, a: Side, b: Side) -> Iterator[Finding]:
    ranges = range_findings(variables, a, b)
    for at, variable in enumerate(variables):
        if not variable.is_real:
            yield from state_findings(variable, a.states[at], b.states[at], len(variables))
            continue
        samples = [a.values(at), b.values(at)]
        if at in ranges:
            finding, far = ranges[at]
            yield finding
            # A few far values are told of once. Where they are most of a table, the column has moved as well.
            if finding.holds and all(far.holds(values).mean() < 0.5 for values in samples):
                samples = [values[~far.holds(values)] for values in samples]
        yield from value_findings(variable, samples[0], samples[1], len(variables))
