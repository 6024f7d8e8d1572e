"""One column of a table whose variables are not known beforehand: what has been seen of it, and what it is."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import TooLarge
from pcli_formats.record import Array
from pcli_formats.tables import clues, numbers
from pcli_formats.tables.cells import Reader, real, reals
from pcli_formats.tables.clues import FEW, likeness
from pcli_formats.tables.integers import LongIntegers
from pcli_formats.tables.table import Cells, Integers, Table
from pcli_formats.tables.writing import unguarded
from pcli_formats.variables import Kind, Variable

MAX_STATES = 10_000  # a judgement: a column with more labels is an id or free text, and keeping them costs memory
SETTLING_CELLS = 5000  # that decide between numbers and labels; more would be surer and slower
MAX_DOUBTS = 5  # of one kind in the notes on a column: a few lines
MAX_CODE_LENGTH = 3  # among labels this short, as the codes of countries are, NA may be one more
_GAP = -1  # in place of a label's position
_UNKNOWN = -2  # likewise, for a label that came after the states were closed


class Conclusion(NamedTuple):
    variable: Variable
    codes: Array  # (states,) the number that stands for each state in what was read


class Column:
    """Holds a column as numbers, or as positions among the labels met so far."""

    def __init__(self, name: str, forced: Kind | None, given: Sequence[str] = (), marks: str | None = None) -> None:
        """`forced` is a kind that overrules the cells, and `given` are states that are known already."""
        self.name = name
        self.given = tuple(given)
        self.marks = marks  # the column whose gaps it marks
        self.read_reals: Reader = reals
        self.has_gaps = False
        self.unknown: set[str] = set()  # some of the labels that came after the states were closed
        self._closed = False
        self._states: list[float] | None = None  # once they are closed, if they are whole numbers
        self.count = 0  # of the cells that are not gaps
        self.left_out = "" if name or forced else "it has no name, like a data frame's index"  # the reason
        self.forced = forced
        self._numeric = None if forced is None else forced == "real"  # settled by the first cells that are not gaps
        self._wholes: set[float] | None = set()  # the values, while they are a few whole numbers
        self._long = LongIntegers()  # among those
        self._labels = {state: at for at, state in enumerate(given)}
        self._alike = {likeness(state): at for at, state in enumerate(given)}
        self._uses: Counter[int] = Counter()  # by position
        self._gaps: set[str] = set()  # as they were spelt
        self._respelt: dict[str, str] = {}

    def read(self, table: Table, cells: Cells) -> Array:
        """The cells as numbers (rows,), with nan for gaps."""
        if self._numeric is None and not self.left_out:
            self._settle(table, cells)
        if self._numeric is None or self.left_out:
            self.has_gaps = True
            return np.full(len(cells), np.nan)
        values = self.read_reals(table, cells) if self._numeric else self._positions(table, cells)
        present = values[~np.isnan(values)]
        if self._numeric:
            self._watch_numbers(present)
            self._watch_digits(cells)
        self.has_gaps |= len(present) < len(values)
        self.count += len(present)
        return values

    def close_states(self) -> None:
        """From now on, a label that is no state gets a number that is none of the conclusion's codes."""
        if self._closed:
            return
        self._closed = True
        self._states = self._whole_states()
        if not self.count and not self.given and self.forced != "real":
            self.left_out = self.left_out or "it is empty"

    @property
    def labels(self) -> Collection[str]:
        return self._labels.keys()

    def _settle(self, table: Table, cells: Cells) -> None:
        if isinstance(cells, np.ndarray):
            self._numeric = True
            return
        uses = _uses(table, cells[:SETTLING_CELLS]) or _uses(table, cells)
        if uses:
            are_numbers = isinstance(cells, Integers) or clues.holds_numbers(uses, table.decimal)
            self._numeric = are_numbers and not clues.are_close_codes(uses)

    def _watch_numbers(self, present: Array) -> None:
        """Look for signs that a block's values (cells,) are ids or states."""
        if not self.forced and not self.count and clues.numbers_the_rows(self.name, present):
            self.left_out = "it numbers the rows, like an id"
        if self._closed and self._states is not None:
            self.unknown.update(map(numbers.label_of, np.setdiff1d(present, self._states)[:MAX_DOUBTS]))
        elif self._wholes is not None:
            distinct = np.unique(present)
            if len(distinct) > FEW or (distinct % 1).any():
                self._wholes = None
            else:
                self._wholes.update(distinct.tolist())

    def _watch_digits(self, cells: Cells) -> None:
        """States are labelled with all their digits."""
        if self._wholes and max(map(abs, self._wholes)) >= numbers.LONG and not isinstance(cells, np.ndarray):
            self._long.add(cells)

    def _positions(self, table: Table, cells: Cells) -> Array:
        """The cells' positions (rows,) among the labels, which grow by the new ones."""
        if isinstance(cells, np.ndarray):
            cells = ["" if math.isnan(value) else numbers.label_of(value) for value in cells.tolist()]
        positions = {}
        for cell, uses in Counter(cells).items():
            positions[cell] = self._position(table, cell)
            self._uses[positions[cell]] += uses
        if len(self._labels) > MAX_STATES:
            if self.forced:
                raise TooLarge(
                    f"{table.source}: column {self.name!r} has more states than the limit of {MAX_STATES:,}."
                )
            self.left_out = f"it has more than {MAX_STATES:,} labels, like an id or free text"
        values = np.fromiter(map(positions.__getitem__, cells), float, len(cells))
        return np.where(values == _GAP, np.nan, values)

    def _position(self, table: Table, cell: str) -> int:
        label = unguarded(cell.strip())
        if label in self.given:
            return self._labels[label]
        value = real(table, cell)
        if value is not None and math.isnan(value):
            self._gaps.add(label)
            return _GAP
        label = re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", label)  # a data frame writes 3 as 3.0 in a column with gaps
        if label in self._labels:
            return self._labels[label]
        key = likeness(label)
        keeps_spellings_apart = self.forced and not self.given
        if key in self._alike and not keeps_spellings_apart:
            position = self._alike[key]
            self._respelt[label] = list(self._labels)[position]
            return position
        if self._closed:
            if len(self.unknown) < MAX_DOUBTS:
                self.unknown.add(label)
            return _UNKNOWN
        position = len(self._labels)
        self._labels[label] = position
        self._alike.setdefault(key, position)
        return position

    def conclude(self) -> Conclusion | None:
        """The column's variable, or None if it is left out."""
        if not self.left_out and not self.forced:
            self.left_out = self._why_useless()
        if self.left_out:
            return None
        if not self._numeric:
            new = [label for label in self._labels if label not in self.given]
            states = (*self.given, *sorted(new, key=_numbers_first))
            codes = np.array([self._labels[state] for state in states], float)
            return Conclusion(Variable.categorical(self.name, states), codes)
        wholes = self._states if self._closed else self._whole_states()
        if wholes is None:
            return Conclusion(Variable.real(self.name), np.zeros(0))
        return Conclusion(Variable.categorical(self.name, self._long.labels(wholes, self.name)), np.array(wholes))

    def _whole_states(self) -> list[float] | None:
        """The numbers so far, if they are states: a few whole ones that come twice on average, or just two."""
        most_states = min(FEW, max(2, self.count // 2))
        if self.forced or self._wholes is None or len(self._wholes) > most_states:
            return None
        return sorted({0.0, 1.0} if self._wholes <= {0, 1} else self._wholes)

    def _why_useless(self) -> str:
        if not self.count:
            return "it is empty"
        if self._numeric:
            return ""
        uses = {label: self._uses[position] for label, position in self._labels.items()}
        return clues.why_not_categorical(uses, self.count)

    def doubts(self) -> Iterator[str]:
        """What a user should know of how the labels were read."""
        labels = list(self._labels)
        way_out = "" if self.given else "; --categorical keeps them apart"
        for label, meant in islice(self._respelt.items(), MAX_DOUBTS):
            yield f"taking {label!r} as {meant!r}{way_out}"
        if not self.forced and clues.are_measures(labels):
            yield f"cells such as {labels[0]!r} are taken as states; without the unit they would be real"
        if labels and max(map(len, labels)) <= MAX_CODE_LENGTH:
            for gap in sorted(self._gaps):
                if gap.casefold() == "na":
                    yield f"taking {gap!r} as a gap; --missing overrules that"
        words = [label for label in labels if not numbers.is_number(label)]
        if not self.forced and 0 < len(words) < len(labels) / 2:
            shown = ", ".join(map(repr, words[:MAX_DOUBTS]))
            yield f"{shown} among numbers is taken as a state; --missing makes it a gap"


def _uses(table: Table, cells: Sequence[str]) -> Counter[str]:
    """How often each cell that is no gap stands there."""
    return Counter({cell: count for cell, count in Counter(cells).items() if not table.is_missing(cell)})


def _numbers_first(label: str) -> tuple[bool, float, str]:
    """Sorts numbers by their values, and words after them."""
    value = numbers.parse(label, ".")
    return value is None, value or 0, label
