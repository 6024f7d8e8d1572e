"""What a device is: its kernels for whole circuits, and a place for training's arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.plan import Choose, Fused, Groups, Plan, Sums, Trace, Wiring


class Device:
    """The CPU, with numpy."""

    name = "cpu"  # as --device has it
    part_units = 1024  # with `block_rows`, this makes a kernel's arrays about the size of a core's cache
    block_rows = 256
    on_host = True
    fuses = False  # whether it has `fused`. Without that, evaluation is array code on `loops.py`

    def fused(self, plan: Plan) -> Fused:
        """What takes blocks of rows through a whole circuit. The plan's arrays are put on the device once, here."""
        raise NotImplementedError

    def tracer(self, wiring: Wiring) -> Trace | None:
        """What follows a deterministic circuit's paths, if the device has a faster way than array code."""
        return None

    def chooser(self, steps: Iterable[Sums | Groups], masses: Array) -> Choose | None:
        """What draws terms by the (units,) logs of the masses, if the device has another way than array code."""
        return None

    def put(self, array: Array) -> Array:
        """From the host, in the same shape. Only the loops of `training.py` can compute with the result."""
        return array

    def get(self, array: Array) -> Array:
        """To the host, in the same shape."""
        return array

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Of this shape."""
        return np.zeros(shape, dtype)


CPU = Device()
