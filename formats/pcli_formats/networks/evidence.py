"""Reads a `.evid` file: a count, and that many pairs of a variable and its state."""

from typing import NamedTuple

from pcli_formats import streams
from pcli_formats.networks.source import Words
from pcli_formats.networks.uai import words_of
from pcli_formats.record import ReadOptions
from pcli_formats.streams import Path
from pcli_formats.text.words import Malformed


class Observation(NamedTuple):
    variable: int  # from 0
    state: int  # from 0
    place: str  # FILE:LINE


def read(path: Path, options: ReadOptions) -> list[Observation]:
    """Each variable comes once. Whether the model has it, and its state, is for the caller to check."""
    words = words_of(streams.read_text(path, options.limit), streams.display_name(path))
    with words.located():
        if not words.left:
            raise Malformed("the file is empty. One without evidence holds the count 0")
        numbers = words.wholes(words.left)
        observations: dict[int, Observation] = {}
        for at in range(_first_pair(words, numbers), len(numbers), 2):
            words.at = at
            variable, state = numbers[at : at + 2]
            earlier = observations.setdefault(variable, Observation(variable, state, words.place(at)))
            if earlier.state != state:
                raise Malformed(f"variable {variable} is observed in the states {earlier.state} and {state}")
    return list(observations.values())


def _first_pair(words: Words, numbers: list[int]) -> int:
    """Where the pairs start. An older dialect begins with its number of samples, which the length gives away."""
    first = numbers[0]
    if len(numbers) == 1 + 2 * first:
        return 1
    words.at = 0
    if not _are_samples(numbers):
        raise Malformed(
            f"the count {first} asks for {2 * first} more numbers, in pairs of a variable and its state, "
            f"and the file has {len(numbers) - 1}"
        )
    if first > 1:
        raise Malformed(f"the file holds {first} samples of evidence, and a query takes one. Give each its own file")
    return 2


def _are_samples(numbers: list[int]) -> bool:
    """Whether the first counts the samples that follow, each a count and its pairs."""
    at = 1
    for _ in range(numbers[0]):
        if at >= len(numbers):
            return False
        at += 1 + 2 * numbers[at]
    return at == len(numbers)
