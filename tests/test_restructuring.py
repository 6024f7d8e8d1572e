"""Restructuring keeps the function and earns the properties; formulas follow any circuit."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import SHAPE, SIZES, Random, random_vtree, restricted, values
from pcli.logic import events
from pcli.networks import reading, rules
from pcli.operations import restructuring

seeds = pytest.mark.parametrize("seed", range(6))
KINDS = {
    "deterministic": {"holes": True},
    "mixed": {"deterministic": False},
    "signed": {"deterministic": False, "signed": True},
    "unstructured": {"deterministic": False, "structured": False},
    "dense": {"dense": "tucker"},
}
kinds = pytest.mark.parametrize("kind", KINDS)


def apart(seed, kind, names=SIZES):
    """Two circuits, each on a vtree of its own."""
    rng = np.random.default_rng(seed)
    first = Random(rng, random_vtree(rng, SIZES, 2 if kind == "dense" else 3), **KINDS[kind])
    return first, Random(rng, restricted(random_vtree(rng, SIZES), names))


@seeds
@kinds
@pytest.mark.parametrize("deterministic", [False, True])
def test_restructure_keeps_the_function(parse, seed, kind, deterministic, monkeypatch):
    monkeypatch.setattr(restructuring, "FEW_STATES", 0)
    p, q = apart(seed, kind, list(SIZES)[seed % 2 :])
    like = parse(q.text)
    result = pcli.restructure(parse(p.text), like, deterministic)
    assert_allclose(values(result), p.table, rtol=1e-9, atol=1e-12 * np.abs(p.table).max())
    claims = result.inherited("deterministic", "non_negative", "structured_decomposable")
    fresh = pcli.check(result, like)
    assert fresh["compatible"] and all(pcli.check(result).get(name, True) for name in claims)
    assert pcli.check(result)["deterministic"] or not deterministic


@seeds
@kinds
def test_operations_and_queries_restructure_when_asked(parse, seed, kind):
    p, q = apart(seed, kind)
    a, b = parse(p.text), parse(q.text)
    close = {"rtol": 1e-9, "atol": 1e-12 * np.abs(p.table * q.table).max()}
    assert_allclose(values(pcli.multiply(a, b, restructure=True)), p.table * q.table, **close)
    assert_allclose(values(pcli.power(a, 2, restructure=True)), p.table**2, rtol=1e-8, atol=1e-12 * (p.table**2).max())
    assert pcli.expect(b, a, restructure=True) == pytest.approx((p.table * q.table).sum() / q.table.sum())
    if kind != "signed":
        ours, theirs = p.table / p.table.sum(), q.table / q.table.sum()
        inside = ours > 0
        assert pcli.kld(a, b, restructure=True) == pytest.approx(
            np.sum(ours[inside] * np.log(ours / theirs + ~inside)[inside])
        )
        cross_entropy = -np.sum(theirs * np.log(ours)) if inside.all() else math.inf
        assert pcli.cross_entropy(b, a, restructure=True) == pytest.approx(cross_entropy)
        both = pcli.query("integral(log(p + q))", p=a, q=b, restructure=True)
        assert both == pytest.approx(np.log(p.table + q.table).sum())


def test_a_refusal_names_restructuring_only_where_it_would_work(parse, sample):
    p, q = apart(0, "mixed")
    with pytest.raises(pcli.NotTractable, match="--restructure"):
        pcli.entropy(parse(p.text))
    with pytest.raises(pcli.NotTractable, match=r"needs compatible.*--restructure"):
        parse(p.text) * parse(q.text)
    with pytest.raises(pcli.NotTractable) as refusal:
        pcli.entropy(sample("mixture"), restructure=True)
    assert "--restructure" not in str(refusal.value)
    with pytest.raises(pcli.NotTractable, match="new leaves on the real variables"):
        pcli.restructure(sample("mixture"), deterministic=True)


def test_a_circuit_that_is_not_decomposable_is_listed():
    circuit = pcli.loads("circuit 1\nvar a categorical x y\nu = categorical a 2 3\nv = product u u")
    assert pcli.integrate(circuit, restructure=True) == pytest.approx(13)


def table_of(seed, columns=4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, columns)) @ rng.normal(size=(columns, columns))
    return {f"v{at}": x[:, at] for at in range(columns)} | {"label": np.where(x[:, seed] > 0, "up", "down")}


def learned(seed, replicas=1, columns=4, units=3):
    options = {"structure": "einsum", "leaf": "gaussian", "epochs": 1, "continuous": True}
    return pcli.learn(table_of(seed, columns), units=units, replicas=replicas, seed=seed, **options)


def test_models_learned_apart_are_multiplied_with_their_real_leaves():
    p, q = learned(0, replicas=2), learned(1)
    rows = table_of(2)
    assert not pcli.check(p, q)["compatible"]
    expected = pcli.eval(p, rows, log=True) + pcli.eval(q, rows, log=True)
    assert_allclose(pcli.eval(pcli.multiply(p, q, restructure=True), rows, log=True), expected, rtol=1e-10)


def test_large_models_get_the_pipeline_that_refits_one():
    with pytest.raises(pcli.OverLimit, match="pcli learn - --like"):
        pcli.multiply(learned(0, columns=40, units=8), learned(1, columns=40, units=8), restructure=True)


def test_a_compiled_network_reads_as_its_tables_again(sh):
    circuit = pcli.loads(pcli.dumps(sh.folder / "garden.bif"))
    assert reading.network_of(circuit, "").hidden == 0


def test_a_vtree_goes_through_its_file(sh, parse):
    p, q = apart(1, "mixed")
    sh.write("p.pc", p.text)
    pcli.save(parse(q.text), sh.folder / "q.vtree")
    sh("pcli restructure p.pc --like <(cat q.vtree) -o r.h5")
    result = pcli.load(sh.folder / "r.h5")
    assert pcli.check(result, parse(q.text))["compatible"]
    assert_allclose(values(result), p.table)


def formula_of(rng, depth):
    """As text and as a table."""
    if not depth:
        axis = rng.integers(len(SHAPE))
        state = rng.integers(SHAPE[axis])
        return f"{list(SIZES)[axis]} = s{state}", np.indices(SHAPE)[axis] == state
    texts, tables = zip(*(formula_of(rng, rng.integers(depth)) for _ in range(rng.integers(1, 6))))
    count = np.sum(tables, axis=0)
    bound = rng.integers(len(texts) + 1)
    choices = [
        (" and ".join(f"({text})" for text in texts), count == len(texts)),
        ("not (" + " or ".join(f"({text})" for text in texts) + ")", count == 0),
        (" or ".join(f"({text})" for text in texts), count > 0),
        (f"count({', '.join(texts)}) <= {bound}", count <= bound),
        (f"count({', '.join(texts)}) >= {bound}", count >= bound),
        (f"not count({', '.join(texts)}) = {bound}", count != bound),
    ]
    return choices[rng.integers(len(choices))]


@seeds
@pytest.mark.parametrize("kind", ["deterministic", "mixed", "dense"])
@pytest.mark.parametrize("form", ["boxes", "tables", "gates"])
def test_formulas_in_every_form(parse, seed, kind, form, monkeypatch):
    if form != "boxes":
        monkeypatch.setattr(events, "sum_of_boxes", lambda *_: None)
    if form == "gates":
        monkeypatch.setattr(rules, "TABLE_CELLS", 0)
    p, _ = apart(seed, kind)
    circuit = parse(p.text)
    for _ in range(3):
        text, holds = formula_of(p.rng, 3)
        kept = p.table * holds
        assert pcli.prob(circuit, text) == pytest.approx(kept.sum() / p.table.sum()), text
        if kept.any():
            conditional = pcli.condition(circuit, text)
            assert_allclose(values(conditional), kept / kept.sum(), rtol=1e-10)
            assert pcli.check(conditional)["deterministic"] or not conditional.known.get("deterministic")


def test_samples_of_replicas_obey_a_rule_with_too_many_boxes():
    model = learned(0, replicas=2, columns=18, units=2)
    rule = "count(" + ", ".join(f"v{at} > 0.5" for at in range(18)) + ") = 7"
    drawn = pcli.sample(model, 50, given=rule)
    assert (sum(drawn[f"v{at}"] > 0.5 for at in range(18)) == 7).all()
    free = pcli.sample(model, 10_000)
    assert pcli.prob(model, rule) == pytest.approx(
        np.mean(sum(free[f"v{at}"] > 0.5 for at in range(18)) == 7), abs=0.015
    )


def test_a_conditional_stays_compatible_with_what_its_circuit_is():
    coins = pcli.multiply(*(pcli.categorical(f"c{at}", {"no": 0.75, "yes": 0.25}) for at in range(9)))
    conditional = pcli.condition(coins, "count(" + ", ".join(f"c{at} = yes" for at in range(9)) + ") = 4")
    assert pcli.check(conditional)["omni_compatible"]
    assert pcli.entropy(conditional) == pytest.approx(math.log(math.comb(9, 4)))


def test_a_count_over_many_variables():
    coins = pcli.multiply(*(pcli.categorical(f"c{at}", {"no": 0.75, "yes": 0.25}) for at in range(60)))
    expected = sum(math.comb(60, k) * 0.25**k * 0.75 ** (60 - k) for k in range(13))
    assert pcli.prob(coins, "count(" + ", ".join(f"c{at} = yes" for at in range(60)) + ") < 13") == pytest.approx(
        expected
    )


def test_like_a_network_means_the_vtree_on_which_that_is_saved(parse):
    triangle = parse("MARKOV 3 2 2 2 1 3 0 1 2 8 1 2 3 4 5 6 7 9")
    saved = pcli.loads(pcli.dumps(triangle))
    for names in itertools.permutations(triangle.names):
        other = pcli.loads(pcli.dumps(pcli.rename(saved, dict(zip(triangle.names, names)))))
        assert pcli.check(pcli.restructure(other, triangle), saved)["compatible"]


def test_a_product_keeps_its_order_of_variables_when_a_mixture_is_taken_apart(parse):
    network = parse("MARKOV 3 2 2 2 1 3 0 1 2 8 1 2 3 4 5 6 7 9")
    turned = [dict(zip(network.names, names)) for names in itertools.permutations(network.names)]
    mixture = pcli.sum(*(pcli.rename(network, names) for names in reversed(turned)))
    assert pcli.multiply(network, mixture).names == network.names


def test_sample_and_marginals_restructure_and_states_are_listed_in_blocks(sh, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_ROWS", 4)
    text = "circuit 1\nvar a categorical x y\nvar b categorical x y z\n"
    text += "u = categorical a 0 3\nv = categorical b 1 0 3\nw = product u v v"
    found = pcli.marginals(pcli.loads(text), restructure=True)
    assert_allclose(found["probability"], [0, 1, 0.1, 0, 0.9])
    assert list(pcli.sample(pcli.loads(text), 1, given="b != z", restructure=True)["b"]) == ["x"]
    sh.write("p.pc", text)
    assert sh("pcli sample p.pc --given 'b != z' --restructure").split() == ["a,b", "y,x"]
    assert "b,y,0.0" in sh("pcli marginals p.pc --restructure")


def test_a_condition_does_not_cost_two_arguments_their_compatibility(parse, monkeypatch):
    monkeypatch.setattr(events, "FEW_BOXES", 2)
    monkeypatch.setattr(events, "_boxes_worth_it", lambda *arguments: 0)
    rng = np.random.default_rng(0)

    def chain(order):
        scopes = " ".join(f"2 {a} {b}" for a, b in itertools.pairwise(order))
        entries = " ".join(f"4 {' '.join(map(str, rng.uniform(1, 9, 4)))}" for _ in range(4))
        return parse(f"MARKOV 5 2 2 2 2 2 4 {scopes} {entries}")

    first, second = chain([0, 1, 2, 3, 4]), chain([2, 0, 4, 1, 3])
    saved = pcli.loads(pcli.dumps(second))
    coins = pcli.multiply(*(pcli.categorical(name, {"0": 1, "1": 2}) for name in first.names))
    for rule in "x1 = 1 or x3 = 0", "count(x1 = 1, x2 = 1) = 1 and count(x3 = 1, x4 = 1, x5 = 1) = 2":
        for p, q in (first, second), (first, saved), (saved, first), (coins, saved), (saved, coins):
            assert pcli.kld(p, q, given=rule) == pytest.approx(pcli.kld(p, q, given=rule, restructure=True))
            assert pcli.expect(p, q, given=rule) == pytest.approx(pcli.expect(p, q, given=rule, restructure=True))


@pytest.mark.parametrize("step", [None, 0.5])
def test_expectations_at_rows_restructure_beside_a_function_of_some_variables(step):
    def tree(seed):
        table = table_of(seed)
        table["v0"] = np.round(table["v0"] / step) * step if step else table["v0"]
        return pcli.learn(table, structure="hclt", units=2, epochs=1, leaf="gaussian", real=["v0"])

    p = tree(0)
    f = pcli.marginalize(tree(3), out="v0")
    assert not pcli.check(p, f)["compatible"]
    rows = {"v0": [0.5, 1.0]}
    expected = [pcli.expect(p, f, given={"v0": value}, restructure=True) for value in rows["v0"]]
    assert_allclose(pcli.expect_rows(p, f, rows, restructure=True), expected)
