"""Notes on what was decided about a table's columns. They stay short, however many columns there are."""

from collections.abc import Iterable

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable, Variables, listing
from pcli.runtime.notes import note

MOST_GROUPS = 6  # in one note: about two lines
MOST_NAMES = 5  # in a group
MOST_VALUES = 3  # that are spelled out for a column


def note_domains(variables: Variables) -> None:
    for title, describe in (("steps", _step), ("bounds", _bounds), ("points", _points)):
        _note_groups(title, ((variable.name, describe(variable.domain)) for variable in variables))


def note_widening(pairs: Iterable[tuple[Variable, Variable]]) -> None:
    """Say where a domain had to change, for pairs of a model's variable and the table's."""
    changes = []
    for before, after in pairs:
        if before.domain.step != after.domain.step:
            changes.append((after.name, f"step {_step(after.domain)}" if after.domain.step else "no step"))
        if (before.domain.low, before.domain.high) != (after.domain.low, after.domain.high):
            changes.append((after.name, f"bounds {_bounds(after.domain)}" if _bounds(after.domain) else "no bounds"))
        if set(after.domain.points) - set(before.domain.points):
            changes.append((after.name, "new points"))
    _note_groups("the model's domains are widened for these rows", changes)


def note_wild(variables: Variables, counts: Array, examples: Array) -> None:
    """Both arrays are (variables,): how many cells were set aside, and one of their values."""
    columns = np.flatnonzero(counts)
    for at in columns[:MOST_GROUPS]:
        variable = variables[at]
        cells = _spelled(variable, examples[at])
        if counts[at] > 1:
            cells += f" and {counts[at] - 1:,} more"
        note(f"{variable.name}: setting aside {cells} as wild, far from all its other cells; --bounds overrules that")
    if len(columns) > MOST_GROUPS:
        note(f"setting aside wild cells of {listing(variables[at].name for at in columns[MOST_GROUPS:])} too")


def _note_groups(title: str, findings: Iterable[tuple[str, str]]) -> None:
    """Pairs of a column's name and what holds of it, if anything. The largest groups of columns come first."""
    groups: dict[str, list[str]] = {}
    for name, finding in findings:
        if finding:
            groups.setdefault(finding, []).append(name)
    largest_first = sorted(groups, key=lambda finding: -len(groups[finding]))
    parts = [f"{finding} for {listing(groups[finding], MOST_NAMES)}" for finding in largest_first[:MOST_GROUPS]]
    others = [name for finding in largest_first[MOST_GROUPS:] for name in groups[finding]]
    if others:
        parts.append(f"others for {listing(dict.fromkeys(others), MOST_NAMES)}")
    if parts:
        note(f"{title}: {'; '.join(parts)}")


def _step(domain: Domain) -> str:
    if domain.step is None:
        return ""
    step = repr(domain.step).removesuffix(".0")
    if domain.spelling is None:
        return step
    unit = "second" if domain.spelling.separator else "day"
    return f"{step} {unit}" if domain.step == 1 else f"{step} {unit}s"


def _bounds(domain: Domain) -> str:
    ends = np.array([domain.low, domain.high])
    low, high = domain.spell(np.where(np.isfinite(ends), ends, np.nan))
    if low and high:
        return f"only {low}" if low == high else f"from {low} to {high}"
    if high:
        return f"up to {high}"
    return f"from {low}" if low else ""


def _points(domain: Domain) -> str:
    if len(domain.points) > MOST_VALUES:
        return f"{len(domain.points)} values"
    return " and ".join(domain.spell(np.array(domain.points)))


def _spelled(variable: Variable, value: float) -> str:
    return variable.show(value) if variable.domain.dates else repr(float(value)).removesuffix(".0")
