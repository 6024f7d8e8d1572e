"""Polynomial leaves whose terms cancel: repeated roots, and roots far from the origin."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import pcli
from pcli.leaves.real.polynomials import factored


@pytest.fixture
def beta(leaf):
    def beta(a, b):
        scale = (a + b - 1) * math.comb(a + b - 2, a - 1)
        terms = [0] * (a - 1) + [scale * math.comb(b - 1, k) * (-1) ** k for k in range(b)]
        return leaf(f"polynomial x {' '.join(map(str, terms))} within=0,1")

    return beta


@pytest.mark.parametrize(
    "terms, expected",
    [
        ((-1.0, 3.0, -3.0, 1.0), {1: 3}),
        ((0.01, -0.2, 1.0), {0.1: 2}),
        ((0.0, 0.0, 4.0, -4.0, 1.0), {0: 2, 2: 2}),
        ((4.0, 0.0, -4.0, 0.0, 1.0), {2**0.5: 2, -(2**0.5): 2}),
        ((1e10 + 1, -2e5, 1.0), {1e5 + 1j: 1, 1e5 - 1j: 1}),
        ((2.0, -5.0, 4.0, -1.0), {1: 2, 2: 1}),
        ((5.0,), {}),
    ],
)
def test_roots_come_with_their_multiplicities(terms, expected):
    roots, orders = factored(terms)
    assert dict(zip(roots.tolist(), orders.tolist())) == expected


def test_the_roots_of_a_high_degree_multiply_to_the_polynomial():
    terms = np.random.default_rng(0).normal(size=61)
    roots, orders = factored(tuple(terms.tolist()))
    assert terms[-1] * np.prod((0.3 - roots) ** orders) == approx(np.polyval(terms[::-1], 0.3), rel=1e-12)


@pytest.mark.parametrize("p, q", [((1, 3), (1, 5)), ((3, 3), (5, 5)), ((2, 2), (3, 3))])
def test_chi_squared_between_betas(beta, p, q):
    expected = special.beta(*(2 * np.array(p) - q)) * special.beta(*q) / special.beta(*p) ** 2 - 1
    assert pcli.chi_squared(beta(*p), beta(*q)) == approx(expected, rel=1e-9)


@pytest.mark.parametrize("q", [(1, 3), (1, 4), (5, 5), (2, 9)])
def test_kld_to_a_beta(beta, q):
    assert pcli.kld(beta(1, 1), beta(*q)) == approx(special.betaln(*q) + sum(q) - 2, rel=1e-9)
    assert pcli.chi_squared(beta(1, 1), beta(*q)) == math.inf


def test_values_and_masses_beside_a_repeated_root(beta, leaf):
    x = np.array([0.5, 0.999, 0.99999, 1 - 1e-12])
    assert pcli.eval(beta(5, 5), {"x": x}) == approx(stats.beta(5, 5).pdf(x), rel=1e-12, abs=0)
    assert pcli.prob(beta(1, 5), "x > 0.999") == approx(1e-15, rel=1e-9, abs=0)
    assert pcli.integrate(pcli.log(leaf("polynomial x -1 3 -3 1 within=1,2"))) == approx(-3, rel=1e-9)


def test_a_polynomial_far_from_the_origin(leaf):
    p = leaf("polynomial x 10000000001 -200000 1 within=99990,100010")
    assert pcli.integrate(p) == approx(2000 / 3 + 20, rel=1e-10)
    assert pcli.integrate(pcli.power(p, -1)) == approx(2 * math.atan(10), rel=1e-10)


@pytest.mark.parametrize("constant", ["0.1111111111111111", "0.11111111111111112", "0.1111111111111112"])
def test_a_pole_that_rounding_blurs_is_refused(leaf, constant):
    with pytest.raises(pcli.NotTractable, match=r"zero at 0\.333333"):
        pcli.integrate(pcli.power(leaf(f"polynomial x {constant} -0.6666666666666666 1 within=0,1"), -1))


def test_a_peak_has_more_than_half_its_digits(beta):
    assert pcli.map(beta(3, 6))["x"][0] == approx(2 / 7, rel=1e-10)
