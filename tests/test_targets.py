"""`learn --target`, against the rule that made the rows, and `predict --quantiles` and `--label`, against scipy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.stats import norm

import pcli

NOISE = 0.5
EFFECTS = {"a": -1.0, "b": 0.0, "c": 2.0}


def made(count, seed):
    """y depends on x and kind, and twin is a noisy copy of x. Also gives y's true mean."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    kind = rng.choice(list(EFFECTS), count)
    mean = 2 * np.sin(x) + np.array([EFFECTS[label] for label in kind])
    rows = {
        "x": x,
        "twin": x + 0.2 * rng.normal(size=count),
        "kind": kind,
        "spent": np.where(rng.random(count) < 0.6, 0.0, rng.exponential(50, count).round(1)),
        "y": mean + NOISE * rng.normal(size=count),
    }
    return rows, mean


@pytest.fixture(scope="module")
def model():
    return pcli.learn(made(1200, 0)[0], target="y")


def test_a_real_target_is_predicted_with_honest_intervals(model):
    rows, mean = made(1000, 1)
    found = pcli.predict(model, rows, "y", quantiles=[0.05, 0.95])
    assert np.sqrt(np.mean((found["mean"] - mean) ** 2)) < NOISE / 2
    assert 0.86 < np.mean((found["q0.05"] <= rows["y"]) & (rows["y"] <= found["q0.95"])) < 0.94


def test_a_twin_stands_in_for_a_missing_column(model):
    rows, mean = made(300, 2)
    found = pcli.predict(model, rows | {"x": np.full(300, np.nan)}, "y")
    assert np.sqrt(np.mean((found["mean"] - mean) ** 2)) < 0.6  # without x and its twin it would be 1.3


def test_the_model_is_one_distribution_that_keeps_the_domains(model):
    assert float(pcli.integrate(model)) == pytest.approx(1, abs=1e-9)
    assert float(pcli.prob(model, "spent < 0")) < 1e-9
    drawn = pcli.sample(model, 3000)
    assert np.mean(drawn["spent"] == 0) == pytest.approx(0.6, abs=0.05)
    assert_array_equal(drawn["spent"], drawn["spent"].round(1))
    assert np.corrcoef(drawn["x"], drawn["twin"])[0, 1] > 0.6
    strange = {"x": [40.0], "twin": [-40.0], "kind": ["c"], "spent": [9000.0], "y": [-30.0]}
    assert np.isfinite(pcli.eval(model, strange, log=True)).all()


def test_states_get_about_their_true_probabilities_though_some_rows_have_gaps():
    rng = np.random.default_rng(3)
    x = rng.normal(size=1500)
    label = np.where(rng.random(1500) < norm.cdf(2 * x), "up", "down").astype(object)
    label[:300] = None
    other = np.where(np.arange(1500) < 300, "unanswered", "answered")
    x[rng.random(1500) < 0.1] = np.nan
    model = pcli.learn({"x": x, "other": other, "label": label}, target="label", gaps=True)
    asked = np.linspace(-2, 2, 41)
    rows = {"x": asked, "other": ["answered"] * 41, "label": [None] * 41}
    found = pcli.predict(model, rows, "label", label=True)
    assert np.abs(found["up"] - norm.cdf(2 * asked)).mean() < 0.06
    assert_array_equal(found["label"], np.where(found["up"] > found["down"], "up", "down"))
    assert float(pcli.prob(model, "other = unanswered")) == pytest.approx(0.2, abs=0.02)


def test_threads_change_no_byte(tmp_path):
    for threads in (1, 3):
        with pcli.limits(threads=threads):
            pcli.save(pcli.learn(made(40, 4)[0], target="y", seed=5), tmp_path / f"{threads}.h5")
    assert (tmp_path / "1.h5").read_bytes() == (tmp_path / "3.h5").read_bytes()


@pytest.mark.parametrize(
    "rows",
    [
        {"y": [0.31, 1.72, 2.45]},
        {"y": ["a", "b"], "x": [0.5, 0.5]},
        {"y": np.arange(40) / 7, "x": np.arange(40) / 7, "same": ["a"] * 40},
        {"y": [f"label{at % 270}" for at in range(300)], "x": [f"label{at % 260}" for at in range(300)]},
    ],
)
def test_odd_tables_give_a_distribution(rows):
    model = pcli.learn(rows, target="y", categorical=[name for name in rows if isinstance(rows[name][0], str)])
    assert float(pcli.integrate(model)) == pytest.approx(1, abs=1e-9)
    assert np.isfinite(pcli.eval(model, rows, log=True)).all()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"target": "prize"}, "Did you mean price"),
        ({"target": "same"}, "constant"),
        ({"target": "price", "ignore": "price"}, "ignored"),
        ({"target": "price", "deterministic": True}, "--deterministic does not go with --target"),
        ({"target": "price", "leaf": "joint"}, "--leaf does not go with --target"),
    ],
)
def test_what_cannot_be_learned_is_refused(options, complaint):
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.learn({"price": np.arange(30) / 7, "same": ["a"] * 30}, **options)


def test_quantiles_are_those_of_the_conditional_mixture():
    first = pcli.gaussian("x", 0, 1) * pcli.gaussian("y", -3, 0.01)
    second = pcli.gaussian("x", 2, 1) * pcli.gaussian("y", 50, 4)
    xs = [-1.0, 1.0, 4.0]
    levels = [1e-6, 0.25, 0.999]
    found = pcli.predict(0.3 * first + 0.7 * second, {"x": xs, "y": [None] * 3}, "y", quantiles=levels)
    for name, level in zip(["q0.000001", "q0.25", "q0.999"], levels):
        for x, quantile in zip(xs, found[name]):
            weights = np.array([0.3, 0.7]) * norm.pdf(x, [0, 2])

            def excess(y, weights=weights, level=level):
                return weights @ norm.cdf(y, [-3, 50], [0.01, 4]) / weights.sum() - level

            assert_allclose(quantile, brentq(excess, -100, 100, xtol=1e-14), rtol=1e-9)


def test_a_quantile_on_a_step_is_the_first_value_that_reaches_the_level(model):
    asked = {name: [None] for name in model.names} | {"kind": ["b"]}
    found = pcli.predict(model, asked, "spent", quantiles=[0.3, 0.9])
    assert found["q0.3"][0] == 0
    high = float(found["q0.9"][0])
    assert high == round(high, 1)
    assert float(pcli.prob(model, f"spent < {high}", given="kind = b")) < 0.9
    assert float(pcli.prob(model, f"spent <= {high}", given="kind = b")) >= 0.9


def test_a_level_between_two_supports_gives_the_end_of_the_first():
    bell = pcli.gaussian("y", 0, 1)
    apart = 0.5 * pcli.condition(bell, "y < -1") + 0.5 * pcli.condition(bell, "y > 1")
    assert pcli.predict(apart, {"y": [0.0]}, "y", quantiles=0.5)["q0.5"][0] == pytest.approx(-1, abs=1e-9)


def test_predict_on_the_command_line(sh):
    pcli.save(pcli.categorical("sky", {"sun": 0.25, "rain": 0.75}) * pcli.gaussian("temp", 24, 3), sh.folder / "p.pc")
    (sh.folder / "rows.csv").write_text("sky,temp\nsun,20\n")
    header, line = sh("pcli predict p.pc rows.csv --target sky --label").splitlines()
    assert (header, line.split(",")[-1]) == ("sun,rain,label", "rain")
    header, line = sh("pcli predict p.pc rows.csv --target temp --quantiles 0.5,0.975").splitlines()
    assert header == "mean,std,q0.5,q0.975"
    assert_allclose(np.array(line.split(","), float), [24, 3, 24, norm.ppf(0.975, 24, 3)])


@pytest.mark.parametrize(
    ("target", "options", "complaint"),
    [
        ("temp", {"label": True}, "no label"),
        ("sky", {"quantiles": 0.5}, "no quantiles"),
        ("temp", {"quantiles": [0.5, 0.5]}, "twice"),
        ("temp", {"quantiles": 1}, "strictly between"),
    ],
)
def test_what_cannot_be_predicted_is_refused(target, options, complaint):
    p = pcli.categorical("sky", {"sun": 0.25, "rain": 0.75}) * pcli.gaussian("temp", 24, 3)
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.predict(p, {"sky": ["sun"], "temp": [20.0]}, target, **options)
