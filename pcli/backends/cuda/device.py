"""The GPU as a `Device`. What has no kernel is left to numpy, on the host."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.cuda.evaluation import Chooser, Player
from pcli.backends.cuda.gpu import Gpu, Resident
from pcli.backends.devices import Device
from pcli.backends.plan import Choose, Fused, Groups, Plan, Sums


class Cuda(Device):
    name = "cuda"
    # A GPU wants few large launches. These sizes have not been tuned on one.
    part_units = 1 << 24
    block_rows = 8192
    on_host = False
    fuses = True

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu

    def fused(self, plan: Plan) -> Fused:
        return Player(self.gpu, plan)

    def chooser(self, steps: Iterable[Sums | Groups], masses: Array) -> Choose:
        return Chooser(self.gpu, steps, masses)

    def put(self, array: Array) -> Array:
        return self.gpu.put(array)

    def get(self, array: Any) -> Array:
        return array.get() if isinstance(array, Resident) else array

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.put(np.zeros(shape, dtype))
