"""Networks, evidence and vtrees from and to their files."""

from pcli.circuit.circuit import Circuit
from pcli.inference.vtrees import named_vtree
from pcli.io.variables import from_stored
from pcli.networks.deferred import declared
from pcli.networks.network import Factor, Network
from pcli.networks.rules import network_of_clauses
from pcli.runtime.errors import NotTractable
from pcli_formats.foreign import vtree
from pcli_formats.networks.record import NetworkRecord


def from_network(record: NetworkRecord, source: str) -> Circuit:
    """It is compiled only when a job says how."""
    variables = tuple(map(from_stored, record.variables))
    network = Network(variables, tuple(Factor(*table) for table in record.tables))
    return declared(network * network_of_clauses(record.clauses, variables) if record.clauses else network, source)


def vtree_file(circuit: Circuit) -> bytes:
    if not circuit.variables:
        raise NotTractable(f"{circuit.source} has no variables, and so no vtree.")
    names, joins = named_vtree(circuit, "the .vtree format")
    return vtree.write(vtree.VtreeRecord(list(names), joins))
