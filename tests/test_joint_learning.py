"""`learn --leaf joint`, and the training of leaves over several variables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pcli
from pcli.io.circuits import to_bytes
from pcli.learning.columns import joint
from pcli.leaves.joint.family import JointLeaves

MEAN = np.array([1.0, -2.0, 30.0])
SCATTER = np.array([[1.0, 0.9, 2.0], [0.9, 1.0, 1.0], [2.0, 1.0, 25.0]])


def scopes(model):
    groups = model.leaves.batch(JointLeaves).groups()
    return {tuple(model.names[at] for at in group.scope) for group in groups}


def shop(seed, rows=1000):
    rng = np.random.default_rng(seed)
    member = rng.random(rows) < 0.4
    weight = rng.lognormal(np.where(member, 2, 1), 0.5)
    return {
        "member": np.where(member, "yes", "no"),
        "weight": np.round(weight, 2),
        "refund": np.round(rng.exponential(40, rows), 2) * (rng.random(rows) < 0.3),
        "price": np.where(rng.random(rows) < 0.1, np.nan, np.round(3 * weight * rng.lognormal(0, 0.05, rows), 2)),
    }


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_em_finds_the_normal_law_also_through_gaps(gaps):
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(MEAN, SCATTER, 6000)
    rows[rng.random(rows.shape) < gaps] = np.nan
    start = pcli.loads(
        "circuit 2\nvar x1 real\nvar x2 real\nvar x3 real\n"
        "g = gaussian x1,x2,x3 mean=0,0,20 covariance=4,0,0,0,4,0,0,0,100\n"
    )
    (group,) = pcli.learn(rows, init=start).leaves.batch(JointLeaves).groups()
    assert group.freedom == np.inf
    scale = np.sqrt(np.diag(SCATTER))
    assert_allclose(group.mean[0] / scale, MEAN / scale, atol=0.05)
    assert_allclose(group.scatter[0] / np.outer(scale, scale), SCATTER / np.outer(scale, scale), atol=0.06)


def test_em_finds_the_degrees_of_freedom():
    law = stats.multivariate_t(MEAN, SCATTER, df=5)
    train, test = law.rvs((2, 4000), np.random.default_rng(0))
    model = pcli.learn(train, leaf="joint", units=1, continuous=True)
    (group,) = model.leaves.batch(JointLeaves).groups()
    assert group.freedom == pytest.approx(5, abs=1)
    assert pcli.eval(model, test, log=True).mean() > law.logpdf(test).mean() - 0.02


def test_training_scores_the_density_that_eval_gives():
    curves = []
    watch = lambda trainer: curves.append(trainer.progress.curve)  # noqa: E731
    model = pcli.learn(shop(0), leaf="joint", valid=shop(1, 300), epochs=2, watch=watch)
    assert pcli.eval(model, shop(1, 300), log=True).mean() == pytest.approx(max(curves[-1]), abs=1e-3)


def test_a_mixed_table_keeps_its_domains_and_gains_on_the_default():
    model = pcli.learn(shop(0), leaf="joint", gaps=True)
    assert scopes(model) == {("weight", "price")}
    assert pcli.integrate(model) == pytest.approx(1, abs=1e-9)
    assert -np.inf < pcli.prob(model, "weight < 0").log < np.log(1e-9)
    assert pcli.prob(model, "refund = 0") == pytest.approx(0.7, abs=0.04)
    drawn = pcli.sample(model, 3000)
    assert np.array_equal(drawn["weight"], np.round(drawn["weight"], 2)) and drawn["weight"].min() >= 0
    assert np.isnan(drawn["price"]).mean() == pytest.approx(0.1, abs=0.03)
    default = pcli.learn(shop(0), gaps=True)
    assert pcli.eval(model, shop(1), log=True).mean() > pcli.eval(default, shop(1), log=True).mean() + 0.1


def test_like_keeps_the_groups_and_init_refits_them():
    first = pcli.learn(shop(0), leaf="joint", units=4)
    dearer = shop(1)
    dearer["price"] = np.round(1.3 * dearer["price"], 2)
    before = pcli.eval(first, dearer, log=True).mean()
    for model in (pcli.learn(dearer, leaf="joint", like=first, units=4), pcli.learn(dearer, init=first)):
        assert scopes(model) == scopes(first)
        assert pcli.eval(model, dearer, log=True).mean() > before + 1
    with pytest.raises(pcli.BadInput, match="only --optimizer em"):
        pcli.learn(dearer, init=first, optimizer="adam")


def test_a_wide_table_is_grouped_by_dependence(monkeypatch):
    monkeypatch.setattr(joint, "MAX_SCOPE", 3)
    rng = np.random.default_rng(0)
    rows = np.tile(rng.normal(size=(800, 2)), 3) + 0.3 * rng.normal(size=(800, 6))
    assert scopes(pcli.learn(rows, leaf="joint", units=2, epochs=1)) == {("x1", "x3", "x5"), ("x2", "x4", "x6")}


def test_threads_and_restarts_change_no_bit(tmp_path):
    def stop(trainer):
        if trainer.progress.epoch == 1:
            raise KeyboardInterrupt

    options = {"leaf": "joint", "units": 4, "batch_size": 300, "epochs": 3}
    saving = {"checkpoint": tmp_path / "run.ckpt", "checkpoint_every": 0, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        pcli.learn(shop(0), watch=stop, **options, **saving)
    with pcli.limits(threads=3):
        resumed = pcli.learn(shop(0), **options, **saving)
    with pcli.limits(threads=1):
        assert to_bytes(resumed) == to_bytes(pcli.learn(shop(0), **options))


@pytest.mark.parametrize("trouble", ["copy", "gaps", "scales", "few", "one column", "constant"])
def test_awkward_tables(trouble):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6 if trouble == "few" else 300, 1 if trouble == "one column" else 3))
    if trouble == "copy":
        rows[:, 1] = rows[:, 0]
    elif trouble == "gaps":
        rows[rng.random(rows.shape) < 0.85] = np.nan
    elif trouble == "scales":
        rows = rows * [1e-9, 1e3, 1e12] + [0, 1.7e9, 0]
    elif trouble == "constant":
        rows[:, 0] = 7.25
    model = pcli.learn(rows, leaf="joint")
    assert pcli.integrate(model) == pytest.approx(1, abs=1e-9)
    assert np.isfinite(pcli.eval(model, rows + 0.5, log=True)).all()


def test_the_models_of_a_stack_share_their_vtree():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(200, 2)), rng.poisson(6, (200, 4))]  # their weak dependence changes with the seed
    model = pcli.learn(rows, leaf="joint", real=["x3", "x4", "x5", "x6"])
    assert pcli.check(model)["structured_decomposable"]
