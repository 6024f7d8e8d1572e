"""The hidden learners on columns that are rounded, bounded, spiked or tied."""

import logging

import numpy as np
import pytest

import pcli
from pcli.io.circuits import to_bytes
from pcli.learning.learners.sizes import with_fallback

LEARNERS = {
    "default": {},
    "einsum": {"structure": "einsum", "units": 4, "replicas": 2},
    "gaussian": {"leaf": "gaussian", "units": 8},
    "affine": {"leaf": "affine", "units": 8, "epochs": 6},
    "spline": {"leaf": "spline", "units": 8, "epochs": 6},
}


def orders(seed, rows=1500, refunds=0.45):
    rng = np.random.default_rng(seed)
    member = rng.random(rows) < 0.4
    return {
        "member": np.where(member, "yes", "no"),
        "items": 1.0 + rng.poisson(np.where(member, 30, 12)),
        "wait": rng.exponential(5, rows),
        "refund": np.round(rng.exponential(40, rows), 2) * (rng.random(rows) < np.where(member, 0.1, refunds)),
        "rate": np.full(rows, 0.25),
    }


def assert_within_bounds(model):
    assert pcli.integrate(model) == pytest.approx(1, abs=1e-9)
    for beyond in ("wait < 0", "refund < 0", "rate != 0.25"):
        assert -np.inf < pcli.prob(model, beyond).log < np.log(1e-9)


@pytest.mark.parametrize("options", LEARNERS.values(), ids=LEARNERS)
def test_points_keep_their_mass_and_bounds_hold(options):
    model = pcli.learn(orders(0), **options)
    assert_within_bounds(model)
    assert pcli.prob(model, "refund = 0", given="member = yes") == pytest.approx(0.9, abs=0.05)
    assert pcli.prob(model, "refund = 0", given="member = no") == pytest.approx(0.55, abs=0.05)
    odd = {"member": ["no"], "items": [3.7], "wait": [-2.0], "refund": [1e7], "rate": [0.5]}
    assert -np.inf < pcli.eval(model, odd, log=True)[0] < -40


@pytest.mark.parametrize("options", LEARNERS.values(), ids=LEARNERS)
def test_init_moves_weights_and_leaves_and_keeps_the_bounds(options):
    later = orders(1, refunds=0.9)
    later["wait"] *= 2
    model = pcli.learn(later, init=pcli.learn(orders(0), **options), epochs=20)
    assert_within_bounds(model)
    assert pcli.prob(model, "refund = 0", given="member = no") == pytest.approx(0.1, abs=0.05)
    assert pcli.prob(model, "wait < 5") == pytest.approx(1 - np.exp(-0.5), abs=0.06)


def test_training_scores_the_density_that_eval_gives():
    valid = orders(1, 300)
    valid["wait"][::7] = np.nan
    curves = []
    model = pcli.learn(orders(0), valid=valid, epochs=3, watch=lambda trainer: curves.append(trainer.progress.curve))
    assert pcli.eval(model, valid, log=True).mean() == pytest.approx(max(curves[-1]), abs=1e-3)


def test_two_default_models_multiply_exactly():
    first = pcli.learn(orders(0, 400))
    second = pcli.learn(orders(1, 400, refunds=0.9), like=first)
    values = pcli.eval(second, pcli.sample(first, 50_000, continuous=True))
    exact = pcli.integrate(pcli.multiply(first, second))
    assert exact == pytest.approx(values.mean(), abs=5 * values.std() / np.sqrt(len(values)))
    assert pcli.expect(first, second) == pytest.approx(exact, rel=1e-9)


def towns(seed, rows=600):
    """A town determines its land and its height, and says a little about the rain."""
    rng = np.random.default_rng(seed)
    town = rng.integers(40, size=rows)
    return {
        "rain": rng.normal(town % 3, 1),
        "town": np.char.add("town ", town.astype(str)),
        "land": np.char.add("land ", (town % 7).astype(str)),
        "height": 13.0 * town,
    }


@pytest.mark.parametrize("columns", [("town", "land"), ("town", "height"), ("rain", "town", "land", "height")], ids=str)
def test_columns_that_determine_each_other_agree(columns):
    table = {name: towns(0)[name] for name in columns}
    first = pcli.learn(table)
    tied = [name for name in columns if name != "rain"]
    real = set(zip(*(table[name] for name in tied)))
    for model in (first, pcli.learn(table, like=first, seed=1), pcli.learn(table, init=first)):
        drawn = pcli.sample(model, 3000)
        assert np.mean([row in real for row in zip(*(drawn[name] for name in tied))]) > 0.995
    mixed_up = {name: np.roll(table[name], at) for at, name in enumerate(columns)}
    assert np.isfinite(pcli.eval(first, mixed_up, log=True)).all()


def test_a_tie_with_gaps_fills_them_from_its_partner():
    table = towns(0)
    land = table["land"].copy()
    table["land"] = np.where(np.arange(600) % 4 == 0, "", land)
    assert (pcli.impute(pcli.learn(table), table)["land"] == land).all()


def test_validation_shrinks_the_model_of_independent_columns(caplog):
    train, test = np.random.default_rng(0).normal(size=(2, 1500, 12))
    with caplog.at_level(logging.INFO, "pcli"):
        chosen = pcli.learn(train)
    assert "validation keeps the smaller" in caplog.text
    largest = pcli.learn(train, epochs=200)
    assert pcli.info(chosen)["edges"] < pcli.info(largest)["edges"] / 4
    assert pcli.eval(chosen, test, log=True).mean() > pcli.eval(largest, test, log=True).mean()


@pytest.mark.parametrize(("lead", "share"), [(0.5, 0.05), (1.1, 0.1), (1.2, 0.2), (1.4, 0.4), (3, 0.4)])
def test_a_fallback_gets_the_least_share_at_which_the_mixture_beats_it(lead, share):
    # Half of the rows are e times as likely under the larger model, and the smaller leads on the others.
    larger, smaller = np.array([1.0, -lead]), np.zeros(2)
    found, logs = with_fallback(larger, smaller)
    assert found == share
    np.testing.assert_allclose(np.exp(logs), (1 - share) * np.exp(larger) + share)


def test_a_run_that_chooses_its_size_resumes_to_the_same_bytes(tmp_path):
    def stop(trainer):
        if trainer.progress.epoch == 2:
            raise KeyboardInterrupt

    table = orders(0, 600)
    saving = {"checkpoint": tmp_path / "run.ckpt", "checkpoint_every": 0, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        pcli.learn(table, watch=stop, **saving)
    assert to_bytes(pcli.learn(table, **saving)) == to_bytes(pcli.learn(table))


def test_gaussian_leaves_get_a_floor_where_a_column_is_seldom_set():
    rng = np.random.default_rng(0)
    ink = rng.random((3, 300, 60)) * (rng.random((3, 300, 60)) < np.r_[np.full(35, 0.5), np.full(25, 0.002)])
    train, valid, test = ink + rng.random(ink.shape) / 256
    model = pcli.learn(train, valid=valid, structure="einsum", units=2, replicas=2, leaf="gaussian", continuous=True)
    assert pcli.eval(model, test, log=True).mean() > 0  # without a floor, each new mark costs up to 400,000 nats


def test_rows_along_a_curve_are_not_warped_by_flows():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 4 * np.pi, (2, 3000))
    train, test = np.stack([np.cos(angle), np.sin(angle), angle / 4], axis=2) + rng.normal(0, 0.05, (2, 3000, 3))
    flow, gaussian = (pcli.learn(train, leaf=leaf, epochs=30, continuous=True) for leaf in ("flow", "gaussian"))
    assert pcli.eval(flow, test, log=True).mean() > pcli.eval(gaussian, test, log=True).mean() - 0.01
    far_flow, far_gaussian = (pcli.eval(model, [[0, 1, 1e4]], log=True)[0] for model in (flow, gaussian))
    assert far_gaussian < 1000 * far_flow < 0


def test_a_model_and_its_fallback_share_their_flows(caplog):
    rng = np.random.default_rng(0)
    rows = np.exp(rng.normal(size=(2000, 1)) + 0.3 * rng.normal(size=(2000, 3)))
    rows[:, 0] = np.log(rows[:, 0])
    with caplog.at_level(logging.INFO, "pcli"):
        model = pcli.learn(rows)
    assert "a mixture of both" in caplog.text
    assert len(model.leaves.to_arrays()["knot_offsets"]) == 1 + 3


def test_a_zero_in_a_table_under_a_dense_layer_survives_training():
    table = {name: towns(0)[name] for name in ("town", "land")}
    first = pcli.learn(table, epochs=0)
    refitted = pcli.learn({name: column[:200] for name, column in table.items()}, init=first, valid=table, epochs=3)
    assert to_bytes(refitted) != to_bytes(first)
    before, after = (np.isinf(model.leaves.to_arrays()["log_entries"]) for model in (first, refitted))
    assert before.any() and (before == after).all()


def test_confining_a_model_again_leaves_no_spike_at_the_bound():
    rng = np.random.default_rng(0)
    rows = np.round(rng.gamma(3, 4, (600, 2)), 1)
    (bound, _) = pcli.learn(rows, epochs=0).variables[0].domain.extent
    past = float(np.nextafter(bound, 1))
    start = pcli.loads(
        "circuit 2\nvar x1 real step=0.1 bounds=0,inf\n"
        f"a = gaussian x1 mean=1 std=3 within=-inf,{past!r}\nb = gaussian x1 mean=12 std=2\nout = sum 0.5*a 0.5*b\n"
    )
    model = pcli.learn(rows[:, :1], init=start, epochs=0)
    assert pcli.prob(model, "x1 <= 0") < 1e-6
    assert pcli.integrate(model**2) == pytest.approx(1 / (4 * np.sqrt(np.pi)), rel=1e-3)
