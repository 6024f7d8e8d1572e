"""The probabilities of all joint states of a few categorical variables, with a table for each unit over its own scope.

That costs far less than a pass for each joint state, since most units see only some of the variables. Units that see
them all only mix what the first such units give, so those are weighted by their shares and the rest is left out.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.contraction import contract
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward
from pcli.circuit.scopes import members
from pcli.inference.bounds import STEPS_OF_A_LAYER, WEIGHTS_IN_A_STEP
from pcli.inference.logs import unit_values
from pcli.inference.normal_form import locally_normalized
from pcli.inference.shares import shares
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.variables import sizes
from pcli.runtime.resources import require_memory

MOST_VARIABLES = 28  # each is an axis, of which numpy allows 32
BYTES_PER_FLOAT = 16  # with its copy while it is gathered
MOST_FLOATS = 1 << 23  # 64 MiB, in all the tables and their terms


class Listing:
    """`work` is the cost of `likeliest` in edges, which is known beforehand."""

    def __init__(self, circuit: Circuit) -> None:
        """The circuit `suits`, and has a positive mass and no negative terms."""
        self.circuit = circuit
        graph = circuit.graph
        ids = circuit.scopes.ids
        is_above = np.zeros(len(graph), bool)  # whether an input sees all the variables
        is_above[graph.owners()[ids[graph.inputs] == ids[-1]]] = True
        floats = 1.0 + graph.fan_in()  # for each unit and joint state
        weights = np.zeros(len(graph))
        for start, groups in graph.dense.items():
            units = slice(start, start + len(groups) * groups.width)
            is_whole = (ids[groups.left[:, 0]] == ids[-1]) | (ids[groups.right[:, 0]] == ids[-1])
            is_above[units] = is_whole.repeat(groups.width)
            floats[units] += groups.products / groups.width
            weights[units] = groups.products / WEIGHTS_IN_A_STEP
        self._needed = ~is_above
        self._first_whole = np.flatnonzero(self._needed & (ids == ids[-1]))

        scopes = circuit.scopes.table.sets
        self._has = np.zeros((len(scopes), len(circuit.variables)), bool)
        for number, scope in enumerate(scopes):
            self._has[number, members(scope)] = True
        self._sizes = sizes(circuit.variables)
        self._floats = np.bincount(ids, floats * self._needed, len(scopes))
        self._shape = self._shape_of_a_block()
        steps = np.bincount(ids, (floats + weights) * self._needed, len(scopes))
        overhead = len(graph) + len(graph.inputs) + STEPS_OF_A_LAYER * (len(graph.layers) + len(scopes))
        self.work = float(np.prod(self._sizes / self._shape) * (steps @ self._states(self._shape) + overhead))

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        """Normalising a dense layer with several factors would write it out."""
        one_factor = all(len(groups.factors) == 1 for groups in circuit.graph.dense.values())
        return one_factor and len(circuit.variables) <= MOST_VARIABLES

    def _states(self, shape: Array) -> Array:
        """The (scopes,) sizes of tables, where the (variables,) have so many states."""
        return np.where(self._has, shape, 1.0).prod(axis=1)

    def _shape_of_a_block(self) -> Array:
        """(variables,): all the states of each, or 1 for those that are taken state by state to save memory."""
        shape = self._sizes.copy()
        while self._floats @ self._states(shape) > MOST_FLOATS and shape.max() > 1:
            held = (self._floats * self._states(shape)) @ self._has  # by each variable's tables
            shape[np.where(shape > 1, held, -1).argmax()] = 1
        return shape

    def likeliest(self) -> Array:
        """The (variables,) states of the largest value."""
        floats = float(self._floats @ self._states(self._shape))
        require_memory(BYTES_PER_FLOAT * floats, "listing the joint states")
        # Every table is then a distribution, so what underflows is nothing beside the largest probability.
        circuit = locally_normalized(self.circuit)
        logs = unit_values(circuit.graph, circuit.leaves.integrals).log
        weights = shares(circuit.graph, logs[:, None])[self._first_whole, 0]
        best = np.zeros_like(self._shape)
        highest = 0.0
        for corner in itertools.product(*map(range, self._sizes // self._shape)):
            tables = _Tables(
                circuit.graph.layers, self.circuit.scopes.ids, self._needed, np.where(self._has, self._shape, 1)
            )
            tables.fill(circuit.leaves.batch(CategoricalLeaves), np.array(corner))
            block = np.tensordot(weights, tables.of(self._first_whole), 1)
            if block.max() > highest:
                highest = block.max()
                best = np.add(corner, np.unravel_index(block.argmax(), block.shape))
        return best


class _Tables(Semiring[list[Array]]):
    """Values are a (units, states, states, …) array for each scope, with an axis of length 1 for any other variable."""

    def __init__(self, layers: tuple[Layer, ...], ids: Array, needed: Array, shapes: Array) -> None:
        """The scopes' `ids` and the flags are (units,). `shapes` is (scopes, variables)."""
        self.layers = layers
        self.ids = ids
        self.needed = needed
        self.rank = np.zeros(len(ids), np.int64)  # each unit's place in its scope's array
        self.values = [np.zeros(0)] * len(shapes)
        for units in _alike(np.flatnonzero(needed), ids[needed]):
            self.rank[units] = np.arange(len(units))
            self.values[ids[units[0]]] = np.empty((len(units), *shapes[ids[units[0]]]))

    def fill(self, leaves: CategoricalLeaves, corner: Array) -> None:
        """For the block that starts at these (variables,) states."""
        for units in _alike(np.arange(len(leaves)), leaves.variable):
            states = corner[leaves.variable[units[0]]] + np.arange(self.values[self.ids[units[0]]][0].size)
            self._put(units, np.exp(leaves.entries.log[leaves.offsets[units, None] + states]))
        upward(self.layers, self, self.values)

    def of(self, units: Array) -> Array:
        """The tables of some units of one scope, which may have any shape and must be at least one."""
        return self.values[self.ids[units.flat[0]]][self.rank[units]]

    def _put(self, units: Array, tables: Array) -> None:
        """`tables` has those of the (units,), in any shape."""
        own = self.values[self.ids[units[0]]]
        own[self.rank[units]] = tables.reshape(len(units), *own.shape[1:])

    def _batches(self, layer: SumLayer | ProductLayer) -> Iterator[tuple[Array, Array]]:
        """Needed (units,) with their (units, inputs) edges, whose inputs have one scope in each column."""
        _, kinds = ragged.classes(self.ids[layer.inputs], layer.offsets)
        needed = np.flatnonzero(self.needed[layer.units])
        for own in _alike(needed, kinds[needed]):
            _, edges = ragged.select(layer.offsets, own)
            yield layer.units.start + own, edges.reshape(len(own), -1)

    def sums(self, layer: SumLayer, values: list[Array]) -> None:
        for units, edges in self._batches(layer):
            terms = (
                self.of(layer.inputs[edges]).reshape(*edges.shape, -1) if edges.size else np.zeros((len(units), 0, 1))
            )
            self._put(units, np.exp(layer.weights.log[edges])[:, None] @ terms)

    def products(self, layer: ProductLayer, values: list[Array]) -> None:
        for units, edges in self._batches(layer):
            factors = (self.of(inputs) for inputs in layer.inputs[edges].T)
            self._put(units, np.asarray(math.prod(factors)) if edges.size else np.ones(len(units)))

    def dense(self, layer: DenseLayer, values: list[Array]) -> None:
        groups = layer.groups
        _, kinds = ragged.distinct_rows(self.ids[np.c_[groups.left[:, 0], groups.right[:, 0]]])
        needed = np.flatnonzero(layer.own(self.needed)[:, 0])
        for own in _alike(needed, kinds[needed]):
            some = groups.take(own)
            left = self.of(some.left)
            right = self.of(some.right)
            is_all_pairs = some.factors[0].ndim == 4
            products = left[:, :, None] * right[:, None] if is_all_pairs else left * right
            sums = contract(some.matrices, products.reshape(len(some), some.products, -1))
            units = layer.units.start + own[:, None] * groups.width + np.arange(groups.width)
            self._put(units.ravel(), sums)


def _alike(items: Array, keys: Array) -> Iterator[Array]:
    """The (items,) in batches with one key each."""
    order = np.argsort(keys, kind="stable")
    return (items[order[start:stop]] for start, stop in ragged.runs(keys[order]))
