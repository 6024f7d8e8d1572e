"""A circuit's value, or an expectation, at each row of a table."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from pcli.analysis.markers import as_if_recorded, markers_of
from pcli.arrays.arithmetic import times
from pcli.arrays.bounded import Bounded
from pcli.arrays.digits import RowDigits
from pcli.arrays.number import Real, total
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.plan import WORD_ROWS
from pcli.backends.registry import START_UP_SECONDS, find_device
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import Evaluator, bounded_outputs, evaluator_of, row_seconds
from pcli.inference.recorded import CellEvaluator
from pcli.inference.requirements import EXPECTATION, INTEGRAL, require
from pcli.leaves.recorded import RecordedLeaves, as_recorded
from pcli.leaves.variables import find, union
from pcli.logic.conditioning import MAX_LOG, Given, observe, restrict, too_unlikely
from pcli.operations.marginals import normalizer
from pcli.operations.products import product
from pcli.operations.restructuring import suited
from pcli.queries.expectations import function_of
from pcli.queries.factorised import Factorised
from pcli.runtime.clusters import spread
from pcli.runtime.errors import BadInput, NotTractable

PIECE_EDGES = 100_000_000  # rows times edges: some tens of milliseconds
AHEAD_CELLS = 1 << 20  # 8 MiB of a table may be held back while the device is chosen
LONG_TABLE = 10  # a table with more cells than that is taken to have so many times as many
BLOCK_CELLS = 1 << 21  # rows times units, so 16 MiB an array: trades memory against the cost of each call
MAX_SUMMED_LOG = 690  # float64 ends at e^709.8, which leaves room to add e^19 such values
MAX_PLAIN_LOG = 700  # a number within e^±700 is a normal float64


def values_at(circuit: Circuit, blocks: Iterable[Array], log: bool, device: str | None = None) -> Iterator[Signed]:
    """The (rows,) values of each block of (rows, variables), in constant memory. `log` refuses negative ones."""
    work, blocks = _looked_ahead(circuit, blocks) if device is None else (0.0, blocks)
    evaluator = evaluator_of(circuit, find_device(device, work))
    done = 0
    digits = RowDigits()
    for values, bounded in spread(_with_bounds, evaluator, _pieces(evaluator, blocks), evaluator.device.on_host):
        undefined = np.isnan(values.log)
        if undefined.any():
            raise NotTractable(
                f"row {done + undefined.argmax() + 1}: a cell is too far out for float64, or the integral over the "
                "empty cells has infinite parts of both signs."
            )
        if bounded is not None:
            values = digits.settled(values, bounded, done + 1, log)
        negative = values.negative & values.nonzero
        if log and negative.any():
            row = int(negative.argmax())
            raise NotTractable(
                f"row {done + row + 1}: the value {Real.of(values[row])} is negative and has no logarithm."
            )
        done += len(values)
        yield values
    digits.report()


def _looked_ahead(circuit: Circuit, blocks: Iterable[Array]) -> tuple[float, Iterable[Array]]:
    """The seconds of numpy's work that compiled kernels could take over, and the same blocks of (rows, variables).

    A pipe does not tell its length, so no table is asked for it. Blocks are held back until they settle the choice.
    """
    most_rows = AHEAD_CELLS // max(1, len(circuit.variables))
    if LONG_TABLE * most_rows * row_seconds(circuit) < START_UP_SECONDS:  # reading outweighs so small a circuit
        return 0.0, blocks
    rest = iter(blocks)
    held = []
    rows = incomplete = 0
    work = 0.0
    for block in rest:
        held.append(block)
        rows += len(block)
        incomplete += int(np.isnan(block).any(axis=1).sum())
        times = LONG_TABLE if rows > most_rows else 1
        work = times * rows * row_seconds(circuit)
        if work >= START_UP_SECONDS:  # only then is it worth asking which way the rows would go
            work = times * evaluator_of(circuit).seconds(rows - incomplete, incomplete)
        if work >= START_UP_SECONDS or rows > most_rows:
            break
    return work, chain(iter(held), rest)  # an iterator lets go of its list at the end


def _with_bounds(evaluator: Evaluator, rows: Array) -> tuple[Signed, Bounded | None]:
    """The (rows,) `outputs`, and the same with errors if terms can cancel."""
    values = outputs(evaluator, rows)
    return values, bounded_outputs(evaluator.circuit, rows) if evaluator.signed else None


def _pieces(evaluator: Evaluator, blocks: Iterable[Array]) -> Iterator[Array]:
    """Cut blocks of (rows, variables) into pieces of work that are worth a thread or a task, whichever does them."""
    _, edges = evaluator.circuit.graph.size
    for rows in blocks:
        step = evaluator.rows_at_once(len(rows))
        size = step * max(1, PIECE_EDGES // (step * edges + 1))
        count = max(1, len(rows) // size)
        cuts = np.arange(1, count) * len(rows) // count
        yield from np.split(rows, cuts - cuts % min(size, WORD_ROWS))  # whole words of bits, and whole vectors


def outputs(evaluator: Evaluator, rows: Array) -> Signed:
    """The (rows,) values at (rows, variables), with the gaps integrated out."""
    circuit = evaluator.circuit
    if np.isnan(rows).any():
        if circuit.is_trees:
            raise NotTractable(
                f"a row has an empty cell, and the default branches of {circuit.source} are no part of its circuit. "
                "`pcli expect P F --data TABLE` predicts from the other cells, under a distribution P of the features."
            )
        require(circuit, INTEGRAL, "integrating an empty cell out")
    return evaluator(rows)


@quiet
def mean(blocks: Iterable[Signed], log: bool) -> Real:
    """The mean of blocks of (rows,) values, or of their logarithms."""
    whole = Real.of(0.0)
    count = 0
    for values in blocks:
        whole = total([whole, _block_sum(values, log)])
        count += len(values)
    if not count:
        raise BadInput("the table has no rows, so there is no mean.")
    if math.isnan(whole):
        raise NotTractable("the mean is undefined: some rows give inf and others -inf.")
    return Real.of(whole / count) if abs(whole.log) < MAX_PLAIN_LOG else times(whole, Real.of(1 / count))


def _block_sum(values: Signed, log: bool) -> Real:
    """The sum of (rows,) values, in plain floats where they fit, since that loses no digits."""
    if log:
        return Real.of(float(values.log.sum()))
    if abs(values.log.max()) < MAX_SUMMED_LOG:
        return Real.of(float(values.values().sum()))
    return Real.of(values.sum())


class RowExpectations:
    """E[f^order] under p, given each row's cells in turn. The rows are over `variables`.

    To p a recorded value stands for its cell, and f takes it as it is.
    """

    def __init__(self, p: Circuit, f: Circuit, order: int, given: Given | None) -> None:
        require(p, EXPECTATION, "expect")
        f = function_of(p, f, order)
        p, observed = restrict(p, given, beside=[f])
        f = observe(f, observed)
        # The table is read by p's domains, whatever f's are.
        both = zip(p.variables, union(p.variables, f.variables), strict=True)
        self.variables = tuple(own._replace(states=shared.states) for own, shared in both)
        self._p = p.over(self.variables)
        self._f = f.over(tuple(self.variables[at] for at in find(self.variables, f.names)))
        normalizer(self._p)
        leaves = as_recorded(self._p.leaves, self.variables, continuous=True)
        self._has_domains = isinstance(leaves, RecordedLeaves)
        self._factorised = Factorised.of(replace(self._p, leaves=leaves), self._f)
        self._of_p = CellEvaluator(self._p) if self._has_domains else Evaluator(self._p)
        # As in `predict`, a gap that is asked about counts as recorded.
        self._markers = [
            marker
            for marker in markers_of(self.variables)
            if p.names[marker.column] in f.names and p.names[marker.variable] not in f.names
        ]

    @cached_property
    def _of_product(self) -> Callable[[Array], Signed]:
        """From (rows, variables) to the (rows,) values of p·f."""
        if self._has_domains:
            p, f = suited(self._p, self._f)
            return CellEvaluator(p, f.over(self.variables), "expect")
        return Evaluator(product(self._p, self._f, "expect").over(self.variables))

    def at(self, blocks: Iterable[Array]) -> Iterator[Signed]:
        """Blocks of (rows,) expectations, from blocks of (rows, variables)."""
        step = max(1, BLOCK_CELLS // max(len(self._p.leaves), len(self._f.graph)))
        done = 0
        for block in blocks:
            for start in range(0, len(block), step):
                yield self._at_rows(block[start : start + step], done + start + 1)
            done += len(block)

    @quiet
    def _at_rows(self, rows: Array, first: int) -> Signed:
        """The (rows,) expectations at (rows, variables), which messages count from `first`."""
        if self._markers:
            rows, _ = as_if_recorded(rows, self._markers, lambda rows: self._of_p(rows).log[None])
        joint = self._factorised.at(rows) if self._factorised else None
        evidence = self._of_p(rows)
        if joint is None:
            joint = self._of_product(rows)
        values = Signed(joint.log - evidence.log, joint.negative)
        undefined = np.isnan(values.log) | ~evidence.nonzero
        if undefined.any():
            row = int(undefined.argmax())
            if evidence.nonzero[row]:
                raise NotTractable(f"row {first + row}: the expectation is undefined.")
            raise NotTractable(f"row {first + row}: it has probability 0 under {self._p.source}.")
        unlikely = evidence.log < -MAX_LOG
        if unlikely.any():
            row = int(unlikely.argmax())
            raise too_unlikely(f"row {first + row}", self._p, evidence.log[row])
        return values
