"""Odd rows: the scores' calibration, the blame and the expected values, against scipy and one evaluation for each cell."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pcli
from pcli.analysis.outliers.coding import Coding
from pcli.analysis.outliers.detector import Detector
from pcli.analysis.outliers.mixture import Mixture, Shape
from pcli.analysis.outliers.model import ModelJudge
from pcli.leaves.variables import Variable

COVARIANCE = np.array([[1, 0.9, 0.8], [0.9, 1, 0.9], [0.8, 0.9, 1]])
XYZ = tuple(map(Variable, "xyz"))


def day():
    """A leaf on the sky is 0 at the other state."""
    sun = pcli.indicator("sky", "sun", ["sun", "rain"]) * pcli.gaussian("temp", 24, 3) * pcli.gaussian("wind", 2, 1)
    rain = pcli.indicator("sky", "rain", ["sun", "rain"]) * pcli.gaussian("temp", 12, 4) * pcli.gaussian("wind", 9, 1)
    return 0.7 * sun + 0.3 * rain


def joint():
    return pcli.gaussian(list("xyz"), [0, 0, 0], covariance=COVARIANCE)


def correlated(rows, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(3), COVARIANCE, rows)


def test_p_values_are_the_tails_of_the_cells_that_are_there():
    rows = np.array([[0.5, 1, 2], [1, 1, 1], [2, np.nan, 1], [np.nan, np.nan, -2], [np.nan] * 3])
    found = pcli.outliers(rows, joint())
    for row, p_value in zip(rows[:-1], found["p_value"]):
        seen = ~np.isnan(row)
        distance = row[seen] @ np.linalg.solve(COVARIANCE[seen][:, seen], row[seen])
        tail = stats.chi2.sf(distance, seen.sum())
        assert p_value == pytest.approx(tail, abs=4 * np.sqrt(tail * (1 - tail) / 2000))
    assert list(np.argsort(found["score"])) == list(np.argsort(-found["p_value"]))
    assert (found["p_value"][-1], found["column"][-1], found["value"][-1]) == (1, None, None)


def test_scattered_gaps_are_on_the_same_scale():
    """The columns' units differ, so leaving one out moves the likelihood by many nats."""
    names = [f"v{at}" for at in range(12)]
    model = pcli.multiply(*(pcli.gaussian(name, 0, 10.0**at) for at, name in enumerate(names)))
    rng = np.random.default_rng(0)
    standard = np.where(rng.random((500, 12)) < 0.3, np.nan, rng.normal(size=(500, 12)))
    found = pcli.outliers(standard * 10.0 ** np.arange(12), model)
    tails = stats.chi2.sf(np.nansum(standard**2, axis=1), (~np.isnan(standard)).sum(axis=1))
    assert np.abs(found["p_value"] - tails).mean() < 0.03


def test_equally_likely_rows_count_as_odd_as_each_other():
    found = pcli.outliers({"c": ["a", "b", "c", "d"]}, pcli.categorical("c", {"a": 0.8, "b": 0.1, "c": 0.1, "d": 0}))
    assert found["p_value"] == pytest.approx([1, 0.2, 0.2, 0], abs=0.02)
    assert list(found["expected"]) == ["a"] * 4


@pytest.mark.parametrize("model", [day, joint])
def test_the_odds_are_those_of_an_evaluation_for_each_cell(model):
    model = model()
    judge = ModelJudge(model, 0)
    rng = np.random.default_rng(0)
    rows = np.c_[tuple(map(rng.permutation, judge._own[:50].T))]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    odds = judge._blamer.log_odds(rows)

    def logs(rows):
        return judge._posterior.logs(rows)[-1]

    for at, chances in enumerate(judge._spreads.log_errors(rows)):
        rest = np.where(np.arange(3) == at, np.nan, rows)
        assert odds[:, at] == pytest.approx(logs(rest) + chances - logs(rows), abs=1e-8)


def test_a_leaf_of_zero_hides_no_alternative():
    rows = {"sky": ["sun", "fog", "sun", "sun"], "temp": [11, 12, 1e200, 24], "wind": [9, 9, 2, 1e4]}
    found = pcli.outliers(rows, day())
    assert list(found["column"]) == ["sky", "sky", "temp", "wind"]
    assert list(found["value"]) == ["sun", "fog", 1e200, 1e4]
    assert list(found["expected"]) == ["rain", "rain", pytest.approx(24), pytest.approx(2)]
    assert (found["score"][1], found["p_value"][1]) == (np.inf, 0)


def test_a_joint_leaf_expects_the_conditional_mean():
    found = pcli.outliers({"x": 1.0, "y": -2.0, "z": 1.5}, joint())
    mean = COVARIANCE[1, ::2] @ np.linalg.solve(COVARIANCE[::2, ::2], [1, 1.5])
    assert (found["column"][0], found["expected"][0]) == ("y", pytest.approx(mean))


def test_dates_steps_and_markers():
    rng = np.random.default_rng(0)
    late = rng.random(600) < 0.5
    days = np.datetime64("2021-01-01") + rng.integers(0, 20, 600) + 200 * late
    count = rng.integers(0, 30, 600) + 100 * late
    fee = np.where(late, np.nan, rng.normal(5, 1, 600))
    rows = pd.DataFrame({"day": days, "count": count, "late": late, "fee": fee})
    model = pcli.learn(rows, dates="day", gaps=True, epochs=10)
    early = rows[~late][:3].reset_index(drop=True)
    early.loc[0, "day"] = days[late][0]
    early.loc[1, "fee"] = np.nan
    early.loc[2, "count"] = 120
    found = pcli.outliers(early, model)
    assert list(found["column"]) == ["day", "fee", "count"] and (found["p_value"] < 0.02).all()
    assert pd.Timestamp("2021-01-01") < found["expected"][0] < pd.Timestamp("2021-02-01")
    assert found["value"][1] is None and 4 < found["expected"][1] < 6
    assert isinstance(found["expected"][2], int) and found["expected"][2] < 30


def test_a_mixture_integrates_out_gaps_and_conditions_exactly():
    cells = correlated(200)
    mixture = Mixture(cells, np.arange(3), Coding(XYZ, cells), Shape(1, 0.01, True))
    mean = cells.mean(axis=0)
    covariance = np.cov(cells.T, bias=True) + 0.01 * np.eye(3)

    def surprise(row):
        seen = ~np.isnan(row)
        return -stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[seen][:, seen]) if seen.any() else 0

    rows = np.where(np.random.default_rng(0).random((30, 3)) < 0.4, np.nan, correlated(30, 1))
    assert mixture.surprises(rows) == pytest.approx(list(map(surprise, rows)))
    for at, found in enumerate(mixture.cell_surprises(rows).T):
        assert found == pytest.approx(
            [surprise(row) - surprise(np.where(np.arange(3) == at, np.nan, row)) for row in rows]
        )


def test_a_detector_is_calibrated_on_new_rows_and_can_be_pickled():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((3000, 3)) < 0.15, np.nan, correlated(3000))
    detector = pickle.loads(pickle.dumps(Detector(XYZ, rows[:1500])))
    score, p_value = detector.rank(rows[1500:])
    for gaps in range(2):
        assert stats.kstest(p_value[np.isnan(rows[1500:]).sum(axis=1) == gaps], "uniform").statistic < 0.1
    assert detector.rank(rows[1500:1510])[0] == pytest.approx(score[:10])


def test_without_a_model_on_a_data_frame():
    rows = pd.DataFrame(correlated(300), columns=list("xyz"), index=np.arange(300) * 2)
    rows = rows.assign(big=rows["x"] > 0, same=1.5)
    rows.loc[10, ["x", "y", "z", "big"]] = [1.5, -1.5, 1.5, True]
    rows.loc[20, "z"] = 1e300
    found = pcli.outliers(rows, top=2, copy="big", as_frame=True)
    assert list(found.index) == [20, 10] and list(found["row"]) == [11, 6] and found["big"].dtype == bool
    assert list(found["column"]) == ["z", "y"] and found["expected"][10] == pytest.approx(1.5, abs=0.4)


def test_a_wide_table_is_split_and_still_blamed():
    rows = np.random.default_rng(0).normal(size=(100, 40))
    rows[7, 33] = 30
    found = pcli.outliers(rows, top=1)
    assert (found["row"][0], found["column"][0]) == (8, "x34")


def test_the_command(sh):
    sh.write("rows.csv", 'id,temp\n007,24\n"a,b",90.50\n009,\n')
    line = "pcli outliers rows.csv --model summer.pc --copy id"
    assert "--absent" in sh.refusal(line, 1)
    found = pd.read_csv(io.StringIO(sh(line + " --absent missing --top 2")), dtype=str)
    assert list(found.columns) == ["id", "row", "score", "p_value", "column", "value", "expected"]
    assert found[["id", "row", "value"]].to_numpy().tolist() == [["a,b", "2", "90.50"], ["007", "1", "24"]]


def test_a_pipe_is_read_like_a_file(sh):
    assert sh("cat january.csv | pcli outliers -") == sh("pcli outliers january.csv")
    assert "<stdin>:3" in sh.refusal(r"printf 'a,b\n1,2\n3,oops\n' | pcli outliers - --real b", 1)


def test_refusals():
    with pytest.raises(pcli.BadInput, match="--ignore goes without --model"):
        pcli.outliers({"x": [1.0]}, joint(), ignore="x")
    with pytest.raises(pcli.BadInput, match="two columns called score"):
        pcli.outliers({"score": [1.5, 2.5]}, copy="score")
    with pytest.raises(pcli.BadInput, match="at least 2 rows"):
        Detector(XYZ, correlated(1))


def test_a_detector_blames_a_label_that_it_has_not_seen():
    rows = correlated(200)
    rows[:, 2] = rows[:, 0] > 0
    detector = Detector((*XYZ[:2], Variable("sign", ("minus", "plus"))), rows)
    asked = np.array([[1.0, 1.0, -1.0]])
    assert detector.rank(asked)[1][0] < 0.01
    assert np.ravel(detector.blame(asked)).tolist() == [2, 1]
