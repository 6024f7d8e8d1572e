"""Einsum networks on random vtrees: each node has sums over all pairs of its children's units."""

from pcli.circuit.circuit import Circuit
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.hidden import HiddenStateLearner
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.vtrees import random_vtree
from pcli.learning.settings import Settings

DEFAULT_UNITS = 10  # a row's time grows with their cube
DEFAULT_REPLICAS = 10  # several random vtrees make up for none of them following the table


class EinsumNetwork(HiddenStateLearner):
    name = "--structure einsum"
    weight_axes = 3

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure == "einsum"

    def start(self, table: Table) -> Circuit:
        units = self.settings.units or DEFAULT_UNITS
        replicas = self.settings.replicas or (DEFAULT_REPLICAS if self.vtree is None else 1)
        self.tell(f"structure: an einsum network with --units {units} --replicas {replicas}")
        rng = generator(table.seed, Purpose.STRUCTURE)
        vtrees = [self.vtree or random_vtree(len(table.variables), rng) for _ in range(replicas)]
        return self.mixture(table, vtrees, units, _grow, rng).circuit


def _grow(replica: Replica) -> int:
    size = replica.units
    states = [replica.clusters(features) for features in replica.features[: replica.root]]
    states.append(replica.no_state)
    units = [replica.leaves(variable, states[variable]) for variable in range(len(replica.variables))]
    for node, (left, right) in replica.nodes:
        pairs = states[left] * size + states[right]
        weights = replica.conditional(states[node], pairs, (replica.width(node), size, size))
        units.append(replica.group(units[left], units[right], weights))
    return int(units[replica.root][0])
