"""The decision diagram and the Chow-Liu tree on columns with domains, and the parts that keep the diagram steady."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logsumexp

import pcli
from pcli.learning.learners.cuts import Cuts
from pcli.learning.learners.diagram.merging import merged
from pcli.learning.learners.vtrees import chain_vtree
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable

learners = pytest.mark.parametrize("options", [{"deterministic": True}, {"structure": "chow-liu"}], ids=str)


def bills(count, seed=0):
    rng = np.random.default_rng(seed)
    member = rng.random(count) < 0.4
    return {
        "member": np.where(member, "yes", "no"),
        "refund": rng.exponential(40, count) * (rng.random(count) < np.where(member, 0.1, 0.6)),
        "charge": np.minimum(np.round(rng.normal(np.where(member, 110, 80), 15)), 100),
        "rate": np.full(count, 0.25),
    }


def test_cuts_part_no_cell_and_set_frequent_values_apart():
    rng = np.random.default_rng(0)
    values = np.r_[np.round(rng.gamma(2, 100, 2000) * 4) / 4, np.full(200, 40.0)]
    cuts = Cuts.of(values, Domain(step=0.25, low=0), 50)
    inner = cuts.edges[1:-1]
    assert (inner * 8 % 2 == 1).all() and inner[0] > 0
    (own,) = np.flatnonzero(cuts.frequent)
    assert cuts.edges[own : own + 2].tolist() == [39.875, 40.125]
    assert cuts.masses == approx(np.histogram(values, cuts.edges)[0] / len(values), abs=0.02)
    for kernel in cuts.kernels():
        assert kernel.sum(axis=1) == approx(1) and cuts.masses @ kernel == approx(cuts.masses, rel=0.05)


def test_merging_keeps_a_light_point_that_lies_far_off():
    rng = np.random.default_rng(0)
    points = np.r_[rng.normal(0, 0.01, (4, 2)), rng.normal(1, 0.01, (4, 2)), [[50, 50]]]
    clusters = merged(points, np.r_[np.full(8, 100.0), 0.1], 3, rng)
    assert sorted(clusters[[0, 4, 8]]) == [0, 1, 2]
    assert (clusters[:8] == clusters[[0, 4]].repeat(4)).all()


@learners
def test_points_depend_on_other_columns_and_bounds_hold(options):
    model = pcli.learn(bills(3000), **options)
    assert pcli.integrate(model) == approx(1, abs=1e-12)
    assert pcli.prob(model, "refund = 0", given="member = yes") == approx(0.9, abs=0.04)
    assert pcli.prob(model, "refund = 0", given="member = no") == approx(0.4, abs=0.04)
    assert pcli.prob(model, "charge = 100", given="member = yes") == approx(stats.norm.sf(99.5, 110, 15), abs=0.04)
    assert pcli.prob(model, "refund < 0 or charge > 100 or rate < 0.25 or rate > 0.25") < 1e-9
    beyond = {"member": ["no"], "refund": [-5.0], "charge": [180.0], "rate": [3.0]}
    assert -np.inf < pcli.eval(model, beyond, log=True)[0] < -60


@learners
def test_an_unseen_value_is_about_as_likely_as_its_neighbours(options):
    values = np.round(np.random.default_rng(0).normal(0, 300, 2000))
    unseen = np.setdiff1d(np.arange(-400.0, 400), values)
    logs = pcli.eval(pcli.learn({"x": values}, **options), {"x": unseen}, log=True)
    assert len(unseen) > 50 and logs == approx(stats.norm.logpdf(unseen, 0, 300), abs=1)


@learners
def test_columns_that_determine_each_other_agree(options):
    rng = np.random.default_rng(0)
    grade = rng.choice(24, 3000, p=rng.dirichlet(np.ones(24)))
    table = {f"noise{at}": rng.normal(grade % (at + 2), 1) for at in range(3)}
    table |= {"name": np.char.add("g", grade.astype(str)), "points": 5.0 * (grade * 7 % 24)}
    drawn = pcli.sample(pcli.learn(table, real=["points"], **options), 4000)
    grades = np.array([int(name[1:]) for name in drawn["name"]])
    assert np.mean(drawn["points"] == 5 * (grades * 7 % 24)) > 0.99


@learners
def test_markers_tell_of_the_other_columns(options):
    rng = np.random.default_rng(0)
    works = rng.random(2000) < 0.6
    wage = np.where(works | (rng.random(2000) < 0.05), np.round(rng.lognormal(3, 0.3, 2000), 2), np.nan)
    model = pcli.learn({"works": np.where(works, "yes", "no"), "wage": wage}, gaps=True, **options)
    assert pcli.prob(model, "works = no") == approx(0.4, abs=0.03)
    assert pcli.prob(model, "wage_missing = yes", given="works = no") == approx(0.95, abs=0.03)
    assert pcli.prob(model, "wage_missing = yes", given="works = yes") < 0.01
    assert pcli.prob(model, "wage < 20.085", given="wage_missing = no") == approx(0.5, abs=0.05)


@learners
def test_rows_with_gaps_count(options):
    """b is mostly missing where a is 1, so the rows that have it give a wrong marginal."""
    rng = np.random.default_rng(0)
    a = rng.random(6000) < 0.5
    b = a ^ (rng.random(6000) < 0.1)
    c = b ^ (rng.random(6000) < 0.3)
    model = pcli.learn({"a": a * 1.0, "b": np.where(a & (rng.random(6000) < 0.7), np.nan, b), "c": c * 1.0}, **options)
    assert pcli.prob(model, "b = 1") == approx(0.5, abs=0.025)
    assert pcli.prob(model, "b = 1", given="a = 1") == approx(0.9, abs=0.025)


def test_a_marker_is_read_just_before_its_column():
    states = ("no", "yes")
    variables = (*(Variable(name, states) for name in "abc"), Variable("b_missing", states, marks="b"))
    information = np.array([[0, 0, 1, 5], [0, 0, 0, 0], [1, 0, 0, 0], [5, 0, 0, 0.0]])
    assert chain_vtree(variables, information) == [(1, 2), (3, 4), (0, 5)]


@pytest.mark.parametrize("seed", range(2))
def test_a_diagram_does_not_learn_its_rows_futures_by_heart(seed):
    """A mixture of 12 classes over 40 bits, which no few states can follow."""
    rng = np.random.default_rng(seed)
    means = rng.beta(0.5, 0.5, (12, 40)).clip(0.02, 0.98)
    train, test = (rng.random((2, 4000, 40)) < means[rng.integers(12, size=(2, 4000))]).astype(float)
    truth = logsumexp(test @ np.log(means.T) + (1 - test) @ np.log1p(-means.T), axis=1).mean() - np.log(12)
    assert truth - 0.8 < pcli.eval(pcli.learn(train, deterministic=True), test, log=True).mean() < truth


def test_a_diagram_follows_a_thin_ring():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, (2, 5000))
    train, test = np.stack([np.cos(angles), np.sin(angles)], axis=2) + rng.normal(0, 0.02, (2, 5000, 2))
    radii = np.hypot(*test.T)
    truth = np.mean(stats.rice.logpdf(radii, 1 / 0.02, scale=0.02) - np.log(2 * np.pi * radii))
    assert truth - 0.15 < pcli.eval(pcli.learn(train, deterministic=True), test, log=True).mean() < truth


@learners
def test_the_claim_of_determinism_holds_when_checked(options):
    model = pcli.learn(bills(500), **options)
    assert pcli.check(pcli.loads(pcli.dumps(model)))["deterministic"].holds


def test_compare_finds_no_divergence_in_domains_alone():
    for a, b in itertools.pairwise(bills(2000, seed) for seed in range(3)):
        report = pcli.compare(a, b)
        assert not report["differs"] and report["kld"] < 0.1
        assert max(column["kld"] for column in report["columns"]) < 0.02
