"""A floor on the widths of Gaussian leaves, chosen by validation.

A column that hardly varies in training gets narrow leaves, and one new row that differs there costs thousands of nats.
"""

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import outputs
from pcli.learning.data.table import Table
from pcli.learning.learners.gaussian_leaves import GaussianLeaves
from pcli.leaves.real.family import RealLeaves

SHARES = (0.001, 0.003, 0.01, 0.03, 0.1)  # of a range, tried as the least standard deviation
MAX_ROWS = 2000  # of validation that score each floor


def with_floor(circuit: Circuit, table: Table) -> Circuit:
    """The real leaves must be Gaussians, or the cells of points.

    A floor is a share of each column's own range, or of the median range, for columns that are in the same units.
    """
    rows = table.page(0)
    own_ranges = np.nan_to_num(np.fmax.reduce(rows) - np.fmin.reduce(rows))
    is_real = [variable.is_real for variable in table.variables]
    gaussians = GaussianLeaves(circuit)
    best = circuit
    best_score = _score(circuit, table)
    for ranges in (own_ranges, np.full(len(own_ranges), np.median(own_ranges[is_real]))):
        for share in SHARES:
            std = np.maximum(1 / gaussians.inverse_std, share * ranges[gaussians.variable])
            floored = gaussians.replaced_by(RealLeaves.gaussians(gaussians.variable, gaussians.mean, std))
            score = _score(floored, table)
            if score > best_score:
                best = floored
                best_score = score
    return best


def _score(circuit: Circuit, table: Table) -> float:
    return float(outputs(circuit, table.valid[:MAX_ROWS]).log.sum())
