"""A network's text. It is read in whole blocks, and a line is looked for only when a message needs one."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array
from pcli_formats.text.numbers import number, whole
from pcli_formats.text.words import Malformed, located_error, shown


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Source:
    """A text with plain newlines. An error raised inside `located` gets the line of the position `at`."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.at = 0  # here a character's

    def line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def place(self, at: int) -> str:
        return f"{self.name}:{self.line(at)}"

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except (Malformed, FormatError) as error:
            raise located_error(error, self.place(self.at)) from None


class Words(Source):
    """A text in which line breaks have no meaning. Positions count words, and `at` is the last one taken."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.words = text.split()
        self.at = -1

    def line(self, at: int) -> int:
        return bisect_right(self._words_up_to_line, at) + 1

    @cached_property
    def _words_up_to_line(self) -> list[int]:
        return list(accumulate(len(line.split()) for line in self.text.split("\n")))

    @property
    def left(self) -> int:
        return len(self.words) - self.at - 1

    def take(self, count: int) -> list[str]:
        if count > self.left:
            self.at = len(self.words) - 1
            raise Malformed("the file ends too early")
        self.at += count
        return self.words[self.at + 1 - count : self.at + 1]

    def whole(self, low: float = 0) -> int:
        (word,) = self.take(1)
        return whole(word, low)

    def wholes(self, count: int, low: float = 0) -> list[int]:
        first = self.at + 1
        words = self.take(count)
        if "_" not in "".join(words):  # which Python skips in a number
            with suppress(ValueError):
                numbers = list(map(int, words))
                if min(numbers, default=low) >= low:
                    return numbers
        self.at = first - 1
        return [self.whole(low) for _ in words]


def entries_of(words: Sequence[str], point_at: Callable[[int], None]) -> Array:
    """The (words,) numbers of a table. Before an error, `point_at` gets the position of the word at fault."""
    if "_" not in "".join(words):
        with suppress(ValueError):
            entries = np.fromiter(map(float, words), float, len(words))
            if entries.min(initial=0) >= 0 and entries.max(initial=0) < np.inf:  # nan fails both
                return entries
    checked = []
    for position, word in enumerate(words):
        try:
            checked.append(_entry(word))
        except Malformed:
            point_at(position)
            raise
    return np.array(checked)


def _entry(word: str) -> float:
    entry = number(word)
    if entry < 0:
        raise Malformed(f"a table's entries cannot be negative, as {shown(word)} is")
    return entry


def logs_of(entries: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(entries)
