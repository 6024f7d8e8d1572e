"""A circuit laid out for training: cut into parts that fit the cache, in standard units, and locally normalised."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import CPU, MAX_KNOTS, Device
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import DenseLayer, SumLayer
from pcli.learning.dataset import FARTHEST, Units
from pcli.learning.training.inputs import Categoricals, Fixed, Gaussians
from pcli.learning.training.layers import Groups, Inputs, Products, Sums
from pcli.learning.training.parts import LOG_ZERO, Batch, Part, Simplices
from pcli.learning.training.splines import Splines, knots_of
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Base, Flows

TABLE, GAUSSIAN, SPLINE, FIXED = range(4)


class Tally(NamedTuple):
    """What a pass over some rows found. Rows that the circuit's structure rules out are left aside."""

    log_likelihood: float
    rows: int
    statistics: Sequence[Array | None]

    def merged(self, other: "Tally") -> "Tally":
        sums = [None if a is None or b is None else a + b for a, b in zip(self.statistics, other.statistics)]
        return Tally(self.log_likelihood + other.log_likelihood, self.rows + other.rows, sums)


class Network:
    def __init__(
        self,
        circuit: Circuit,
        units: Units,
        em: bool = True,
        fit_reals: bool = True,
        device: Device = CPU,
        dtype: Any = np.float32,
    ) -> None:
        """The circuit must be locally normalised, and its dense layers must have one factor each."""
        self.start, self.units, self.device, self.dtype = circuit, units, device, dtype
        self.size = len(circuit.graph)
        self.parts: list[Part] = []
        self._places: list[Any] = []  # where each part's parameters belong in the circuit
        for part, place in (*self._leaves(em, fit_reals), *self._layers()):
            self.parts.append(part)
            self._places.append(place)
            part.refresh()

    def _put(self, array: Array) -> Array:
        return self.device.put(np.ascontiguousarray(array, self.dtype))

    def _leaves(self, em: bool, fit_reals: bool) -> Iterator[tuple[Part, Array]]:
        leaves, device, (centre, scale, resolution) = self.start.leaves, self.device, self.units
        tables, reals = leaves.batch(CategoricalLeaves), leaves.batch(RealLeaves)
        single, flow, base, knots, _, flows = reals.densities()
        cut = np.isfinite(reals.low) | np.isfinite(reals.high)
        fitted = single & (knots <= MAX_KNOTS) & fit_reals
        kind = np.select([~fitted, (base == Base.NORMAL) & (knots == 1) & ~cut], [FIXED, GAUSSIAN], SPLINE)
        shapes = leaves.woven(
            [
                np.outer(tables.sizes, [0, 1, 0, 0]),
                np.c_[kind, knots, base, cut] * np.where(fitted[:, None], 1, [1, 0, 0, 0]),
            ]
        )
        for (family, size, base_kind, is_cut), units in _blocks(shapes, leaves.variable, device.part_units // 2):
            rows, variables = leaves.rank[units], leaves.variable[units[:, 0]]
            if family == TABLE:
                weights = self._put(tables.take(rows.ravel()).entries.values().reshape(*units.shape, size))
                yield Categoricals(device.put(units), device.put(variables), weights, device), rows
                continue
            some, each = reals.take(rows.ravel()), leaves.variable[units.ravel()]
            if family == FIXED:
                yield Fixed(device.put(units.ravel()), each, some, np.log(scale[each]), device), rows
                continue
            standard = (
                flows.take(flow[rows.ravel()]).knots.reshape(-1, size, 4)
                - np.outer(centre[each], [1, 0, 0, 0])[:, None]
            )
            standard *= (scale[each, None] ** [-1, 0, 1, 0])[:, None]
            narrowest = np.maximum(0.4 * resolution / scale, 1e-5)[each]  # a Gaussian this wide peaks at 1 / resolution
            if family == GAUSSIAN:
                x, y, slope, _ = standard[:, 0].T
                arrays = (device.put(a.reshape(units.shape)) for a in (x - y / slope, 1 / slope, narrowest))
                yield (
                    Gaussians(
                        device.put(units),
                        device.put(variables),
                        next(arrays),
                        next(arrays),
                        next(arrays),
                        em,
                        self.dtype,
                    ),
                    rows,
                )
            else:
                ends = np.c_[some.low, some.high]
                within = np.c_[ends, (ends - centre[each, None]) / scale[each, None]] if is_cut else None
                yield (
                    Splines(
                        device.put(units),
                        device.put(variables),
                        standard,
                        Base(base_kind),
                        within,
                        narrowest,
                        device,
                        self.dtype,
                    ),
                    rows,
                )

    def _layers(self) -> Iterator[tuple[Part, Any]]:
        graph, device = self.start.graph, self.device
        sides = [side.ravel() for layer in graph.dense.values() for side in (layer.left, layer.right)]
        alone = np.bincount(np.concatenate([graph.inputs, *sides]), minlength=len(graph)) == 1
        for layer in graph.layers:
            first = layer.units.start
            if isinstance(layer, DenseLayer):
                dense = layer.groups
                step = max(1, 2 * device.part_units // dense.products)
                for start in range(0, len(dense), step):
                    some = dense.take(slice(start, start + step))
                    units = slice(first + start * dense.width, first + (start + len(some)) * dense.width)
                    weights, tucker = (
                        self._put(some.factors[0].reshape(len(some), dense.width, -1)),
                        some.factors[0].ndim == 4,
                    )
                    left, right = Inputs(some.left, alone, device), Inputs(some.right, alone, device)
                    yield Groups(units, left, right, weights, tucker, device), (first, slice(start, start + step))
                continue
            counts = ragged.lengths(layer.offsets)
            for a, b in ragged.runs(counts, layer.offsets[:-1] // (2 * device.part_units)):
                edges, shape = slice(graph.offsets[first + a], graph.offsets[first + b]), (b - a, counts[a])
                units, inputs = slice(first + a, first + b), Inputs(graph.inputs[edges].reshape(shape), alone, device)
                weights = self._put(graph.weights[edges].values().reshape(shape))
                yield Sums(units, inputs, weights) if isinstance(layer, SumLayer) else Products(units, inputs), edges

    @quiet
    def _passes(self, rows: Array, backward: bool) -> tuple[Tally, Array]:
        device, columns = self.device, np.ascontiguousarray(rows.T)
        present = ~np.isnan(columns)
        standard = np.where(present, (columns - self.units.centre[:, None]) / self.units.scale[:, None], 0.0)
        batch = Batch(
            device.put(columns),
            self._put(standard.clip(-FARTHEST, FARTHEST)),
            None if present.all() else device.put(present),
        )
        values = device.empty((self.size, len(rows)), self.dtype)
        kept = [part.forward(values, batch) for part in self.parts]
        logs = device.get(values[-1]).astype(float) - np.log(self.units.scale) @ present
        possible, statistics = logs > LOG_ZERO / 2, list[Array | None]()
        if backward:
            values.fill(0)  # the same memory now holds the flows
            values[-1] = self._put(possible)
            statistics = [part.backward(values, batch, kept.pop()) for part in reversed(self.parts)][::-1]
        return Tally(float(logs[possible].sum()), int(possible.sum()), statistics), values

    def tally(self, rows: Array) -> Tally:
        return self._passes(rows, backward=True)[0]

    def score(self, rows: Array) -> Tally:
        return self._passes(rows, backward=False)[0]

    def begin(self, rows: int) -> None:
        """A row of nothing but gaps sends each unit the flow that the model expects."""
        tally, flows = self._passes(np.full((1, len(self.start.variables)), np.nan), backward=True)
        for part, statistics in zip(self.parts, tally.statistics):
            part.begin(flows * rows, None if statistics is None else statistics * rows)

    def circuit(self) -> Circuit:
        """The circuit with the parameters as they are now, in the table's own units."""
        graph, leaves, get = self.start.graph, self.start.leaves, self.device.get
        tables = leaves.batch(CategoricalLeaves)
        weights, entries = (
            graph.weights[np.arange(len(graph.inputs))],
            tables.entries[np.arange(tables.offsets[-1])],
        )
        factors = {first: np.empty_like(layer.factors[0]) for first, layer in graph.dense.items()}
        reals: list[tuple[Array, RealLeaves]] = []
        for part, place in zip(self.parts, self._places):
            if isinstance(part, Groups):
                target = factors[place[0]][place[1]]
                target[:] = get(part.normalized()).reshape(target.shape)
            elif isinstance(part, Categoricals):
                entries[ragged.select(tables.offsets, place.ravel())[1]] = Signed.of(get(part.normalized()).ravel())
            elif isinstance(part, Simplices):
                weights[place] = Signed.of(get(part.normalized()).ravel())
            elif not isinstance(part, Products):
                reals.append((place.ravel(), self._reals(part, place.ravel())))
        if reals:
            joined = RealLeaves.join([some for _, some in reals]).take(
                np.argsort(np.concatenate([rows for rows, _ in reals]))
            )
            leaves = leaves.with_batch(joined.compact())
        dense = {first: replace(layer, factors=(factors[first],)) for first, layer in graph.dense.items()}
        leaves = leaves.with_batch(replace(tables, entries=entries))
        return replace(
            self.start, leaves=leaves, graph=replace(graph, weights=weights, dense=dense), known=dict(self.start.known)
        )

    def _reals(self, part: Part, rows: Array) -> RealLeaves:
        leaves, state = self.start.leaves, {name: self.device.get(array) for name, array in part.state.items()}
        old = leaves.batch(RealLeaves).take(rows)
        each = old.variable
        if isinstance(part, Fixed):
            return old.compact()
        if isinstance(part, Splines):
            base, knots = part.base, knots_of(state["parameters"])
        else:
            base, knots = (
                Base.NORMAL,
                Flows.affine(Base.NORMAL, state["mean"].ravel(), 1 / state["std"].ravel()).knots[:, None],
            )
        knots = knots * (self.units.scale[each, None] ** [1, 0, -1, 0])[:, None]
        knots[:, :, 0] += self.units.centre[each, None]
        for k in range(1, knots.shape[1]):  # far from the origin, neighbouring knots can round to one float
            knots[:, k, 0] = np.maximum(knots[:, k, 0], knots[:, k - 1, 0] + 4 * np.abs(np.spacing(knots[:, k - 1, 0])))
        return RealLeaves.of_flows(each, Flows.stack(base, knots)).within(old.low, old.high).normalized()


def _blocks(shapes: Array, variables: Array, most: int) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Leaves of one shape as (variables, leaves) arrays, of about `most` leaves where a variable has no more."""
    stacks = defaultdict(list)
    order = np.lexsort((variables, *shapes.T))
    for start, stop in ragged.runs(variables[order], *shapes[order].T):
        stacks[tuple(shapes[order[start]].tolist()), stop - start].append(order[start:stop])
    for (shape, size), stack in stacks.items():
        step = max(1, most // size)
        yield from ((shape, np.array(stack[start : start + step])) for start in range(0, len(stack), step))
