"""Other tools' files where they are unusual, each held against the tool that wrote it."""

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
