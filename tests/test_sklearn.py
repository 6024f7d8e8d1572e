"""The five estimators by scikit-learn's own checks, and in pipelines."""

import numpy as np
import pytest
from pytest import approx

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn.base import clone  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

from pcli.sklearn import (  # noqa: E402
    CircuitClassifier,
    CircuitDensity,
    CircuitImputer,
    CircuitOutlierDetector,
    CircuitRegressor,
)

ESTIMATORS = [
    CircuitDensity(epochs=1),
    CircuitImputer(epochs=1),
    CircuitClassifier(),
    CircuitRegressor(),
    CircuitOutlierDetector(),
]


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    u = rng.normal(size=120)
    columns = {"u": u, "y": 2 * u + rng.normal(0, 0.1, 120), "side": pd.Categorical(np.where(u > 0, "right", "left"))}
    return pd.DataFrame(columns, index=rng.permutation(120))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learns_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    failures = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) >= 35 and not failures


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("name", ["set_output_transform_pandas", "transformer_get_feature_names_out_pandas"])
def test_the_imputers_output(name):
    getattr(estimator_checks, f"check_{name}")("CircuitImputer", CircuitImputer(epochs=0))  # raises if it fails


def test_the_imputer_changes_only_gaps(rows):
    imputer = CircuitImputer(epochs=10).set_output(transform="pandas").fit(rows)
    asked = pd.DataFrame({"u": [1.0, -1.0], "y": np.nan, "side": pd.Categorical([None, "unseen"])}, index=[5, 5])
    filled = imputer.transform(asked)
    assert filled["side"].tolist() == ["right", "unseen"] and filled["u"].equals(asked["u"])
    assert filled["y"].tolist() == approx([2, -2], abs=0.6)
    counting = np.c_[np.arange(40.0), np.arange(40) % 2]
    counting[3, 0] = np.nan
    assert np.isfinite(CircuitImputer(epochs=1).fit_transform(counting)).all()


def test_pipelines(rows):
    X = rows[["u", "y"]].mask(np.random.default_rng(1).random((120, 2)) < 0.1)
    steps = CircuitImputer(epochs=5), StandardScaler()
    classifier = make_pipeline(*steps, CircuitClassifier()).set_output(transform="pandas").fit(X, rows["side"])
    assert classifier.score(X, rows["side"]) > 0.9 and list(classifier[-1].feature_names_in_) == ["u", "y"]
    detector = make_pipeline(StandardScaler(), CircuitOutlierDetector()).set_output(transform="pandas").fit(X)
    assert detector.predict(pd.DataFrame({"u": [0.1, 1.0], "y": [0.2, -2.0]})).tolist() == [1, -1]


def test_the_regressor_gives_intervals(rows):
    regressor = CircuitRegressor().fit(rows[["y", "side"]], rows["u"])
    asked = pd.DataFrame({"y": [1.0, np.nan], "side": ["right", "unseen"]})
    mean, std = regressor.predict(asked, return_std=True)
    low, high = regressor.predict_quantiles(asked, [0.05, 0.95]).T
    assert mean == approx([0.5, 0], abs=0.25) and std[1] > 2 * std[0] and (low < mean).all() and (mean < high).all()


def test_a_constant_is_predicted(rows):
    assert CircuitRegressor().fit(rows, np.full(120, 2.5)).predict(rows[:2]) == approx(2.5, abs=0.01)
    assert CircuitClassifier().fit(rows, ["NA"] * 120).predict(rows[:2]).tolist() == ["NA", "NA"]


def test_no_random_state_means_numpys_own(rows):
    def draws(estimator):
        return clone(estimator).fit(rows).sample(3)

    free = CircuitDensity(epochs=0, random_state=None)
    np.random.seed(0)
    first = draws(free)
    assert not draws(free).equals(first)
    np.random.seed(0)
    assert draws(free).equals(first)
    assert draws(CircuitDensity(epochs=0)).equals(draws(CircuitDensity(epochs=0)))
