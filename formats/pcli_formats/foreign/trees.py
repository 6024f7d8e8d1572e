"""Decision trees as a sum of boxes, one for each tree leaf. Such a circuit is compatible with every vtree."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli_formats.draft import Draft, RealLeaf
from pcli_formats.record import EVERYWHERE, TREES, Interval, Record
from pcli_formats.variables import Variable

Side: TypeAlias = Interval | frozenset[int]  # an interval, or some states
Box: TypeAlias = dict[int, Side]  # by feature; a feature that is left out may have any value


class Tree(NamedTuple):
    """Each sequence has an item for every node. Node 0 is the root, and a leaf has a negative left child."""

    left: Sequence[int]
    right: Sequence[int]
    feature: Sequence[int]
    below: Sequence[float]  # a row goes left if its value, cast to float32, is below this float32
    value: Sequence[float]
    to_the_right: Mapping[int, frozenset[int]] = {}  # the states that go right, at the nodes that split by state


def ensemble(variables: Sequence[Variable], trees: Sequence[Tree], bias: float) -> Record:
    """The bias plus the trees. Raises ValueError or IndexError if the trees' arrays do not fit together."""
    if len({variable.name for variable in variables}) < len(variables):
        raise ValueError("two features have one name")
    draft = Draft()
    for variable in variables:
        draft.variable(variable)
    indicators: dict[tuple[int, Side], int] = {}

    def indicator(feature: int, side: Side) -> int:
        if (feature, side) not in indicators:
            if isinstance(side, frozenset):
                indicators[feature, side] = draft.indicator(feature, *side)
            else:
                indicators[feature, side] = draft.real(feature, RealLeaf(side))
        return indicators[feature, side]

    boxes = [draft.product([])]
    values = [bias]
    for tree in trees:
        for node, box in _boxes(tree, variables):
            boxes.append(draft.product([indicator(feature, side) for feature, side in sorted(box.items())]))
            values.append(tree.value[node])
    if not all(map(math.isfinite, values)) or any(map(_has_nan_threshold, trees)):
        raise ValueError("a value or a threshold is not a number")
    record = draft.record(draft.weighted(boxes, values))
    record.provenance = dict(TREES)
    record.labels = None
    return record


def _boxes(tree: Tree, variables: Sequence[Variable]) -> Iterator[tuple[int, Box]]:
    """Each of the tree's leaves, with the rows that reach it."""
    stack: list[tuple[int, Box]] = [(0, {})]
    seen: set[int] = set()
    while stack:
        node, box = stack.pop()
        if node in seen or node < 0:
            raise ValueError("a node has two parents")
        seen.add(node)
        if tree.left[node] < 0:
            yield node, box
            continue
        feature = tree.feature[node]
        splits_by_state = node in tree.to_the_right
        if feature < 0 or variables[feature].is_real == splits_by_state:
            raise ValueError("a split does not fit its feature")
        side = box[feature] if feature in box else _all_values(variables[feature])
        left, right = _split(tree, node, side)
        stack.append((tree.left[node], box | {feature: left}))
        stack.append((tree.right[node], box | {feature: right}))


def _all_values(variable: Variable) -> Side:
    return EVERYWHERE if variable.is_real else frozenset(range(len(variable.states)))


def _split(tree: Tree, node: int, side: Side) -> tuple[Side, Side]:
    """The parts of a side that go left and right at a node."""
    if isinstance(side, frozenset):
        return side - tree.to_the_right[node], side & tree.to_the_right[node]
    low, high = side
    cut = _cut(tree.below[node])
    return (low, min(high, cut)), (max(low, cut), high)


def _cut(below: float) -> float:
    """The first float64 that does not round to a float32 below `below`."""
    with np.errstate(over="ignore"):
        threshold = np.float32(below)
        previous = np.nextafter(threshold, np.float32(-np.inf))
        middle = (float(threshold) + float(previous)) / 2
        return math.nextafter(middle, math.inf) if np.float32(middle) < threshold else middle


def _has_nan_threshold(tree: Tree) -> bool:
    splits = (node for node, child in enumerate(tree.left) if child >= 0)
    return any(math.isnan(tree.below[node]) for node in splits if node not in tree.to_the_right)
