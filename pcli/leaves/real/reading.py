"""Evaluates real leaves at blocks of rows. Plain densities go to the device's kernels, in cache-sized batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.devices import MAX_KNOTS, Device
from pcli.leaves.family import Block, Family, Piece, Reader
from pcli.leaves.real import forms, roots, values
from pcli.leaves.real.bases import LOG_NORMAL, LOG_PEAKS, Base, log_shape
from pcli.leaves.real.encoding import FlowProducts

TRUSTED = -650.0  # a log. The kernel's plain numbers start to lose digits at exp(−708)
ARRAYS_PER_LEAF = 4  # the spline kernel keeps so many alive, and a batch is that much smaller to fit the cache
ROOT_HALF = 0.5**0.5  # −y²/2 is −(y·√½)²


class RealReader(Reader):
    def __init__(self, leaves: Family, functions: FlowProducts, units: Array, device: Device) -> None:
        """`units` is (leaves,)."""
        super().__init__(leaves, units, device)
        _, negative = roots.signs(functions)
        self.signed = bool(negative.any())
        self._functions = functions
        densities = forms.densities(functions)
        plain = densities.found & (densities.knots <= MAX_KNOTS) & ~functions.scale.negative
        gaussian = functions.has_only_gaussians
        self._others = np.flatnonzero(~plain)
        self._batches: list[tuple[Array, _Batch]] = []
        for chosen in _alike(densities, np.flatnonzero(plain), device.part_units // ARRAYS_PER_LEAF):
            kind = _Gaussians if gaussian[chosen[0]] else _SplineDensities
            self._batches.append((chosen, kind(functions.take(chosen), leaves.variable[chosen], device)))

    def pieces(self, block: Block) -> Iterator[Piece]:
        left_over = [self._others]
        for chosen, batch in self._batches:
            logs = batch.logs(block.columns)
            if logs is None:
                left_over.append(chosen)
            else:
                yield Piece(ragged.as_index(self.units[chosen]), logs, None)
        rest = np.concatenate(left_over)
        if len(rest):
            found = values.at(self._functions.take(rest), block.host[self.family.variable[rest]])
            yield Piece(self.units[rest], self.device.put(found.log), self.device.put(found.negative))


def _alike(densities: forms.Densities, leaves: Array, most: int) -> Iterator[Array]:
    """Some (chosen,) leaves, in groups of at most `most` that have one base and one number of knots."""
    leaves = leaves[np.lexsort((densities.knots[leaves], densities.base[leaves]))]
    for start, stop in ragged.runs(densities.knots[leaves], densities.base[leaves], np.arange(len(leaves)) // most):
        yield leaves[start:stop]


class _Batch(ABC):
    """Densities of one shape, laid out on a device."""

    def __init__(self, leaves: FlowProducts, variable: Array, device: Device) -> None:
        """`variable` is (leaves,)."""
        self._device = device
        self._variable = device.put(variable)
        self._ends = None
        if leaves.interval.has_end.any():
            self._ends = (device.put(leaves.interval.low[:, None]), device.put(leaves.interval.high[:, None]))

    @abstractmethod
    def _uncut_logs(self, columns: Array) -> Array | None:
        """As `logs`, and in its shapes, whatever the intervals."""

    def logs(self, columns: Array) -> Array | None:
        """The (leaves, rows) logs at (variables, rows). None if a point lies so far out that the kernel underflows."""
        logs = self._uncut_logs(columns)
        if logs is None or self._ends is None:
            return logs
        low, high = self._ends
        x = columns[self._variable]
        return np.where((x < low) | (x >= high), -np.inf, logs)


class _Gaussians(_Batch):
    """Their logs are parabolas."""

    def __init__(self, leaves: FlowProducts, variable: Array, device: Device) -> None:
        """`variable` is (leaves,)."""
        super().__init__(leaves, variable, device)
        x, y, slope, _ = leaves.flows.first_knots(leaves.first_flow)
        log_peak = np.log(slope) + (leaves.scale.log + LOG_NORMAL)
        self._table = device.put(np.array([x, y * ROOT_HALF, slope * ROOT_HALF, log_peak]))  # (4, leaves)

    def _uncut_logs(self, columns: Array) -> Array:
        """(leaves, rows)"""
        return self._device.parabolas(columns, self._variable, self._table)


class _SplineDensities(_Batch):
    """Leaves that share their flow and their variable share its evaluation."""

    def __init__(self, leaves: FlowProducts, variable: Array, device: Device) -> None:
        """`variable` is (leaves,)."""
        super().__init__(leaves, variable, device)
        flow = leaves.first_flow
        self._base = Base(leaves.flows.base[flow[0]])
        self._log_peak = device.put(leaves.scale.log[:, None] + LOG_PEAKS[self._base])  # (leaves, 1)

        distinct, which = ragged.distinct_rows(np.c_[flow, variable])
        shared = len(distinct) < len(leaves)
        self._which = device.put(which) if shared else None  # (leaves,): each one's place among those evaluated
        evaluated = distinct if shared else np.arange(len(leaves))
        self._evaluated_variable = device.put(variable[evaluated])

        _, pieces = leaves.flows.pieces_of(flow[evaluated])
        start, *table = (column.reshape(len(evaluated), -1).T for column in pieces)  # each is (pieces, evaluated)
        self._starts = device.put(np.ascontiguousarray(start[1:, :, None]))
        self._table = device.put(np.reshape(table, (len(table), -1)))

    def _uncut_logs(self, columns: Array) -> Array | None:
        """(leaves, rows)"""
        y, slope, _ = self._device.splines(columns, self._evaluated_variable, self._starts, self._table)
        logs = log_shape(self._base, y, slope)[:, 0]
        if self._base == Base.T3 and not logs.min() > TRUSTED:
            return None
        if self._which is not None:
            logs = logs[self._which]
        logs += self._log_peak
        return logs
