"""Properties that depend only on scopes: decomposability, and compatibility in its forms."""

from itertools import product

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import YES, Circuit, Verdict, aligned
from pcli.circuit.graph import DENSE, LEAF, SUM
from pcli.circuit.scopes import crosses, find_crossing, members

EVERYTHING = -1  # the scope with every bit set


def smooth(circuit: Circuit) -> Verdict:
    return Verdict(circuit.scopes.smooth)


def decomposable(circuit: Circuit) -> Verdict:
    unit = circuit.scopes.overlap
    if unit is None:
        return YES
    inputs = circuit.graph.inputs_of(unit)
    if circuit.graph.kinds[unit] == DENSE:
        group = circuit.graph.group_of(unit)
        inputs = np.array([group.left[0, 0], group.right[0, 0]])
    variables = np.concatenate([members(circuit.scopes.of(below)) for below in inputs])
    shared = circuit.variables[np.bincount(variables).argmax()].name
    return Verdict(False, f"two inputs of product {circuit.label(unit)} both depend on {shared}")


def mixtures(circuit: Circuit, within: int = EVERYTHING) -> dict[int, int]:
    """The scopes that no regrouping of products can split, each with a sum or a joint leaf that has it."""
    graph = circuit.graph
    scopes = circuit.scopes
    mixing = np.flatnonzero((graph.kinds == DENSE) | ((graph.kinds == SUM) & (graph.fan_in() > 1)))
    example = np.full(len(scopes.table.sets), -1)
    example[scopes.ids[mixing]] = mixing
    joint = _joint_leaves(circuit)
    example[scopes.ids[joint]] = joint
    return {scope & within: unit for scope, unit in zip(scopes.table.sets, example.tolist()) if unit >= 0}


def _joint_leaves(circuit: Circuit) -> Array:
    """The (leaves,) that are on several variables."""
    scopes = circuit.leaves.scopes()
    return np.flatnonzero((scopes != scopes[:, :1]).any(axis=1))


def _binding(circuit: Circuit, unit: int, of: str = "") -> str:
    """How a message says that a unit binds the variables which follow."""
    if circuit.graph.kinds[unit] == LEAF:
        return f"leaf {circuit.label(unit)}{of} joins"
    return f"sum {circuit.label(unit)}{of} mixes over"


def structured_decomposable(circuit: Circuit) -> Verdict:
    """Compatible with itself: the scopes of its sums and leaves are nodes of one vtree."""
    verdict = decomposable(circuit)
    if not verdict:
        return verdict
    sums = mixtures(circuit)
    crossing = find_crossing(sums)
    if crossing is None:
        return YES
    a, b = (f"{_binding(circuit, sums[scope])} {circuit.show_scope(scope)}" for scope in crossing)
    return Verdict(False, f"{a} and {b}, and no vtree has both")


def omni_compatible(circuit: Circuit) -> Verdict:
    """A mixture of fully factorised products, which matches any vtree."""
    verdict = decomposable(circuit)
    if not verdict:
        return verdict
    if len(joint := _joint_leaves(circuit)):
        return Verdict(False, f"{_binding(circuit, joint[0])} {circuit.show_scope(circuit.scopes.of(joint[0]))}")
    for scope, unit in mixtures(circuit).items():
        if 1 < scope.bit_count() < circuit.scopes.of(circuit.root).bit_count():
            return Verdict(False, f"sum {circuit.label(unit)} mixes over only {circuit.show_scope(scope)}")
    return YES


def compatible(p: Circuit, q: Circuit) -> Verdict:
    """Whether the products of two circuits can be regrouped to split the shared variables alike."""
    for circuit in (p, q):
        verdict = decomposable(circuit)
        if not verdict:
            return Verdict(False, f"{circuit.source} is not decomposable: {verdict.witness}")
    p, q = aligned(p, q)
    shared = p.scopes.of(p.root) & q.scopes.of(q.root)
    ours = mixtures(p, shared)
    theirs = mixtures(q, shared)
    if find_crossing([*ours, *theirs]) is None:
        return YES
    # The crossing may lie within one circuit, which does not matter if the other matches any vtree.
    splitting = [scope for scope in theirs if scope.bit_count() > 1 and scope != shared]
    for a, b in product(ours, splitting):
        if crosses(a, b):
            first = f"{_binding(p, ours[a], f' of {p.source}')} {p.show_scope(a)}"
            second = f"{_binding(q, theirs[b], f' of {q.source}')} {q.show_scope(b)}"
            return Verdict(False, f"{first} and {second}, and no vtree has both")
    return YES
