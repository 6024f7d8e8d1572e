"""Rows in and out of circuits with domains, against scipy's distributions and against enumeration of the cells."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import pcli
from pcli.leaves.domains import Domain
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.likeliest import likeliest
from pcli.leaves.real.masses import CellMasses
from pcli.leaves.real.splines import Splines

SHOP = """circuit 2
var kind categorical a b
var n real step=1 bounds=0,inf
var tip real bounds=0,inf points=0 point_width=0.2
is_a = indicator kind a
is_b = indicator kind b
few = gaussian n mean=2.2 std=0.4
many = gaussian n mean=3.4 std=2
none = uniform tip low=-0.1 high=0.1
some = gaussian tip mean=1 std=0.7
pa = product is_a few none
pb = product is_b many some
out = sum 0.4*pa 0.6*pb
"""
FEW, MANY, SOME = stats.norm(2.2, 0.4), stats.norm(3.4, 2), stats.norm(1, 0.7)

WAGES = """circuit 2
var works categorical no yes
var wage real step=0.5
var wage_missing categorical no yes marks=wage
idle = indicator works no
busy = indicator works yes
shown = indicator wage_missing no
hidden = indicator wage_missing yes
low = gaussian wage mean=10 std=1
high = gaussian wage mean=30 std=1
unseen = gaussian wage mean=500 std=1
a = product idle shown low
b = product idle hidden unseen
c = product busy shown high
d = product busy hidden unseen
out = sum 0.1*a 0.4*b 0.45*c 0.05*d
"""


def cell(distribution, value, width=1):
    return distribution.cdf(value + width / 2) - distribution.cdf(value - width / 2)


@pytest.fixture
def shop(parse):
    return parse(SHOP, "shop.pc")


@pytest.fixture
def wages(parse):
    return parse(WAGES, "wages.pc")


def kinked(rng, count):
    """Gaussians behind one spline whose slope jumps by orders of magnitude."""
    x = np.cumsum(rng.lognormal(-1, 1.5, 25))
    y = np.cumsum(rng.uniform(0.05, 0.4, 25)) - 3
    return RealLeaves.gaussians(0, rng.normal(size=count), rng.lognormal(-1, 1, count)).after(Splines.linear(x, y)), x


@pytest.mark.parametrize("step", [1e-9, 1e-4, 0.02, 0.3, 50])
def test_cell_masses_are_the_integrals_of_every_kind_of_leaf(leaf, step):
    rng = np.random.default_rng(0)
    shared, knots = kinked(rng, 6)
    definitions = [
        "flow x x=0,1,3 y=-1,0,2 slopes=1,3,0.5 lambdas=0.3,0.6",
        "gaussian x mean=1 std=2 within=0.5,2",
        "uniform x low=1 high=1.7",
        "polynomial x 1 -1 within=0,3",
    ]
    leaves = RealLeaves.join([shared, *(leaf(text).leaves.batch(RealLeaves) for text in definitions)])
    middles = np.r_[knots[:8], 0, 0.3, 0.5, 1.2, 2, 3, -40, 300]
    starts, stops = middles - step / 2, middles + step / 2
    found = CellMasses(leaves).on(starts, stops)
    for at, (start, stop) in enumerate(zip(starts, stops)):
        expected = leaves.within(np.maximum(leaves.low, start), np.minimum(leaves.high, stop)).integrals()
        assert_allclose(found.log[:, at], expected.log, atol=2e-10, rtol=1e-13)
        assert (found.negative[:, at] == expected.negative)[expected.nonzero].all()


def test_leaves_that_share_a_spline_need_no_integral_for_each_cell(monkeypatch):
    leaves, knots = kinked(np.random.default_rng(0), 6)
    sizes = []
    integrals = RealLeaves.integrals
    monkeypatch.setattr(RealLeaves, "integrals", lambda self: sizes.append(len(self)) or integrals(self))
    for width in 1e-9, 1:
        assert np.isfinite(CellMasses(leaves).on(knots, knots + width).log).all()
    assert sum(sizes) == 0


def test_cell_masses_keep_their_digits_when_narrow_or_far_out():
    masses = CellMasses(RealLeaves.gaussians(0, np.zeros(1), np.ones(1)))
    starts = np.array([0.3, -8, 60.0])
    widths = (starts + 1e-9) - starts
    expected = stats.norm.logpdf(starts + widths / 2) + np.log(widths)
    assert_allclose(masses.on(starts, starts + widths).log[0], expected, atol=1e-11, rtol=0)
    assert masses.on(np.array([60.0]), np.array([61.0])).log[0, 0] == approx(stats.norm.logsf(60), abs=1e-11)


@pytest.mark.parametrize("step", [0.1, 1, 4])
def test_a_leafs_likeliest_cell_is_the_best_of_all(step):
    leaves, knots = kinked(np.random.default_rng(1), 30)
    domain = Domain(step)
    values = domain.recorded(np.arange(-60, knots[-1] + 60, step))
    masses = CellMasses(leaves).on(*domain.cells(values)).log
    found, heights = likeliest(leaves, domain)
    assert_allclose(heights + np.log(step), masses.max(axis=1), atol=1e-9)
    assert (found == values[masses.argmax(axis=1)]).all()
    assert (found != domain.recorded(leaves.modes()[0])).any()


def test_samples_are_recorded_values_with_their_cells_masses(shop):
    drawn = pcli.sample(shop, 100_000)
    inside = 0.4 * FEW.sf(-0.5) + 0.6 * MANY.sf(-0.5) * SOME.sf(-0.1)
    for n in range(4):
        expected = 0.4 * cell(FEW, n) + 0.6 * cell(MANY, n) * SOME.sf(-0.1)
        assert np.mean(drawn["n"] == n) == approx(expected / inside, abs=0.005)
    zeros = 0.4 + 0.6 * MANY.sf(-0.5) * cell(SOME, 0, 0.2)
    assert np.mean(drawn["tip"] == 0) == approx(zeros / inside, abs=0.005)
    assert drawn["n"].min() == drawn["tip"].min() == 0 and not (drawn["n"] % 1).any()
    loose = pcli.sample(shop, 1000, continuous=True)
    assert len(set(loose["n"])) == 1000 and loose["tip"].min() < -0.1


@pytest.mark.parametrize(
    "formula",
    ["n < 3", "n <= 3", "n > 2.7", "n != 2", "tip > 0", "tip > 0.05", "tip < 0.05", "n < 0", "tip < 0 or n > 8"],
)
def test_rounded_rows_satisfy_their_condition(shop, formula):
    for rows in pcli.sample(shop, 3000, given=formula), pcli.map(shop, given=formula):
        assert pd.DataFrame(rows).eval(formula).all()
        assert not (rows["n"] % 1).any()


def test_commands_spell_values_as_the_columns_do(sh, shop):
    assert sh("pcli map shop.pc") == "kind,n,tip\na,2,0\n"
    assert sh("pcli map shop.pc --given 'n = 2.5'") == "kind,n,tip\na,2.5,0\n"
    assert sh("pcli map shop.pc --continuous").splitlines()[1].startswith("a,2.2,")
    assert sh("pcli sample shop.pc --given 'n = 7 and tip = 0' --continuous") == "kind,n,tip\nb,7,0\n"
    sh.write("gaps.csv", "kind,n,tip\nb,,0.30\na,2.0,\n")
    assert sh("pcli impute shop.pc gaps.csv") == "kind,n,tip\nb,3,0.30\na,2.0,0\n"
    assert pd.read_csv(io.StringIO(sh("pcli impute shop.pc gaps.csv --continuous")))["n"][0] == approx(3.4)


def test_a_circuit_wholly_beyond_its_bounds_has_no_rows(parse):
    beyond = parse("circuit 2\nvar x real step=1 bounds=0,5\nu = uniform x low=7 high=9\n")
    for ask in (
        (lambda: pcli.sample(beyond, 1)),
        (lambda: pcli.map(beyond)),
        (lambda: pcli.impute(beyond, {"x": [None]})),
    ):
        with pytest.raises(pcli.NotTractable, match="bounds"):
            ask()
    assert pcli.sample(beyond, 9, continuous=True)["x"].min() >= 7


def test_map_is_the_likeliest_row_and_not_the_rounded_mode(parse):
    p = parse(
        "circuit 2\nvar x real step=1\nthin = gaussian x mean=0 std=0.01 within=-inf,2.5\n"
        "wide = gaussian x mean=6.2 std=0.5 within=2.5,inf\nout = sum 0.2*thin 0.8*wide\n"
    )
    assert pcli.map(p)["x"] == pcli.impute(p, {"x": [None]}, "map")["x"] == 6
    assert pcli.map(p, continuous=True)["x"] == pcli.impute(p, {"x": [None]}, "map", continuous=True)["x"] == 0


def test_map_refuses_where_two_terms_share_a_cell(parse):
    text = "circuit 2\nvar x real step=1\na = uniform x low=0.7 high=1\nb = uniform x low={} high=3.2\nout = sum a b\n"
    with pytest.raises(pcli.NotTractable, match="cuts through their cells"):
        pcli.map(parse(text.format(1)))
    assert pcli.map(parse(text.format(1)), approximate=True)["x"] == pcli.map(parse(text.format(1.6)))["x"] == 1


def test_an_observed_value_stands_for_its_cell(shop):
    rows = {"n": [3, 3, 2.5, -2, None], "tip": [None, 0, 0.05, None, 0]}
    a = 0.4 * np.array([cell(FEW, 3), cell(FEW, 3), FEW.pdf(2.5) * 5, cell(FEW, -2), 1])
    zero = cell(SOME, 0, 0.2)
    b = 0.6 * np.array([cell(MANY, 3), cell(MANY, 3) * zero, MANY.pdf(2.5) * SOME.pdf(0.05), cell(MANY, -2), zero])
    predicted = pcli.predict(shop, rows, "kind")["a"]
    assert_allclose(predicted, a / (a + b), rtol=1e-10)
    assert predicted[1] == approx(pcli.prob(shop, "kind = a", given="n = 3 and tip = 0"), rel=1e-10)
    assert pcli.eval(shop, {"kind": ["b"], "n": [3], "tip": [0]}) == approx(0.6 * MANY.pdf(3) * SOME.pdf(0))

    many = {"kind": [None] * 20_000, "n": [3] * 20_000, "tip": [None] * 20_000}
    inside = b[0] * SOME.sf(-0.1)
    assert np.mean(pcli.impute(shop, many, "sample")["kind"] == "a") == approx(a[0] / (a[0] + inside), abs=0.01)


def test_impute_weighs_cells_and_not_the_densities_at_their_middles(parse):
    p = parse(SHOP.replace("mean=2.2 std=0.4", "mean=2.4 std=0.05"))
    for method in "mean", "map":
        assert pcli.impute(p, {"kind": [None], "n": [2], "tip": [None]}, method)["kind"] == "a"


@pytest.mark.parametrize("mixed", [False, True], ids=["factorised", "mixtures"])
def test_row_expectations_read_p_on_cells_and_f_at_values(shop, parse, mixed):
    body = "s = sum x y\nf = product s t\n" if mixed else "u = product x t\nv = product y t\nf = sum u v\n"
    leaves = "x = polynomial n 0 0 1\ny = polynomial n 5\nt = polynomial tip 1 1\n"
    f = parse("circuit 1\nvar n real\nvar tip real\n" + leaves + body)
    found = pcli.expect_rows(shop, f, {"n": [3, None], "tip": [None, 0]})
    weights = [0.4 * cell(FEW, 3), 0.6 * cell(MANY, 3)]
    assert found[0] == approx(14 * np.average([1, 2], weights=weights), rel=1e-10)
    weights = [0.4, 0.6 * cell(SOME, 0, 0.2)]
    assert found[1] == approx(5 + np.average([FEW.moment(2), MANY.moment(2)], weights=weights), rel=1e-10)
    assert found[0] == approx(pcli.expect(shop, f, given="n = 3"), rel=1e-10)


def test_dates_come_back_as_dates(sh, parse):
    p = parse(
        'circuit 2\nvar day real step=1 dates=%Y%m%d\nvar at real step=60 dates="%Y-%m-%dT%H:%MZ"\n'
        "d = gaussian day mean=18690.2 std=3\nt = gaussian at mean=1.6e9 std=100\nout = product d t\n"
    )
    best = pcli.map(p)
    assert best["day"].dtype == "datetime64[D]" and best["day"][0] == np.datetime64("2021-03-04")
    assert list(best["at"]) == ["2020-09-13T12:27Z"]
    assert sh("pcli map c.pc") == "day,at\n20210304,2020-09-13T12:27Z\n"
    assert pcli.map(p, continuous=True)["day"][0] == np.datetime64("2021-03-04T04:48")
    for continuous in False, True:
        drawn = pcli.sample(p, 50, continuous=continuous)
        days = (drawn["day"] - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        density = pcli.eval(p, {**drawn, "at": [None] * 50})
        assert_allclose(density, stats.norm(18690.2, 3).pdf(days), rtol=1e-8)
        assert (pcli.impute(p, drawn)["day"] == drawn["day"]).all()


def test_markers_become_gaps(sh, wages):
    drawn = pd.DataFrame(pcli.sample(wages, 20_000))
    assert list(drawn) == ["works", "wage"] and drawn["wage"].max() < 40
    assert drawn["wage"].isna().groupby(drawn["works"]).mean().tolist() == approx([0.8, 0.1], abs=0.015)
    assert sh("pcli map wages.pc --given 'works = no'") == "works,wage\nno,\n"
    assert not np.isnan(pcli.sample(wages, 100, given="wage > 20")["wage"]).any()
    assert list(pcli.sample(wages, 1, given="wage = 500")["wage"]) == [500]
    assert np.isnan(pcli.sample(wages, 100, given="wage > 20 or wage_missing = yes")["wage"]).any()
    assert list(pcli.sample(pcli.marginalize(wages, out="wage"), 1)) == ["works", "wage_missing"]


def test_a_marked_label_and_a_marked_date_are_left_empty(sh, parse):
    p = parse(
        "circuit 2\nvar c categorical x y\nvar c_missing categorical no yes marks=c\n"
        "var d real step=1 dates=%Y-%m-%d\nvar d_missing categorical no yes marks=d\n"
        "a = categorical c 1 1\nb = indicator c_missing yes\ne = gaussian d mean=0 std=1\n"
        "f = indicator d_missing yes\nout = product a b e f\n"
    )
    drawn = pcli.sample(p, 1)
    assert drawn["c"][0] is None and np.isnat(drawn["d"][0])
    assert sh("pcli sample c.pc") == "c,d\n,\n"
    assert pcli.impute(p, drawn)["d"][0] == np.datetime64("1970-01-01")  # though no row can have one


@pytest.mark.parametrize("method", ["mean", "map", "sample"])
def test_a_gap_is_filled_as_if_it_had_been_recorded(wages, method):
    for rows in {"works": ["no", "yes"], "wage": [None, None]}, [["no", None], ["yes", None]]:
        filled = pcli.impute(wages, rows, method)
        assert list(filled) == ["works", "wage"]
        assert filled["wage"] == approx([10, 30], abs=4 if method == "sample" else 0)


def test_predictions_read_the_other_columns_markers_only(sh, wages):
    rows = {"works": ["no", "no"], "wage": [None, 10]}
    assert pcli.predict(wages, rows, "works")["no"] == approx([0.4 / 0.45, 1])
    mean = pcli.moment(wages, "wage", given="works = no and wage_missing = no")
    assert pcli.predict(wages, rows, "wage")["mean"] == approx([mean, mean])
    assert pcli.predict(wages, rows, "wage_missing")["yes"] == approx([0.8, 0.8])
    assert pcli.predict(wages, {"works": ["yes"]}, "wage_missing")["yes"] == approx([0.1])
    sh.write("wage.pc", "circuit 1\nvar wage real\nf = polynomial wage 0 1\n")
    assert pcli.expect_rows(wages, sh.folder / "wage.pc", rows) == approx([mean, 10])


def test_the_estimator_samples_what_its_columns_hold():
    estimator = pytest.importorskip("pcli.sklearn").CircuitDensity(deterministic=True, dates="day", gaps=True)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": rng.poisson(40, 400), "grade": rng.choice([1, 2, np.nan], 400)})
    frame["word"] = rng.choice(np.array(["a", "b", None]), 400)
    frame["day"] = np.datetime64("2021-01-01") + rng.integers(300, size=400)
    drawn = estimator.fit(frame).sample(2000)
    assert list(drawn) == list(frame) and not (drawn["n"] % 1).any()
    assert drawn.isna().mean().tolist() == approx(frame.isna().mean().tolist(), abs=0.06)
    assert drawn["grade"].dtype == float and drawn["day"].dt.year.median() == 2021
    assert np.isfinite(estimator.score_samples(drawn)).all()
    assert estimator.sample(50, continuous=True)["n"].nunique() == 50

    array = frame[["n", "grade"]].to_numpy()
    drawn = estimator.set_params(dates=()).fit(array).sample(200)
    assert drawn.shape == (200, 2) and np.isnan(drawn[:, 1]).any()
    assert np.isfinite(estimator.score_samples(drawn)).all()
