"""The SDD package's `.vtree` files. They number their variables, so any other names go in comments."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from pcli_formats.foreign import exporting
from pcli_formats.record import Record
from pcli_formats.text.numbers import whole
from pcli_formats.text.words import Lines, Malformed, shown

_NAME = re.compile(r'\s*c\s+variable\s+(\d+)\s+is\s+named\s+(".*)')  # the name is a JSON string


class VtreeRecord(NamedTuple):
    """With d names, the nodes 0 to d − 1 are those, node d + i joins the two in entry i, and the last is the root."""

    names: list[str]
    joins: list[tuple[int, int]]


class Listing(NamedTuple):
    """A vtree by its file's own ids."""

    leaves: dict[str, int]  # each one's variable, from 1
    joins: dict[str, tuple[str, str]]  # children come first
    names: dict[int, str]  # of the variables


def read(text: str, name: str) -> VtreeRecord:
    """The names come in the order of their numbers."""
    leaves, joins, names = parse(text, name)
    ordered = sorted(leaves, key=leaves.__getitem__)
    nodes = {node: at for at, node in enumerate([*ordered, *joins])}
    return VtreeRecord(
        names=[names[leaves[leaf]] for leaf in ordered],
        joins=[(nodes[left], nodes[right]) for left, right in joins.values()],
    )


def parse(text: str, name: str) -> Listing:
    reader = _Reader()
    lines = Lines(text, name)
    with lines.located():
        for line in lines:
            match line.split():
                case ["L", node, number]:
                    reader.leaf(node, whole(number, 1))
                case ["I", node, left, right]:
                    reader.join(node, left, right)
                case ["c", *_] if named := _NAME.match(line):
                    reader.name(whole(named[1], 1), named[2])
                case [tag, *_] if tag not in ("c", "vtree"):
                    raise Malformed("expected 'L id variable', or 'I id left right' after its children")
        return reader.finish()


class _Reader:
    def __init__(self) -> None:
        self._leaves: dict[str, int] = {}
        self._joins: dict[str, tuple[str, str]] = {}
        self._names: dict[int, str] = {}  # those that comments give
        self._numbers: set[int] = set()
        self._roots: set[str] = set()  # the nodes that have no parent yet

    def leaf(self, node: str, number: int) -> None:
        if number in self._numbers:
            raise Malformed(f"variable {number} is in two leaves")
        self._numbers.add(number)
        self._define(node)
        self._leaves[node] = number

    def join(self, node: str, left: str, right: str) -> None:
        for child in (left, right):
            if child not in self._roots:
                fault = "has two parents" if self._is_defined(child) else "is used before it is defined"
                raise Malformed(f"node {shown(child)} {fault}")
            self._roots.remove(child)
        self._define(node)
        self._joins[node] = (left, right)

    def name(self, number: int, string: str) -> None:
        if number in self._names:
            raise Malformed(f"variable {number} is named twice")
        try:
            self._names[number] = json.loads(string)
        except ValueError:
            raise Malformed(f"the name of variable {number} is no JSON string") from None

    def finish(self) -> Listing:
        if not self._roots:
            raise Malformed("the file ends before it defines a node")
        if len(self._roots) > 1:
            raise Malformed(f"the file ends with {len(self._roots)} trees, which no node joins")
        names = {number: self._names.get(number, f"x{number}") for number in self._numbers}
        if len(set(names.values())) < len(names):
            raise Malformed("the comments give two variables the same name")
        return Listing(self._leaves, self._joins, names)

    def _is_defined(self, node: str) -> bool:
        return node in self._leaves or node in self._joins

    def _define(self, node: str) -> None:
        if self._is_defined(node):
            raise Malformed(f"node {shown(node)} is defined twice")
        self._roots.add(node)


def write(vtree: VtreeRecord) -> bytes:
    """x1 to xn keep their numbers. Other sets of names are numbered in order, since the SDD package allows no gap."""
    numbers = {f"x{number}": number for number in range(1, len(vtree.names) + 1)}
    comments = []
    if numbers.keys() != set(vtree.names):
        numbers = {name: number for number, name in enumerate(vtree.names, 1)}
        comments = [f"variable {number} is named {json.dumps(name)}" for name, number in numbers.items()]
    ids = ids_of(len(vtree.names), vtree.joins)
    lines = [f"L {ids[node]} {numbers[name]}" for node, name in enumerate(vtree.names)]
    for node, (left, right) in enumerate(vtree.joins, len(vtree.names)):
        lines.append(f"I {ids[node]} {ids[left]} {ids[right]}")
    return exporting.file_of("vtree", lines, comments)


def write_companion(record: Record) -> bytes:
    """The vtree beside a `.psdd`."""
    return write(VtreeRecord([variable.name for variable in record.variables], list(record.vtree)))


def ids_of(leaves: int, joins: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Each node's position from left to right, which the SDD package takes for its id."""
    unopened = dict(enumerate(joins, leaves))
    ids: dict[int, int] = {}
    stack = [leaves + len(joins) - 1]
    while stack:
        node = stack.pop()
        if node in unopened:
            left, right = unopened.pop(node)
            stack += [right, node, left]
        else:
            ids[node] = len(ids)
    return ids
