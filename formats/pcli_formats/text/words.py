"""Names and numbers as the text formats spell them."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pcli_formats.errors import FormatError

_QUOTED = re.compile(r""""((?:\\.|[^"\\])*)"|(?<![^\s=*,(|])(?:'([^']*)'|‘([^’]*)’)(?!\w)|[“„]([^”“]*)[”“]|(#.*)|(")""")
_HIDDEN = re.compile("\0([0-9]+)\0")
_PLAIN = re.compile(r"[\w.+-]+")
MAX_LINE = 1 << 28


class Malformed(Exception):
    """What is wrong with a line. `Lines` adds where."""


class Lines:
    """A text's lines. An error raised while one is being handled gets its FILE:LINE."""

    def __init__(self, text: str, name: str) -> None:
        self._lines, self.name, self.number = re.split("\r\n?|\n", text) if "\r" in text else text.split("\n"), name, 1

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
            kind = type(error) if isinstance(error, FormatError) else FormatError
            raise kind(f"{self.name}:{self.number}: {error}{'' if str(error).endswith('?') else '.'}") from None


class Quotes:
    """Swaps quoted names for placeholders, so that the rest of a line can be split on punctuation."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def hide(self, line: str) -> str:
        """The line without its comment."""
        if "\0" in line:
            raise Malformed("the line holds a NUL byte, so this is not a text file")
        return _QUOTED.sub(self._hide, line) if not line.isascii() or any(c in line for c in "\"'#") else line

    def _hide(self, match: re.Match[str]) -> str:
        if match.lastindex == 5:
            return ""
        if match.lastindex == 6:
            raise Malformed("a quote is not closed")
        try:
            self._names.append(
                json.loads(match[0], strict=False) if match.lastindex == 1 else match[match.lastindex or 0]
            )
        except ValueError:
            raise Malformed(f"{match[0]} has an unknown escape; write a backslash as \\\\") from None
        return f"\0{len(self._names) - 1}\0"

    def name(self, word: str) -> str:
        return _HIDDEN.sub(lambda match: self._names[int(match[1])], word) if "\0" in word else word


def quoted(name: str) -> str:
    if _PLAIN.fullmatch(name):
        return name
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in json.dumps(name, ensure_ascii=False))


def shown(word: str) -> str:
    return repr(_HIDDEN.sub("…", word if len(word) < 60 else word[:57] + "…"))


def number(word: str, allow: tuple[float, ...] = ()) -> float:
    """A finite number, or one of the infinities in `allow`."""
    try:
        value = float(word if word.isascii() else word.replace("−", "-").replace("∞", "inf"))
    except ValueError:
        hint = "; write decimals with a point" if re.fullmatch(r"-?\d+,\d+", word) else ""
        raise Malformed(f"{shown(word)} is not a number{hint}") from None
    if "_" in word or not (math.isfinite(value) or value in allow):
        raise Malformed(f"{shown(word)} is not a finite number")
    return value


def whole(word: str, low: float = 0) -> int:
    if not re.fullmatch("[-+]?[0-9]{1,18}", word) or int(word) < low:
        raise Malformed(f"{shown(word)} is not a whole number" + (f" from {low} up" if low > -math.inf else ""))
    return int(word)


def weight(word: str) -> tuple[float, bool]:
    """A number of any size, as its log magnitude and whether it is negative."""
    word = word if word.isascii() else word.replace("−", "-")
    if "exp(" in word and (match := re.fullmatch(r"([-+]?)exp\((.*)\)", word)):
        return number(match[2], (-math.inf,)), match[1] == "-"
    if "e" in word.lower() and (match := re.fullmatch(r"([-+]?[\d.]+)[eE]([-+]?\d{3,15})", word)):
        value, extra = number(match[1]), int(match[2]) * math.log(10)
        if abs(extra) < 680 and 1e-9 < abs(value) < 1e9:
            value, extra = float(word), 0.0
    else:
        value, extra = number(word), 0.0
    return math.log(abs(value)) + extra if value else -math.inf, value < 0


def show_number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def show_weight(log: float, negative: bool = False) -> str:
    """The shortest decimal that stands for the same number, or exp(log) beyond float64's range."""
    if log == -math.inf:
        return "0"
    if abs(log) > 680:
        return f"{'-' * negative}exp({show_number(log)})"
    value = math.exp(log)
    short = next((v for v in (float(f"{value:.{digits}g}") for digits in (12, 15)) if math.log(v) == log), value)
    return "-" * negative + show_number(short)
