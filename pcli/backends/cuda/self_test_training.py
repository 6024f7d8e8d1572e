"""Runs each of training's loops on small arrays that are the same every time, so that two devices can be compared."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.training import Training
from pcli.backends.training_gaussians import Moments, Normals
from pcli.backends.training_leaves import Block, ColumnPieces, Columns, Curves, Steps
from pcli.backends.training_splines import Tethered
from pcli.backends.training_updates import Adam, Blend, Distributions

ROWS = 150  # a whole tile and part of another
INPUTS = 80  # the units below a layer

Results: TypeAlias = Iterator[tuple[str, Any]]  # what each loop has made or changed: an array, or several


def results_of(loops: Training) -> Iterator[tuple[str, Array]]:
    """Each with its loop's name, on the host."""
    rng = np.random.default_rng(0)
    for part in (_layers, _leaves, _distributions):
        for name, arrays in part(loops, rng):
            for array in arrays if isinstance(arrays, tuple) else (arrays,):
                yield name, loops.device.get(array)


def _adam(loops: Training, rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> Adam:
    put = loops.device.put
    return Adam(put(rng.normal(size=shape).astype(dtype)), put(rng.uniform(1, 2, shape).astype(dtype)), 0.1)


def _layers(loops: Training, rng: np.random.Generator) -> Results:
    """A left side has its inputs to itself, and the others add to theirs."""

    def sides(lefts: int, rights: int) -> Any:
        left = loops.inputs(np.arange(2 * lefts).reshape(2, lefts), adds=False)
        return left, loops.inputs(rng.integers(2 * lefts, INPUTS, (2, rights)), adds=True)

    shape = (INPUTS + 2 * 35, ROWS)
    values, shares = loops.floats(rng.normal(size=shape)), loops.floats(rng.random(shape))
    loops.start_shares(loops.device.put(np.array([3, 5])), rng.random(ROWS), shares)
    yield "start", shares + values.copy()
    _, inputs = sides(1, 5)
    loops.products_up(inputs, INPUTS, values)
    loops.products_down(inputs, INPUTS, shares)
    yield "products", (values, shares)
    kept = loops.sums_up(loops.floats(rng.normal(size=(2, 5))), inputs, INPUTS, values)
    yield "sums", (loops.sums_down(inputs, INPUTS, shares, kept), values, shares)
    for name, up, down, both, size in (
        ("hidden layers", loops.hidden_up, loops.hidden_down, sides(34, 34), 34),
        ("Tucker layers", loops.tucker_up, loops.tucker_down, sides(4, 33), 4 * 33),
    ):
        weights = loops.floats(rng.random((2, 35, size)))
        yield name, (down(weights, both, INPUTS, shares, up(weights, both, INPUTS, values)), values, shares)


def _leaves(loops: Training, rng: np.random.Generator) -> Results:
    """The columns are one of three states, one with a flow and one without."""
    put, floats = loops.device.put, loops.floats
    rows = np.c_[rng.integers(3, size=ROWS), rng.normal(size=(ROWS, 2))]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    flows = ColumnPieces(np.array([0, 0, 2, 2]), np.array([[-np.inf, 0, 0, 2, 0], [0, 0, 0, 2, 0.5]]).T)
    batch, totals = loops.batch(rows, Columns(flows, np.array([0, 0, 0.5]), np.array([1, 1, 2.0]), 3.0))
    yield "batches", (totals, batch.log_stretch, batch.standard, batch.present)

    shape = (2, 3)
    block = Block(put(rng.permutation(6).reshape(shape)), put(np.array([1, 2])))
    values, shares = floats(np.zeros((6, ROWS))), floats(rng.uniform(0.1, 1, (6, ROWS)))
    loops.write_units(block.units, rng.normal(size=(*shape, ROWS)), values)
    yield "copies", (values, loops.read_units(block.units, shares))
    states, logs = block._replace(variables=put(np.array([0, 0]))), floats(rng.normal(size=(*shape, 3)))
    kept = loops.categoricals_up(states, logs, batch, values)
    yield "categorical leaves", (loops.categoricals_down(states, logs, batch, shares, kept), values)
    ends = rng.normal(0, 0.1, (2, *shape)) + np.reshape([-2, 2], (2, 1, 1))
    loops.uniforms_up(block, Steps(put(ends[0]), put(ends[1]), floats(rng.normal(size=shape))), batch, values)
    yield "uniform leaves", values

    normals = Normals(put(rng.normal(size=shape)), put(rng.uniform(1, 2, shape)), put(rng.uniform(0.1, 1.5, shape)))
    bells = loops.bells(normals)
    moments = loops.gaussians_down(block, bells, batch, shares, loops.gaussians_up(block, bells, batch, values))
    running = Moments(put(rng.uniform(50, 99, shape)), put(rng.uniform(50, 99, shape)), 0.5, 16.0)
    loops.gaussians_em(normals, running, moments, 0.7)
    loops.gaussians_adam(normals, _adam(loops, rng, (2, *shape), np.float32), moments, 0.7)
    yield "Gaussian leaves", (values, moments, *normals, running.counts, running.squares)

    parameters = rng.normal(0, 0.3, (4 * 3 + 4, 6))
    tethered = Tethered(put(parameters), put(parameters + 0.01), put(np.full(6, -0.1)), 100.0)
    for is_normal, within in ((True, None), (False, put(ends))):
        starts, formulas = loops.spline_pieces(tethered.parameters)
        offset = floats(rng.normal(size=shape))
        curves = Curves(starts.reshape(*shape, -1), formulas.reshape(*shape, -1, 4), offset, is_normal, within)
        sums = loops.splines_down(block, curves, batch, shares, loops.splines_up(block, curves, batch, values))
        loops.spline_step(tethered, _adam(loops, rng, parameters.shape, float), sums.reshape(6, -1, 5), 0.7)
        yield "flow leaves", (starts, formulas, values, sums, tethered.parameters)


def _distributions(loops: Training, rng: np.random.Generator) -> Results:
    shape = (3, ROWS)
    for even in (np.ones(ROWS), rng.random(shape) < 0.9):
        distributions = Distributions(loops.floats(rng.random(shape)), loops.floats(even / ROWS))
        counts, statistics = (loops.floats(rng.random(shape)) for _ in range(2))
        loops.em(distributions, Blend(counts, 0.5, 20.0), statistics, 0.7)
        yield "EM", (distributions.weights, counts, loops.logs_of(distributions.weights))
        adam = _adam(loops, rng, shape, np.float32)
        loops.adam(distributions, adam, statistics, 0.7)
        yield "Adam", (distributions.weights, adam.momentum, adam.energy)
