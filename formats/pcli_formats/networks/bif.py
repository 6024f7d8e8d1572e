"""Reads a Bayesian network in the Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from pcli_formats.errors import TooLarge
from pcli_formats.networks.arcs import cycle_in
from pcli_formats.networks.bif_source import BifSource
from pcli_formats.networks.bif_tables import Block
from pcli_formats.networks.record import MAX_SCOPE, NetworkRecord, Table
from pcli_formats.networks.sizes import Room
from pcli_formats.networks.source import logs_of
from pcli_formats.record import ReadOptions
from pcli_formats.text.numbers import whole
from pcli_formats.text.words import Malformed, shown, unknown
from pcli_formats.variables import Variable

_PROPERTIES = r"(?:\s|;|property\b[^;]*+;)*+"
_TYPE = r"type\s+discrete\s*\[(?P<size>[^\]]*+)\]\s*\{(?P<labels>[^{}]*+)\}"
# By its first word: a block, and its form in a message.
_BLOCKS = {
    "network": (re.compile(rf"network[^{{}};]*+\{{{_PROPERTIES}\}}"), "network NAME { }"),
    "variable": (
        re.compile(rf"variable(?P<name>[^{{}};]*+)\{{{_PROPERTIES}{_TYPE}{_PROPERTIES}\}}"),
        "variable NAME { type discrete [ 2 ] { LABEL, LABEL }; }",
    ),
    "probability": (
        re.compile(r"probability\s*\((?P<scope>[^{};]*)\)\s*\{(?P<body>[^}]*+)\}"),
        "probability ( CHILD | PARENT, PARENT ) { ROWS }",
    ),
}
_NEXT_WORD = re.compile(r"[\s;]*+(\w+|\S)")


def read(text: str, name: str, options: ReadOptions) -> NetworkRecord:
    source = BifSource(text, name)
    reader = _Reader(source, Room(options.limit))
    with source.located():
        blocks = list(_blocks(source))
        for kind, block in blocks:
            if kind == "variable":
                reader.declare(block)
        for kind, block in blocks:
            if kind == "probability":
                reader.define(block)
        network = reader.finish()
    if reader.doubt:
        options.note(reader.doubt)
    return network


def _blocks(source: BifSource) -> Iterator[tuple[str, re.Match[str]]]:
    end = 0
    while word := _NEXT_WORD.match(source.text, end):
        source.at = word.start(1)
        kind = word[1]
        if kind not in _BLOCKS:
            raise Malformed(f"expected network, variable or probability, and found {shown(kind)}")
        pattern, form = _BLOCKS[kind]
        block = pattern.match(source.text, source.at)
        if block is None:
            raise Malformed(f"this block should have the form '{form}'")
        end = block.end()
        yield kind, block


class _Reader:
    def __init__(self, source: BifSource, room: Room) -> None:
        self._source = source
        self._room = room
        self._variables: list[Variable] = []
        self._numbers: dict[str, int] = {}
        self._declared_at: list[int] = []  # by variable
        self._tables: list[Table] = []
        self._defined_at: dict[int, int] = {}  # by child, in the order of the tables
        self.doubt = ""  # the first note on a row

    def declare(self, block: re.Match[str]) -> None:
        source = self._source
        source.at = block.start()
        name = source.name_in(block["name"])
        if not name:
            raise Malformed("the variable has no name")
        if name in self._numbers:
            raise Malformed(f"variable {shown(name)} is declared twice")
        source.at = block.start("size")
        size = whole(block["size"].strip(), 1)
        self._room.for_states(size)
        labels = source.names_in(block["labels"], size)
        if len(labels) != size:
            raise Malformed(f"{shown(name)} should have {size} labels, and has {len(labels)}")
        if "" in labels:
            raise Malformed(f"{shown(name)} has an empty label")
        if len(set(labels)) < size:
            ((repeated, _),) = Counter(labels).most_common(1)
            raise Malformed(f"{shown(name)} has the label {shown(repeated)} twice")
        self._numbers[name] = len(self._variables)
        self._variables.append(Variable.categorical(name, labels))
        self._declared_at.append(block.start())

    def define(self, block: re.Match[str]) -> None:
        self._source.at = block.start()
        scope = self._scope(block["scope"])
        variables = [self._variables[number] for number in scope]
        if scope[-1] in self._defined_at:
            raise Malformed(f"{shown(variables[-1].name)} has a second table here")
        self._defined_at[scope[-1]] = block.start()
        shape = [len(variable.states) for variable in variables]
        self._room.for_entries(math.prod(shape))
        if len(scope) > MAX_SCOPE:
            raise TooLarge(f"the table has more variables than the limit of {MAX_SCOPE}")
        table = Block(self._source, block, variables)
        self._tables.append(Table(scope, logs_of(table.entries()).reshape(shape)))
        self.doubt = self.doubt or table.doubt

    def _scope(self, text: str) -> tuple[int, ...]:
        """The parents, and then the child. The oldest files have only spaces between the names."""
        names: list[str] = []
        for piece in text.replace("|", ",").split(","):
            name = self._source.name_in(piece)
            names += [name] if name in self._numbers else map(self._source.name_in, piece.split())
        for name in names:
            if name not in self._numbers:
                raise unknown("declared variable", name, self._numbers)
        if not names:
            raise Malformed("the table names no variable")
        child, *parents = names
        if "|" in text and self._source.name_in(text.partition("|")[0]) != child:
            raise Malformed("a table has one variable before its |")
        if child in parents:
            raise Malformed(f"the arcs form a cycle: {child} -> {child}")
        if len(set(parents)) < len(parents):
            raise Malformed(f"{shown(child)} has the same parent twice")
        return tuple(self._numbers[name] for name in [*parents, child])

    def finish(self) -> NetworkRecord:
        if not self._variables:
            raise Malformed("the network has no variable")
        for number, variable in enumerate(self._variables):
            if number not in self._defined_at:
                self._source.at = self._declared_at[number]
                raise Malformed(f"{shown(variable.name)} has no table of probabilities")
        if cycle := cycle_in([table.scope for table in self._tables], self._variables):
            table, message = cycle
            self._source.at = self._defined_at[self._tables[table].scope[-1]]
            raise Malformed(message)
        return NetworkRecord(self._variables, self._tables, [])
