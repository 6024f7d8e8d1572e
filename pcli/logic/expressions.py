"""Parses expressions such as `integral((p - q) * log(p / q))`. Nothing is ever passed to `eval`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pcli.leaves.variables import nearest
from pcli.logic.tokens import Tokens
from pcli.runtime.errors import OverLimit

PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d]\w*)|(?P<mark>\*\*|\S)"
)
FUNCTIONS = ("integral", "log", "exp", "support")
MAX_OPERATIONS = 200


@dataclass(frozen=True)
class Node:
    """Equal parts compare equal wherever they stand, so each is worked out once."""

    operator: str  # a function, a mark, "negative", "number" or "name"
    parts: tuple[Node, ...] = ()
    text: str = ""
    span: tuple[int, int] = field(default=(0, 0), compare=False)

    @property
    def is_number(self) -> bool:
        return self.operator == "integral" or (self.operator != "name" and all(part.is_number for part in self.parts))

    def walk(self) -> Iterator[Node]:
        for part in self.parts:
            yield from part.walk()
        yield self


def parse(text: str) -> Node:
    parser = _Parser(Tokens(text, PATTERN))
    node = parser.chain(("+", "-"))
    parser.tokens.expect("", "an operator or the end")
    return node


class _Parser:
    """Python's precedence: ** binds tightest and to the right, then a sign, then * and /, then + and -."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.operations = tokens, 0

    def node(self, operator: str, start: int, *parts: Node) -> Node:
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise OverLimit(
                f"position {start + 1}: the expression has more operations than the limit of {MAX_OPERATIONS}."
            )
        return Node(operator, parts, span=(start, self.tokens.last.stop))

    def chain(self, operators: tuple[str, str]) -> Node:
        def operand() -> Node:
            return self.chain(("*", "/")) if "+" in operators else self.signed()

        start, node = self.tokens.next.start, operand()
        while operator := self.tokens.accept(*operators):
            node = self.node(operator, start, node, operand())
        return node

    def signed(self) -> Node:
        tokens, start = self.tokens, self.tokens.next.start
        with tokens.nested():
            if sign := tokens.accept("-", "+"):
                return self.node("negative", start, self.signed()) if sign == "-" else self.signed()
            base = self.atom()
            if not tokens.accept("**", "^"):
                return base
            first, exponent = tokens.next, self.signed()
            if not exponent.is_number:
                raise tokens.error("an exponent must be a number", first._replace(stop=tokens.last.stop))
            return self.node("**", start, base, exponent)

    def atom(self) -> Node:
        tokens, token = self.tokens, self.tokens.next
        if token.kind not in ("number", "name") and token.text != "(":
            raise tokens.error("expected a name, a number or '('", token)
        tokens.take()
        if token.kind == "number" and not (
            0 < float(token.text) < math.inf or re.fullmatch(r"[0.]*([eE].*)?", token.text)
        ):
            raise tokens.error("this number is beyond float64's range; write it with exp(…)", token)
        if token.text == "(":
            inner = self.chain(("+", "-"))
            tokens.expect(")", "')'")
            return inner
        if token.kind == "number" or (tokens.next.text != "(" and token.text not in FUNCTIONS):
            return Node(token.kind, text=token.text, span=(token.start, token.stop))
        if token.text not in FUNCTIONS:
            raise tokens.error(f"there is no function {token.text!r}. {nearest(token.text, FUNCTIONS)}", token)
        if tokens.next.text != "(":
            raise tokens.error("expected '('", tokens.next)
        return self.node(token.text, token.start, self.atom())
