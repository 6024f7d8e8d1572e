"""Conditioning, sampling, MAP, imputation and prediction, against enumeration and closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import pcli
from oracle import ROWS, SHAPE, SIZES, axes, pair, values
from test_real_leaves import T3, random_flow

KINDS = [{}, {"deterministic": False, "structured": False}, {"dense": "tucker"}, {"dense": "cp"}]
kinds = pytest.mark.parametrize("kind", KINDS)
a_, b_, c_, d_, e_ = np.indices(SHAPE)
FORMULA, HOLDS = (
    "not (a = s0 and b in (s0, s2)) and (c != s1 or d = 's2' or e = s0)",
    ~((a_ == 0) & (b_ != 1)) & ((c_ != 1) | (d_ == 2) | (e_ == 0)),
)


def indices(columns):
    return tuple(np.array([int(label[1]) for label in columns[name]]) for name in SIZES)


@kinds
@pytest.mark.parametrize("seed", range(3))
def test_conditionals_and_their_samples(parse, kind, seed):
    a, _ = pair(seed, kind, arity=2)
    expected = a.table * HOLDS / (a.table * HOLDS).sum()
    assert_allclose(values(pcli.condition(parse(a.text), FORMULA)), expected)
    assert pcli.prob(parse(a.text), FORMULA) == approx((a.table * HOLDS).sum() / a.table.sum())
    counts = np.zeros(SHAPE)
    np.add.at(counts, indices(pcli.sample(parse(a.text), 40_000, seed, FORMULA)), 1)
    assert not counts[~HOLDS].any() and stats.chisquare(counts[HOLDS], 40_000 * expected[HOLDS]).pvalue > 1e-4


def test_samples_of_a_product_of_dense_circuits(parse):
    a, b = pair(0, {"dense": "tucker"}, {"dense": "cp"}, arity=2)
    product, table = pcli.multiply(parse(a.text), parse(b.text)), a.table * b.table
    counts = np.zeros(SHAPE)
    np.add.at(counts, indices(pcli.sample(product, 40_000)), 1)
    assert stats.chisquare(counts.ravel(), 40_000 * table.ravel() / table.sum()).pvalue > 1e-4
    assert_allclose(pcli.predict(product, ROWS, "a")["s1"].reshape(SHAPE)[0], table[1] / table.sum(0))


@pytest.mark.parametrize("seed", range(4))
def test_samples_of_real_leaves(leaf, seed):
    flow = random_flow(np.random.default_rng(seed), ("t3", "normal")[seed % 2])[0]
    for circuit in (
        leaf(flow),
        leaf(f"{flow} within=-1,inf"),
        leaf("gaussian x mean=0 std=1 within=40,inf"),
        leaf("polynomial x 0 1 within=0,2"),
        pcli.multiply(pcli.power(leaf(flow), 0.6), leaf(T3)),
    ):
        drawn = pcli.sample(circuit, 20_000, seed)["x"]
        for share in (0.01, 0.3, 0.8):
            assert pcli.prob(circuit, f"x < {np.quantile(drawn, share)}") == approx(
                share, abs=4.5 * math.sqrt(share * (1 - share) / 20_000)
            )


def test_samples_come_in_no_order(sample):
    sunny = pcli.sample(sample("summer"), 20_000)["sky"] == "sun"
    assert abs(np.corrcoef(sunny[1:], sunny[:-1])[0, 1]) < 0.03


def test_observing_a_real_variable(sample):
    odds = 0.7 * stats.norm.pdf(20, 24, 3) / (0.3 * stats.norm.pdf(20, 17, 2))
    conditional = pcli.condition(sample("summer"), "temp = 20 and temp > 3")
    assert conditional.names == ["sky"] and pcli.prob(conditional, "sky = sun") == approx(odds / (1 + odds))
    assert set(pcli.sample(sample("summer"), 5, given="temp = 20")["temp"]) == {20}
    for impossible in (
        "temp = 20 and temp > 20",
        "temp = 1 and temp = 2",
        "temp <= 1 and temp >= 1",
        "sky = sun and not sky = sun",
    ):
        with pytest.raises(pcli.NotTractable, match="probability 0"):
            pcli.condition(sample("summer"), impossible)


@pytest.mark.parametrize(
    ("formula", "complaint"),
    [
        ("sky = sun and", "position 14: expected a variable"),
        ("skye = sun", "Did you mean sky"),
        ("sky = sunn", "Did you mean sun"),
        ("(temp < 3", "expected '\\)'"),
        ("temp < warm", "number"),
        ("sky < 3", "no order"),
        ("sky = sun or temp = 3", "outermost"),
        ("sky = light rain", "position 7"),
    ],
)
def test_a_bad_formula_is_pointed_at(sample, formula, complaint):
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.condition(sample("summer"), formula)


def test_formulas_have_limits(parse, sample):
    with pytest.raises(pcli.OverLimit, match="nesting"):
        pcli.prob(sample("summer"), "(" * 5000 + "sky = sun" + ")" * 5000)
    leaves = "".join(f"var v{i} categorical 0 1\nu{i} = categorical v{i} 1 1\n" for i in range(60))
    wide = parse(f"circuit 1\n{leaves}out = product " + " ".join(f"u{i}" for i in range(60)))
    assert pcli.prob(wide, " or ".join(f"v{i} = 1.0" for i in range(20))) == approx(1 - 2**-20)
    assert pcli.prob(wide, " and ".join(f"(v{i} = 1 or v{i + 30} = 1)" for i in range(30))) == approx(0.75**30)


@pytest.mark.parametrize("seed", range(8))
def test_map_is_the_maximum(parse, seed):
    a, _ = pair(seed, {"structured": False})
    assert a.table[indices(pcli.map(parse(a.text)))] == a.table.max()
    assert a.table[indices(pcli.map(parse(a.text), FORMULA))] == a.table[HOLDS].max()
    filled = indices(pcli.impute(parse(a.text), {**ROWS, "b": [None] * 72, "e": [None] * 72}, "map"))
    assert_allclose(a.table[filled].reshape(SHAPE), a.table.max(axes("be"), keepdims=True) + 0 * a.table)


@pytest.mark.parametrize("seed", range(10))
def test_modes_of_real_leaves(leaf, seed):
    flow, grid = (
        leaf(random_flow(np.random.default_rng(seed), ("t3", "normal")[seed % 2])[0]),
        {"x": np.linspace(-20, 20, 200_001)},
    )
    for circuit in (flow, pcli.multiply(flow, leaf("gaussian x mean=1 std=2 within=-1,inf"))):
        assert pcli.eval(circuit, pcli.map(circuit)) >= pcli.eval(circuit, grid).max() * (1 - 1e-12)


def test_map_at_the_end_of_an_interval(sample, leaf):
    normal = leaf("gaussian x mean=0 std=1")
    ends = [pcli.map(normal, given)["x"][0] for given in ("x < -1", "x <= -1", "x > 1", "x >= 1")]
    assert ends == [math.nextafter(-1, -2), -1, math.nextafter(1, 2), 1]
    with pytest.raises(pcli.NotTractable, match="--approximate"):
        pcli.map(sample("mixture"))
    assert pcli.map(sample("mixture"), approximate=True)["temp"] == [22]


@kinds
def test_predictions_and_imputations(parse, kind):
    a, _ = pair(1, kind, arity=2)
    joint, circuit = a.table.sum(axes("e"), keepdims=True) + 0 * a.table, parse(a.text)
    posterior, gaps = joint / joint.sum(1, keepdims=True), {**ROWS, "e": [None] * 72}
    assert_allclose(pcli.predict(circuit, gaps, "b")["s2"].reshape(SHAPE)[:, 0], posterior[:, 2])
    assert (
        indices(pcli.impute(circuit, {**gaps, "b": [None] * 72}))[1].reshape(SHAPE)[:, 0] == posterior.argmax(1)
    ).all()
    drawn = pcli.impute(circuit, {name: [None if name in "be" else "s0"] * 5000 for name in SIZES}, "sample")
    assert np.mean(drawn["b"] == "s2") == approx(posterior[0, 2, 0, 0, 0], abs=0.03) and set(drawn["a"]) == {"s0"}


def test_predicting_a_real_variable(sample, leaf):
    found = pcli.predict(sample("summer"), {"sky": ["sun", None]}, "temp")
    assert_allclose([found["mean"], found["std"] ** 2], [[24, 21.9], [9, 0.7 * 9 + 0.3 * 4 + 0.21 * 49]])
    far = pcli.predict(
        pcli.multiply(leaf("gaussian x mean=1.7e9 std=0.01"), sample("dice")), {"first": [1], "second": [1]}, "x"
    )
    assert far["std"] == approx([0.01], rel=1e-9)
    with pytest.raises(pcli.NotTractable, match="row 2 has probability 0"):
        pcli.impute(
            pcli.multiply(sample("dice"), sample("flow")), {"first": [1, 1], "second": [1, 6], "temp": [None, None]}
        )


def test_impute_leaves_all_else_as_it_was_typed(sh):
    sh.write("t.csv", 'Weather\nnote;temp;sky\n"a;b";NA;sun\n=1+1; 16,50 ;\n"";3,0;"sun"\n')
    lines = sh("pcli impute summer.pc t.csv").splitlines()
    assert lines[2].startswith('"a;b";2') and float(lines[2].split(";")[2].replace(",", ".")) == approx(24)
    assert lines[:2] + lines[3:] == ["Weather", "note;temp;sky", "=1+1; 16,50 ;light rain", '"";3,0;"sun"']


def test_labels_stay_text_through_csv(sh):
    sh.write("odd.pc", 'circuit 1\nvar "=A1" categorical "=1+1" "a,\\"b\\"" " x" -5\nu = categorical "=A1" 1 1 1 1\n')
    text = sh("pcli sample odd.pc -n 50 | tee drawn.csv")
    assert set(text.splitlines()) == {"'=A1", "'=1+1", '"a,""b"""', '" x"', "-5"}
    assert float(sh("pcli eval odd.pc drawn.csv --mean")) == 1
