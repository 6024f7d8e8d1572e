"""Evaluates real leaves at blocks of rows. Densities and constants go to `kernels.py`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.loops import MAX_KNOTS
from pcli.leaves.family import Block, Family, Piece, Reader
from pcli.leaves.real import forms, roots, values
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.kernels import Batch, Cut, batches
from pcli.leaves.real.parts import Interval
from pcli.leaves.real.sharing import without_splines


class RealReader(Reader):
    def __init__(self, leaves: Family, functions: FlowProducts, units: Array) -> None:
        """`units` is (leaves,)."""
        super().__init__(leaves, units)
        _, negative = roots.signs(functions)
        self.signed = bool(negative.any())
        self._functions = functions
        self._batches: list[tuple[Array, Batch]] = []
        self._columns: list[_SharedSpline] = []
        densities = forms.densities(functions)
        positive = ~functions.scale.negative
        own_spline = positive & densities.found & (densities.knots <= MAX_KNOTS)
        shared_spline = positive & functions.is_density & ~densities.found
        constant = positive & functions.is_constant
        self._others = np.flatnonzero(~(own_spline | shared_spline | constant))

        chosen = np.flatnonzero(own_spline | constant)
        for some, batch in batches(functions.take(chosen), leaves.variable[chosen]):
            self._batches.append((chosen[some], batch))
        for chosen in _by_spline(functions, leaves.variable, np.flatnonzero(shared_spline)):
            self._columns.append(_SharedSpline(functions, chosen, int(leaves.variable[chosen[0]])))

    def pieces(self, block: Block) -> Iterator[Piece]:
        left_over = [self._others]
        for chosen, logs in self._logs(block.columns):
            if logs is None:
                left_over.append(chosen)
            else:
                yield Piece(ragged.as_index(self.units[chosen]), logs, None)
        rest = np.concatenate(left_over)
        if len(rest):
            found = values.at(self._functions.take(rest), block.columns[self.family.variable[rest]])
            yield Piece(self.units[rest], found.log, found.negative)

    def _logs(self, columns: Array) -> Iterator[tuple[Array, Array | None]]:
        """Each batch's (leaves,) positions, and its `logs` at (variables, rows)."""
        for chosen, batch in self._batches:
            yield chosen, batch.logs(columns)
        for column in self._columns:
            yield from column.logs(columns)


def _by_spline(leaves: FlowProducts, variable: Array, chosen: Array) -> Iterator[Array]:
    """Some (chosen,) densities, in groups with one spline and one of the (leaves,) variables."""
    spline = leaves.flows.spline[leaves.first_flow[chosen]]
    order = np.lexsort((spline, variable[chosen]))
    for start, stop in ragged.runs(spline[order], variable[chosen[order]]):
        yield chosen[order[start:stop]]


class _SharedSpline:
    """Densities f(S(x))·S′(x) of one variable. S is evaluated once, and the kernels then read each f at z = S(x)."""

    def __init__(self, leaves: FlowProducts, chosen: Array, variable: int) -> None:
        """`chosen` holds the (densities,) positions in `leaves`."""
        own = leaves.take(chosen).compact()
        self._variable = variable
        start, *table = own.flows.splines.pieces
        self._starts = start[1:]
        self._table = np.array(table)  # (4, pieces)
        of_z = replace(own, interval=Interval.whole(len(own)), flows=without_splines(own.flows))
        self._batches = [
            (chosen[some], batch, Cut(own.interval.take(some), np.full(len(some), variable)))
            for some, batch in batches(of_z, np.zeros(len(own), np.int64))
        ]

    def logs(self, columns: Array) -> Iterator[tuple[Array, Array | None]]:
        """Each batch's (leaves,) positions, and its `logs` at (variables, rows)."""
        x = columns[self._variable]
        knot, y, slope, bend = self._table.take(np.searchsorted(self._starts, x, "right"), axis=1)
        distance = x - knot
        weight = 1 + bend * distance
        z = y + slope * distance / weight
        log_slope = np.log(slope / (weight * weight))
        for chosen, batch, cut in self._batches:
            logs = batch.logs(z[None])
            if logs is not None:
                logs += log_slope
                logs = cut.applied(logs, columns)
            yield chosen, logs
