"""The compiled and the GPU path, against the plain one. Without a GPU, its kernels run on the host."""

import sys

import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import ROWS, pair
from test_learning import weather
from test_training import MIXED


@pytest.mark.parametrize("kind", [{"holes": True}, {"dense": "tucker"}, {"dense": "cp"}])
def test_signed_and_kronecker_circuits(parse, device, kind):
    a, b = pair(1, {"signed": True, **kind}, kind, arity=2)
    product, rows = pcli.multiply(parse(a.text), parse(b.text)), {**ROWS, "b": [None, *ROWS["b"][1:]]}
    assert_allclose(pcli.eval(product, rows, device=device), pcli.eval(product, rows), atol=1e-9)
    square = pcli.power(parse(b.text), 2)
    assert (pcli.sample(square, 300, device=device)["b"] == pcli.sample(square, 300)["b"]).all()


def test_real_leaves(parse, device):
    circuit, rows = parse(MIXED), {"a": ["u", "v", None, "w"], "x": [0.5, None, -3, 1e200], "y": [0.1, 2, 300, None]}
    assert_allclose(pcli.eval(circuit, rows, log=True, device=device), pcli.eval(circuit, rows, log=True))
    assert_allclose(pcli.sample(circuit, 300, device=device)["x"], pcli.sample(circuit, 300)["x"])


@pytest.mark.parametrize(
    "options",
    [{}, {"structure": "einsum", "units": 3, "replicas": 2, "optimizer": "adam"}, {"init": MIXED}, {"leaf": "joint"}],
)
def test_learning(parse, device, options, tmp_path):
    table = weather(100, gaps=0.1)[0]
    if "init" in options:
        options, table = {"init": parse(MIXED)}, pcli.sample(parse(MIXED), 100)
    models = (
        pcli.learn(table, epochs=2, device=name, checkpoint=tmp_path / name, **options) for name in ("cpu", device)
    )
    assert_allclose(*(pcli.eval(model, table, log=True) for model in models), atol=0.01)


def test_many_complete_rows(parse, device):
    table = weather(600)[0]
    gaussians, flows = (
        pcli.learn(table, structure="einsum", units=3, replicas=2, leaf=leaf, epochs=2) for leaf in ("gaussian", "flow")
    )
    for circuit, rows in ((gaussians, table), (flows, table), (parse(MIXED), pcli.sample(parse(MIXED), 600))):
        assert_allclose(pcli.eval(circuit, rows, device=device), pcli.eval(circuit, rows), rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "module", "library"), [("cuda", "cupy", "CuPy"), ("numba", "pcli.backends.compiled.device", "Numba")]
)
def test_without_its_library_a_device_has_no_fallback(sample, monkeypatch, name, module, library):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pcli.BadInput, match=library):
        pcli.sample(sample("summer"), 1, device=name)
