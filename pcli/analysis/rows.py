"""A circuit's value at each row of a table."""

import math
from collections.abc import Iterator

import numpy as np

from pcli.arrays.number import Real, total
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import find_device
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import WORTH_A_SHORTCUT, Evaluator, evaluator_of
from pcli.inference.requirements import INTEGRAL, require
from pcli.io.circuits import is_trees
from pcli.io.tables import Data, TableOptions, Unknown, read_rows
from pcli.queries.algebra import times
from pcli.runtime.clusters import spread
from pcli.runtime.errors import BadInput, NotTractable

PIECE_EDGES = 100_000_000  # rows times edges: some tens of milliseconds


def evaluate(
    circuit: Circuit,
    data: Data,
    log: bool = False,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    device: str = "cpu",
) -> Array:
    """The circuit's value as it is, or its logarithm, at each row. An empty cell is integrated out.

    `data` is a path, a data frame, a mapping from names to columns, or an array with the variables in order.
    """
    values = Signed.join([Signed.ones(0), *values_at(circuit, data, log, table, unknown, device)])
    return values.log if log else values.values()


def values_at(
    circuit: Circuit, data: Data, log: bool, table: TableOptions | None, unknown: Unknown, device: str = "cpu"
) -> Iterator[Signed]:
    """The values block by block, in constant memory."""
    done, evaluator = 0, evaluator_of(circuit, find_device(device))
    blocks = _pieces(evaluator, read_rows(data, circuit.variables, table, unknown))
    for values in spread(outputs, evaluator, blocks, evaluator.device.on_host):
        for row in np.flatnonzero(np.isnan(values.log))[:1]:
            raise NotTractable(
                f"row {done + row + 1}: a cell is too far out for float64, or the integral over the empty cells has "
                "infinite parts of both signs."
            )
        for row in np.flatnonzero(values.negative & values.nonzero & log)[:1]:
            raise NotTractable(
                f"row {done + row + 1}: the value {Real.of(values[row])} is negative and has no logarithm."
            )
        done += len(values)
        yield values


def _pieces(evaluator: Evaluator, blocks: Iterator[Array]) -> Iterator[Array]:
    """Cut the table's blocks into pieces of work that are worth a thread or a task, whichever does them."""
    for rows in blocks:
        shortcut = evaluator.shortcut if len(rows) >= WORTH_A_SHORTCUT else None
        step = shortcut.block_rows if shortcut else evaluator.step
        size = step * max(1, PIECE_EDGES // (step * evaluator.circuit.graph.size[1] + 1))
        size = max(size, WORTH_A_SHORTCUT) if shortcut else size
        yield from np.array_split(rows, max(1, len(rows) // size))


def outputs(evaluator: Evaluator, rows: Array) -> Signed:
    circuit = evaluator.circuit
    if np.isnan(rows).any():
        if is_trees(circuit):
            raise NotTractable(
                f"a row has an empty cell, and the default branches of {circuit.source} are no part of its circuit. "
                "`pcli expect P F --data TABLE` predicts from the other cells, under a distribution P of the features."
            )
        require(circuit, INTEGRAL, "integrating an empty cell out")
    return evaluator(rows)


@quiet
def mean(blocks: Iterator[Signed], log: bool) -> Real:
    whole, count = Real.of(0.0), 0
    for values in blocks:
        plain = log or abs(values.log.max()) < 690
        part = Real.of(float((values.log if log else values.values()).sum()) if plain else values.sum())
        whole, count = total([whole, part]), count + len(values)
    if not count:
        raise BadInput("the table has no rows, so there is no mean.")
    if math.isnan(whole):
        raise NotTractable("the mean is undefined: some rows give inf and others -inf.")
    return Real.of(whole / count) if abs(whole.log) < 700 else times(whole, Real.of(1 / count))
