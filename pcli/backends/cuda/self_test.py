"""Before a GPU gives any result, every kernel is held against numpy, at sizes that take more than one tile."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.choosing import choose
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends import plan
from pcli.backends.cuda.device import Cuda
from pcli.backends.cuda.gpu import Gpu
from pcli.backends.cuda.self_test_training import ROWS, results_of
from pcli.backends.devices import CPU
from pcli.backends.training import training_on
from pcli.runtime.errors import BadInput

# Of an array's typical size. Rounding takes less than a hundredth of each.
FLOAT64_TOLERANCE = 1e-12
FLOAT32_TOLERANCE = 2e-4

LEAVES = 5
SUMS = 7


@cache
def tested_device(cupy: Any) -> Cuda:
    device = Cuda(Gpu(cupy))
    _test(device)
    return device


@quiet
def _test(device: Cuda) -> None:
    for name, found, expected in _evaluations(device):
        _require_close(name, found, expected, FLOAT64_TOLERANCE)
    for (name, found), (_, expected) in zip(results_of(training_on(device)), results_of(training_on(CPU)), strict=True):
        _require_close(f"training's {name}", found, expected, FLOAT32_TOLERANCE)


def _require_close(name: str, found: Array, expected: Array, tolerance: float) -> None:
    typical = np.percentile(np.abs(expected), 75, method="lower")
    if found.shape != expected.shape or not np.allclose(found, expected, tolerance, tolerance * typical):
        raise BadInput(
            f"--device cuda failed its self-test: this GPU and the CPU differ in {name}, so it gives no results. "
            "Use another --device, and please report this with the versions of CuPy and of the driver."
        )


def _evaluations(device: Cuda) -> Iterator[tuple[str, Array, Array]]:
    """What the device finds, and what it should. Each layer's sums are over the layer before."""
    rng = np.random.default_rng(0)
    leaves, columns, log_masses, logs = _leaves(rng)
    sums = plan.Sums(LEAVES, np.arange(SUMS + 1) * 3, rng.integers(LEAVES, size=3 * SUMS), rng.normal(size=3 * SUMS))
    steps: list[plan.Sums | plan.Groups] = [sums]
    terms = [(sums.logs.reshape(SUMS, -1), sums.inputs.reshape(SUMS, -1, 1))]
    below = range(LEAVES, LEAVES + SUMS)
    for groups, outputs, *sizes in ((2, 35, 3, 34), (2, 33, 37)):
        left, right = (rng.choice(below, (groups, size)) for size in (sizes[0], sizes[-1]))
        step = plan.Groups(below.stop, left, right, rng.random((groups, outputs, *sizes)))
        pairs = np.broadcast_arrays(left[:, :, None], right[:, None]) if len(sizes) == 2 else (left, right)
        inputs = np.stack(pairs, axis=-1).reshape(groups, -1, 2).repeat(outputs, axis=0)
        steps.append(step)
        terms.append((np.log(step.weights).reshape(groups * outputs, -1), inputs))
        below = range(below.stop, below.stop + groups * outputs)
    for log_weights, inputs in terms:
        logs = np.concatenate([logs, np.logaddexp.reduce(log_weights[:, :, None] + logs[inputs].sum(axis=2), axis=1)])
    root = plan.Products(len(logs), np.array([0, len(logs)]), np.arange(len(logs)))
    fused = device.fused(plan.Plan(2, len(logs) + 1, *leaves, (*steps, root)))
    yield "evaluation", fused(columns, log_masses), logs.sum(axis=0)

    masses = rng.normal(size=len(logs))
    chooser = device.chooser(steps, masses)
    for own, (log_weights, inputs) in zip(steps, terms):
        units, uniforms = rng.integers(len(inputs), size=ROWS), rng.random(ROWS)
        odds = log_weights + masses[inputs].sum(axis=2)
        chosen = choose(odds.ravel(), ragged.offsets_of([odds.shape[1]] * len(odds)), units, uniforms)
        yield "sampling", chooser(own.first, units, uniforms), inputs.reshape(odds.size, -1)[chosen]


def _leaves(
    rng: np.random.Generator,
) -> tuple[tuple[plan.Splines, plan.Densities, plan.Tables, plan.Given], Array, Array, Array]:
    """One leaf of each kind, with (3, rows) columns, the (leaves,) logs of the masses, and the (leaves, rows) logs."""
    x, states, given = rng.normal(size=ROWS), rng.integers(3, size=ROWS), rng.normal(size=ROWS)
    pieces = np.array([[-np.inf, 0, 0, 2, 0], [0, 0, 0, 2, 0.5]])
    shrink = 1 / (1 + 0.5 * np.maximum(x, 0))
    shapes = np.array([plan.Shape.FLAT, plan.Shape.NORMAL, plan.Shape.T3])
    table = np.tile([0.5, 0.25, 3, -1, -9, 9], (3, 1))
    densities = plan.Densities(np.arange(3), np.zeros(3, int), np.array([plan.NO_SPLINE] * 2 + [0]), shapes, table)
    tables = plan.Tables(np.array([3]), np.array([1]), np.array([0, 3]), rng.normal(size=3))
    normal = -1 - (0.25 + 3 * (x - 0.5)) ** 2 / 2
    student = -1 - 2 * np.log1p((0.25 + 3 * (2 * shrink * x - 0.5)) ** 2 / 3) + np.log(2 * shrink**2)
    logs = np.array([np.full(ROWS, -1), normal, student, tables.logs[states], given])
    columns = np.array([x, states, given])
    log_masses = rng.normal(size=LEAVES)
    columns[:2, 0] = np.nan
    logs[:-1, 0] = log_masses[:-1]
    splines = plan.Splines(np.zeros(1, int), np.array([0, 2]), pieces)
    return (splines, densities, tables, plan.Given(np.array([4]))), columns, log_masses, logs
