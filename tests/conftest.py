import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import pcli
import strict_cupy
from pcli.backends.registry import find_device

ROOT = Path(__file__).resolve().parents[1]


class Shell:
    """Runs commands as they are typed, in a folder that holds the sample circuits."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "COLUMNS": "100",
        }

    def attempt(self, line):
        command = ["bash", "-o", "pipefail", "-c", line]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
        return done

    def __call__(self, line):
        done = self.attempt(line)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def refusal(self, line, status):
        done = self.attempt(line)
        assert (done.returncode, done.stdout) == (status, ""), done
        return done.stderr

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")


@pytest.fixture
def sh(tmp_path):
    shutil.copytree(ROOT / "sample_circuits", tmp_path, dirs_exist_ok=True)
    return Shell(tmp_path)


@cache
def _has_gpu():
    try:
        import cupy

        return cupy.cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@pytest.fixture
def stand_in(monkeypatch):
    """The GPU as a device, with its kernels running on the host."""
    if not strict_cupy.COMPILER:
        pytest.skip("the CUDA kernels run on a host only under Linux, with g++")
    monkeypatch.setitem(sys.modules, "cupy", strict_cupy)
    return find_device("cuda")


@pytest.fixture
def cuda(request):
    """A real GPU where there is one. If that fails its self-test, so does the test."""
    return find_device("cuda") if _has_gpu() else request.getfixturevalue("stand_in")


@pytest.fixture(params=["numba", "cuda"])
def device(request):
    """The name of each device that has kernels."""
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    else:
        pytest.importorskip("numba")
    return request.param


@pytest.fixture
def parse(tmp_path):
    """Loads a circuit from text, or from the bytes of a file."""

    def parse(content, name="c.pc", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pcli.load(tmp_path / name, **options)

    return parse


@pytest.fixture
def leaf(parse):
    """A circuit that is one leaf on the real variable x."""
    return lambda definition: parse(f"circuit 1\nvar x real\nout = {definition}\n")


@pytest.fixture
def sample():
    return lambda name: pcli.load(ROOT / "sample_circuits" / f"{name}.pc")
