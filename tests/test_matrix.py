"""A matrix's cells share their walks, and are still what the single queries give."""

import logging
from itertools import product

import numpy as np
import pytest

import pcli
from pcli.inference.walk.walker import Walker
from pcli.queries import cohorts
from pcli.queries.matrix import QUERIES
from test_walks import chain, transitions

ORDERS = [("renyi-divergence", alpha) for alpha in (-0.5, 0.5, 2.0)]
QUESTIONS = [(query, None) for query in QUERIES if query != "renyi-divergence"] + ORDERS


@pytest.fixture(scope="module")
def discrete():
    """Chains of several shapes: with holes, unnormalised, twice the same, not deterministic, and on another vtree."""
    full, other = (chain(transitions(3, 3, seed), seed) for seed in (0, 1))
    holes = chain(transitions(3, 3, 2, kept=0.4))
    backwards = pcli.rename(other, {"x0": "x2", "x2": "x0"}).over(full.variables)
    return [full, holes, 2 * other, chain(transitions(3, 3, 0)), 0.5 * full + 0.5 * holes, backwards]


@pytest.fixture(scope="module")
def real():
    """Some have tails with no finite ratio, and some are cut off."""
    bells = [pcli.gaussian("x", mean, std) for mean, std in ((0, 1), (1, 3))]
    return [*bells, pcli.condition(bells[0], "x > 0"), pcli.condition(bells[1], "x > -1")]


def alone(query, p, q, alpha, **options):
    try:
        return getattr(pcli, query.replace("-", "_"))(p, q, *[alpha] * (alpha is not None), **options)
    except pcli.PcliError as refusal:
        return refusal


def assert_as_alone(caplog, query, circuits, alpha=None, **options):
    with caplog.at_level(logging.INFO, "pcli"):
        rows = pcli.matrix(query, circuits, alpha, **options)
        notes = set(caplog.messages)
        caplog.clear()
        for cell, pair in zip((cell for row in rows for cell in row), product(circuits, circuits), strict=True):
            expected = alone(query, *pair, alpha, **options)
            assert (type(cell), str(cell)) == (type(expected), str(expected))
            if isinstance(cell, pcli.Real):
                assert cell.error_bound == pytest.approx(expected.error_bound, rel=1e-3, abs=0)
        assert notes == set(caplog.messages)
    return rows


@pytest.mark.parametrize(("query", "alpha"), QUESTIONS)
def test_cells_are_the_single_queries(caplog, discrete, query, alpha):
    assert_as_alone(caplog, query, discrete, alpha)


@pytest.mark.parametrize("options", [{"restricted": True, "bits": True}, {"raw": True}, {"given": "x1 = 0"}])
def test_options(caplog, discrete, options):
    assert_as_alone(caplog, "kld", discrete[:3], **options)


@pytest.mark.parametrize("query", ["kld", "chi-squared"])
def test_real_leaves(caplog, real, query):
    rows = assert_as_alone(caplog, query, real)
    assert rows[0][2] == np.inf
    assert 0 < rows[2][3] < np.inf


@pytest.fixture
def walks(monkeypatch):
    """The number of pairs of each walk between two circuits."""
    sizes = []
    walk = Walker.walk
    monkeypatch.setattr(Walker, "walk", lambda self, u, v: sizes.append(len(u)) or walk(self, u, v))
    return sizes


def test_one_walk_serves_all_shapes_and_supports(walks):
    circuits = [chain(transitions(3, 3, seed, kept=0.7), seed) for seed in range(5)]
    rows = pcli.matrix("kld", circuits)
    assert walks == [20]
    assert np.isinf(rows).any()


def test_a_shared_walk_that_is_too_large_leaves_the_pairs_alone(caplog, monkeypatch, discrete):
    monkeypatch.setattr(cohorts, "MOST_EDGES", 50)
    rows = assert_as_alone(caplog, "kld", discrete[:3])
    assert 0 < rows[0][2] < np.inf
