"""Tells the user what was decided about the columns of a table to learn from."""

from pcli.leaves.dates import moment_of
from pcli.leaves.variables import Variable, listing
from pcli.runtime.notes import note
from pcli_formats.tables.clues import HOLDS_DATES
from pcli_formats.tables.column import Column


def note_left_out(column: Column, number: int) -> None:
    """The columns are numbered from 1."""
    way_in = ""
    if column.name and _looks_like_dates(column):
        way_in = ". --dates keeps it, as a real variable"
    elif column.left_out == HOLDS_DATES:
        way_in = ". --dates keeps it if they are written as ISO 8601, such as 2021-03-04, and --categorical as labels"
    elif column.name and column.count:
        way_in = ". --real or --categorical keeps it"
    note(f"leaving out column {column.name or number}: {column.left_out}{way_in}")


def note_doubts(column: Column, variable: Variable) -> None:
    for doubt in column.doubts():
        note(f"{column.name}: {doubt}")
    if not column.forced and _looks_like_dates(column):
        note(f"{column.name}: its dates are taken as states; --dates makes it a real variable")
    new_states = variable.states[len(column.given) :]
    if column.given and new_states:
        note(f"{column.name} has states that the given model lacks: {listing(new_states)}")
    if not variable.is_real and column.unknown:
        note(f"{column.name}: taking unknown labels as gaps: {listing(sorted(column.unknown))}")


def note_kinds(variables: list[Variable]) -> None:
    groups = {
        "real": [variable for variable in variables if variable.is_real],
        "categorical": [variable for variable in variables if not variable.is_real and not variable.marks],
        "marking gaps": [variable for variable in variables if variable.marks],
    }
    parts = [f"{kind}: {listing(variable.name for variable in group)}" for kind, group in groups.items() if group]
    note("; ".join(parts))


def _looks_like_dates(column: Column) -> bool:
    """Whether most of its labels are ISO dates. Eight digits alone are more likely a code."""
    dates = sum("-" in label and moment_of(label) is not None for label in column.labels)
    return dates > len(column.labels) / 2
