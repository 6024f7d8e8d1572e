"""Einsum networks and hidden trees: dense circuits on a vtree, initialised by clustering the rows at each node."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.dense import Dense
from pcli.circuit.vtree import Vtree
from pcli.learning.clustering import k_means, principal
from pcli.learning.dataset import FARTHEST, Dataset
from pcli.learning.vtrees import codes
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.runtime.resources import require_memory

FEATURES = 24  # the dimensions in which a node's rows are clustered


def hidden_circuit(
    data: Dataset, vtrees: Sequence[Vtree], units: int, tucker: bool, rng: np.random.Generator
) -> Circuit:
    """A mixture of one replica for each vtree, with Gaussian and categorical leaves.

    With `tucker`, each region has `units` sums over all pairs of its children's units. Without, it has one hidden
    variable of `units` states that both children depend on. Each replica starts from its own cluster of the rows.
    """
    count = len(data.variables)
    leaves = sum(len(variable.states) or 40 for variable in data.variables) * units
    require_memory(64 * len(vtrees) * ((count - 1) * units ** (3 if tucker else 2) + leaves), "a model of this size")
    rows, builder = data.sample(max(4096, min(100_000, 64 * units * len(vtrees)))), Builder(data.variables)
    features = _features(data, rows)
    replica = (
        k_means(principal(np.hstack(features), FEATURES), len(vtrees), rng) if len(vtrees) > 1 else np.zeros(len(rows))
    )
    roots, shares = [], []
    for index, vtree in enumerate(vtrees):
        own = np.flatnonzero(replica == index)
        shares.append(len(own) + 1.0)
        own = own if len(own) > 2 else np.arange(len(rows))
        grow = _einsum if tucker else _hidden_tree
        roots.append(grow(_Replica(builder, data, rows[own], [f[own] for f in features], vtree, units, rng)))
    return builder.finish(builder.sums(np.array([roots]), Signed.of(np.array(shares) / sum(shares)))[0])


def _features(data: Dataset, rows: Array) -> list[Array]:
    """Each variable as coordinates. A gap sits at the centre, which only shapes the clusters that training starts from."""
    standard, levels = np.nan_to_num((rows - data.units.centre) / data.units.scale), codes(data.variables, rows, 16)
    features = []
    for at, variable in enumerate(data.variables):
        one_hot = levels[:, at, None] == np.arange(min(len(variable.states), 16))
        features.append((one_hot if variable.states else 2 * np.arcsinh(standard[:, at, None] / 2)).astype(np.float32))
    return features


class _Replica:
    def __init__(
        self,
        builder: Builder,
        data: Dataset,
        rows: Array,
        features: list[Array],
        vtree: Vtree,
        units: int,
        rng: np.random.Generator,
    ) -> None:
        self.builder, self.data, self.rows, self.units, self.rng = builder, data, rows, units, rng
        self.nodes, self.features = list(enumerate(vtree, len(features))), features
        for left, right in vtree:
            both = np.hstack([features[left], features[right]])
            features.append(principal(both, FEATURES) if both.shape[1] > 2 * FEATURES else both)
        self.root, self.no_state = len(features) - 1, np.zeros(len(rows), np.int64)

    def clusters(self, *features: Array) -> Array:
        points = np.hstack(features)
        return k_means(points + 0.01 * self.rng.standard_normal(points.shape, np.float32), self.units, self.rng)

    def conditional(self, given: Array, outcome: Array, shape: tuple[int, ...]) -> Array:
        """P(outcome | given), blurred so that EM can still move every weight, and jittered so that twins can part."""
        size = int(np.prod(shape[1:]))
        counts = np.bincount(given * size + outcome, minlength=shape[0] * size).reshape(shape[0], size)
        weights = (
            counts + self.rng.uniform(0.5, 1.5, counts.shape) * (0.1 * counts.sum(axis=1, keepdims=True) + 1) / size
        )
        return (weights / weights.sum(axis=1, keepdims=True)).reshape(shape)

    def leaves(self, variable: int, cluster: Array) -> Array:
        column, states = self.rows[:, variable], len(self.data.variables[variable].states)
        cluster, column = cluster[~np.isnan(column)], column[~np.isnan(column)]
        family: Family
        if states:
            table = self.conditional(cluster, column.astype(np.int64), (self.units, states))
            family = CategoricalLeaves.of(variable, Signed.of(table))
        else:
            centre, scale, resolution = (part[variable] for part in self.data.units)
            standard, sizes = (
                ((column - centre) / scale).clip(-FARTHEST, FARTHEST),
                np.bincount(cluster, minlength=self.units),
            )
            mean = np.bincount(cluster, standard, self.units) / np.maximum(sizes, 1) + (sizes == 0) * self.rng.normal(
                size=self.units
            )
            squares = np.bincount(cluster, (standard - mean[cluster]) ** 2, self.units)
            pooled = (np.median((squares / np.maximum(sizes, 1))[sizes > 1]) if sizes.max() > 1 else 1) + 1e-4
            std = np.maximum(scale * np.sqrt((squares + 2 * pooled) / (sizes + 1) + (1e-5 * mean) ** 2), resolution)
            family = RealLeaves.gaussians(variable, centre + scale * mean, std)
        return self.builder.leaves(Leaves.of(family))

    def group(self, left: Array, right: Array, weights: Array) -> Array:
        if self.units == 1:  # a plain product, which matches any vtree
            return self.builder.products(np.c_[left, right])
        return self.builder.dense(Dense(left[None], right[None], (weights[None],)))[0]

    def one_variable(self) -> int:
        cluster = self.clusters(self.features[0])
        weights = Signed.of(self.conditional(self.no_state, cluster, (1, self.units)))
        return int(self.builder.sums(self.leaves(0, cluster)[None], weights)[0])


def _einsum(replica: _Replica) -> int:
    if not replica.nodes:
        return replica.one_variable()
    k, count = replica.units, len(replica.nodes) + 1
    states = [*map(replica.clusters, replica.features[:-1]), replica.no_state]
    units = [replica.leaves(variable, states[variable]) for variable in range(count)]
    for node, (left, right) in replica.nodes:
        weights = replica.conditional(
            states[node], states[left] * k + states[right], (k if node < replica.root else 1, k, k)
        )
        units.append(replica.group(units[left], units[right], weights))
    return int(units[-1][0])


def _hidden_tree(replica: _Replica) -> int:
    if not replica.nodes:
        return replica.one_variable()
    k, count, features = replica.units, len(replica.nodes) + 1, replica.features
    above, states = {replica.root: replica.no_state}, {replica.root: replica.clusters(features[-1])}
    for node, children in reversed(replica.nodes):
        for child, sibling in (children, children[::-1]):
            above[child] = states[node]
            if child >= count:
                # A hidden state carries what its variables say about the others, so it looks at its sibling's too.
                states[child] = replica.clusters(features[child], features[sibling])
    units = [replica.leaves(variable, above[variable]) for variable in range(count)]
    for node, (left, right) in replica.nodes:
        weights = replica.conditional(above[node], states[node], (k if node < replica.root else 1, k))
        units.append(replica.group(units[left], units[right], weights))
    return int(units[-1][0])
