"""Trains the replicas of a mixture apart, each on its own cluster of the rows.

Trained together, every replica reads every row, although one or two explain it. A longer table gets more replicas, so
that time grows with the square of the rows. Apart, a row costs the same however many there are.
"""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.learners.hidden import Start
from pcli.learning.learners.schedules import MIN_BATCH, schedule_for
from pcli.learning.learners.sizes import Mixture
from pcli.learning.settings import Settings
from pcli.learning.training.engine import tally_in_blocks, update
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Placement, Step
from pcli.learning.training.run import Run, Stage
from pcli.runtime.notes import note

# EM's rate in each epoch. Steps without memory keep the states from learning single rows. The slower ones then sharpen
# them: fewer of those give a higher likelihood, but samples that are easier to tell from real rows.
RATES = (1,) * 5 + (1 / 2,) * 4 + (1 / 4,) * 3 + (1 / 8,)
BATCHES = 8  # in an epoch, so that the last rate remembers about one
POLISHING_SLOWING = 4  # of the usual rate, which likewise remembers about an epoch
MAX_POLISHING_EPOCHS = 3  # each costs a row about as much as all its training apart


def trained_apart(start: Start, table: Table, run: Run) -> Circuit:
    """The mixture after each replica has learned the rows that it started from."""
    note("fitting each replica to its own cluster of the rows")
    mixture = start.circuit
    graph = mixture.graph
    roots = graph.inputs_of(mixture.root)
    placement = Placement(run.device_for(graph, len(start.rows) // len(roots), len(RATES)))
    replicas = []
    for number, root in enumerate(roots):
        builder = Builder(mixture.variables)
        replica = builder.finish(builder.graph(graph, mixture.leaves)[root])
        rng = generator(table.seed, Purpose.APART, number)
        replicas.append(_trained(replica, start.rows[start.cluster == number], table, placement, rng))
    return Mixture(replicas, graph.weights[-len(roots) :].values().tolist()).circuit()


def polishing(table: Table) -> Stage:
    """Slow EM on all the rows, in which the replicas settle their borders. It ends when an epoch gains nothing."""
    schedule = schedule_for(Settings(), table.rows)
    epochs = min(len(table.sizes), MAX_POLISHING_EPOCHS)  # only the first page has been read so far
    slow = replace(schedule, em_rate=schedule.em_rate / POLISHING_SLOWING, halvings=0, last_epoch=epochs)
    return Stage("the replicas together", slow)


def _trained(replica: Circuit, rows: Array, table: Table, placement: Placement, rng: np.random.Generator) -> Circuit:
    """After stepwise EM on (rows, variables) cells. The rates are fixed, as a cluster has too few rows to validate on."""
    batches = min(BATCHES, len(rows) // MIN_BATCH)
    if not batches:
        return replica
    network = Network(replica, table.standardization, placement=placement)
    network.begin(len(rows))
    for epoch, rate in enumerate(RATES):
        for number, batch in enumerate(np.array_split(rng.permutation(rows), batches), epoch * batches + 1):
            step = Step(number, weight=len(rows) / len(batch), em_rate=rate, learning_rate=0.0)
            update(network, tally_in_blocks(network, Network.tally, batch), step)
    return network.circuit()
