"""What the compiled kernels stand on: their exponential and logarithm, their cache, and when they are chosen."""

import sys

import mpmath
import numpy as np
import pytest

import pcli
from pcli.backends import registry
from pcli.backends.registry import START_UP_SECONDS, find_device

pytest.importorskip("numba")

from pcli.backends.compiled import device, jit
from pcli.backends.compiled.elementary import exp, log
from pcli.backends.compiled.lanes import LANES
from pcli.backends.compiled.memory import load, store


@jit.reordering_kernel
def exp_and_log(x, exps, logs):
    for at in range(len(x)):
        exps[at] = exp(x[at])
        logs[at] = log(x[at])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp_and_log_against_mpmath(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    low, high = np.log(float(info.smallest_subnormal)), np.log(float(info.max))
    edges = [0, -0.0, 1, np.inf, -np.inf, np.nan, info.max, -info.max, info.smallest_normal, info.smallest_subnormal]
    logs = rng.uniform(low, high, 500)
    x = np.r_[edges, logs, np.exp(logs), rng.normal(1, 0.3, 500), low + np.r_[-2:2:0.1], high + np.r_[-2:2:0.1]]
    x = x.astype(dtype)
    results = np.empty((2, len(x)), dtype)
    exp_and_log(x, *results)
    for found, plain, exact in zip(results, (np.exp, np.log), (mpmath.exp, mpmath.log)):
        with np.errstate(all="ignore"), mpmath.workdps(40):
            rough = plain(x)
            finite = np.isfinite(rough)
            np.testing.assert_array_equal(found[~finite], rough[~finite])
            errors = [abs(exact(float(at)) - float(y)) for at, y in zip(x[finite], found[finite])]
            assert max(np.array(errors) / np.spacing(abs(rough[finite])).astype(float)) < 2


def successor(x):
    return x + 1


def was_loaded():
    compiled = jit.kernel(successor)
    assert compiled(1) == 2
    return bool(compiled.stats.cache_hits)


def test_the_cache_serves_only_what_is_fresh_and_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert [was_loaded(), was_loaded()] == [False, True]
    monkeypatch.setattr(jit, "_install", lambda: b"a helper has changed")
    assert [was_loaded(), was_loaded()] == [False, True]
    (file,) = tmp_path.glob("*/*")
    file.write_bytes(file.read_bytes()[:-9])
    assert not was_loaded()


@pytest.mark.parametrize("step", ["os.makedirs", "os.replace"])
def test_kernels_run_where_nothing_can_be_written(tmp_path, monkeypatch, step):
    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(step, refuse)
    assert not was_loaded()
    assert not list(tmp_path.glob("*/*"))


def test_the_choice_follows_the_work_and_the_install(monkeypatch):
    assert [find_device(None, work).name for work in (0, START_UP_SECONDS)] == ["cpu", "numba"]
    assert find_device("cpu", np.inf).name == "cpu"
    monkeypatch.setitem(sys.modules, "pcli.backends.compiled.device", None)
    assert find_device(None, np.inf).name == "cpu"
    monkeypatch.setattr(registry, "find_spec", lambda name: None)
    assert find_device(None, np.inf).name == "cpu"


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [("numba.config.DISABLE_JIT", 1, "NUMBA_DISABLE_JIT"), (f"{device.__name__}._exponentiate", len, "1.0 for e")],
)
def test_a_numba_that_cannot_run_kernels_is_passed_over(monkeypatch, target, value, reason):
    monkeypatch.setattr(target, value)
    assert find_device(None, np.inf).name == "cpu"
    with pytest.raises(pcli.BadInput, match=reason):
        find_device("numba")


def copy_lanes(array, start, line):
    store(array, line, load(array, (0, start)))


def test_lanes_check_their_bounds_when_numba_does(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    array = np.eye(2, LANES)
    jit.kernel(copy_lanes)(array, 0, 1)  # whose file must not serve below
    assert (array[1] == array[0]).all()
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 1)
    checked = jit.kernel(copy_lanes)
    checked(array, 0, 1)
    for start, line in ((1, 1), (-1, 1), (0, 2)):
        with pytest.raises(IndexError):
            checked(array, start, line)
