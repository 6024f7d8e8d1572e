"""Vtrees: binary trees over the variables."""

from collections import deque
from typing import TypeAlias

from pcli.circuit.circuit import Circuit
from pcli.circuit.scopes import find_crossing
from pcli.inference import structure
from pcli.inference.properties import require

# Nodes 0 to d − 1 are the variables, and node d + i joins the two nodes of entry i. The last node is the root.
Vtree: TypeAlias = list[tuple[int, int]]


def join_nodes(nodes: list[int], vtree: Vtree, count: int) -> int:
    """Add a balanced tree over some nodes."""
    queue = deque(nodes)
    while len(queue) > 1:
        vtree.append((queue.popleft(), queue.popleft()))
        queue.append(count + len(vtree) - 1)
    return queue[0]


def vtree_of(circuit: Circuit, purpose: str) -> Vtree:
    require(circuit, purpose, "structured_decomposable")
    count, scopes = len(circuit.variables), [scope for scope in circuit.scopes.table.sets if scope]
    if find_crossing(scopes):  # its products nest in several ways, so only its sums bind
        scopes = [*structure.mixtures(circuit), circuit.scopes.of(circuit.root)]
    vtree: Vtree = []
    tops = {1 << variable: variable for variable in range(count)}
    for scope in sorted({scope for scope in scopes if scope}, key=lambda scope: (scope.bit_count(), scope)):
        tops[scope] = join_nodes([tops.pop(part) for part in sorted(tops) if part & scope], vtree, count)
    return vtree
