"""Writes the mixture and its students as one circuit:

    p(x, y) = Σₖ weightₖ · qₖ(x) · meanₜ p(y | the leaf of tree t of component k that x falls in)

A split is a sum whose weights are the masses of its two sides under qₖ. So all the trees of a component have the same
density of the features, and each has the same say in a prediction.
"""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT
from pcli.learning.learners.target.coding import Coding, normalized
from pcli.learning.learners.target.mixture import Mixture
from pcli.learning.learners.target.students import TREES, Students
from pcli.learning.learners.target.trees import LEAF, Forest

NONE = -1  # in place of a unit


class Outcomes(NamedTuple):
    """What the trees' leaves say of the target."""

    target: int
    distributions: Array  # (distributions, codes)
    of_leaf: Array  # (leaves,) positions among them, in the order of the nodes


class _Sides(NamedTuple):
    """For each node, what the splits above it leave of one variable's histogram."""

    distributions: Array  # (distributions, codes)
    of_node: Array  # (nodes,) positions among them
    masses: Array  # (nodes,) before they were normalised


def assembled(coding: Coding, mixture: Mixture, students: Students, outcomes: Outcomes) -> Circuit:
    """A node's unit covers the target and the variables that are split at or below it. Its parent adds the others."""
    builder = Builder(coding.variables)
    forest = students.forest
    split = np.unique(forest.variable[forest.variable != LEAF])
    covers = _covered(forest, split)
    lacks = ~covers  # (nodes, split): what the unit above covers, and the node's own does not
    for parent in forest.splits():
        lacks[forest.left[parent]] &= covers[parent]
        lacks[forest.left[parent] + 1] &= covers[parent]

    # For each node: its own unit, and then the units of the variables that it lacks.
    factors = np.full((len(forest), 1 + len(split)), NONE)
    masses = np.zeros((len(forest), len(split)))
    for at, variable in enumerate(split.tolist()):
        sides = _sides(students, variable, mixture.histograms[variable])
        nodes = np.flatnonzero(lacks[:, at])
        factors[nodes, 1 + at] = _units(builder, coding, variable, sides.distributions, sides.of_node[nodes])
        masses[:, at] = sides.masses
    factors[forest.leaves(), 0] = _units(builder, coding, outcomes.target, outcomes.distributions, outcomes.of_leaf)
    for parent in reversed(forest.splits()):
        children = forest.left[parent, None] + np.arange(2)
        weights = normalized(masses[children, split.searchsorted(forest.variable[parent])[:, None]])
        factors[parent, 0] = builder.sums(_products(builder, factors[children]), Signed.of(weights))

    trees = _products(builder, factors[: forest.levels[1]]).reshape(-1, TREES)
    parts = [builder.sums(trees, Signed.of(np.full(TREES, 1 / TREES)))]
    for variable in np.setdiff1d(np.arange(len(coding.variables)), [*split, outcomes.target]).tolist():
        parts.append(coding.units(builder, variable, mixture.histograms[variable]))
    components = _products(builder, np.stack(parts, axis=1))
    return builder.finish(builder.sums(components[None], Signed.of(mixture.weights))[0])


def _covered(forest: Forest, split: Array) -> Array:
    """(nodes, split) flags: whether each of the (split,) variables is split at or below a node."""
    covers = forest.variable[:, None] == split
    for parent in reversed(forest.splits()):
        covers[parent] |= covers[forest.left[parent]] | covers[forest.left[parent] + 1]
    return covers


def _sides(students: Students, variable: int, histograms: Array) -> _Sides:
    """From the variable's (components, codes) histograms."""
    forest = students.forest
    size = histograms.shape[1]
    kept = histograms  # (distributions, codes), with 0 for the codes that go elsewhere
    of_node = students.component.copy()
    for parent in forest.splits():
        children = forest.left[parent, None] + np.arange(2)
        of_node[children] = of_node[parent, None]
        here = forest.variable[parent] == variable
        right = forest.goes_right[parent[here], :size]
        halves = kept[of_node[parent[here]], None] * np.stack([~right, right], axis=1)  # (splits, 2, codes)
        of_node[children[here]] = len(kept) + np.arange(2 * len(halves)).reshape(-1, 2)
        kept = np.r_[kept, halves.reshape(-1, size)]
    # Trees often arrive at the same side, and then share its unit.
    component = np.zeros(len(kept), np.int64)
    component[of_node] = students.component
    keys = np.c_[component, np.packbits(kept > 0, axis=1)]
    _, first, position = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return _Sides(normalized(kept[first]), position.ravel()[of_node], kept.sum(axis=1)[of_node])


def _units(builder: Builder, coding: Coding, variable: int, distributions: Array, chosen: Array) -> Array:
    """The (chosen,) units of some of the (distributions, codes), each of which is built once."""
    distinct, position = np.unique(chosen, return_inverse=True)
    return coding.units(builder, variable, distributions[distinct])[position]


def _products(builder: Builder, factors: Array) -> Array:
    """The (…) products of (…, factors) units, of which the first is never NONE. A lone one stands for itself."""
    present = factors != NONE
    counts = present.sum(axis=-1)
    several = counts > 1
    units = factors[..., 0].copy()
    units[several] = builder.units(PRODUCT, counts[several], factors[several][present[several]])
    return units
