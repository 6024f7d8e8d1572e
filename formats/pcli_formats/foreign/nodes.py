"""What the line formats of the SDD family share: numbered nodes, numbered variables and `c` comments."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from pcli_formats.draft import Draft
from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.record import Record
from pcli_formats.text.words import Lines, Malformed, number, shown, whole

MAX_STATES = 100_000


def log_number(word: str) -> float:
    return number(word, (-math.inf,))


def need_fields(words: list[str], count: int) -> None:
    if len(words) != count:
        raise Malformed(f"the line should have {count} more fields, and has {len(words)}")


def elements(words: list[str], size: int) -> list[list[str]]:
    """A count, and that many groups of `size` fields."""
    count = whole(words[0] if words else "", 1)
    need_fields(words[1:], count * size)
    return [words[at : at + size] for at in range(1, len(words), size)]


def selected(select: int | None, outputs: int, name: str) -> int:
    if (select is None and outputs > 1) or not 0 <= (select or 0) < outputs:
        raise FormatError(
            f"{name}: has {outputs} outputs. Choose one with `pcli convert --select K`, for K from 0 to {outputs - 1}."
        )
    return select or 0


class Nodes:
    """The units of a file's node ids. Variable n is called xn, with the states 0, 1, …."""

    def __init__(self) -> None:
        self.draft = Draft()
        self.units: dict[str, int] = {}
        self.states: dict[int, int] = {}  # of the variables that have other than two
        self.other_lines: dict[str, Callable[[list[str]], None]] = {}
        self.vtree_id = ""  # of the line that is being read
        self._variables: dict[int, int] = {}
        self._literals: dict[tuple[int, int], int] = {}
        self._products: dict[tuple[int, ...], int] = {}

    def read(
        self,
        text: str,
        name: str,
        kind: str,
        handlers: Mapping[str, Callable[[list[str]], int]],
        finish: Callable[[int], int] = int,
    ) -> Record:
        """Each handler gets the fields after a node's id and vtree id. The header's count is often wrong.

        `finish` makes the output from the last node's unit.
        """
        lines, root = Lines(text, name), None
        with lines.located():
            for line in lines:
                tag, *words = line.split()
                if tag in ("c", *kind.split()):
                    continue
                if tag in self.other_lines:
                    self.other_lines[tag](words)
                    continue
                if tag not in handlers or not words:
                    raise Malformed(f"expected a node line, which starts with one of {', '.join(handlers)} and an id")
                if (node := words[0]) in self.units:
                    raise Malformed(f"node {shown(node)} is defined twice")
                self.vtree_id = "".join(words[1:2])
                root = self.units[node] = handlers[tag](words[2:])
                self.draft.labels[root] = node
            if root is None:
                raise Malformed("the file ends before it defines a node")
            return self.record(finish(root))

    def record(self, root: int) -> Record:
        record = self.draft.record(root)
        order = [self._variables[number] for number in sorted(self._variables)]
        record.variables = [record.variables[variable] for variable in order]
        record.leaf_variables = np.argsort(order)[record.leaf_variables]
        return record

    def unit(self, node: str) -> int:
        if node not in self.units:
            raise Malformed(f"node {shown(node)} is used before it is defined")
        return self.units[node]

    def variable(self, number: int) -> int:
        if number not in self._variables:
            if (states := self.states.get(number, 2)) > MAX_STATES:
                raise TooLarge(f"variable {number} has more states than the limit of {MAX_STATES:,}")
            self._variables[number] = self.draft.variable(f"x{number}", [str(state) for state in range(states)])
        return self._variables[number]

    def indicator(self, number: int, state: int) -> int:
        if (number, state) not in self._literals:
            self._literals[number, state] = self.draft.indicator(self.variable(number), state)
        return self._literals[number, state]

    def literal(self, words: list[str]) -> int:
        need_fields(words, 1)
        if not (literal := whole(words[0], -math.inf)):
            raise Malformed("variables count from 1, so there is no literal 0")
        return self.indicator(abs(literal), literal > 0)

    def product(self, *units: int) -> int:
        """Elements with the same prime and sub share one unit."""
        if units not in self._products:
            self._products[units] = self.draft.product(units)
        return self._products[units]
