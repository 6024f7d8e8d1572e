"""Table 1 on random circuits, against enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import ROWS, SIZES, Random, axes, on_support, pair, random_vtree, restricted, values

seeds = pytest.mark.parametrize("seed", range(20))
MIXED = {"deterministic": False, "signed": True}


def holds(circuit, expected):
    """The circuit has these values, and claims only the properties that a fresh check confirms."""
    claims = circuit.inherited(*pcli.check(circuit))
    assert_allclose(
        values(circuit),
        np.broadcast_to(expected, values(circuit).shape),
        rtol=1e-9,
        atol=1e-10 * np.abs(expected).max(),
    )
    assert all(pcli.check(circuit)[name].holds is not False for name in [*claims, "smooth", "decomposable"])


@seeds
def test_product_of_compatible_circuits(parse, seed):
    p, q = pair(seed, MIXED, {"holes": True})
    holds(pcli.multiply(parse(p.text), parse(q.text)), p.table * q.table)


@seeds
def test_product_keeps_determinism_and_the_vtree(parse, seed):
    p, q = pair(seed, {"holes": True}, {"holes": True})
    product = pcli.multiply(parse(p.text), parse(q.text))
    assert product.known["deterministic"] and product.known["structured_decomposable"]
    assert pcli.check(product, parse(p.text))["compatible"]
    holds(product, p.table * q.table)


@seeds
@pytest.mark.parametrize("dense", [None, "tucker"])
def test_product_over_scopes_that_overlap_in_part(parse, seed, dense):
    rng = np.random.default_rng(seed)
    vtree = random_vtree(rng, SIZES, 2)
    p, q = (
        Random(
            rng,
            restricted(vtree, list(rng.choice(list(SIZES), rng.integers(1, 5), replace=False))),
            **MIXED,
            dense=kind,
        )
        for kind in (dense, dense if seed % 2 else None)
    )
    holds(pcli.multiply(parse(p.text), parse(q.text)), p.table * q.table)


@seeds
def test_a_factorised_mixture_matches_any_circuit(parse, seed):
    p, q = pair(seed, {"structured": False, **MIXED}, {"factorised": True})
    assert pcli.check(parse(q.text))["omni_compatible"] and pcli.check(parse(p.text), parse(q.text))["compatible"]
    holds(pcli.multiply(parse(p.text), parse(q.text)), p.table * q.table)
    holds(pcli.multiply(parse(q.text), parse(p.text)), p.table * q.table)


@pytest.mark.parametrize("seed", range(60))
def test_other_vtrees_are_multiplied_or_refused_with_a_witness(parse, seed):
    rng = np.random.default_rng(seed)
    p, q = (Random(rng, random_vtree(rng, SIZES, 4), holes=True, structured=seed % 3 > 0) for _ in range(2))
    try:
        product = pcli.multiply(parse(p.text), parse(q.text))
    except pcli.NotTractable as refusal:
        assert "no vtree has both" in str(refusal)
        assert pcli.check(parse(p.text), parse(q.text))["compatible"].holds is False
    else:
        holds(product, p.table * q.table)


def test_products_that_match_only_once_both_are_regrouped(parse):
    head = "circuit 1\n" + "".join(
        f"var {v} categorical s0 s1\n{v} = categorical {v} 1 2\n{v}2 = categorical {v} 3 1\n" for v in "abcd"
    )
    mixed = "l = product {0} {1}\nr = product {0}2 {1}2\nm = sum l r\ninner = product m {2}\nout = product inner {3}"
    p, q = parse(head + mixed.format(*"abcd")), parse(head + mixed.format(*"cdab"))
    rows = {v: ["s0", "s1", "s1"] if v in "ac" else ["s1", "s1", "s0"] for v in "abcd"}
    assert_allclose(pcli.eval(pcli.multiply(p, q), rows), pcli.eval(p, rows) * pcli.eval(q, rows))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("other", [{"dense": "tucker"}, {"dense": "cp"}, {"factorised": True}, {"holes": True}])
@pytest.mark.parametrize("kind", ["tucker", "cp"])
def test_dense_layers_stay_dense_in_products(parse, seed, kind, other):
    p, q = pair(seed, {"dense": kind, "signed": seed % 2}, other, arity=2)
    product = pcli.multiply(parse(p.text), parse(q.text))
    assert product.graph.dense
    holds(product, p.table * q.table)
    holds(pcli.multiply(parse(q.text), product), p.table * q.table**2)
    holds(pcli.marginalize(product, out=["b", "d"]), (p.table * q.table).sum(axes("bd"), keepdims=True))


def test_a_dense_term_far_below_the_maximum_counts(parse):
    leaves = "big = categorical a 1\nsmall = categorical a exp(-2000)\none = categorical b 1\n"
    circuit = parse(
        f"circuit 1\nvar a categorical s\nvar b categorical s\n{leaves}out = dense left=big,small right=one weights=1x2x1:0,-3"
    )
    mass = pcli.integrate(circuit)
    assert mass.negative and mass.log == pytest.approx(np.log(3) - 2000)


@seeds
def test_sum_power_quotient_logarithm_and_support(parse, seed):
    a, b = pair(seed, MIXED, {"holes": True})
    p, q = parse(a.text), parse(b.text)
    holds(pcli.sum(p, q, weights=[2, -0.5]), 2 * a.table - 0.5 * b.table)
    holds(pcli.power(p, 3), a.table**3)
    holds(pcli.power(q, -0.7), on_support(lambda t: t**-0.7, b.table))
    holds(pcli.divide(p, q), a.table * on_support(np.reciprocal, b.table))
    holds(pcli.log(q), on_support(np.log, b.table))
    holds(pcli.support(q), b.table != 0)
    holds(pcli.uniform(q, -2.5), np.array(-2.5))
    holds(pcli.normalize(q), b.table / b.table.sum())
    holds(pcli.marginalize(p, keep=["a", "c"]), a.table.sum(axes("bde"), keepdims=True))
    holds(pcli.marginalize(p, keep=[]), a.table.sum())


@seeds
def test_determinism_needs_no_vtree(parse, seed):
    a, _ = pair(seed, {"structured": False, "holes": True})
    p = parse(a.text)
    holds(pcli.multiply(p, parse(a.text)), a.table**2)
    holds(pcli.log(p), on_support(np.log, a.table))


@seeds
def test_whole_powers_of_a_signed_deterministic_circuit(parse, seed):
    a, _ = pair(seed, {"signed": True})
    holds(pcli.power(parse(a.text), -3), a.table**-3.0)
    holds(pcli.power(pcli.power(parse(a.text), 2), 0.5), np.abs(a.table))


@seeds
def test_exponential_of_a_sum_of_tables(parse, seed):
    rng = np.random.default_rng(seed)
    parts = [Random(rng, name, **MIXED) for name in "abcab"]
    weights = rng.normal(size=5)
    total = pcli.sum(*(parse(part.text) for part in parts), weights=weights)
    holds(pcli.exp(total), np.exp(sum(weight * part.table for weight, part in zip(weights, parts))))


def test_exponential_of_lines(sample):
    rows = {"sky": ["sun", "light rain"], "temp": [10, -4]}
    assert_allclose(pcli.eval(pcli.exp(sample("comfort")), rows, log=True), [-1, -3.9])
    for circuit in (sample("summer"), pcli.power(sample("comfort"), 2)):
        with pytest.raises(pcli.NotTractable, match="linear"):
            pcli.exp(circuit)


@seeds
def test_empty_cells_are_integrated_out(parse, seed):
    a, _ = pair(seed, {**MIXED, "structured": False})
    gaps = pcli.eval(parse(a.text), {**ROWS, "b": [None] * 72, "e": [""] * 72})
    assert_allclose(gaps.reshape(a.table.shape), a.table.sum(axes("be"), keepdims=True) + 0 * a.table, atol=1e-9)


def test_a_state_that_one_circuit_lacks_is_zero_there(parse):
    p = parse("circuit 1\nvar a categorical u v\nout = categorical a 2 3")
    q = parse("circuit 1\nvar a categorical w v\nout = categorical a 5 7")
    assert_allclose(pcli.eval(pcli.sum(p, q), {"a": list("uvw")}), [2, 10, 5])
    assert_allclose(pcli.eval(pcli.multiply(p, q), {"a": list("uvw")}), [0, 21, 0])
    with pytest.raises(pcli.BadInput, match="real"):
        pcli.multiply(p, parse("circuit 1\nvar a real\nout = polynomial a 1"))


def test_rename_swaps_and_refuses_a_clash(sample):
    swapped = pcli.rename(sample("dice"), {"first": "second", "second": "first"})
    assert pcli.eval(swapped, {"first": ["4"], "second": ["1"]}) == pytest.approx([0.125])
    with pytest.raises(pcli.BadInput):
        pcli.rename(sample("dice"), {"first": "second"})


def test_a_blow_up_is_refused(sample):
    with pytest.raises(pcli.OverLimit, match="--max-edges"):
        pcli.power(sample("mixture"), 1000)
    mixture = sample("mixture")
    with pcli.limits(max_memory=10_000), pytest.raises(pcli.OverLimit, match="--max-memory"):
        pcli.power(mixture, 8)


def test_depth_is_no_limit(parse):
    lines = ["circuit 1", *(f"var v{i} categorical 0 1" for i in range(1200)), "s0 = categorical v0 0.25 0.75"]
    for i in range(1, 1200):
        lines += [f"l{i} = categorical v{i} 0.25 0.75", f"p{i} = product l{i} s{i - 1}", f"s{i} = sum 1*p{i}"]
    chain = parse("\n".join(lines))
    assert pcli.integrate(pcli.multiply(chain, chain), log=True) == pytest.approx(1200 * np.log(0.625))


def test_logarithm_above_a_sum_of_weight_zero(parse):
    leaves = "var a categorical s0 s1\nvar c categorical s0 s1\nx = categorical a 2 3\ny = categorical c 4 5\n"
    circuit = parse(f"circuit 1\n{leaves}z = sum 0*x\nl = product z y\nr = product x y\ns = sum l r")
    holds(pcli.power(pcli.log(circuit), 2), np.log(np.outer([2, 3], [4, 5])).reshape(2, 1, 2, 1, 1) ** 2)
