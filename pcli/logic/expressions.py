"""Parses expressions such as `integral((p - q) * log(p / q))`. Nothing is ever passed to `eval`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pcli.leaves.variables import nearest
from pcli.logic.tokens import Token, Tokens
from pcli.runtime.errors import OverLimit

PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d]\w*)|(?P<mark>\*\*|\S)"
)
FUNCTIONS = ("integral", "log", "exp", "support")
MAX_OPERATIONS = 200  # a chain is as deep as it is long, and its recursion must fit Python's 1,000 stack frames
ZERO = re.compile(r"[0.]*([eE].*)?")


@dataclass(frozen=True)
class Node:
    """Equal parts compare equal wherever they stand, so each is worked out once."""

    operator: str  # a function, a mark, "negative", "number" or "name"
    parts: tuple[Node, ...] = ()
    text: str = ""  # of a number or a name
    span: tuple[int, int] = field(default=(0, 0), compare=False)  # where it starts and stops in the text

    @property
    def is_number(self) -> bool:
        """Whether its value is a number, as opposed to a circuit."""
        if self.operator == "name":
            return False
        return self.operator == "integral" or all(part.is_number for part in self.parts)

    @property
    def names(self) -> list[str]:
        """The circuits that it uses, each once, from left to right."""
        return list(dict.fromkeys(node.text for node in self.walk() if node.operator == "name"))

    def walk(self) -> Iterator[Node]:
        """Every node, after its parts."""
        for part in self.parts:
            yield from part.walk()
        yield self


def parse(text: str) -> Node:
    parser = _Parser(Tokens(text, PATTERN))
    node = parser.sum()
    parser.tokens.expect("", "an operator or the end")
    return node


class _Parser:
    """Python's precedence: ** binds tightest and to the right, then a sign, then * and /, then + and -."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.operations = 0

    def operation(self, operator: str, start: int, *parts: Node) -> Node:
        """A node that reaches from `start` to the last token taken."""
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise OverLimit(
                f"position {start + 1}: the expression has more operations than the limit of {MAX_OPERATIONS}."
            )
        return Node(operator, parts, span=(start, self.tokens.last.stop))

    def sum(self) -> Node:
        return self.chain(("+", "-"), self.product)

    def product(self) -> Node:
        return self.chain(("*", "/"), self.signed)

    def chain(self, operators: tuple[str, str], operand: Callable[[], Node]) -> Node:
        """Operands between operators that bind to the left."""
        start = self.tokens.next.start
        node = operand()
        while operator := self.tokens.accept(*operators):
            node = self.operation(operator, start, node, operand())
        return node

    def signed(self) -> Node:
        start = self.tokens.next.start
        with self.tokens.nested():
            if self.tokens.accept("-"):
                return self.operation("negative", start, self.signed())
            if self.tokens.accept("+"):
                return self.signed()
            return self.power()

    def power(self) -> Node:
        start = self.tokens.next.start
        base = self.atom()
        if not self.tokens.accept("**", "^"):
            return base
        first = self.tokens.next
        exponent = self.signed()
        if not exponent.is_number:
            raise self.tokens.error("an exponent must be a number", first._replace(stop=self.tokens.last.stop))
        return self.operation("**", start, base, exponent)

    def atom(self) -> Node:
        if self.tokens.accept("("):
            inner = self.sum()
            self.tokens.expect(")", "')'")
            return inner
        token = self.tokens.next
        if token.kind not in ("number", "name"):
            raise self.tokens.error("expected a name, a number or '('", token)
        self.tokens.take()
        if token.kind == "number" and not _fits_a_float(token.text):
            raise self.tokens.error("this number is beyond float64's range; write it with exp(…)", token)
        if token.kind == "name" and (token.text in FUNCTIONS or self.tokens.next.text == "("):
            return self.call(token)
        return Node(token.kind, text=token.text, span=(token.start, token.stop))

    def call(self, function: Token) -> Node:
        if function.text not in FUNCTIONS:
            advice = nearest(function.text, FUNCTIONS)
            raise self.tokens.error(f"there is no function {function.text!r}. {advice}", function)
        if self.tokens.next.text != "(":
            raise self.tokens.error("expected '('", self.tokens.next)
        return self.operation(function.text, function.start, self.atom())


def _fits_a_float(number: str) -> bool:
    """Whether a number neither overflows nor rounds to a 0 that was not written."""
    return 0 < float(number) < math.inf or bool(ZERO.fullmatch(number))
