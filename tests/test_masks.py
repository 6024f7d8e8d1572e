"""Masks only prune: however few bits they get, no answer changes."""

import numpy as np
import pytest
from pytest import approx
from scipy.special import rel_entr

import pcli
from oracle import pair, values
from pcli.inference.walk import masks


@pytest.fixture(params=[(2, 1), (2, 3), (2, 99), (3, 2)])
def cramped(request, monkeypatch):
    cells, width = request.param
    for name, value in (("CELLS", cells), ("MIN_WIDTH", width), ("WORK", 0)):
        monkeypatch.setattr(masks, name, value)


@pytest.mark.parametrize("seed", range(10))
def test_folded_masks_against_enumeration(cramped, parse, seed):
    a, b = pair(seed, {"holes": True}, {"holes": seed % 2})
    P, Q, p, q = parse(a.text), parse(b.text), a.table / a.table.sum(), b.table / b.table.sum()
    assert values(pcli.multiply(P, Q)) == approx(a.table * b.table)
    assert pcli.kld(P, Q, restricted=True) == approx(rel_entr(p, q)[p * q > 0].sum())
    assert pcli.check(pcli.sum(P, Q))["deterministic"].holds is not (p * q).any()


def test_folded_masks_on_real_variables(cramped):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(400, 3)).cumsum(axis=1) for _ in range(2))
    q = pcli.learn(b, deterministic=True, like=(p := pcli.learn(a, deterministic=True)))
    assert pcli.eval(pcli.multiply(p, q), a) == approx(pcli.eval(p, a) * pcli.eval(q, a), rel=1e-9, abs=0)


def chain(rng, variables, states):
    """A Markov chain as text, with the table of each step."""
    steps = [rng.dirichlet(np.ones(states), states if v else 1) for v in range(variables)]
    lines = ["circuit 1", *(f"var x{v} categorical {' '.join(map(str, range(states)))}" for v in range(variables))]
    for v in reversed(range(variables)):
        for s in range(states):
            lines += [f"i{v}_{s} = indicator x{v} {s}"]
            lines += [f"p{v}_{s} = product i{v}_{s}" + (f" s{v + 1}_{s}" if v + 1 < variables else "")]
        for before, weights in enumerate(steps[v]):
            lines += [f"s{v}_{before} = sum " + " ".join(f"{w}*p{v}_{s}" for s, w in enumerate(weights))]
    return "\n".join(lines), steps


@pytest.mark.parametrize(("variables", "states"), [(4, 70), (200, 8)])
def test_chains_are_pruned_to_their_own_size(parse, monkeypatch, variables, states):
    monkeypatch.setattr(masks, "WORK", 0)
    rng = np.random.default_rng(0)
    (P, ps), (Q, qs) = ((parse(text), steps) for text, steps in (chain(rng, variables, states) for _ in range(2)))
    expected, marginal = 0, np.ones(1)
    for p, q in zip(ps, qs):
        expected, marginal = expected + marginal @ rel_entr(p, q).sum(axis=1), marginal @ p
    with pcli.limits(max_edges=2 * len(P.graph.inputs)):
        assert pcli.kld(P, Q) == approx(expected, rel=1e-12)
