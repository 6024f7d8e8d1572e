"""The vtree that a structured-decomposable circuit follows."""

import numpy as np

from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.scopes import find_crossing
from pcli.circuit.vtree import NamedVtree, Vtree, join_nodes
from pcli.inference import structure
from pcli.inference.requirements import ONE_VTREE, require
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables


def vtree_of(circuit: Circuit, purpose: str) -> Vtree:
    """A vtree with a node for each of the circuit's scopes. `purpose` is for the refusal."""
    require(circuit, ONE_VTREE, purpose)
    count = len(circuit.variables)
    vtree: Vtree = []
    tops = {1 << variable: variable for variable in range(count)}  # the scope and root of each subtree so far
    for scope in _binding_scopes(circuit):
        parts = [part for part in sorted(tops) if part & scope]
        nodes = [tops.pop(part) for part in parts]
        tops[scope] = join_nodes(nodes, vtree, count)
    return vtree


def named_vtree(circuit: Circuit, purpose: str) -> NamedVtree:
    return NamedVtree(tuple(circuit.names), vtree_of(circuit, purpose))


def follows(circuit: Circuit, vtree: NamedVtree) -> bool:
    """Whether its products can be regrouped to split the variables that it shares with a vtree as that does."""
    bits = {name: 1 << at for at, name in enumerate(circuit.names)}
    scopes = [bits.get(name, 0) for name in vtree.names]
    for left, right in vtree.joins:
        scopes.append(scopes[left] | scopes[right])
    shared = scopes[-1] if scopes else 0
    return find_crossing([*scopes, *structure.mixtures(circuit, shared)]) is None


def skeleton(variables: Variables, vtree: Vtree) -> Circuit:
    """The constant 1 on the vtree. Multiplying by it regroups every product into the vtree's two sides."""
    builder = Builder(variables)
    builder.leaves(Leaves.ones(variables))
    builder.products(np.array(vtree, np.int64).reshape(-1, 2))
    return builder.finish(builder.size - 1)


def _binding_scopes(circuit: Circuit) -> list[int]:
    """The scopes that must be nodes, as bit sets, from the smallest up."""
    scopes = [scope for scope in circuit.scopes.table.sets if scope]
    if find_crossing(scopes):  # its products nest in several ways, so only its sums and leaves bind
        scopes = [*structure.mixtures(circuit), circuit.scopes.of(circuit.root)]
    return sorted(set(scopes) - {0}, key=lambda scope: (scope.bit_count(), scope))
