"""What following another model's vtree has cost a learner, by a model that chose its own."""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import outputs
from pcli.leaves.variables import Variables

# Nats a row that are worth a note. Both are judgements: a tenth of a row's probability, and more in a wide table.
LEAST_COST = 0.1
LEAST_COST_PER_VARIABLE = 0.005
STANDARD_ERRORS = 2  # by which the cost must exceed that, so that chance seldom gives a note


def least_cost(variables: Variables) -> float:
    return max(LEAST_COST, LEAST_COST_PER_VARIABLE * len(variables))


def notable_cost(bound: Circuit, free: Circuit, rows: Array) -> float | None:
    """By how many nats a row the free model is likelier on unseen (rows, variables), if that is clearly much."""
    gains = outputs(free, rows).log - outputs(bound, rows).log
    gains = gains[np.isfinite(gains)]
    if len(gains) < 2:
        return None
    doubt = STANDARD_ERRORS * gains.std(ddof=1) / math.sqrt(len(gains))
    return float(gains.mean()) if gains.mean() - doubt > least_cost(bound.variables) else None
