"""Table 2 on random circuits, against enumeration."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import rel_entr, xlogy

import pcli
from oracle import axes, on_support, pair

seeds = pytest.mark.parametrize("seed", range(12))


@pytest.fixture
def distributions(parse):
    def make(*arguments, **options):
        a, b = pair(*arguments, **options)
        return parse(a.text), parse(b.text), a.table / a.table.sum(), b.table / b.table.sum()

    return make


@seeds
def test_deterministic_circuits(distributions, seed):
    P, Q, p, q = distributions(seed)
    assert pcli.entropy(P) == approx(-xlogy(p, p).sum())
    assert pcli.entropy(P, bits=True) == approx(-xlogy(p, p).sum() / math.log(2))
    assert pcli.cross_entropy(P, Q) == approx(-xlogy(p, q).sum())
    assert pcli.kld(P, Q) == pcli.renyi_divergence(P, Q, 1) == approx(rel_entr(p, q).sum())
    assert pcli.squared_hellinger(P, Q) == approx(1 - np.sqrt(p * q).sum())
    assert pcli.itakura_saito(P, Q) == approx((p / q - np.log(p / q) - 1).sum())
    for alpha in (-1, 0, 0.3, 2.5):
        assert pcli.renyi_entropy(P, alpha) == approx(np.log((p**alpha).sum()) / (1 - alpha))
        assert pcli.renyi_divergence(P, Q, alpha) == approx(np.log((p**alpha * q ** (1 - alpha)).sum()) / (alpha - 1))
    assert pcli.kld(P, P) == 0


@seeds
@pytest.mark.parametrize("kind", [{"deterministic": False}, {"dense": "tucker"}, {"dense": "cp"}, {"factorised": True}])
def test_only_q_is_deterministic(distributions, seed, kind):
    P, Q, p, q = distributions(seed, kind, arity=2)
    assert pcli.cross_entropy(P, Q) == approx(-xlogy(p, q).sum())
    assert pcli.chi_squared(P, Q) == approx((p**2 / q).sum() - 1)
    assert pcli.cauchy_schwarz(P, Q) == approx(-np.log((p * q).sum() / np.sqrt((p**2).sum() * (q**2).sum())))
    assert pcli.squared_loss(P, Q) == approx(((p - q) ** 2).sum())
    assert pcli.renyi_entropy(P, 3) == approx(np.log((p**3).sum()) / -2)


@seeds
def test_supports_that_differ(distributions, seed):
    P, Q, p, q = distributions(seed, {"holes": True}, {"holes": True})
    both = (p > 0) & (q > 0)
    assert pcli.kld(P, Q) == approx(rel_entr(p, q).sum())
    assert pcli.kld(P, Q, restricted=True) == approx(rel_entr(p, q)[both].sum())
    assert pcli.cross_entropy(P, Q, restricted=True) == approx(-xlogy(p, q)[both].sum())
    assert pcli.chi_squared(P, Q, restricted=True) == approx((p**2 * on_support(np.reciprocal, q)).sum() - 1)
    assert pcli.squared_hellinger(P, Q) == approx(1 - np.sqrt(p * q).sum())


def test_no_mass_is_too_small_to_lie_outside(parse):
    p, q = (parse(f"circuit 1\nvar a categorical u v\nout = categorical a 1 {last}") for last in ("1e-5000", 0))
    assert pcli.kld(p, q) == pcli.cross_entropy(p, q) == pcli.chi_squared(p, q) == math.inf
    assert pcli.kld(q, p) == 0
    assert pcli.kld(p, parse("circuit 1\nvar a categorical u\nout = indicator a u")) == math.inf


@seeds
def test_mutual_information(distributions, seed):
    P, _, p, _ = distributions(seed, {"deterministic": seed % 2, "holes": True})
    joint = p.sum(axes("de")).reshape(6, 2)
    expected = rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
    assert pcli.mutual_information(P, ["a", "b"], "c") == approx(expected, abs=1e-12)


def test_mutual_information_with_a_real_variable(parse, sample):
    parts = "".join(
        f"i{k} = indicator a {k}\nu{k} = uniform x low={k} high={k + 1}\np{k} = product i{k} u{k}\n" for k in (0, 1)
    )
    apart = parse(f"circuit 1\nvar a categorical 0 1\nvar x real\n{parts}out = sum p0 p1")
    assert pcli.mutual_information(apart, ["a"], ["x"], bits=True) == approx(1)
    with pytest.raises(pcli.NotTractable, match="marginal-deterministic"):
        pcli.mutual_information(sample("summer"), ["sky"], ["temp"])


def test_raw_circuits(parse):
    a, b = pair(0)
    assert pcli.kld(parse(a.text), parse(b.text), raw=True) == approx(rel_entr(a.table, b.table).sum())


def test_a_square_is_a_distribution_and_its_root_is_not(parse):
    a, b = pair(1, {"deterministic": False, "signed": True})
    square, q = pcli.multiply(parse(text := a.text), parse(text)), b.table / b.table.sum()
    assert pcli.cross_entropy(square, parse(b.text)) == approx(-xlogy(a.table**2 / (a.table**2).sum(), q).sum())
    with pytest.raises(pcli.NotTractable, match="negative"):
        pcli.cauchy_schwarz(parse(a.text), parse(b.text))


def test_refusals_name_the_property_a_witness_and_a_way_out(sample):
    with pytest.raises(pcli.NotTractable, match=r"deterministic.*settled and changeable of sum day.*--estimate"):
        pcli.kld(sample("mixture"), sample("summer"))
    with pytest.raises(pcli.NotTractable, match="bounded"):
        pcli.itakura_saito(sample("summer"), sample("winter"))
    with pytest.raises(pcli.BadInput, match=r"lacks sky.*marginalize"):
        pcli.kld(sample("summer"), sample("flow"))


def test_results_beyond_float64(parse):
    mass = pcli.integrate(parse("circuit 1\nvar a categorical u v\nout = categorical a 2e+468 5e+467"))
    digits, exponent = repr(mass).split("e")
    assert (float(digits), exponent) == (approx(2.5), "+468")
