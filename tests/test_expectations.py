"""Moments, expected values and composed queries."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pcli
from oracle import ROWS, SHAPE, axes, on_support, pair, values
from test_real_leaves import T3
from test_using_models import FORMULA, HOLDS


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"structured": False}, {"factorised": True}),
        ({"dense": "tucker"}, {"factorised": True}),
        ({}, {}),
        ({"dense": "cp"}, {}),
    ],
)
def test_expected_values(parse, seed, first, second):
    a, b = pair(seed, {"deterministic": False, **first}, {"deterministic": False, "signed": True, **second}, arity=2)
    P, F, p, f = parse(a.text), parse(b.text), a.table / a.table.sum(), b.table
    assert pcli.expect(P, F) == approx((p * f).sum())
    assert pcli.expect(P, F, order=2, given=FORMULA) == approx((p * f**2)[HOLDS].sum() / p[HOLDS].sum())
    assert pcli.integrate(F, given=FORMULA) == approx(f[HOLDS].sum())
    expected = (p * f).sum(axes("bd"), keepdims=True) / p.sum(axes("bd"), keepdims=True)
    rows = {name: [None] * 72 if name == "b" else column for name, column in ROWS.items() if name != "d"}
    assert_allclose(pcli.expect_rows(P, F, rows).reshape(SHAPE), expected + 0 * p)


def test_moments(sample, leaf):
    summer, t = sample("summer"), leaf(T3)
    assert pcli.moment(summer, "temp") == approx(21.9, rel=1e-13)
    assert pcli.moment(summer, "temp", order=2) == pcli.moment(summer, "temp", "temp") == approx(0.7 * 585 + 0.3 * 293)
    assert pcli.moment(summer, "temp", order=3, given="temp = 2") == approx(8)
    assert pcli.moment(sample("dice"), "first", "second") == approx((2 * 2.625 + 5 * 4.375) / 2)
    assert (pcli.moment(t, "x", order=2), pcli.moment(t, "x", order=4)) == (approx(3), math.inf)
    assert pcli.moment(t, "x", order=3, given="x < 0") == -math.inf
    with pytest.raises(pcli.NotTractable, match="undefined"):
        pcli.moment(t, "x", order=3)
    with pytest.raises(pcli.BadInput, match="not numbers"):
        pcli.moment(summer, "sky")


def test_probabilities(sample, leaf):
    assert pcli.prob(leaf("gaussian x mean=0 std=1"), "x > 100", log=True) == approx(-5005.524208694205)
    assert pcli.prob(leaf("uniform x low=0 high=1"), "x <= 0") == 0
    assert pcli.prob(sample("dice"), "first <= 2 or second > 5") == approx(1 / 3 + 1 / 8)
    assert pcli.prob(pcli.uniform(sample("dice")), sample("dice")) == approx(30 / 36)
    assert pcli.prob(sample("summer"), "temp < 21", given="temp = 20") == 1


@pytest.mark.parametrize("seed", range(6))
def test_composed_queries(parse, seed):
    a, b = pair(seed, {}, {"holes": True})
    circuits, p, q = {"p": parse(a.text), "q": parse(b.text), "r": pcli.power(parse(a.text), 0.5)}, a.table, b.table
    log_q, log_ratio = on_support(np.log, q), on_support(np.log, p * on_support(np.reciprocal, q))
    for expression, expected in {
        "(p - q) * log(p / q)": (p - q) * log_ratio,
        "p * log(q)**2 + 3": p * log_q**2 + 3,
        "-(p + 2*q)**3 / 4": -((p + 2 * q) ** 3) / 4,
        "r * log(2 * p * r / q) * support(q)": p**0.5 * on_support(np.log, 2 * p**1.5 * on_support(np.reciprocal, q)),
        "p * q * r / integral(p)": p**1.5 * q / p.sum(),
        "1 / q + q ** -0.5 - p ** (1/2)": on_support(lambda t: 1 / t + t**-0.5, q) - p**0.5,
    }.items():
        assert_allclose(
            values(pcli.query(expression, circuits)), expected, atol=1e-9 * np.abs(expected).max(), err_msg=expression
        )
        assert pcli.query(f"integral({expression})", circuits) == approx(expected.sum()), expression
    assert pcli.query("-2**2 + log(exp(1000)) * 2**-1") == approx(496)


def test_a_refusal_points_at_the_hard_part(sample):
    with pytest.raises(pcli.NotTractable, match="deterministic") as refusal:
        pcli.query("integral(p * log(p + q))", p=sample("summer"), q=sample("winter"))
    assert str(refusal.value).splitlines()[-1] == "  " + " " * 13 + "^" * 10
    for undefined in ("1 / 0", "log(0 - 1)", "(-1) ** 0.5"):
        with pytest.raises(pcli.NotTractable):
            pcli.query(undefined)


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("p +", "position 4"),
        ("lg(p)", "Did you mean log"),
        ("p ** p", "exponent"),
        ("__import__('os')", "no function"),
        ("pp", "Did you mean p"),
    ],
)
def test_a_bad_expression_is_pointed_at(sample, expression, complaint):
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.query(expression, p=sample("summer"))


def test_expressions_have_limits():
    for expression in ("(" * 999 + "1" + ")" * 999, "1" + "+1" * 999, "-" * 999 + "1"):
        with pytest.raises(pcli.OverLimit):
            pcli.query(expression)
    assert pcli.query("1" + "+1" * 199) == 200


def test_explain_works_backwards_through_table_1(sample):
    lines = pcli.explain("integral(p * log(q))").splitlines()
    assert {
        "  p: smooth, decomposable",
        "  q: smooth, decomposable, deterministic, non-negative",
        "  p and q: compatible",
    } < set(lines)
    assert lines[-1] == "  O(|p||q|)" and "Theorem 3.5" in lines[1]
    assert "p + q: deterministic. This is the hard part" in pcli.explain("log(p + q)")
    assert pcli.explain("integral((p - q)**2)").endswith("O(|p|^2 + |p||q| + |q|^2)")
    assert "deterministic (no: inputs settled" in pcli.explain("integral(p * log(p))", p=sample("mixture"))


def test_explain_shows_names_as_they_are():
    assert "#2 = -(#1) " in pcli.explain("-log(negative_part)")
    assert "#1 = log(negative_part) " in pcli.explain("-log(negative_part)")


def test_the_exponential_is_one_on_a_state_that_a_circuit_lacks(parse):
    p, q = (
        parse(f"circuit 1\nvar a categorical {text}")
        for text in ("u\nout = categorical a 0", "u v\nout = categorical a 0.3 0.7")
    )
    assert pcli.query("integral(exp(p) * q)", p=p, q=q) == approx(1)
