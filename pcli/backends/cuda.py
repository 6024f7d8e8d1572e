"""An NVIDIA GPU, through CuPy. It runs the array code of `Device`; only making and moving arrays differs."""

from collections.abc import Callable
from typing import Any

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device


class Cuda(Device):
    name = "cuda"
    # A GPU wants few large kernels, where a CPU wants many small ones. These sizes have not been tuned on one.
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

    def scatter(self, units: Array) -> Callable[[Array, Array], None]:
        targets = self.put(units)
        return lambda into, amounts: self.cupy.add.at(into, targets, amounts)
