"""All that is asked of CuPy: memory, copies to and from it, and launches.

CuPy's arrays differ from numpy's in many small ways, and some give a wrong number without an error. So no array code
ever gets one. It gets a `Resident`, which refuses whatever it has no kernel for.
"""

from __future__ import annotations

import ctypes
import math
import operator
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any, NoReturn

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.cuda.source import HEIGHT, OPTIONS, THREADS, Parameter, signatures, source

WORD = 4  # bytes


def load_compiler() -> ctypes.CDLL | None:
    """NVRTC from NVIDIA's wheel, if that is installed. CuPy 13 finds only a system's, or one that is loaded already."""
    try:
        files = metadata.files("nvidia-cuda-nvrtc-cu12") or []
    except metadata.PackageNotFoundError:
        return None
    # The compiler's built-ins sort before it, and it does not find them by itself either.
    paths = sorted(str(file.locate()) for file in files if re.match(r"libnvrtc(-builtins)?\.so", file.name))
    libraries = [ctypes.CDLL(path) for path in paths]
    return libraries[-1] if libraries else None


@contextmanager
def keeping_the_locale() -> Iterator[None]:
    """NVRTC leaves its thread in the C locale, in which the caller's `open` would take all text for ASCII."""
    use = ctypes.CDLL(None).uselocale
    use.argtypes = [ctypes.c_void_p]
    use.restype = ctypes.c_void_p
    before = use(None)
    try:
        yield
    finally:
        use(before)


def blocks_for(numbers: int) -> int:
    """With a thread for each. `own_number` finds it, and `own_cell` in so many blocks for each item."""
    return -(-numbers // THREADS)


def tiles(height: int, width: int) -> int:
    """In a matrix product of this size."""
    return -(-height // HEIGHT) * blocks_for(width)


class Gpu:
    """CuPy's current device. All work goes into one stream, in order, and only `get` waits for it."""

    def __init__(self, cupy: Any) -> None:
        self.launches: Counter[str] = Counter()  # by kernel
        self._cupy = cupy
        load_compiler()
        with keeping_the_locale():
            module = cupy.RawModule(code=source(), options=OPTIONS)
            self._kernels = {name: (module.get_function(name), own) for name, own in signatures().items()}

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        return Resident(self, self._cupy.empty(math.prod(shape), dtype), shape)

    def put(self, array: Array, dtype: Any = None) -> Any:
        """A copy of a host array, in the same shape."""
        return Resident(self, self._cupy.asarray(np.ascontiguousarray(array, dtype).ravel()), array.shape)

    def launch(self, name: str, blocks: int, *arguments: Any) -> None:
        kernel, parameters = self._kernels[name]
        typed = tuple(_typed(name, *pair) for pair in zip(parameters, arguments, strict=True))
        if blocks:  # CUDA refuses an empty grid
            self.launches[name] += 1
            kernel((int(blocks),), (THREADS,), typed)


def _typed(kernel: str, parameter: Parameter, argument: Any) -> Any:
    name, dtype, is_array = parameter
    if dtype is not None and not is_array:
        return dtype(operator.index(argument) if dtype in (np.int32, np.int64) else argument)
    if not isinstance(argument, Resident) or not (dtype is None or argument.dtype == dtype):
        raise TypeError(f"{name} of the kernel {kernel} is not an array of the right type on the GPU")
    return argument.memory


class Resident:
    """A contiguous array on the GPU, with the few methods of numpy's that training needs between its loops."""

    __array_ufunc__ = None

    def __init__(self, gpu: Gpu, memory: Any, shape: tuple[int, ...]) -> None:
        """`memory` is CuPy's array, with one axis."""
        self._gpu = gpu
        self.memory = memory
        self.shape = shape
        self.dtype = memory.dtype
        self.size = memory.size

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("an array on the GPU was taken for one on the host")

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> Resident:
        """A view, along the first axis."""
        size = math.prod(self.shape[1:])
        start = range(len(self))[operator.index(index)] * size
        return Resident(self._gpu, self.memory[start : start + size], self.shape[1:])

    def __add__(self, other: Resident) -> Resident:
        if other.shape != self.shape:
            raise ValueError(f"the shapes {self.shape} and {other.shape} differ")
        result = self._gpu.empty(self.shape, self.dtype)
        self._gpu.launch("add_floats", blocks_for(self.size), self, other, self.size, result)
        return result

    def reshape(self, *shape: int) -> Resident:
        """A view."""
        return Resident(self._gpu, self.memory, np.empty(self.shape, []).reshape(shape).shape)  # items without bytes

    def copy(self) -> Resident:
        result = self._gpu.empty(self.shape, self.dtype)
        words = self.size * self.dtype.itemsize // WORD
        self._gpu.launch("copy_words", blocks_for(words), self, words, result)
        return result

    def get(self) -> Array:
        """A copy on the host."""
        return self.memory.get().reshape(self.shape)
