"""Tokens with their positions, so that an error can point at its place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from typing import NamedTuple

from pcli.runtime.errors import BadInput, OverLimit

MAX_LENGTH = 1_000_000  # characters: room for a program to list thousands of intervals, and parsed in seconds
MAX_NESTING = 50  # each level takes a few of Python's 1,000 stack frames
# The characters of a text that an error shows, so that they fit a terminal's line or two.
SHOWN_BEFORE = 40  # before the marked part
MAX_MARKED = 80  # of the part itself
SHOWN_AFTER = 20  # after it


class Token(NamedTuple):
    kind: str  # the name of the pattern's group, or "end"
    text: str
    start: int
    stop: int

    def unquoted(self) -> "Token":
        return self._replace(text=self.text[1:-1]) if self.kind == "quoted" else self


def pointing(text: str, start: int, stop: int) -> str:
    """Two lines that show a part of the text."""
    marked = min(max(stop - start, 1), MAX_MARKED)
    before = min(start, SHOWN_BEFORE)
    excerpt = text[start - before : start + marked + SHOWN_AFTER]
    on_one_line = re.sub(r"\s", " ", excerpt)
    return f"\n  {on_one_line}\n  {' ' * before}{'^' * marked}"


class Tokens:
    """A cursor over the tokens of a text. The last token is an empty one of the kind "end"."""

    def __init__(self, text: str, pattern: re.Pattern[str]) -> None:
        if len(text) > MAX_LENGTH:
            raise OverLimit(f"the text is longer than the limit of {MAX_LENGTH:,} characters.")
        self.text = text
        self._depth = 0
        end = Token("end", "", len(text), len(text))
        tokens = [Token(match.lastgroup or "", match[0], *match.span()) for match in pattern.finditer(text)]
        self._stack = [end, *reversed(tokens)]  # the next one is on top
        self.last = end  # the one that was taken last

    @property
    def next(self) -> Token:
        return self._stack[-1]

    def ahead(self) -> Iterator[Token]:
        """The tokens from the next one on, without taking them. The end repeats for ever."""
        return chain(reversed(self._stack), repeat(self._stack[0]))

    def replace_next(self, pieces: list[Token]) -> None:
        self._stack[-1:] = reversed(pieces)

    def take(self) -> Token:
        if self.next.kind != "end":
            self.last = self._stack.pop()
        return self.last

    def accept(self, *texts: str) -> str | None:
        """Take the next token if in lower case it is one of these, and return it so."""
        text = self.next.text.lower()
        if text not in texts:
            return None
        self.take()
        return text

    def expect(self, text: str, what: str) -> None:
        """Take the token `text`, or complain that `what` was expected. The empty text is the end."""
        if self.next.text != text:
            raise self.error(f"expected {what}", self.next)
        self.take()

    def error(self, complaint: str, token: Token) -> BadInput:
        return BadInput(f"position {token.start + 1}: {complaint}{pointing(self.text, token.start, token.stop)}")

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count one level of a parser's recursion."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise OverLimit(f"position {self.next.start + 1}: the nesting is deeper than the limit of {MAX_NESTING}.")
        yield
        self._depth -= 1
