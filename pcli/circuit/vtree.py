"""Vtrees: binary trees over the variables."""

from collections import deque
from typing import NamedTuple, TypeAlias

# Nodes 0 to d − 1 are the variables, and node d + i joins the two nodes of entry i. The last node is the root.
Vtree: TypeAlias = list[tuple[int, int]]


class NamedVtree(NamedTuple):
    """One that can be laid beside circuits with other variables."""

    names: tuple[str, ...]
    joins: Vtree


def join_nodes(nodes: list[int], vtree: Vtree, count: int) -> int:
    """Add a balanced tree over some nodes."""
    queue = deque(nodes)
    while len(queue) > 1:
        vtree.append((queue.popleft(), queue.popleft()))
        queue.append(count + len(vtree) - 1)
    return queue[0]
