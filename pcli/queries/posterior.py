"""Each variable's distribution given a row's cells: a mixture of its leaves, weighted by their shares."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.logs import unit_values
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.logic.conditioning import MAX_LOG, too_unlikely
from pcli.runtime.errors import NotTractable

NEGLIGIBLE = 1e-20  # a share: even a mean 10⁵ deviations away then leaves the variance ten digits


class NumberedRows(NamedTuple):
    rows: Array  # (rows, variables)
    numbers: Array  # (rows,): their places in the table, from 0


def numbered(blocks: Iterable[Array], most: int) -> Iterator[NumberedRows]:
    """Blocks of (rows, variables), cut to at most so many rows."""
    done = 0
    for rows in blocks:
        for start in range(0, len(rows), most):
            part = rows[start : start + most]
            yield NumberedRows(part, done + np.arange(len(part)))
            done += len(part)


def require_possible(circuit: Circuit, block: NumberedRows, log_masses: Array) -> None:
    """Refuse a row from which nothing follows, by the block's (rows,) log masses."""
    impossible = log_masses == -np.inf
    if impossible.any():
        number = block.numbers[impossible.argmax()] + 1
        raise NotTractable(f"row {number} has probability 0 under {circuit.source}, so nothing follows from it.")
    far = log_masses < -MAX_LOG
    if far.any():
        row = far.argmax()
        raise too_unlikely(f"row {block.numbers[row] + 1}", circuit, log_masses[row])


class _Summary(NamedTuple):
    """Of some leaves on one variable."""

    units: Array  # (leaves,)
    values: Array  # (leaves, states) probabilities, or (2, leaves, rows or 1) means and variances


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
        require_possible(self.circuit, block, logs[self.circuit.root])

    def of(self, variable: int, shares: Array, rows: Array | None = None) -> Array:
        """`of_each` for one variable. Only joint leaves need the (rows, variables) beside the (units, rows) shares."""
        if rows is None and variable in self.circuit.leaves.joint_variables:
            raise NotTractable("a prediction from joint leaves needs the rows.")
        (found,) = self.of_each([variable], shares, np.zeros((0, 0)) if rows is None else rows)
        return found

    def of_each(self, variables: Sequence[int], shares: Array, rows: Array) -> list[Array]:
        """For each variable the (rows, states) probabilities, or the (rows, 2) means and standard deviations.

        `shares` is (units, rows), at these (rows, variables).
        """
        leaves = self.circuit.leaves
        units = leaves.units_of(JointLeaves)
        parts: dict[int, list[_Summary]] = {variable: [] for variable in variables}
        needed = shares[units] > NEGLIGIBLE
        for variable, own, moments in leaves.batch(JointLeaves).moments(rows, np.array(variables), needed):
            parts[variable].append(_Summary(units[own], moments))
        return [self._mixed(variable, [self._summary(variable), *parts[variable]], shares) for variable in variables]

    @quiet
    def _mixed(self, variable: int, parts: list[_Summary], shares: Array) -> Array:
        """One of the (rows, columns) arrays of `of_each`."""
        units = np.concatenate([part.units for part in parts])
        weights = shares[units] / shares[units].sum(axis=0)  # (leaves, rows)
        if not self.circuit.variables[variable].is_real:
            return weights.T @ parts[0].values
        moments = [np.broadcast_to(part.values, (2, len(part.units), shares.shape[1])) for part in parts]
        means, variances = np.concatenate(moments, axis=1)
        if ((weights > 0) & ~np.isfinite(means)).any():
            name = self.circuit.variables[variable].name
            raise NotTractable(f"{name} has no mean under {self.circuit.source}: its tails are too heavy.")
        means = np.where(np.isfinite(means), means, 0.0)
        mean = (weights * means).sum(axis=0)
        squares = np.where(weights > 0, weights * (variances + (means - mean) ** 2), 0.0)
        return np.c_[mean, np.sqrt(squares.sum(axis=0))]

    def _summary(self, variable: int) -> _Summary:
        """Of the leaves that have no other variable, which the rows do not change."""
        if variable not in self._summaries:
            leaves = self.circuit.leaves
            units = np.setdiff1d(leaves.on(variable), leaves.units_of(JointLeaves))
            own = leaves.take(units)
            if not self.circuit.variables[variable].is_real:
                values = own.batch(CategoricalLeaves).normalized().matrix().values()
            elif len(units):
                values = np.array(own.batch(RealLeaves).moments(self.variance))[:, :, None]
            else:
                values = np.zeros((2, 0, 1))
            self._summaries[variable] = _Summary(units, values)
        return self._summaries[variable]
