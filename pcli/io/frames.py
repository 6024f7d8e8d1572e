"""Tables in memory: single rows, the columns as they were given, and results as data frames."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from pcli.runtime.errors import BadInput


def is_series(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 1


def is_row(data: Any, names: Collection[str]) -> bool:
    """Whether the data is one row of variables with these names: a mapping of scalars, or a Series.

    A Series is a column instead where there is at most one variable, and its index does not name that.
    """
    if is_series(data):
        return len(names) > 1 or any(name in data.index for name in names)
    return isinstance(data, Mapping) and bool(data) and all(map(_is_scalar, data.values()))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not np.iterable(value)


def as_rows(data: Any, names: Collection[str]) -> Any:
    """A table for one row of variables with these names. Anything else stays as it is."""
    if not is_row(data, names):
        return data
    if is_series(data):
        return data.to_frame().T.infer_objects()
    return {key: [value] for key, value in data.items()}


def frame_of(columns: Mapping[Any, Any], data: Any = None, rows: Any = None) -> Any:
    """Columns (rows,) as a DataFrame, with the index of the table `data` that they answer, after `as_rows`.

    `rows` has their (rows,) positions in that table, unless they are all its rows in order.
    """
    pandas = import_pandas()
    # A Series would be aligned by its index, which may repeat itself.
    frame = pandas.DataFrame({key: _unindexed(column) for key, column in columns.items()})
    if hasattr(data, "iloc"):
        frame.index = data.index if rows is None else data.index[rows]
    elif rows is not None:
        frame.index = rows
    return frame


def _unindexed(column: Any) -> Any:
    return column.reset_index(drop=True) if is_series(column) else column


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise BadInput("as_frame needs pandas, which is not installed: pip install pandas") from None
    return pandas


def column_at(data: Any, place: int) -> Any:
    """A column (rows,) of a table in memory, with its own type."""
    if hasattr(data, "iloc"):
        return data if is_series(data) else data.iloc[:, place]
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        return data[keys_of(data)[place]]
    array = as_array(data)
    if array.dtype.names:
        return array[array.dtype.names[place]]
    return array if array.ndim == 1 else array[:, place]


def keys_of(data: Any) -> list[Any]:
    """What a mapping or a data frame calls its columns."""
    return list(data if isinstance(data, Mapping) else data.columns)


def as_array(data: Any) -> Any:
    """Rows as (rows, columns) or (rows,), with their masks."""
    if isinstance(data, np.ndarray):
        return data
    if isinstance(data, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in data):
        data = [row.tolist() if isinstance(row, np.ma.MaskedArray) else row for row in data]
    return np.array(data, object)
