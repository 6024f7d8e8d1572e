"""Reads the SDD package's `.sdd`, with its `.vtree` if one is given, as a circuit that is 1 on the models."""

import math
import re
from collections import defaultdict
from typing import TypeAlias

from pcli_formats import streams
from pcli_formats.foreign import vtree
from pcli_formats.foreign.nodes import Nodes, elements
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.words import Lines, Malformed, shown

Scope: TypeAlias = frozenset[int]  # variables, by their numbers
Scopes: TypeAlias = dict[str, Scope]  # the variables under each vtree node


def read(text: str, name: str, options: ReadOptions) -> Record:
    if options.vtree:
        scopes = _read_vtree(options.vtree, options.limit)
        reader = _Reader(scopes, frozenset().union(*scopes.values()))
    else:
        reader = _Reader(_seen_scopes(text), None)
    handlers = {
        "F": lambda _: reader.constant(False),
        "T": lambda _: reader.constant(True),
        "L": reader.literal,
        "D": reader.decision,
    }
    return reader.nodes.read(Lines(text, name), ("sdd",), handlers, reader.output)


class _Reader:
    """An SDD skips variables. Each decision is filled up to its whole vtree node, which keeps the circuit on the vtree."""

    def __init__(self, scopes: Scopes, everything: Scope | None) -> None:
        self.nodes = Nodes()
        self._vtree = scopes
        self._everything = everything  # None: the variables of the last node
        self._scopes: dict[int, Scope] = {}  # by unit
        self._false: set[int] = set()
        self._ones: dict[int, int] = {}  # for a variable, the leaf that is 1 on both states

    def constant(self, value: bool) -> int:
        unit = self.nodes.draft.sum([self.nodes.product()], [0.0 if value else -math.inf])
        self._scopes[unit] = frozenset()
        if not value:
            self._false.add(unit)
        return unit

    def literal(self, words: list[str]) -> int:
        unit = self.nodes.literal(words)
        self._scopes[unit] = frozenset([abs(int(words[0]))])
        return unit

    def decision(self, words: list[str]) -> int:
        scope = self._vtree.get(self.nodes.vtree_id)
        if scope is None:
            raise Malformed(f"the vtree has no node {shown(self.nodes.vtree_id)}")
        pairs = [[self.nodes.unit(prime), self.nodes.unit(sub)] for prime, sub in elements(words, 2)]
        products = [self._filled(pair, scope) for pair in pairs if self._false.isdisjoint(pair)]
        if not products:
            return self.constant(False)
        unit = self.nodes.draft.sum(products)
        self._scopes[unit] = scope
        return unit

    def output(self, root: int) -> int:
        scope = self._scopes[root] if self._everything is None else self._everything
        log_weight = -math.inf if root in self._false else 0.0
        return self.nodes.draft.sum([self._filled([root], scope)], [log_weight])

    def _filled(self, units: list[int], scope: Scope) -> int:
        """The product of the units that are no constants, and of a 1 on each variable of the scope that they skip."""
        parts = [self._scopes[unit] for unit in units]
        covered = frozenset().union(*parts)
        overlap = len(covered) < sum(map(len, parts))
        if overlap or not scope.issuperset(covered):
            raise Malformed("the node's variables do not fit its vtree node")
        factors = [unit for unit in units if self._scopes[unit]]
        factors += [self._one(number) for number in sorted(scope - covered)]
        return self.nodes.product(*factors)

    def _one(self, number: int) -> int:
        if number not in self._ones:
            self._ones[number] = self.nodes.draft.categorical(self.nodes.variable(number), [0.0, 0.0])
        return self._ones[number]


def _seen_scopes(text: str) -> Scopes:
    """Without a vtree, a vtree node has the variables that the file shows under it. Faults are named later."""
    places: dict[str, str] = {}  # each node's vtree node; a literal gets one of its own
    scopes: dict[str, set[int]] = defaultdict(set)
    below: dict[str, set[str]] = defaultdict(set)
    for line in text.splitlines():
        match line.split():
            case ["L", node, place, literal, *_]:
                if re.fullmatch(r"[-+]*\d+", literal) and len(literal) < 19:  # as long as `whole` takes
                    place = f"literal {literal}"
                    scopes[place].add(int(literal.lstrip("-+")))
                places[node] = place
            case ["D", node, place, _count, *children]:
                below[place] |= {places[child] for child in children if child in places}
                places[node] = place
    _spread_upwards(scopes, below)
    return {place: frozenset(scopes[place]) for place in below}


def _spread_upwards(scopes: dict[str, set[int]], below: dict[str, set[str]]) -> None:
    """Give each vtree node the variables of those below it. They come in no order, so this repeats until none grows."""
    grew = True
    while grew:
        size = sum(map(len, scopes.values()))
        for place, children in below.items():
            scopes[place].update(*(scopes[child] for child in children))
        grew = sum(map(len, scopes.values())) > size


def _read_vtree(path: str, limit: int) -> Scopes:
    listing = vtree.parse(streams.read_text(path, limit), streams.display_name(path))
    scopes = {node: frozenset([number]) for node, number in listing.leaves.items()}
    for node, (left, right) in listing.joins.items():
        scopes[node] = scopes[left] | scopes[right]
    return scopes
