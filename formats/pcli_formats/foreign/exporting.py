"""Writes `.jpc`, and `.psdd` with its `.vtree`, as Juice.jl reads them: an exact count, ids from 0, the root last.

The records have the variables x1, x2, …, no signs and no dense layers, and every unit but the last is normalised.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pcli_formats.errors import CannotHold
from pcli_formats.record import LEAF, PRODUCT, SUM, Record, offsets_of


def _units(record: Record) -> Iterator[tuple[int, int, list[int], list[float]]]:
    """Each unit's kind, its variable, and its inputs or states with their logs; those of weight zero are left out."""
    entries, offsets = offsets_of(record.leaf_sizes).tolist(), record.offsets.tolist()
    for unit, kind in enumerate(record.kinds.tolist()):  # leaves come first
        span = slice(entries[unit], entries[unit + 1]) if kind == LEAF else slice(offsets[unit], offsets[unit + 1])
        logs = (record.log_entries if kind == LEAF else record.log_weights)[span]
        items = np.arange(len(logs)) if kind == LEAF else record.inputs[span]
        variable = int(record.leaf_variables[unit]) if kind == LEAF else -1
        yield kind, variable, items[logs > -np.inf].tolist(), (logs[logs > -np.inf] + 0.0).tolist()


def _file(kind: str, lines: Sequence[str]) -> bytes:
    return "\n".join([f"c written by pcli\n{kind} {len(lines)}", *lines, ""]).encode()


def jpc(record: Record) -> bytes:
    lines: list[str] = []
    nodes: list[int | None] = []  # None for a unit that is a constant, which is then 1, or that is never reached

    def add(tag: str, *fields: object) -> int:
        lines.append(" ".join(map(str, (tag, len(lines), 0, *fields))))
        return len(lines) - 1

    def mixture(children: Sequence[int], logs: Sequence[float]) -> int:
        return add("S", len(children), *(field for pair in zip(children, logs) for field in pair))

    for kind, variable, items, logs in _units(record):
        children = [] if kind == LEAF else [node for item in items if (node := nodes[item]) is not None]
        if kind == LEAF and items:
            name, states = record.variables[variable]
            if len(items) == len(states) > 2:
                nodes.append(add("C", name[1:], *logs))
                continue
            children = [
                add("L", "-" * (not s) + name[1:]) if len(states) == 2 else add("I", name[1:], s) for s in items
            ]
        if not children or (len(children) == 1 and not any(logs)):
            nodes.append(children[0] if children else None)
        else:
            nodes.append(add("P", len(children), *children) if kind == PRODUCT else mixture(children, logs))
    if nodes[-1] != len(lines) - 1:
        mixture([nodes[-1] or 0], [0.0])
    return _file("jpc", lines)


def psdd(record: Record, vtree: Sequence[tuple[int, int]]) -> tuple[bytes, bytes]:
    """The two files. Every product must split its variables as the vtree does, whose nodes follow the variables."""
    count = len(record.variables)
    parent = {child: node for node, children in enumerate(vtree, count) for child in children}
    places: list[int] = []  # each unit's vtree node, or -1 for a constant
    terms: list[dict[tuple[int, ...], float]] = []  # each unit flattened: a state, or a prime and a sub, with its log
    for kind, variable, items, logs in _units(record):
        merged: dict[tuple[int, ...], float]
        if kind == LEAF:
            place, merged = variable, {(state,): log for state, log in zip(items, logs)}
        elif kind == SUM or len(bound := [item for item in items if places[item] >= 0]) < 2:
            place, merged = max((places[item] for item in items), default=-1), {}
            for item, log in zip(items, logs):
                merged |= {key: log + inner for key, inner in terms[item].items()}  # determinism keeps the keys apart
        else:
            place = parent[places[bound[0]]]
            merged = {tuple(bound if places[bound[0]] == vtree[place - count][0] else bound[::-1]): 0.0}
        places.append(place)
        terms.append(merged)

    needed = {len(terms) - 1}
    for unit in reversed(range(len(terms))):
        needed.update(part for key in terms[unit] if unit in needed and places[unit] >= count for part in key)
    ids, numbers = _in_order(vtree, count), [name[1:] for name, _ in record.variables]
    lines: dict[str, int] = {}  # equal nodes are written once
    nodes: dict[int, int] = {}
    for unit in sorted(needed):
        place, own = places[unit], terms[unit]
        if place >= count:
            elements = " ".join(f"{nodes[prime]} {nodes[sub]} {log!r}" for (prime, sub), log in own.items())
            line = f"D {{}} {ids[place]} {len(own)} {elements}"
        elif len(own) == 1:
            line = f"L {{}} {ids[place]} {'-' * ((0,) in own)}{numbers[place]}"
        else:
            line = f"T {{}} {ids[place]} {numbers[place]} {_log_true(own[0,], own[1,])!r}"
        nodes[unit] = lines.setdefault(line, len(lines))
    tree = [f"L {ids[v]} {numbers[v]}" for v in range(count)]
    tree += [f"I {ids[node]} {ids[left]} {ids[right]}" for node, (left, right) in enumerate(vtree, count)]
    return _file("psdd", [line.format(node) for line, node in lines.items()]), _file("vtree", tree)


def _log_true(log_false: float, log_true: float) -> float:
    """The format keeps only this one, so it must carry the digits of a small probability of being false."""
    if log_false < -700:
        raise CannotHold(
            "the .psdd format cannot hold a probability below 1e-304 of a variable being false. Use .h5 or .pc."
        )
    return math.log1p(-math.exp(log_false)) if log_false < log_true else log_true


def _in_order(vtree: Sequence[tuple[int, int]], count: int) -> dict[int, int]:
    """Each vtree node's position from left to right, which the SDD package takes for its id."""
    ids: dict[int, int] = {}
    stack = [(count + len(vtree) - 1, False)]
    while stack:
        node, opened = stack.pop()
        if opened or node < count:
            ids[node] = len(ids)
        else:
            stack += [(vtree[node - count][1], False), (node, True), (vtree[node - count][0], False)]
    return ids
