"""The scikit-learn estimator, and the slips that Python callers make."""

import numpy as np
import pytest

import pcli
from test_learning import weather

pandas = pytest.importorskip("pandas")
GridSearchCV = pytest.importorskip("sklearn.model_selection").GridSearchCV
CircuitDensity = pytest.importorskip("pcli.sklearn").CircuitDensity


def test_the_estimator_works_in_a_grid_search():
    frame = pandas.DataFrame(weather(600, gaps=0.05)[0])
    search = GridSearchCV(CircuitDensity(epochs=4, leaf="gaussian"), {"units": [1, 8]}, cv=2, error_score="raise")
    search.fit(frame)
    assert search.best_params_ == {"units": 8} and list(search.best_estimator_.sample(3).columns) == ["sky", "u", "v"]
    array = frame[["u", "v"]].to_numpy()
    fitted = CircuitDensity(deterministic=True).fit(array)
    assert fitted.sample(5).shape == (5, 2) and fitted.score(array) == pytest.approx(fitted.score_samples(array).mean())


def test_an_array_keeps_its_width():
    array = np.c_[np.arange(100), np.random.default_rng(0).normal(size=100), np.arange(100) % 3]
    fitted = CircuitDensity(epochs=1, random_state=np.random.RandomState(0)).fit(array)
    drawn = fitted.sample(50)
    assert drawn.shape == (50, 3) and np.isnan(drawn[:, 0]).all() and set(drawn[:, 2]) == {0, 1, 2}
    with pytest.raises(ValueError, match="expecting 3 features"):
        fitted.score_samples(array[:, 1:])


def test_samples_have_the_types_of_the_frame():
    rng = np.random.default_rng(0)
    frame = pandas.DataFrame(
        {
            "flag": rng.random(90) < 0.5,
            "code": rng.choice(["00123", "00456"], 90),
            "count": rng.integers(3, size=90),
            "day": pandas.date_range("2021-01-01", periods=90),
        }
    )
    fitted = CircuitDensity(epochs=1, unknown="missing").fit(frame)
    drawn = fitted.sample(60)
    assert fitted.circuit_.names == ["flag", "code", "count"]
    assert (drawn.dtypes[:3] == frame.dtypes[:3]).all() and set(drawn["code"]) == {"00123", "00456"}
    assert np.isfinite(fitted.score(frame.assign(code="00789")))


def test_slips_are_named(sh, sample):
    for slip, complaint in [
        (lambda: pcli.learn([sh.folder / "january.csv", sh.folder / "july.csv"]), "separate arguments"),
        (lambda: pcli.learn(np.eye(3), categorical=[2]), "by name"),
        (lambda: pcli.eval(sample("summer"), {"sky": ["sun"], "temp": 20}), "a cell for each row"),
        (lambda: pcli.eval(sample("summer"), sh.folder / "days.csv", unknown="skip"), "unknown is one of"),
        (lambda: CircuitDensity().fit(sh.folder / "july.csv"), "takes an array"),
    ]:
        with pytest.raises(pcli.BadInput, match=complaint):
            slip()
    assert "wind" not in pcli.learn(sh.folder / "july.csv", ignore="wind", epochs=0, seed=None).names
