"""Lines and names as the text formats spell them."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pcli_formats.errors import FormatError

_QUOTED = re.compile(
    r""" "(?P<double>(?:\\.|[^"\\])*)"
    | (?<![^\s=*,(|]) (?:'(?P<single>[^']*)' | ‘(?P<curly_single>[^’]*)’) (?!\w)  # not an apostrophe in a word
    | [“„](?P<curly_double>[^”“]*)[”“]
    | (?P<comment>\#.*)
    | (?P<unclosed>")""",
    re.VERBOSE,
)
_HIDDEN = re.compile("\0([0-9]+)\0")
_PLAIN = re.compile(r"[\w.+-]+")
MAX_SHOWN = 60  # characters of a word in a message: half a line
MAX_COMPARED = 2000  # the latest names, among which a misspelt one is looked for; more would delay the message


class Malformed(Exception):
    """What is wrong with a line. `Lines` adds where."""


class Lines:
    """A text's lines, without the blank ones. An error raised while one is being handled gets its FILE:LINE."""

    def __init__(self, text: str, name: str) -> None:
        self._lines = re.split("\r\n?|\n", text) if "\r" in text else text.split("\n")
        self.name = name
        self.number = 1

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(self._lines, 1):
            if line and not line.isspace():
                self.number = number
                yield line

    @contextmanager
    def located(self) -> Iterator[None]:
        try:
            yield
        except (Malformed, FormatError) as error:
            raise located_error(error, f"{self.name}:{self.number}") from None


def located_error(error: Malformed | FormatError, place: str) -> FormatError:
    """The error as a sentence that starts with its FILE:LINE."""
    kind = type(error) if isinstance(error, FormatError) else FormatError
    full_stop = "" if str(error).endswith("?") else "."
    return kind(f"{place}: {error}{full_stop}")


class Quotes:
    """Swaps quoted names for placeholders, so that the rest of a line can be split on punctuation."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def hide(self, line: str) -> str:
        """The line with placeholders, and without its comment."""
        if "\0" in line:
            raise Malformed("the line holds a NUL byte, so this is not a text file")
        if line.isascii() and not any(sign in line for sign in "\"'#"):
            return line
        return _QUOTED.sub(self._placeholder, line)

    def _placeholder(self, match: re.Match[str]) -> str:
        if match.lastgroup == "comment":
            return ""
        if match.lastgroup == "unclosed":
            raise Malformed("a quote is not closed")
        if match.lastgroup == "double":
            self._names.append(_unescaped(match[0]))
        else:
            self._names.append(match["single"] or match["curly_single"] or match["curly_double"] or "")
        return f"\0{len(self._names) - 1}\0"

    def name(self, word: str) -> str:
        """The word with the names put back."""
        if "\0" not in word:
            return word
        return _HIDDEN.sub(lambda match: self._names[int(match[1])], word)


def _unescaped(string: str) -> str:
    try:
        return json.loads(string, strict=False)
    except ValueError:
        raise Malformed(f"{string} has an unknown escape; write a backslash as \\\\") from None


def quoted(name: str) -> str:
    """A name as it is written: bare if it can be, and else as a JSON string of printable characters."""
    if _PLAIN.fullmatch(name):
        return name
    return "".join(map(_printable, json.dumps(name, ensure_ascii=False)))


def _printable(character: str) -> str:
    return character if character.isprintable() else json.dumps(character).strip('"')


def shown(word: str) -> str:
    """A word for a message."""
    if len(word) >= MAX_SHOWN:
        word = word[: MAX_SHOWN - len("'…'")] + "…"
    return repr(_HIDDEN.sub("…", word))


def unknown(what: str, name: str, known: Iterable[str]) -> Malformed:
    """The error for a name that is not among the known ones."""
    import difflib

    close = difflib.get_close_matches(name, list(known)[-MAX_COMPARED:], n=1)
    offer = f". Did you mean {shown(close[0])}?" if close else ""
    return Malformed(f"{shown(name)} is no {what}{offer}")
