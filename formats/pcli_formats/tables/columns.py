"""Turns cells into numbers: a real value, a state's position, or nan for a gap. Nothing is coerced."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias, get_args

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables import numbers
from pcli_formats.tables.layout import fold
from pcli_formats.tables.table import Block, Cells, Table
from pcli_formats.tables.writing import guarded

Unknown: TypeAlias = Literal["error", "missing", "zero"]
UNKNOWN_STATE = -1.0


class _BadCell(Exception):
    """A cell, and what is wrong with it."""


def find_column(table: Table, name: str) -> int | None:
    """The column with this name, or else the only one that has it but for letter case and spaces."""
    exact = [at for at, column in enumerate(table.names) if column == name]
    found = exact or [
        at
        for at, column in enumerate(table.names)
        if column and fold(name) in (fold(column), fold(column.removeprefix("'")))
    ]
    if len(found) > 1:
        raise FormatError(f"{table.source}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}.")
    return found[0] if found else None


def no_column(table: Table, name: str) -> FormatError:
    has = ", ".join(table.names[:8]) + ", …" * (len(table.names) > 8)
    hint = f"Its columns are {has}" if table.headed else f"It has no header, so its columns are {has}"
    return FormatError(f"{table.source}: has no column {name!r}. {hint}.")


@contextmanager
def naming_cells(table: Table, block: Block, column: int, advice: str = "") -> Iterator[None]:
    """Give a bad cell its line and column."""
    try:
        yield
    except _BadCell as error:
        cell, complaint = error.args
        place = f"{table.source}:{block.lines[list(block.columns[column]).index(cell)]}: column {table.names[column]!r}"
        raise FormatError(f"{place}: {str(cell).strip()[:60]!r} {complaint}.{advice}") from None


class Decoder:
    """Reads the columns of some variables from a table's blocks."""

    def __init__(
        self,
        table: Table,
        variables: Sequence[tuple[str, Sequence[str]]],
        unknown: Unknown = "error",
        unread: Collection[str] = (),
        optional: bool = False,
    ) -> None:
        if unknown not in get_args(Unknown):
            raise FormatError(f"unknown is one of {', '.join(get_args(Unknown))}, not {unknown!r}.")
        self.table, uses = table, Counter(table.names)
        places = {name: at for at, name in enumerate(table.names) if uses[name] == 1}
        self.columns = [
            None if n in unread else places[n] if n in places else find_column(table, n) for n, _ in variables
        ]
        self._states = [_States(table, name, states, unknown) if states else None for name, states in variables]
        taken = [column for column in self.columns if column is not None]
        absent = [name for (name, _), column in zip(variables, self.columns) if column is None]
        if optional and absent and taken:
            table.note(
                f"{table.source}: has no column for {', '.join(absent[:8])}{', …' * (len(absent) > 8)}; taken as gaps"
            )
            unread = absent
        for (name, _), column in zip(variables, self.columns):
            if name not in unread and (
                column is None or (len(set(taken)) < len(taken) and table.names[column] != name)
            ):
                raise no_column(table, name)

    def __call__(self, block: Block) -> Array:
        values = np.full((len(self.columns), len(block.lines)), np.nan)
        for at, (column, states) in enumerate(zip(self.columns, self._states)):
            if column is not None:
                cells = block.columns[column]
                with naming_cells(self.table, block, column):
                    values[at] = reals(self.table, cells) if states is None else states.of(cells)
        return values.T


def plain_numbers(table: Table, cells: Cells) -> Array | None:
    """The quick way, for cells that `float` reads as they are meant."""
    if isinstance(cells, np.ndarray):
        values = cells
    else:
        try:
            values = np.fromiter(map(float, cells), float, len(cells))
        except ValueError:
            return None
        text = "".join(cells)
        if "_" in text or (table.decimal != "." and "." in text) or not np.isfinite(values).all():
            return None
    markers = [value for token in table.missing if (value := numbers.parse(token, ".")) is not None]
    return np.where(np.isin(values, markers), np.nan, values) if markers else values


def real(table: Table, cell: str) -> float | None:
    """A cell's value, nan for a gap, and None for anything else."""
    if table.is_missing(cell):
        return math.nan
    value = numbers.parse(cell, table.decimal)
    return math.nan if value is not None and label_of(value) in table.missing else value


def reals(table: Table, cells: Cells) -> Array:
    if (values := plain_numbers(table, cells)) is not None:
        for cell in values[np.isinf(values)][:1]:
            raise _BadCell(cell, "is not finite")
        return values
    gaps = np.fromiter(map(table.is_missing, cells), bool, len(cells))
    if (
        gaps.any()
        and (present := plain_numbers(table, [cell for cell, gap in zip(cells, gaps.tolist()) if not gap])) is not None
    ):
        values = np.full(len(cells), np.nan)
        values[~gaps] = present
        return values
    parsed = [real(table, cell) for cell in cells]
    if None in parsed:
        cell = cells[parsed.index(None)]
        raise _BadCell(cell, numbers.complaint(cell, table.decimal))
    return np.array(parsed, float)


def label_of(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


class _States(dict[str | float, float]):
    """Each cell's position among a variable's states, worked out the first time that the cell is met."""

    def __init__(self, table: Table, name: str, states: Sequence[str], unknown: Unknown) -> None:
        self.table, self.name, self.states, self.unknown = table, name, states, unknown
        self.exact = {spelling: at for at, state in enumerate(states) for spelling in (guarded(state), state)}
        self.counting = all(state == str(at) for at, state in enumerate(states))  # each number is its own position
        self.alike: dict[str | float | None, list[int]] = {}
        for at, state in enumerate(states):
            for key in {fold(state), numbers.parse(state, ".")} - {None}:
                self.alike.setdefault(key, []).append(at)

    def of(self, cells: Cells) -> Array:
        if len(self) > 1 << 17:  # unknown labels can go on without end
            self.clear()
        if isinstance(cells, np.ndarray):
            if self.counting and (np.rint(cells).clip(0, len(self.states) - 1) == cells).all():
                return cells
            distinct, inverse = np.unique(cells, return_inverse=True)
            return np.array([math.nan if math.isnan(value) else self[value] for value in distinct.tolist()])[inverse]
        return np.fromiter(map(self.__getitem__, cells), float, len(cells))

    def __missing__(self, cell: str | float) -> float:
        self[cell] = self._position(cell)
        return self[cell]

    def _position(self, cell: str | float) -> float:
        text, table = cell if isinstance(cell, str) else label_of(cell), self.table
        for spelling in (text, text.strip()):
            if spelling in self.exact and spelling:
                if table.is_missing(text):
                    table.note(
                        f"{table.source}: {spelling!r} is a state of {self.name}, so there it is not taken as a gap"
                    )
                return self.exact[spelling]
        value = real(table, text)
        if value is not None and math.isnan(value):
            return value
        matches = self.alike.get(fold(text)) or self.alike.get(value, [])
        if len(matches) == 1:
            return matches[0]
        if self.unknown != "error":
            return math.nan if self.unknown == "missing" else UNKNOWN_STATE
        import difflib

        offered = difflib.get_close_matches(text, self.states) or self.states[:8]
        raise _BadCell(
            cell,
            f"is not among the circuit's states, such as {', '.join(map(repr, offered))}. "
            "Say with --unknown missing or --unknown zero how to take it",
        )
