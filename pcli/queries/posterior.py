"""Each variable's distribution given a row's cells: a mixture of its leaves, weighted by their shares."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.logs import unit_values
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.logic.conditioning import MAX_LOG, too_unlikely
from pcli.runtime.errors import NotTractable


class NumberedRows(NamedTuple):
    rows: Array  # (rows, variables)
    numbers: Array  # (rows,): their places in the table, from 0


class _Summary(NamedTuple):
    """Of the leaves on one variable."""

    units: Array  # (leaves,)
    values: Array  # (leaves, states) probabilities, or (leaves, 2) means and variances


class Posterior:
    def __init__(self, circuit: Circuit, leaves: Leaves, variance: bool = False) -> None:
        """The circuit has no negative terms, and `leaves` reads its leaves at rows.

        Variances cost an integral for each leaf, so they are 0 unless asked for.
        """
        self.circuit = circuit
        self.leaves = leaves
        self.variance = variance
        self._summaries: dict[int, _Summary] = {}

    def logs(self, rows: Array) -> Array:
        """The (units, rows) log values at (rows, variables)."""
        return unit_values(self.circuit.graph, self.leaves.at(rows).finite()).log

    def require_possible(self, block: NumberedRows, logs: Array) -> None:
        """Refuse a row from which nothing follows, by the block's (units, rows) log values."""
        circuit = self.circuit
        impossible = logs[circuit.root] == -np.inf
        if impossible.any():
            number = block.numbers[impossible.argmax()] + 1
            raise NotTractable(f"row {number} has probability 0 under {circuit.source}, so nothing follows from it.")
        far = logs[circuit.root] < -MAX_LOG
        if far.any():
            row = far.argmax()
            raise too_unlikely(f"row {block.numbers[row] + 1}", circuit, logs[circuit.root, row])

    @quiet
    def of(self, variable: int, shares: Array) -> Array:
        """From (units, rows) shares: the (rows, states) probabilities, or the (rows, 2) means and standard deviations."""
        summary = self._summary(variable)
        weights = shares[summary.units].T / shares[summary.units].sum(axis=0)[:, None]
        if not self.circuit.variables[variable].is_real:
            return weights @ summary.values
        means, variances = summary.values.T
        if (weights[:, ~np.isfinite(means)] > 0).any():
            name = self.circuit.variables[variable].name
            raise NotTractable(f"{name} has no mean under {self.circuit.source}: its tails are too heavy.")
        means = np.where(np.isfinite(means), means, 0.0)
        mean = weights @ means
        squares = np.where(weights > 0, weights * (variances + (means - mean[:, None]) ** 2), 0.0)
        return np.c_[mean, np.sqrt(squares.sum(axis=1))]

    def _summary(self, variable: int) -> _Summary:
        if variable not in self._summaries:
            units = np.flatnonzero(self.circuit.leaves.variable == variable)
            leaves = self.circuit.leaves.take(units)
            if self.circuit.variables[variable].is_real:
                values = np.stack(leaves.batch(RealLeaves).moments(self.variance), axis=1)
            else:
                values = leaves.batch(CategoricalLeaves).normalized().matrix().values()
            self._summaries[variable] = _Summary(units, values)
        return self._summaries[variable]
