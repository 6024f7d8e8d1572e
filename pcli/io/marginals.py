"""Marginals as a table, with a line for each state of a categorical variable and one for each real variable."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import LOG_RANGE, Real
from pcli.arrays.ragged import Array
from pcli.io.tables import Columns, csv_header
from pcli.leaves.variables import Variables, sizes
from pcli.logic.conditioning import MAX_LOG
from pcli.queries.marginals import Marginals
from pcli.runtime.notes import note
from pcli_formats.tables import writing

HEADER = "variable", "state", "probability", "mean", "std"


class MarginalsTable:
    """It takes blocks of `Marginals` of these variables. If `numbered`, a first column counts their rows from 1."""

    def __init__(self, variables: Variables, numbered: bool) -> None:
        self._variables = variables
        self._numbered = numbered
        states = sizes(variables)
        is_real = states == 0
        counts = states + is_real
        self._is_moment = is_real.repeat(states + 2 * is_real)  # for each column of a block's values, side by side
        self._real_lines = np.flatnonzero(is_real.repeat(counts))
        self._state_lines = ragged.as_index(np.flatnonzero(~is_real.repeat(counts)))
        self._starts = ragged.offsets_of(counts)  # of each variable's lines
        self._names = np.array([variable.name for variable in variables], object).repeat(counts)
        self._states = np.array([state for variable in variables for state in variable.states or [None]], object)

    def columns(self, blocks: Iterable[Marginals]) -> Columns:
        """An empty cell is nan, or None for a state. The mean of a date is its count of days or seconds since 1970."""
        blocks = list(blocks)
        if any(log < -LOG_RANGE for block in blocks for log in block.tiny.values()):
            note("some probabilities lie below float64's range, and lose digits or become 0; the command prints them")
        numbers = [self._numbers(block) for block in blocks] or [np.zeros((3, 0, len(self._names)))]
        joined = numbers[0] if len(numbers) == 1 else np.concatenate(numbers, axis=1)
        _, rows, lines = joined.shape
        first = {"row": np.arange(1, rows + 1).repeat(lines)} if self._numbered else {}
        labels = np.tile(self._names, rows), np.tile(self._states, rows)
        return first | dict(zip(HEADER, [*labels, *joined.reshape(3, rows * lines)]))

    def csv(self, blocks: Iterable[Marginals]) -> Iterator[bytes]:
        """The header waits for the first block, so that a table which is refused prints none."""
        header = csv_header(["row", *HEADER] if self._numbered else HEADER)
        cells = {text: writing.cell(text or "") for text in {*self._names, *self._states}}
        labels = [f"{cells[name]},{cells[state]}" for name, state in zip(self._names, self._states)]
        done = 0
        vanished = False
        for block in blocks:
            texts = self._texts(block)
            _, rows, lines = texts.shape
            first = [map(str, np.arange(done + 1, done + rows + 1).repeat(lines).tolist())] if self._numbered else []
            yield header + (writing.lines([*first, labels * rows, *texts.reshape(3, -1)]) if texts.size else b"")
            header = b""
            done += rows
            vanished |= any(log < -MAX_LOG for log in block.tiny.values())
        yield header
        if vanished:
            note(f"rounding leaves too few digits of probabilities below exp({-MAX_LOG:g}), which are written as 0")

    def _numbers(self, block: Marginals) -> Array:
        """The (3, rows, lines) probabilities, means and standard deviations."""
        rows = len(block.values[0]) if block.values else 0
        numbers = np.full((3, rows, len(self._names)), np.nan)
        if rows:
            values = np.concatenate(block.values, axis=1)
            numbers[0][:, self._state_lines] = values[:, ~self._is_moment]
            numbers[1:, :, self._real_lines] = values[:, self._is_moment].reshape(rows, -1, 2).transpose(2, 0, 1)
        return numbers

    def _texts(self, block: Marginals) -> Array:
        """The same as text. The mean of a date is a date, and a probability is written also below float64's range."""
        numbers = self._numbers(block)
        texts = np.full(numbers.shape, "", object)
        is_there = ~np.isnan(numbers)
        texts[is_there] = list(map(repr, (numbers[is_there] + 0.0).tolist()))  # adding 0 turns −0 into 0
        for variable, line in zip(self._variables, self._starts):
            if variable.domain.dates:
                texts[1, :, line] = list(map(writing.cell, variable.domain.spell(numbers[1, :, line])))
        for (row, at, state), log in block.tiny.items():
            if log >= -MAX_LOG:
                texts[0, row, self._starts[at] + state] = repr(Real(log))
        return texts
