"""Values and integrals of real leaves, against closed forms and scipy."""

import math
from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import pcli

T3 = "flow x x=-1,1 y=-1,1 slopes=1,1 lambdas=0.5"
SHARP = "flow x x=-3,0,0.001,4 y=-4,-1.5,2,2.1 slopes=0.01,900,0.02,30 lambdas=0.03,0.5,0.97"


def spline(x, xs, ys, slopes, lambdas):
    """Definition 5 of the flow paper, one point at a time."""
    if not xs[0] <= x < xs[-1]:
        end = 0 if x < xs[0] else -1
        return ys[end] + slopes[end] * (x - xs[end])
    k = np.searchsorted(xs, x, "right") - 1
    width, lam, last = xs[k + 1] - xs[k], lambdas[k], math.sqrt(slopes[k] / slopes[k + 1])
    middle = (lam * slopes[k] + (1 - lam) * last * slopes[k + 1]) * width / (ys[k + 1] - ys[k])
    y_middle, phi = np.average(ys[k : k + 2], weights=[1 - lam, lam * last]), (x - xs[k]) / width
    if phi <= lam:
        return np.average([ys[k], y_middle], weights=[lam - phi, middle * phi])
    return np.average([y_middle, ys[k + 1]], weights=[middle * (1 - phi), last * (phi - lam)])


def random_flow(rng, base="t3", sharpness=1.0):
    xs, ys = np.sort(rng.normal(0, 2, (2, 5)))
    lists = xs, ys, np.exp(rng.normal(0, sharpness, 5)), rng.uniform(0.1, 0.9, 4)
    words = [f"{key}={','.join(map(str, values))}" for key, values in zip(("x", "y", "slopes", "lambdas"), lists)]
    return f"flow x {' '.join(words)} base={base}", lists


def at(circuit, x):
    return pcli.eval(circuit, {"x": np.atleast_1d(x)})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("base", "law"), [("t3", stats.t(3)), ("normal", stats.norm())])
def test_a_flow_has_the_mass_of_its_base_between_the_images(leaf, seed, base, law):
    rng = np.random.default_rng(seed)
    definition, lists = random_flow(rng, base)
    low, high = np.sort(rng.normal(0, 2, 2))
    expected = law.cdf(spline(high, *lists)) - law.cdf(spline(low, *lists))
    assert pcli.integrate(leaf(f"{definition} within={low},{high}")) == approx(expected, rel=1e-9)
    x, h = rng.normal(0, 2), 1e-6
    slope = (spline(x + h, *lists) - spline(x - h, *lists)) / (2 * h)
    assert at(leaf(definition), x) == approx(law.pdf(spline(x, *lists)) * slope, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_kld_of_flows(leaf, seed):
    rng = np.random.default_rng(seed)
    (first, a), (second, b) = random_flow(rng, "normal"), random_flow(rng)
    p, q = leaf(first), leaf(second)
    cuts = np.unique(
        [*range(-400, 400), *(c for xs, _, _, lam in (a, b) for c in (*xs, *(xs[:-1] + lam * np.diff(xs))))]
    )
    cuts = np.concatenate([np.linspace(low, high, 30, endpoint=False) for low, high in pairwise(cuts)])
    nodes, weights = np.polynomial.legendre.leggauss(20)
    x, weights = (
        (cuts[:-1, None] + np.diff(cuts)[:, None] * (nodes + 1) / 2).ravel(),
        np.outer(np.diff(cuts), weights / 2).ravel(),
    )
    log_p, log_q = (pcli.eval(circuit, {"x": x}, log=True) for circuit in (p, q))
    assert pcli.kld(p, q) == approx(weights @ (np.exp(log_p) * (log_p - log_q)), rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_quadrature_recovers_the_mass_of_sharp_flows(leaf, seed):
    definition = random_flow(np.random.default_rng(seed), ("t3", "normal")[seed % 2], 4)[0] if seed else SHARP
    flat = leaf("gaussian x mean=0 std=1e15")
    assert pcli.integrate(pcli.multiply(leaf(definition), flat)) / at(flat, 0)[0] == approx(1, rel=1e-9)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1.7e9, 1e-3), (0, 1e-12), (-5e12, 1e12)])
def test_gaussians_at_any_scale(leaf, mean, std):
    other = mean + 3 * std
    p, q = leaf(f"gaussian x mean={mean} std={std}"), leaf(f"gaussian x mean={other} std={2 * std}")
    gap = (other - mean) / std
    assert pcli.kld(p, q) == approx(math.log(2) + (1 + gap**2) / 8 - 0.5, rel=1e-11)
    assert pcli.integrate(pcli.multiply(p, q)) == approx(stats.norm.pdf(gap, 0, math.sqrt(5)) / std, rel=1e-11)
    assert pcli.renyi_divergence(q, p, 2) == math.inf


def test_far_tails_and_narrow_intervals(leaf):
    assert pcli.integrate(leaf("gaussian x mean=0 std=1 within=500,inf"), log=True) == approx(
        stats.norm.logsf(500), rel=1e-13
    )
    assert pcli.integrate(leaf(f"{T3} within=-inf,-1e9")) == approx(stats.t.cdf(-1e9, 3), rel=1e-12, abs=0)
    narrow = pcli.integrate(leaf("gaussian x mean=0 std=1 within=1,1.000000000001"))
    assert narrow == approx(stats.norm.pdf(1) * (1.000000000001 - 1), rel=1e-9, abs=0)
    apart = pcli.multiply(
        leaf("gaussian x mean=0 std=1"), leaf("flow x x=999,1001 y=-1,1 slopes=1,1 lambdas=0.5 base=normal")
    )
    assert pcli.integrate(apart, log=True) == approx(stats.norm.logpdf(1000, 0, math.sqrt(2)), rel=1e-13)


@pytest.mark.parametrize("alpha", [0.255, 0.3, 0.5, 2, 400.5])
def test_powers_of_students_t(leaf, alpha):
    log_integral = (
        alpha * math.log(stats.t.pdf(0, 3))
        + math.log(3 * math.pi) / 2
        + math.lgamma(2 * alpha - 0.5)
        - math.lgamma(2 * alpha)
    )
    assert pcli.renyi_entropy(leaf(T3), alpha) == approx(log_integral / (1 - alpha), rel=1e-9)


def test_tails_decide_what_diverges(leaf, parse):
    t, normal = leaf(T3), leaf("gaussian x mean=0 std=1")
    assert pcli.renyi_entropy(t, 0.25) == pcli.chi_squared(t, normal) == math.inf
    assert pcli.entropy(t) == approx(stats.t.entropy(3), rel=1e-11)
    assert pcli.integrate(pcli.multiply(t, leaf("polynomial x 5 0 0 0 -1"))) == -math.inf
    assert pcli.integrate(pcli.log(normal)) == -math.inf
    assert pcli.integrate(leaf("exponential x slope=-2 within=0,inf")) == approx(0.5)
    assert pcli.integrate(pcli.divide(normal, leaf("gaussian x mean=1 std=1"))) == math.inf
    unbounded = parse("circuit 1\nvar y real\nout = polynomial y 1")
    assert pcli.integrate(pcli.multiply(unbounded, leaf("polynomial x 0"))) == 0
    for undefined in (
        pcli.multiply(t, leaf("polynomial x 0 0 0 1")),
        pcli.multiply(unbounded, leaf("polynomial x 0 1 within=-1,2")),
    ):
        with pytest.raises(pcli.NotTractable, match="undefined"):
            pcli.integrate(undefined)


def test_polynomials(leaf):
    triangle = leaf("polynomial x 0 2 within=0,1")
    assert pcli.entropy(triangle) == approx(0.5 - math.log(2), rel=1e-10)
    assert pcli.renyi_entropy(leaf("polynomial x 0 6 -6 within=0,1"), 0.5) == approx(
        2 * math.log(math.sqrt(6) * math.pi / 8), rel=1e-10
    )
    assert pcli.kld(leaf("uniform x low=0 high=1"), triangle) == approx(1 - math.log(2), rel=1e-9)
    assert pcli.entropy(leaf("polynomial x 1 -2 1 within=0,2")) == approx(
        integrate.quad(lambda x: -3 * x * x * math.log(1.5 * x * x), 0, 1)[0]
    )
    assert at(pcli.support(leaf("polynomial x -1 1")), [0, 1, 2]) == approx([1, 0, 1])
    with pytest.raises(pcli.NotTractable, match="negative"):
        pcli.log(leaf("polynomial x 0 2 within=-1,1"))
    assert pcli.chi_squared(leaf("uniform x low=0 high=1"), triangle) == math.inf
    assert pcli.chi_squared(leaf("polynomial x 0 0 3 within=0,1"), triangle) == approx(0.125)
    with pytest.raises(pcli.NotTractable, match="poles"):
        pcli.renyi_divergence(leaf("uniform x low=0 high=1"), triangle, 1.5)


def test_intervals_hold_their_lower_end_only(leaf):
    assert at(leaf("uniform x low=1 high=3"), [0.5, 1, 2, 3]) == approx([0, 0.5, 0.5, 0])
    assert pcli.kld(leaf("uniform x low=0 high=2"), leaf("uniform x low=0 high=1.999")) == math.inf


def test_logarithms_multiply_and_square(leaf):
    normal = leaf("gaussian x mean=3 std=2")
    variance = pcli.integrate(pcli.multiply(normal, pcli.power(pcli.log(normal), 2))) - pcli.entropy(normal) ** 2
    assert variance == approx(0.5)
    with pytest.raises(pcli.NotTractable):
        pcli.support(pcli.log(normal))


def test_a_bound_one_float_from_another(leaf):
    assert pcli.moment(leaf("exponential x slope=-1 within=0,inf"), "x", given="x > 0") == approx(1)
    assert pcli.moment(leaf("exponential x slope=1e-6 within=-inf,1"), "x", given="x <= 0") == approx(-1e6)


def test_entropy_under_an_extreme_mass(leaf, parse):
    normal, coin = (
        leaf("gaussian x mean=0 std=1"),
        parse("circuit 1\nvar a categorical u v\nout = categorical a 0.3 0.3"),
    )
    assert pcli.entropy(normal, given="x > 10000") == approx(1 - math.log(10000), abs=1e-6)
    assert pcli.entropy(pcli.power(coin, 1e6)) == approx(math.log(2), abs=1e-9)
    with pytest.raises(pcli.NotTractable, match="no digit"):
        pcli.entropy(pcli.power(coin, 1e12))


def test_what_cancels_is_zero(leaf):
    p, q = leaf("gaussian x mean=0 std=1"), leaf("gaussian x mean=0.01 std=1")
    assert pcli.moment(p, "x", order=31) == pcli.query("integral((p - q)**8)", p=p, q=q) == 0
    assert pcli.moment(pcli.query("(p - q)**2", p=p, q=q), "x") == approx(0.005)
    assert pcli.map(pcli.multiply(p, q))["x"] == [0.005]
