"""A structured-decomposable circuit in normal form: at each node of its vtree, sums of products of two units."""

from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import LEAF, PRODUCT, Graph
from pcli.circuit.rewrite import lowered
from pcli.circuit.scopes import Scopes
from pcli.circuit.vtree import Vtree
from pcli.inference.logs import unit_values
from pcli.inference.pairs import pair
from pcli.inference.semirings import Alive
from pcli.inference.vtrees import skeleton
from pcli.leaves.leaves import Leaves
from pcli.runtime.resources import require_edges


class Terms(NamedTuple):
    """Of the units at one node, which are numbered from 0. None is zero."""

    unit: Array  # (terms,): whose term each is, in ascending order
    inputs: Array  # (terms, 2): units of the node's two children. At a variable, (terms, 1): a leaf
    weights: Signed  # (terms,)


def normal_form(circuit: Circuit, vtree: Vtree, what: str) -> tuple[list[Terms], Leaves]:
    """The terms at each node, and the leaves. The root has one unit, or no terms if the circuit is zero."""
    pairing = pair(skeleton(circuit.variables, vtree), lowered(circuit), what)  # this makes every product binary
    leaves = pairing.leaves(1, 1)
    opener = _Opener(pairing.graph(1, 1), leaves, what)
    count = len(circuit.variables)
    scopes = [1 << variable for variable in range(count)]
    for left, right in vtree:
        scopes.append(scopes[left] | scopes[right])

    units = {len(scopes) - 1: np.array([pairing.root])}
    found = []
    for node in reversed(range(len(scopes))):
        owner, ends, weights = opener.opened(units.pop(node))
        inputs = ends[:, None]
        if node >= count:
            children = vtree[node - count]
            inputs = opener.sides(ends, scopes[children[0]])
            for side, child in enumerate(children):
                units[child], inputs[:, side] = np.unique(inputs[:, side], return_inverse=True)
        found.append(Terms(owner, inputs, weights))
    return found[::-1], leaves


class _Opener:
    """Goes down through sums and constants, to leaves and to products of two units."""

    def __init__(self, graph: Graph, leaves: Leaves, what: str) -> None:
        self.graph = graph
        self.what = what
        self.scopes = Scopes(graph, leaves.scopes())
        owners = graph.owners()
        constant = self.scopes.ids[graph.inputs] == 0
        values = unit_values(graph, Signed.ones(len(leaves)))[graph.inputs[constant]]
        self.constants = Signed.ones(len(graph))  # (units,): the product of a product's constant inputs
        np.add.at(self.constants.log, owners[constant], values.log)
        np.logical_xor.at(self.constants.negative, owners[constant], values.negative)

        self.alive = Alive().of(graph, leaves.nonzero) & self.constants.nonzero
        self.offsets = ragged.offsets_of(np.bincount(owners[~constant], minlength=len(graph)))
        self.inputs = graph.inputs[~constant]
        self.weights = graph.weights[~constant]
        self.is_end = (graph.kinds == LEAF) | ((graph.kinds == PRODUCT) & (ragged.lengths(self.offsets) == 2))

    def opened(self, units: Array) -> tuple[Array, Array, Signed]:
        """The (terms,) of some (units,): the place of its unit among those, where it ends, and its weight."""
        owner = np.flatnonzero(self.alive[units])
        ends = units[owner]
        weights = self.constants[ends]
        while not (done := self.is_end[ends]).all():
            require_edges(ragged.lengths(self.offsets)[ends].sum(dtype=float), self.what)
            counts, edges = ragged.select(self.offsets, ends[~done])
            below = self.inputs[edges]
            further = weights[~done][ragged.owners(counts)] * self.weights[edges] * self.constants[below]
            live = self.alive[below] & further.nonzero
            owner = np.append(owner[done], owner[~done].repeat(counts)[live])
            ends = np.append(ends[done], below[live])
            owner, ends, weights = _merged(owner, ends, Signed.join([weights[done], further[live]]))
        return owner, ends, weights

    def sides(self, products: Array, left_scope: int) -> Array:
        """The (products, 2) inputs, with first the one that has this scope."""
        inputs = self.inputs[self.offsets[products, None] + np.arange(2)]
        in_order = self.scopes.ids[inputs[:, :1]] == self.scopes.table.number(left_scope)
        return np.where(in_order, inputs, inputs[:, ::-1])


def _merged(owner: Array, ends: Array, weights: Signed) -> tuple[Array, Array, Signed]:
    """(terms,) sorted by their owners. Those that differ only in size are added, so nothing cancels."""
    order = np.lexsort((weights.negative, ends, owner))
    keys = np.c_[owner, ends, weights.negative][order]
    starts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
    return keys[starts, 0], keys[starts, 1], weights[order].sum_rows(np.append(starts, len(order)))
