"""Hidden Chow-Liu trees, the default: each node of the vtree has a hidden variable, on which both children depend."""

import math

from pcli.circuit.circuit import Circuit
from pcli.learning.data.dependence import information_of
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.hidden import HiddenStateLearner
from pcli.learning.learners.replica import Replica
from pcli.learning.learners.vtrees import chow_liu_vtree
from pcli.learning.settings import Settings

STATES_PER_ROOT_ROW = 0.7  # a node has states² weights, so this leaves about two rows for each
MAX_STATES = 128  # a row's time grows with their square
MAX_STATES_WITH_REALS = 64  # fewer, as such a table gets replicas too
MAX_WEIGHTS = 1_000_000  # of one tree; bounds the time that a row takes
MAX_LEAVES = 12_000  # of all trees; likewise
ROWS_PER_LEAF = 14  # on a real column: narrower leaves follow the rows better, and overfit sooner
ROWS_PER_LEAF_AND_COLUMN = 3  # in a wide table a state must be placed in many columns at once


class HiddenTree(HiddenStateLearner):
    name = "--structure hclt"
    weight_axes = 2

    @staticmethod
    def is_asked_for(settings: Settings) -> bool:
        return settings.structure in (None, "hclt")

    def start(self, table: Table) -> Circuit:
        vtree = self.vtree or chow_liu_vtree(information_of(table))
        units = self.settings.units or _default_units(table)
        replicas = self.settings.replicas or (1 if self.settings.units else _default_replicas(table, units))
        self.tell(f"structure: a hidden Chow-Liu tree with --units {units} --replicas {replicas}, all on one vtree")
        return self.mixture(table, [vtree] * replicas, units, generator(table.seed, Purpose.STRUCTURE))

    def grow(self, replica: Replica) -> int:
        count = len(replica.variables)
        features = replica.features
        # For each node, the rows' states of its own hidden variable and of its parent's.
        states = {replica.root: replica.clusters(features[replica.root])}
        above = {replica.root: replica.no_state}
        for node, (left, right) in reversed(replica.nodes):
            for child, sibling in ((left, right), (right, left)):
                above[child] = states[node]
                if child >= count:
                    # A hidden state carries what its variables say about the others, so it sees its sibling's too.
                    states[child] = replica.clusters(features[child], features[sibling])
        units = [replica.leaves(variable, above[variable]) for variable in range(count)]
        for node, (left, right) in replica.nodes:
            weights = replica.conditional(above[node], states[node], (replica.width(node), replica.units))
            units.append(replica.group(units[left], units[right], weights))
        return int(units[replica.root][0])


def _default_units(table: Table) -> int:
    """The states of each hidden variable: as many as the rows can fit, and the time allows."""
    supported = STATES_PER_ROOT_ROW * math.sqrt(table.rows)
    affordable = math.sqrt(MAX_WEIGHTS / len(table.variables))
    most = MAX_STATES_WITH_REALS if any(variable.is_real for variable in table.variables) else MAX_STATES
    return int(max(2, min(supported, affordable, most)))


def _default_replicas(table: Table, units: int) -> int:
    """Real columns need many narrow leaves. Replicas supply them at a linear cost, and states at a quadratic one."""
    count = len(table.variables)
    reals = sum(variable.is_real for variable in table.variables)
    wanted = table.rows * reals / count / max(ROWS_PER_LEAF, ROWS_PER_LEAF_AND_COLUMN * count)
    leaves_per_column = min(wanted, MAX_LEAVES / count)
    return max(1, round(leaves_per_column / units))
