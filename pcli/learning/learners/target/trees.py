"""Decision trees on coded rows. Many grow at once, a level at a time, from histograms."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding

LEAF = -1  # in place of the variable that a node splits
LABEL_PRIOR = 5.0  # imagined weight at the node's mean, so that a rare label is not sorted to an end by chance
TINY = 1e-12  # keeps a quotient finite where a node has no weight


class Columns(NamedTuple):
    """What trees must know of the rows of codes, as two (variables,) arrays."""

    sizes: Array  # the numbers of codes, which are also the codes of gaps
    ordered: Array  # whether a split must keep their order

    @staticmethod
    def of(coding: Coding) -> Columns:
        return Columns(coding.sizes, np.array([variable.is_real for variable in coding.variables]))


class Examples(NamedTuple):
    """What trees are grown on. A split parts examples whose responses, per weight, differ most."""

    codes: Array  # (variables, rows)
    row: Array  # (examples,) positions in `codes`
    root: Array  # (examples,) the tree that each belongs to
    responses: Array  # (outputs, examples), each times its weight
    weights: Array  # (examples,)


class Limits(NamedTuple):
    depth: int
    least_weight: float  # of a child
    least_gain: float  # in the weighted sum of squares
    variables: Array  # (variables,) that may be split
    tried: int  # how many of them, drawn anew for each level


@dataclass(frozen=True, eq=False)
class Forest:
    """Nodes are numbered level by level, with the roots first. A right child follows its left one."""

    levels: Array  # (levels + 1,): where each starts
    variable: Array  # (nodes,), or LEAF
    left: Array  # (nodes,). A leaf is its own left child
    goes_right: Array  # (nodes, codes) flags
    gain: Array  # (nodes,)

    def __len__(self) -> int:
        return len(self.left)

    def leaves(self) -> Array:
        """Their (leaves,) numbers."""
        return np.flatnonzero(self.variable == LEAF)

    def splits(self) -> list[Array]:
        """For each level from the top, its (nodes,) that are no leaves."""
        return [start + np.flatnonzero(self.variable[start:stop] != LEAF) for start, stop in pairwise(self.levels)]

    def roots(self) -> Array:
        """(nodes,): the root above each."""
        root = np.arange(len(self))
        for parent in self.splits():
            root[self.left[parent]] = root[parent]
            root[self.left[parent] + 1] = root[parent]
        return root

    def leaves_of(self, codes: Array, row: Array, root: Array) -> Array:
        """The (examples,) leaves that some (examples,) rows of (variables, rows) codes reach from their roots."""
        starts = np.maximum(self.variable, 0) * codes.shape[1]
        width = self.goes_right.shape[1]
        node = root
        for _ in self.levels[2:]:
            code = codes.take(starts.take(node) + row)
            node = self.left.take(node) + self.goes_right.take(node * width + code)
        return node


def totals(group: Array, values: Array, groups: int) -> Array:
    """The (outputs, groups) sums of (outputs, examples) values, by their (examples,) groups."""
    return np.stack([np.bincount(group, output, groups) for output in values])


def grown(examples: Examples, roots: int, columns: Columns, limits: Limits, rng: np.random.Generator) -> Forest:
    """One tree for each root."""
    codes, row, node, responses, weights = examples
    levels = [0, roots]
    parts = []
    for depth in range(limits.depth + 1):
        start, stop = levels[-2:]
        level = _Level(stop - start, columns, limits)
        if depth < limits.depth:
            of_open_nodes = row[level.read(node, responses, weights, rng)]
            for variable in rng.permutation(limits.variables)[: limits.tried].tolist():
                level.try_splits(variable, codes[variable].take(of_open_nodes))
        splits = level.variable != LEAF
        child = 2 * (splits.cumsum() - 1)
        left = np.where(splits, stop + child, np.arange(start, stop))
        parts.append((level.variable, left, level.goes_right, level.gain * splits))
        if not splits.any():
            break
        levels.append(stop + 2 * int(splits.sum()))
        going_on = np.flatnonzero(splits.take(node))
        row = row.take(going_on)
        node = node.take(going_on)
        responses = responses.take(going_on, axis=1)
        weights = weights.take(going_on)
        node = child.take(node) + level.goes_right[node, codes[level.variable.take(node), row]]
    return Forest(np.array(levels), *map(np.concatenate, zip(*parts)))


class _Level:
    """The best split so far of each node of one level."""

    def __init__(self, nodes: int, columns: Columns, limits: Limits) -> None:
        self.variable = np.full(nodes, LEAF)
        self.gain = np.full(nodes, limits.least_gain)
        self.goes_right = np.zeros((nodes, columns.sizes.max() + 1), bool)
        self._columns = columns
        self._least_weight = limits.least_weight

    def read(self, node: Array, responses: Array, weights: Array, rng: np.random.Generator) -> Array:
        """Take the level's examples, by their (examples,) nodes. Gives the positions of those whose node may split."""
        nodes = len(self.gain)
        node_weights = np.bincount(node, weights, nodes)
        means = totals(node, responses, nodes) / (node_weights + TINY)
        response = _along_one_direction(responses - means.take(node, axis=1) * weights, node, nodes, rng)
        most_gain = np.bincount(node, response**2 / (weights + TINY), nodes)
        is_open = (node_weights >= 2 * self._least_weight) & (most_gain > self.gain)
        kept = np.flatnonzero(is_open.take(node))
        self._open = np.flatnonzero(is_open)
        self._node_weights = node_weights[is_open]
        self._node = (is_open.cumsum() - 1).take(node.take(kept))  # among the open ones
        self._weights = weights.take(kept)
        self._response = response.take(kept)
        return kept

    def try_splits(self, variable: int, codes: Array) -> None:
        """`codes` is (examples,), for those that `read` has kept."""
        nodes = len(self._open)
        size = int(self._columns.sizes[variable]) + 1
        bins = self._node * size + codes
        sums = np.bincount(bins, self._response, nodes * size).reshape(nodes, size)
        weights = np.bincount(bins, self._weights, nodes * size).reshape(nodes, size)
        if not self._columns.ordered[variable]:
            order = np.argsort(sums / (weights + LABEL_PRIOR), axis=1, kind="stable")
            each = np.arange(nodes)[:, None]
            self._try_order(variable, sums[each, order], weights[each, order], order.argsort(axis=1))
            return
        rank = np.broadcast_to(np.arange(size), (nodes, size))
        self._try_order(variable, sums, weights, rank)
        if weights[:, -1].any():  # gaps may go left too
            self._try_order(variable, np.roll(sums, 1, axis=1), np.roll(weights, 1, axis=1), (rank + 1) % size)

    def _try_order(self, variable: int, sums: Array, weights: Array, rank: Array) -> None:
        """Cut (nodes, codes) histograms in two. `rank` has that shape, and is each code's place in them."""
        on_left = weights.cumsum(axis=1)
        on_right = self._node_weights[:, None] - on_left
        allowed = np.minimum(on_left, on_right) >= self._least_weight
        gains = sums.cumsum(axis=1) ** 2 * allowed / (np.abs(on_left * on_right) + TINY)
        gain = gains.max(axis=1) * self._node_weights
        better = np.flatnonzero(gain > self.gain[self._open])
        gains = gains[better]
        # Codes without examples make a tie, which is settled halfway.
        first = gains.argmax(axis=1)
        last = gains.shape[1] - 1 - gains[:, ::-1].argmax(axis=1)
        halfway = (first + last) // 2
        cut = np.where(gains[np.arange(len(better)), halfway] == gains.max(axis=1), halfway, first)
        nodes = self._open[better]
        self.variable[nodes] = variable
        self.gain[nodes] = gain[better]
        self.goes_right[nodes, : rank.shape[1]] = rank[better] > cut[:, None]


def _along_one_direction(centred: Array, node: Array, nodes: int, rng: np.random.Generator) -> Array:
    """(outputs, examples) as (examples,), along about the direction in which they vary most in their (examples,) node."""
    if len(centred) == 1:
        return centred[0]
    along_any = (rng.normal(size=(len(centred), 1)) * centred).sum(axis=0)
    direction = totals(node, centred * along_any, nodes)  # one step of power iteration
    direction /= np.sqrt((direction**2).sum(axis=0)) + TINY
    return (centred * direction.take(node, axis=1)).sum(axis=0)
