"""Puts a variable's values into a column in memory, as cells of the type that the column has."""

from datetime import date, datetime
from functools import cached_property
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.frames import import_pandas, is_series
from pcli.leaves.variables import Variable
from pcli.runtime.notes import note
from pcli_formats.tables.arrays import array_of, is_gap

TRUTHS = {"true": True, "false": False, "1": True, "0": False}
# A cell for each kind of dtype, for a column that has none of its own.
EXAMPLES = {"b": False, "i": 0, "u": 0, "f": 0.0, "M": np.datetime64(0, "s")}


class TypedColumn:
    """A column (rows,) as it was given: a Series, an array or a list."""

    def __init__(self, column: Any, variable: Variable, read: Array) -> None:
        """`read` is what the column's (rows,) cells were read as: reals, states' positions, and nan for gaps."""
        if not is_series(column):
            column = array_of(column) if hasattr(column, "__array__") else np.fromiter(column, object)
        self._column = column
        self._variable = variable
        self._read = read
        self._categories = list(getattr(column.dtype, "categories", ()))

    @cached_property
    def _items(self) -> Array:
        return _items(self._column)

    @cached_property
    def _example(self) -> Any:
        """A cell of the column's type, or None if it has none."""
        examples = [*self._items[~np.isnan(self._read)][:1], *self._categories[:1]]
        if examples:
            return examples[0]
        zone = getattr(self._column.dtype, "tz", None)
        return datetime.now(zone) if zone else EXAMPLES.get(self._column.dtype.kind)

    def filled(self, values: Array) -> Any:
        """The column with its gaps taken from the variable's (rows,) values. Its other cells are not touched."""
        gaps = np.isnan(self._read)
        dtype = self._column.dtype
        if not gaps.any() and (is_series(self._column) or dtype.kind in "biufM"):
            return self._column.copy()
        if self._variable.is_real and not self._variable.domain.dates and dtype == np.float64:
            return values
        items = self._items.copy()
        items[gaps] = self._cells(values[gaps])
        return self._of_own_type(items)

    def filled_array(self, values: Array) -> Array:
        """The same as an array. There, numbers that came as text are numbers."""
        if self._variable.is_real and not self._variable.domain.dates and self._holds_text():
            return values
        return np.asarray(self.filled(values))

    def like(self, values: Array) -> Any:
        """A new column of this type for any number of the variable's values, with nan for gaps."""
        items = np.full(len(values), None)
        present = ~np.isnan(values)
        items[present] = self._cells(values[present])
        return self._of_own_type(items)

    def _cells(self, values: Array) -> Array:
        """(cells,) objects for (cells,) values."""
        variable = self._variable
        if not variable.is_real:
            return self._states()[values.astype(np.int64)]
        if variable.domain.dates or self._holds_text():
            return np.fromiter(map(self._parsed, variable.domain.spell(values)), object)
        are_integers = isinstance(self._example, int | np.integer)
        return np.fromiter((int(x) if are_integers and x.is_integer() else x for x in values.tolist()), object)

    def _holds_text(self) -> bool:
        return isinstance(self._example, str) or self._column.dtype.type is str

    def _states(self) -> Array:
        """A cell for each of the variable's (states,): one of the column's own where it has one."""
        named = {str(category): category for category in self._categories}
        cells = np.fromiter((named.get(state, self._parsed(state)) for state in self._variable.states), object)
        rows = np.flatnonzero(self._read >= 0)
        seen, first = np.unique(self._read[rows], return_index=True)
        for state, cell in zip(seen.astype(np.int64), self._items[rows[first]]):
            if not isinstance(cell, str):  # text may be a stray spelling of its label
                cells[state] = cell
        return cells

    def _parsed(self, text: str) -> Any:
        """A label or a date in the example's type, or as it is if that has no such value."""
        example = self._example
        if example is None and self._variable.domain.spelling and not self._variable.domain.spelling.zone:
            example = EXAMPLES["M"]
        try:
            return _parsed_like(example, text)
        except (ValueError, KeyError):
            return text

    def _of_own_type(self, items: Array) -> Any:
        """(rows,) objects in the column's dtype, or in one that can hold them if it cannot."""
        dtype = self._column.dtype
        if not is_series(self._column):
            return narrowed(items, dtype)
        pandas = import_pandas()
        if isinstance(dtype, pandas.CategoricalDtype):
            new = [item for item in dict.fromkeys(items) if not is_gap(item) and item not in dtype.categories]
            dtype = pandas.Categorical([], dtype=dtype).add_categories(new).dtype if new else dtype
        loose = pandas.Series(items, dtype=object)
        try:
            typed = loose.astype(dtype)
            if _holds(typed.dtype, _items(typed), items):
                return typed
        except (ValueError, TypeError, OverflowError):
            pass
        typed = loose.infer_objects()
        note(f"{self._variable.name} becomes {typed.dtype}, since {dtype} cannot hold its new values")
        return typed


def _items(column: Any) -> Array:
    """The (rows,) cells as objects. numpy would turn its finest dates into integers."""
    cells = list(column) if column.dtype.kind in "mM" else column.tolist()
    return np.fromiter(cells, object, len(column))


def _parsed_like(example: Any, text: str) -> Any:
    if isinstance(example, bool | np.bool_):
        return TRUTHS[text.casefold()]
    if isinstance(example, int | np.integer):
        return int(text)
    if isinstance(example, float | np.floating):
        return float(text)
    if isinstance(example, bytes):
        return text.encode()
    if not isinstance(example, date | np.datetime64):
        return text
    moment = datetime.fromisoformat(text)
    is_day = len(text) <= len("2021-03-04")
    if isinstance(example, np.datetime64):
        return text if moment.tzinfo else np.datetime64(moment, "D" if is_day else "us")
    if not isinstance(example, datetime):
        return moment.date() if is_day else moment
    return moment.astimezone(example.tzinfo) if example.tzinfo and moment.tzinfo else moment


def narrowed(items: Array, preferred: Any = None) -> Array:
    """(rows,) objects in the preferred dtype, or else in numpy's choice, if that loses nothing. Text stays objects."""
    if any(isinstance(item, str | bytes) for item in items):
        return items
    dtypes: list[Any] = [None] if preferred is None or preferred.kind == "O" else [preferred, None]
    if any(item is None for item in items) and not any(isinstance(item, bool) for item in items):
        dtypes.append(float)
    for dtype in dtypes:
        try:
            typed = np.array(items.tolist(), dtype)
        except (ValueError, TypeError, OverflowError):
            continue
        if typed.dtype.kind != "O" and typed.ndim == 1 and _holds(typed.dtype, _items(typed), items):
            return typed
    return items


def _holds(dtype: Any, typed: Array, items: Array) -> bool:
    """Whether (rows,) cells of this dtype are the (rows,) items. A float may be rounded to a shorter one."""
    rounds = dtype.kind == "f"
    for cell, item in zip(typed, items):
        if is_gap(cell) or is_gap(item):
            if is_gap(cell) != is_gap(item):
                return False
        elif cell != item and not (rounds and isinstance(item, float) and np.isfinite(cell)):
            return False
    return True
