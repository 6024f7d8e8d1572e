"""The kernels of training's leaves. `backends/training_leaves.py` says what they compute, and the shapes.

`cells` is a pair of (variables, rows) arrays: the standardised cells, and 1 for those that are present.
"""

import math
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import borrowing_kernel
from pcli.backends.compiled.lanes import LANES, REGISTER, larger, quick_log, singles, smaller, total, where
from pcli.backends.compiled.memory import load, store
from pcli.backends.training_leaves import HIGHEST_LOG, LEAST_DIVISOR, LOG_ZERO, LOWEST_NORMAL_LOG, NEGLIGIBLE_SHARE

FEW_STATES = REGISTER  # up to here, comparing a vector with every state costs less than looking its lanes up
LEAST, GREATEST = math.exp(-HIGHEST_LOG), math.exp(HIGHEST_LOG)
NEGLIGIBLE = NEGLIGIBLE_SHARE[np.float32]

Arrays = tuple[Any, ...]


@borrowing_kernel
def categoricals_up(units: Array, variables: Array, logs: Array, cells: Arrays, values: Array) -> None:
    """`logs` is (variables, leaves, states)."""
    standard, present = cells
    count, leaves, states = logs.shape
    for at in range(count):
        v = variables[at]
        for leaf in range(leaves):
            unit = units[at, leaf]
            if states > FEW_STATES:
                for row in range(values.shape[1]):
                    state = min(np.uint32(standard[v, row]), np.uint32(states - 1))
                    values[unit, row] = logs[at, leaf, state] * present[v, row]
                continue
            for row in range(0, values.shape[1], LANES):
                x = load(standard, (v, row))
                found = singles(0)
                for candidate in range(states):
                    found = where(x == candidate, logs[at, leaf, candidate], found)
                store(values, (unit, row), found * load(present, (v, row)))


@borrowing_kernel
def categoricals_down(units: Array, variables: Array, cells: Arrays, shares: Array, counts: Array) -> None:
    """Adds to the (variables, leaves, states) counts."""
    standard, present = cells
    count, leaves, states = counts.shape
    for at in range(count):
        v = variables[at]
        for leaf in range(leaves):
            unit = units[at, leaf]
            if states > FEW_STATES:
                for row in range(shares.shape[1]):
                    state = min(np.uint32(standard[v, row]), np.uint32(states - 1))
                    counts[at, leaf, state] += shares[unit, row] * present[v, row]
                continue
            for candidate in range(states):
                counted = singles(0)
                for row in range(0, shares.shape[1], LANES):
                    is_in = where(load(standard, (v, row)) == candidate, load(present, (v, row)), 0)
                    counted += is_in * load(shares, (unit, row))
                counts[at, leaf, candidate] += total(counted)


@borrowing_kernel
def gaussians_up(units: Array, variables: Array, bells: Arrays, cells: Arrays, values: Array) -> None:
    """`units` is (variables, leaves)."""
    mean, slope, peak = bells
    standard, present = cells
    for at in range(len(units)):
        v = variables[at]
        for leaf in range(units.shape[1]):
            for row in range(0, values.shape[1], LANES):
                z = (load(standard, (v, row)) - mean[at, leaf]) * slope[at, leaf]
                store(values, (units[at, leaf], row), (peak[at, leaf] - z * z) * load(present, (v, row)))


@borrowing_kernel
def gaussians_down(units: Array, variables: Array, bells: Arrays, cells: Arrays, shares: Array, moments: Array) -> None:
    """Fills in the (3, variables, leaves) moments."""
    mean, slope, _ = bells
    standard, present = cells
    for at in range(len(units)):
        v = variables[at]
        for leaf in range(units.shape[1]):
            count = first = second = singles(0)
            for row in range(0, shares.shape[1], LANES):
                z = (load(standard, (v, row)) - mean[at, leaf]) * slope[at, leaf]
                share = load(shares, (units[at, leaf], row)) * load(present, (v, row))
                count += share
                first += share * z
                second += share * z * z
            moments[0, at, leaf] = total(count)
            moments[1, at, leaf] = 2**0.5 * total(first)
            moments[2, at, leaf] = 2 * total(second)


@borrowing_kernel
def uniforms_up(units: Array, variables: Array, steps: Arrays, batch: Arrays, values: Array) -> None:
    """`units` is (variables, leaves)."""
    lows, highs, log_heights = steps
    cells, _, log_stretch, _, present = batch
    for at in range(len(units)):
        x, stretch, is_present = cells[variables[at]], log_stretch[variables[at]], present[variables[at]]
        for leaf in range(units.shape[1]):
            low, high, log_height = lows[at, leaf], highs[at, leaf], log_heights[at, leaf]
            logs = values[units[at, leaf]]
            for row in range(len(logs)):
                outside = np.float32((x[row] < low) | (x[row] >= high))
                logs[row] = (outside * np.float32(LOG_ZERO) + log_height + stretch[row]) * is_present[row]


@borrowing_kernel
def splines_up(block: Arrays, curves: Arrays, is_normal: bool, cells: Arrays, values: Array, pieces: Array) -> None:
    """Keeps the (variables, leaves, rows) pieces that hold the cells. Selecting at each knot beats looking lanes up."""
    units, variables = block
    starts, formulas, offset = curves
    standard, present = cells
    for at in range(len(units)):
        v = variables[at]
        for leaf in range(units.shape[1]):
            own_starts = starts[at, leaf]
            own = formulas[at, leaf]
            for row in range(0, values.shape[1], LANES):
                cell = load(standard, (v, row))
                piece = x = y = slope = bend = singles(0)
                reached = singles(1)
                for k in range(0, len(own), 2):  # the two pieces of a knot differ only in their bends
                    if k:
                        reached = cell >= own_starts[k - 1]
                    passed = cell >= own_starts[k]
                    x = where(reached, own[k, 0], x)
                    y = where(reached, own[k, 1], y)
                    slope = where(reached, own[k, 2], slope)
                    bend = where(passed, own[k + 1, 3], where(reached, own[k, 3], bend))
                    piece = where(passed, k + 1, where(reached, k, piece))
                t = cell - x
                shrink = 1 / (1 + bend * t)
                slope *= shrink
                y += slope * t
                slope *= shrink
                if is_normal:
                    logs = larger(quick_log(smaller(larger(slope, LEAST), GREATEST)) - 0.5 * y * y, LOWEST_NORMAL_LOG)
                else:
                    spread = 1 + y * y * (1 / 3)
                    logs = quick_log(smaller(larger(slope / (spread * spread), LEAST), GREATEST))
                store(values, (units[at, leaf], row), (logs + offset[at, leaf]) * load(present, (v, row)))
                store(pieces, (at, leaf, row), piece)


@borrowing_kernel
def cut(units: Array, variables: Array, within: Array, raw: Array, values: Array) -> None:
    """Makes leaves 0 outside their (2, variables, leaves) intervals."""
    for at in range(len(units)):
        x = raw[variables[at]]
        for leaf in range(units.shape[1]):
            low, high = within[0, at, leaf], within[1, at, leaf]
            logs = values[units[at, leaf]]
            for row in range(len(logs)):
                logs[row] = np.float32(LOG_ZERO) if (x[row] < low) | (x[row] >= high) else logs[row]


@borrowing_kernel
def splines_down(block: Arrays, formulas: Array, is_normal: bool, cells: Arrays, shares: Array, room: Arrays) -> None:
    """`room` has the kept pieces, the (variables, leaves, pieces, 5) sums to add to, and (rows + 1,) whole numbers."""
    units, variables = block
    standard, present = cells
    pieces, sums, chosen = room
    one, two, three, four = np.float32(1), np.float32(2), np.float32(3), np.float32(4)
    for at in range(len(units)):
        v = variables[at]
        for leaf in range(units.shape[1]):
            own_shares, own, own_sums = shares[units[at, leaf]], formulas[at, leaf], sums[at, leaf]
            count = 0
            for row in range(len(own_shares)):  # without a branch, which could not be predicted
                chosen[np.uint64(count)] = row
                count += own_shares[row] * present[v, row] > np.float32(NEGLIGIBLE)
            for entry in range(count):
                row = chosen[entry]
                share = own_shares[row]
                piece = np.uint32(pieces[at, leaf, row])
                slope, bend = own[piece, 2], own[piece, 3]
                t = standard[v, row] - own[piece, 0]
                shrink = one / max(one + bend * t, np.float32(LEAST_DIVISOR))
                u = t * shrink
                y = own[piece, 1] + slope * u
                by_y = -share * (y if is_normal else four * y / (three + y * y))
                by_u = by_y * slope
                own_sums[piece, 0] += (two * share * bend - by_u * shrink) * shrink
                own_sums[piece, 1] += by_y
                own_sums[piece, 2] += by_u * u + share
                own_sums[piece, 3] -= (by_u * u + two * share) * u
                own_sums[piece, 4] += share
