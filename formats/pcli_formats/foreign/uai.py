"""Reads a `.uai` Bayesian or Markov network, and compiles it into a circuit."""

import math
from collections.abc import Iterator

import numpy as np

from pcli_formats.draft import log_of
from pcli_formats.foreign.elimination import MAX_SCOPE, Factor, Network, compiled
from pcli_formats.record import Array, ReadOptions, Record
from pcli_formats.text.numbers import number, whole
from pcli_formats.text.words import Lines, Malformed, shown


def read(text: str, name: str, options: ReadOptions) -> Record:
    lines = Lines(text, name)
    with lines.located():
        return compiled(_network(_words(lines)), options.max_edges)


def _words(lines: Lines) -> Iterator[str]:
    """The format gives line breaks no meaning."""
    for line in lines:
        if not line.startswith("c "):
            content, _, _comment = line.partition("#")
            yield from content.split()


def _take(words: Iterator[str]) -> str:
    word = next(words, None)
    if word is None:
        raise Malformed("the file ends too early")
    return word


def _network(words: Iterator[str]) -> Network:
    _take(words)  # BAYES or MARKOV: either is the product of its factors
    variables = whole(_take(words), 1)
    network = Network([whole(_take(words), 1) for _ in range(variables)], [])
    factors = whole(_take(words))
    scopes = [_scope(words, variables) for _ in range(factors)]
    for scope in scopes:
        network.factors.append(Factor(scope, _log_entries(words, network.shape(scope))))
    extra = next(words, None)
    if extra is not None:
        raise Malformed(f"{shown(extra)} follows the last table")
    return network


def _scope(words: Iterator[str], variables: int) -> list[int]:
    size = whole(_take(words))
    scope = [whole(_take(words)) for _ in range(size)]
    if len(set(scope)) < size or max(scope, default=0) >= variables or size > MAX_SCOPE:
        raise Malformed(f"a factor's scope must be at most {MAX_SCOPE} distinct variables, from 0 to {variables - 1}")
    return scope


def _log_entries(words: Iterator[str], shape: list[int]) -> Array:
    """A factor's entries as logarithms, in the given shape."""
    count = math.prod(shape)
    if whole(_take(words)) != count:
        raise Malformed(f"this factor's table should have {count} entries")
    values = [number(_take(words)) for _ in range(count)]
    if min(values) < 0:
        raise Malformed("a factor's entries cannot be negative")
    return np.reshape([log_of(value) for value in values], shape)
