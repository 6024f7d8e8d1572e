"""The pair walk's shortcuts change no answer: joins, tables cut to their common states, and the compiled loops."""

import numpy as np
import pytest

import pcli
from pcli.arrays.signed import Signed
from pcli.backends.quadrature import QuadratureLoops
from pcli.backends.walk import WalkLoops
from pcli.circuit.builder import Builder
from pcli.inference.pairs import pair
from pcli.inference.walk import joins, masks, walker
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real import quadrature
from pcli.leaves.real.family import RealLeaves


@pytest.fixture(autouse=True)
def eager_joins(monkeypatch):
    monkeypatch.setattr(walker, "MANY_LOOKS", 0)


def transitions(variables, states, seed, kept=1.0):
    """For each variable, its distribution given the one before. About a share `kept` of the entries are not 0."""
    rng = np.random.default_rng(seed)
    tables = rng.random((variables, states, states))
    tables *= (rng.random(tables.shape) < kept) | np.eye(states, dtype=bool)
    tables /= tables.sum(axis=2, keepdims=True)
    return [tables[0, :1], *tables[1:]]


def chain(tables, seed=0):
    """Each sum lists its states in an order of its own."""
    rng = np.random.default_rng(seed)
    states = tables[0].size
    builder = Builder(tuple(pcli.Variable(f"x{v}", tuple(map(str, range(states)))) for v in range(len(tables))))
    below = None
    for variable, table in reversed(list(enumerate(tables))):
        terms = builder.leaves(Leaves.of(CategoricalLeaves.of(variable, Signed.of(np.eye(states)))))
        if below is not None:
            terms = builder.products(np.c_[terms, below])
        used = [rng.permutation(np.flatnonzero(row)) for row in table]
        below = np.concatenate([builder.sums(terms[None, own], Signed.of(row[own])) for row, own in zip(table, used)])
    return builder.finish(below[0])


def chain_kld(ours, theirs):
    marginal = np.ones(1)
    kld = 0.0
    for p, q in zip(ours, theirs):
        kld += marginal @ (p * np.log(np.where(p > 0, p, 1) / np.where(p > 0, q, 1))).sum(axis=1)
        marginal = marginal @ p
    return kld


@pytest.mark.parametrize(("states", "kept"), [(9, 1.0), (20, 0.4), (70, 0.2), (70, 0.02)])
def test_chains_against_their_tables(states, kept):
    ours, theirs = transitions(4, states, 0, kept), transitions(4, states, 1)
    p, q = chain(ours), chain(theirs, seed=1)
    assert pcli.kld(p, q) == pytest.approx(chain_kld(ours, theirs), rel=1e-12)
    assert (pcli.kld(q, p) == np.inf) == (kept < 1)
    overlap = np.linalg.multi_dot([a * b for a, b in zip(ours, theirs)]).sum()
    assert pcli.query("integral(q * p)", p=p, q=q) == pytest.approx(overlap, rel=1e-12)
    assert pcli.integrate(p * q) == pytest.approx(overlap, rel=1e-12)


def test_a_join_looks_only_at_what_it_keeps(monkeypatch):
    p, q = (chain(transitions(3, 100, seed), seed) for seed in (0, 1))
    looks = []
    meetings = walker.Walker._meetings
    monkeypatch.setattr(
        walker.Walker, "_meetings", lambda self, u, runs: looks.append(runs.counts.sum()) or meetings(self, u, runs)
    )
    pairing = pair(p, q, "the test")
    assert sum(looks) == 100 + 2 * 100**2
    for side in pairing.for_integrals.sides:
        assert len(side.batch(CategoricalLeaves).entries) == len(side) == 300


def test_joins_and_pieces_change_no_bit(monkeypatch):
    p, q = (chain(transitions(3, 30, seed, kept=0.5), seed) for seed in (0, 1))
    graphs = []
    for looks, words in ((0, 50), (np.inf, 1 << 20)):
        monkeypatch.setattr(walker, "MANY_LOOKS", looks)
        monkeypatch.setattr(walker, "WORDS_AT_ONCE", words)
        monkeypatch.setattr(masks, "WORDS_AT_ONCE", words)
        graphs.append(pair(p + pcli.uniform(p, 0.5), q, "the test").graph(1, 1))
    np.testing.assert_array_equal(*(graph.inputs for graph in graphs))
    np.testing.assert_array_equal(*(graph.weights.log for graph in graphs))


def steps(low, high, heights):
    builder = Builder((pcli.Variable("x"),))
    leaves = builder.leaves(Leaves.of(RealLeaves.intervals(np.zeros(len(low), np.int64), low, high)))
    return builder.finish(builder.sums(leaves[None], Signed.of(heights))[0])


@pytest.mark.parametrize("widths", [[1], [3], [1, 2, 9]], ids=["apart", "overlapping", "nested"])
def test_joins_of_intervals(widths):
    rng = np.random.default_rng(0)
    low = rng.integers(90, size=(2, 60)).astype(float)
    high = low + rng.choice(widths, low.shape)
    heights = rng.random(low.shape)
    assert low.shape[1] >= joins.WIDE
    common = np.minimum.outer(*high) - np.maximum.outer(*low)
    pairing = pair(*map(steps, low, high, heights), "the test")
    assert len(pairing.sides[0]) == np.count_nonzero(common > 0)
    product = pcli.multiply(*map(steps, low, high, heights))
    assert pcli.integrate(product) == pytest.approx(heights[0] @ np.maximum(common, 0) @ heights[1], rel=1e-12)


def test_common_states():
    ours = CategoricalLeaves.of(0, Signed.of([[1, 0, 2, 3], [0, 4, 0, 0]]))
    theirs = CategoricalLeaves.of(0, Signed.of([[0, 5, -6, 0], [7, 0, 0, 0]]))
    a, b = ours.on_common_states(np.array([0, 1, 1, 0]), theirs, np.array([0, 0, 1, 1]))
    assert a.sizes.tolist() == b.sizes.tolist() == [1, 1, 0, 1]
    assert a.entries.values() == pytest.approx([2, 4, 1])
    assert b.entries.values() == pytest.approx([-6, 5, 7])


@pytest.mark.parametrize("folded", [False, True])
def test_compiled_loops_give_the_same_bits(monkeypatch, folded):
    pytest.importorskip("numba")
    from pcli.backends.compiled.walk import CompiledWalkLoops

    if folded:
        monkeypatch.setattr(masks, "WORK", 0)
        monkeypatch.setattr(masks, "MIN_WIDTH", 2)
    p, q = (chain(transitions(6, 40, seed, kept=0.25), seed) for seed in (0, 1))
    results = []
    for loops in (WalkLoops(), CompiledWalkLoops()):
        monkeypatch.setattr(walker, "loops_for", lambda edges, loops=loops: loops)
        walk = walker.Walker(p, q)
        assert walk.masks.folded == folded
        pairing = walk.walk(np.array([p.root]), np.array([q.root]))
        graph = pairing.graph(1, 2)
        results.append([walk.p.mask, walk.q.mask, graph.offsets, graph.inputs, graph.weights.log])
    for ours, theirs in zip(*results):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("base", ["t3", "normal"])
def test_compiled_quadrature_is_within_the_bounds(monkeypatch, base):
    """Of bent flows, with signs, two logarithms, an end, and tails far beyond the range of plain numbers."""
    pytest.importorskip("numba")
    from pcli.backends.compiled.quadrature import CompiledQuadratureLoops

    p = pcli.flow("x", [-1, 0, 2], [-2, 0, 1], [0.5, 3, 1], [0.3, 0.6], base=base)
    q = pcli.flow("x", [-2, 1], [-1, 2], [2, 0.4], [0.5], base="t3")
    cut = pcli.flow("x", [-2, 1], [-1, 2], [2, 0.4], [0.5], base=base, within=(0.5, np.inf))
    formulas = ["p * log(p / q)", "-p * log(p) * log(q)", "p * cut * q", "q ** 0.3 * log(q)", "p ** 300 / q"]
    for formula in formulas:
        found = []
        for loops in (QuadratureLoops(), CompiledQuadratureLoops()):
            asked = []
            monkeypatch.setattr(quadrature, "loops_for", lambda panels, a=asked, own=loops: a.append(panels) or own)
            found.append(pcli.query(f"integral({formula})", p=p, q=q, cut=cut))
            assert any(asked)
        ours, theirs = found
        assert abs(ours - theirs) <= ours.error_bound < 1e-8 * abs(ours)
        assert theirs.error_bound == pytest.approx(ours.error_bound, rel=0.1, abs=0)
