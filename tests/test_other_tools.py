"""Other tools' files where they are unusual, each held against the tool that wrote it."""

import itertools
import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli


def boosted(rows, labels, rounds=2, types=None, **options):
    xgboost = pytest.importorskip("xgboost")
    matrix = xgboost.DMatrix(rows, labels, feature_types=types, enable_categorical=True, nthread=1)
    model = xgboost.train({"nthread": 1, **options}, matrix, rounds)
    return model, model.predict(matrix, output_margin=True)


ROWS = np.random.default_rng(0).normal(size=(30, 1))


@pytest.mark.parametrize("options", [{}, {"base_score": 1e-9}, {"base_score": 0.99999}])
@pytest.mark.parametrize("label", [0, 1])
def test_trees_that_saw_one_class(tmp_path, label, options):
    model, margins = boosted(ROWS, np.full(30, label), objective="binary:logistic", **options)
    model.save_model(tmp_path / "m.json")
    assert_allclose(pcli.eval(tmp_path / "m.json", ROWS), margins, rtol=1e-6)
    assert pcli.expect(pcli.gaussian("x1", 0, 1), tmp_path / "m.json") == pytest.approx(margins[0], rel=1e-6)


def test_trees_whose_margin_is_infinite(tmp_path):
    model, margins = boosted(ROWS, np.zeros(30), objective="count:poisson")
    model.save_model(tmp_path / "m.json")
    assert (margins == -np.inf).all()
    with pytest.raises(pcli.BadInput, match="margin is −∞"):
        pcli.load(tmp_path / "m.json")


def test_binary_trees_get_the_way_out(parse):
    model, _ = boosted(ROWS, ROWS)
    with pytest.raises(pcli.BadInput, match=r"UBJSON.*ends in \.json"):
        parse(bytes(model.save_raw("ubj")))


def reached_nodes(text):
    """The ids below the last line of a .jpc file."""
    nodes = [line.split() for line in text.splitlines()[2:]]
    reached = {nodes[-1][1]}
    for tag, node, _vtree, _count, *fields in reversed(nodes):
        if node in reached and tag in "SP":
            reached.update(fields[::2] if tag == "S" else fields)
    return reached


@pytest.mark.parametrize("output", ["sum 0*p 1*q", "sum 1*p 0*q", "sum 2*p 1*dead"])
def test_a_written_jpc_has_only_nodes_that_its_root_reaches(tmp_path, output):
    circuit = pcli.loads(
        "circuit 1\nvar x1 categorical 0 1\nvar x2 categorical 0 1\n"
        "a = categorical x1 0.2 0.8\nb = categorical x2 0.3 0.7\nc = categorical x1 0.6 0.4\nd = categorical x2 0 1\n"
        f"zero = categorical x2 0 0\np = product a b\nq = product c d\ndead = product c zero\nout = {output}"
    )
    pcli.save(circuit, tmp_path / "c.jpc")
    text = (tmp_path / "c.jpc").read_text()
    assert f"jpc {len(reached_nodes(text))}\n" in text  # as Juice.jl's parser asserts
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert_allclose(pcli.eval(tmp_path / "c.jpc", rows), pcli.eval(circuit, rows))


def test_nodes_that_a_jpc_root_does_not_reach_add_nothing(parse):
    circuit = parse("jpc 5\nL 0 0 1\nL 1 0 -1\nL 2 0 5\nP 3 0 2 0 2\nS 4 0 2 0 -1 1 -2")
    assert list(circuit.names) == ["x1"]
    assert_allclose(pcli.eval(circuit, [0, 1], log=True), [-2, -1])


def all_rows(*sizes):
    return np.array(list(itertools.product(*map(range, sizes))))


def test_a_bayesian_network_that_pgmpy_wrote(tmp_path):
    readwrite = pytest.importorskip("pgmpy.readwrite")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    rng = np.random.default_rng(0)
    sizes = {"a": 2, "b": 2, "c": 3, "d": 4}
    parents = {"a": "", "b": "cad", "c": "a", "d": ""}
    network = DiscreteBayesianNetwork([(parent, child) for child in parents for parent in parents[child]])
    for child, given in parents.items():
        cards = [sizes[parent] for parent in given]
        columns = rng.dirichlet(np.ones(sizes[child]), math.prod(cards)).T
        network.add_cpds(TabularCPD(child, sizes[child], columns, list(given) or None, cards or None))
    path = tmp_path / "n.uai"
    path.write_text(str(readwrite.UAIWriter(network)))
    rows = all_rows(*sizes.values())
    expected = [network.get_state_probability(dict(zip(sizes, row))) for row in rows.tolist()]
    assert_allclose(pcli.eval(pcli.load(path, uai_order="pgmpy"), rows), expected)
    with pytest.raises(pcli.BadInput, match=r"n\.uai:12: a row of the table of x2 .*--uai-order pgmpy"):
        pcli.load(path)


# Laid out as pyAgrum 1.17 and 3.3 save them. It lists a table with the first of these variables changing fastest.
PYAGRUM_BAYES = (  # x3, x1, x2
    "BAYES\n3\n2 2 2 \n3\n1 0   # a\n1 1   # b\n3 0 1 2   # c\n\n\n2\n  0.5 0.5 \n\n2\n  0.5 0.5 \n\n"
    "8\n  0.1 0.9 \n  0.2 0.8 \n  0.3 0.7 \n  0.4 0.6 \n"
)
PYAGRUM_MARKOV = (  # x3, x1, x2
    "MARKOV\n3 # nbr Nodes\n2 2 2 \n1 # nbr Factors \n3 1 2 0 \n\n8 # {2, 0, 1}\n"
    "  0.025 0.225 \n  0.05 0.2 \n  0.075 0.175 \n  0.1 0.15 \n"
)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(("text", "line"), [(PYAGRUM_BAYES, 16), (PYAGRUM_MARKOV, 7)])
def test_networks_that_pyagrum_wrote(parse, text, line, end):
    text = text.replace("\n", end)
    values = pcli.eval(parse(text, uai_order="pyagrum"), all_rows(2, 2, 2))
    assert_allclose(4 * values, [0.1, 0.9, 0.3, 0.7, 0.2, 0.8, 0.4, 0.6])
    assert pcli.integrate(parse(text, uai_order="standard")) == pytest.approx(1)
    with pytest.raises(pcli.BadInput, match=f":{line}: .*--uai-order pyagrum"):
        parse(text)


def test_a_markov_factor_without_its_order(parse):
    with pytest.raises(pcli.BadInput, match=r":7: .*comment"):
        parse(PYAGRUM_MARKOV.replace("# {2, 0, 1}", ""), uai_order="pyagrum")


def test_rows_that_do_not_sum_to_one(sh):
    start = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n2\n0.3 0.7\n4\n"
    sh.write("turned.uai", start + "0.9 0.2 0.1 0.8")
    assert float(sh("pcli prob turned.uai 'x2 = 0' --uai-order pgmpy")) == pytest.approx(0.3 * 0.9 + 0.7 * 0.2)
    sh.write("evidence.uai", start + "0.9 0 0.2 0")
    done = sh.attempt("pcli integrate evidence.uai")
    assert float(done.stdout) == pytest.approx(0.3 * 0.9 + 0.7 * 0.2)
    assert "evidence.uai:9: a row of the table of x2 sums to 0.2" in done.stderr and "order" in done.stderr


@pytest.mark.parametrize(
    ("limits", "advice"),
    [
        ({"max_edges": 100}, "Raise it with --max-edges."),
        ({"max_memory": 1 << 18}, "Raise it with --max-memory."),
    ],
)
def test_a_wide_network_names_the_limit_that_it_is_over(parse, limits, advice):
    scope = " ".join(map(str, range(10)))
    with pcli.limits(**limits), pytest.raises(pcli.OverLimit) as refusal:
        pcli.info(parse(f"MARKOV 10 {'2 ' * 10} 1 10 {scope} 1024 {'1 ' * 1024}"))
    assert str(refusal.value).endswith(advice)


MONTHS = np.arange(1, 13).repeat(3)


def test_categories_that_a_model_does_not_store(sh):
    frame = pytest.importorskip("pandas").DataFrame({"month": MONTHS}, dtype="category")
    model, margins = boosted(frame, MONTHS % 5, max_cat_to_onehot=1)
    content = json.loads(model.save_raw("json"))
    del content["learner"]["gradient_booster"]["model"]["cats"]  # as before XGBoost 3.1
    sh.write("m.json", json.dumps(content))
    path = sh.folder / "m.json"
    assert_allclose(pcli.eval(pcli.load(path, categories={"month": range(1, 13)}), frame), margins, rtol=1e-6)
    assert_allclose(pcli.eval(pcli.load(path, categories="codes"), {"month": MONTHS - 1}), margins, rtol=1e-6)
    printed = sh("printf 'month\\n12\\n' | pcli eval m.json - --categories month=$(seq -s, 12)")
    assert float(printed) == pytest.approx(margins[-1], rel=1e-6)
    for categories, complaint in [
        (None, "--categories codes"),
        ({"month": [1, 2]}, "at least"),
        ({"month": [1] * 12}, "distinct"),
        ({"day": [1]}, "features are: month"),
    ]:
        with pytest.raises(pcli.BadInput, match=complaint):
            pcli.load(path, categories=categories)


def test_categories_of_an_array_are_their_codes(tmp_path, caplog):
    caplog.set_level("INFO", "pcli")
    model, margins = boosted(MONTHS[:, None], MONTHS % 5, types=["c"])
    model.save_model(tmp_path / "m.json")
    assert_allclose(pcli.eval(tmp_path / "m.json", MONTHS), margins, rtol=1e-6)
    assert "the codes are its states" in caplog.text


def test_categories_whose_names_are_cut_short(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame({"town": ["Köln", "Bonn", "Zürich"] * 5}, dtype="category")
    model, margins = boosted(frame, [1, 2, 4] * 5)
    model.save_model(tmp_path / "m.json")
    with pytest.raises(pcli.BadInput, match="not ASCII"):
        pcli.load(tmp_path / "m.json")
    circuit = pcli.load(tmp_path / "m.json", categories={"town": frame["town"].cat.categories})
    assert_allclose(pcli.eval(circuit, frame), margins, rtol=1e-6)
