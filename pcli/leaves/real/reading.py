"""Evaluates all of a circuit's leaves at blocks of rows, with the common kinds in cache-sized batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.backends.kernels import MAX_KNOTS
from pcli.leaves.family import Block, Family, Piece, Reader
from pcli.leaves.real.bases import log_shape
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import LOG_PEAKS, Base
from pcli.leaves.real.integrals import single_density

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


class RealReader(Reader):
    def __init__(self, leaves: Family, reals: FlowProducts, units: Array, device: Device) -> None:
        super().__init__(leaves, units, device)
        self.reals, self.signed = reals, bool(reals.signs()[1].any())
        flow = reals.padded(reals.rows, reals.slots + 1).factors[:, 0]
        knots, bases = np.append(ragged.lengths(reals.flows.offsets), 0)[flow], np.append(reals.flows.base, 0)[flow]
        plain = single_density(reals) & (knots <= MAX_KNOTS) & ~reals.negative
        self._others, rows = np.flatnonzero(~plain), np.flatnonzero(plain)
        rows = rows[np.lexsort((knots[rows], bases[rows]))]
        self._densities = [
            self._batch(some, flow[some], int(knots[some[0]]), Base(bases[some[0]]))
            for start, stop in ragged.runs(knots[rows], bases[rows], np.arange(len(rows)) // (device.part_units // 4))
            for some in [rows[start:stop]]
        ]

    def _batch(self, units: Array, flow: Array, knots: int, base: Base) -> _Densities:
        reals, variable, put = (
            self.reals.take(units),
            self.family.variable[units],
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

    def pieces(self, block: Block) -> Iterator[Piece]:
        put, slow = self.device.put, [self._others]
        for batch in self._densities:
            if (densities := _log_densities(batch, block.columns, self.device)) is None:
                slow.append(batch.units)
            else:
                yield Piece(ragged.as_index(self.units[batch.units]), densities, None)
        if len(leaves := np.concatenate(slow)):
            values = self.reals.take(leaves).at(block.host[self.family.variable[leaves]])
            yield Piece(self.units[leaves], put(values.log), put(values.negative))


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
