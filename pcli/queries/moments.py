"""The means and standard deviations of all real variables, from their leaves' shares. Some may not exist."""

from collections import defaultdict

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import are_real, listing
from pcli.runtime.notes import note

LEAF_ERROR = 1e-10  # of a leaf's mean, as a quadrature leaves it
CANCELLED = 1e6 * LEAF_ERROR  # a mean this far below its terms has fewer than six digits
SMALLEST_VARIANCE = 1e-290  # float64's normal numbers end at 2e-308

NO_MEAN = "no mean or std of {}: both tails are too heavy"
INFINITE_MEAN = "no std of {}: the mean is infinite"
OUT_OF_RANGE = "no std of {}: float64 cannot hold the variance. `pcli transform` rescales a variable"
ROUGH_MEAN = f"terms cancel in the mean of {{}}, which is right to within {LEAF_ERROR:g} of the std"


class Moments:
    def __init__(self, circuit: Circuit, trusted: float) -> None:
        """Shares that add up to less than `trusted` may have been raised."""
        self.circuit = circuit
        self.trusted = trusted
        self._variables = np.flatnonzero(are_real(circuit.variables))
        self._remarks: dict[str, set[int]] = defaultdict(set)  # the variables that each is about
        leaves = circuit.leaves.batch(RealLeaves)
        self._of_single = np.array(leaves.moments(variance=True)) if len(leaves) else np.zeros((2, 0))
        # A variance that has only overflowed must not pass for an infinite one.
        is_infinite = self._of_single[1] == np.inf
        for variable in np.unique(leaves.variable[is_infinite]).tolist():
            own = np.flatnonzero(is_infinite & (leaves.variable == variable))
            squared = leaves.take(own) * RealLeaves.monomial(variable, 2).take(np.zeros_like(own))
            self._of_single[1, own[squared.integrals().log < np.inf]] = np.nan

    @quiet
    def at(self, rows: Array, shares: Array) -> dict[int, Array]:
        """Each real variable's (rows, 2) means and stds, or nan, from the (units, rows) shares at (rows, variables)."""
        if not len(self._variables):
            return {}
        units, counts, of_leaves = self._of_leaves(rows, shares)
        offsets = ragged.offsets_of(counts)
        weights = shares[units]
        weights /= ragged.reduce(np.add, weights, offsets, 0.0).repeat(counts, axis=0)
        counted = weights > 0

        def mixed(values: Array) -> Array:
            """From (leaves, rows) to (variables, rows)."""
            return ragged.reduce(np.add, np.where(counted, weights * values, 0.0), offsets, 0.0)

        def largest(values: Array) -> Array:
            """From (leaves, rows) to (variables, rows)."""
            return ragged.reduce(np.maximum, np.where(counted, values, 0.0), offsets, 0.0)

        means, variances = of_leaves
        mean = mixed(means)
        squares = variances + (means - mean.repeat(counts, axis=0)) ** 2
        variance = mixed(squares)
        is_infinite = largest(variances == np.inf) > 0
        is_held = variance > np.maximum(self.trusted * largest(squares), SMALLEST_VARIANCE)
        std = np.select([~np.isfinite(mean), is_infinite, is_held], [np.nan, np.inf, np.sqrt(variance)], np.nan)

        cells = rows.T[self._variables]
        gaps = np.isnan(cells)
        self._remark(NO_MEAN, gaps & np.isnan(mean))
        self._remark(INFINITE_MEAN, gaps & np.isinf(mean))
        self._remark(OUT_OF_RANGE, gaps & np.isfinite(mean) & np.isnan(std))
        self._remark(ROUGH_MEAN, gaps & np.isfinite(mean) & (np.abs(mean) < CANCELLED * mixed(np.abs(means))))
        found = np.stack([np.where(gaps, mean, cells), np.where(gaps, std, 0.0)], axis=2)
        return dict(zip(self._variables.tolist(), found))

    def _of_leaves(self, rows: Array, shares: Array) -> tuple[Array, Array, Array]:
        """Variable after variable: the (leaves,) units, their (variables,) counts, and (2, leaves, rows) moments."""
        leaves = self.circuit.leaves
        units = [leaves.units_of(RealLeaves)]
        variables = [leaves.batch(RealLeaves).variable]
        moments = [self._of_single[:, :, None].repeat(len(rows), axis=2)]
        joint = leaves.units_of(JointLeaves)
        for variable, own, found in leaves.batch(JointLeaves).moments(rows, self._variables, shares[joint] > 0):
            units.append(joint[own])
            variables.append(np.full(len(own), variable))
            moments.append(found)
        variable_of = np.concatenate(variables)
        order = np.argsort(variable_of, kind="stable")
        counts = np.bincount(variable_of)[self._variables]
        return np.concatenate(units)[order], counts, np.concatenate(moments, axis=1)[:, order]

    def _remark(self, text: str, flags: Array) -> None:
        """`flags` is (variables, rows)."""
        if flags.any():
            self._remarks[text].update(self._variables[flags.any(axis=1)].tolist())

    def report(self) -> None:
        """One note for each reason, however many rows there were."""
        names = self.circuit.names
        for text, variables in sorted(self._remarks.items()):
            note(text.format(listing(names[at] for at in sorted(variables))))
