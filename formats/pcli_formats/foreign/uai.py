"""Reads a `.uai` Bayesian or Markov network, and compiles it into a circuit."""

import math
from collections.abc import Iterator

import numpy as np

from pcli_formats.draft import log_of
from pcli_formats.foreign import uai_orders
from pcli_formats.foreign.elimination import MAX_SCOPE, Factor, Network, compiled
from pcli_formats.foreign.uai_orders import Listing
from pcli_formats.record import Array, ReadOptions, Record
from pcli_formats.text.numbers import number, whole
from pcli_formats.text.words import Lines, Malformed, shown


def read(text: str, name: str, options: ReadOptions) -> Record:
    lines = Lines(text, name)
    with lines.located():
        sizes, listings = _parse(_Words(lines))
    if options.uai_order is None:
        uai_orders.refuse_other_orders(text, listings)
    order = options.uai_order or "standard"
    if doubt := uai_orders.doubt(listings, order):
        options.note(doubt)
    factors = [Factor(listing.scope, _logs(listing.table(order))) for listing in listings]
    return compiled(Network(sizes, factors), name, options)


class _Words:
    """A file's words. The format gives line breaks no meaning."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.comment = ""  # on the line of the last word
        self.rest = self._all()

    def _all(self) -> Iterator[str]:
        for line in self._lines:
            if not line.startswith("c "):
                content, _, self.comment = line.partition("#")
                yield from content.split()

    @property
    def place(self) -> str:
        return f"{self._lines.name}:{self._lines.number}"

    def take(self) -> str:
        word = next(self.rest, None)
        if word is None:
            raise Malformed("the file ends too early")
        return word


def _parse(words: _Words) -> tuple[list[int], list[Listing]]:
    """Each variable's number of states, and the factors. BAYES and MARKOV are both the product of those."""
    is_bayes = words.take() == "BAYES"
    variables = whole(words.take(), 1)
    sizes = [whole(words.take(), 1) for _ in range(variables)]
    factors = whole(words.take())
    scopes = [_scope(words, variables) for _ in range(factors)]
    listings = [_listing(words, scope, sizes, is_bayes) for scope in scopes]
    extra = next(words.rest, None)
    if extra is not None:
        raise Malformed(f"{shown(extra)} follows the last table")
    return sizes, listings


def _scope(words: _Words, variables: int) -> list[int]:
    size = whole(words.take())
    scope = [whole(words.take()) for _ in range(size)]
    if len(set(scope)) < size or max(scope, default=0) >= variables or size > MAX_SCOPE:
        raise Malformed(f"a factor's scope must be at most {MAX_SCOPE} distinct variables, from 0 to {variables - 1}")
    return scope


def _listing(words: _Words, scope: list[int], sizes: list[int], is_conditional: bool) -> Listing:
    shape = [sizes[variable] for variable in scope]
    count = math.prod(shape)
    if whole(words.take()) != count:
        raise Malformed(f"this factor's table should have {count} entries")
    place = words.place
    comment = words.comment
    entries = [number(words.take()) for _ in range(count)]
    if min(entries) < 0:
        raise Malformed("a factor's entries cannot be negative")
    return Listing(scope, shape, np.array(entries), is_conditional, place, comment)


def _logs(table: Array) -> Array:
    """In the table's shape."""
    return np.reshape([log_of(entry) for entry in table.ravel().tolist()], table.shape)
