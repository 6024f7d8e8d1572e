"""Plays a tape for `LANES` rows at a time: one call takes a whole block of rows through the whole circuit.

`values` is (2·slots + spare lines, LANES). A task may keep what it likes in the spare lines.
"""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled import groups, tape, wide
from pcli.backends.compiled.elementary import log
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.compiled.lanes import LANES, Lanes, doubles, if_nan, larger, where
from pcli.backends.compiled.memory import aligned, item, load, store
from pcli.backends.compiled.tape import FIRST, KIND, NUMBERS, SIZE, START, STOP, WIDTH, Tape, read, write
from pcli.backends.plan import Plan

SMALLEST = 1e-290  # of a density over its peak: below it, a plain number may have lost digits
FACTORS = 512  # so many mantissas between ½ and 2 multiply to a normal number
MAX_VALUES = 1 << 25  # 256 MiB a thread. If more units are alive at once, numpy takes fewer rows at a time
PIECE = 5  # the numbers of a spline's piece


class Player:
    """A `Fused` evaluation."""

    def __init__(self, steps: Plan) -> None:
        self._tape = own = tape.recorded(steps)
        self._columns = steps.variables + len(steps.given.units)
        self._output = int(own.slots[steps.units - 1])
        dense = own.tasks[own.tasks[:, KIND] >= tape.TUCKER]
        spare_lines = groups.room(dense[:, STOP] - dense[:, START], dense[:, WIDTH]).max(initial=PIECE)
        self._lines = 2 * own.spare + int(spare_lines)

    def __call__(self, columns: Array, log_masses: Array | None) -> Array:
        if len(columns) != self._columns:  # the kernel would write beyond its memory
            raise ValueError(f"the plan has {self._columns} columns, not {len(columns)}")
        if self._lines * LANES > MAX_VALUES:
            return np.full(columns.shape[1], np.nan)
        masses = np.zeros(0) if log_masses is None else wide.of_logs(log_masses).ravel()
        logs = np.empty(columns.shape[1])
        # One layout serves all callers, so that one kernel is compiled.
        columns = np.require(columns, float, ["C", "W"])
        _play(self._tape, self._output, columns, masses, aligned(float, self._lines, LANES), logs)
        return logs


@borrowing_kernel
def _play(own: Tape, output: int, columns: Array, masses: Array, values: Array, logs: Array) -> None:
    """From (columns, rows) into (rows,). `masses` has each leaf's wide number, or is empty."""
    for start in range(0, len(logs), LANES):
        count = min(LANES, len(logs) - start)
        for column in range(len(columns)):
            for lane in range(LANES):  # the last row fills the lanes that are left over
                values[2 * column, lane] = columns[column, start + min(lane, count - 1)]
            store(values, 2 * column + 1, doubles(1))
        for task in range(len(own.tasks)):
            kind = own.tasks[task, KIND]
            begin = own.tasks[task, START]
            end = own.tasks[task, STOP]
            first = own.tasks[task, FIRST]
            at = own.tasks[task, NUMBERS]
            size = own.tasks[task, SIZE]
            if kind >= tape.TUCKER:
                group = groups.Group(kind == tape.PAIRED, begin, begin + size, end, first, own.tasks[task, WIDTH], at)
                groups.sums(group, own, values)
                continue
            if kind == tape.SUM:
                mantissa, exponent = _sum(own.inputs, begin, end, own.numbers, at, values)
            elif kind == tape.PRODUCT:
                mantissa, exponent = _product(own.inputs, begin, end, values)
            else:
                column = item(own.inputs, begin)
                x, _ = read(values, column)
                if kind <= tape.T3:
                    mantissa, exponent = _density(kind, column, item(own.inputs, begin + 1), own.numbers, at, values)
                elif kind == tape.TABLE:
                    mantissa, exponent = _table(x, own.numbers, at, size, values, 2 * own.spare)
                elif kind == tape.SPLINE:
                    mantissa, exponent = _spline(x, own.numbers, at, size, values, 2 * own.spare)
                else:
                    mantissa, exponent = wide.exponential(x)
                if len(masses) and kind <= tape.TABLE:
                    x, _ = read(values, column)  # again, which leaves the registers to the task
                    mantissa = if_nan(x, item(masses, 2 * first), mantissa)
                    exponent = if_nan(x, item(masses, 2 * first + 1), exponent)
            write(values, item(own.slots, first), mantissa, exponent)
        for lane in range(count):
            total = log(values[2 * output, lane]) + values[2 * output + 1, lane] * math.log(2)
            logs[start + lane] = total if total < math.inf else math.nan


@inline
def _sum(inputs: Array, begin: int, end: int, numbers: Array, at: int, values: Array) -> tuple[Lanes, Lanes]:
    """The weights are wide numbers. All terms are aligned with the largest."""
    weights = at - 2 * begin
    top = doubles(-math.inf)
    for edge in range(begin, end):
        _, exponent = read(values, item(inputs, edge))
        top = larger(top, exponent + item(numbers, weights + 2 * edge + 1))
    total = doubles(0)
    for edge in range(begin, end):
        mantissa, exponent = read(values, item(inputs, edge))
        mantissa *= item(numbers, weights + 2 * edge)
        exponent += item(numbers, weights + 2 * edge + 1)
        total += mantissa * wide.two_to(exponent - top)
    return wide.normalized(total, top)


@inline
def _product(inputs: Array, begin: int, end: int, values: Array) -> tuple[Lanes, Lanes]:
    mantissa = doubles(1)
    exponent = doubles(0)
    for run in range(begin, end, FACTORS):
        for edge in range(run, min(run + FACTORS, end)):
            factor, power = read(values, item(inputs, edge))
            mantissa *= factor
            exponent += power
        mantissa, exponent = wide.normalized(mantissa, exponent)
    return mantissa, exponent


@inline
def _spline(x: Lanes, numbers: Array, at: int, pieces: int, values: Array, spare: int) -> tuple[Lanes, Lanes]:
    """The value and the slope. Each lane's knot, y, slope and bend are copied to the lines after `spare`."""
    place = doubles(at)
    for piece in range(at + PIECE, at + PIECE * pieces, PIECE):  # counting beats searching: it needs no gathers
        place = where(x < item(numbers, piece), place, piece)
    store(values, spare, place)
    for lane in range(LANES):
        piece = int(values[spare, lane])
        for field in range(1, PIECE):
            values[spare + field, lane] = item(numbers, piece + field)
    t = x - load(values, spare + 1)
    shrink = 1 / (load(values, spare + 4) * t + 1)
    slope = load(values, spare + 3) * shrink
    return load(values, spare + 2) + slope * t, slope * shrink


@inline
def _table(x: Lanes, numbers: Array, at: int, states: int, values: Array, spare: int) -> tuple[Lanes, Lanes]:
    """Whatever is no state, a gap included, reads the entry of the state −1."""
    store(values, spare, where(x < states, larger(x, -1), -1))
    for lane in range(LANES):
        entry = at + 2 * (int(values[spare, lane]) + 1)
        values[spare + 1, lane] = item(numbers, entry)
        values[spare + 2, lane] = item(numbers, entry + 1)
    return load(values, spare + 1), load(values, spare + 2)


@inline
def _density(shape: int, column: int, g: int, numbers: Array, at: int, values: Array) -> tuple[Lanes, Lanes]:
    """`column` and `g` are slots. Without a spline they are the same."""
    knot, y, slope = item(numbers, at), item(numbers, at + 1), item(numbers, at + 2)
    log_peak, low, high = item(numbers, at + 3), item(numbers, at + 4), item(numbers, at + 5)
    image, factor = read(values, g)
    u = y + slope * (image - knot)
    if shape == tape.NORMAL:
        mantissa, exponent = wide.exponential(log_peak - 0.5 * u * u)
    else:
        mantissa, exponent = doubles(item(numbers, at + 6)), doubles(item(numbers, at + 7))  # of the peak
    if shape == tape.T3 or g != column:
        if shape == tape.T3:
            spread = 1 + u * u * (1 / 3)
            factor = factor / (spread * spread)
        factor = where(factor > SMALLEST, where(factor < 1 / SMALLEST, factor, math.nan), math.nan)
        mantissa, exponent = wide.normalized(mantissa * factor, exponent)
    if low > -math.inf or high < math.inf:
        x, _ = read(values, column)
        mantissa = where(x < low, 0, where(x < high, mantissa, 0))
        exponent = where(x < low, -math.inf, where(x < high, exponent, -math.inf))
    return mantissa, exponent
