"""The descent that chooses one term for each row: at random for a sample, or the largest for MAP."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.choosing import choose
from pcli.arrays.contraction import CACHE_FLOATS
from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.backends.plan import Choose, Products
from pcli.circuit.dense import Dense
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, Layer, ProductLayer, SumLayer
from pcli.circuit.passes import Descent, downward
from pcli.inference.fused import step_of
from pcli.leaves.family import Visits

Uniforms: TypeAlias = Callable[[int], Array]  # so many random numbers in [0, 1)


def choose_terms(
    graph: Graph, logs: Array, columns: Array, uniforms: Uniforms | None, chooser: Choose | None = None
) -> Visits:
    """The leaves of one term for each row: drawn by its share of the output, or without `uniforms` the largest.

    `logs` is (units, columns), from the pass up. `columns` is (rows,): the one that each row reads.
    A `chooser` is what `chooser_on` has made for the only column.
    """
    queues = _Queues(graph)
    rows = np.arange(len(columns))
    queues.send(rows, np.full_like(columns, len(graph) - 1))
    downward(graph.layers, Choices(logs, columns, uniforms, chooser), queues)
    return Visits(*queues.at_leaves())


def chooser_on(device: Device, graph: Graph, masses: Array) -> Choose | None:
    """The device's way to draw by (units,) logs, if it has one. It picks what the host would, from the same numbers."""
    steps = (step_of(layer) for layer in graph.layers if _has_kernel(layer))
    return device.chooser((step for step in steps if not isinstance(step, Products)), masses)


def _has_kernel(layer: Layer) -> bool:
    return not isinstance(layer, DenseLayer) or len(layer.groups.factors) == 1


class _Queues:
    """The rows that wait at each layer, with their units. A row visits few units, so none of this is (units, rows)."""

    def __init__(self, graph: Graph) -> None:
        self._starts = np.array([layer.units.start for layer in graph.layers], np.int64)
        self._waiting: dict[int | None, list[tuple[Array, Array]]] = defaultdict(list)  # by the layer's first unit
        self._nobody = np.zeros(0, np.int64)

    def send(self, rows: Array, units: Array) -> None:
        """Both are (visits,)."""
        layers = np.searchsorted(self._starts, units, "right") - 1
        order = np.argsort(layers, kind="stable")
        for start, stop in ragged.runs(layers[order]):
            visits = order[start:stop]
            layer = int(layers[visits[0]])
            self._waiting[int(self._starts[layer]) if layer >= 0 else None].append((rows[visits], units[visits]))

    def has(self, layer: Layer) -> bool:
        return layer.units.start in self._waiting

    def take(self, layer: Layer) -> tuple[Array, Array]:
        """The (visits,) rows at a layer, and their units as the layer counts them."""
        rows, units = map(np.concatenate, zip(*self._waiting.pop(layer.units.start)))
        return rows, units - layer.units.start

    def at_leaves(self) -> tuple[Array, Array]:
        """The (visits,) rows that have arrived, and their leaves."""
        rows, leaves = map(np.concatenate, zip((self._nobody, self._nobody), *self._waiting[None]))
        return rows, leaves


class _Terms(NamedTuple):
    """The terms of some sums, sum after sum."""

    logs: Array  # (terms,)
    inputs: Array  # (terms, 1 or 2): the units that each multiplies


class Choices(Descent[_Queues]):
    """A row follows every input of a product, and one term of a sum."""

    def __init__(self, logs: Array, columns: Array, uniforms: Uniforms | None, chooser: Choose | None) -> None:
        """The shapes are those of `choose_terms`."""
        self.logs = logs
        self.columns = columns
        self.uniforms = uniforms
        self.chooser = chooser

    def apply(self, layer: Layer, values: _Queues) -> None:
        if values.has(layer):
            super().apply(layer, values)

    def products(self, layer: ProductLayer, values: _Queues) -> None:
        rows, units = values.take(layer)
        counts, edges = ragged.select(layer.offsets, units)
        values.send(ragged.repeat(rows, counts), layer.inputs[edges])

    def sums(self, layer: SumLayer, values: _Queues) -> None:
        def terms(units: Array, columns: Array) -> _Terms:
            """Of (sums,) units, each in its own column."""
            counts, edges = ragged.select(layer.offsets, units)
            inputs = layer.inputs[edges]
            return _Terms(layer.weights.log[edges] + self.logs[inputs, ragged.repeat(columns, counts)], inputs[:, None])

        self._choose(layer, values, ragged.lengths(layer.offsets), terms)

    def dense(self, layer: DenseLayer, values: _Queues) -> None:
        groups = layer.groups

        def terms(units: Array, columns: Array) -> _Terms:
            """Of (sums,) units, each in its own column."""
            group, output = np.divmod(units, groups.width)
            inputs = Dense(groups.left[group], groups.right[group], groups.factors).product_inputs()
            logs = groups.weights(group, output).log + self.logs[inputs, columns[:, None, None]].sum(axis=2)
            return _Terms(logs.ravel(), inputs.reshape(-1, 2))

        counts = np.full(len(groups) * groups.width, groups.products)
        self._choose(layer, values, counts, terms)

    def _choose(self, layer: Layer, queues: _Queues, counts: Array, terms: Callable[[Array, Array], _Terms]) -> None:
        """Send each row at a layer on along one term. `counts` is (sums,): how many terms each has."""
        rows, units = queues.take(layer)
        columns = self.columns[rows]
        # Rows at the same unit with the same column face the same odds: they are one case.
        cases, case_of_row = ragged.distinct(units * self.logs.shape[1] + columns)
        sizes = counts[units[cases]]
        for batch in ragged.batches(sizes, 4 * CACHE_FLOATS):
            own = np.flatnonzero((batch.start <= case_of_row) & (case_of_row < batch.stop))
            if self.chooser and self.uniforms and _has_kernel(layer):
                inputs = self.chooser(layer.units.start, units[own], self.uniforms(len(own)))
                queues.send(rows[own].repeat(inputs.shape[1]), inputs.ravel())
                continue
            case = case_of_row[own] - batch.start
            logs, inputs = terms(units[cases[batch]], columns[cases[batch]])
            offsets = ragged.offsets_of(sizes[batch])
            if self.uniforms is None:
                chosen = ragged.argmax(logs, offsets)[case]
            else:
                chosen = choose(logs, offsets, case, self.uniforms(len(case)))
            queues.send(rows[own].repeat(inputs.shape[1]), inputs[chosen].ravel())
