"""A circuit with the same supports in all its units, whose leaves are each on one variable."""

import numpy as np

from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves


def with_boxes(circuit: Circuit) -> Circuit:
    """With each joint leaf's support, a product of intervals, in its place. Learned ones could not be multiplied."""
    leaves = circuit.leaves
    if not leaves.has_joint:
        return circuit
    graph = circuit.graph
    joint = leaves.units_of(JointLeaves)
    scopes = leaves.batch(JointLeaves).scopes()
    is_new = np.c_[np.ones(len(joint), bool), scopes[:, 1:] != scopes[:, :1]]  # the rest of a row is padding
    alive = leaves.nonzero[joint, None] & is_new
    support = leaves.batch(JointLeaves).support()
    low = np.zeros(scopes.shape)  # a leaf that is zero keeps these empty intervals
    high = np.zeros(scopes.shape)
    low[alive] = support.low
    high[alive] = support.high

    # After the copy come the intervals, and then their products.
    stand_ins = np.full(len(graph), -1)
    stand_ins[joint] = len(graph) + is_new.sum() + np.arange(len(joint))
    builder = Builder(circuit.variables)
    root = builder.graph(graph, leaves, stand_ins)[-1]
    sides = builder.leaves(Leaves.of(RealLeaves.intervals(scopes[is_new], low[is_new], high[is_new])))
    builder.units(PRODUCT, is_new.sum(axis=1), sides)
    labels = np.full(builder.size, "", object)
    labels[np.where(stand_ins < 0, np.arange(len(graph)), stand_ins)] = list(map(circuit.label, range(len(graph))))
    return builder.finish(root, labels=labels)
