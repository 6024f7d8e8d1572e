"""A circuit laid out for training: cut into parts that fit the cache, standardised, and locally normalised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.backends.training_leaves import LOG_ZERO, Columns
from pcli.circuit.circuit import Circuit
from pcli.circuit.passes import downward, upward
from pcli.learning.data.standardization import FARTHEST, Standardization
from pcli.learning.training.column_flows import ColumnFlows
from pcli.learning.training.layers import summed_units, trained_graph, wired_layers
from pcli.learning.training.leaf_parts import LeafParts
from pcli.learning.training.parts import Fitting, Part, Placement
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
        rest = self._flows.rest_of(standardization)
        self._columns = Columns(
            self._flows.pieces(len(circuit.variables)), rest.centre.astype(float), rest.scale.astype(float), FARTHEST
        )
        placement = placement or Placement()
        self.device = placement.device
        self.loops = placement.loops
        self._leaves = LeafParts(self._flows.taken_off(circuit.leaves), rest, fitting, placement)
        self._wirings = wired_layers(circuit.graph, placement)
        self._summed = summed_units(circuit.graph, self._wirings, self.device)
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
        shares = self.device.get(shares)[:, :1] * rows
        for part, statistics in zip(self.parts, tally.statistics):
            part.begin(shares, None if statistics is None else self.device.get(statistics) * rows)

    def circuit(self) -> Circuit:
        """The circuit with the parameters as they are now, and the standardisation undone."""
        graph = trained_graph(self.start.graph, self._wirings)
        leaves = self._flows.put_on(self._leaves.trained())
        return replace(self.start, leaves=leaves, graph=graph, known=dict(self.start.known))

    @quiet
    def _passes(self, rows: Array, descend: bool) -> tuple[Tally, Array]:
        """The tally of (rows, variables) cells, and the (units, padded rows) log values, or shares after a descent."""
        count = len(rows)
        padding = -count % self.loops.row_multiple
        if padding:  # copies of a row, which get no share
            rows = np.concatenate([rows, rows[:1].repeat(padding, axis=0)])
        batch, log_stretch = self.loops.batch(rows, self._columns)
        values = self.loops.empty(self.size, len(rows))
        kept = {part: part.evaluate(batch, values) for part in self._leaves.parts}
        ascent = Logarithms(self._wirings, self.loops)
        upward(self._layers, ascent, values)
        logs = self.device.get(values[-1]) - log_stretch
        possible = logs > LOG_ZERO / 2
        possible[count:] = False

        statistics: list[Array | None] = []
        if descend:
            shares = values  # the log values have served, and their memory is in the cache
            self.loops.start_shares(self._summed, possible, shares)
            descent = Statistics(ascent)
            downward(self._layers, descent, shares)
            statistics += [part.statistics(batch, shares, kept.pop(part)) for part in self._leaves.parts]
            statistics += [descent.counts.get(layer) for layer in self._layers]
        return Tally(float(logs[possible].sum()), int(possible.sum()), statistics), values
