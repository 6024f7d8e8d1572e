"""Keeps a trained model's mass within its variables' bounds, and its density above 0 beyond them."""

import math

import numpy as np

from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.inference.normal_form import locally_normalized
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves

LOG_LEAK = math.log(1e-10)  # of a leaf's mass beyond a bound: a tenth of what a model may have there
LOG_MOST_GAIN = math.log(100)  # of the part within; else a sliver that rounding has left there becomes a spike


def confined(circuit: Circuit) -> Circuit:
    """Each leaf that leaks becomes a sum of its parts below, within and above the bounds, with tiny outer weights.

    The parts are disjoint, so a deterministic circuit stays so. The circuit must be locally normalised.
    """
    reals = circuit.leaves.batch(RealLeaves)
    extents = np.array([variable.domain.extent for variable in circuit.variables])
    cuts = np.c_[reals.low, extents[reals.variable].clip(reals.low[:, None], reals.high[:, None]), reals.high]
    parts = [reals.within(cuts[:, at], cuts[:, at + 1]) for at in range(3)]
    below, _, above = parts
    leaky = np.flatnonzero(np.maximum(below.integrals().log, above.integrals().log) > LOG_LEAK)
    if not len(leaky):
        return circuit

    builder = Builder(circuit.variables)
    parts = [part.take(leaky) for part in parts]
    log_masses = np.stack([part.integrals().log for part in parts], axis=1)  # (leaky, 3)
    units = np.stack([builder.leaves(Leaves.of(part.normalized())) for part in parts], axis=1)
    log_weights = np.minimum(log_masses, LOG_LEAK)
    log_weights[:, 1] = np.minimum(log_masses[:, 1] + LOG_MOST_GAIN, 0)
    exists = log_masses > -np.inf
    stand_ins = np.full(len(circuit.graph), -1)
    sums = builder.units(SUM, exists.sum(axis=1), units[exists], Signed.exp(log_weights[exists]))
    stand_ins[circuit.leaves.units_of(RealLeaves)[leaky]] = sums
    root = builder.graph(circuit.graph, circuit.leaves, stand_ins)[-1]
    return locally_normalized(builder.finish(root, circuit.known))
