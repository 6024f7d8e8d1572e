"""Decision trees as a sum of boxes, one for each tree leaf. Such a circuit is compatible with every vtree."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pcli_formats.draft import Draft
from pcli_formats.record import TREES, Record
from pcli_formats.text.leaves import EVERYWHERE

Side = tuple[float, float] | frozenset[int]  # an interval, or some states


class Tree(NamedTuple):
    """Node 0 is the root, and a leaf has no left child."""

    left: Sequence[int]
    right: Sequence[int]
    feature: Sequence[int]
    below: Sequence[float]  # a row goes left if its value, cast to float32, is below this float32
    value: Sequence[float]
    to_the_right: Mapping[int, frozenset[int]] = {}  # the states that go right, at the nodes that split by state


def _cut(below: float) -> float:
    """The first float64 that does not round to a float32 below `below`."""
    with np.errstate(over="ignore"):
        threshold = np.float32(below)
        middle = (float(threshold) + float(np.nextafter(threshold, np.float32(-np.inf)))) / 2
        return math.nextafter(middle, math.inf) if np.float32(middle) < threshold else middle


def ensemble(variables: Sequence[tuple[str, Sequence[str]]], trees: Sequence[Tree], bias: float) -> Record:
    """Raises ValueError or IndexError if the trees' arrays do not fit together."""
    if len({name for name, _ in variables}) < len(variables):
        raise ValueError("two features have one name")
    draft, leaves = Draft(), dict[tuple[int, Side], int]()
    for variable in variables:
        draft.variable(*variable)

    def leaf(feature: int, side: Side) -> int:
        if (feature, side) not in leaves:
            leaves[feature, side] = (
                draft.indicator(feature, *side) if isinstance(side, frozenset) else draft.real(feature, side)
            )
        return leaves[feature, side]

    boxes, values = [draft.product([])], [bias]
    for tree in trees:
        stack, seen = [(0, dict[int, Side]())], set[int]()
        while stack:
            node, box = stack.pop()
            if node in seen or node < 0:
                raise ValueError("a node has two parents")
            seen.add(node)
            if tree.left[node] < 0:
                boxes.append(draft.product([leaf(*item) for item in sorted(box.items())]))
                values.append(tree.value[node])
                continue
            if (feature := tree.feature[node]) < 0 or bool(states := variables[feature][1]) != (
                node in tree.to_the_right
            ):
                raise ValueError("a split does not fit its feature")
            side = box.get(feature, frozenset(range(len(states))) if states else EVERYWHERE)
            if isinstance(side, frozenset):
                parts: list[Side] = [side - tree.to_the_right[node], side & tree.to_the_right[node]]
            else:
                cut = _cut(tree.below[node])
                parts = [(side[0], min(side[1], cut)), (max(side[0], cut), side[1])]
            stack += [(child, box | {feature: part}) for child, part in zip((tree.left[node], tree.right[node]), parts)]
    if not all(map(math.isfinite, values)) or any(
        math.isnan(tree.below[n])
        for tree in trees
        for n, child in enumerate(tree.left)
        if child >= 0 and n not in tree.to_the_right
    ):
        raise ValueError("a value or a threshold is not a number")
    record = draft.record(draft.weighted(boxes, values))
    record.provenance, record.labels = dict(TREES), None
    return record
