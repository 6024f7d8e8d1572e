"""Results whose columns are text, each cell of which may speak of another variable."""

from collections.abc import Iterable, Sequence

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable
from pcli_formats.tables import writing


def spelled(variable: Variable, values: Array) -> list[str]:
    """A variable's (cells,) values as its column spells them, with "" for nan."""
    if variable.is_real:
        return variable.domain.spell(values)
    return [writing.guarded(variable.states[int(value)]) if value >= 0 else "" for value in values.tolist()]


def csv_texts(columns: Sequence[Iterable[str]]) -> bytes:
    """The lines of at least one row, whose cells stay as they are."""
    return writing.lines([map(writing.quoted, column) for column in columns])
