"""Constants and plain densities, laid out for numpy's inner loops in cache-sized batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends import loops
from pcli.backends.devices import CPU
from pcli.leaves.real import forms
from pcli.leaves.real.bases import LOG_NORMAL, LOG_PEAKS, Base, log_shape
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.parts import Interval

TRUSTED = -650.0  # a log. The kernel's plain numbers start to lose digits at exp(−708)
ARRAYS_PER_LEAF = 4  # the spline kernel keeps so many alive, and a batch is that much smaller to fit the cache
ROOT_HALF = 0.5**0.5  # −y²/2 is −(y·√½)²


def batches(leaves: FlowProducts, variable: Array) -> Iterator[tuple[Array, Batch]]:
    """Leaves on (leaves,) variables, in batches of one base and one number of knots, with their (batch,) positions."""
    densities = forms.densities(leaves)
    constant = leaves.is_constant
    gaussian = leaves.has_only_gaussians
    order = np.lexsort((densities.knots, densities.base))
    share_of_cache = np.arange(len(leaves)) // (CPU.part_units // ARRAYS_PER_LEAF)
    for start, stop in ragged.runs(densities.knots[order], densities.base[order], share_of_cache):
        chosen = order[start:stop]
        first = chosen[0]
        kind = _Constants if constant[first] else _Gaussians if gaussian[first] else _SplineDensities
        yield chosen, kind(leaves.take(chosen), variable[chosen])


class Cut:
    """The intervals of a batch."""

    def __init__(self, interval: Interval, variable: Array) -> None:
        """`variable` is (leaves,)."""
        self._variable = variable
        self._ends = None
        if interval.has_end.any():
            self._ends = (interval.low[:, None], interval.high[:, None])

    def applied(self, logs: Array, columns: Array) -> Array:
        """The (leaves, rows) logs, with −inf where the cell of (variables, rows) lies outside the leaf's interval."""
        if self._ends is None:
            return logs
        low, high = self._ends
        x = columns[self._variable]
        return np.where((x < low) | (x >= high), -np.inf, logs)


class Batch(ABC):
    """Leaves of one shape, laid out for numpy's loops."""

    def __init__(self, leaves: FlowProducts, variable: Array) -> None:
        """`variable` is (leaves,)."""
        self._variable = variable
        self._cut = Cut(leaves.interval, variable)

    @abstractmethod
    def _uncut_logs(self, columns: Array) -> Array | None:
        """As `logs`, and in its shapes, whatever the intervals."""

    def logs(self, columns: Array) -> Array | None:
        """The (leaves, rows) logs at (variables, rows). None if a point lies so far out that the kernel underflows."""
        logs = self._uncut_logs(columns)
        return None if logs is None else self._cut.applied(logs, columns)


class _Constants(Batch):
    """Uniform leaves among them."""

    def __init__(self, leaves: FlowProducts, variable: Array) -> None:
        """`variable` is (leaves,)."""
        super().__init__(leaves, variable)
        self._logs = leaves.scale.log[:, None]

    def _uncut_logs(self, columns: Array) -> Array:
        """(leaves, rows)"""
        return self._logs.repeat(columns.shape[1], axis=1)


class _Gaussians(Batch):
    """Their logs are parabolas."""

    def __init__(self, leaves: FlowProducts, variable: Array) -> None:
        """`variable` is (leaves,)."""
        super().__init__(leaves, variable)
        x, y, slope, _ = leaves.flows.first_knots(leaves.first_flow)
        log_peak = np.log(slope) + (leaves.scale.log + LOG_NORMAL)
        self._table = np.array([x, y * ROOT_HALF, slope * ROOT_HALF, log_peak])  # (4, leaves)

    def _uncut_logs(self, columns: Array) -> Array:
        """(leaves, rows)"""
        return loops.parabolas(columns, self._variable, self._table)


class _SplineDensities(Batch):
    """Leaves that share their flow and their variable share its evaluation."""

    def __init__(self, leaves: FlowProducts, variable: Array) -> None:
        """`variable` is (leaves,)."""
        super().__init__(leaves, variable)
        flow = leaves.first_flow
        self._base = Base(leaves.flows.base[flow[0]])
        self._log_peak = leaves.scale.log[:, None] + LOG_PEAKS[self._base]  # (leaves, 1)

        distinct, which = ragged.distinct_rows(np.c_[flow, variable])
        shared = len(distinct) < len(leaves)
        self._which = which if shared else None  # (leaves,): each one's place among those evaluated
        evaluated = distinct if shared else np.arange(len(leaves))
        self._evaluated_variable = variable[evaluated]

        _, pieces = leaves.flows.pieces_of(flow[evaluated])
        start, *table = (column.reshape(len(evaluated), -1).T for column in pieces)  # each is (pieces, evaluated)
        self._starts = np.ascontiguousarray(start[1:, :, None])
        self._table = np.reshape(table, (len(table), -1))

    def _uncut_logs(self, columns: Array) -> Array | None:
        """(leaves, rows)"""
        y, slope, _ = loops.splines(columns, self._evaluated_variable, self._starts, self._table)
        logs = log_shape(self._base, y, slope)[:, 0]
        if self._base == Base.T3 and not logs.min() > TRUSTED:
            return None
        if self._which is not None:
            logs = logs[self._which]
        logs += self._log_peak
        return logs
