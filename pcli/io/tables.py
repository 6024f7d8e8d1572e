"""Tables to and from rows of numbers: reals, states' positions, and nan for gaps."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, get_args

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.cells import date_readers
from pcli.io.copying import Copied
from pcli.io.frames import as_array, as_rows, keys_of
from pcli.io.streams import translated_errors
from pcli.io.variables import to_stored
from pcli.leaves.variables import Variable, Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import max_memory
from pcli_formats.streams import display_name
from pcli_formats.tables import arrays, writing
from pcli_formats.tables.absent import Absent as Absent
from pcli_formats.tables.absent import with_columns
from pcli_formats.tables.cells import Unknown as Unknown
from pcli_formats.tables.clues import FEW as FEW
from pcli_formats.tables.decoder import NO_GAPS as NO_GAPS
from pcli_formats.tables.decoder import Decoder
from pcli_formats.tables.decoder import Gaps as Gaps
from pcli_formats.tables.table import Request, Table, gap_words
from pcli_formats.tables.table import TableOptions as TableOptions

Data: TypeAlias = Any  # a path, "-", an array, a data frame, a mapping from names to columns, or one row
Columns: TypeAlias = dict[str, Array]  # each (rows,)
COPIES_OF_A_FILE = 2  # in memory, of a table that is read whole: its bytes and its array


def is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


def is_array(data: Data) -> bool:
    """Whether the data is neither a path nor named columns."""
    return not (is_path(data) or isinstance(data, Mapping) or hasattr(data, "columns"))


@contextmanager
def opened(
    data: Data, options: TableOptions | None = None, expected: Collection[str] = (), markers: Collection[str] = ()
) -> Iterator[Table]:
    """The table in a file or in memory. The `expected` names help to find its header; it may lack the `markers`."""
    options = options or TableOptions()
    data = as_rows(data, expected)
    with translated_errors():
        if is_path(data):
            from pcli_formats.tables.opening import open_table  # most commands read no table

            request = Request(display_name(data), options, expected, max_memory() // COPIES_OF_A_FILE, note)
            with open_table(data, request) as table:
                yield _with_gap_words(table, options)
        elif is_array(data):
            yield _with_gap_words(_of_array(data, expected, markers), options)
        else:
            yield _with_gap_words(_of_named_columns(data), options)


def _with_gap_words(table: Table, options: TableOptions) -> Table:
    table.missing = gap_words(options.missing)
    return table


def _of_named_columns(data: Data) -> Table:
    keys = keys_of(data)
    columns = []
    for key in keys:
        column = data[key] if hasattr(data[key], "dtype") else np.array(data[key], object)
        if column.ndim != 1:
            raise BadInput(f"the table: {key!r} must name one column, a sequence with a cell for each row.")
        columns.append(column)
    unnamed = keys == list(range(len(keys)))  # as a data frame made from an array is
    names = None if unnamed else [str(key) for key in keys]
    return arrays.of_columns(names, columns, "the table", note)


def _of_array(data: Data, expected: Collection[str], markers: Collection[str]) -> Table:
    if isinstance(data, list | tuple) and len(data) and is_path(data[0]) and os.path.isfile(data[0]):
        raise BadInput("a list of files is no table. learn takes several as separate arguments.")
    table = arrays.of_array(as_array(data), "the array", note)
    if len(expected) != len(table.names):
        expected = [name for name in expected if name not in markers]
    # An array has no names, so its columns are the variables in order, unless those are numbered themselves.
    if len(expected) == len(table.names) and not table.headed and set(expected) != set(table.names):
        table.names = list(expected)
    return table


def read_rows(
    data: Data,
    variables: Variables,
    options: TableOptions | None = None,
    unknown: Unknown = "error",
    gaps: Gaps = NO_GAPS,
    copied: Copied | None = None,
) -> Iterator[Array]:
    """Blocks of (rows, variables). `copied` collects its columns' cells on the way."""
    with opened_for(data, options, variables, gaps) as table:
        blocks = table.blocks if copied is None else copied.watching(table)
        yield from map(decoder_for(table, variables, unknown, gaps), blocks)


@contextmanager
def opened_for(data: Data, options: TableOptions | None, variables: Variables, gaps: Gaps) -> Iterator[Table]:
    markers = [variable.name for variable in variables if variable.marks]
    names = [variable.name for variable in variables]
    with opened(data, options, names, markers) as table:
        not_needed = {*markers, *gaps.unread}
        yield completed(table, [name for name in names if name not in not_needed], gaps.absent)


def completed(table: Table, names: Iterable[str], absent: Absent) -> Table:
    """The table, with empty columns for the names that it lacks if `absent` is "missing"."""
    if absent not in get_args(Absent):
        raise BadInput(f"absent is error or missing, not {absent!r}.")
    return with_columns(table, names) if absent == "missing" else table


def decoder_for(table: Table, variables: Variables, unknown: Unknown, gaps: Gaps = NO_GAPS) -> Decoder:
    return Decoder(table, to_stored(variables), unknown, gaps, date_readers(variables))


def as_columns(variables: Variables, rows: Array) -> Columns:
    """Rows (rows, variables) as a mapping from names to columns. States and dates are text, with None for a gap."""
    columns = {}
    for variable, column in zip(variables, rows.T):
        if not variable.is_real:
            columns[variable.name] = np.array([*variable.states, None], object)[_positions(variable, column)]
        elif variable.domain.dates:
            columns[variable.name] = np.array([text or None for text in variable.domain.spell(column)], object)
        else:
            columns[variable.name] = column
    return columns


def _positions(variable: Variable, column: Array) -> Array:
    """A categorical column (rows,) as whole numbers, with the one after the last state for a gap."""
    return np.where(np.isnan(column), len(variable.states), column).astype(np.int64)


def csv_header(names: Iterable[str]) -> bytes:
    return writing.lines([[writing.cell(name)] for name in names])


def csv_rows(variables: Sequence[Variable], rows: Array, copied: Copied | None = None) -> bytes:
    """The lines of rows (rows, variables), with an empty cell for nan. The next of the `copied` cells come first."""
    if not len(rows):
        return b""
    first = [] if copied is None else copied.written(rows)
    return writing.lines([*first, *map(csv_cells, variables, rows.T)])


def csv_cells(variable: Variable, column: Array, delimiter: str = ",") -> Iterable[str]:
    """A variable's values (rows,) as they are written."""
    if variable.is_real:
        texts = variable.domain.spell(column)
        return [writing.cell(text, delimiter) for text in texts] if delimiter != "," else texts
    labels = [*(writing.cell(state, delimiter) for state in variable.states), ""]
    return map(labels.__getitem__, _positions(variable, column).tolist())
