"""The kernels' source as one text, and what each kernel takes."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from pcli.backends import plan, training, training_gaussians, training_leaves, training_splines, training_updates

OPTIONS = ("--std=c++17",)
THREADS = 128  # in a block: four warps, and the width of a tile
HEIGHT = 32  # of a tile. In float64 its factors then take 42 KiB of the 48 that a block gets without asking

# In the order in which they use each other. They are ASCII, since CuPy writes them out in the locale's encoding.
FILES = "common tiles evaluation choices training_layers training_leaves training_updates training_splines"
CONSTANTS = {
    plan: "NO_SPLINE",
    plan.Shape: "NORMAL T3",
    training: "LOWEST_SHIFT LOWEST_SHARE",
    training_gaussians: "FLOAT32_WIDTH LEAST_COUNT LOG_NORMAL WIDENING WIDENING_ROWS",
    training_leaves: "LOG_ZERO HIGHEST_LOG LOWEST_NORMAL_LOG LEAST_DIVISOR",
    training_splines: "MIDDLE_X MIDDLE_Y SCALE MAX_DRIFT MAX_SCALE_PULL",
    training_updates: "TINY SMALLEST MOMENTUM_DECAY ENERGY_DECAY ADAM_EPSILON LEAST_WEIGHT",
}
TYPES = {"int": np.int32, "Index": np.int64, "float": np.float32, "double": np.float64, "void": None}


class Parameter(NamedTuple):
    name: str
    dtype: type | None  # None for an array of any type
    is_array: bool


@cache
def source() -> str:
    constants = {name: getattr(owner, name) for owner, names in CONSTANTS.items() for name in names.split()}
    constants["NEGLIGIBLE_SHARE"] = training_leaves.NEGLIGIBLE_SHARE[np.float32]
    constants.update(SHAPE=training_splines.SHAPE.start, THREADS=THREADS, HEIGHT=HEIGHT)
    lines = [_constant(name, value) for name, value in constants.items()]
    for name in FILES.split():
        lines += [f'#line 1 "{name}.cu"', files(__package__).joinpath(f"{name}.cu").read_text("ascii")]
    return "\n".join(lines)


def _constant(name: str, value: float) -> str:
    if isinstance(value, int):
        return f"constexpr int {name} = {int(value)};"
    return f"constexpr double {name} = {float(value)!r};"


@cache
def signatures() -> dict[str, list[Parameter]]:
    """By the kernels' names. CUDA hands over arguments as bare bytes, so nothing else would notice a wrong one."""
    kernels = {}
    for kernel, parameters in re.findall(r"^KERNEL (\w+)\(([^)]*)\)", source(), re.MULTILINE):
        declared = re.findall(r"(\w+)(\*?) (\w+)(?:,|$)", parameters)
        kernels[kernel] = [Parameter(name, TYPES[kind], bool(star)) for kind, star, name in declared]
    return kernels
