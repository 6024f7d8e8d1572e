"""Closed and full streams, early signals, outputs that cannot be written, and libraries that fail to load."""

import os
import signal
import sys

import click
import pytest

import pcli
from pcli.cli import commands
from pcli.cli.group import MODULES, cli
from pcli.io.streams import require_writable

FULL = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        pytest.param("--help >/dev/full", "<stdout>: cannot be written: No space", marks=FULL),
        pytest.param("learn absent.csv >/dev/full", "<stdout>: cannot be written: No space", marks=FULL),
        pytest.param("sample absent.pc -o /dev/stdout >&-", "/dev/stdout: cannot be written", marks=FULL),
        ("--version >&-", "<stdout>: cannot be written"),
        ("info absent.pc >&-", "<stdout>: cannot be written"),
        ("prob 'sky = sun' <&-", "<stdin>"),
    ],
)
def test_a_stream_that_fails_is_named(sh, line, complaint):
    (message,) = sh.refusal(f"pcli {line}", 1).splitlines()
    assert complaint in message


@pytest.mark.parametrize("redirection", ["2>&-", pytest.param("2>/dev/full", marks=FULL)])
def test_a_lost_log_changes_neither_result_nor_status(sh, redirection):
    assert float(sh(f"pcli entropy dice.pc {redirection}")) == pcli.entropy(sh.folder / "dice.pc")
    assert sh.refusal(f"pcli entrpy {redirection}", 2) == ""


def with_hook(sh, source):
    """Have Python run this as it starts."""
    (sh.folder / "hook").mkdir()
    sh.write("hook/sitecustomize.py", source)
    sh.env["PYTHONPATH"] = os.pathsep.join(filter(None, ["hook", sh.env.get("PYTHONPATH")]))


def test_no_file_takes_the_place_of_a_closed_stream(sh):
    # As a C library would, the hook writes to descriptors 1 and 2 while the output is open.
    with_hook(
        sh,
        """
import contextlib, os, sys
def chatter(event, arguments):
    if event == "os.chmod":
        for descriptor in (0, 1, 2):
            with contextlib.suppress(OSError):
                os.write(descriptor, b"noise")
sys.addaudithook(chatter)
""",
    )
    sh.write("out.pc", "old")
    sh("pcli convert summer.pc -o out.pc <&- >&- 2>&-")
    assert (sh.folder / "out.pc").read_text() == pcli.dumps(pcli.load(sh.folder / "summer.pc"))


@pytest.mark.parametrize(
    ("module", "action"),
    [("click", "interrupt()"), ("numpy", "Finalized(); time.sleep(60)"), ("numpy", "disguised()")],
)
def test_ctrl_c_during_an_import_is_silent(sh, module, action):
    with_hook(
        sh,
        f"""
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    signal.raise_signal(signal.SIGINT)
class Finalized:
    def __del__(self):
        interrupt()
def disguised():
    try:
        interrupt()
    finally:
        raise ImportError("as a C extension reports it")
def on_import(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        {action}
sys.addaudithook(on_import)
""",
    )
    assert sh.refusal("pcli info summer.pc", 128 + signal.SIGINT) == ""


def test_every_command_tries_its_output_before_it_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "loaded", lambda arguments: pytest.fail("the work has begun"))
    tried = []
    for name in MODULES:
        command = cli.get_command(None, name)
        context = command.make_context(name, [], resilient_parsing=True)
        if "output" in context.params:
            context.params["output"] = str(tmp_path / "absent" / "out.pc")
            with pytest.raises(pcli.BadInput, match=r"out\.pc: cannot be written: there is no such folder"), context:
                command.invoke(context)
            tried.append(name)
    assert {"learn", "compare", "matrix", "plot", "query", "eval", "multiply"} <= set(tried)


def test_a_binary_suffix_is_refused_before_text_is_worked_out():
    with pytest.raises(click.UsageError, match="writes text"):
        cli.get_command(None, "compare").make_context("compare", ["a.csv", "b.csv", "-o", "report.pdf"])


@pytest.mark.parametrize("name", ["", "folder", "file/out", "x" * 300, "loop", pytest.param("/dev/full", marks=FULL)])
def test_what_cannot_be_written_is_found_and_nothing_changes(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.mkdir("folder")
    os.mkfifo("pipe")
    os.symlink("loop", "loop")
    (tmp_path / "file").write_text("old")
    with pytest.raises(pcli.BadInput, match="cannot be written"):
        require_writable(name)
    for writable in ("file", "new", "pipe", os.devnull):
        require_writable(writable)
    assert sorted(os.listdir()) == ["file", "folder", "loop", "pipe"]
    assert (tmp_path / "file").read_text() == "old"


def on_a_cluster(folder):
    with pcli.cluster(workers=1):
        pass


def read_parquet(folder):
    (folder / "t.parquet").write_bytes(b"PAR1\x15" + bytes(8) + b"PAR1")
    pcli.learn(folder / "t.parquet")


USES = {
    "matplotlib": lambda folder: pcli.plot(pcli.gaussian("x", 0, 1), folder / "p.png"),
    "pyarrow": read_parquet,
    "cupy": lambda folder: pcli.sample(pcli.gaussian("x", 0, 1), 1, device="cuda"),
    "numba": lambda folder: pcli.sample(pcli.gaussian("x", 0, 1), 1, device="numba"),
    "distributed": on_a_cluster,
}


@pytest.mark.parametrize("module", USES)
@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (None, "is not installed: pip install"),
        ("import its_helper", "fails to load: ModuleNotFoundError: No module named 'its_helper'"),
        ("raise OSError('libx.so.12 is absent')", "fails to load: OSError: libx.so.12 is absent"),
    ],
)
def test_a_broken_library_is_told_from_an_absent_one(tmp_path, monkeypatch, module, source, complaint):
    monkeypatch.delitem(sys.modules, "pcli.backends.compiled.device", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    if source:
        del sys.modules[module]
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(pcli.BadInput, match=complaint):
        USES[module](tmp_path)
