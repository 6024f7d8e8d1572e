"""Reads a formula in DIMACS CNF. Its variables are x1, x2, …, and their state 1 is true."""

import math
import re
from operator import neg

from pcli_formats.errors import FormatError
from pcli_formats.networks.record import NetworkRecord
from pcli_formats.networks.sizes import Room, numbered_variables
from pcli_formats.networks.source import Source, Words, with_plain_newlines
from pcli_formats.record import ReadOptions
from pcli_formats.text.words import Malformed, shown

_COMMENT = re.compile(r"^[ \t]*[c#].*", re.MULTILINE)
_SATLIB_END = re.compile(r"%\s*(?:0\s*)?\Z")
# Dialects that give the clauses another meaning, by how their lines start. Some hide in comments.
_WEIGHTED = re.compile(
    r"^[ \t]*(?:c[ \t]+(?:p[ \t]+weight\b|t[ \t]+[pw]*wp?mc\b|(?:weights?|w)[ \t]+[-+.\d])|w\s|p\s+p?wp?cnf\b)",
    re.MULTILINE,
)
_LONG_HEADER = re.compile(r"^[ \t]*p[ \t]+cnf(?:[ \t]+\S+){3}", re.MULTILINE)  # its last field is no literal
_PROJECTED = re.compile(r"^[ \t]*c[ \t]+(?:p[ \t]+show|ind)[ \t]+\d", re.MULTILINE)


def read(text: str, name: str, options: ReadOptions) -> NetworkRecord:
    text = with_plain_newlines(text)
    _heed_dialects(Source(text, name), options)
    words = Words(_SATLIB_END.sub("", _COMMENT.sub("", text)), name)
    with words.located():
        header = " ".join(words.take(2))
        if header != "p cnf":
            raise Malformed(f"expected 'p cnf VARIABLES CLAUSES', and found {shown(header)}")
        variables = words.whole()
        Room(options.limit).for_variables(variables)
        clauses = _clauses(words, variables)
    return NetworkRecord(numbered_variables([2] * variables), [], _simplified(clauses))


def _heed_dialects(source: Source, options: ReadOptions) -> None:
    if weighted := _WEIGHTED.search(source.text):
        raise FormatError(
            f"{source.place(weighted.start())}: this CNF has weights, and pcli reads only plain ones. "
            "For a weighted count, take them out and multiply the formula by a circuit that holds them."
        )
    if header := _LONG_HEADER.search(source.text):
        raise FormatError(
            f"{source.place(header.start())}: the header has more than 'p cnf VARIABLES CLAUSES', "
            "as those of weighted or projected dialects do."
        )
    if projected := _PROJECTED.search(source.text):
        place = source.place(projected.start())
        options.note(f"{place}: the projection on some variables is ignored, so models are counted over all of them")


def _clauses(words: Words, variables: int) -> list[list[int]]:
    """From the header's count of them on. A clause ends at 0, and not at the line's end."""
    declared = words.whole()
    header = words.at
    literals = words.wholes(words.left, -math.inf)
    if max(map(abs, literals), default=0) > variables:
        beyond = next(at for at, literal in enumerate(literals) if abs(literal) > variables)
        words.at = header + 1 + beyond
        raise Malformed(f"{shown(words.words[words.at])} is no literal of the header's {variables} variables")
    if literals and literals[-1]:
        raise Malformed("the last clause does not end with 0, so the file may be cut short")
    found = literals.count(0)
    if found != declared:
        words.at = header
        raise Malformed(f"the header's count of clauses is {declared}, and the file has {found}")
    clauses = []
    start = 0
    for _ in range(found):
        end = literals.index(0, start)
        clauses.append(literals[start:end])
        start = end + 1
    return clauses


def _simplified(clauses: list[list[int]]) -> list[tuple[int, ...]]:
    """Without repeats, and without the clauses that always hold. An empty one never does, and stays."""
    distinct: dict[frozenset[int], tuple[int, ...]] = {}
    for clause in clauses:
        literals = frozenset(clause)
        if literals.isdisjoint(map(neg, clause)):
            distinct.setdefault(literals, tuple(dict.fromkeys(clause)))
    return list(distinct.values())
