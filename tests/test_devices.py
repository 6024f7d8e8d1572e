"""The GPU path and the bit-parallel path, against the plain one. Without a GPU, a strict stand-in takes its place."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
import strict_cupy
from oracle import ROWS, pair
from pcli.devices import find_device
from test_learning import weather
from test_training import MIXED


@pytest.fixture(params=["stand-in", "gpu"])
def cuda(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setitem(sys.modules, "cupy", strict_cupy)
    try:
        find_device("cuda")
    except pcli.BadInput as absent:
        pytest.skip(str(absent))
    return "cuda"


@pytest.mark.parametrize("kind", [{"holes": True}, {"dense": "tucker"}, {"dense": "cp"}])
def test_signed_and_kronecker_circuits(parse, cuda, kind):
    a, b = pair(1, {"signed": True, **kind}, kind, arity=2)
    product, rows = pcli.multiply(parse(a.text), parse(b.text)), {**ROWS, "b": [None, *ROWS["b"][1:]]}
    assert_allclose(pcli.eval(product, rows, device=cuda), pcli.eval(product, rows), atol=1e-9)
    square = pcli.power(parse(b.text), 2)
    assert (pcli.sample(square, 300, device=cuda)["b"] == pcli.sample(square, 300)["b"]).all()


def test_real_leaves(parse, cuda):
    circuit, rows = parse(MIXED), {"a": ["u", "v", None, "w"], "x": [0.5, None, -3, 1e200], "y": [0.1, 2, 300, None]}
    assert_allclose(pcli.eval(circuit, rows, log=True, device=cuda), pcli.eval(circuit, rows, log=True))
    assert_allclose(pcli.sample(circuit, 300, device=cuda)["x"], pcli.sample(circuit, 300)["x"])


@pytest.mark.parametrize(
    "options", [{}, {"structure": "einsum", "units": 3, "replicas": 2, "optimizer": "adam"}, {"init": MIXED}]
)
def test_learning(parse, cuda, options, tmp_path):
    table = weather(100, gaps=0.1)[0]
    if "init" in options:
        options, table = {"init": parse(MIXED)}, pcli.sample(parse(MIXED), 100)
    models = (
        pcli.learn(table, epochs=2, device=device, checkpoint=tmp_path / device, **options) for device in ("cpu", cuda)
    )
    assert_allclose(*(pcli.eval(model, table, log=True) for model in models), atol=0.01)


def test_without_cupy_there_is_no_fallback(sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(pcli.BadInput, match="CuPy"):
        pcli.sample(sample("summer"), 1, device="cuda")


@pytest.mark.parametrize("seed", range(10))
def test_many_complete_rows_take_their_one_path(parse, seed):
    a, _ = pair(seed, {"holes": True, "structured": False})
    rows = {name: column * 9 + [None, "other"] for name, column in ROWS.items()}
    assert_allclose(pcli.eval(parse(a.text), rows, unknown="zero"), [*np.tile(a.table.ravel(), 9), a.table.sum(), 0])


def test_paths_through_real_leaves():
    model, rows = pcli.learn(weather(1000)[0], deterministic=True), weather(600, seed=1)[0]
    model = pcli.condition(model, "v < 1")
    few = [
        pcli.eval(model, {name: column[at : at + 100] for name, column in rows.items()}) for at in range(0, 600, 100)
    ]
    assert_allclose(pcli.eval(model, rows), np.concatenate(few))
