"""Finding the odd rows of a table."""

from typing import Any

import numpy as np

from pcli.analysis.outliers.findings import Blame, Ranked
from pcli.analysis.outliers.search import RESULTS, Found, Request, Search, searching
from pcli.api.arguments import (
    CircuitLike,
    Names,
    as_circuit,
    as_data,
    as_flag,
    as_names,
    as_seed,
    as_table_options,
    as_whole,
    optional,
)
from pcli.api.columns import as_column_options, surveyor_for
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io.copying import Copied
from pcli.io.frames import as_rows, frame_of, is_series
from pcli.io.results import WholeTable, copied_columns, plain_columns
from pcli.io.surveying import Surveyor
from pcli.io.tables import Absent, Data, Gaps, TableOptions, is_path
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import silenced

__all__ = ["outliers"]


def outliers(
    data: Data,
    model: CircuitLike | None = None,
    *,
    top: int | None = None,
    copy: Names = (),
    absent: Absent = "error",
    seed: int = 0,
    real: Names = (),
    categorical: Names = (),
    ignore: Names = (),
    dates: Names = (),
    table: TableOptions | None = None,
    as_frame: bool = False,
) -> Any:
    """How odd each row is, in the table's order or the `top` oddest first, as columns by name or as a DataFrame.

    After those to `copy` come "row" (from 1), "score" (higher is odder), "p_value" (the share of the model's own rows
    that are as odd), the "column" most to blame, its "value", and what was "expected" there. Without a model it learns
    from the table itself, and `real`, `categorical`, `ignore` and `dates` say how to take its columns.
    """
    circuit = optional(as_circuit, model, "model")
    data = as_data(data) if circuit is None else as_rows(as_data(data), circuit.names)
    as_frame = as_flag(as_frame, "as_frame")
    request = Request(
        table=as_table_options(table),
        gaps=Gaps(absent=absent),
        copy=as_names(copy, "copy"),
        top=optional(as_whole, top, "top", least=1),
        seed=as_seed(seed),
    )
    basis = model_or_surveyor(circuit, request.table, real, categorical, ignore, dates)
    with searching(data, basis, request) as search:
        found = _joined(search, len(request.copy))
    ranked = found.ranked
    names = np.array([*(variable.name for variable in search.variables), None], object)
    values, expected = _cells(found, search, data, request)
    results = (ranked.numbers + 1, ranked.score, ranked.p_value, names[found.blame.column], values, expected)
    columns = _copies(found, search, data, request, as_frame) | dict(zip(RESULTS, results))
    return frame_of(columns, data, None if top is None else ranked.numbers) if as_frame else columns


def model_or_surveyor(
    model: Circuit | None, table: TableOptions | None, real: Names, categorical: Names, ignore: Names, dates: Names
) -> Circuit | Surveyor:
    """What decides the variables."""
    if model is None:
        return surveyor_for(table, real, categorical, ignore, as_column_options(None, None, False, dates))
    for name, names in {"real": real, "categorical": categorical, "ignore": ignore, "dates": dates}.items():
        if as_names(names, name):
            raise BadInput(f"--{name} goes without --model: a model decides which columns are used, and of what kind.")
    return model


def _joined(search: Search, copies: int) -> Found:
    """All its blocks as one, also if there are none."""
    width = len(search.variables)
    whole = np.zeros(0, np.int64)
    real = np.zeros(0)
    none = Ranked(whole, real, real, np.zeros((0, width)), np.zeros((0, width), object), np.zeros((0, copies), object))
    ranked, blames = zip(Found(none, Blame(whole, real)), *search.blocks)
    return Found(Ranked.join(ranked), Blame(*map(np.concatenate, zip(*blames))))


def _cells(found: Found, search: Search, data: Data, request: Request) -> Array:
    """The (2, rows) blamed and expected values, each of the type that its column has. None stands for a gap."""
    with silenced():
        given = None if is_path(data) else WholeTable(data, search.variables, request.table, "zero", request.gaps)
        read = np.array([found.blamed(found.ranked.rows, np.nan), found.blame.expected])
        cells = np.full(read.shape, None)
        for at, own in found.by_variable():
            variable = search.variables[at]
            typed = given.typed(at) if given else None
            unseen = own & (read < 0) & (not variable.is_real)
            known = own & ~np.isnan(read) & ~unseen
            column = typed.like(read[known]) if typed else plain_columns((variable,), read[known, None])[variable.name]
            cells[known] = np.fromiter(column, object)
            cells[0, unseen[0]] = found.ranked.typed[unseen[0], at]
    return cells


def _copies(found: Found, search: Search, data: Data, request: Request, as_frame: bool) -> dict[str, Any]:
    """The columns to copy, at the rows that were found."""
    if is_path(data):
        return dict(zip(request.copy, found.ranked.copied.T))
    copied = Copied(request.copy)
    copied.places = search.copied.places
    numbers = found.ranked.numbers
    whole = copied_columns(data, copied, len(numbers), as_frame)
    return {name: column.iloc[numbers] if is_series(column) else column[numbers] for name, column in whole.items()}
