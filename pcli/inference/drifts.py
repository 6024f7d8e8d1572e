"""A circuit's output with a bound on its error: the pass of `logs`, with each unit's drift beside its value."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import EPS, SMALL_DRIFT, Bounded, rounding, size
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.dense import MAX_LOG_WEIGHT, Dense
from pcli.circuit.graph import Graph
from pcli.circuit.layers import DenseLayer, ProductLayer, SumLayer
from pcli.circuit.passes import Semiring, upward
from pcli.inference.logs import SignedLogs, unit_values
from pcli.leaves.leaves import Leaves

LIGHT = 1 << 15  # values of a pass, which then takes about a millisecond and is worth the tighter bound
CLOSE_ENOUGH = 1e-9  # a drift that still lets three digits cancel before a result needs a note
LEAF_ROUNDINGS = 32  # of its logarithm, that a leaf's drift may hold before it counts against all the other leaves

_largest_terms: WeakKeyDictionary[Graph, list[float]] = WeakKeyDictionary()  # asked for block after block


def result(number: Bounded, *parts: Graph | Leaves) -> Real:
    """An output of the shape (), from these graphs and leaves. Finding their signs is worth it only for a large drift."""
    return Real.of_bounded(number, bool(number.drift > SMALL_DRIFT) and any(part.signed for part in parts))


def output(graph: Graph, leaves: Bounded, root: int | Array = -1, weights: Array | None = None) -> Bounded:
    """One unit's value, as () or (rows,), from finite (leaves,) or (leaves, rows) values. `root` may be (roots,).

    A heavy pass without signs is run as it is, and bounded from the graph's shape. `weights` has the (edges,)
    drifts of weights that were worked out, and not merely stored.
    """
    rows = leaves.drift[:1].size
    is_heavy = bool(graph.dense) or (rows > 1 and rows * len(graph) > LIGHT)
    if is_heavy and not graph.signed and not leaves.value.negative.any():
        values = unit_values(graph, leaves.value)
        drift = _drift_without_signs(graph, leaves, values, root, weights)
        if drift.max() < CLOSE_ENOUGH:
            return Bounded(values[[root]][0], drift)  # a copy, which lets go of the other units
    return bounded_values(graph, leaves, weights)[[root]][0]


@quiet
def bounded_values(graph: Graph, leaves: Bounded, weights: Array | None = None) -> Bounded:
    """Every unit's value, as (units,) or (units, rows). The arguments are those of `output`."""
    value = Signed(graph.allocate(leaves.value.log), graph.allocate(leaves.value.negative))
    semiring = Drifts(graph.signed or bool(leaves.value.negative.any()), weights)
    return upward(graph.layers, semiring, Bounded(value, graph.allocate(leaves.drift)))


class Drifts(Semiring[Bounded]):
    """Values are (units,) or (units, rows), on the host. Unless `signed`, no sign is read."""

    def __init__(self, signed: bool, weights: Array | None) -> None:
        self.logs = SignedLogs(signed)
        self.drifts = weights  # (edges,), unless the weights are only stored

    def sums(self, layer: SumLayer, values: Bounded) -> None:
        drifts = rounding(layer.weights.log) if self.drifts is None else self.drifts[layer.edges]
        weights = Bounded(layer.weights, drifts)
        if values.drift.ndim > 1:
            weights = weights[:, None]
        negative = values.value.negative[layer.inputs] if self.logs.signed else np.zeros(1, bool)
        inputs = Signed(values.value.log.take(layer.inputs, axis=0), negative)
        terms = weights * Bounded(inputs, values.drift.take(layer.inputs, axis=0))
        values[layer.units] = terms.sum_rows(layer.offsets)

    def products(self, layer: ProductLayer, values: Bounded) -> None:
        self.logs.products(layer, values.value)
        drifts = values.drift.take(layer.inputs, axis=0)
        counts = ragged.lengths(layer.offsets)
        if np.count_nonzero(counts > 2):
            # Each addition rounds a partial sum. The rounding of a lone one is counted with the product's own log.
            rounded = layer.repeat(np.where(counts > 2, (counts - 1) * (EPS / 2), 0.0))
            drifts += (rounded * size(values.value.log[layer.inputs]).T).T
        values.drift[layer.units] = layer.reduce(np.add, drifts, 0.0) + EPS * size(values.value.log[layer.units])

    def dense(self, layer: DenseLayer, values: Bounded) -> None:
        """The errors go through the same matrix products as the values, with the weights' magnitudes."""
        if values.drift.ndim == 1:
            values = values[:, None]
        self.logs.dense(layer, values.value)
        groups = layer.groups
        left = _with_rounding(values[groups.left.ravel()], _rounding_of(groups))
        right = _with_rounding(values[groups.right.ravel()], 0.0)
        # The error of a·b is at most error(a)·(|b| + error(b)) + |a|·error(b). Each part is a block of rows.
        inputs = np.block([[left.log_error, left.value.log], [right.value.log + right.drift, right.log_error]])
        log_error = np.logaddexp(*np.split(_with_magnitudes(groups, inputs), 2, axis=1))
        result = Bounded.within(values.value[layer.units], log_error)
        values[layer.units] = result.widened(2 * EPS * size(result.value.log))


def _with_rounding(inputs: Bounded, drift: float) -> Bounded:
    """Shifting a dense layer's (inputs, rows) by their largest rounds their logs."""
    return inputs.widened(drift + 2 * EPS * size(inputs.value.log))


def _rounding_of(groups: Dense) -> float:
    """The drift from a dense sum's additions, and from weights that may be powers, whose logs are at most so large."""
    return EPS * sum(math.prod(inputs) + 2 * MAX_LOG_WEIGHT for _, *inputs in groups.shape)


def _with_magnitudes(groups: Dense, inputs: Array) -> Array:
    """The (sums, rows) logs under the weights' magnitudes, from the (inputs, rows) logs of all left, then all right."""
    left = np.arange(groups.left.size).reshape(groups.left.shape)
    right = left.size + np.arange(groups.right.size).reshape(groups.right.shape)
    units = slice(len(inputs), len(inputs) + len(groups) * groups.width)
    values = Signed.exp(np.empty((units.stop, inputs.shape[1])))
    values.log[: len(inputs)] = inputs
    SignedLogs(signed=False).dense(DenseLayer(units, Dense(left, right, tuple(map(np.abs, groups.factors)))), values)
    return values.log[units]


def _drift_without_signs(
    graph: Graph, leaves: Bounded, values: Signed, root: int | Array, weights: Array | None
) -> Array:
    """The root's drift, as () or (rows,), from the graph's shape and the values that a plain pass has found.

    Each rounding counts by its unit's share of the root, and is proportional to the unit's log. A large negative log
    comes with a small share: across any cut, such logs add up on average to no more than the root's own and the
    entropies of the sums above.
    """
    fan_in = graph.fan_in()
    widest = max([1, int(fan_in.max()), *(groups.products for groups in graph.dense.values())])
    leaf_count, unit_count = _largest_term(graph, len(leaves))
    dense_weights = [float(groups.scaled[1].max()) for groups in graph.dense.values()]
    highest = np.maximum(values.log.max(axis=0), max([0.0, graph.weights.log.max(initial=0), *dense_weights]))
    logs_on_a_cut = np.abs(values[root].log_on_support()) + unit_count * (math.log(widest) + 1 + 3 * highest)
    roundings_of_a_log = LEAF_ROUNDINGS + 4 * len(graph.layers) + int(fan_in.max())

    of_a_leaf = (leaves.drift - LEAF_ROUNDINGS * EPS * size(leaves.value.log)).max(axis=0, initial=0)
    of_a_weight = 0.0 if weights is None else (weights - 2 * rounding(graph.weights.log)).max(initial=0)
    of_a_sum = max([of_a_weight + 2 * EPS * int(fan_in.max()), *map(_rounding_of, graph.dense.values())])
    return leaf_count * of_a_leaf + unit_count * of_a_sum + EPS * roundings_of_a_log * logs_on_a_cut


def _largest_term(graph: Graph, leaves: int) -> list[float]:
    """The most leaves, and the most units, that one term of any unit has."""
    if graph not in _largest_terms:
        counts = upward(graph.layers, _Sizes(), graph.allocate(np.ones((leaves, 2))))
        _largest_terms[graph] = counts.max(axis=0).tolist()
    return _largest_terms[graph]


class _Sizes(Semiring[Array]):
    """Values are (units, 2): the most leaves and the most units in one of a unit's terms."""

    ITSELF = np.array([0, 1])

    def sums(self, layer: SumLayer, values: Array) -> None:
        values[layer.units] = layer.reduce(np.maximum, values[layer.inputs], 0) + self.ITSELF

    def products(self, layer: ProductLayer, values: Array) -> None:
        values[layer.units] = layer.reduce(np.add, values[layer.inputs], 0) + self.ITSELF

    def dense(self, layer: DenseLayer, values: Array) -> None:
        largest = values[layer.groups.left].max(axis=1) + values[layer.groups.right].max(axis=1)
        layer.own(values)[:] = largest[:, None] + self.ITSELF
