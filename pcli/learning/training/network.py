"""A circuit laid out for training: cut into parts that fit the cache, standardised, and locally normalised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.circuit.passes import downward, upward
from pcli.learning.data.standardization import FARTHEST, Standardization
from pcli.learning.training.column_flows import ColumnFlows
from pcli.learning.training.inputs import Batch
from pcli.learning.training.layers import trained_graph, wired_layers
from pcli.learning.training.leaf_parts import LeafParts
from pcli.learning.training.parts import LOG_ZERO, Fitting, Part, Placement
from pcli.learning.training.rules import Logarithms, Statistics


class Tally(NamedTuple):
    """What a pass over some rows found. Rows that the circuit's structure rules out are left aside."""

    log_likelihood: float
    rows: int
    statistics: Sequence[Array | None]  # for each part, in its own shape; empty if the rows were only scored

    def merged(self, other: Tally) -> Tally:
        sums = [None if a is None or b is None else a + b for a, b in zip(self.statistics, other.statistics)]
        return Tally(self.log_likelihood + other.log_likelihood, self.rows + other.rows, sums)


class Network:
    """`parts` holds the parameters: the leaves' first, and then the layers'. Checkpoints rely on their order."""

    def __init__(
        self,
        circuit: Circuit,
        standardization: Standardization,
        fitting: Fitting = Fitting.EM,
        placement: Placement | None = None,
    ) -> None:
        """The circuit must be locally normalised, and its dense layers must have one factor each."""
        self.start = circuit
        self.size = len(circuit.graph)
        self._flows = ColumnFlows.of(circuit.leaves)
        self._standardization = self._flows.rest_of(standardization)
        self._placement = placement or Placement()
        self.device = self._placement.device
        plain_leaves = self._flows.taken_off(circuit.leaves)
        self._leaves = LeafParts(plain_leaves, self._standardization, fitting, self._placement)
        self._wirings = wired_layers(circuit.graph, self._placement)
        self._layers = list(self._wirings)
        self.parts: list[Part] = [*self._leaves.parts, *(wiring.part for wiring in self._wirings.values())]
        for part in self.parts:
            part.refresh()

    def score(self, rows: Array) -> Tally:
        """The likelihood of (rows, variables) cells."""
        return self._passes(rows, descend=False)[0]

    def tally(self, rows: Array) -> Tally:
        """The likelihood of (rows, variables) cells, and every part's statistics."""
        return self._passes(rows, descend=True)[0]

    def begin(self, rows: int) -> None:
        """Start EM for a table of this many rows. A row of gaps gives each unit the share that the model expects."""
        tally, shares = self._passes(np.full((1, len(self.start.variables)), np.nan), descend=True)
        shares *= rows
        for part, statistics in zip(self.parts, tally.statistics):
            part.begin(shares, None if statistics is None else statistics * rows)

    def circuit(self) -> Circuit:
        """The circuit with the parameters as they are now, and the standardisation undone."""
        graph = trained_graph(self.start.graph, self._wirings, self.device)
        leaves = self._flows.put_on(self._leaves.trained())
        return replace(self.start, leaves=leaves, graph=graph, known=dict(self.start.known))

    @quiet
    def _passes(self, rows: Array, descend: bool) -> tuple[Tally, Array]:
        """The tally of (rows, variables) cells, and the (units, rows) log values, or the shares after a descent."""
        batch, log_stretch = self._batch(rows)
        values = self.device.empty((self.size, len(rows)), self._placement.dtype)
        kept = {}
        for part in self._leaves.parts:
            values[part.block.units], kept[part] = part.evaluate(batch)
        ascent = Logarithms(self._wirings, self.device)
        upward(self._layers, ascent, values)
        logs = self.device.get(values[-1]).astype(float) - log_stretch
        possible = logs > LOG_ZERO / 2

        statistics: list[Array | None] = []
        if descend:
            shares = values  # the log values have served, and their memory is in the cache
            shares.fill(0)
            shares[-1] = self._placement.floats(possible)
            descent = Statistics(ascent)
            downward(self._layers, descent, shares)
            for part in self._leaves.parts:
                statistics.append(part.statistics(shares[part.block.units], batch, kept.pop(part)))
            statistics += [descent.counts.get(layer) for layer in self._layers]
        return Tally(float(logs[possible].sum()), int(possible.sum()), statistics), values

    def _batch(self, rows: Array) -> tuple[Batch, Array]:
        """(rows, variables) cells on the device, and the (rows,) logs of what standardising does to their density."""
        cells = np.ascontiguousarray(rows.T)
        columns, log_slopes = self._flows.apply(cells)
        present = ~np.isnan(columns)
        standard = np.where(present, self._standardization.apply(columns.T).T, 0.0)
        log_stretch = np.log(self._standardization.scale)[:, None] * present - log_slopes
        batch = Batch(
            cells=self.device.put(cells),
            raw=self.device.put(columns),
            log_stretch=self._placement.floats(log_stretch),
            standard=self._placement.floats(standard.clip(-FARTHEST, FARTHEST)),
            present=None if present.all() else self.device.put(present),
        )
        return batch, log_stretch.sum(axis=0)
