"""Which signs a unit's terms can have, and which of them have an infinite integral."""

from functools import cache

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.circuit.graph import Graph
from pcli.inference.semirings import Elementwise
from pcli.leaves.leaves import Leaves

# A unit's flags have a bit for each kind of term that it has. An infinite term also sets the bit of its sign.
POSITIVE = 0b0001  # a term above zero
NEGATIVE = 0b0010  # a term below zero
PLUS_INFINITY = 0b0100  # a term whose integral is +∞
MINUS_INFINITY = 0b1000  # a term whose integral is −∞
EITHER = POSITIVE | NEGATIVE
UNDEFINED = PLUS_INFINITY | MINUS_INFINITY


def flags_of(values: Signed) -> Array:
    """The flags of numbers, in the same shape."""
    sign = np.where(values.negative, NEGATIVE, POSITIVE) * values.nonzero
    infinity = np.where(values.negative, MINUS_INFINITY, PLUS_INFINITY) * (values.log == np.inf)
    return np.where(np.isnan(values.log), EITHER | UNDEFINED, sign | infinity).astype(np.uint8)


def flags_of_leaves(leaves: Leaves) -> Array:
    """The (leaves,) flags of the signs that each can take."""
    positive, negative = leaves.signs
    return (positive * POSITIVE | negative * NEGATIVE).astype(np.uint8)


class Signs(Elementwise):
    """A sum has all its inputs' kinds of term, and a product those that one term from each input can give."""

    plus = np.bitwise_or
    zero = 0

    def weights(self, weights: Signed) -> Array:
        return flags_of(weights)

    def times(self, a: Array, b: Array) -> Array:
        return _products_of_two()[a, b]

    def multiply_up(self, factors: Array, offsets: Array) -> Array:
        counts = ragged.lengths(offsets)
        mixed = (factors & EITHER) == EITHER
        minus = (factors & EITHER) == NEGATIVE
        mixed_count = ragged.reduce(np.add, mixed.astype(np.int64), offsets, 0)
        odd = ragged.reduce(np.logical_xor, minus, offsets, False)
        signs = np.select([mixed_count > 0, odd], [EITHER, NEGATIVE], POSITIVE)

        # An input's infinity takes the signs of the other inputs.
        infinities = factors & UNDEFINED
        others_are_negative = ragged.repeat(odd, counts) ^ minus
        others_are_mixed = ragged.repeat(mixed_count, counts) > mixed
        infinities = np.where(others_are_negative, (infinities << 1 | infinities >> 1) & UNDEFINED, infinities)
        infinities[(infinities > 0) & others_are_mixed] = UNDEFINED

        nonzero = ragged.reduce(np.logical_and, factors > 0, offsets, True)
        return (signs | ragged.reduce(np.bitwise_or, infinities, offsets, 0)) * nonzero


@cache
def _products_of_two() -> Array:
    """The (16, 16) flags of a product, by those of its two inputs."""
    size = (EITHER | UNDEFINED) + 1
    pairs = np.indices((size, size), np.uint8).reshape(2, -1).T.ravel()
    products = Signs().multiply_up(pairs, np.arange(0, len(pairs) + 1, 2))
    return products.reshape(size, size).astype(np.uint8)


def non_negative(circuit: Circuit) -> Verdict:
    """Whether every term is non-negative. Terms of both signs may still add up to a square, but nothing shows it."""
    leaves = circuit.leaves
    if not circuit.graph.signed and not leaves.signed:
        return YES
    flags = Signs().of(circuit.graph, flags_of_leaves(leaves))[circuit.root]
    if not flags & NEGATIVE:
        return YES
    may_cancel = flags & POSITIVE and not circuit.known.get("deterministic")
    holds = None if may_cancel else False
    if not leaves.signed:
        return Verdict(holds, f"sum {circuit.label(_first_negative_sum(circuit.graph))} has a negative weight")
    _, negative = leaves.signs
    leaf = int(negative.argmax())
    name = circuit.variables[leaves.variable[leaf]].name
    return Verdict(holds, f"leaf {circuit.label(leaf)} on {name} can be negative")


def _first_negative_sum(graph: Graph) -> int:
    sums = graph.owners()[graph.weights.negative & graph.weights.nonzero][:1].tolist()
    for start, groups in graph.dense.items():
        if groups.signed:
            negative = np.zeros((len(groups), 1), bool)
            for matrix in groups.matrices:
                negative = (negative[:, :, None] | np.any(matrix < 0, axis=2)[:, None]).reshape(len(groups), -1)
            sums.append(start + int(negative.argmax()))
    return min(sums)
