"""The arguments of a definition: the words after its kind."""

import re

from pcli_formats.text.numbers import number
from pcli_formats.text.words import Malformed, shown


def tightened(text: str, signs: str) -> str:
    """The text without spaces around the signs or inside parentheses, so that it can be split on the others."""
    single_spaced = " ".join(text.split())
    joined = re.sub(rf" ?([{re.escape(signs)}]) ?", r"\1", single_spaced)
    return joined.replace("( ", "(").replace(" )", ")")


class Arguments:
    """`key=value` pairs, and the other words in order. Each is taken once, and `finish` refuses what is left."""

    def __init__(self, text: str) -> None:
        self._words: list[str] = []
        self._pairs: list[tuple[str, str]] = []
        for word in tightened(text, "=,*^:").split():
            key, equals, value = word.partition("=")
            if equals:
                self._pairs.append((key, value))
            else:
                self._words.append(word)

    def __contains__(self, key: str) -> bool:
        return any(name == key for name, _ in self._pairs)

    def take_all(self, key: str) -> list[str]:
        values = [value for name, value in self._pairs if name == key]
        self._pairs = [(name, value) for name, value in self._pairs if name != key]
        return values

    def take(self, key: str, default: str | None = None) -> str:
        values = self.take_all(key)
        if len(values) > 1:
            raise Malformed(f"{key}= is given twice")
        if values:
            return values[0]
        if default is None:
            raise Malformed(f"{key}= is missing")
        return default

    def number(self, key: str, default: str | None = None) -> float:
        return number(self.take(key, default))

    def numbers(self, key: str, default: str | None = None) -> list[float]:
        text = self.take(key, default)
        return [number(word) for word in text.split(",")] if text else []

    def rest(self) -> list[str]:
        words = self._words
        self._words = []
        return words

    def finish(self) -> None:
        unused = [f"{key}=" for key, _ in self._pairs] + self._words
        if unused:
            raise Malformed(f"{shown(unused[0])} does not belong here")
