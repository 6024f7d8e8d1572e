"""Runs rivals side by side: each in its own process, taking turns, so that drift on the machine hits all alike."""

import multiprocessing
import os
import platform
import re
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Result(NamedTuple):
    seconds: np.ndarray  # one for each turn
    mebibytes: float  # the process's peak

    def over(self, other):
        """The median ratio of the times of the same turns, with the least and the greatest."""
        ratios = self.seconds / other.seconds
        digits = 0 if np.median(ratios) > 30 else 1 if np.median(ratios) > 3 else 2
        return "{:,.{d}f}× ({:,.{d}f}–{:,.{d}f})".format(np.median(ratios), ratios.min(), ratios.max(), d=digits)


def peak_mebibytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _serve(pipe, prepare, *arguments):
    """`prepare` gives a function to time, and optionally one whose value the rivals must share."""
    work, *check = prepare(*arguments)
    pipe.send(check[0]() if check else None)
    while pipe.recv():
        started = time.perf_counter()
        work()
        pipe.send(time.perf_counter() - started)
    pipe.send(peak_mebibytes())


def race(*sides, turns=5, warm=True, tolerance=1e-4):
    """Each side is a function and its arguments. All get one thread, unless they ask for more."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    context, pipes, values = multiprocessing.get_context("spawn"), [], []
    for side in sides:
        ours, theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, *side)).start()
        theirs.close()
        pipes.append(ours)
        values.append(ours.recv())
    for value in (value for value in values[1:] if tolerance and value is not None):
        np.testing.assert_allclose(value, values[0], rtol=tolerance, err_msg="the sides compute different things")

    def ask(pipe, message):
        pipe.send(message)
        return pipe.recv()

    seconds = np.array([[ask(pipe, True) for pipe in pipes] for _ in range(turns + warm)])[warm:]
    return [Result(column, ask(pipe, False)) for column, pipe in zip(seconds.T, pipes)]


def machine():
    """The CPU and its widest vector instructions, on which the ratios depend."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    sets = {"avx512f": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    vectors = next((shown for flag, shown in sets.items() if flag in info.split()), "no known vector instructions")
    return f"{name[1] if name else platform.machine()}, with {vectors}, on {len(os.sched_getaffinity(0))} cores"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
