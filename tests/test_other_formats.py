"""Each reader against the tool that writes its format, and the writers against the readers."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pcli
from oracle import SIZES, pair


def all_states(*sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


def named(rows):
    return {f"x{at + 1}": column for at, column in enumerate(rows.T)}


@pytest.mark.parametrize("seed", range(8))
def test_sdds_against_pysdd(tmp_path, seed):
    sdd = pytest.importorskip("pysdd.sdd")
    rng, states = np.random.default_rng(seed), all_states(*[2] * 7)
    vtree = sdd.Vtree(7, (rng.permutation(7) + 1).tolist(), ["balanced", "right", "left", "vertical"][seed % 4])
    manager, expected = sdd.SddManager.from_vtree(vtree), np.ones(len(states), bool)
    formula = manager.true()
    for _ in range(seed):
        variables, signs = rng.choice(6, 3, replace=False), rng.integers(2, size=3)
        a, b, c = (manager.literal(int((v + 1) * (2 * s - 1))) for v, s in zip(variables, signs))
        formula, expected = formula & (a | b | c), expected & (states[:, variables] == signs).any(axis=1)
    formula.save(bytes(tmp_path / "f.sdd"))
    vtree.save(bytes(tmp_path / "f.vtree"))
    whole, alone = pcli.load(tmp_path / "f.sdd", vtree=tmp_path / "f.vtree"), pcli.load(tmp_path / "f.sdd")
    assert pcli.integrate(whole) == approx(formula.global_model_count())
    assert all(pcli.check(whole)[name] for name in ("deterministic", "structured_decomposable"))
    assert (pcli.eval(whole, named(states)) == expected).all() and (pcli.eval(alone, named(states)) == expected).all()
    assert pcli.prob(pcli.uniform(whole), alone) == approx(expected.mean())

    pcli.save(pcli.normalize(whole), tmp_path / "p.psdd")
    assert sdd.Vtree.from_file(bytes(tmp_path / "p.vtree")).var_count() == 7
    assert_allclose(pcli.eval(pcli.load(tmp_path / "p.psdd"), named(states)), expected / expected.sum())


def test_networks_against_pgmpy(tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    rng, sizes = np.random.default_rng(0), [2, 3, 2, 4, 2, 3]
    scopes = [[1, 0], [1, 2], [3, 2, 0], [4, 3], [5, 1], [4, 5], [2]]
    tables = [rng.random([sizes[v] for v in scope]).round(2) for scope in scopes]
    lines = ["MARKOV", 6, " ".join(map(str, sizes)), 7, *(" ".join(map(str, [len(scope), *scope])) for scope in scopes)]
    (tmp_path / "n.uai").write_text(
        "\n".join(map(str, lines + [f"{t.size}\n{' '.join(map(str, t.ravel()))}" for t in tables]))
    )
    circuit, states = pcli.load(tmp_path / "n.uai"), all_states(*sizes)
    joint = math.prod(readwrite.UAIReader(str(tmp_path / "n.uai")).get_model().get_factors())
    expected = joint.values.transpose([joint.variables.index(f"var_{v}") for v in range(6)])
    assert_allclose(pcli.eval(circuit, states), expected.ravel())
    assert all(pcli.check(circuit)[name] for name in ("deterministic", "structured_decomposable"))


def test_too_wide_a_network(parse):
    pairs = list(itertools.combinations(range(40), 2))
    text = (
        f"MARKOV 40 {'2 ' * 40} {len(pairs)} " + "".join(f"2 {a} {b}\n" for a, b in pairs) + "4 1 2 2 1\n" * len(pairs)
    )
    with pytest.raises(pcli.OverLimit, match="needs tables of"):
        pcli.integrate(parse(text))


@pytest.fixture
def features():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3)).round(2)
    return x, x[:, 0] * x[:, 1] + np.abs(x[:, 2]) + 0.1


def near_thresholds(circuit, x):
    """Rows on both sides of every cut, by one float64."""
    support = circuit.leaves.support
    cuts = [(v, low) for v, low in zip(support.variable, support.low) if np.isfinite(low)]
    rows = np.resize(x, (2 * len(cuts), x.shape[1]))
    for at, (variable, cut) in enumerate(cuts):
        rows[2 * at : 2 * at + 2, int(circuit.names[variable][1:]) - 1] = np.nextafter(cut, -np.inf), cut
    return np.r_[x, rows]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "binary:logistic"},
        {"objective": "reg:gamma"},
        {"objective": "multi:softprob", "num_class": 3},
        {"booster": "dart", "rate_drop": 0.5},
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_boosted_trees_against_xgboost(tmp_path, features, options):
    xgboost, (x, y) = pytest.importorskip("xgboost"), features
    labels = {"binary:logistic": y > 1, "multi:softprob": np.digitize(y, [0.5, 1]), "reg:gamma": np.exp(y)}.get(
        options.get("objective"), y
    )
    model = xgboost.train({"max_depth": 3, "nthread": 1, **options}, xgboost.DMatrix(x, labels), 6)
    model.save_model(tmp_path / "m.json")
    circuit = pcli.load(tmp_path / "m.json", select=2 if "num_class" in options else None)
    rows = near_thresholds(circuit, x)
    margins = model.predict(xgboost.DMatrix(rows), output_margin=True).reshape(len(rows), -1)
    assert_allclose(pcli.eval(circuit, named(rows)), margins[:, -1], atol=1e-5)


def test_categorical_splits_and_missing_features(tmp_path, features):
    xgboost, pandas, (x, y) = pytest.importorskip("xgboost"), pytest.importorskip("pandas"), features
    cut, size = (
        np.array(["fair", "very good", "ideal", "good"])[np.digitize(x[:, 0], [-1, 0, 1])],
        10 * np.digitize(x[:, 1], [-1, 0]),
    )
    frame = pandas.DataFrame({"cut": pandas.Categorical(cut), "size": pandas.Categorical(size), "z": x[:, 2]})
    model = xgboost.XGBRegressor(
        n_estimators=8, max_depth=3, n_jobs=1, enable_categorical=True, max_cat_to_onehot=1
    ).fit(frame, y)
    model.save_model(tmp_path / "m.json")
    pcli.convert(tmp_path / "m.json", tmp_path / "m.h5")
    trees, p = pcli.load(tmp_path / "m.h5"), pcli.learn(frame, epochs=2)
    assert_allclose(pcli.eval(trees, frame), model.predict(frame), atol=1e-5)
    assert_allclose(pcli.expect_rows(p, trees, frame), model.predict(frame), atol=1e-5)
    drawn, row = (
        pcli.eval(trees, pcli.sample(p, 20_000, given="cut = ideal")),
        {"cut": ["ideal"], "size": [None], "z": [None]},
    )
    assert (
        pcli.expect(p, trees, given="cut = ideal")
        == approx(pcli.expect_rows(p, trees, row)[0])
        == approx(drawn.mean(), abs=0.03)
    )
    with pytest.raises(pcli.NotTractable, match="expect"):
        pcli.eval(trees, row)


def test_scikit_learn_models(features):
    pytest.importorskip("sklearn")
    from sklearn import ensemble, mixture, tree

    x, y = features
    for model in (
        tree.DecisionTreeRegressor(max_depth=6),
        ensemble.RandomForestRegressor(4, max_depth=4),
        ensemble.ExtraTreesRegressor(3, max_depth=4),
    ):
        rows = near_thresholds(circuit := pcli.from_sklearn(model.fit(x, y)), x)
        assert_allclose(pcli.eval(circuit, named(rows)), model.predict(rows), atol=1e-12)
    forest = ensemble.RandomForestClassifier(3, max_depth=3, random_state=0).fit(x, y > 1)
    assert_allclose(pcli.eval(pcli.from_sklearn(forest, select=1), named(x)), forest.predict_proba(x)[:, 1], atol=1e-12)
    gaussians = mixture.GaussianMixture(3, covariance_type="diag").fit(x)
    assert_allclose(pcli.eval(pcli.from_sklearn(gaussians, "abc"), x, log=True), gaussians.score_samples(x))
    with pytest.raises(pcli.BadInput, match="diagonal"):
        pcli.from_sklearn(mixture.GaussianMixture(2).fit(x))


REGRESSION = """Logisitic Circuit
T 0 0 1 1 10
F 1 0 1 2 20
T 2 1 2 0 40
F 3 1 2 0 -80
D 4 2 4 (0 2 0 100) (0 3 0 200) (1 2 0 300) (1 3 0 400)
B 0.5 1000
"""


def test_a_regression_circuit_adds_up_its_active_path(parse):
    assert_allclose(pcli.eval(parse(REGRESSION, select=1), all_states(2, 2)), [1340, 1360, 1130, 1150])
    with pytest.raises(pcli.BadInput, match="--select"):
        parse(REGRESSION)


def test_every_kind_of_jpc_leaf(parse):
    half = math.log(0.5)
    circuit = parse(
        f"jpc 7\nL 0 0 -1\nI 1 0 2 2\nC 2 0 2 {half} {half}\nB 3 0 3 2 {half}\nS 4 0 2 1 {half} 2 {half}\nP 5 0 3 0 4 3"
    )
    assert_allclose(pcli.eval(circuit, [[0, 2, 1], [0, 0, 0], [1, 0, 0]]), [0.25, 0.0625, 0])


@pytest.mark.parametrize("kind", [{"holes": True}, {"dense": "tucker"}, {"structured": False, "deterministic": False}])
def test_writing_jpc(parse, tmp_path, kind):
    circuit = parse(pair(0, kind, arity=2)[0].text)
    pcli.save(circuit, tmp_path / "c.jpc.gz")
    states = all_states(*(SIZES[name] for name in circuit.names))
    labelled = {v.name: np.array(v.states)[column] for v, column in zip(circuit.variables, states.T)}
    assert_allclose(pcli.eval(pcli.load(tmp_path / "c.jpc.gz"), states), pcli.eval(circuit, labelled))


@pytest.mark.parametrize("options", [{"deterministic": True}, {"structure": "chow-liu"}])
def test_writing_psdd(tmp_path, options):
    rng = np.random.default_rng(0)
    model = pcli.learn((rng.normal(size=(500, 2)) @ rng.normal(size=(2, 6)) > 0).astype(int), **options)
    pcli.save(model, tmp_path / "m.psdd")
    lines = (tmp_path / "m.psdd").read_text().splitlines()[1:]
    assert lines[0] == f"psdd {len(lines) - 1}" and [line.split()[1] for line in lines[1:]] == list(
        map(str, range(len(lines) - 1))
    )
    assert pcli.kld(model, pcli.load(tmp_path / "m.psdd")) == approx(0, abs=1e-12)


def test_what_a_format_cannot_hold_is_refused(sample, parse, tmp_path):
    def boolean(text):
        return parse("circuit 1\nvar a categorical 0 1\nu = categorical a 0.5 0.5\n" + text)

    for circuit, suffix, reason in [
        (sample("summer"), "jpc", "only categorical"),
        (sample("dice"), "psdd", "only Boolean"),
        (boolean("v = sum -1*u"), "jpc", "negative"),
        (boolean("v = sum 0.5*u 0.5*u"), "psdd", "deterministic"),
        (boolean("v = sum 2*u"), "psdd", "normalize"),
    ]:
        with pytest.raises(pcli.NotTractable, match=reason):
            pcli.save(circuit, tmp_path / f"out.{suffix}")
    assert not list(tmp_path.glob("out.*"))


@pytest.mark.parametrize(
    "text",
    [
        "jpc 2\nL 0 0 1\nS 1 0 2 0 0",
        "sdd 2\nL 0 0 1\nD 1 0 1 0 7",
        "BAYES 1 2\n1 1 0\n2 0.5 half",
        "{\n\n]",
        "Logistic Circuit\nT 0 0 1 1\nD 1 0 1 (0 0)\nB 1",
    ],
)
def test_a_malformed_file_is_named_with_its_line(parse, text):
    with pytest.raises(pcli.BadInput, match=r"c\.pc:3"):
        parse(text)
