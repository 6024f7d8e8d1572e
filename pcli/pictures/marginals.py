"""Exact marginals on grids, and the ranges over which they are worth drawing."""

import math
from collections.abc import Mapping

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import block_rows
from pcli.inference.logs import unit_values
from pcli.leaves.domains import Domain
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find
from pcli.operations.marginals import narrowed, normalizer
from pcli.pictures.bins import Bins, is_point
from pcli.queries.sampling import draws

SAMPLES = 1000  # to find the ranges: five of them lie in each tail
TAIL = 0.005  # the mass left out at each end, so that a heavy tail does not squeeze the rest of the picture
MAX_TAIL = 0.03  # likewise of the mass off the points, which has fewer samples
MARGIN = 0.1  # of the range, added at each end to show the density falling off
MAX_LOG_DENSITY = 700  # a little below log(largest float64) = 709.8
TINY = 1e-300  # a divisor in place of the peak of a density that is 0 throughout


class Marginals:
    """The marginals of a circuit that can be sampled. Any other is refused.

    A column whose gaps are marked is shown where it is not missing, since that is all that a table has of it.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.log_scale = normalizer(circuit).log
        self._samples = np.concatenate(list(draws(circuit, SAMPLES)))  # (samples, variables)
        self._in_bins: dict[object, Array] = {}  # many panels of a plot ask for the same bins
        self._markers = {v.marks: v for v in circuit.variables if v.marks and "no" in v.states}

    def domain(self, name: str) -> Domain:
        (column,) = find(self.circuit.variables, [name])
        return self.circuit.variables[column].domain

    def has_only_points(self, name: str) -> bool:
        """Whether next to none of a real variable's mass lies off its points."""
        return bool(is_point(self.domain(name), self._column(name)).all())

    def span(self, name: str) -> tuple[float, float]:
        """Where nearly all of a real variable's mass lies, and most that is off its points, within its bounds."""
        domain = self.domain(name)
        column = self._column(name)
        rest = column[~is_point(domain, column)]
        ends = np.quantile(column, [TAIL, 1 - TAIL])
        if len(rest):
            tail = min(TAIL * len(column) / len(rest), MAX_TAIL)
            ends = np.append(ends, np.quantile(rest, [tail, 1 - tail]))
        margin = MARGIN * np.ptp(ends)
        low, high = domain.recorded(np.array([ends.min() - margin, ends.max() + margin]))
        return float(low), float(high)

    def _column(self, name: str) -> Array:
        """(samples,) that are not missing, if there are any."""
        (column,) = find(self.circuit.variables, [name])
        if marker := self._markers.get(name):
            (flags,) = self._samples[:, find(self.circuit.variables, [marker.name])].T
            present = flags == marker.states.index("no")
            if present.any():
                return self._samples[present, column]
        return self._samples[:, column]

    def density(self, axes: Mapping[str, Array | Bins]) -> Array:
        """The marginal of the named variables on the grid of their values, their states' positions or their bins.

        Axes of the lengths m, n, … give the shape (m, n, …). Along bins it is a mass.
        """
        markers = [marker for column, marker in self._markers.items() if column in axes and marker.name not in axes]
        present = {marker.name: np.array([marker.states.index("no")]) for marker in markers}
        joint = self._joint({**axes, **present})
        share = max(self._joint(present).item(), TINY) if present else 1.0
        return joint.reshape(joint.shape[: len(axes)]) / share

    def _joint(self, axes: Mapping[str, Array | Bins]) -> Array:
        """As `density`, whatever is missing."""
        circuit = narrowed(self.circuit, axes)
        leaves = circuit.leaves
        positions = find(circuit.variables, axes)
        joint = leaves.units_of(JointLeaves)
        owned = [np.setdiff1d(leaves.on(position), joint) for position in positions]
        tables = [self._logs_along(circuit, own, axis) for own, axis in zip(owned, axes.values())]
        shape = [table.shape[1] for table in tables]
        on_grid = _joint_logs(leaves.take(joint), dict(zip(positions, axes.values())), len(circuit.variables))
        places = np.indices(shape).reshape(len(shape), -1)  # (axes, grid)
        logs = np.empty(math.prod(shape))
        step = block_rows(circuit.graph)
        for start in range(0, len(logs), step):
            block = places[:, start : start + step]
            of_leaves = leaves.integrals.finite().log[:, None].repeat(block.shape[1], axis=1)  # (leaves, block)
            for own, table, along in zip(owned, tables, block):
                of_leaves[own] = table[:, along]
            if len(joint):
                of_leaves[joint] = on_grid[:, start : start + step]
            logs[start : start + step] = unit_values(circuit.graph, Signed.exp(of_leaves)).log[-1]
        return np.exp(np.minimum(logs + self.log_scale, MAX_LOG_DENSITY)).reshape(shape)

    def _logs_along(self, circuit: Circuit, own: Array, axis: Array | Bins) -> Array:
        """The (chosen, places) logs of some (chosen,) leaves that are all on one variable."""
        leaves = circuit.leaves.take(own)
        if not len(own):
            return np.zeros((0, len(axis.widths if isinstance(axis, Bins) else axis)))
        if isinstance(axis, Bins):
            if circuit is not self.circuit:
                return _log_masses(leaves.batch(RealLeaves), axis)
            key = (int(leaves.variable[0]), *(part.tobytes() for part in axis))
            if key not in self._in_bins:
                self._in_bins[key] = _log_masses(leaves.batch(RealLeaves), axis)
            return self._in_bins[key]
        rows = np.zeros((len(axis), len(circuit.variables)))
        rows[:, leaves.variable[0]] = axis
        return leaves.at(rows).log


@quiet
def _joint_logs(leaves: Leaves, axes: Mapping[int, Array | Bins], variables: int) -> Array:
    """The (leaves, grid) logs of joint leaves, for axes by position. Their bins have no closed form, and go by `nodes`."""
    if not len(leaves):
        return np.zeros((0, 0))
    rules = [axis.nodes() if isinstance(axis, Bins) else (axis, np.eye(len(axis))) for axis in axes.values()]
    nodes, weights = zip(*rules)
    rows = np.full((math.prod(map(len, nodes)), variables), np.nan)
    rows[:, list(axes)] = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(len(rows), -1)
    logs = leaves.at(rows).log
    shift = np.nan_to_num(logs.max(axis=1, keepdims=True))
    values = np.exp(logs - shift).reshape(len(leaves), *map(len, nodes))
    for position, own in zip(axes, weights):
        # A leaf is constant along an axis that it lacks. Each step sums over the first axis and appends its bins.
        sums = np.tensordot(values, own, (1, 0))
        lacking = np.setdiff1d(np.arange(len(leaves)), leaves.on(position))
        sums[lacking] = values[lacking, 0, ..., None]
        values = sums
    return shift + np.log(values.reshape(len(leaves), -1))


@quiet
def _log_masses(leaves: RealLeaves, bins: Bins) -> Array:
    """(leaves, bins)"""
    starts = np.maximum(leaves.low[:, None], bins.starts)  # (leaves, pieces)
    stops = np.minimum(leaves.high[:, None], bins.stops)
    meets = starts < stops
    leaf, _ = np.nonzero(meets)
    logs = np.full(meets.shape, -np.inf)
    logs[meets] = leaves.take(leaf).within(starts[meets], stops[meets]).integrals().log
    shift = np.nan_to_num(logs.max(axis=1, keepdims=True, initial=-np.inf))
    return shift + np.log(np.exp(logs - shift) @ bins.members)
