"""The CPU, with kernels that Numba compiles. What they do not cover is left to numpy."""

import math

import numpy as np
import scipy.linalg  # noqa: F401  # Numba loads it later, and its BLAS must be loaded before threads are limited

from pcli.arrays.ragged import Array
from pcli.backends.compiled import jit, lanes, memory
from pcli.backends.compiled.evaluation import Player
from pcli.backends.compiled.paths import Tracer
from pcli.backends.devices import Device
from pcli.backends.plan import Fused, Plan, Trace, Wiring


class Compiled(Device):
    name = "numba"
    fuses = True

    def __init__(self) -> None:
        """Raises if this Numba cannot run the kernels, which lean on its inner parts. A job can then still choose."""
        jit.require_compiler()
        numbers = np.ones(1)
        _exponentiate(numbers)
        if not math.isclose(numbers[0], math.e):
            raise RuntimeError(f"a kernel gives {numbers[0]} for e")

    def fused(self, plan: Plan) -> Fused:
        return Player(plan)

    def tracer(self, wiring: Wiring) -> Trace:
        return Tracer(wiring)


@jit.borrowing_kernel
def _exponentiate(numbers: Array) -> None:
    """In place, for (at most LANES,) numbers."""
    memory.store_some(numbers, (0,), lanes.exp(memory.load_some(numbers, (0,))))
