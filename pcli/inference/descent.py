"""Passes from the output down: choosing one term for each row, and the flow through every unit."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.choosing import choose
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.dense import CACHE_FLOATS, Dense, contract
from pcli.circuit.graph import PRODUCT, SUM, Graph, Layer


def descend(graph: Graph, logs: Array, columns: Array, random: Callable[[int], Array] | None) -> tuple[Array, Array]:
    """Follow every input of a product and one of a sum: by its share of the sum, or without `random` numbers the largest.

    `logs` is (units, columns), and walker i reads the column `columns[i]`. Returns the walkers and the leaves they reach.
    """
    starts = np.array([layer.units.start for layer in graph.layers], np.int64, like=columns)
    waiting: dict[int, list[tuple[Array, Array]]] = defaultdict(list)

    def send(walkers: Array, units: Array) -> None:
        layers = np.searchsorted(starts, units, "right") - 1
        order = np.argsort(layers, kind="stable")
        for start, stop in ragged.runs(layers[order]):
            waiting[int(layers[order[start]])].append((walkers[order[start:stop]], units[order[start:stop]]))

    send(np.arange(len(columns), like=columns), np.full_like(columns, len(graph) - 1))
    for index, layer in reversed(list(enumerate(graph.layers))):
        if index not in waiting:
            continue
        walkers, units = map(np.concatenate, zip(*waiting.pop(index)))
        if layer.kind == PRODUCT:
            counts, edges = ragged.select(graph.offsets, units)
            send(ragged.repeat(walkers, counts), graph.inputs[edges])
            continue
        # Walkers at the same unit with the same column face the same odds.
        first, case = ragged.distinct(units * logs.shape[1] + columns[walkers])
        sizes = (
            np.full_like(first, layer.dense.products) if layer.dense else ragged.lengths(graph.offsets)[units[first]]
        )
        for batch in ragged.batches(sizes, 4 * CACHE_FLOATS):
            mine = np.flatnonzero((batch.start <= case) & (case < batch.stop))
            scores, inputs = _terms(graph, layer, logs, units[first[batch]], columns[walkers[first[batch]]])
            offsets, rows = ragged.offsets_of(sizes[batch]), case[mine] - batch.start
            picked = (
                ragged.argmax(scores, offsets)[rows]
                if random is None
                else choose(scores, offsets, rows, random(len(rows)))
            )
            send(walkers[mine].repeat(inputs.shape[1]), inputs[picked].ravel())
    none = columns[:0]
    walkers, leaves = map(np.concatenate, zip((none, none), *waiting[-1]))
    return walkers, leaves


def _terms(graph: Graph, layer: Layer, logs: Array, units: Array, columns: Array) -> tuple[Array, Array]:
    """The log of every term of some sums, and the one or two units that each term multiplies."""
    if layer.dense:
        groups, outputs = np.divmod(units - layer.units.start, layer.dense.width)
        inputs = Dense(layer.dense.left[groups], layer.dense.right[groups], layer.dense.factors).product_inputs()
        scores = layer.dense.weights(groups, outputs).log + logs[inputs, columns[:, None, None]].sum(axis=2)
        return scores.ravel(), inputs.reshape(-1, 2)
    counts, edges = ragged.select(graph.offsets, units)
    return graph.weights.log[edges] + logs[graph.inputs[edges], ragged.repeat(columns, counts)], graph.inputs[
        edges, None
    ]


def maxima(graph: Graph, leaves: Array) -> Array:
    """The log of each unit's largest term, in a graph without dense layers."""
    logs = graph.allocate(leaves)
    for layer in graph.layers:
        terms = logs[layer.inputs] + graph.weights.log[layer.edges, None]
        logs[layer.units] = (
            layer.reduce(np.maximum, terms, -np.inf) if layer.kind == SUM else layer.reduce(np.add, terms, 0.0)
        )
    return logs


@quiet
def flows(graph: Graph, logs: Array) -> Array:
    """For each column, the probability that the chosen term passes through each unit. No term may be negative."""
    flow = np.zeros_like(logs)
    flow[-1] = 1
    for layer in reversed(graph.layers):
        if layer.dense:
            _dense_flows(layer.dense, layer.units, logs, flow)
            continue
        passed = layer.repeat(flow[layer.units])
        if layer.kind == SUM:
            shares = np.exp(logs[layer.inputs] + graph.weights.log[layer.edges, None] - layer.repeat(logs[layer.units]))
            passed = np.where(passed > 0, passed * shares, 0.0)
        _add_rows(flow, layer.inputs, passed)
    return flow


def _dense_flows(layer: Dense, units: slice, logs: Array, flow: Array) -> None:
    rows = logs.shape[1]
    outputs, arriving = (array[units].reshape(len(layer), layer.width, rows) for array in (logs, flow))
    for groups in layer.chunks(rows):
        some = layer.take(groups)
        products = some.pair(np.add, logs[some.left], logs[some.right])
        ratio = np.where(arriving[groups] > 0, np.log(arriving[groups]) - outputs[groups], -np.inf)
        top = np.maximum(ratio.max(axis=1, keepdims=True), -1e300)
        matrices = [np.abs(factor).reshape(*factor.shape[:2], -1).swapaxes(1, 2) for factor in some.factors]
        passed = np.exp(np.log(contract(matrices, np.exp(ratio - top))) + top + products)
        # Flow is conserved, so a loss shows where the shift has pushed a term out of range.
        for g, row in zip(*np.nonzero(~(np.abs(passed.sum(axis=1) - arriving[groups].sum(axis=1)) < 1e-9))):
            weights = some.weights(np.full(some.width, g), np.arange(some.width)).log
            passed[g, :, row] = np.exp(weights + ratio[g, :, row, None] + products[g, :, row]).sum(axis=0)
        shapes = [side.shape for side in some.spread(logs[some.left], logs[some.right])]
        passed = passed.reshape(np.broadcast_shapes(*shapes))
        for inputs, shape in zip((some.left, some.right), shapes):
            summed = passed.sum(axis=tuple(axis for axis, size in enumerate(shape) if size == 1))
            _add_rows(flow, inputs.ravel(), summed.reshape(inputs.size, rows))


def _add_rows(into: Array, rows: Array, amounts: Array) -> None:
    order = np.argsort(rows, kind="stable")
    targets, counts = np.unique(rows, return_counts=True)
    into[targets] += ragged.reduce(np.add, amounts[order], ragged.offsets_of(counts), 0.0)
