"""Evaluates all of a circuit's leaves at blocks of rows, with the common kinds in cache-sized batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet
from pcli.backends.devices import CPU, Device
from pcli.backends.kernels import MAX_KNOTS
from pcli.leaves.real.bases import log_shape
from pcli.leaves.real.flows import LOG_PEAKS, Base
from pcli.leaves.real.integrals import single_density

if TYPE_CHECKING:
    from pcli.leaves.leaves import Leaves

TRUSTED = -650.0  # below this the kernel's plain numbers near underflow


class _Densities(NamedTuple):
    """Leaves that are one flow of one shape. Those that share their flow and variable share its evaluation."""

    units: Array
    base: Base
    variables: Array
    starts: Array | None  # None for Gaussians, whose table is one of parabolas
    table: Array
    which: Array | None  # each leaf's flow, if some are shared
    scale: Array
    within: tuple[Array, Array, Array] | None  # each leaf's variable and interval


class LeafReader:
    def __init__(self, leaves: Leaves, device: Device = CPU) -> None:
        self.leaves, self.device = leaves, device
        self.signed = bool(leaves.tables.entries.negative.any() or leaves.reals.signs()[1].any())
        tables, reals, put = leaves.tables, leaves.reals, device.put
        units = np.flatnonzero(~leaves.real)
        self._tables = ragged.as_index(units), put(leaves.variable[units]), put(tables.offsets[:-1, None])
        self._entries = Signed(put(tables.entries.log), put(tables.entries.negative))
        units, flow = np.flatnonzero(leaves.real), reals.padded(reals.rows, reals.slots + 1).factors[:, 0]
        knots, bases = np.append(ragged.lengths(reals.flows.offsets), 0)[flow], np.append(reals.flows.base, 0)[flow]
        plain = single_density(reals) & (knots <= MAX_KNOTS) & ~reals.negative
        self._others, rows = units[~plain], np.flatnonzero(plain)
        rows = rows[np.lexsort((knots[rows], bases[rows]))]
        self._densities = [
            self._batch(units[some], flow[some], int(knots[some[0]]), Base(bases[some[0]]))
            for start, stop in ragged.runs(knots[rows], bases[rows], np.arange(len(rows)) // (device.part_units // 4))
            for some in [rows[start:stop]]
        ]
        self._masses: tuple[bytes, Signed] | None = None

    def _batch(self, units: Array, flow: Array, knots: int, base: Base) -> _Densities:
        reals, variable, put = (
            self.leaves.reals.take(self.leaves.rank[units]),
            self.leaves.variable[units],
            self.device.put,
        )
        first, which = ragged.distinct_rows(np.c_[flow, variable])
        gaussian = knots == 1 and base == Base.NORMAL
        shared = len(first) < len(units) and not gaussian
        first = first if shared else np.arange(len(units))
        start, *table = (
            column[2 * reals.flows.offsets[flow[first]] + np.arange(2 * knots)[:, None]]
            for column in reals.flows.pieces
        )
        cut = np.isfinite(reals.low).any() or np.isfinite(reals.high).any()
        within = (put(variable), put(reals.low[:, None]), put(reals.high[:, None])) if cut else None
        scale = reals.exponents[:, 0, :1] + LOG_PEAKS[base]
        if gaussian:
            knot, y, slope, _ = (column[0] for column in table)
            parabolas = np.array([knot, y * 0.5**0.5, slope * 0.5**0.5, np.log(slope) + scale[:, 0]])
            return _Densities(units, base, put(variable), None, put(parabolas), None, put(scale), within)
        arrays = put(variable[first]), put(start[1:, :, None]), put(np.reshape(table, (4, -1)))
        return _Densities(units, base, *arrays, put(which) if shared else None, put(scale), within)

    @quiet
    def read(self, rows: Array, into: Signed) -> None:
        """Fill the leaves' part of a (units, rows) array. Rows hold reals and states' positions; a nan is integrated out."""
        put, leaves, gaps = self.device.put, self.leaves, np.isnan(rows.T)
        for some, logs, negative in self.batches(np.where(gaps, 0.0, rows.T)):
            into.log[some] = logs
            if negative is not None:
                into.negative[some] = negative
        if gaps.any():
            units = np.flatnonzero(np.any(gaps, axis=1)[leaves.variable])
            masses, missing = self._masses_of(units), put(gaps)[leaves.variable[units]]
            into.log[units] = np.where(missing, put(masses.log[:, None]), into.log[units])
            if self.signed:
                into.negative[units] = np.where(missing, put(masses.negative[:, None]), into.negative[units])

    def batches(self, host: Array) -> Iterator[tuple[Index, Array, Array | None]]:
        """Some leaves, their log magnitudes and their signs if they can have any, at (variables, rows) without gaps."""
        put, leaves = self.device.put, self.leaves
        columns, (units, variables, offsets) = put(np.ascontiguousarray(host)), self._tables
        if len(variables):
            entries = offsets + np.maximum(states := columns.astype(np.int64), 0)[variables]
            logs = self._entries.log.take(entries)
            if (host < 0).any():  # a state that the circuit lacks
                logs = np.where(states[variables] < 0, -np.inf, logs)
            yield units, logs, self._entries.negative.take(entries) if self.signed else None
        slow = [self._others]
        for batch in self._densities:
            if (densities := _log_densities(batch, columns, self.device)) is None:
                slow.append(batch.units)
            else:
                yield ragged.as_index(batch.units), densities, None
        if len(units := np.concatenate(slow)):
            values = leaves.reals.take(leaves.rank[units]).at(host[leaves.variable[units]])
            yield units, put(values.log), put(values.negative)

    def _masses_of(self, units: Array) -> Signed:
        """Only these are integrated, since another leaf's integral may be costly or refused."""
        if (known := self._masses) is None or known[0] != units.tobytes():
            known = self._masses = units.tobytes(), self.leaves.take(units).integrals
        return known[1]


def _log_densities(batch: _Densities, columns: Array, device: Device) -> Array | None:
    """None if a point lies so far out that only logarithms hold its density."""
    if batch.starts is None:
        logs = device.parabolas(columns, batch.variables, batch.table)
    else:
        y, slope, _ = device.splines(columns, batch.variables, batch.starts, batch.table)
        logs = log_shape(batch.base, y, slope)[:, 0]
        if batch.base == Base.T3 and not logs.min() > TRUSTED:
            return None
        logs = logs if batch.which is None else logs[batch.which]
        logs += batch.scale
    if batch.within:
        variables, low, high = batch.within
        logs = np.where((columns[variables] < low) | (columns[variables] >= high), -np.inf, logs)
    return logs
