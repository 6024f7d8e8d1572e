"""Reads the SDD package's `.sdd`, with its `.vtree` if one is given, as a circuit that is 1 on the models."""

import math
from collections import defaultdict

from pcli_formats import streams
from pcli_formats.foreign.nodes import Nodes, elements, need_fields
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.words import Lines, Malformed, shown, whole

Scopes = dict[str, frozenset[int]]  # the variables under each vtree node


def read(text: str, name: str, options: ReadOptions) -> Record:
    """An SDD skips variables. Each decision is filled up to its whole vtree node, which keeps the circuit on the vtree."""
    nodes, scopes = Nodes(), _read_vtree(options.vtree, options.limit) if options.vtree else _seen_scopes(text)
    covers: dict[int, frozenset[int]] = {}
    false: set[int] = set()
    fillers: dict[frozenset[int], int] = {}

    def covering(unit: int, variables: frozenset[int]) -> int:
        covers[unit] = variables
        return unit

    def filled(units: list[int], scope: frozenset[int]) -> int:
        parts = [covers[unit] for unit in units]
        if not scope.issuperset(covered := frozenset().union(*parts)) or len(covered) < sum(map(len, parts)):
            raise Malformed("the node's variables do not fit its vtree node")
        for gap in [frozenset([variable]) for variable in sorted(scope - covered)]:
            if gap not in fillers:
                fillers[gap] = nodes.draft.table(nodes.variable(*gap), [0.0, 0.0])
            units = [*units, fillers[gap]]
        return nodes.product(*(unit for unit in units if covers.get(unit, True)))

    def constant(value: bool) -> int:
        unit = covering(nodes.draft.sum([nodes.product()], [0.0 if value else -math.inf]), frozenset())
        false.update([] if value else [unit])
        return unit

    def literal(words: list[str]) -> int:
        return covering(nodes.literal(words), frozenset([abs(int(words[0]))]))

    def decision(words: list[str]) -> int:
        if (scope := scopes.get(nodes.vtree_id)) is None:
            raise Malformed(f"the vtree has no node {shown(nodes.vtree_id)}")
        pairs = [[nodes.unit(node) for node in pair] for pair in elements(words, 2)]
        products = [filled(pair, scope) for pair in pairs if false.isdisjoint(pair)]
        return covering(nodes.draft.sum(products), scope) if products else constant(False)

    def root(unit: int) -> int:
        everything = frozenset().union(*scopes.values()) if options.vtree else covers[unit]
        return nodes.draft.sum([filled([unit], everything)], [-math.inf if unit in false else 0.0])

    handlers = {"F": lambda _: constant(False), "T": lambda _: constant(True), "L": literal, "D": decision}
    return nodes.read(text, name, "sdd", handlers, root)


def _seen_scopes(text: str) -> Scopes:
    """Without a vtree, a vtree node has the variables that the file shows under it. Faults are named later."""
    places: dict[str, str] = {}
    scopes: dict[str, set[int]] = defaultdict(set)
    below: dict[str, set[str]] = defaultdict(set)
    for tag, node, place, *rest in (words for line in text.splitlines() if len(words := line.split()) > 3):
        if tag == "L" and rest[0].lstrip("-+").isdecimal() and len(rest[0]) < 19:
            place = f"literal {rest[0]}"
            scopes[place].add(abs(int(rest[0].replace("+", "").replace("-", ""))))
        elif tag == "D":
            below[place] |= {places[child] for child in rest[1:] if child in places}
        places[node] = place if tag in "LD" else places.get(node, "")
    size = -1
    while size != (size := sum(map(len, scopes.values()))):
        for place, children in below.items():
            scopes[place].update(*(scopes[child] for child in children))
    return {place: frozenset(scopes[place]) for place in below}


def _read_vtree(path: str, limit: int) -> Scopes:
    name, scopes = streams.display_name(path), Scopes()
    with streams.chunks(path) as pieces:
        data = streams.read_all(pieces, name, limit)
    lines = Lines(data.decode(streams.encoding_of(data, name)), name)
    with lines.located():
        for tag, *words in map(str.split, lines):
            if tag == "L":
                need_fields(words, 2)
                scopes[words[0]] = frozenset([whole(words[1], 1)])
            elif tag == "I" and len(words) == 3 and words[1] in scopes and words[2] in scopes:
                scopes[words[0]] = scopes[words[1]] | scopes[words[2]]
            elif tag not in ("c", "vtree"):
                raise Malformed("expected 'L id variable', or 'I id left right' after its children")
    return scopes
