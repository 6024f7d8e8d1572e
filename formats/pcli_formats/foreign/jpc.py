"""Juice.jl's `.jpc` text. PyJuice's files of that suffix are pickles, and are never loaded."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from pcli_formats.foreign import exporting
from pcli_formats.foreign.nodes import Nodes, elements, log_complement, need_fields
from pcli_formats.record import LEAF, PRODUCT, ReadOptions, Record
from pcli_formats.text.numbers import log_number, whole
from pcli_formats.text.words import Lines, Malformed
from pcli_formats.variables import Variable


def read(text: str, name: str, options: ReadOptions) -> Record:
    reader = _Reader(_sizes(Lines(text, name)))
    handlers = {
        "L": reader.nodes.literal,
        "I": reader.indicator,
        "C": reader.categorical,
        "B": reader.binomial,
        "P": reader.product,
        "S": reader.sum,
    }
    return reader.nodes.read(Lines(text, name), ("jpc",), handlers)


def _sizes(lines: Lines) -> dict[int, int]:
    """No line declares a variable's states, so it has as many as any of its leaves asks for, and at least two."""
    sizes: dict[int, int] = {}
    for line in lines:
        tag, *words = line.split()
        if tag not in ("I", "C", "B") or len(words) < 4:
            continue
        _node, _vtree_id, number, *values = words
        with suppress(Malformed):  # the second reading names the fault, with its line
            variable = abs(whole(number, -math.inf))
            size = len(values) if tag == "C" else _state(values[0]) + 1
            sizes[variable] = max(sizes.get(variable, 2), size)
    return sizes


def _state(word: str) -> int:
    return whole({"false": "0", "true": "1"}.get(word, word))


class _Reader:
    def __init__(self, sizes: dict[int, int]) -> None:
        self.nodes = Nodes()
        self.nodes.sizes = sizes

    def indicator(self, words: list[str]) -> int:
        need_fields(words, 2)
        number, state = words
        return self.nodes.indicator(whole(number, 1), _state(state))

    def categorical(self, words: list[str]) -> int:
        if len(words) < 2:
            raise Malformed("expected a variable and its log probabilities")
        number, *logs = words
        return self._leaf(whole(number, 1), [log_number(log) for log in logs])

    def binomial(self, words: list[str]) -> int:
        need_fields(words, 3)
        number = whole(words[0], 1)
        trials = whole(words[1])
        log_p = log_number(words[2])
        log_q = log_complement(log_p)
        self.nodes.variable(number)  # refuses too many states before they are listed
        logs = []
        for hits in range(trials + 1):
            misses = trials - hits
            log_ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
            logs.append(log_ways + _log_power(log_p, hits) + _log_power(log_q, misses))
        return self._leaf(number, logs)

    def product(self, words: list[str]) -> int:
        return self.nodes.draft.product([self.nodes.unit(child) for (child,) in elements(words, 1)])

    def sum(self, words: list[str]) -> int:
        pairs = elements(words, 2)
        inputs = [self.nodes.unit(child) for child, _ in pairs]
        return self.nodes.draft.sum(inputs, [log_number(log) for _, log in pairs])

    def _leaf(self, number: int, logs: list[float]) -> int:
        """A leaf that is zero on the states that it does not list."""
        variable = self.nodes.variable(number)
        unlisted = self.nodes.sizes[number] - len(logs)
        return self.nodes.draft.categorical(variable, logs + [-math.inf] * unlisted)


def _log_power(log: float, exponent: int) -> float:
    """log(p^exponent), where 0⁰ is 1."""
    return exponent * log if exponent else 0.0


def write(record: Record) -> bytes:
    writer = _Writer()
    units = list(exporting.units(record))
    nodes: dict[int, int | None] = {}  # by unit; None for a constant, which is then 1
    for at in _reached(units):
        unit = units[at]
        if unit.kind == LEAF:
            nodes[at] = writer.leaf(record.variables[unit.variable], unit)
        else:
            inputs = [nodes[item] for item in unit.items]
            nodes[at] = writer.combined(unit, [node for node in inputs if node is not None])
    return exporting.file_of("jpc", writer.lines)


def _reached(units: Sequence[exporting.Unit]) -> list[int]:
    """The output and the units below it, in order. Juice.jl's parser refuses a file that has others."""
    reached = {len(units) - 1}
    for at in reversed(range(len(units))):
        if at in reached and units[at].kind != LEAF:
            reached.update(units[at].items)
    return sorted(reached)


class _Writer:
    """A method that writes a node returns its id."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def node(self, tag: str, *fields: object) -> int:
        node = len(self.lines)
        vtree_id = 0  # there is no vtree
        self.lines.append(" ".join(map(str, (tag, node, vtree_id, *fields))))
        return node

    def sum(self, children: Sequence[int], logs: Sequence[float]) -> int:
        return self.node("S", len(children), *chain.from_iterable(zip(children, logs)))

    def leaf(self, variable: Variable, unit: exporting.Unit) -> int | None:
        """One line if it has many states and no zero, and else a sum of indicators, which shows its support."""
        size = len(variable.states)
        if size == 2:
            indicators = [self.node("L", exporting.literal(variable, state)) for state in unit.items]
        elif len(unit.items) < size:
            indicators = [self.node("I", exporting.number_of(variable), state) for state in unit.items]
        else:
            return self.node("C", exporting.number_of(variable), *unit.logs)
        return self.combined(unit, indicators)

    def combined(self, unit: exporting.Unit, children: list[int]) -> int | None:
        if not children:
            return None
        if len(children) == 1 and not any(unit.logs):
            return children[0]
        if unit.kind == PRODUCT:
            return self.node("P", len(children), *children)
        return self.sum(children, unit.logs)
