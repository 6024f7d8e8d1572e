"""Functions that read or return a table."""

from collections.abc import Iterable, Iterator
from typing import get_args

import numpy as np

from pcli.analysis import filling, markers, rows
from pcli.analysis.filling import Method
from pcli.api.arguments import (
    CircuitLike,
    Condition,
    as_choice,
    as_circuit,
    as_condition,
    as_data,
    as_flag,
    as_number,
    as_seed,
    as_table_options,
    as_text,
    as_whole,
)
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.io.tables import NO_GAPS, Columns, Data, Gaps, TableOptions, Unknown, as_columns, read_rows
from pcli.leaves.dates import DAY
from pcli.leaves.variables import Variables
from pcli.logic.conditioning import Given
from pcli.queries import sampling
from pcli.runtime.errors import NotTractable

__all__ = ["eval", "expect_rows", "impute", "map", "predict", "sample"]

MAX_MICROS = 2.0**63  # `datetime64` counts in int64


def eval(
    circuit: CircuitLike,
    data: Data,
    log: bool = False,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    device: str = "cpu",
) -> Array:
    """The circuit's value as it is, or its logarithm, at each row: an array of shape (rows,).

    An empty cell is integrated out.
    """
    circuit = as_circuit(circuit, "circuit")
    log = as_flag(log, "log")
    blocks = _blocks(data, circuit.variables, table, unknown)
    values = _joined(rows.values_at(circuit, blocks, log, as_text(device, "device")))
    return values.log if log else values.values()


def sample(
    p: CircuitLike,
    n: int,
    seed: int = 0,
    given: Condition | None = None,
    device: str = "cpu",
    continuous: bool = False,
) -> Columns:
    """`n` independent draws, exact also under a condition, as a mapping from names to columns.

    Values are ones that their columns could hold, unless `continuous`. Dates are `datetime64`, or text if they have a
    time zone. Where a model has
    learned its gaps, they are nan, NaT or None.
    """
    p = as_circuit(p, "p")
    condition = as_condition(given)
    blocks = sampling.draws(
        p,
        as_whole(n, "n"),
        as_whole(seed, "seed"),
        condition,
        as_text(device, "device"),
        as_flag(continuous, "continuous"),
    )
    return _own_rows(p, condition, _stacked(blocks, len(p.variables)))


def map(p: CircuitLike, given: Condition | None = None, approximate: bool = False, continuous: bool = False) -> Columns:
    """The most probable state of a deterministic circuit, as one row (the flow paper's Lemma 3).

    A variable with a step gets its likeliest cell, or with `continuous` the density's mode. With `approximate` any
    circuit is taken, and the result is the best state of its largest term.
    """
    p = as_circuit(p, "p")
    condition = as_condition(given)
    row = sampling.best_row(p, condition, as_flag(approximate, "approximate"), as_flag(continuous, "continuous"))
    return _own_rows(p, condition, row)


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
) -> Columns:
    """The columns of p's variables with their gaps filled, by values that they could hold unless `continuous`.

    "mean" gives each gap its conditional mean or likeliest state; "map" and "sample" fill a row's gaps jointly.
    """
    imputer = filling.Imputer(
        as_circuit(p, "p"),
        as_choice(method, "method", get_args(Method)),
        as_seed(seed),
        as_condition(given),
        as_flag(approximate, "approximate"),
        as_flag(continuous, "continuous"),
    )
    variables = imputer.circuit.variables
    filled = (imputer(block) for block in _blocks(data, variables, table, unknown))
    shown = markers.columns_of(variables)
    return _as_columns(tuple(variables[at] for at in shown), _stacked(filled, len(variables))[:, shown])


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
) -> Columns:
    """The target given each row's other cells: a column for each state's probability, or "mean" and "std".

    `label` adds the likeliest state. `quantiles=[0.05, 0.5]` adds "q0.05" and "q0.5", which are exact, and are values
    that the column could hold.
    """
    p = as_circuit(p, "p")
    target = as_text(target, "target")
    blocks = _blocks(data, p.variables, table, unknown, Gaps(unread=markers.giving_away(p.variables, target)))
    listed = quantiles if isinstance(quantiles, Iterable) and not isinstance(quantiles, str) else [quantiles]
    levels = [as_number(level, "quantiles") for level in listed]
    question = filling.Question(target, as_flag(label, "label"), levels)
    columns, predicted = filling.predictions(p, blocks, question, as_condition(given))
    return _as_columns(columns, _stacked(predicted, len(columns)))


def expect_rows(
    p: CircuitLike,
    f: CircuitLike,
    data: Data,
    order: int = 1,
    given: Condition | None = None,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
) -> Array:
    """E[f^order] given each row's cells, of shape (rows,): a prediction from partly missing features.

    A column that the table lacks is all gaps, so the target need not be there.
    """
    expectations = rows.RowExpectations(
        as_circuit(p, "p"), as_circuit(f, "f"), as_whole(order, "the order", least=1), as_condition(given)
    )
    blocks = _blocks(data, expectations.variables, table, unknown, Gaps(optional=True))
    return _joined(expectations.at(blocks)).values()


def _blocks(
    data: Data,
    variables: Variables,
    table: TableOptions | None,
    unknown: Unknown,
    gaps: Gaps = NO_GAPS,
) -> Iterator[Array]:
    """Blocks of (rows, variables)."""
    return read_rows(as_data(data), variables, as_table_options(table), unknown, gaps)


def _own_rows(p: Circuit, given: Given | None, rows: Array) -> Columns:
    """(rows, variables) that come from the circuit, as a table."""
    blanker = markers.Blanker(p, given)
    return _as_columns(blanker.variables, blanker(rows))


def _as_columns(variables: Variables, rows: Array) -> Columns:
    """(rows, variables) by name. Dates with a time zone stay text, since `datetime64` cannot hold one."""
    columns = {}
    for variable, column in zip(variables, rows.T):
        spelling = variable.domain.spelling
        if spelling and not spelling.zone:
            columns[variable.name] = _as_datetimes(column, spelling.unit)
        else:
            columns |= as_columns((variable,), column[:, None])
    return columns


def _as_datetimes(values: Array, unit: int) -> Array:
    """(rows,) counts of `unit` microseconds since 1970, in that unit if they are all whole. A gap is NaT."""
    known = values[~np.isnan(values)]
    if (np.abs(known) >= MAX_MICROS / unit).any():
        raise NotTractable("a date lies beyond the range of datetime64. Bound it with `given`.")
    if (known % 1).any():
        return np.rint(values * unit).astype("datetime64[us]")
    return values.astype("datetime64[D]" if unit == DAY else "datetime64[s]")


def _stacked(blocks: Iterable[Array], columns: int) -> Array:
    """One (rows, columns) array, also from no blocks."""
    return np.concatenate([np.zeros((0, columns)), *blocks])


def _joined(blocks: Iterable[Signed]) -> Signed:
    """One (rows,) array, also from no blocks."""
    return Signed.join([Signed.ones(0), *blocks])
