"""Makes two products, or a dense group and a product, split their shared variables alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.circuit.dense import Dense
from pcli.circuit.graph import DENSE, PRODUCT
from pcli.inference.walk.operand import Operand

NO_MATCH = -1  # in place of a unit


def regroup(p: Operand, q: Operand, u: Array, v: Array) -> tuple[Array, Array]:
    """Products equal to the (pairs,) of units u and v that match input by input, or `NO_MATCH`.

    One side keeps its product where it can, since that keeps the sharing in its circuit.
    """
    u = u.copy()
    v = v.copy()
    unsettled = np.ones(len(u), bool)
    for keeper, other, kept, changed in ((p, q, u, v), (q, p, v, u)):
        pairs = np.flatnonzero(unsettled & (keeper.kind[kept] == PRODUCT))
        splits = _split_like(keeper, kept[pairs], other, changed[pairs])
        settled = pairs[splits != NO_MATCH]
        changed[settled] = splits[splits != NO_MATCH]
        unsettled[settled] = False
    for pair in np.flatnonzero(unsettled):
        blocks = _blocks([*map(p.scope_of, p.factors(u[pair])), *map(q.scope_of, q.factors(v[pair]))])
        u[pair] = p.split(u[pair], blocks) if len(blocks) != 1 else NO_MATCH
        v[pair] = q.split(v[pair], blocks) if len(blocks) != 1 else NO_MATCH
    return u, v


def _split_like(keeper: Operand, products: Array, other: Operand, units: Array) -> Array:
    """Each of the other side's (pairs,) units, split as its partner among the keeper's products is."""
    counts, inputs = keeper.bound_inputs(products)
    scopes = keeper.scope[inputs]
    offsets = ragged.offsets_of(counts)
    examples, way = ragged.classes(scopes, offsets)  # many products split their variables in the same way
    parts = [tuple(keeper.scopes.sets[scope] for scope in scopes[offsets[i] : offsets[i + 1]]) for i in examples]
    cases, case_of_pair = ragged.distinct_rows(np.c_[way, units])
    splits = (other.split(int(units[case]), parts[way[case]]) for case in cases)
    return np.array([NO_MATCH if unit is None else unit for unit in splits], np.int64)[case_of_pair]


def _blocks(scopes: Sequence[int]) -> tuple[int, ...]:
    """The finest partition that cuts none of the scopes."""
    blocks: list[int] = []
    for scope in scopes:
        touched = [block for block in blocks if block & scope]
        blocks = [block for block in blocks if not block & scope]
        blocks.append(scope | sum(touched))
    return tuple(sorted(blocks))


def group_starts(side: Operand, units: Array, other: Operand, partners: Array) -> Array:
    """The first unit of the dense group of each of the (pairs,) units. Any other unit is a group of one.

    So is a dense sum whose partner's group has a free side while its own has none: it goes into that group whole.
    """
    place, one_sided = side.dense_places
    _, other_one_sided = other.dense_places
    own = np.minimum(units, side.one)  # no appended unit is dense
    stays_whole = other_one_sided[np.minimum(partners, other.one)] & ~one_sided[own]
    return np.where(stays_whole, units, units - place[own])


class _Group(NamedTuple):
    dense: Dense
    scopes: tuple[int, int]  # of its left and its right inputs


def _group_at(side: Operand, unit: int) -> _Group | None:
    if side.kind[unit] != DENSE:
        return None
    dense = side.circuit.graph.group_of(unit)
    return _Group(dense, (side.scope_of(dense.left[0, 0]), side.scope_of(dense.right[0, 0])))


def facing(p: Operand, q: Operand, u: int, v: int) -> tuple[Dense, Dense] | None:
    """Two units as dense groups whose left sides share their variables, and so their right sides too."""
    a = _group_at(p, u)
    b = _group_at(q, v)
    if a and b and sorted(a.scopes) == sorted(b.scopes):
        return a.dense, b.dense if a.scopes == b.scopes else b.dense.mirrored()
    if b and not (a and all(b.scopes)):
        halves = _as_group(p, u, b.scopes)
        return None if halves is None else (halves, b.dense)
    assert a is not None
    halves = _as_group(q, v, a.scopes)
    return None if halves is None else (a.dense, halves)


def _as_group(side: Operand, unit: int, scopes: tuple[int, int]) -> Dense | None:
    """A unit as a group of one product and no weights, whose two inputs have these scopes."""
    halves = side.halves(unit, *scopes)
    if halves is None:
        return None
    left, right = halves
    return Dense(np.array([[left]]), np.array([[right]]), ())
