"""The builder puts units in order, drops those that the output does not use, and copies nothing that is in order."""

import numpy as np
import pytest

import pcli
from pcli.arrays.signed import Signed
from pcli.circuit import builder as building
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.circuit.graph import SUM
from pcli.inference.logs import unit_values
from pcli.io.records import from_record, to_record
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves

LEAVES = 5
SUMS = 60


def builder_with_leaves():
    builder = Builder((pcli.Variable("x", ("a", "b")),))
    builder.leaves(Leaves.of(CategoricalLeaves.of(0, Signed.of(np.arange(1, 1 + 2 * LEAVES).reshape(-1, 2)))))
    return builder


@pytest.mark.parametrize("seed", range(10))
def test_sums_in_any_order(monkeypatch, seed):
    monkeypatch.setattr(building, "BLOCK_EDGES", 7)
    rng = np.random.default_rng(seed)
    number = np.r_[np.arange(LEAVES), LEAVES + rng.permutation(SUMS)]  # of the units, in a topological order
    inputs = {unit: rng.integers(unit, size=rng.integers(1, 5)) for unit in range(LEAVES, len(number))}
    weights = {unit: rng.random(len(own)) for unit, own in inputs.items()}
    values = list(np.arange(1, 1 + 2 * LEAVES).reshape(-1, 2).sum(axis=1))
    under = [{leaf} for leaf in range(LEAVES)]
    for unit, own in inputs.items():
        values.append(weights[unit] @ np.array(values)[own])
        under.append({unit}.union(*(under[below] for below in own)))

    builder = builder_with_leaves()
    for unit in np.argsort(number)[LEAVES:]:
        builder.units(SUM, np.array([len(inputs[unit])]), number[inputs[unit]], Signed.of(weights[unit]))
    circuit = builder.finish(number[-1])
    graph = circuit.graph
    assert (graph.depths[graph.inputs] < graph.depths[graph.owners()]).all()
    found = unit_values(graph, circuit.leaves.integrals).values()
    assert np.sort(found) == pytest.approx(sorted(values[unit] for unit in under[-1]))


def test_groups_of_one_batch_may_differ_in_depth_and_use():
    builder = builder_with_leaves()
    left = np.array([[LEAVES + 4], [1], [0]])  # the first group takes a sum of the last, and nothing takes the second
    weights = np.arange(1.0, 7).reshape(3, 2, 1)
    sums = builder.dense(Dense(left, np.full((3, 1), 2), (weights,)))
    circuit = builder.finish(sums[0, 1])
    assert [groups.factors[0].ravel().tolist() for groups in circuit.graph.dense.values()] == [[5, 6], [1, 2]]
    assert unit_values(circuit.graph, circuit.leaves.integrals).values()[-1] == pytest.approx(2 * (5 * 3 * 11) * 11)


def test_a_record_in_order_keeps_its_arrays(sample):
    record = to_record(sample("dice"))
    circuit = from_record(record, "it")
    assert circuit.graph.inputs is record.inputs and circuit.graph.weights.log is record.log_weights
    assert np.shares_memory(circuit.leaves.batch(CategoricalLeaves).entries.log, record.log_entries)
