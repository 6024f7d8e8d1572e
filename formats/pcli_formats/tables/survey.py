"""Reads tables whose variables are not known beforehand, in one pass, and decides what each column is."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.record import Array
from pcli_formats.tables import columns, numbers
from pcli_formats.tables.columns import find_column, label_of
from pcli_formats.tables.layout import fold
from pcli_formats.tables.table import MAX_STATES, Block, Cells, Table

FEW = 12  # up to this many distinct whole numbers are states
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|(\d\d?[-/. ]*{MONTH}|{MONTH} \d\d?)[-/., ]*\d{{2,4}})([T ].*)?",
    re.IGNORECASE,
)
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|(?P<also_a_label>average|mean)):?")
FOOTNOTE = re.compile(r"\w+( \w+)?: .+|[*©#].* .+")
MEASURE = re.compile(r"[-+]?[0-9][0-9.,]* ?[^0-9]{1,8}")


class Column:
    """Holds a column as numbers, or as positions among the labels met so far."""

    def __init__(self, name: str, kind: str | None, states: Sequence[str] = ()) -> None:
        self.name, self.forced, self.given = name, kind, tuple(states)
        self.numeric = None if kind is None else kind == "real"  # settled by the first cells that are not gaps
        self.count = 0
        self.left_out = "" if name or kind else "it has no name, like a data frame's index"
        self.labels = {state: at for at, state in enumerate(states)}
        self.uses: Counter[int] = Counter()
        self.wholes: set[float] | None = set()  # while there are only a few
        self.gaps: set[str] = set()  # as they were spelt
        self.respelt: dict[str, str] = {}
        self._folded = {_likeness(state): at for at, state in enumerate(states)}

    def read(self, table: Table, cells: Cells) -> Array:
        if self.numeric is None and not self.left_out:
            self._settle(table, cells)
        if self.numeric is None or self.left_out:
            return np.full(len(cells), np.nan)
        values = columns.reals(table, cells) if self.numeric else self._positions(table, cells)
        present = values[~np.isnan(values)]
        if self.numeric and not self.forced and not self.count and _counts_rows(self.name, present):
            self.left_out = "it numbers the rows, like an id"
        self.count += len(present)
        if self.numeric and self.wholes is not None:
            distinct = np.unique(present)
            self.wholes = None if len(distinct) > FEW or (distinct % 1).any() else self.wholes | set(distinct.tolist())
        return values

    def _settle(self, table: Table, cells: Cells) -> None:
        if isinstance(cells, np.ndarray):
            self.numeric = True
            return
        present = Counter({cell: n for cell, n in Counter(cells[:5000]).items() if not table.is_missing(cell)})
        present = present or Counter(cell for cell in cells if not table.is_missing(cell))
        numeric = [cell for cell in present if numbers.is_number(cell)]
        if 2 * sum(map(numbers.has_unit, present)) > len(present) > FEW or (
            present and all(map(numbers.has_unit, present))
        ):
            self.numeric = True  # reading it says what is wrong
        elif _are_codes([cell.strip() for cell in numeric]):
            self.numeric = False
        elif present:
            measured = len(numeric) > FEW or any((numbers.parse(cell, table.decimal) or 0) % 1 for cell in numeric)
            mostly = 2 * sum(present[cell] for cell in numeric) > present.total() or len(numeric) > max(
                FEW, len(present) - 4
            )
            self.numeric = len(numeric) == len(present) or (measured and mostly)

    def _positions(self, table: Table, cells: Cells) -> Array:
        texts = (
            ["" if cell != cell else label_of(cell) for cell in cells.tolist()]
            if isinstance(cells, np.ndarray)
            else cells
        )
        positions = {}
        for cell, uses in Counter(texts).items():
            positions[cell] = position = self._position(table, cell)
            self.uses[position] += uses
        if len(self.labels) > MAX_STATES:
            if self.forced:
                raise TooLarge(
                    f"{table.source}: column {self.name!r} has more states than the limit of {MAX_STATES:,}."
                )
            self.left_out = f"it has more than {MAX_STATES:,} labels, like an id or free text"
        values = np.fromiter(map(positions.__getitem__, texts), float, len(texts))
        return np.where(values < 0, np.nan, values)

    def _position(self, table: Table, cell: str) -> int:
        label = re.sub(r"^'(?=[-=+@].)", "", cell.strip())
        if label in self.given:
            return self.labels[label]
        value = columns.real(table, cell)
        if value is not None and value != value:
            self.gaps.add(label)
            return -1
        label = re.sub(r"^(-?[0-9]+)[.,]0$", r"\1", label)
        if label not in self.labels and _likeness(label) in self._folded and (not self.forced or self.given):
            self.respelt[label] = repr(list(self.labels)[self._folded[_likeness(label)]])
            return self._folded[_likeness(label)]
        self._folded.setdefault(_likeness(label), len(self.labels))
        return self.labels.setdefault(label, len(self.labels))

    def conclude(self) -> tuple[tuple[str, ...], Array] | None:
        """The states, and the number that stands for each in what was read; no states for a real column."""
        if not self.left_out and not self.forced:
            self.left_out = "it is empty" if not self.count else "" if self.numeric else self._not_categorical()
        if self.left_out:
            return None
        if not self.numeric:
            new = [label for label in self.labels if label not in self.given]
            values = {label: numbers.parse(label, ".") for label in new}
            states = (*self.given, *sorted(new, key=lambda label: (values[label] is None, values[label] or 0, label)))
            return states, np.array([self.labels[state] for state in states], float)
        if self.forced or self.wholes is None or len(self.wholes) > min(FEW, max(2, self.count // 2)):
            return (), np.zeros(0)
        wholes = sorted({0.0, 1.0} if self.wholes <= {0, 1} else self.wholes)
        return tuple(map(label_of, wholes)), np.array(wholes)

    def doubts(self) -> Iterator[str]:
        """What a user should know of how the labels were read."""
        way_out = "" if self.given else "; --categorical keeps them apart"
        yield from (f"taking {label!r} as {meant}{way_out}" for label, meant in list(self.respelt.items())[:5])
        if len(self.labels) > FEW and not self.forced and all(map(MEASURE.fullmatch, self.labels)):
            yield f"cells such as {next(iter(self.labels))!r} are taken as states; without the unit they would be real"
        if self.labels and max(map(len, self.labels)) <= 3:  # among such codes, NA may be one more
            yield from (
                f"taking {gap!r} as a gap; --missing overrules that"
                for gap in sorted(self.gaps)
                if gap.casefold() == "na"
            )
        words = [label for label in self.labels if not numbers.is_number(label)]
        if 0 < len(words) < len(self.labels) / 2 and not self.forced:
            yield f"{', '.join(map(repr, words[:5]))} among numbers is taken as a state; --missing makes it a gap"

    def _not_categorical(self) -> str:
        labels, rare = list(self.labels), sum(self.uses[at] <= 2 for at in self.labels.values())
        if len(labels) > FEW and all(map(DATE.fullmatch, labels)):
            return "it holds dates"
        if (
            len(labels) > 3
            and 3 * rare >= len(labels)
            and sum(len(label.split()) for label in labels) >= 4 * len(labels)
        ):
            return "it holds free text"
        if len(labels) > FEW and 2 * len(labels) >= self.count:
            return f"it has {len(labels):,} labels in {self.count:,} cells, like an id or free text"
        return ""


def _likeness(label: str) -> str:
    """Labels that differ only in letter case, spaces or leading zeros are one."""
    return re.sub(r"^0+(?=[0-9]+$)", "", fold(label))


def _are_codes(cells: list[str]) -> bool:
    """Digits such as 00123 that are padded to one width, or too long for float64 to tell apart."""
    if not cells or not all(cell.isdecimal() for cell in cells):
        return False
    padded = sum(cell[0] == "0" and len(cell) > 1 for cell in cells)
    return max(map(len, cells)) > 15 or (
        len(set(map(len, cells))) == 1 and padded >= (1 if len(cells[0]) > 2 else len(cells) / 4)
    )


def _counts_rows(name: str, values: Array) -> bool:
    if len(values) <= FEW or (values % 1).any():
        return False
    distinct = len(np.unique(values))
    named = re.search(r"(^|[^a-zA-Z])(id|ID|Id)$|[a-z](Id|ID)$|^(row.?)?index$", name) and distinct > len(values) / 2
    counting = np.mean(np.diff(values) == 1) > 0.9 and distinct > max(FEW, len(values) / 10)
    return bool(named or counting or (distinct == len(values) > 50 and np.ptp(values) < 2 * distinct))


class Survey:
    """The columns of the first table, which later ones must have too."""

    def __init__(
        self,
        table: Table,
        kinds: Mapping[str, str],
        ignore: Collection[str],
        known: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """`kinds` overrules what the cells suggest. With `known` variables, only their columns are read."""
        skipped, forced = (
            {find_column(table, name) for name in ignore},
            {_column(table, n): k for n, k in kinds.items()},
        )
        if len(forced) < len(kinds) or skipped & set(forced):
            raise FormatError(
                f"{table.source}: a column is named in more than one of --real, --categorical and --ignore."
            )
        if known is not None:
            self.columns = [Column(name, "categorical" if states else "real", states) for name, states in known.items()]
        else:
            names = [re.sub(r"^'(?=[-=+@].)", "", name) for name in table.names]
            self.columns = [Column(name, forced.get(at)) for at, name in enumerate(names) if at not in skipped]

    def reader(self, table: Table) -> Callable[[Block], Array]:
        places = {name: at for at, name in enumerate(table.names)} if len(set(table.names)) == len(table.names) else {}
        found = [
            None if c.left_out else places[c.name] if c.name in places else _column(table, c.name) for c in self.columns
        ]

        def read(block: Block) -> Array:
            _refuse_other_rows(table, block)
            values = np.full((len(self.columns), len(block.lines)), np.nan)
            for row, (column, at) in enumerate(zip(self.columns, found)):
                if at is not None:
                    with columns.naming_cells(
                        table, block, at, " If the column holds labels, name it with --categorical."
                    ):
                        values[row] = column.read(table, block.columns[at])
            return values.T

        return read


def _column(table: Table, name: str) -> int:
    if (at := find_column(table, name)) is None:
        raise columns.no_column(table, name)
    return at


def _refuse_other_rows(table: Table, block: Block) -> None:
    last = block.columns[-1]
    if table.headed and len(table.names) > 1 and not isinstance(last, np.ndarray) and table.names[-1] in last:
        row = last.index(table.names[-1])
        if [str(cells[row]).strip() for cells in block.columns] == table.names:
            raise FormatError(
                f"{table.source}:{block.lines[row]}: the header stands here again. Give each file by itself instead."
            )
    texts = [(at, cells) for at, cells in enumerate(block.columns) if not isinstance(cells, np.ndarray)]
    for row in range(len(block.lines) - 1, max(2, len(block.lines) - 10), -1):  # up to the last row of data
        filled, place = [(at, cells) for at, cells in texts if cells[row].strip()], f"{table.source}:{block.lines[row]}"
        for at, cells in filled:
            match = TOTAL.fullmatch(fold(cells[row]))
            if match and (at < 2 or not match["also_a_label"]) and cells.count(cells[row]) == 1:
                raise FormatError(f"{place}: this looks like a row of totals, which is no observation. Remove it.")
        if len(filled) > 1 or not 1 < len(texts) == len(block.columns):
            break
        if any(FOOTNOTE.fullmatch(cells[row].strip()) and cells.count(cells[row]) == 1 for _, cells in filled):
            raise FormatError(f"{place}: this looks like a footnote, which is no observation. Remove it.")
