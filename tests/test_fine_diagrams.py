"""Queries on circuits with many narrow ranges, as the deterministic learners make them."""

from dataclasses import replace

import numpy as np
from pytest import approx

import pcli
from pcli.leaves.real.family import RealLeaves


def test_kld_where_narrow_leaves_are_almost_equal():
    """Both flows are flat on the interval, so the logarithm of their ratio is mostly rounding."""

    def narrow(slope):
        flow = f"flow x x=0,1e4 y=2,{2 + 1e4 * slope} slopes={slope},{slope} lambdas=0.5 within=593.5,594.5"
        circuit = pcli.loads(f"circuit 1\nvar x real\nu = {flow}")
        return replace(circuit, leaves=circuit.leaves.with_batch(circuit.leaves.batch(RealLeaves).normalized()))

    assert pcli.kld(narrow(1e-6), narrow(1.1e-6)) == approx(0, abs=1e-12)


def test_determinism_with_more_ranges_than_a_mask_has_bits():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 8)).cumsum(axis=1)
    model = pcli.loads(pcli.dumps(pcli.learn(rows, deterministic=True, units=24)))
    with pcli.limits(max_edges=2 * len(model.graph.inputs)):
        assert pcli.check(model)["deterministic"].holds
