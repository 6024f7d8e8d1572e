"""What is said of each row, whichever model judges it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables

NO_COLUMN = -1  # to blame, in a row that has no cells


class Blame(NamedTuple):
    """Both are (rows,)."""

    column: Array  # the position of a variable
    expected: Array  # its mean or likeliest state given the rest of the row, or nan


class Judge(Protocol):
    """Its rows are (rows, variables), with nan for a gap and −1 for a label that the variable lacks."""

    variables: Variables

    def rank(self, rows: Array) -> tuple[Array, Array]:
        """The (rows,) scores, of which the higher is odder, and the (rows,) p-values."""

    def blame(self, rows: Array) -> Blame:
        """For (rows, variables)."""


class Ranked(NamedTuple):
    """Some rows of a table."""

    numbers: Array  # (rows,): their places in it, from 0
    score: Array  # (rows,)
    p_value: Array  # (rows,)
    rows: Array  # (rows, variables)
    typed: Array  # (rows, variables): the same cells as text
    copied: Array  # (rows, copied columns) of text

    @staticmethod
    def join(parts: Sequence[Ranked]) -> Ranked:
        return Ranked(*map(np.concatenate, zip(*parts)))

    def oddest(self, count: int) -> Ranked:
        """The oddest first, and equals in the table's order."""
        order = np.lexsort((self.numbers, -self.score))[:count]
        return Ranked(*(part[order] for part in self))


def oddest(blocks: Iterable[Ranked], count: int) -> Iterator[Ranked]:
    """One block, unless there are none. Sorting waits until the rows held have doubled, so it takes linear time."""
    held: list[Ranked] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += len(block.numbers)
        if size > 2 * count:
            held = [Ranked.join(held).oddest(count)]
            size = count
    if held:
        yield Ranked.join(held).oddest(count)


def in_parts(rows: int, most: int) -> Iterator[slice]:
    """Runs of so many rows at most. There is one even for no rows, which gives results their shapes."""
    return (slice(start, start + most) for start in range(0, max(rows, 1), most))
