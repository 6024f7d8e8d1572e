"""Functions that read or return a table."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias, get_args

import numpy as np

from pcli.analysis import filling, markers, rows
from pcli.analysis.filling import Method
from pcli.api.arguments import (
    CircuitLike,
    Condition,
    Names,
    as_absent,
    as_choice,
    as_circuit,
    as_condition,
    as_data,
    as_device,
    as_flag,
    as_names,
    as_number,
    as_restructuring,
    as_seed,
    as_table_options,
    as_text,
    as_whole,
    optional,
)
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.io.copying import Copied
from pcli.io.frames import as_rows, frame_of
from pcli.io.results import WholeTable, copied_columns, labels_like, plain_columns, stacked
from pcli.io.streams import Path
from pcli.io.tables import Absent, Columns, Data, Gaps, TableOptions, Unknown, read_rows
from pcli.leaves.variables import Variables
from pcli.logic.conditioning import Given
from pcli.queries import sampling
from pcli.queries.marginal_map import SearchLog, asked_variables, marginal_map
from pcli.runtime.errors import BadInput

__all__ = ["eval", "expect_rows", "impute", "map", "predict", "sample"]

Frame: TypeAlias = Any  # a pandas DataFrame


def eval(
    circuit: CircuitLike,
    data: Data,
    log: bool = False,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    device: str | None = None,
    *,
    absent: Absent = "error",
    as_frame: bool = False,
) -> Array | Frame:
    """The circuit's value as it is, or its logarithm, at each row: an array of shape (rows,).

    An empty cell is integrated out. A frame has the one column "value", or "log_value".
    """
    circuit = as_circuit(circuit, "circuit")
    log = as_flag(log, "log")
    data = as_rows(as_data(data), circuit.names)
    blocks = _blocks(data, circuit.variables, table, unknown, Gaps(absent=as_absent(absent)))
    values = _joined(rows.values_at(circuit, blocks, log, as_device(device)))
    found = values.log if log else values.values()
    return frame_of({"log_value" if log else "value": found}, data) if as_flag(as_frame, "as_frame") else found


def sample(
    p: CircuitLike,
    n: int,
    seed: int = 0,
    given: Condition | None = None,
    device: str | None = None,
    continuous: bool = False,
    *,
    as_frame: bool = False,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Columns | Frame:
    """`n` independent draws, exact also under a condition, as a mapping from names to columns.

    Values are ones that their columns could hold, unless `continuous`. Dates are `datetime64`, or text if they have a
    time zone. Where a model has
    learned its gaps, they are nan, NaT or None.
    """
    with as_restructuring(restructure):
        p = as_circuit(p, "p")
        condition = as_condition(given, evidence)
        blocks = sampling.draws(
            p,
            as_whole(n, "n"),
            as_whole(seed, "seed"),
            condition,
            as_device(device),
            as_flag(continuous, "continuous"),
        )
        return _own_rows(p, condition, stacked(blocks, len(p.variables)), as_frame)


def map(
    p: CircuitLike,
    given: Condition | None = None,
    approximate: bool = False,
    continuous: bool = False,
    *,
    of: Names | None = None,
    max_work: int | None = None,
    as_frame: bool = False,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Columns | Frame:
    """The most probable state of a deterministic circuit, as one row (the flow paper's Lemma 3).

    A variable with a step gets its likeliest cell, or with `continuous` the density's mode. With `approximate` any
    circuit is taken, and the result is the best state of its largest term.

    `of` names categorical variables, and gives their exact marginal MAP in any decomposable circuit, by a search that
    visits about `max_work` edges at most. At that limit it raises `OverLimit`, or with `approximate` gives its best so far.
    """
    with as_restructuring(restructure):
        p = as_circuit(p, "p")
        condition = as_condition(given, evidence)
        approximate = as_flag(approximate, "approximate")
        continuous = as_flag(continuous, "continuous")
        max_work = optional(as_whole, max_work, "max_work", least=1)
        if of is None:
            if max_work is not None:
                raise BadInput("max_work limits the search of a marginal map, so it goes with `of`.")
            return _own_rows(p, condition, sampling.best_row(p, condition, approximate, continuous), as_frame)
        asked = asked_variables(p.variables, as_names(of, "of"))
        columns = plain_columns(asked, marginal_map(p, asked, condition, approximate, max_work, SearchLog()))
        return frame_of(columns) if as_flag(as_frame, "as_frame") else columns


def impute(
    p: CircuitLike,
    data: Data,
    method: Method = "mean",
    seed: int = 0,
    given: Condition | None = None,
    approximate: bool = False,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    continuous: bool = False,
    *,
    absent: Absent = "error",
    as_frame: bool = False,
    evidence: Path | None = None,
) -> Columns | Frame:
    """The columns of p's variables with their gaps filled, by values that they could hold unless `continuous`.

    "mean" gives each gap its conditional mean or likeliest state, and "median" gives a real one its median instead; "map"
    and "sample" fill a row's gaps jointly. Values have the types that they came in. A frame has all the table's
    columns, with their dtypes.
    """
    imputer = filling.Imputer(
        as_circuit(p, "p"),
        as_choice(method, "method", get_args(Method)),
        as_seed(seed),
        as_condition(given, evidence),
        as_flag(approximate, "approximate"),
        as_flag(continuous, "continuous"),
    )
    variables = imputer.circuit.variables
    data = as_rows(as_data(data), imputer.circuit.names)
    whole = WholeTable(data, variables, as_table_options(table), unknown, Gaps(absent=as_absent(absent)))
    filled = whole.filled(imputer)
    if as_flag(as_frame, "as_frame"):
        return whole.as_frame(filled)
    return whole.as_columns(filled, markers.columns_of(variables))


def predict(
    p: CircuitLike,
    data: Data,
    target: str,
    given: Condition | None = None,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    *,
    label: bool = False,
    quantiles: float | Iterable[float] = (),
    copy: Names = (),
    absent: Absent = "error",
    as_frame: bool = False,
    evidence: Path | None = None,
) -> Columns | Frame:
    """The target given each row's other cells: a column for each state's probability, or "mean" and "std".

    `label` adds the likeliest state. `quantiles=[0.05, 0.5]` adds "q0.05" and "q0.5", which are exact, and are values
    that the column could hold. The columns named in `copy` come first, untouched. The target needs no column; where
    it has one, the labels have its type.
    """
    p = as_circuit(p, "p")
    target = as_text(target, "target")
    as_frame = as_flag(as_frame, "as_frame")
    data = as_rows(as_data(data), p.names)
    options = as_table_options(table)
    copied = Copied(as_names(copy, "copy"))
    gaps = Gaps(unread=markers.giving_away(p.variables, target), absent=as_absent(absent))
    blocks = read_rows(data, p.variables, options, unknown, gaps, copied)
    listed = quantiles if isinstance(quantiles, Iterable) and not isinstance(quantiles, str) else [quantiles]
    levels = [as_number(level, "quantiles") for level in listed]
    question = filling.Question(target, as_flag(label, "label"), levels)
    columns, predicted = filling.predictions(p, blocks, question, as_condition(given, evidence))
    copied.before(column.name for column in columns)
    found = stacked(predicted, len(columns))
    result = copied_columns(data, copied, len(found), as_frame) | plain_columns(columns, found)
    if question.label:
        labelled = tuple(v._replace(states=columns[-1].states) if v.name == target else v for v in p.variables)
        result["label"] = labels_like(data, labelled, target, found[:, -1], options)
        if not as_frame:
            result["label"] = np.asarray(result["label"])
    return frame_of(result, data) if as_frame else result


def expect_rows(
    p: CircuitLike,
    f: CircuitLike,
    data: Data,
    order: int = 1,
    given: Condition | None = None,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    *,
    absent: Absent | None = None,
    as_frame: bool = False,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Array | Frame:
    """E[f^order] given each row's cells, of shape (rows,): a prediction from partly missing features.

    A column that the table lacks is all gaps, so the target need not be there, unless `absent` is "error". A frame has
    the one column "expectation".
    """
    with as_restructuring(restructure):
        expectations = rows.RowExpectations(
            as_circuit(p, "p"), as_circuit(f, "f"), as_whole(order, "the order", least=1), as_condition(given, evidence)
        )
        data = as_rows(as_data(data), [variable.name for variable in expectations.variables])
        gaps = Gaps(optional=True) if absent is None else Gaps(absent=as_absent(absent))
        found = _joined(expectations.at(_blocks(data, expectations.variables, table, unknown, gaps))).values()
    return frame_of({"expectation": found}, data) if as_flag(as_frame, "as_frame") else found


def _blocks(
    data: Data,
    variables: Variables,
    table: TableOptions | None,
    unknown: Unknown,
    gaps: Gaps,
) -> Iterator[Array]:
    """Blocks of (rows, variables)."""
    return read_rows(data, variables, as_table_options(table), unknown, gaps)


def _own_rows(p: Circuit, given: Given | None, rows: Array, as_frame: bool) -> Columns | Frame:
    """(rows, variables) that come from the circuit, as a table."""
    blanker = markers.Blanker(p, given)
    columns = plain_columns(blanker.variables, blanker(rows))
    return frame_of(columns) if as_flag(as_frame, "as_frame") else columns


def _joined(blocks: Iterable[Signed]) -> Signed:
    """One (rows,) array, also from no blocks."""
    return Signed.join([Signed.ones(0), *blocks])
