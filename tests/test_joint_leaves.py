"""What is exact for every kind of joint leaf, against scipy's densities and plain quadrature."""

from itertools import pairwise, product

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose
from scipy import stats

import pcli
from joint_examples import HEAD, KINDS, NAMES, Law, Mixture, bent, values
from pcli.io.circuits import to_record
from pcli.leaves.domains import Domain
from pcli.leaves.joint import student
from pcli.pictures.bins import Bins
from pcli.pictures.marginals import Marginals
from pcli_formats import hdf5

ROWS = np.random.default_rng(0).normal(size=(6, 3))
CHANCE = 1e-6  # with which a correct sampler fails one comparison
PAIR = "p = gaussian x,y mean=0,1 covariance=1,0.5,0.5,2"
SPLINE = "spline x=0,1 y=0,1 slopes=2,0.5 lambdas=0.25"  # the Möbius map 2x / (1 + x) on [0, 1]


@pytest.fixture(params=KINDS, scope="module")
def mix(request):
    return Mixture(*(Law.random(seed, **KINDS[request.param]) for seed in (1, 2)))


def gapped(*axes):
    rows = ROWS.copy()
    rows[:, axes] = nan
    return rows


def table(rows):
    return dict(zip(NAMES, np.atleast_2d(np.array(rows, float)).T))


def moments(x, masses):
    mean = x @ masses / masses.sum()
    return mean, np.sqrt((x - mean) ** 2 @ masses / masses.sum())


def assert_drawn_from(sample, mix, row, axis, low=-inf, high=inf):
    edges = np.r_[low, np.quantile(sample[:200], [0.1, 0.3, 0.5, 0.7, 0.9]), high]
    masses = np.array([mix.along(row, axis, *ends)[1].sum() for ends in pairwise(edges)])
    counts, _ = np.histogram(sample[200:], edges)
    assert stats.chisquare(counts, masses / masses.sum() * len(sample[200:])).pvalue > CHANCE


def test_values_with_any_gaps(mix):
    blocks = [np.where(gaps, nan, ROWS) for gaps in product([False, True], repeat=3)]
    assert_allclose(values(mix.circuit, np.concatenate(blocks)), np.concatenate(list(map(mix.pdf, blocks))), 1e-11)


def test_many_whole_rows_take_the_shortcuts(mix):
    rows = np.random.default_rng(1).normal(size=(300, 3))
    for own in (mix, Mixture(mix.laws[0])):  # the second is deterministic
        assert_allclose(values(own.circuit, rows), own.pdf(rows), 1e-11)


@pytest.mark.parametrize("keep", ["xz", "y", "z"])
def test_marginals(mix, keep, tmp_path):
    marginal = pcli.loads(pcli.dumps(pcli.marginalize(mix.circuit, keep=list(keep))))
    gone = [axis for axis, name in enumerate(NAMES) if name not in keep]
    assert_allclose(values(marginal, ROWS), mix.pdf(gapped(*gone)), 1e-11)
    assert_allclose(pcli.integrate(marginal), 1, 1e-9)


@pytest.mark.parametrize("given", [{"y": 0.4}, {"x": -1.0, "z": 2.2}])
def test_observed_values(mix, given):
    seen = np.array([given.get(name, nan) for name in NAMES])
    expected = mix.pdf(np.where(np.isnan(seen), ROWS, seen)) / mix.pdf(seen)
    assert_allclose(values(pcli.condition(mix.circuit, given), ROWS), expected, 1e-9)


@pytest.mark.parametrize(("low", "high"), [(-50, 0.5), (0.3, 0.3 + 1e-9), (5, 9)])
def test_an_interval_alone_and_beside_a_value(mix, low, high):
    formula = f"z >= {low} and z < {high!r}"
    assert_allclose(pcli.prob(mix.circuit, formula), mix.along([nan] * 3, 2, low, high)[1].sum(), 1e-6)
    expected = mix.along([0.7, nan, nan], 2, low, high)[1].sum() / mix.pdf([0.7, nan, nan])
    assert_allclose(pcli.prob(mix.circuit, formula, given="x = 0.7"), expected, 1e-6)


def test_values_under_an_interval(mix):
    cut = pcli.loads(pcli.dumps(pcli.condition(mix.circuit, "y < 0.2")))
    mass = mix.along([nan] * 3, 1, high=0.2)[1].sum()
    assert_allclose(values(cut, ROWS), mix.pdf(ROWS) * (ROWS[:, 1] < 0.2) / mass, 1e-9)
    assert_allclose(values(cut, [0.5, nan, nan]), mix.along([0.5, nan, nan], 1, high=0.2)[1].sum() / mass, 1e-9)


@pytest.mark.parametrize("row", [[nan, 0.3, -1], [nan, nan, 3], [nan, nan, nan]])
def test_predictions_and_imputed_means(mix, row):
    filled = pcli.impute(mix.circuit, table(row))
    for axis in np.flatnonzero(np.isnan(row)):
        expected = moments(*mix.along(row, axis))
        found = pcli.predict(mix.circuit, table(row), target=NAMES[axis])
        assert_allclose([found["mean"][0], found["std"][0]], expected, 1e-8)
        assert_allclose(filled[NAMES[axis]], expected[0], 1e-8)


def test_predictions_under_an_interval(mix):
    found = pcli.predict(mix.circuit, table([0.3, nan, nan]), target="z", given="z > 0.5")
    assert_allclose([found["mean"][0], found["std"][0]], moments(*mix.along([0.3, nan, nan], 2, 0.5)), 1e-8)


def test_predictions_beside_an_interval(mix):
    def predict():
        return pcli.predict(mix.circuit, table([0.3, nan, nan]), target="y", given="z > 0.5 and z < 1")

    if mix.laws[0].splines:
        with pytest.raises(pcli.NotTractable, match="--method sample"):
            predict()
        return
    z, weights = np.polynomial.legendre.leggauss(12)
    lines = [mix.along([0.3, nan, 0.75 + node / 4], 1) for node in z]
    expected = moments(lines[0][0], weights @ [masses for _, masses in lines])
    assert_allclose([predict()["mean"][0], predict()["std"][0]], expected, 1e-8)


def test_a_moment_of_one_variable(mix):
    y, masses = mix.along([0.3, nan, nan], 1)
    assert_allclose(pcli.moment(mix.circuit, "y", order=2, given="x = 0.3"), y**2 @ masses / masses.sum(), 1e-8)


def test_quantiles(mix):
    found = pcli.predict(mix.circuit, table([0.3, nan, nan]), target="y", quantiles=[0.1])["q0.1"][0]
    assert_allclose(mix.along([0.3, nan, nan], 1, high=found)[1].sum() / mix.pdf([0.3, nan, nan]), 0.1, 1e-7)


def test_samples(mix):
    assert_drawn_from(pcli.sample(mix.circuit, 6000)["z"], mix, [nan] * 3, 2)
    assert_drawn_from(pcli.sample(mix.circuit, 6000, given="x = 2.5")["y"], mix, [2.5, nan, nan], 1)
    filled = pcli.impute(mix.circuit, table([[nan, -2, 0.1]] * 6000), method="sample")
    assert_drawn_from(filled["x"], mix, [nan, -2, 0.1], 0)


def test_samples_under_an_interval(mix):
    drawn = pcli.sample(mix.circuit, 6000, given="x = 0.5 and z >= 2.4")
    assert_drawn_from(drawn["z"], mix, [0.5, nan, nan], 2, low=2.4)
    narrow = pcli.sample(mix.circuit, 6000, given="x = 0.5 and z >= 2.4 and z < 2.4001")
    assert_drawn_from(narrow["y"], mix, [0.5, nan, 2.4], 1)


def test_far_tails_keep_their_digits():
    normal = pcli.loads(HEAD + PAIR)
    assert_allclose(pcli.prob(normal, "x > 100", log=True), stats.norm.logsf(100), 1e-12)
    assert_allclose(pcli.sample(normal, 500, given="x > 100")["y"].mean(), 51, atol=0.4)
    heavy = pcli.loads(HEAD + "p = flow x,y freedom=200 mean=0,0 scatter=1,0,0,1")
    log_tail = stats.t.logpdf(1e4, 200) + np.log(1e4 / 200)  # to first order, which is within 2e-6
    assert_allclose(pcli.prob(heavy, "x > 1e4", log=True), log_tail, atol=1e-5)
    assert_allclose(np.median(pcli.sample(heavy, 4000, given="x > 1e4")["x"]), 1e4 * 2 ** (1 / 200), 5e-4)


@pytest.mark.parametrize(("scale", "shift"), [(2.0, 0.5), (-0.5, 1.0)])
def test_an_affine_map_of_one_variable(mix, scale, shift):
    cut = pcli.condition(mix.circuit, "y < 1")
    moved = ROWS * [1, scale, 1] + [0, shift, 0]
    result = pcli.loads(pcli.dumps(pcli.transform(cut, f"y = affine scale={scale} shift={shift}")))
    assert_allclose(values(result, ROWS), values(cut, moved) * abs(scale), 1e-10)


def test_a_spline_of_one_variable(mix):
    rows = np.c_[np.linspace(0.1, 0.9, len(ROWS)), ROWS[:, 1:]]
    x = rows[:, 0]
    result = pcli.loads(pcli.dumps(pcli.transform(mix.circuit, f"x = {SPLINE}")))
    assert_allclose(values(result, rows), mix.pdf(np.c_[2 * x / (1 + x), rows[:, 1:]]) * 2 / (1 + x) ** 2, 1e-10)
    y, masses = mix.along([nan, 0.3, -1], 0, -60, 60)
    inside = np.clip(y, 0, 1)
    preimages = inside / (2 - inside) + (y - inside) * np.where(y < 0, 0.5, 2)
    found = pcli.predict(result, table([nan, 0.3, -1]), target="x")
    assert_allclose(found["mean"], moments(preimages, masses)[0], 1e-6)


def test_a_matrix(mix):
    turn = "z,x = affine matrix=1,2,-1,0.5 shift=0.1,0.2"
    if mix.laws[0].splines:
        with pytest.raises(pcli.NotTractable, match="behind splines"):
            pcli.transform(mix.circuit, turn)
        return
    x, y, z = ROWS.T
    moved = np.c_[0.5 * x - z + 0.2, y, z + 2 * x + 0.1]
    assert_allclose(values(pcli.transform(mix.circuit, turn), ROWS), 2.5 * mix.pdf(moved), 1e-10)
    with pytest.raises(pcli.BadInput, match="singular"):
        pcli.transform(mix.circuit, "x,y = affine matrix=1,2,2,4")


def test_a_matrix_across_leaves_has_a_witness():
    split = pcli.gaussian(["x", "y"]) * pcli.gaussian("z")
    with pytest.raises(pcli.NotTractable, match=r"τ-decomposable.* is on \{"):
        pcli.transform(split, "y,z = affine matrix=1,1,0,1")
    blocks = pcli.transform(split, "x,y,z = affine matrix=1,1,0,0,1,0,0,0,2")
    assert_allclose(values(blocks, ROWS), 2 * stats.norm.pdf(ROWS @ [[1, 0, 0], [1, 1, 0], [0, 0, 2]]).prod(axis=1))


def test_both_formats_keep_every_bit(mix, tmp_path):
    pcli.save(mix.circuit, tmp_path / "a.h5")
    text = pcli.dumps(pcli.load(tmp_path / "a.h5"))
    assert text.startswith("circuit 2\n")
    assert text.count("\nspline ") == (3 if mix.laws[0].splines else 0)
    assert (values(pcli.loads(text), ROWS) == values(mix.circuit, ROWS)).all()


def test_two_intervals_in_one_leaf_are_refused(mix):
    with pytest.raises(pcli.NotTractable, match="intervals on two variables"):
        pcli.prob(mix.circuit, "x < 0 and y < 0")


def test_a_learned_leaf_has_no_atlas_but_estimates():
    law = Law.random(1, splines=True)
    p = Mixture(law).circuit
    for refused in (pcli.entropy, pcli.log, pcli.map, lambda p: p * p, lambda p: p**0.5, pcli.exp):
        with pytest.raises(pcli.NotTractable):
            refused(p)
    drawn = np.array(list(pcli.sample(p, 4000, seed=5).values()))
    log_slopes = sum(np.log(bent(axis, drawn[axis])[1]).mean() for axis in range(3))
    entropy = stats.multivariate_normal(law.mean, law.scatter).entropy() - log_slopes
    assert_allclose(float(pcli.entropy(p, estimate=4000)), entropy, atol=0.2)


def test_a_stepped_variable_is_rounded_and_observed_as_it_is():
    p = pcli.loads("circuit 2\nvar x real step=0.5 bounds=-1,inf\nvar y real\n" + PAIR)
    drawn = pcli.sample(p, 300)["x"]
    assert drawn.min() == -1
    assert not (drawn % 0.5).any()
    assert_allclose(pcli.prob(p, "x = 1"), stats.norm.cdf(1.25) - stats.norm.cdf(0.75))
    assert_allclose(pcli.prob(p, "x <= 1"), stats.norm.cdf(1.25))
    assert_allclose(pcli.moment(p, ["y"], given="x = 1"), 1.5)
    assert_allclose(pcli.predict(p, {"x": [1.0], "y": [nan]}, target="y")["mean"], 1.5)
    assert_allclose(pcli.expect_rows(p, pcli.polynomial("y", [0, 1]), {"x": [1.0, 1.0], "y": [nan, 3]}), [1.5, 3])
    assert pcli.impute(p, {"x": [nan], "y": [3.6]})["x"] == [0.5]
    with pytest.raises(pcli.NotTractable, match="--continuous"):
        pcli.map(p)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("gaussian x,y mean=0,0 covariance=1,0.5,0.4,1", "not symmetric"),
        ("gaussian x,y mean=0,0 covariance=1,2,2,1", "not positive definite"),
        ("gaussian x,y mean=0,0 covariance=1,1,1,1", "not positive definite"),
        ("gaussian x,y mean=0,0 covariance=-1,0,0,1", "not positive definite"),
        ("gaussian x,y mean=0 covariance=1,0,0,1", "one number for each"),
        ("gaussian x,y mean=0,0 covariance=1,0,1", "2 rows of 2"),
        ("gaussian x,x mean=0,0 covariance=1,0,0,1", "twice"),
        ("gaussian x,w mean=0,0 covariance=1,0,0,1", "no declared variable"),
        ("uniform x,y low=0 high=1", "takes one variable"),
        ("flow x,y freedom=0 mean=0,0 scatter=1,0,0,1", "freedom must"),
        ("uniform x low=-1e308 high=1e308", "too far apart"),
    ],
)
def test_bad_leaves_are_told_with_their_line(line, complaint):
    with pytest.raises(pcli.BadInput, match=f":5: .*{complaint}"):
        pcli.loads(f"{HEAD}p = {line}")


def test_a_nearly_singular_pair_does_not_spoil_the_other_variable():
    law = Law(np.zeros(3), np.array([[1, 1 - 1e-12, 0.5], [1 - 1e-12, 1, 0.5], [0.5, 0.5, 2]]))
    assert_allclose(values(Mixture(law).circuit, gapped(0)), law.pdf(gapped(0)), 1e-12)


@pytest.mark.parametrize("given", [None, "z > 0.5"])
def test_pictures_show_the_marginals(mix, given):
    marginals = Marginals(pcli.condition(mix.circuit, given) if given else mix.circuit)
    low = 0.5 if given else -inf
    mass = mix.along([nan] * 3, 2, low)[1].sum()
    expected = [[mix.along([x, y, nan], 2, low)[1].sum() / mass for y in ROWS[:2, 1]] for x in ROWS[:3, 0]]
    assert_allclose(marginals.density({"x": ROWS[:3, 0], "y": ROWS[:2, 1]}), expected, 1e-8)
    bins = Bins.between(Domain(), np.array([0.6, 0.8, 1.0]))
    expected = [[mix.along([0.3, nan, nan], 2, start, start + 0.2)[1].sum() / mass for start in (0.6, 0.8)]]
    assert_allclose(marginals.density({"x": np.array([0.3]), "z": bins}), expected, 1e-6)


@pytest.mark.parametrize(
    ("key", "place", "value"),
    [
        ("joint_leaves", 1, 7),
        ("joint_forms", 0, 1),
        ("form_sizes", (0, 0), 2),
        ("form_variables", 1, 0),
        ("form_splines", 0, -1),
        ("form_freedoms", 0, -1),
        ("joint_numbers", -1, -1),
        ("joint_numbers", -2, 9),
        ("joint_knots", (0, 4), 0),
    ],
)
def test_a_bad_binary_file_names_its_key(key, place, value, tmp_path):
    record = to_record(Mixture(*(Law.random(seed, splines=True) for seed in (1, 2))).circuit)
    record.arrays[key][place] = value
    (tmp_path / "bad.h5").write_bytes(hdf5.write(record))
    with pytest.raises(pcli.BadInput, match=r"bad.h5: (joint|form)_"):
        pcli.load(tmp_path / "bad.h5")


@pytest.mark.parametrize("freedom", [0.5, 3, 8, 50, inf])
def test_the_base_has_the_mass_of_each_interval(freedom):
    low, width = (grid.ravel() for grid in np.meshgrid(np.linspace(-9, 1, 41), np.geomspace(0.05, 4, 25)))
    law = stats.t(freedom)
    assert_allclose(
        np.exp(student.log_mass(freedom, low, low + width, width)), law.cdf(low + width) - law.cdf(low), 1e-11
    )
