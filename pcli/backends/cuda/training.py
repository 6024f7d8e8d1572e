"""Training's loops on layers, each as one launch. Inputs that have several parents take one more on the way down."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.cuda.gpu import blocks_for, tiles
from pcli.backends.cuda.training_leaves import CudaLeafLoops
from pcli.backends.training import Inputs, Training
from pcli.backends.training_updates import Adam, Blend, Distributions


class _Collection(NamedTuple):
    """How the amounts of a layer's edges are added to its inputs' shares, in a fixed order."""

    places: Array  # (edges,): each edge's line among the amounts
    targets: Array  # (targets,) units
    offsets: Array  # (targets + 1,), into `edges`
    edges: Array  # (edges,)


class CudaTraining(CudaLeafLoops, Training):
    block_values = 1 << 28  # 1 GiB, and about twice as much that the layers keep

    def empty(self, units: int, rows: int) -> Array:
        return self._floats(units, rows)

    def inputs(self, units: Array, adds: bool) -> Inputs:
        plan = None
        if adds:
            targets, counts = np.unique(units, return_counts=True)
            arrays = (np.arange(units.size), targets, ragged.offsets_of(counts), units.argsort(None, stable=True))
            plan = _Collection(*(self._gpu.put(array, np.int64) for array in arrays))
        return Inputs(self._gpu.put(units, np.int64), adds, plan)

    @contextmanager
    def _handing(self, inputs: Inputs, shares: Array) -> Iterator[tuple[Array, Array]]:
        """Around a launch on the way down. Gives the (edges,) lines that it is to write, and the array that has them."""
        if not inputs.adds:
            yield inputs.units, shares
            return
        places, *collection = inputs.plan
        amounts = self._floats(len(places), shares.shape[1])
        yield places, amounts
        self._for_cells("collect", len(inputs.plan.targets), shares, *collection, amounts, shares.shape[1], shares)

    def start_shares(self, summed: Array, of_output: Array, shares: Array) -> None:
        units, rows = shares.shape
        output = (units - 1, self.floats(of_output))
        self._for_cells("start_shares", len(summed) + 1, shares, summed, len(summed), *output, rows, shares)

    def products_up(self, inputs: Inputs, first: int, values: Array) -> None:
        products, size = inputs.units.shape
        self._for_cells("products_up", products, values, inputs.units, size, first, values.shape[1], values)

    def products_down(self, inputs: Inputs, first: int, shares: Array) -> None:
        products, size = inputs.units.shape
        with self._handing(inputs, shares) as into:
            self._for_cells("products_down", products, shares, size, first, shares.shape[1], shares, *into)

    def sums_up(self, log_weights: Array, inputs: Inputs, first: int, values: Array) -> Array:
        sums, size = inputs.units.shape
        rows = values.shape[1]
        kept = self._floats(sums, size + 1, rows)
        self._for_cells("sums_up", sums, values, log_weights, inputs.units, size, first, rows, values, kept)
        return kept

    def sums_down(self, inputs: Inputs, first: int, shares: Array, kept: Array) -> Array:
        sums, size = inputs.units.shape
        counts = self._floats(sums, size)
        with self._handing(inputs, shares) as into:
            self._gpu.launch("sums_down", sums * size, size, first, shares.shape[1], shares, kept, counts, *into)
        return counts

    def hidden_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Array:
        groups, outputs, size = weights.shape
        rows = values.shape[1]
        kept = self._floats(groups, size + outputs, rows)
        layer = (weights, sides[0].units, sides[1].units, outputs, size, first)
        self._gpu.launch("hidden_up", groups * tiles(outputs, rows), *layer, rows, values, kept)
        return kept

    def hidden_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        groups, outputs, size = weights.shape
        rows = shares.shape[1]
        counts = self._floats(*weights.shape)
        blocks = groups * (tiles(outputs, size) + tiles(size, rows))
        layer = (weights, outputs, size, first)
        with self._handing(sides[0], shares) as left, self._handing(sides[1], shares) as right:
            self._gpu.launch("hidden_down", blocks, *layer, rows, shares, kept, counts, *left, *right)
        return counts

    def tucker_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Array:
        groups, outputs, _ = weights.shape
        lefts, rights = (side.units.shape[1] for side in sides)
        rows = values.shape[1]
        kept = self._floats(groups, lefts + rights + outputs, rows)
        layer = (weights, sides[0].units, sides[1].units, outputs, lefts, rights, first)
        self._for_cells("tucker_up", groups, values, *layer, rows, values, kept)
        return kept

    def tucker_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        groups, outputs, size = weights.shape
        lefts, rights = (side.units.shape[1] for side in sides)
        rows = shares.shape[1]
        counts = self._floats(*weights.shape)
        blocks = groups * (tiles(outputs, size) + tiles(lefts, rows) + tiles(rights, rows))
        layer = (weights, outputs, lefts, rights, first)
        with self._handing(sides[0], shares) as left, self._handing(sides[1], shares) as right:
            self._gpu.launch("tucker_down", blocks, *layer, rows, shares, kept, counts, *left, *right)
        return counts

    def logs_of(self, weights: Array) -> Array:
        logs = self._floats(*weights.shape)
        self._gpu.launch("logs_of_weights", blocks_for(weights.size), weights, weights.size, logs)
        return logs

    def em(self, distributions: Distributions, blend: Blend, statistics: Array, weight: float) -> None:
        self._for_distributions("em_step", distributions, statistics, weight, *blend)

    def adam(self, distributions: Distributions, adam: Adam, statistics: Array, weight: float) -> None:
        self._for_distributions("adam_step", distributions, statistics, weight, *adam)

    def _for_distributions(self, kernel: str, distributions: Distributions, *arguments: Any) -> None:
        weights, even = distributions
        outcomes = weights.shape[-1]
        stride = outcomes if even.size > outcomes else 0
        self._gpu.launch(kernel, weights.size // max(1, outcomes), weights, outcomes, even, stride, *arguments)
