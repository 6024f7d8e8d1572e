"""Reads `.pc` text."""

import hashlib
import math
import re
from collections.abc import Iterable

import numpy as np

from pcli_formats.draft import Draft, Monomial
from pcli_formats.record import POLYNOMIAL, ReadOptions, Record
from pcli_formats.text import leaves
from pcli_formats.text.leaves import EVERYWHERE, Arguments
from pcli_formats.text.words import Lines, Malformed, Quotes, number, shown, weight, whole

VERSION = 1
CATEGORICAL_KINDS, REAL_KINDS = ("indicator", "categorical"), (*leaves.FLOWS, "uniform", "derived")
KINDS = ("sum", "product", "dense", *CATEGORICAL_KINDS, *REAL_KINDS)
DEFINITION = re.compile(r"\s*([^\s=]+)\s*=\s*(\S*)(.*)", re.DOTALL)


def seal(lines: Iterable[str]) -> str:
    """A digest of the lines above a `known` line, so that its claim lapses when one of them is edited."""
    return hashlib.sha256("\n".join(" ".join(line.split()) for line in lines).encode(errors="replace")).hexdigest()[:32]


def read(text: str, name: str, options: ReadOptions) -> Record:
    reader, lines = _Reader(), Lines(text, name)
    with lines.located():
        for line in lines:
            reader.line(line)
        if reader.root is None:
            raise Malformed("the file ends before it defines a unit")
        record = reader.draft.record(reader.root)
    record.properties, record.provenance = reader.properties, reader.provenance
    return record


class _Reader:
    def __init__(self) -> None:
        self.draft, self.quotes = Draft(), Quotes()
        self.variables: dict[str, int] = {}
        self.states: list[dict[str, int]] = []
        self.units: dict[str, int] = {}
        self.functions: dict[
            int, tuple[int, int, bool]
        ] = {}  # a plain leaf's variable, flow, and whether it has a sign
        self.properties: dict[str, bool | None] = {}
        self.provenance: dict[str, str] = {}
        self.seen: list[str] = []
        self.root: int | None = None

    def line(self, raw: str) -> None:
        line = self.quotes.hide(raw)
        if not (words := line.split()):
            return
        if not self.seen:
            if words != ["circuit", str(VERSION)]:
                newer = len(words) == 2 and words[0] == "circuit" and whole(words[1]) > VERSION
                raise Malformed("this version of the format needs a newer pcli" if newer else "expected 'circuit 1'")
        elif match := DEFINITION.match(line):
            self.properties.clear()
            self.define(self.quotes.name(match[1]), match[2], match[3])
        elif words[0] == "var":
            self.declare([self.quotes.name(word) for word in words[1:]], words[3:])
        elif words[0] == "made" and len(words) == 3:
            self.provenance[self.quotes.name(words[1])] = self.quotes.name(words[2])
        elif words[0] == "known" and len(words) == 3:
            self.properties |= {words[1]: True} if words[2] == seal(self.seen) else {}
        else:
            raise Malformed("expected 'var NAME real', 'var NAME categorical STATE…' or 'NAME = KIND …'")
        self.seen.append(raw)

    def declare(self, words: list[str], as_typed: list[str]) -> None:
        name, kind, states = *[*words, "", ""][:2], words[2:]
        if not name or (kind, bool(states)) not in (("real", False), ("categorical", True)):
            raise Malformed("expected 'var NAME real' or 'var NAME categorical STATE…'; quote a name with spaces")
        if name in self.variables:
            raise Malformed(f"the variable {shown(name)} is declared twice")
        if len(set(states)) < len(states):
            raise Malformed(f"the variable {shown(name)} has a state twice")
        if any(word.endswith(",") for word in as_typed) or (len(as_typed) == 1 and "," in as_typed[0]):
            raise Malformed("states are separated by spaces; quote one that holds a comma")
        self.variables[name] = self.draft.variable(name, states)
        self.states.append({state: position for position, state in enumerate(states)})

    def define(self, name: str, kind: str, rest: str) -> None:
        if kind not in KINDS:
            raise _unknown("kind of unit", kind, KINDS)
        if kind == "dense":
            units = self.dense(Arguments(rest))
            names = {f"{name}[{k}]": unit for k, unit in enumerate(units)} | (
                {name: units[0]} if len(units) == 1 else {}
            )
        elif kind == "sum":
            names = {name: self.sum(rest)}
        elif kind == "product":
            names = {name: self.draft.product([self.unit(word) for word in rest.split()])}
        else:
            names = {name: self.leaf(kind, *[*rest.split(None, 1), "", ""][:2])}
        for name, self.root in names.items():
            if name in self.units:
                raise Malformed(f"the unit {shown(name)} is defined twice")
            self.units[name], self.draft.labels[self.root] = self.root, name

    def unit(self, word: str) -> int:
        if (unit := self.units.get(self.quotes.name(word))) is None:
            raise _unknown("earlier unit", self.quotes.name(word), self.units)
        return unit

    def sum(self, rest: str) -> int:
        if re.search(r"\*\s|\s\*|\(\s|\s\)", rest):
            rest = re.sub(r" ?\* ?", "*", " ".join(rest.split())).replace("( ", "(").replace(" )", ")")
        terms = [word.rpartition("*") for word in rest.split()]
        if not terms:
            raise Malformed("a sum needs at least one WEIGHT*UNIT")
        logs, negative = zip(*(weight(factor if star else "1") for factor, star, _ in terms))
        return self.draft.sum([self.unit(name) for _, _, name in terms], logs, negative)

    def dense(self, arguments: Arguments) -> list[int]:
        left, right = ([self.unit(word) for word in arguments.take(side).split(",")] for side in ("left", "right"))
        factors = []
        for text in arguments.take_all("weights"):
            sizes, _, values = text.partition(":")
            shape, weights = [whole(size, 1) for size in sizes.split("x")], [number(word) for word in values.split(",")]
            if len(shape) not in (2, 3) or math.prod(shape) != len(weights):
                raise Malformed("expected weights=OxI:… or weights=OxIxJ:…, with that many numbers")
            factors.append(np.reshape(weights, shape))
        sizes_needed = [math.prod(factor.shape[axis] for factor in factors) for axis in (1, -1)]
        if not factors or sizes_needed != [len(left), len(right)]:
            raise Malformed("the weights= of a dense group do not fit its left= and right=")
        arguments.finish()
        return self.draft.dense(left, right, factors)

    def leaf(self, kind: str, name: str, rest: str) -> int:
        if (variable := self.variables.get(name := self.quotes.name(name))) is None:
            raise _unknown("declared variable", name, self.variables)
        states, words = self.states[variable], rest.split()
        if bool(states) != (kind in CATEGORICAL_KINDS):
            raise Malformed(
                f"{kind} is not for a {'categorical' if states else 'real'} variable, such as {shown(name)}"
            )
        if not states:
            arguments = Arguments(rest)
            unit = self.real(kind, variable, arguments)
            arguments.finish()
            return unit
        if kind == "categorical":
            if len(words) != len(states):
                raise Malformed(f"{shown(name)} has {len(states)} states, and {len(words)} values are given")
            return self.draft.table(variable, *zip(*map(weight, words)))
        if len(words) != 1:
            raise Malformed("an indicator takes one state; quote a name with spaces")
        if (state := self.quotes.name(words[0])) not in states:
            raise _unknown(f"state of {name}", state, states)
        return self.draft.indicator(variable, states[state])

    def real(self, kind: str, variable: int, arguments: Arguments) -> int:
        within = leaves.interval(arguments)
        if kind == "uniform":
            low, high = number(arguments.take("low")), number(arguments.take("high"))
            if not 0 < high - low < math.inf:
                raise Malformed("low must be below high")
            interval = max(low, within[0]), min(high, within[1])
            return self.draft.real(variable, interval, [Monomial(-math.log(high - low), {})])
        if kind == "derived":
            if len(words := arguments.rest()) != 1:
                raise Malformed("a derived leaf is one product, such as 2*f^0.5*log(g)")
            return self.draft.real(
                variable, within, *leaves.derived(words[0], lambda word: self.function(word, variable))
            )
        flow = leaves.FLOWS[kind](arguments)
        signed = flow.base == POLYNOMIAL
        if signed and len(flow.coefficients) <= (kind == "polynomial"):
            log, negative = weight(repr(sum(flow.coefficients)))
            return self.draft.real(variable, within, [Monomial(log, {})], negative)
        index = self.draft.flow(*flow)
        unit = self.draft.real(variable, within, [Monomial(0.0, {index: 1.0})], odd=frozenset([index] * signed))
        if within == EVERYWHERE:
            self.functions[unit] = variable, index, signed
        return unit

    def function(self, word: str, variable: int) -> tuple[int, bool] | None:
        if (unit := self.units.get(self.quotes.name(word))) is None:
            return None
        if unit not in self.functions or self.functions[unit][0] != variable:
            raise Malformed(f"{shown(word)} is not a {', '.join(leaves.FLOWS)} leaf on this variable, without within=")
        return self.functions[unit][1:]


def _unknown(what: str, name: str, known: Iterable[str]) -> Malformed:
    import difflib

    close = difflib.get_close_matches(name, list(known)[-2000:], 1)
    return Malformed(f"{shown(name)} is no {what}" + (f". Did you mean {shown(close[0])}?" if close else ""))
