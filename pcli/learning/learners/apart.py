"""Trains the replicas of a mixture apart, each on its own cluster of the rows.

Trained together, every replica reads every row, although one or two explain it. A longer table gets more replicas, so
that time grows with the square of the rows. Apart, a row costs the same however many there are.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.schedules import MIN_BATCH
from pcli.learning.learners.sizes import Mixture
from pcli.learning.training.engine import tally_in_blocks, update
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Step

# EM's rate in each epoch. Steps without memory keep the states from learning single rows, and the last ones average.
RATES = (1, 1, 1, 1, 1, 1, 1 / 2, 1 / 4, 1 / 8)
BATCHES = 8  # in an epoch, so that the last rate remembers about one


def trained_apart(start: Circuit, rows: Array, cluster: Array, table: Table) -> Circuit:
    """A mixture after EM on (rows, variables) cells. Each row trains the replica of its number in (rows,) `cluster`."""
    graph = start.graph
    roots = graph.inputs_of(start.root)
    replicas = []
    for number, root in enumerate(roots):
        builder = Builder(start.variables)
        replica = builder.finish(builder.graph(graph, start.leaves)[root])
        rng = generator(table.seed, Purpose.APART, number)
        replicas.append(_trained(replica, rows[cluster == number], table, rng))
    return Mixture(replicas, graph.weights[-len(roots) :].values().tolist()).circuit()


def _trained(replica: Circuit, rows: Array, table: Table, rng: np.random.Generator) -> Circuit:
    """After stepwise EM on (rows, variables) cells. The rates are fixed, as a cluster has too few rows to validate on."""
    batches = min(BATCHES, len(rows) // MIN_BATCH)
    if not batches:
        return replica
    network = Network(replica, table.standardization)
    network.begin(len(rows))
    for epoch, rate in enumerate(RATES):
        for number, batch in enumerate(np.array_split(rng.permutation(rows), batches), epoch * batches + 1):
            step = Step(number, weight=len(rows) / len(batch), em_rate=rate, learning_rate=0.0)
            update(network, tally_in_blocks(network, Network.tally, batch), step)
    return network.circuit()
