"""Reads `.pc` text."""

import hashlib
import math
import re
from collections.abc import Iterable

import numpy as np

from pcli_formats.draft import Draft
from pcli_formats.record import VERSION, Array, ReadOptions, Record, side_sizes
from pcli_formats.text import declarations, joint_leaves, real_leaves
from pcli_formats.text.arguments import Arguments, tightened
from pcli_formats.text.numbers import number, weight, whole
from pcli_formats.text.words import Lines, Malformed, Quotes, shown, unknown

SEAL_DIGITS = 32  # hexadecimal: 128 bits, which no edit matches by chance
CATEGORICAL_KINDS = ("indicator", "categorical")
KINDS = ("sum", "product", "dense", *CATEGORICAL_KINDS, *real_leaves.KINDS)
_DEFINITION = re.compile(r"\s*(?P<name>[^\s=]+)\s*=\s*(?P<kind>\S*)\s*(?P<rest>.*)", re.DOTALL)
_LOOSE_TERM = re.compile(r"\*\s|\s\*|\(\s|\s\)")


def seal(lines: Iterable[str]) -> str:
    """A digest of the lines above a `known` line, so that its claim lapses when one of them is edited."""
    text = "\n".join(" ".join(line.split()) for line in lines)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:SEAL_DIGITS]


def read(text: str, name: str, options: ReadOptions) -> Record:
    reader = _Reader()
    lines = Lines(text, name)
    with lines.located():
        for line in lines:
            reader.line(line)
        return reader.record()


class _Reader:
    def __init__(self) -> None:
        self.version = 1
        self.draft = Draft()
        self.quotes = Quotes()
        self.real_leaves = real_leaves.RealLeafReader(self.draft, self.quotes, self.find_unit)
        self.variables: dict[str, int] = {}
        self.states: list[dict[str, int]] = []  # for each variable, the positions of its states
        self.units: dict[str, int] = {}
        self.properties: dict[str, bool | None] = {}
        self.provenance: dict[str, str] = {}
        self.seen: list[str] = []
        self.root: int | None = None

    def record(self) -> Record:
        if self.root is None:
            raise Malformed("the file ends before it defines a unit")
        record = self.draft.record(self.root)
        record.properties = self.properties
        record.provenance = self.provenance
        return record

    def line(self, raw: str) -> None:
        line = self.quotes.hide(raw)
        if not line.strip():
            return
        definition = _DEFINITION.match(line)
        if not self.seen:
            self.version = _version(line.split())
        elif definition:
            self.properties.clear()  # they were claims about the output so far
            self.define(self.quotes.name(definition["name"]), definition["kind"], definition["rest"])
        else:
            keyword, *words = line.split()
            self.statement(keyword, words)
        self.seen.append(raw)

    def statement(self, keyword: str, words: list[str]) -> None:
        if keyword == "var":
            self.declare(words)
        elif keyword == "spline":
            self.need_version(2, "a named spline")
            self.real_leaves.declare_spline(words)
        elif keyword == "made" and len(words) == 2:
            key, value = map(self.quotes.name, words)
            self.provenance[key] = value
        elif keyword == "known" and len(words) == 2:
            claim, digest = words
            if digest == seal(self.seen):
                self.properties[claim] = True
        else:
            raise Malformed("expected 'var NAME real', 'var NAME categorical STATE…' or 'NAME = KIND …'")

    def need_version(self, version: int, what: str) -> None:
        if self.version < version:
            raise Malformed(f"{what} needs 'circuit {version}' as the first line")

    def declare(self, words: list[str]) -> None:
        variable = declarations.read(words, self.quotes, self.version)
        if not variable.is_plain:
            self.need_version(2, "a domain")
        if variable.name in self.variables:
            raise Malformed(f"the variable {shown(variable.name)} is declared twice")
        self.variables[variable.name] = self.draft.variable(variable)
        self.states.append({state: position for position, state in enumerate(variable.states)})

    def define(self, name: str, kind: str, rest: str) -> None:
        if kind == "sum":
            self.bind(name, self.sum(rest))
        elif kind == "product":
            self.bind(name, self.draft.product([self.unit(word) for word in rest.split()]))
        elif kind == "dense":
            units = self.dense(Arguments(rest))
            for position, unit in enumerate(units):
                self.bind(f"{name}[{position}]", unit)
            if len(units) == 1:
                self.bind(name, units[0])
        elif kind in KINDS:
            self.bind(name, self.leaf(kind, rest))
        else:
            raise unknown("kind of unit", kind, KINDS)

    def bind(self, name: str, unit: int) -> None:
        """Name a unit. The last one to be named is the output."""
        if name in self.units:
            raise Malformed(f"the unit {shown(name)} is defined twice")
        self.units[name] = unit
        self.draft.labels[unit] = name
        self.root = unit

    def find_unit(self, word: str) -> int | None:
        return self.units.get(self.quotes.name(word))

    def unit(self, word: str) -> int:
        name = self.quotes.name(word)
        if name not in self.units:
            raise unknown("earlier unit", name, self.units)
        return self.units[name]

    def sum(self, rest: str) -> int:
        if _LOOSE_TERM.search(rest):
            rest = tightened(rest, "*")
        terms = [word.rpartition("*") for word in rest.split()]
        if not terms:
            raise Malformed("a sum needs at least one WEIGHT*UNIT")
        weights = [weight(factor if star else "1") for factor, star, _ in terms]
        logs, negative = zip(*weights)
        return self.draft.sum([self.unit(name) for _, _, name in terms], logs, negative)

    def dense(self, arguments: Arguments) -> list[int]:
        left = [self.unit(word) for word in arguments.take("left").split(",")]
        right = [self.unit(word) for word in arguments.take("right").split(",")]
        factors = [_dense_factor(text) for text in arguments.take_all("weights")]
        if not factors or side_sizes(factors) != [len(left), len(right)]:
            raise Malformed("the weights= of a dense group do not fit its left= and right=")
        arguments.finish()
        return self.draft.dense(left, right, factors)

    def leaf(self, kind: str, text: str) -> int:
        word, *words = text.split() or [""]
        name = self.quotes.name(word)
        listed, _, rest = tightened(text, ",").partition(" ")
        # A variable's own name may hold a comma, and a list may have a space before one.
        if "," in listed and not ("," in word and name in self.variables):
            return self.joint_leaf(kind, listed.split(","), rest)
        index = self.variable(word)
        variable = self.draft.variables[index]
        if variable.is_real == (kind in CATEGORICAL_KINDS):
            raise Malformed(f"{kind} is not for a {variable.kind} variable, such as {shown(name)}")
        if variable.is_real:
            return self.real_leaves.read(kind, index, " ".join(words))
        if kind == "indicator":
            return self.indicator(index, words)
        if len(words) != len(variable.states):
            raise Malformed(f"{shown(name)} has {len(variable.states)} states, and {len(words)} values are given")
        logs, negative = zip(*map(weight, words))
        return self.draft.categorical(index, logs, negative)

    def variable(self, word: str) -> int:
        name = self.quotes.name(word)
        if name not in self.variables:
            raise unknown("declared variable", name, self.variables)
        return self.variables[name]

    def joint_leaf(self, kind: str, words: list[str], text: str) -> int:
        variables = list(map(self.variable, words))
        for variable in (self.draft.variables[index] for index in variables):
            if not variable.is_real:
                raise Malformed(
                    f"a leaf on several variables is not for a categorical one, such as {shown(variable.name)}"
                )
        return joint_leaves.read(self.draft, kind, variables, text, self.real_leaves.find_spline)

    def indicator(self, variable: int, words: list[str]) -> int:
        if len(words) != 1:
            raise Malformed("an indicator takes one state; quote a name with spaces")
        state = self.quotes.name(words[0])
        positions = self.states[variable]
        if state not in positions:
            raise unknown(f"state of {self.draft.variables[variable].name}", state, positions)
        return self.draft.indicator(variable, positions[state])


def _version(words: list[str]) -> int:
    match words:
        case ["circuit", version] if whole(version) > VERSION:
            raise Malformed("this version of the format needs a newer pcli")
        case ["circuit", version] if whole(version):
            return whole(version)
    raise Malformed("expected 'circuit 1' or 'circuit 2'")


def _dense_factor(text: str) -> Array:
    """The weights (O, I) or (O, I, J) in a text such as `2x1:0.3,0.7`."""
    sizes, _, values = text.partition(":")
    shape = [whole(size, 1) for size in sizes.split("x")]
    weights = [number(word) for word in values.split(",")]
    if len(shape) not in (2, 3) or math.prod(shape) != len(weights):
        raise Malformed("expected weights=OxI:… or weights=OxIxJ:…, with that many numbers")
    return np.reshape(weights, shape)
