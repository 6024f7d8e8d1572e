"""Reads and writes the `var` lines of `.pc` text."""

import re
from dataclasses import replace

from pcli_formats.record import EVERYWHERE
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import number, show_number, show_numbers
from pcli_formats.text.words import Malformed, Quotes, quoted, shown
from pcli_formats.variables import Domain, Variable

_MARKS = re.compile(r"(?:^| )marks ?= ?(?P<column>\S*)")


def read(words: list[str], quotes: Quotes, version: int) -> Variable:
    """The variable in the words after `var`."""
    variable = _variable(words, quotes, version)
    fault = variable.fault()
    if fault:
        raise Malformed(f"{shown(variable.name)}: {fault}")
    if len(set(variable.states)) < len(variable.states):
        raise Malformed(f"the variable {shown(variable.name)} has a state twice")
    return variable


def _variable(words: list[str], quotes: Quotes, version: int) -> Variable:
    match [quotes.name(word) for word in words[:2]] + words[2:]:
        case [name, "real", *rest] if name and (not rest or "=" in "".join(rest)):
            return Variable(name, "real", domain=_domain(Arguments(" ".join(rest)), quotes))
        case [name, "categorical", *rest] if name and rest:
            # In version 1, marks=… is one more state.
            marks = _MARKS.search(" ".join(rest)) if version > 1 else None
            if marks is None:
                return _categorical(name, rest, quotes)
            states = _MARKS.sub("", marks.string, count=1).split()
            return replace(_categorical(name, states, quotes), marks=quotes.name(marks["column"]))
    raise Malformed("expected 'var NAME real' or 'var NAME categorical STATE…'; quote a name with spaces")


def _categorical(name: str, states: list[str], quotes: Quotes) -> Variable:
    typed_with_commas = any(word.endswith(",") for word in states) or (len(states) == 1 and "," in states[0])
    if typed_with_commas:
        raise Malformed("states are separated by spaces; quote one that holds a comma")
    return Variable.categorical(name, map(quotes.name, states))


def _domain(arguments: Arguments, quotes: Quotes) -> Domain:
    bounds = [number(word, allow=EVERYWHERE) for word in arguments.take("bounds", "-inf,inf").split(",")]
    if len(bounds) != 2:
        raise Malformed("bounds=LOW,HIGH takes two numbers; an open end is -inf or inf")
    low, high = bounds
    domain = Domain(
        step=arguments.number("step") if "step" in arguments else None,
        low=low,
        high=high,
        points=tuple(arguments.numbers("points", "")),
        point_width=arguments.number("point_width", "0"),
        dates=quotes.name(arguments.take("dates")) if "dates" in arguments else None,
    )
    arguments.finish()
    return domain


def line(variable: Variable) -> str:
    words = ["var", quoted(variable.name), variable.kind, *map(quoted, variable.states)]
    domain = variable.domain
    if domain.step is not None:
        words.append(f"step={show_number(domain.step)}")
    if (domain.low, domain.high) != EVERYWHERE:
        words.append(f"bounds={show_numbers((domain.low, domain.high))}")
    if domain.points:
        words.append(f"points={show_numbers(domain.points)}")
    if domain.point_width:
        words.append(f"point_width={show_number(domain.point_width)}")
    if domain.dates is not None:
        words.append(f"dates={quoted(domain.dates)}")
    if variable.marks is not None:
        words.append(f"marks={quoted(variable.marks)}")
    return " ".join(words)
