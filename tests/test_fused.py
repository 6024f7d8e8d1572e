"""Numba's and the GPU's kernels of evaluation, against enumeration and against numpy in logarithms."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pcli
from oracle import ROWS, pair
from pcli.analysis import rows as tables
from pcli.backends.registry import find_device
from pcli.inference import evaluation
from pcli.inference.evaluation import Evaluator
from pcli.inference.fused import FusedPass
from pcli.inference.paths import Paths
from pcli.leaves.real.family import RealLeaves
from pcli.runtime import clusters
from test_real_leaves import random_flow
from test_shared_splines import Column
from test_training import MIXED

pytest.importorskip("numba")


def fused(circuit, device):
    return FusedPass(circuit, find_device(device)).log_values


def assert_same_logs(device, circuit, rows):
    """The kernels do every row themselves."""
    assert_allclose(
        fused(circuit, device)(rows), Evaluator(circuit)._in_logs(rows).log, rtol=1e-13, atol=1e-12, equal_nan=False
    )


def mixed_rows(count):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(-1, 3, count), rng.normal(0, 2, (count, 2)) ** 3]
    return np.where(rng.random(rows.shape) < 0.2, np.nan, rows)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", [{"dense": "tucker"}, {"dense": "cp"}, {"deterministic": False, "holes": True}])
def test_against_enumeration(parse, device, seed, kind):
    a, _ = pair(seed, kind, arity=2)
    rows = {name: [*column, None, "other"] for name, column in ROWS.items()}
    found = pcli.eval(parse(a.text), rows, unknown="zero", device=device)
    assert_allclose(found, [*a.table.ravel(), a.table.sum(), 0], rtol=1e-13)


def test_all_kinds_of_step_with_gaps_and_ends(parse, device):
    assert_same_logs(device, parse(MIXED), np.r_[mixed_rows(300), [[0, -1, 0.5], [1, 2.5, 9], [2, 0.25, -9]]])


def test_a_row_does_not_depend_on_its_neighbours(parse, device):
    run, rows = fused(parse(MIXED), device), mixed_rows(100)
    if device == "numba":  # as a worker gets it
        run = pickle.loads(pickle.dumps(run))
    assert_array_equal(run(rows), np.concatenate([run(row[None]) for row in rows]))


def test_shared_splines_with_kinks(parse, device):
    column = Column(0, count=3)
    circuit = parse(
        "circuit 1\nvar x real\n" + "".join(f"{n} = gaussian x mean=0 std=1\n" for n in "abc") + "out = sum 1*a 2*b 3*c"
    )
    leaves = circuit.leaves.with_batch(RealLeaves.join([column.leaves]).take(np.arange(3)))
    assert_same_logs(
        device, replace(circuit, leaves=leaves), np.r_[column.x, np.nextafter(column.x, -np.inf), -40, 40][:, None]
    )


@pytest.mark.parametrize("shape", [(1, 3, 3), (3, 3, 3), (2, 3), (3, 3)])
def test_dense_sums_whose_largest_inputs_have_no_weight(parse, device, shape):
    rng = np.random.default_rng(0)
    weights = rng.choice([0, 0, 1e-320, 1e-200, 1, 1e150], shape).ravel()
    leaves = "".join(f"{v}{at} = gaussian {v} mean={at} std=0.01\n" for v in "xy" for at in range(3))
    circuit = parse(f"""circuit 1
        var x real
        var y real
        {leaves}
        t = dense left=x0,x1,x2 right=y0,y1,y2 weights={"x".join(map(str, shape))}:{",".join(map(str, weights))}
        out = sum 1e-300*t[0] 1*t[{shape[0] - 1}]""")
    assert_same_logs(device, circuit, rng.uniform(-1, 3, (500, 2)))


def test_products_of_thousands_of_factors(parse, device):
    names = [f"x{at}" for at in range(3000)]
    lines = [f"var {name} categorical u v" for name in names] + [
        f"of_{name} = categorical {name} 1.99 1e-300" for name in names
    ]
    circuit = parse("\n".join(["circuit 1", *lines, "out = product " + " ".join(f"of_{name}" for name in names)]))
    assert_allclose(
        fused(circuit, device)(np.repeat([[0.0], [1.0]], 3000, axis=1)), 3000 * np.log([1.99, 1e-300]), rtol=1e-14
    )


@pytest.mark.parametrize("seed", range(5))
def test_rows_far_out_are_exact_or_left_to_numpy(parse, device, seed):
    circuit = parse(f"""circuit 1
        var x real
        a = gaussian x mean=1 std=1e-3
        b = {random_flow(np.random.default_rng(seed))[0]} within=-inf,5
        c = polynomial x 1 0 1 within=-1,1
        out = sum 1e300*a 1e-300*b 1*c""")
    x = np.r_[np.logspace(-2, 300, 500), -np.logspace(-2, 300, 500)]
    found, expected = (pcli.eval(circuit, x, log=True, device=name) for name in (device, "cpu"))
    assert_allclose(found, expected, rtol=1e-14, atol=1e-12)
    assert not np.isnan(fused(circuit, device)(x[abs(x) < 1e50, None])).any()


def test_an_infinite_mass_counts_unless_it_meets_zero(parse, device):
    circuit = parse("""circuit 1
        var a categorical u v
        var x real
        flat = polynomial x 1
        u = categorical a 1 0
        out = product u flat""")
    assert pcli.eval(circuit, {"a": ["u", "v", "u"], "x": [None, None, 3]}, device=device).tolist() == [np.inf, 0, 1]


@pytest.mark.parametrize(("block", "expected"), [(100, "numba"), (7, "numba"), (100, "cpu")])
def test_a_table_is_held_back_until_its_length_settles_the_device(parse, monkeypatch, block, expected):
    circuit, rows = parse(MIXED), mixed_rows(300 if expected == "numba" else 200)
    monkeypatch.setattr(evaluation, "LEAF_SECONDS", 1 / 250 / len(circuit.leaves))
    blocks = (rows[start : start + block] for start in range(0, len(rows), block))
    logs = np.concatenate([values.log for values in tables.values_at(circuit, blocks, log=True)])
    assert ("numba" in circuit.prepared) == (expected == "numba")
    assert_allclose(logs, Evaluator(circuit)(rows).log, atol=1e-12)


def test_joint_leaves_come_from_the_host(parse, device):
    circuit = parse("""circuit 1
        var a categorical u v w
        var x real
        var y real
        n = gaussian x,y mean=0,1 covariance=2,1,1,3
        x0 = gaussian x mean=1 std=2
        y0 = polynomial y 1 0 1 within=-1,1
        apart = product x0 y0
        both = sum 1*n 2*apart
        a0 = categorical a 1 2 3
        out = product a0 both""")
    assert_same_logs(device, circuit, mixed_rows(100))


def test_a_circuit_too_wide_for_the_kernels_memory_is_left_to_numpy(parse, monkeypatch):
    monkeypatch.setattr("pcli.backends.compiled.evaluation.MAX_VALUES", 1)
    circuit, rows = parse(MIXED), mixed_rows(20)
    assert_array_equal(Evaluator(circuit, find_device("numba"))(rows).log, Evaluator(circuit)(rows).log)


def test_a_worker_without_a_library_says_so():
    with pytest.raises(pcli.BadInput, match="a Dask worker lacks absent_library"):
        clusters._held(b"cabsent_library\nKernel\n.")


def test_an_exponent_that_overflows_leaves_its_row_to_numpy(parse):
    squares = "".join(f"n{at + 1} = product n{at} n{at}\n" for at in range(1024))
    circuit = parse(f"circuit 1\nvar a categorical u v\nn0 = categorical a 2.5 0.5\n{squares}out = sum n1024 n0")
    found = pcli.eval(circuit, {"a": ["u", "v"]}, log=True, device="numba")
    assert_allclose(found, [np.ldexp(np.log(2.5), 1024), np.log(0.5)], rtol=1e-14)


def test_rows_of_another_width_never_reach_a_compiled_kernel(parse):
    with pytest.raises(ValueError, match="columns"):
        FusedPass(parse(MIXED), find_device("numba")).log_values(np.zeros((1, 100)))


@pytest.mark.parametrize("device", ["cpu", "numba"])
def test_a_dense_sum_that_is_smooth_only_through_its_other_side(parse, device):
    circuit = parse("""circuit 1
        var a categorical u v
        f = categorical a 2 3
        one = product
        out = dense left=f right=one,f weights=1x1x2:1,10""")
    assert_allclose(pcli.eval(circuit, {"a": ["u", "v"]}, device=device), [2 + 40, 3 + 90])


@pytest.mark.parametrize("output", ["", "last = sum 5*out"])
def test_paths_keep_the_weights_of_units_with_one_input(parse, output):
    circuit = parse(f"""circuit 1
        var a categorical u v w
        var x real
        u = categorical a 3 0 0
        v = indicator a v
        g = gaussian x mean=0 std=1 within=-1,inf
        g1 = sum 2*g
        g2 = product g1
        g3 = sum 7*g2
        g4 = sum 0.1*g3 0*g
        left = product u g4
        right = product v g1
        out = sum 1*left 4*right
        {output}""")
    rows = np.nan_to_num(mixed_rows(300)[:, :2])
    found = Paths(circuit, find_device("numba")).log_values(rows)
    assert_allclose(found, Evaluator(circuit)._in_logs(rows).log, rtol=1e-14, atol=1e-14)
