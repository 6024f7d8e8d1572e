"""Goes through a table for its odd rows, a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcli.analysis.outliers.detector import MOST_ROWS, Detector
from pcli.analysis.outliers.findings import NO_COLUMN, Blame, Judge, Ranked, oddest
from pcli.analysis.outliers.model import ModelJudge
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io.copying import Copied
from pcli.io.rereading import rereadable
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data, Gaps, TableOptions, read_rows
from pcli.learning.data.domains import find_domain
from pcli.learning.data.spool import spooled
from pcli.leaves.variables import Variables
from pcli.runtime.notes import once_each

RESULTS = ("row", "score", "p_value", "column", "value", "expected")


class Request(NamedTuple):
    table: TableOptions | None
    gaps: Gaps
    copy: Sequence[str]
    top: int | None
    seed: int


class Found(NamedTuple):
    ranked: Ranked
    blame: Blame

    def blamed(self, cells: Array, otherwise: object) -> Array:
        """The (rows,) cells to blame, among the ranked (rows, variables)."""
        column = self.blame.column
        return np.where(column == NO_COLUMN, np.array(otherwise), cells[np.arange(len(cells)), column])

    def by_variable(self) -> Iterator[tuple[int, Array]]:
        """Each variable that is blamed, with (rows,) flags of where."""
        column = self.blame.column
        return ((at, column == at) for at in np.unique(column[column != NO_COLUMN]).tolist())


@dataclass(frozen=True)
class Search:
    variables: Variables
    copied: Copied  # the requested columns, and then those of the variables
    blocks: Iterator[Found]


@contextmanager
def searching(data: Data, model: Circuit | Surveyor, request: Request) -> Iterator[Search]:
    """By a circuit, or else by what is learned from the columns that a surveyor finds. That reads the table twice."""
    Copied(request.copy).before(RESULTS)
    if isinstance(model, Circuit):
        yield _search(data, ModelJudge(model, request.seed), request)
        return
    with once_each(), rereadable(data) as table:
        yield _search(table, _learned(table, model, request.seed), request)


def _learned(data: Data, surveyor: Surveyor, seed: int) -> Detector:
    with spooled(surveyor, [[data]], seed) as (pages,):
        sample = np.zeros((0, len(pages.variables)))
        for page in range(len(pages.sizes)):
            if len(sample) < MOST_ROWS:
                sample = np.concatenate([sample, pages.page(page)])[:MOST_ROWS]
    variables = tuple(
        variable._replace(domain=find_domain(column, variable.domain)) if variable.is_real else variable
        for variable, column in zip(pages.variables, sample.T)
    )
    return Detector(variables, sample, seed)


def _search(data: Data, judge: Judge, request: Request) -> Search:
    shown = [variable.name for variable in judge.variables if not variable.marks]
    copied = Copied([*request.copy, *shown])
    ranked = _ranked(data, judge, request, copied)
    wanted = ranked if request.top is None else oddest(ranked, request.top)
    return Search(judge.variables, copied, (Found(block, judge.blame(block.rows)) for block in wanted))


def _ranked(data: Data, judge: Judge, request: Request, copied: Copied) -> Iterator[Ranked]:
    variables = judge.variables
    unmarking = [not variable.marks for variable in variables]
    count = len(request.copy)
    done = 0
    for rows in read_rows(data, variables, request.table, "zero", request.gaps, copied):
        texts = np.array(copied.take(len(rows)), object).reshape(-1, len(rows)).T
        typed = np.full(rows.shape, "", object)
        typed[:, unmarking] = texts[:, count:]
        yield Ranked(done + np.arange(len(rows)), *judge.rank(rows), rows, typed, texts[:, :count])
        done += len(rows)
