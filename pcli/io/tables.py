"""Tables to and from rows of numbers: reals, states' positions, and nan for gaps."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io import translated_errors
from pcli.leaves.variables import Variable, Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import max_memory
from pcli_formats.tables import arrays, writing
from pcli_formats.tables.columns import Decoder
from pcli_formats.tables.columns import Unknown as Unknown
from pcli_formats.tables.opening import open_table
from pcli_formats.tables.table import Table
from pcli_formats.tables.table import TableOptions as TableOptions

Data: TypeAlias = Any  # a path, "-", an array, a data frame, or a mapping from names to columns
Columns: TypeAlias = dict[str, Array]


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


@contextmanager
def opened(data: Data, options: TableOptions | None = None, expected: Collection[str] = ()) -> Iterator[Table]:
    options = options or TableOptions()
    with translated_errors():
        if is_path(data):
            with open_table(data, options, expected, max_memory() // 2, note) as table:
                yield _with_markers(table, options)
        elif isinstance(data, Mapping) or hasattr(data, "columns"):
            keys = list(data if isinstance(data, Mapping) else data.columns)
            names = None if keys == list(range(len(keys))) else [str(key) for key in keys]
            columns = [data[key] if hasattr(data[key], "dtype") else np.array(data[key], object) for key in keys]
            for key in (key for key, column in zip(keys, columns) if column.ndim != 1):
                raise BadInput(f"the table: {key!r} must name one column, a sequence with a cell for each row.")
            yield _with_markers(arrays.of_columns(names, columns, "the table", note), options)
        else:
            if isinstance(data, list | tuple) and len(data) and is_path(data[0]) and os.path.isfile(data[0]):
                raise BadInput("a list of files is no table. learn takes several as separate arguments.")
            table = arrays.of_array(data if isinstance(data, np.ndarray) else np.array(data, object), "the array", note)
            # An array has no names, so its columns are the variables in order, unless those are numbered themselves.
            if len(expected) == len(table.names) and not table.headed and set(expected) != set(table.names):
                table.names = list(expected)
            yield _with_markers(table, options)


def _with_markers(table: Table, options: TableOptions) -> Table:
    if options.missing is not None:
        table.missing = frozenset(token.strip().casefold() for token in options.missing)
    return table


def read_rows(
    data: Data,
    variables: Variables,
    options: TableOptions | None = None,
    unknown: Unknown = "error",
    unread: Collection[str] = (),
    optional: bool = False,
) -> Iterator[Array]:
    """Blocks of (rows, variables). An `unread` variable is all gaps, as is one without a column if they are `optional`."""
    with opened(data, options, [variable.name for variable in variables]) as table:
        yield from map(Decoder(table, variables, unknown, unread, optional), table.blocks)


def as_columns(variables: Variables, rows: Array) -> Columns:
    """Rows without gaps as a mapping from names to columns, with labels for states."""
    return {
        name: np.array(states, object)[column.astype(np.int64)] if states else column
        for (name, states), column in zip(variables, rows.T)
    }


def csv_header(names: Iterable[str]) -> bytes:
    return writing.lines([[writing.cell(name)] for name in names])


def csv_rows(variables: Sequence[Variable], rows: Array) -> bytes:
    return writing.lines([cells(variable, column) for variable, column in zip(variables, rows.T)]) if len(rows) else b""


def cells(variable: Variable, column: Array, delimiter: str = ",") -> Iterable[str]:
    if not variable.states:
        return map(repr, (column + 0.0).tolist())
    labels = [writing.cell(state, delimiter) for state in variable.states]
    return map(labels.__getitem__, column.astype(np.int64).tolist())


def refilled(
    data: Data, variables: Variables, fill: Callable[[Array], Array], options: TableOptions | None, unknown: Unknown
) -> Iterator[bytes]:
    """The table as it was typed, but for the gaps in the variables' columns, which `fill` gives values."""
    with opened(data, options, [variable.name for variable in variables]) as table:
        decoder, started, noted = Decoder(table, variables, unknown), False, set[str]()
        head = table.preamble.encode() if table.preamble or not table.headed else csv_header(table.names)
        for block in table.blocks:
            rows, changes = decoder(block), defaultdict[int, dict[int, str]](dict)
            for variable, column, gaps, values in zip(variables, decoder.columns, np.isnan(rows).T, fill(rows).T):
                if variable.states and variable.name not in noted:  # there a word such as NA may have been meant
                    typed = (block.columns[column or 0][row] for row in np.flatnonzero(gaps).tolist())
                    if word := next((str(cell).strip() for cell in typed if cell == cell and str(cell).strip()), ""):
                        note(
                            f"{table.source}: cells of {variable.name} such as {word!r} count as gaps, and are replaced"
                        )
                        noted.add(variable.name)
                for row, text in zip(np.flatnonzero(gaps).tolist(), cells(variable, values[gaps], table.delimiter)):
                    comma = table.decimal == "," and not variable.states
                    changes[row][column or 0] = writing.cell(text.replace(".", ","), table.delimiter) if comma else text
            records = list(block.records or writing.records(block.columns))
            for row, texts in changes.items():
                records[row] = writing.spliced(records[row], table.delimiter, texts)
            yield (b"" if started else head) + "".join(records).encode()
            started = True
        if not started:
            yield head
