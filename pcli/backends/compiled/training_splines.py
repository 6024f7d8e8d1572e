"""The kernels on splines' parameters. `backends/training_splines.py` has their formulas and the order of their rows.

Here the lanes of a vector are leaves, in float64. Each kernel takes `LANES` leaves at a time through all its steps.
"""

from typing import Any

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.compiled.lanes import LANES, Lanes, doubles, exp, larger, smaller, sqrt
from pcli.backends.compiled.memory import load, load_some, store, store_some
from pcli.backends.training_splines import MAX_DRIFT, MAX_SCALE_PULL, MIDDLE_X, MIDDLE_Y, SCALE, SHAPE
from pcli.backends.training_updates import ADAM_EPSILON, ENERGY_DECAY, MOMENTUM_DECAY

WIDTHS = SHAPE.start  # the first row of the widths


@inline
def _clipped(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return smaller(high, larger(low, x))


@inline
def _exponentiate(parameters: Array, leaf: int, powers: Array) -> None:
    """The (4K + 4, LANES) powers get the scale, and each in its own row the widths, heights, slopes and odds of λ."""
    bins = len(parameters) // 4 - 1
    scale = load_some(parameters, (SCALE, leaf))
    for row in range(SCALE, len(parameters)):
        is_width = WIDTHS <= row < WIDTHS + bins
        is_slope = WIDTHS + 2 * bins <= row <= WIDTHS + 3 * bins
        store(powers, (row, 0), exp(load_some(parameters, (row, leaf)) + (int(is_width) - int(is_slope)) * scale))


@inline
def _rows(powers: Array, k: int) -> tuple[int, int, int, int]:
    """Among (4K + 4, …), those of a bin's width, height, first slope and odds."""
    bins = len(powers) // 4 - 1
    return WIDTHS + k, WIDTHS + bins + k, WIDTHS + 2 * bins + k, WIDTHS + 3 * bins + 1 + k


@borrowing_kernel
def pieces(parameters: Array, starts: Array, formulas: Array, powers: Array, own: Array) -> None:
    """Fills in (leaves, pieces − 1) and (leaves, pieces, 4). `own` is room for (pieces, 5, LANES), the start last."""
    bins = len(parameters) // 4 - 1
    for leaf in range(0, len(starts), LANES):
        _exponentiate(parameters, leaf, powers)
        x, y = load_some(parameters, (MIDDLE_X, leaf)), load_some(parameters, (MIDDLE_Y, leaf))
        for k in range((bins + 1) // 2):
            at_width, at_height, _, _ = _rows(powers, k)
            x, y = x - load(powers, (at_width, 0)), y - load(powers, (at_height, 0))
        store(own, (0, 3, 0), doubles(0))
        store(own, (len(own) - 1, 3, 0), doubles(0))
        for k in range(bins + 1):
            at_width, at_height, at_slope, at_odds = _rows(powers, k)
            first = load(powers, (at_slope, 0))
            for piece in range(2 * k, 2 * k + 2):
                store(own, (piece, 0, 0), x)
                store(own, (piece, 1, 0), y)
                store(own, (piece, 2, 0), first)
            store(own, (2 * k + 1, 4, 0), x)
            if k < bins:
                width, height = load(powers, (at_width, 0)), load(powers, (at_height, 0))
                last, odds = load(powers, (at_slope + 1, 0)), load(powers, (at_odds, 0))
                mean = sqrt(first * last)
                after = width / (1 + odds)  # (1 − λ)·width
                store(own, (2 * k + 1, 3, 0), (first + mean / odds) / height - 1 / (odds * after))
                store(own, (2 * k + 2, 3, 0), 1 / after - (last + mean * odds) / height)
                store(own, (2 * k + 2, 4, 0), x + odds * after)
                x, y = x + width, y + height
        for lane in range(min(LANES, len(starts) - leaf)):
            for piece in range(len(own)):
                for column in range(4):
                    formulas[leaf + lane, piece, column] = own[piece, column, lane]
                if piece:
                    starts[leaf + lane, piece - 1] = own[piece, 4, lane]


@inline
def _by_knot(by_pieces: Array, k: int, column: int) -> Lanes:
    """Each knot has two of the (pieces, 4, LANES) pieces."""
    return load(by_pieces, (2 * k, column, 0)) + load(by_pieces, (2 * k + 1, column, 0))


@inline
def _chain(powers: Array, by_pieces: Array, gradient: Array) -> None:
    """As `Bins.chain`, from (pieces, 4, LANES) into (4K + 4, LANES)."""
    bins = len(powers) // 4 - 1
    all_x = all_y = before_x = before_y = by_scale = from_before = doubles(0)
    for k in range(bins + 1):
        all_x += _by_knot(by_pieces, k, 0)
        all_y += _by_knot(by_pieces, k, 1)
    for k in range(bins + 1):
        at_width, at_height, at_slope, at_odds = _rows(powers, k)
        by_slope = _by_knot(by_pieces, k, 2) + from_before
        if k < bins:
            width, height = load(powers, (at_width, 0)), load(powers, (at_height, 0))
            first, last = load(powers, (at_slope, 0)), load(powers, (at_slope + 1, 0))
            odds = load(powers, (at_odds, 0))
            leaving, arriving = load(by_pieces, (2 * k + 1, 3, 0)), load(by_pieces, (2 * k + 2, 3, 0))
            mean = sqrt(first * last) / height
            by_mean = (leaving / odds - arriving * odds) * mean
            by_first, by_last = leaving * first / height, 0 - arriving * last / height
            by_slope += by_first + by_mean / 2
            from_before = by_last + by_mean / 2
            before_x += _by_knot(by_pieces, k, 0)
            before_y += _by_knot(by_pieces, k, 1)
            is_right = int(k >= (bins + 1) // 2)
            by_width = width * (is_right * all_x - before_x) + (leaving / odds - arriving) * (1 + odds) / width
            store(gradient, (at_width, 0), by_width)
            store(gradient, (at_height, 0), height * (is_right * all_y - before_y) - (by_first + by_last + by_mean))
            store(gradient, (at_odds, 0), (leaving / odds + arriving * odds) * (1 / width - mean))
            by_scale += by_width
        store(gradient, (at_slope, 0), by_slope)
        by_scale = by_scale - by_slope
    store(gradient, (MIDDLE_X, 0), all_x)
    store(gradient, (MIDDLE_Y, 0), all_y)
    store(gradient, (SCALE, 0), by_scale)


@borrowing_kernel
def step(
    held: tuple[Any, ...], adam: tuple[Any, ...], statistics: Array, weight: float, room: tuple[Array, ...]
) -> None:
    """The statistics are (leaves, pieces, 5). `room` has two of (4K + 4, LANES), and (pieces, 4, LANES)."""
    parameters, starts, lowest_scale, prior = held
    momenta, energies, rate = adam
    powers, gradients, by_pieces = room
    is_affine = len(by_pieces) == 2
    for leaf in range(0, len(statistics), LANES):
        for lane in range(min(LANES, len(statistics) - leaf)):
            for piece in range(len(by_pieces)):
                for column in range(4):
                    by_pieces[piece, column, lane] = statistics[leaf + lane, piece, column]
        _exponentiate(parameters, leaf, powers)
        _chain(powers, by_pieces, gradients)
        for row in range(len(parameters)):
            at = (row, leaf)
            old, start = load_some(parameters, at), load_some(starts, at)
            unit = load(powers, (SCALE, 0)) if row == MIDDLE_X else doubles(1)
            pull = _clipped(old - start, -MAX_SCALE_PULL, MAX_SCALE_PULL) if row == SCALE else old - start
            gradient = (weight * load(gradients, (row, 0)) - (prior if row >= SCALE else 0.0) * pull) * unit
            momentum = load_some(momenta, at) * MOMENTUM_DECAY + gradient
            energy = load_some(energies, at) * ENERGY_DECAY + gradient * gradient
            store_some(momenta, at, momentum)
            store_some(energies, at, energy)
            if is_affine and row != MIDDLE_X and row != SCALE:
                continue
            new = old + momentum / (sqrt(energy) + ADAM_EPSILON) * rate * unit
            if row == SCALE:
                new = larger(load_some(lowest_scale, (leaf,)), new)
            elif row > SCALE:
                new = _clipped(new, start - MAX_DRIFT, start + MAX_DRIFT)
            store_some(parameters, at, new)
