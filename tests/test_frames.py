"""Tables come back as they went in: types, index, absent and copied columns, medians and masks."""

import datetime
import io

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pcli

pd = pytest.importorskip("pandas")

DAY = """circuit 1
var sky categorical sun rain
var temp real
sun = indicator sky sun
rain = indicator sky rain
warm = gaussian temp mean=24 std=3
cool = gaussian temp mean=12 std=4
good = product sun warm
bad = product rain cool
day = sum 0.7*good 0.3*bad
"""
LONG = 2**62 + 1  # float64 rounds it
DAYS = pd.to_datetime(["2021-03-04", "2021-03-05", "2021-03-06", None])


def below(temp):
    return 0.7 * stats.norm.cdf(temp, 24, 3) + 0.3 * stats.norm.cdf(temp, 12, 4)


@pytest.fixture
def day():
    return pcli.loads(DAY)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([True, True, False, None], dtype="boolean"),
        pd.Series([True, True, False, None], dtype=object),
        pd.Series([3, 3, 4, None], dtype="Int8"),
        pd.Series([3, 3, 4, None], dtype="float32"),
        pd.Series([LONG, LONG, LONG + 1, None], dtype="Int64"),
        pd.Series([LONG, LONG, LONG + 1, None], dtype=pd.CategoricalDtype([LONG + 1, LONG])),
        pd.Series(["b", "b", "a", None], dtype=pd.CategoricalDtype(["c", "b", "a"], ordered=True)),
        pd.Series(["007", "007", "008", None], dtype="string"),
        pd.Series(DAYS[[0, 0, 1, 3]]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_state_comes_back_in_its_columns_type(column):
    rows = pd.DataFrame({"other": list("wxyz"), "v": column}).set_axis([7, 7, 2, 5])
    before = rows.copy()
    model = pcli.learn(pd.concat([rows[["v"]]] * 9), categorical="v", structure="chow-liu")
    expected = rows.assign(v=column.iloc[[0, 1, 2, 0]].array)
    pd.testing.assert_frame_equal(pcli.impute(model, rows, as_frame=True), expected, check_exact=True)
    pd.testing.assert_frame_equal(rows, before)
    assert np.array_equal(pcli.impute(model, rows)["v"], np.asarray(expected["v"]))
    # The likeliest state is not among the cells here.
    assert pcli.impute(model, rows[2:], as_frame=True)["v"].equals(expected["v"][2:])
    labels = pcli.predict(model, rows, "v", label=True, as_frame=True)["label"]
    assert labels.dtype == column.dtype and labels.tolist() == [column[0]] * 4 and labels.index.equals(rows.index)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(DAYS),
        pd.Series(DAYS.as_unit("ns")),
        pd.Series(DAYS.tz_localize("Asia/Tokyo")),
        pd.Series([*DAYS[:3].date, None]),
        pd.Series(["2021-03-04", "2021-03-05", "2021-03-06", None]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_a_date_comes_back_in_its_columns_type(column):
    rows = pd.DataFrame({"d": column})
    model = pcli.learn(pd.concat([rows] * 20), dates="d", leaf="gaussian", units=1, epochs=2)
    filled = pcli.impute(model, rows, as_frame=True)["d"]
    assert filled.dtype == column.dtype and filled[:3].equals(column[:3])
    assert type(filled[3]) is type(column[0]) and column[0] < filled[3] < column[2]


def test_lists_and_arrays_keep_their_types():
    p = pcli.categorical("ok", {"True": 0.9, "False": 0.1}) * pcli.categorical("n", {"1": 0.2, str(LONG): 0.8})
    filled = pcli.impute(p, {"ok": [False, None], "n": [1, None]})
    assert filled["ok"].dtype == bool and filled["ok"].tolist() == [False, True] and filled["n"].tolist() == [1, LONG]
    masked = np.ma.array([1, 1], np.int8, mask=[False, True])
    assert pcli.impute(p, {"ok": ["False", None], "n": masked})["n"].tolist() == [1, LONG]
    assert pcli.impute(p, {"ok": ["False", None], "n": masked})["ok"].tolist() == ["False", "True"]
    dated = pcli.learn({"d": [datetime.date(2021, 3, day) for day in (4, 5, 6)] * 9}, dates="d", epochs=0)
    assert type(pcli.impute(dated, {"d": [datetime.date(2021, 3, 4), None]})["d"][1]) is datetime.date


def test_a_dtype_widens_where_it_would_change_a_value(day):
    rows = pd.DataFrame({"sky": pd.Categorical(["rain", None]), "temp": pd.array([None, 24], "Int64")})
    assert pcli.impute(day, rows, as_frame=True).to_dict("list") == {"sky": ["rain", "sun"], "temp": [12, 24]}
    filled = pcli.impute(day, rows.assign(sky=None), as_frame=True)
    assert filled["temp"].tolist() == approx([0.7 * 24 + 0.3 * 12, 24])


def test_one_row(day):
    expected = [0.7 * stats.norm.pdf(20, 24, 3)]
    assert pcli.eval(day, {"temp": 20, "sky": "sun"}) == approx(expected)
    row = pd.Series({"temp": 20, "sky": "sun", "id": "a"}, name="first")
    assert pcli.eval(day, row, as_frame=True).to_dict() == {"value": {"first": approx(expected[0])}}
    assert pcli.impute(day, {"sky": "rain", "temp": None})["temp"] == approx([12])
    assert pcli.eval(pcli.gaussian("x", 0, 1), pd.Series([0, 1])) == approx(stats.norm.pdf([0, 1]))  # a column


def test_frames_of_other_tables(day, sh):
    sh.write("rows.csv", "id,temp\n007,\n")
    filled = pcli.impute(day, sh.folder / "rows.csv", absent="missing", as_frame=True)
    assert filled.to_dict("list") == {"id": ["007"], "temp": [approx(20.4)], "sky": ["sun"]}
    assert list(pcli.sample(day, 2, as_frame=True)) == list(pcli.map(day, as_frame=True)) == ["sky", "temp"]
    rows = pd.DataFrame({"id": pd.array([LONG, None], "Int64"), "sky": ["sun", "rain"]}, index=["a", "b"])
    found = pcli.predict(day, rows, "temp", copy="id", as_frame=True)
    assert list(found) == ["id", "mean", "std"] and found["id"].equals(rows["id"])
    assert pcli.predict(day, rows, "temp", copy="id")["id"][0] == LONG
    means = pcli.expect_rows(day, pcli.polynomial("temp", [0, 1]), rows, as_frame=True)
    assert means["expectation"].to_dict() == approx({"a": 24, "b": 12})


def test_absent_columns(day, sh):
    sh.write("day.pc", DAY)
    sh.write("few.csv", "id;temp\r\n007;10,5\r\n008;\r\n")
    for command in ("eval day.pc few.csv", "impute day.pc few.csv", "learn few.csv --init day.pc -o m.h5"):
        assert "--absent missing" in sh.attempt(f"pcli {command}").stderr
    density = 0.7 * stats.norm.pdf(10.5, 24, 3) + 0.3 * stats.norm.pdf(10.5, 12, 4)
    assert list(map(float, sh("pcli eval day.pc few.csv --absent missing").split())) == approx([density, 1])
    filled = sh("pcli impute day.pc few.csv --absent missing --mask mask.csv").splitlines()
    assert filled[:2] == ["id;temp;sky", "007;10,5;rain"]
    assert (sh.folder / "mask.csv").read_text() == "id,temp,sky\n0,0,1\n0,1,1\n"
    assert pcli.predict(day, {"temp": [1]}, "temp", absent="missing")["mean"] == approx([20.4])
    temps = np.random.default_rng(0).normal(20, 5, 50)
    refitted = pcli.learn({"temp": temps}, init=day, epochs=1, absent="missing")
    assert pcli.dumps(refitted) == pcli.dumps(pcli.learn({"temp": temps, "sky": [None] * 50}, init=day, epochs=1))


def test_copied_cells_are_untouched(sh):
    sh.write("day.pc", DAY)
    sh.write("rows.csv", 'sky;id;note\nsun;007;"a, ""b"""\nrain;1.50;NA\n')
    lines = sh("pcli predict day.pc rows.csv --target temp --copy note,id").splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == ["note,id", '"a, ""b""",007', "NA,1.50"]
    assert "no column 'key'" in sh.attempt("pcli predict day.pc rows.csv --target temp --copy key").stderr
    assert "two columns" in sh.attempt("pcli predict day.pc rows.csv --target temp --copy id,id").stderr


def test_medians(day, sh):
    filled = pcli.impute(day, {"sky": [None, "rain", None], "temp": [None, None, 10]}, "median")
    assert below(filled["temp"][0]) == approx(0.5) and filled["temp"][1:] == approx([12, 10])
    assert filled["sky"].tolist() == ["sun", "rain", "rain"]
    stepped = pcli.loads(DAY.replace("circuit 1", "circuit 2").replace("temp real", "temp real step=1"))
    row = {"sky": None, "temp": None}
    assert pcli.impute(stepped, row, "median")["temp"] == np.rint(filled["temp"][0])
    assert pcli.impute(stepped, row, "median", continuous=True)["temp"] == approx(filled["temp"][:1])
    joint = pcli.loads("circuit 1\nvar x real\nvar y real\ng = gaussian x,y mean=1,2 covariance=1,0.5,0.5,1\n")
    both = pcli.impute(joint, {"x": [None, None, 3], "y": [4, None, None]}, "median")
    assert both["x"] == approx([2, 1, 3]) and both["y"] == approx([4, 2, 3])
    sh.write("day.pc", DAY)
    sh.write("rows.csv", "sky,temp\n,\nsun,\n")
    assert below(pd.read_csv(io.StringIO(sh("pcli impute day.pc rows.csv --method median")))["temp"][0]) == approx(0.5)


def test_a_refused_table_leaves_the_mask_as_it_was(sh):
    sh.write("day.pc", DAY)
    sh.write("rows.csv", "sky,temp\nfog,\n")
    sh.write("mask.csv", "old")
    assert sh.attempt("pcli impute day.pc rows.csv --mask mask.csv").returncode == 1
    assert sh.attempt("pcli impute day.pc rows.csv --mask mask.csv -o ./mask.csv").returncode == 2
    assert (sh.folder / "mask.csv").read_text() == "old"


def test_plot_returns_its_figure(day):
    pytest.importorskip("matplotlib")
    figure = pcli.plot(day, variables="temp")
    assert figure.axes[0].get_xlabel() == "temp" and figure._repr_png_().startswith(b"\x89PNG")


def test_a_notebook_shows_names_as_text():
    shown = pcli.categorical("<script>", {"a&b": 0.5, "<i>": 0.5})._repr_html_()
    assert "&lt;script&gt;" in shown and "a&amp;b, &lt;i&gt;" in shown and "<script" not in shown
