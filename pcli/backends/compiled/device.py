"""The CPU, with kernels that Numba compiles. What they do not cover is left to numpy."""

import scipy.linalg  # noqa: F401  # Numba loads it later, and its BLAS must be loaded before threads are limited

from pcli.backends.compiled.evaluation import Player
from pcli.backends.compiled.paths import Tracer
from pcli.backends.devices import Device
from pcli.backends.plan import Fused, Plan, Trace, Wiring


class Compiled(Device):
    name = "numba"
    fuses = True

    def fused(self, plan: Plan) -> Fused:
        return Player(plan)

    def tracer(self, wiring: Wiring) -> Trace:
        return Tracer(wiring)
