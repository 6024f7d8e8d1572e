"""Writes gates out as factors: small adders that follow the vtree, so that only a partial count crosses a branch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import NamedVtree, Vtree
from pcli.networks.network import Factor, Gate, Network
from pcli.runtime.resources import require_edges


def without_gates(network: Network, vtree: NamedVtree | None = None) -> Network:
    """Without a vtree, a gate's inputs are added in the order in which they were written."""
    if not network.gates:
        return network
    adders = _Adders(network.hidden)
    for gate in network.gates:
        adders.add(gate, _grouping(gate.anchors, vtree or NamedVtree((), [])))
    return replace(network, factors=network.factors + tuple(adders.factors), gates=())


def logs_of(flags: Array) -> Array:
    """0 where a flag is set and −∞ elsewhere, in the same shape."""
    return np.where(flags, 0.0, -np.inf)


def outcome(scope: Sequence[int], holds: Array, output: int | None) -> Factor:
    """The factor that ties `output` to a table of truth values over the scope, or else makes them true."""
    if output is None:
        return Factor(tuple(scope), logs_of(holds))
    return Factor((*scope, output), logs_of(np.stack([~holds, holds], axis=-1)))


def _grouping(anchors: Sequence[str], vtree: NamedVtree) -> Vtree:
    """A binary tree over the inputs. Those that the vtree does not place are added last, in turn."""
    joins: Vtree = []

    def joined(a: int | None, b: int | None) -> int | None:
        if a is None or b is None:
            return b if a is None else a
        joins.append((a, b))
        return len(anchors) + len(joins) - 1

    at_leaves: dict[str, int | None] = dict.fromkeys(vtree.names)
    for number, name in enumerate(anchors):
        if name in at_leaves:
            at_leaves[name] = joined(at_leaves[name], number)
    nodes = list(at_leaves.values())
    for left, right in vtree.joins:
        nodes.append(joined(nodes[left], nodes[right]))
    total = nodes[-1] if nodes else None
    for number, name in enumerate(anchors):
        if name not in at_leaves:
            total = joined(total, number)
    return joins


def _last_change(holds: Array) -> int:
    """The count from which (counts,) truth values stay as they are, and so from which counting can stop."""
    return int(np.flatnonzero(holds != holds[-1]).max(initial=-1)) + 1


class _Adders:
    def __init__(self, hidden: int) -> None:
        self.hidden = hidden
        self.cells = 0
        self.factors: list[Factor] = []

    def add(self, gate: Gate, grouping: Vtree) -> None:
        """The gate has two inputs or more."""
        holds = gate.holds
        of_input = np.array([0, 1])
        if _last_change(holds[::-1]) < _last_change(holds):  # then it is cheaper to count those that are false
            holds = holds[::-1]
            of_input = of_input[::-1]
        most = _last_change(holds)
        axes = list(gate.inputs)
        counts = [of_input] * len(axes)  # for each axis, the count that each of its values stands for
        for step, (left, right) in enumerate(grouping, 1):
            totals = np.minimum(np.add.outer(counts[left], counts[right]), most)
            scope = (axes[left], axes[right])
            if step == len(grouping):
                self.factors.append(outcome(scope, holds[totals], gate.output))
                break
            self.hidden += 1
            axes.append(-self.hidden)
            counts.append(np.arange(totals.max() + 1))
            self.cells += totals.size * len(counts[-1])
            require_edges(self.cells, "counting")
            self.factors.append(Factor((*scope, axes[-1]), logs_of(totals[..., None] == counts[-1])))
