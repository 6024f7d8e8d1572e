"""The body of a BIF `probability` block: rows with their parents' labels, a `default` row, or one flat `table`."""

import math
import re
from itertools import chain, islice, product
from typing import NoReturn

import numpy as np

from pcli_formats.networks.bif_source import BifSource
from pcli_formats.networks.record import ROW_TOLERANCE
from pcli_formats.networks.source import entries_of
from pcli_formats.record import Array
from pcli_formats.text.words import Malformed, shown, unknown
from pcli_formats.variables import Variable

FAR_OFF = 0.05  # from 1, for a row's sum: ten entries that are rounded to two digits come no further
# Its head is a row's labels, which may hold brackets too, or a keyword, or at fault. Then come its numbers.
_STATEMENT = re.compile(r"(\([^;]*\)|\w+|[^\s;])([^;]*)")


class Block:
    """Statements are numbered from 0, and one's place in the text is looked for only when a message needs it."""

    def __init__(self, source: BifSource, block: re.Match[str], variables: list[Variable]) -> None:
        self._source = source
        self._block = block
        *self._parents, self._child = variables
        self._shape = [len(parent.states) for parent in self._parents]
        self._rows = math.prod(self._shape)
        self._size = len(self._child.states)
        self._statements: list[tuple[str, str]] = _STATEMENT.findall(block["body"])
        self.doubt = ""  # a note on a row whose sum is neither near 1 nor far off

    def entries(self) -> Array:
        """(rows, states), with the last parent changing fastest along the rows."""
        heads = [head for head, _ in self._statements]
        if "table" in heads:
            return self._flat(heads)
        usual = self._usual_heads()
        listed: dict[int, int] = {}  # the statement of each row
        for statement, head in enumerate(heads):
            if head != "property":
                row = usual[head] if head in usual else self._row_of(statement)
                if listed.setdefault(row, statement) != statement:
                    self._fail(statement, f"the table of {shown(self._child.name)} has the row {self._head(row)} twice")
        statements = list(listed.values())
        numbers = self._numbers(statements, self._size).reshape(-1, self._size)
        self._check_sums(numbers, statements)
        return numbers[self._sources(list(listed))]

    def _usual_heads(self) -> dict[str, int]:
        """The rows by their heads as most files spell them, if the file lists all. The default row is one more."""
        heads = {"default": self._rows}
        if len(self._statements) >= self._rows:
            labels = map(", ".join, product(*(parent.states for parent in self._parents)))
            heads.update(zip(map("({})".format, labels), range(self._rows)))
        return heads

    def _row_of(self, statement: int) -> int:
        head, _ = self._statements[statement]
        if not head.startswith("(") or not head.endswith(")"):
            self._fail(statement, f"expected (LABELS), table or default, and found {shown(self._source.name_in(head))}")
        labels = self._source.names_in(head[1:-1], len(self._parents))
        if len(labels) != len(self._parents):
            self._fail(
                statement,
                f"a row should have one label for each of {len(self._parents)} parents, then its numbers and a semicolon",
            )
        row = 0
        for parent, label in zip(self._parents, labels):
            if label not in parent.states:
                self._fail(statement, str(unknown(f"label of {shown(parent.name)}", label, parent.states)))
            row = row * len(parent.states) + parent.states.index(label)
        return row

    def _sources(self, listed: list[int]) -> Array:
        """For each of the (rows,), which of the listed ones gives its numbers."""
        has_default = self._rows in listed
        if len(listed) < self._rows and not has_default:
            missing = min(set(range(len(listed) + 1)).difference(listed))
            lacks = f"lacks the row {self._head(missing)}" if self._parents else "has no numbers"
            raise Malformed(f"the table of {shown(self._child.name)} {lacks}")
        sources = np.full(self._rows + 1, listed.index(self._rows) if has_default else 0)
        sources[listed] = np.arange(len(listed))
        return sources[: self._rows]

    def _flat(self, heads: list[str]) -> Array:
        """In a `table` the child changes slowest, and the last parent fastest."""
        statement = heads.index("table")
        for other, head in enumerate(heads):
            if other != statement and head != "property":
                self._fail(max(other, statement), "a flat table gives all the rows, so nothing can stand beside it")
        numbers = self._numbers([statement], self._rows * self._size).reshape(self._size, self._rows).T
        order = ". A flat table lists the child's first state for all the parents' labels, then its second"
        self._check_sums(numbers, [statement] * self._rows, order if self._parents else "")
        return numbers

    def _numbers(self, statements: list[int], count: int) -> Array:
        """(statements × count,)"""
        words = [self._statements[statement][1].replace(",", " ").split() for statement in statements]
        if set(map(len, words)) - {count}:
            statement, found = next((at, len(row)) for at, row in zip(statements, words) if len(row) != count)
            self._fail(statement, f"expected {count} numbers and a semicolon, and found {found} words")
        return entries_of(list(chain.from_iterable(words)), lambda at: self._point_at(statements[at // count]))

    def _check_sums(self, rows: Array, statements: list[int], hint: str = "") -> None:
        with np.errstate(over="ignore"):
            gaps = np.abs(rows.sum(axis=1) - 1)
            if gaps.max(initial=0) <= ROW_TOLERANCE:
                return
            worst = int(gaps.argmax())
            message = f"a row of the table of {shown(self._child.name)} sums to {rows[worst].sum():.6g}"
        if gaps[worst] > FAR_OFF:
            self._fail(statements[worst], f"{message}, and not to 1{hint}")
        self.doubt = f"{self._source.place(self._start_of(statements[worst]))}: {message}, and is taken as it is"

    def _head(self, row: int) -> str:
        if row == self._rows:
            return "default"
        states = np.unravel_index(row, self._shape)
        return f"({', '.join(parent.states[state] for parent, state in zip(self._parents, states))})"

    def _start_of(self, statement: int) -> int:
        statements = _STATEMENT.finditer(self._source.text, *self._block.span("body"))
        return next(islice(statements, statement, None)).start()

    def _point_at(self, statement: int) -> None:
        self._source.at = self._start_of(statement)

    def _fail(self, statement: int, message: str) -> NoReturn:
        self._point_at(statement)
        raise Malformed(message)
