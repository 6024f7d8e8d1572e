"""What makes conditional tables a Bayesian network."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from pcli_formats.variables import Variable

MAX_LISTED = 8  # variables of a cycle in a message


def cycle_in(scopes: Sequence[tuple[int, ...]], variables: Sequence[Variable]) -> tuple[int, str] | None:
    """If the arcs from parents to children form a cycle: the last table with one of its arcs, and a message."""
    if all(scope[-1] == max(scope) for scope in scopes if scope):  # most files put parents first
        return None
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for *parents, child in filter(None, scopes):
        sorter.add(child, *parents)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]  # each is a parent of the next, and the last is the first again
        parent_of = dict(zip(cycle[1:], cycle))
        table = max(at for at, scope in enumerate(scopes) if scope and parent_of.get(scope[-1]) in scope)
        names = [variables[variable].name for variable in cycle]
        if len(names) > MAX_LISTED:
            names[MAX_LISTED - 1 : -1] = ["…"]
        return table, f"the arcs form a cycle: {' -> '.join(names)}"
    return None
