"""The vtree that a structured-decomposable circuit follows."""

from pcli.circuit.circuit import Circuit
from pcli.circuit.scopes import find_crossing
from pcli.circuit.vtree import Vtree, join_nodes
from pcli.inference import structure
from pcli.inference.requirements import ONE_VTREE, require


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


def _binding_scopes(circuit: Circuit) -> list[int]:
    """The scopes that must be nodes, as bit sets, from the smallest up."""
    scopes = [scope for scope in circuit.scopes.table.sets if scope]
    if find_crossing(scopes):  # its products nest in several ways, so only its sums and leaves bind
        scopes = [*structure.mixtures(circuit), circuit.scopes.of(circuit.root)]
    return sorted(set(scopes) - {0}, key=lambda scope: (scope.bit_count(), scope))
