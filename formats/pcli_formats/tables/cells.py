"""Turns cells into numbers: a real value, a state's position, or nan for a gap. Nothing is coerced."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.tables import numbers
from pcli_formats.tables.names import MAX_LISTED, fold
from pcli_formats.tables.table import Block, Cells, Table
from pcli_formats.tables.writing import guarded
from pcli_formats.variables import Variable

Unknown: TypeAlias = Literal["error", "missing", "zero"]  # how to take a label that is no state
Reader: TypeAlias = Callable[[Table, Cells], Array]  # gives a column's values (rows,), or raises `BadCell`
UNKNOWN_STATE = -1.0  # for an unknown label: a position that no state has
MAX_SHOWN = 60  # characters of a cell in a message: half a line
MAX_REMEMBERED = 1 << 17  # spellings: unknown labels can go on without end, and these take some megabytes


class BadCell(Exception):
    """A cell, and what is wrong with it."""


@contextmanager
def naming_cells(table: Table, block: Block, column: int, advice: str = "") -> Iterator[None]:
    """Give a bad cell its line and column."""
    try:
        yield
    except BadCell as error:
        cell, complaint = error.args
        row = list(block.columns[column]).index(cell)
        place = f"{table.source}:{block.lines[row]}: column {table.names[column]!r}"
        raise FormatError(f"{place}: {str(cell).strip()[:MAX_SHOWN]!r} {complaint}.{advice}") from None


def real(table: Table, cell: str) -> float | None:
    """A cell's value, nan for a gap, and None for anything else."""
    if table.is_missing(cell):
        return math.nan
    value = numbers.parse(cell, table.decimal)
    if value is not None and numbers.label_of(value) in table.missing:
        return math.nan
    return value


def reals(table: Table, cells: Cells) -> Array:
    """The values (rows,) of a real column, by the quickest way that reads them rightly."""
    values = _plain_numbers(table, cells)
    if values is None:
        values = _plain_numbers_among_gaps(table, cells)
    if values is None:
        return _parsed_numbers(table, cells)
    infinite = values[np.isinf(values)]
    if len(infinite):
        raise BadCell(infinite[0], "is not finite")
    return values


def _plain_numbers(table: Table, cells: Cells) -> Array | None:
    """The values (rows,), if `float` reads every cell as it is meant."""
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
    gap_values = _gap_values(table.missing)
    return np.where(np.isin(values, gap_values), np.nan, values) if gap_values else values


@lru_cache(maxsize=1)
def _gap_values(words: frozenset[str]) -> list[float]:
    """Those words for a gap that are numbers. Every column of every block asks for them."""
    return [value for word in words if (value := numbers.parse(word, ".")) is not None]


def _plain_numbers_among_gaps(table: Table, cells: Cells) -> Array | None:
    """The values (rows,), if there are gaps and `float` reads all the other cells."""
    gaps = np.fromiter(map(table.is_missing, cells), bool, len(cells))
    if not gaps.any():
        return None
    present = _plain_numbers(table, [cell for cell, gap in zip(cells, gaps.tolist()) if not gap])
    if present is None:
        return None
    values = np.full(len(cells), np.nan)
    values[~gaps] = present
    return values


def _parsed_numbers(table: Table, cells: Cells) -> Array:
    """The values (rows,), one cell at a time."""
    values = [real(table, cell) for cell in cells]
    if None in values:
        cell = cells[values.index(None)]
        raise BadCell(cell, numbers.complaint(cell, table.decimal))
    return np.array(values, float)


class States(dict[str | float, float]):
    """Each cell's position among a variable's states, worked out the first time that the cell is met.

    An unknown label that is no error gives `UNKNOWN_STATE`, which keeps it apart from the table's own gaps.
    """

    def __init__(self, table: Table, variable: Variable, unknown: Unknown) -> None:
        self._table = table
        self._variable = variable
        self._unknown = unknown
        self._states_are_positions = all(state == str(at) for at, state in enumerate(variable.states))

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {key: at for at, state in enumerate(self._variable.states) for key in (guarded(state), state)}

    @cached_property
    def _alike(self) -> dict[str | float | None, list[int]]:
        """By folded label and by value. Most tables spell their labels exactly, and never need it."""
        alike: dict[str | float | None, list[int]] = {}
        for at, state in enumerate(self._variable.states):
            for key in {fold(state), numbers.parse(state, ".")} - {None}:
                alike.setdefault(key, []).append(at)
        return alike

    def positions(self, cells: Cells) -> Array:
        """The positions (rows,) of a column's cells."""
        if len(self) > MAX_REMEMBERED:
            self.clear()
        if not isinstance(cells, np.ndarray):
            return np.fromiter(map(self.__getitem__, cells), float, len(cells))
        last = len(self._variable.states) - 1
        if self._states_are_positions and (np.rint(cells).clip(0, last) == cells).all():
            return cells
        distinct, inverse = np.unique(cells, return_inverse=True)
        positions = [math.nan if math.isnan(value) else self[value] for value in distinct.tolist()]
        return np.array(positions)[inverse]

    def __missing__(self, cell: str | float) -> float:
        self[cell] = self._position(cell)
        return self[cell]

    def _position(self, cell: str | float) -> float:
        text = cell if isinstance(cell, str) else numbers.label_of(cell)
        exact = self._exact_position(text)
        if exact is not None:
            return exact
        value = real(self._table, text)
        if value is not None and math.isnan(value):
            return value
        matches = self._alike.get(fold(text)) or self._equal_states(text, value)
        if len(matches) == 1:
            return matches[0]
        if self._unknown == "error":
            raise BadCell(cell, self._complaint(text))
        return UNKNOWN_STATE

    def _equal_states(self, text: str, value: float | None) -> list[int]:
        """The states that have the cell's value. Where both spell out a long integer, every digit counts."""
        equal = self._alike.get(value, [])
        integer = numbers.long_integer(text)
        if integer is None:
            return equal
        return [at for at in equal if numbers.long_integer(self._variable.states[at]) in (integer, None)]

    def _exact_position(self, text: str) -> int | None:
        for spelling in (text, text.strip()):
            if spelling and spelling in self._exact:
                if self._table.is_missing(text):
                    self._table.note(
                        f"{self._table.source}: {spelling!r} is a state of {self._variable.name}, "
                        "so there it is not taken as a gap"
                    )
                return self._exact[spelling]
        return None

    def _complaint(self, text: str) -> str:
        import difflib

        states = self._variable.states
        offered = difflib.get_close_matches(text, states) or states[:MAX_LISTED]
        return (
            f"is not among the circuit's states, such as {', '.join(map(repr, offered))}. "
            "Say with --unknown missing or --unknown zero how to take it"
        )
