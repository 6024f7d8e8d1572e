"""A circuit that stays a network until its units are asked for, so that each job can compile it as it needs."""

from __future__ import annotations

from functools import cached_property

from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.networks import planning
from pcli.networks.network import Network
from pcli.networks.units import circuit_of, properties


class _Deferred(Circuit):
    """`dataclasses.replace` reads every field, so a changed copy has its units and has forgotten the network."""

    @cached_property
    def _compiled(self) -> Circuit:
        network = self.prepared["network"]
        return compiled(planning.by_itself(network, f"compiling {self.source}"), self.source)

    @cached_property
    def graph(self) -> Graph:
        return self._compiled.graph

    @cached_property
    def leaves(self) -> Leaves:
        return self._compiled.leaves

    def over(self, variables: Variables) -> Circuit:
        network = network_in(self)
        if network is None or {variable.name for variable in variables} != set(self.names):
            return super().over(variables)
        return self if variables == self.variables else deferred(network.over(variables), self.source)

    def describe_size(self) -> str:
        if "graph" in vars(self):
            return super().describe_size()
        return f"a network of {len(self.prepared['network'].factors):,} factors, not yet compiled"


def deferred(network: Network, source: str) -> Circuit:
    circuit = object.__new__(_Deferred)  # `__init__` would want the units
    fields = {"variables": network.variables, "known": properties(network), "source": source, "provenance": {}}
    vars(circuit).update(fields, prepared={"network": network})
    return circuit


def declared(network: Network, source: str) -> Circuit:
    """`deferred`, for a network as its file declares it. What is derived from it is not."""
    circuit = deferred(network, source)
    circuit.prepared["declared"] = True
    return circuit


def is_declared(circuit: Circuit) -> bool:
    return "declared" in circuit.prepared


def network_in(circuit: Circuit) -> Network | None:
    """The network that a circuit stands for, if it may still be compiled in any way."""
    return circuit.prepared.get("network")


def tables_in(circuit: Circuit) -> Network | None:
    """`network_in`, if its tables are all there is to it."""
    network = network_in(circuit)
    return None if network is None or network.carried or network.signs else network


def compiled(plan: planning.Plan, source: str, what: str | None = None) -> Circuit:
    planning.require_circuits([plan], what or f"compiling {source}")
    return circuit_of(plan, source)
