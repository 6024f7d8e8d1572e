"""Reads a `.uai` Bayesian or Markov network. Both are the product of their tables."""

import math
import re

from pcli_formats.networks import uai_orders
from pcli_formats.networks.arcs import cycle_in
from pcli_formats.networks.record import MAX_SCOPE, NetworkRecord
from pcli_formats.networks.sizes import Room, numbered_variables
from pcli_formats.networks.source import Words, entries_of, logs_of, with_plain_newlines
from pcli_formats.networks.uai_orders import Listing
from pcli_formats.record import ReadOptions
from pcli_formats.text.words import Malformed, shown
from pcli_formats.variables import Variable

_COMMENT = re.compile(r"#.*|^[ \t]*c(?!\w).*", re.MULTILINE)
_FIRST_SIZE = 2  # the position of the first variable's number of states, after the kind and the number of variables


def read(text: str, name: str, options: ReadOptions) -> NetworkRecord:
    text = with_plain_newlines(text)
    words = words_of(text, name)
    room = Room(options.limit)
    with words.located():
        (kind,) = words.take(1)
        if kind not in ("BAYES", "MARKOV"):
            raise Malformed(f"expected BAYES or MARKOV, and found {shown(kind)}")
        sizes = _sizes(words, room)
        variables = numbered_variables(sizes)
        scopes, scope_starts = _scopes(words, len(sizes))
        listings = _listings(words, scopes, sizes, kind == "BAYES", room)
        if kind == "BAYES":
            _require_bayesian(words, variables, scopes, scope_starts)
    tables = uai_orders.tables_of(listings, words, text, options)
    return NetworkRecord(variables, tables, [])


def words_of(text: str, name: str) -> Words:
    """Those outside comments."""
    text = with_plain_newlines(text)
    return Words(_COMMENT.sub("", text) if "#" in text or "c" in text else text, name)


def _sizes(words: Words, room: Room) -> list[int]:
    """Each variable's number of states."""
    count = words.whole(1)
    room.for_variables(count)
    sizes = words.wholes(count, 1)
    for at, size in enumerate(sizes, _FIRST_SIZE):
        words.at = at
        room.for_states(size)
    return sizes


def _scopes(words: Words, variables: int) -> tuple[list[tuple[int, ...]], list[int]]:
    """The tables' variables, and the word at which each list of them starts."""
    scopes = []
    starts = []
    for _ in range(words.whole()):
        size = words.whole()
        starts.append(words.at)
        scope = tuple(words.wholes(size))
        if len(set(scope)) < size or max(scope, default=0) >= variables or size > MAX_SCOPE:
            raise Malformed(
                f"a factor's scope must be at most {MAX_SCOPE} distinct variables, from 0 to {variables - 1}"
            )
        scopes.append(scope)
    return scopes, starts


def _listings(
    words: Words, scopes: list[tuple[int, ...]], sizes: list[int], is_conditional: bool, room: Room
) -> list[Listing]:
    """All that follows the scopes is numbers, so one array holds it, and each table is a part of that."""
    first = words.at + 1

    def point_at(position: int) -> None:
        words.at = first + position

    logs = logs_of(entries_of(words.words[first:], point_at))
    listings = []
    for scope in scopes:
        shape = [sizes[variable] for variable in scope]
        count = math.prod(shape)
        if words.whole() != count:
            raise Malformed(f"this factor's table should have {count} entries")
        room.for_entries(count)
        start = words.at + 1 - first
        listings.append(Listing(scope, shape, logs[start : start + count], is_conditional, words.at))
        words.take(count)
    if words.left:
        (extra,) = words.take(1)
        raise Malformed(f"{shown(extra)} follows the last table")
    return listings


def _require_bayesian(
    words: Words, variables: list[Variable], scopes: list[tuple[int, ...]], scope_starts: list[int]
) -> None:
    way_out = "In a BAYES file a scope ends with its child; MARKOV takes any product of tables"
    if cycle := cycle_in(scopes, variables):
        table, message = cycle
        words.at = scope_starts[table]
        raise Malformed(f"{message}. {way_out}")
    children = {scope[-1] for scope in scopes if scope}
    for number, variable in enumerate(variables):
        if number not in children:
            words.at = _FIRST_SIZE + number
            raise Malformed(f"{variable.name}, which the file calls {number}, has no table. {way_out}")
