"""A stand-in for CuPy that runs the kernels' own source on the host, by way of `cuda_on_host.h`.

It has only what pcli asks of CuPy, and refuses what a GPU would silently get wrong: a host array or a number of another
width as an argument, a write beside an array, or threads that part at a barrier. Fresh memory holds nans.
"""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache, wraps
from pathlib import Path
from types import SimpleNamespace

import numpy as np

COMPILER = shutil.which("g++") if sys.platform == "linux" else None
GUARD = 256  # bytes on each side of an array
UNWRITTEN = 0xFF  # bytes of it make a nan, or −1

calls = set()  # by CuPy's name, each with its number of positional arguments and its keywords
backwards = False  # the order in which blocks and threads take turns


def _recorded(name):
    def decorate(function):
        @wraps(function)
        def record(*arguments, **keywords):
            calls.add((name, len(arguments), tuple(keywords)))
            return function(*arguments, **keywords)

        return record

    return decorate


class ndarray:
    """With one axis."""

    __array_ufunc__ = None

    def __init__(self, memory, numbers):
        self._memory, self._numbers, self.dtype, self.size = memory, numbers, numbers.dtype, numbers.size

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, span):
        assert isinstance(span, slice) and span.step is None
        return ndarray(self._memory, self._numbers[span])

    @_recorded("ndarray.get")
    def get(self):
        return self._numbers.copy()


def _allocated(size, dtype):
    assert np.dtype(dtype).kind in "fi" and np.dtype(dtype).isnative
    memory = np.full(size * np.dtype(dtype).itemsize + 2 * GUARD, UNWRITTEN, np.uint8)
    return ndarray(memory, memory[GUARD:-GUARD].view(dtype))


empty = _recorded("empty")(_allocated)


@_recorded("asarray")
def asarray(array):
    assert type(array) is np.ndarray and array.ndim == 1
    result = _allocated(array.size, array.dtype)
    result._numbers[:] = array
    return result


@cache
def _library(code):
    exports = "".join(f"EXPORT({name})\n" for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE))
    header = Path(__file__).with_name("cuda_on_host.h")
    # The fortified longjmp refuses to change stacks.
    options = ["-std=c++17", "-O1", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-include", header]
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "kernels.so")
        subprocess.run([COMPILER, *options, "-o", path, "-xc++", "-"], input=code + exports, text=True, check=True)
        return ctypes.CDLL(path)


class RawModule:
    @_recorded("RawModule")
    def __init__(self, *, code, options):
        self._library = _library(code)

    @_recorded("RawModule.get_function")
    def get_function(self, name):
        return RawKernel(self._library, name)


class RawKernel:
    def __init__(self, library, name):
        self._name, self._launch, types = name, library[f"launch_{name}"], library[f"types_of_{name}"]
        self._launch.restype, types.restype = ctypes.c_bool, ctypes.c_char_p
        self._types = types().decode().split()

    @_recorded("RawKernel.__call__")
    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        assert type(args) is tuple and 0 < blocks < 2**31 and 0 < threads <= 1024
        values = [self._value(*pair) for pair in zip(self._types, args, strict=True)]
        addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        assert self._launch(blocks, threads, backwards, addresses), f"the threads of {self._name} parted at a barrier"
        for memory in (array._memory for array in args if isinstance(array, ndarray)):
            guards = memory[:GUARD].tobytes() + memory[-GUARD:].tobytes()
            assert guards.count(UNWRITTEN) == 2 * GUARD, f"{self._name} wrote beside an array"

    def _value(self, letters, argument):
        is_array, letter = letters[0] == "*", letters[-1]
        if not isinstance(argument, ndarray if is_array else np.generic) or (
            letter != "V" and argument.dtype != letter
        ):
            raise TypeError(f"{self._name} takes {letters}, and got {argument!r}")
        if is_array:
            return ctypes.c_void_p(argument._numbers.ctypes.data)
        return ctypes.create_string_buffer(argument.tobytes())


cuda = SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=_recorded("cuda.runtime.getDeviceCount")(lambda: 1)))
