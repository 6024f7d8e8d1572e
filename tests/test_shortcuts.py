"""Many complete rows take faster ways through a circuit, which must give what a few rows give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import ROWS, pair
from pcli.inference.evaluation import evaluator_of
from pcli.inference.scaled import ScaledNumbers
from test_learning import weather
from test_real_leaves import random_flow


@pytest.fixture(params=["cpu", "numba"])
def device(request):
    if request.param == "numba":
        pytest.importorskip("numba")
    return request.param


@pytest.mark.parametrize("seed", range(10))
def test_many_complete_rows_take_their_one_path(parse, seed, device):
    a, _ = pair(seed, {"holes": True, "structured": False})
    rows = {name: column * 9 + [None, "other"] for name, column in ROWS.items()}
    found = pcli.eval(parse(a.text), rows, unknown="zero", device=device)
    assert_allclose(found, [*np.tile(a.table.ravel(), 9), a.table.sum(), 0])


def test_paths_through_real_leaves(device):
    model, rows = pcli.learn(weather(1000)[0], deterministic=True), weather(600, seed=1)[0]
    model = pcli.condition(model, "v < 1")
    few = [
        pcli.eval(model, {name: column[at : at + 100] for name, column in rows.items()}) for at in range(0, 600, 100)
    ]
    assert_allclose(pcli.eval(model, rows, device=device), np.concatenate(few))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [{"dense": "tucker"}, {"dense": "cp"}, {"deterministic": False, "holes": True}])
def test_many_complete_rows_go_in_plain_numbers(parse, seed, kind):
    a, _ = pair(seed, kind, arity=2)
    circuit, rows = parse(a.text), {name: column * 9 + [None, "other"] for name, column in ROWS.items()}
    expected = [*np.tile(a.table.ravel(), 9), a.table.sum(), 0]
    assert_allclose(pcli.eval(circuit, rows, unknown="zero"), expected, rtol=1e-12)
    assert isinstance(evaluator_of(circuit).shortcut, ScaledNumbers)


@pytest.mark.parametrize("seed", range(10))
def test_plain_numbers_keep_their_digits_down_to_underflow(parse, seed):
    rng = np.random.default_rng(seed)
    circuit = parse(f"""circuit 1
        var x real
        a = gaussian x mean=1 std=1e-3
        b = gaussian x mean=0 std=1
        c = gaussian x mean=0 std=3 within=-inf,-100
        d = {random_flow(rng)[0]} within=-5,5
        out = sum 1e300*a 1e{rng.integers(150, 300)}*b 1e-300*c 1e200*d""")
    x = np.linspace(-120, 120, 1000) ** 3 / 1e4
    few = np.concatenate([pcli.eval(circuit, part, log=True) for part in np.split(x, 10)])
    assert_allclose(pcli.eval(circuit, x, log=True), few, rtol=1e-14, atol=1e-12)
    assert 0 < np.isnan(evaluator_of(circuit).shortcut.log_values(x[:, None])).sum() < len(x)
