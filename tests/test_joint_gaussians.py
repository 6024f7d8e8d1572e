"""The atlas on joint Gaussians, against closed forms and Gauss-Hermite quadrature."""

from itertools import product

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from scipy import stats

import pcli
from joint_examples import HEAD, Law, Mixture, line_rule, values

ROWS = np.random.default_rng(0).normal(size=(6, 3))
A = Law.random(1)
B = Law.random(2)
P = Mixture(A).circuit
Q = Mixture(B).circuit
MIX = Mixture(A, B)
FINER = {
    "a product": "a = gaussian x mean=1 std=2\nb = gaussian y mean=0 std=1\nc = gaussian z mean=-1 std=3\nq = product a b c",
    "a pair": "a = gaussian z,x mean=0,1 covariance=1,0.5,0.5,2\nb = gaussian y mean=0 std=1\nq = product a b",
    "mixtures below": (
        "a = gaussian x mean=1 std=2\nb = gaussian x mean=-1 std=1\nc = gaussian y mean=0 std=1\n"
        "d = gaussian y mean=2 std=1\ne = gaussian z mean=0 std=2\nac = product a c\nbd = product b d\n"
        "ad = product a d\ns = sum 0.2*ac 0.5*bd 0.3*ad\nw = sum 2*e\nq = product s w"
    ),
    "fewer variables": "a = gaussian x mean=1 std=2\nb = exponential z slope=0.5\nq = product a b",
    "a polynomial": "a = polynomial x 1 -2 0 0.5 1\nb = polynomial y 3 1\nq = sum 1*a -2*b",
}


def mean_under(law, function, order=30):
    """E[function(rows)] under a normal law."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(order)
    grid = np.array(list(product(nodes, repeat=3)))
    weights = np.prod(list(product(weights / weights.sum(), repeat=3)), axis=1)
    return weights @ function(law.mean + grid @ np.linalg.cholesky(law.scatter).T)


def log_pdf(law, rows):
    return stats.multivariate_normal(law.mean, law.scatter).logpdf(rows)


def reread(circuit, folder):
    pcli.save(circuit, folder / "c.h5")
    return pcli.loads(pcli.dumps(pcli.load(folder / "c.h5")))


OPERATIONS = {
    "product": (lambda p, q: p * q, lambda p, q: p * q),
    "quotient": (lambda p, q: p / q, lambda p, q: p / q),
    "root": (lambda p, q: p**0.3, lambda p, q: p**0.3),
    "logarithm": (lambda p, q: pcli.log(p), lambda p, q: np.log(p)),
    "support": (lambda p, q: pcli.support(p), lambda p, q: p**0),
    "logarithms": (lambda p, q: p * pcli.log(q) * pcli.log(p), lambda p, q: p * np.log(q) * np.log(p)),
    "square of a difference": (lambda p, q: (p - q) ** 2, lambda p, q: (p - q) ** 2),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_are_pointwise_and_can_be_saved(name, tmp_path):
    on_circuits, on_numbers = OPERATIONS[name]
    result = reread(on_circuits(P, Q), tmp_path)
    assert_allclose(values(result, ROWS), on_numbers(A.pdf(ROWS), B.pdf(ROWS)), 1e-9)
    row = ROWS[0]
    moved = pcli.transform(result, "x,y = affine matrix=0,2,1,0")
    assert_allclose(values(moved, [row[1], row[0] / 2, row[2]]), 2 * values(result, row), 1e-9)


@pytest.mark.parametrize("name", FINER)
def test_products_with_finer_groups(name):
    q = pcli.loads(HEAD + FINER[name])
    for result in (MIX.circuit * q, q * MIX.circuit):
        assert_allclose(values(result, ROWS), MIX.pdf(ROWS) * values(q, ROWS), 1e-9)
    assert_allclose(pcli.expect(P, q), mean_under(A, lambda rows: values(q, rows)), 1e-6)


def test_groups_that_overlap():
    p = pcli.gaussian(["x", "y"], [0, 1], covariance=[[1, 0.5], [0.5, 2]]) * pcli.gaussian("z")
    q = pcli.gaussian("x", 1) * pcli.gaussian(["y", "z"], covariance=np.array([[1, -0.5], [-0.5, 1]]))
    assert_allclose(values(p * q, ROWS), values(p, ROWS) * values(q, ROWS), 1e-10)


def test_divergences():
    assert_allclose(pcli.entropy(P), stats.multivariate_normal(A.mean, A.scatter).entropy())
    assert_allclose(pcli.kld(P, Q), mean_under(A, lambda rows: log_pdf(A, rows) - log_pdf(B, rows), 3))
    assert pcli.kld(P, P) == pytest.approx(0, abs=1e-12)
    middle = (A.scatter + B.scatter) / 2
    step = A.mean - B.mean
    sizes = np.linalg.det([A.scatter, B.scatter, middle]) ** [0.25, 0.25, -0.5]
    affinity = sizes.prod() * np.exp(-step @ np.linalg.solve(middle, step) / 8)
    assert_allclose(pcli.squared_hellinger(P, Q), 1 - affinity)
    assert_allclose(pcli.renyi_divergence(P, Q, alpha=0.5), -2 * np.log(affinity))
    overlaps = [[stats.multivariate_normal(a.mean, a.scatter + b.scatter).pdf(b.mean) for a in (A, B)] for b in (A, B)]
    assert_allclose(pcli.squared_loss(MIX.circuit, P), np.array([-0.7, 0.7]) @ overlaps @ [-0.7, 0.7])


def test_chi_squared_is_finite_only_under_wider_tails():
    wide = Law(A.mean, 2 * A.scatter)
    assert_allclose(pcli.chi_squared(P, Mixture(wide).circuit), (2 / np.sqrt(3)) ** 3 - 1)
    assert pcli.chi_squared(Mixture(wide).circuit, P) == np.inf


def test_divergences_with_finer_groups_in_either_place():
    q = pcli.loads(HEAD + FINER["a product"])
    apart = Law(np.array([1.0, 0, -1]), np.diag([4.0, 1, 9]))
    assert_allclose(pcli.kld(P, q), mean_under(A, lambda rows: log_pdf(A, rows) - log_pdf(apart, rows), 3))
    assert_allclose(pcli.kld(q, P), mean_under(apart, lambda rows: log_pdf(apart, rows) - log_pdf(A, rows), 3))
    assert_allclose(pcli.integrate(P * pcli.log(q)), mean_under(A, lambda rows: log_pdf(apart, rows), 3))


def test_mutual_information():
    correlation = A.scatter[0, 2] / np.sqrt(A.scatter[0, 0] * A.scatter[2, 2])
    assert_allclose(pcli.mutual_information(P, x=["x"], y=["z"]), -np.log(1 - correlation**2) / 2)


def test_divergences_under_an_interval():
    cut = pcli.condition(P, "y < 0.2")
    mass = stats.norm.cdf(0.2, A.mean[1], np.sqrt(A.scatter[1, 1]))
    assert_allclose(pcli.kld(cut, P), -np.log(mass))
    assert pcli.kld(P, cut) == np.inf
    assert pcli.kld(cut, pcli.condition(P, "z < 5")) == np.inf
    halves = 0.5 * cut + 0.5 * pcli.condition(P, "y >= 0.2")
    assert_allclose(pcli.kld(P, halves), mass * np.log(2 * mass) + (1 - mass) * np.log(2 - 2 * mass))


@pytest.mark.parametrize(("names", "order"), [("x", 1), ("xz", 1), ("xyz", 2), ("xxy", 3), ("z", 10)])
def test_moments(names, order):
    def monomial(rows):
        return rows[:, ["xyz".index(name) for name in names]].prod(axis=1) ** order

    expected = 0.3 * mean_under(A, monomial, 8) + 0.7 * mean_under(B, monomial, 8)
    assert_allclose(pcli.moment(MIX.circuit, list(names), order=order), expected, 1e-10)


def test_a_moment_under_an_interval():
    y, y_weights = np.polynomial.legendre.leggauss(12)
    lines = [MIX.along([nan, 0.5 + node / 2, nan], 0) for node in y]
    masses = np.array([own for _, own in lines]) * y_weights[:, None]
    expected = (0.5 + y / 2) ** 2 @ masses @ lines[0][0] ** 2 / masses.sum()
    assert_allclose(pcli.moment(MIX.circuit, ["x", "y"], order=2, given="y > 0 and y < 1"), expected, 1e-9)


def test_a_mean_far_from_the_origin_costs_no_digits():
    far = [Mixture(Law(law.mean + 1e6, law.scatter)).circuit for law in (A, B)]
    assert_allclose(pcli.kld(*far), pcli.kld(P, Q), 1e-8)


@pytest.mark.parametrize("keep", [["x", "z"], ["z"]])
def test_derived_leaves_lose_variables(keep, tmp_path):
    derived = P * pcli.log(Q)
    marginal = reread(pcli.marginalize(derived, keep=keep), tmp_path)
    y, weights = line_rule(1, -12, 12)
    line = np.c_[np.full(len(y), 0.3), y, np.full(len(y), -0.4)]
    gaps = [0.3 if "x" in keep else nan, nan, -0.4]
    assert_allclose(values(derived, [0.3, nan, -0.4]), weights @ (A.pdf(line) * log_pdf(B, line)), 1e-9)
    assert_allclose(values(marginal, gaps), values(derived, gaps), 1e-9)


def test_observing_all_but_one_variable_of_a_quotient():
    assert_allclose(
        pcli.expect(P, P / Q, given="x = 0.3 and y = 0.1 and z > 0 and z < 1"),
        np.divide(*(line_rule(2, 0, 1)[1] @ own for own in _on_a_line())),
    )


def _on_a_line():
    z, _ = line_rule(2, 0, 1)
    line = np.c_[np.full(len(z), 0.3), np.full(len(z), 0.1), z]
    return A.pdf(line) ** 2 / B.pdf(line), A.pdf(line)


def test_integrals_that_diverge():
    assert pcli.integrate(pcli.support(P)) == np.inf
    assert pcli.integrate(P**-1) == np.inf
    assert pcli.integrate(pcli.log(P)) == -np.inf


def test_modes():
    assert_allclose(np.ravel(list(pcli.map(P).values())), A.mean)
    pull = A.scatter[1] / A.scatter[1, 1]
    for given in ("y = 3", "y >= 3"):
        assert_allclose(np.ravel(list(pcli.map(P, given=given).values())), A.mean + pull * (3 - A.mean[1]))
    tall = pcli.gaussian(["x", "y"], 1, 0.5) * pcli.indicator("c", "tall", ["tall", "wide"])
    wide = pcli.gaussian(["x", "y"], -1, 2) * pcli.indicator("c", "wide", ["tall", "wide"])
    assert_allclose(pcli.map(0.1 * tall + 0.9 * wide)["x"], 1)
    assert_allclose(pcli.map(0.05 * tall + 0.95 * wide)["x"], -1)


def test_a_picture_and_a_summary_show_the_variables():
    assert "x, y, z" in pcli.draw(P)
    assert pcli.info(MIX.circuit)["leaves"] == {"joint gaussian": 2}
    renamed = pcli.rename(P, {"x": "a, b"})
    assert pcli.loads(pcli.dumps(renamed)).names == ["a, b", "y", "z"]


def test_a_moment_that_cancels_knows_its_error():
    p = pcli.gaussian(["x", "y"], [1e4, 1e-4], covariance=[[4, -1], [-1, 4]])
    found = pcli.moment(p, ["x", "y"])
    assert abs(found) <= found.error_bound < 1e-9


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_the_bound_holds_near_singularity(gap):
    r, s = 1 - gap, 1 - 2 * gap
    p, q = (pcli.gaussian(["x", "y"], covariance=[[1, own], [own, 1]]) for own in (r, s))
    ratios = np.array([(1 - r) / (1 - s), (1 + r) / (1 + s)])  # of the variances along the two diagonals
    found = pcli.kld(p, q)
    assert abs(found - (ratios - 1 - np.log(ratios)).sum() / 2) <= found.error_bound < 1e-5
