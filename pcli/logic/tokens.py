"""Tokens with their positions, so that an error can point at its place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pcli.runtime.errors import BadInput, OverLimit

MAX_LENGTH, MAX_NESTING = 100_000, 50


class Token(NamedTuple):
    kind: str  # the name of the pattern's group, or "end"
    text: str
    start: int
    stop: int


def pointing(text: str, start: int, stop: int) -> str:
    """Two lines that show a part of the text."""
    first, last = max(0, start - 40), min(max(stop, start + 1), start + 80)
    shown = re.sub(r"\s", " ", text[first : last + 20])
    return f"\n  {shown}\n  {' ' * (start - first)}{'^' * (last - start)}"


class Tokens:
    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        if len(text) > MAX_LENGTH:
            raise OverLimit(f"the text is longer than the limit of {MAX_LENGTH:,} characters.")
        self.text, self._at, self._depth = text, 0, 0
        self._tokens = [Token(match.lastgroup or "", match[0], *match.span()) for match in pattern.finditer(text)]
        self._tokens.append(Token("end", "", len(text), len(text)))

    @property
    def next(self) -> Token:
        return self._tokens[self._at]

    @property
    def last(self) -> Token:
        return self._tokens[self._at - 1]

    def take(self) -> Token:
        self._at += self.next.kind != "end"
        return self.last

    def accept(self, *texts: str) -> str | None:
        return self.take().text.lower() if self.next.text.lower() in texts else None

    def expect(self, text: str, what: str) -> None:
        if self.next.text != text:
            raise self.error(f"expected {what}", self.next)
        self.take()

    def error(self, complaint: str, token: Token) -> BadInput:
        return BadInput(f"position {token.start + 1}: {complaint}{pointing(self.text, token.start, token.stop)}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise OverLimit(f"position {self.next.start + 1}: the nesting is deeper than the limit of {MAX_NESTING}.")
        yield
        self._depth -= 1
