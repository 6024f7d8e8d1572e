"""What is particular to the GPU: its compiler, its library, its tiles and its self-test.

`test_devices.py`, `test_fused.py` and `test_training.py` put it through the same tests as Numba.
"""

import ctypes
import importlib
import inspect
import locale
import pickle
import re
import sys
import tomllib
from functools import reduce
from importlib import metadata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pcli
import strict_cupy
from conftest import ROOT
from pcli.backends.cuda import gpu, self_test
from pcli.backends.cuda.source import OPTIONS, THREADS, signatures, source
from pcli.backends.registry import find_device
from pcli.circuit.layers import DenseLayer
from pcli.inference.normal_form import locally_normalized
from pcli.learning.data.standardization import Standardization
from pcli.learning.training.engine import tally_in_blocks, update
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Fitting, Placement, Step
from test_training import MIXED

CUPY_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")  # which it adds to every compilation
STATIC_SHARED_BYTES = 48 << 10


def installed(name):
    try:
        return metadata.distribution(name)
    except metadata.PackageNotFoundError:
        pytest.skip(f"{name} is not installed; the extra `dev` has it where there is a wheel")


def test_every_kernel_compiles_for_an_h100():
    installed("nvidia-cuda-nvrtc-cu12")
    nvrtc = gpu.load_compiler()
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source().encode("ascii"), b"pcli.cu", 0, None, None) == 0
    options = [option.encode() for option in (*OPTIONS, *CUPY_OPTIONS, "-arch=sm_90", "--ptxas-options=-v")]
    encoding = locale.getencoding()
    with gpu.keeping_the_locale():
        status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    assert locale.getencoding() == encoding
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, text := ctypes.create_string_buffer(size.value))
    log = text.value.decode()
    assert status == 0 and "warning" not in log, log
    assert set(re.findall(r"entry function '(\w+)' for 'sm_90'", log)) == set(signatures())
    # A tile's sums must stay in registers.
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}, log
    assert max(map(int, re.findall(r"(\d+) bytes smem", log))) <= STATIC_SHARED_BYTES


def signature_of(function):
    """Cython writes it, with C's types, into the first line of the documentation."""
    try:
        return inspect.signature(function)
    except ValueError:
        parameters = re.match(r"[\w.]+\((.*)\)", function.__doc__)[1].replace("\\", "")
        untyped = re.sub(r"\b\w+ (\w+)", r"\1", parameters)
        return inspect.signature(eval(f"lambda {untyped}: None"))


def test_every_call_suits_the_oldest_cupy(stand_in, monkeypatch):
    """The stand-in has nothing but what it records, so this covers all of pcli's calls."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    floors = {requirement.split(";")[0].replace(">=", "==") for requirement in extras["cuda"]}
    assert floors <= {requirement.split(";")[0] for requirement in extras["dev"]}
    installed("cupy-cuda12x")
    monkeypatch.undo()
    cupy = importlib.import_module("cupy")
    assert cupy is not strict_cupy and len(strict_cupy.calls) >= 7
    for name, count, keywords in strict_cupy.calls:
        function = reduce(getattr, name.split("."), cupy)
        positional = count - inspect.isclass(function)  # the stand-in's constructor has counted `self`
        signature_of(function).bind(*range(positional), **dict.fromkeys(keywords))
    assert all(hasattr(cupy.ndarray, name) for name in ("dtype", "size", "__getitem__"))
    assert cupy.RawModule(code=source(), options=OPTIONS).options == OPTIONS
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
    assert issubclass(cupy.cuda.runtime.CUDARuntimeError, RuntimeError)


def test_cupy_finds_the_compiler_of_the_extra():
    version = installed("nvidia-cuda-nvrtc-cu12").version
    installed("cupy-cuda12x")
    gpu.load_compiler()
    major, _ = importlib.import_module("cupy_backends.cuda.libs.nvrtc").getVersion()
    assert version.startswith(f"{major}.")


def test_the_self_test_runs_every_kernel_and_passes_in_the_other_order(stand_in, monkeypatch):
    monkeypatch.setattr(strict_cupy, "backwards", True)
    assert set(self_test.tested_device.__wrapped__(strict_cupy).gpu.launches) == set(signatures())


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [("read_tables", "evaluation"), ("choose_in_groups", "sampling"), ("tucker_down", "training's Tucker layers")],
)
def test_a_gpu_that_fails_the_self_test_gives_no_result(stand_in, sample, monkeypatch, kernel, complaint):
    launch = gpu.Gpu.launch
    monkeypatch.setattr(
        gpu.Gpu, "launch", lambda own, name, count, *rest: launch(own, name, count - (name == kernel), *rest)
    )
    monkeypatch.setattr(self_test, "tested_device", self_test.tested_device.__wrapped__)
    with pytest.raises(pcli.BadInput, match=f"failed its self-test: this GPU and the CPU differ in {complaint}"):
        pcli.sample(sample("summer"), 1, device="cuda")


def test_wrong_arguments_are_refused(stand_in):
    floats = stand_in.put(np.ones(3, np.float32))
    for wrong in (np.ones(3, np.float32), stand_in.put(np.ones(3))):
        with pytest.raises(TypeError, match="other of the kernel add_floats"):
            stand_in.gpu.launch("add_floats", 1, floats, wrong, 3, floats)
    with pytest.raises(TypeError):
        np.ones(3) * floats
    kernel = strict_cupy.RawModule(code=source(), options=OPTIONS).get_function("add_floats")
    memory = floats.memory
    with pytest.raises(TypeError, match="takes q"):
        kernel((1,), (THREADS,), (memory, memory, np.int32(3), memory))
    ones = strict_cupy.asarray(np.ones(4, np.float32))
    with pytest.raises(AssertionError, match="wrote beside"):
        kernel((1,), (THREADS,), (ones, ones, np.int64(4), memory))


def model(rows, **options):
    return locally_normalized(pcli.learn(rows, epochs=0, **options))


@pytest.mark.parametrize(
    "options",
    [{"structure": "einsum", "units": 33, "replicas": 1, "leaf": "gaussian"}, {"units": 131, "replicas": 1}],
    ids=["tucker", "hidden"],
)
def test_layers_of_several_tiles_in_several_blocks(cuda, monkeypatch, options):
    rng = np.random.default_rng(0)
    rows = np.c_[np.arange(301) % 140, rng.normal(size=(301, 3))]
    circuit = model(rows, categorical=["x1"], **options)
    assert (
        max(layer.groups.width for layer in circuit.graph.layers if isinstance(layer, DenseLayer)) == options["units"]
    )
    monkeypatch.setattr("pcli.backends.cuda.evaluation.MAX_VALUES", 200 * len(circuit.graph))
    assert_allclose(*(pcli.eval(circuit, rows, log=True, device=name) for name in ("cuda", "cpu")), rtol=1e-13)
    found, expected = (pcli.sample(circuit, 129, device=name) for name in ("cuda", "cpu"))
    np.testing.assert_equal(found, expected)

    monkeypatch.setattr(cuda, "block_rows", 200)
    standardization = Standardization.of(circuit.variables, rows)
    networks = (Network(circuit, standardization, placement=at) for at in (Placement(cuda), Placement()))
    found, expected = (tally_in_blocks(network, Network.tally, rows) for network in networks)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-6)
    # The host cuts a layer into more parts, so they are compared end to end.
    ours, theirs = (
        np.sort(np.concatenate([cuda.get(own).ravel() for own in tally.statistics if own is not None]))
        for tally in (found, expected)
    )
    assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_the_order_of_threads_changes_no_bit(parse, stand_in, monkeypatch):
    circuit = parse(MIXED)
    table = pcli.sample(circuit, 300)
    logs = []
    for backwards in (False, True):
        monkeypatch.setattr(strict_cupy, "backwards", backwards)
        logs.append(pcli.eval(pcli.learn(table, init=circuit, epochs=1, device="cuda"), table, log=True, device="cuda"))
    assert_array_equal(*logs)


def test_a_step_launches_a_few_kernels_for_each_layer(cuda):
    rows = np.random.default_rng(0).normal(size=(50, 16))
    circuit = model(rows, structure="einsum", units=3, replicas=4, leaf="gaussian")
    network = Network(circuit, Standardization.identity(16), Fitting.ADAM, Placement(cuda))
    before = cuda.gpu.launches.total()
    update(network, tally_in_blocks(network, Network.tally, rows), Step(1, 1.0, 0.0, 0.01))
    dense = len(circuit.graph.dense)
    of_batch, of_leaves, of_mixture = 2, 4, 4
    assert dense == 4 and cuda.gpu.launches.total() - before == of_batch + of_leaves + 3 * dense + of_mixture


@pytest.mark.parametrize("options", [{"leaf": "spline"}, {"leaf": "joint"}, {"leaf": "gaussian", "optimizer": "adam"}])
@pytest.mark.parametrize("devices", [("cuda", "cuda"), ("cpu", "cuda"), ("cuda", "cpu")])
def test_a_checkpoint_is_taken_up_on_either_device(cuda, tmp_path, monkeypatch, options, devices):
    rows = np.random.default_rng(0).normal(size=(60, 3))
    options = {**options, "units": 2, "epochs": 3}
    first, second = devices
    expected = pcli.learn(rows, device=first, **options)

    def stop_after_an_epoch(self, trainer):
        if trainer.progress.epoch:
            self._save(trainer)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pcli.learning.training.restarts.Checkpoint.look", stop_after_an_epoch)
        pcli.learn(rows, device=first, checkpoint=tmp_path / "run", **options)
    found = pcli.learn(rows, device=second, checkpoint=tmp_path / "run", resume=True, **options)
    assert_allclose(
        *(pcli.eval(own, rows, log=True) for own in (found, expected)), rtol=0, atol=0.01 * (first != second)
    )


def test_a_circuit_keeps_nothing_on_the_gpu(parse, cuda):
    circuit, row = parse(MIXED), {"a": ["u"], "x": [0.5], "y": [1]}
    value = pcli.eval(circuit, row, device="cuda")
    assert_allclose(pcli.eval(pickle.loads(pickle.dumps(circuit)), row), value)


def test_without_a_gpu_there_is_no_fallback(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy)
    monkeypatch.setattr(strict_cupy.cuda.runtime, "getDeviceCount", lambda: 0)
    with pytest.raises(pcli.BadInput, match="found no GPU"):
        find_device("cuda")
