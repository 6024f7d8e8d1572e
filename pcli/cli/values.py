"""Reads the words of the command line: paths, conditions, sizes and lists."""

import os
import re
from typing import Any

import click

POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}  # of 1024, for each prefix of a size
MAX_WHOLE = 2**63  # int64 ends just below
FORMULA_MARKS = " =<>(≤≥≠"  # every formula has one of these


class Source(str):
    """A path that is read. Only one in a command may be standard input."""


class CircuitSource(Source):
    """A path that is loaded as a circuit before the command runs."""


class LikeSource(CircuitSource):
    """The same, but it may hold a vtree."""


class Input(click.Path):
    def __init__(self, kind: type[Source]) -> None:
        super().__init__()
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Source:
        return self.kind(value)


CIRCUIT = Input(CircuitSource)
LIKE = Input(LikeSource)
TABLE = Input(Source)


def is_file(word: str) -> bool:
    return word == "-" or os.path.exists(word)


def means_a_file(word: str) -> bool:
    """Whether a word that may be a formula is a path: it names a file, or is no formula."""
    return is_file(word) or not any(mark in word for mark in FORMULA_MARKS)


def condition(text: str) -> str:
    """A formula, or @FILE for a logical circuit. A variable's name may start with @ too."""
    if text.startswith("@") and means_a_file(text[1:]):
        return CircuitSource(text[1:])
    return text


def size(text: str) -> int:
    """A size such as 512M or 8GiB. Its units are powers of 1024."""
    match = re.fullmatch(r"(?P<number>\d+\.?\d*)\s*(?P<prefix>[kmgt]?)i?b?", str(text).strip().lower())
    if not match or not float(match["number"]):
        raise ValueError(f"{text!r} is not a size such as 512M or 8G")
    return max(1, int(float(match["number"]) * 1024 ** POWERS[match["prefix"]]))


def whole(text: str) -> int:
    """A whole number from 0 up, also as 1e6."""
    value = float(text)
    if not 0 <= value < MAX_WHOLE or value % 1:
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)


def names(text: str) -> list[str]:
    """A list separated by commas, in which a name that holds one is quoted."""
    import csv

    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise ValueError("give one character, or tab or space")
    return character


def shape(text: str) -> tuple[int, int]:
    height, width = map(int, text.lower().split("x"))
    return height, width
