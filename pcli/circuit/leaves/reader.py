"""Evaluates all of a circuit's leaves at blocks of rows, with the common kinds in cache-sized batches."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcli.circuit import ragged
from pcli.circuit.leaves import kernel
from pcli.circuit.leaves.flows import Base
from pcli.circuit.leaves.integrals import single_density
from pcli.circuit.ragged import Array
from pcli.circuit.signed import Signed, quiet
from pcli.devices import CPU, Device

if TYPE_CHECKING:
    from pcli.circuit.leaves.leaves import Leaves

TRUSTED = -650.0  # below this the kernel's plain numbers near underflow


class _Densities(NamedTuple):
    """Leaves that are one flow of one shape. Those that share their flow and variable share its evaluation."""

    units: Array
    base: Base
    variables: Array
    starts: Array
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
        plain = single_density(reals) & (knots <= kernel.MAX_KNOTS) & ~reals.negative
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
        shared = len(first) < len(units)
        first = first if shared else np.arange(len(units))
        start, *table = (
            column[2 * reals.flows.offsets[flow[first]] + np.arange(2 * knots)[:, None]]
            for column in reals.flows.pieces
        )
        cut = np.isfinite(reals.low).any() or np.isfinite(reals.high).any()
        within = (put(variable), put(reals.low[:, None]), put(reals.high[:, None])) if cut else None
        scale = reals.exponents[:, 0, :1] + kernel.LOG_PEAKS[base]
        arrays = variable[first], start[1:, :, None], np.reshape(table, (4, -1))
        return _Densities(
            units,
            base,
            put(arrays[0]),
            put(arrays[1]),
            put(arrays[2]),
            put(which) if shared else None,
            put(scale),
            within,
        )

    @quiet
    def read(self, rows: Array, into: Signed) -> None:
        """Fill the leaves' part of a (units, rows) array. Rows hold reals and states' positions; a nan is integrated out."""
        put, leaves, gaps = self.device.put, self.leaves, np.isnan(rows.T)
        host = np.ascontiguousarray(np.where(gaps, 0.0, rows.T))
        columns, (units, variables, offsets) = put(host), self._tables
        if len(variables):
            states = columns.astype(np.int64)[variables]
            entries = offsets + np.maximum(states, 0)
            into.log[units] = np.where(
                states < 0, -np.inf, self._entries.log.take(entries)
            )  # a state that the circuit lacks
            if self.signed:
                into.negative[units] = self._entries.negative.take(entries)
        slow = [self._others]
        for batch in self._densities:
            logs = _log_densities(batch, columns)
            slow += [batch.units] if logs is None else []
            if logs is not None:
                into.log[ragged.as_index(batch.units)] = logs
        if len(units := np.concatenate(slow)):
            values = leaves.reals.take(leaves.rank[units]).at(host[leaves.variable[units]])
            into[units] = Signed(put(values.log), put(values.negative))
        if gaps.any():
            units = np.flatnonzero(np.any(gaps, axis=1)[leaves.variable])
            masses, missing = self._masses_of(units), put(gaps)[leaves.variable[units]]
            into.log[units] = np.where(missing, put(masses.log[:, None]), into.log[units])
            if self.signed:
                into.negative[units] = np.where(missing, put(masses.negative[:, None]), into.negative[units])

    def _masses_of(self, units: Array) -> Signed:
        """Only these are integrated, since another leaf's integral may be costly or refused."""
        if (known := self._masses) is None or known[0] != units.tobytes():
            known = self._masses = units.tobytes(), self.leaves.take(units).integrals
        return known[1]


def _log_densities(batch: _Densities, columns: Array) -> Array | None:
    """None if a point lies so far out that only logarithms hold its density."""
    x, count = columns[batch.variables], len(batch.variables)
    if len(batch.starts) == 1 and batch.base == Base.NORMAL:
        knot, y, slope, _ = batch.table[:, :count, None]
        x -= knot
        x *= slope * 0.5**0.5
        x += y * 0.5**0.5
        logs = np.subtract(np.log(slope), np.multiply(x, x, out=x), out=x)
    else:
        index = kernel.pieces_at(x, batch.starts).astype(np.intp) * count + np.arange(count, like=x)[:, None]
        logs = kernel.log_flows(x, batch.table, index, batch.base)
        if batch.base == Base.T3 and not logs.min() > TRUSTED:
            return None
    logs = logs if batch.which is None else logs[batch.which]
    logs += batch.scale
    if batch.within:
        variables, low, high = batch.within
        logs = np.where((columns[variables] < low) | (columns[variables] >= high), -np.inf, logs)
    return logs
