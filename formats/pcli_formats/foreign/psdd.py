"""`.psdd` files. They are read in the dialects of Juice.jl, LearnPSDD and pypsdd, without trusting the vtree ids."""

import math
from typing import NamedTuple

from pcli_formats.errors import CannotHold
from pcli_formats.foreign import exporting, vtree
from pcli_formats.foreign.nodes import Nodes, elements, log_complement
from pcli_formats.record import LEAF, PRODUCT, ReadOptions, Record
from pcli_formats.text.numbers import log_number, whole
from pcli_formats.text.words import Lines, Malformed
from pcli_formats.variables import Variable

MIN_LOG_FALSE = -700  # log P(1) is then about -exp(-700) = -1e-304, near the least float64 that has all its digits
CONSTANT = -1  # the place on the vtree of a unit without variables


def read(text: str, name: str, options: ReadOptions) -> Record:
    nodes = Nodes()

    def true(words: list[str]) -> int:
        """The dialects give log P(1), or log P(0) and log P(1). Their comments do not tell which."""
        if len(words) not in (2, 3):
            raise Malformed("expected a variable and one or two log probabilities")
        number, *typed = words
        logs = [log_number(word) for word in typed]
        if len(logs) == 1:
            logs.insert(0, log_complement(logs[0]))
        return nodes.draft.categorical(nodes.variable(whole(number, 1)), logs)

    def decision(words: list[str]) -> int:
        triples = elements(words, 3)
        products = [nodes.product(nodes.unit(prime), nodes.unit(sub)) for prime, sub, _ in triples]
        return nodes.draft.sum(products, [log_number(log) for _, _, log in triples])

    return nodes.read(Lines(text, name), ("psdd",), {"L": nodes.literal, "T": true, "D": decision})


class _Flat(NamedTuple):
    """A unit as one sum, over states if its place is a variable and else over pairs of a prime and a sub."""

    place: int  # its node of the vtree
    terms: dict[tuple[int, ...], float]  # the log weight of each (state,) or (prime, sub)


def write(record: Record) -> bytes:
    flats = _flattened(record)
    vtree_ids = vtree.ids_of(len(record.variables), record.vtree)
    distinct: dict[tuple[str, int, str], int] = {}  # equal nodes are written once
    nodes: dict[int, int] = {}  # by unit
    for unit in _needed(flats, len(record.variables)):
        flat = flats[unit]
        if flat.place < len(record.variables):
            tag, fields = _terminal(record.variables[flat.place], flat)
        else:
            tag, fields = _decision(flat, nodes)
        nodes[unit] = distinct.setdefault((tag, vtree_ids[flat.place], fields), len(distinct))
    lines = [f"{tag} {node} {vtree_id} {fields}" for (tag, vtree_id, fields), node in distinct.items()]
    return exporting.file_of("psdd", lines)


def _flattened(record: Record) -> list[_Flat]:
    inner = dict(enumerate(record.vtree, len(record.variables)))
    parents = {child: node for node, children in inner.items() for child in children}
    flats: list[_Flat] = []
    for unit in exporting.units(record):
        if unit.kind == LEAF:
            flats.append(_Flat(unit.variable, {(state,): log for state, log in zip(unit.items, unit.logs)}))
            continue
        sides = [item for item in unit.items if flats[item].place != CONSTANT]
        if unit.kind == PRODUCT and len(sides) > 1:
            first_place = flats[sides[0]].place
            place = parents[first_place]
            place_of_primes, _ = inner[place]
            if first_place != place_of_primes:
                sides.reverse()
            flats.append(_Flat(place, {tuple(sides): 0.0}))
        else:
            flats.append(_merged([flats[item] for item in unit.items], unit.logs))
    return flats


def _merged(inputs: list[_Flat], logs: list[float]) -> _Flat:
    """A sum of flat units. Determinism keeps their terms apart."""
    terms = {}
    for flat, log in zip(inputs, logs):
        for key, inner_log in flat.terms.items():
            terms[key] = log + inner_log
    return _Flat(max((flat.place for flat in inputs), default=CONSTANT), terms)


def _needed(flats: list[_Flat], variables: int) -> list[int]:
    """The output, and the primes and subs below it, in order."""
    needed = {len(flats) - 1}
    for unit in reversed(range(len(flats))):
        if unit in needed and flats[unit].place >= variables:
            needed.update(*flats[unit].terms)
    return sorted(needed)


def _terminal(variable: Variable, flat: _Flat) -> tuple[str, str]:
    """The tag of a node on one variable, and the fields after its ids."""
    if len(flat.terms) == 1:
        (state,) = next(iter(flat.terms))
        return "L", exporting.literal(variable, state)
    log_true = _log_true(flat.terms[0,], flat.terms[1,])
    return "T", f"{exporting.number_of(variable)} {log_true!r}"


def _decision(flat: _Flat, nodes: dict[int, int]) -> tuple[str, str]:
    """The tag of a node on several variables, and the fields after its ids."""
    triples = [f"{nodes[prime]} {nodes[sub]} {log!r}" for (prime, sub), log in flat.terms.items()]
    return "D", f"{len(triples)} {' '.join(triples)}"


def _log_true(log_false: float, log_true: float) -> float:
    """The format keeps only this one, so it must carry the digits of a small probability of being false."""
    if log_false < MIN_LOG_FALSE:
        raise CannotHold(
            "the .psdd format cannot hold a probability below 1e-304 of a variable being false. Use .h5 or .pc."
        )
    return math.log1p(-math.exp(log_false)) if log_false < log_true else log_true
