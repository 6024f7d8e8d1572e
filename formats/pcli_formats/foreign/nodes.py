"""What the line formats of the SDD family share: numbered nodes, numbered variables and `c` comments."""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from pcli_formats.draft import Draft
from pcli_formats.errors import TooLarge
from pcli_formats.record import Record
from pcli_formats.text.numbers import whole
from pcli_formats.text.words import Lines, Malformed, shown
from pcli_formats.variables import Variable

Handler: TypeAlias = Callable[[list[str]], int]  # from the fields after a node's id and vtree id to its unit
MAX_STATES = 100_000  # a judgement: more than a vocabulary mostly has, while one number cannot ask for gigabytes


def need_fields(words: list[str], count: int) -> None:
    if len(words) != count:
        raise Malformed(f"the line should have {count} more fields, and has {len(words)}")


def elements(words: list[str], size: int) -> list[list[str]]:
    """A count, and that many groups of `size` fields."""
    count, *fields = words or [""]
    need_fields(fields, whole(count, 1) * size)
    return [fields[at : at + size] for at in range(0, len(fields), size)]


def log_complement(log_p: float) -> float:
    """log(1 − p)."""
    if log_p > 0:
        raise Malformed("a log probability cannot be positive")
    return math.log(-math.expm1(log_p)) if log_p else -math.inf


class Nodes:
    """The units of a file's node ids. Variable n is called xn, with the states 0, 1, …."""

    def __init__(self) -> None:
        self.draft = Draft()
        self.units: dict[str, int] = {}
        self.sizes: dict[int, int] = {}  # how many states a variable has, if not two
        self.other_lines: dict[str, Callable[[list[str]], None]] = {}  # by tag: those that define no node
        self.vtree_id = ""  # of the line that is being read
        self._variables: dict[int, int] = {}
        self._indicators: dict[tuple[int, int], int] = {}
        self._products: dict[tuple[int, ...], int] = {}

    def read(
        self,
        lines: Lines,
        headers: tuple[str, ...],
        handlers: Mapping[str, Handler],
        finish: Callable[[int], int] | None = None,
    ) -> Record:
        """Hand each node's line to the handler of its tag. `finish` makes the output from the last node's unit.

        A line that starts with one of the `headers` is skipped, since its count of nodes is often wrong.
        """
        root = None
        with lines.located():
            for line in lines:
                tag, *words = line.split()
                if tag in self.other_lines:
                    self.other_lines[tag](words)
                elif tag in handlers and words:
                    root = self._define(words, handlers[tag])
                elif tag != "c" and tag not in headers:
                    raise Malformed(f"expected a node line, which starts with one of {', '.join(handlers)} and an id")
            if root is None:
                raise Malformed("the file ends before it defines a node")
            return self.record(finish(root) if finish else root)

    def _define(self, words: list[str], handler: Handler) -> int:
        node = words[0]
        if node in self.units:
            raise Malformed(f"node {shown(node)} is defined twice")
        self.vtree_id = words[1] if len(words) > 1 else ""
        unit = handler(words[2:])
        self.units[node] = unit
        self.draft.labels[unit] = node
        return unit

    def record(self, root: int) -> Record:
        """The record, with its variables in the order of their numbers."""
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
            size = self.sizes.get(number, 2)
            if size > MAX_STATES:
                raise TooLarge(f"variable {number} has more states than the limit of {MAX_STATES:,}")
            self._variables[number] = self.draft.variable(Variable.categorical(f"x{number}", map(str, range(size))))
        return self._variables[number]

    def indicator(self, number: int, state: int) -> int:
        if (number, state) not in self._indicators:
            self._indicators[number, state] = self.draft.indicator(self.variable(number), state)
        return self._indicators[number, state]

    def literal(self, words: list[str]) -> int:
        """The handler of a line with a variable's number, which is negated for its state 0."""
        need_fields(words, 1)
        literal = whole(words[0], -math.inf)
        if not literal:
            raise Malformed("variables count from 1, so there is no literal 0")
        return self.indicator(abs(literal), int(literal > 0))

    def product(self, *units: int) -> int:
        """Elements with the same prime and sub share one unit."""
        if units not in self._products:
            self._products[units] = self.draft.product(units)
        return self._products[units]
