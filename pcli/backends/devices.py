"""Where arrays live. numpy's functions dispatch on CuPy's arrays, so only making and moving arrays differs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.kernels import Kernels
from pcli.runtime.errors import BadInput


class Device(Kernels):
    """The CPU."""

    part_units = 1024  # with `block_rows`, this makes a kernel's arrays about the size of a core's cache
    block_rows = 256
    on_host = True

    def put(self, array: Array) -> Array:
        return array

    def get(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return np.zeros(shape, dtype)

    def scatter(self, rows: Array) -> Callable[[Array, Array], None]:
        """A function that adds the rows of its second argument to these rows of its first, which may repeat."""
        from scipy.sparse import csr_array

        targets, inverse = np.unique(rows, return_inverse=True)
        matrix = csr_array((np.ones(len(rows), np.float32), (inverse, np.arange(len(rows)))), (len(targets), len(rows)))
        return partial(_add_through, targets, matrix)


def _add_through(targets: Array, matrix: Any, into: Array, amounts: Array) -> None:
    into[targets] += matrix @ amounts


CPU = Device()


class Cuda(Device):
    """An NVIDIA GPU, through CuPy. It wants few large kernels, where a CPU wants many small ones."""

    part_units = 1 << 17
    block_rows = 2048
    on_host = False

    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def put(self, array: Array) -> Array:
        return self.cupy.asarray(array)

    def get(self, array: Array) -> Array:
        return self.cupy.asnumpy(array)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.cupy.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.cupy.zeros(shape, dtype)

    def scatter(self, rows: Array) -> Callable[[Array, Array], None]:
        targets = self.put(rows)
        return lambda into, amounts: self.cupy.add.at(into, targets, amounts)


def find_device(name: str) -> Device:
    """Asking for a device that is not there is an error, never a reason to use another."""
    if name not in DEVICES:
        raise BadInput(f"the device is one of {', '.join(DEVICES)}, not {name!r}.")
    return DEVICES[name]()


def _compiled() -> Device:
    try:
        from pcli.backends.compiled import Compiled
    except ImportError as error:
        raise BadInput(f"--device numba needs Numba ({error}): pip install numba") from None
    return Compiled()


def _cuda() -> Device:
    try:
        import cupy

        if not cupy.cuda.runtime.getDeviceCount():
            raise RuntimeError("there are no devices")
    except ImportError:
        raise BadInput("--device cuda needs CuPy, which is not installed: pip install cupy-cuda12x") from None
    except RuntimeError as error:
        raise BadInput(f"--device cuda found no GPU that CuPy can use: {error}") from None
    return Cuda(cupy)


DEVICES: dict[str, Callable[[], Device]] = {"cpu": lambda: CPU, "numba": _compiled, "cuda": _cuda}
