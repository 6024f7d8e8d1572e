"""Linear rational splines as unconstrained parameters, and the chain rule back to those.

The parameters of splines with K bins are a (4K + 4, leaves) array. Its rows are, in order: the middle knot's x and y,
the log of a scale for x, K log widths, K log heights, K + 1 log slopes, and K logits of λ.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.halves import EVEN_SPLIT, split_bins
from pcli.arrays.ragged import Array
from pcli.backends.training_updates import Adam

MIDDLE_X = 0  # a row of the parameters
MIDDLE_Y = 1  # likewise
SCALE = 2  # likewise
SHAPE = slice(3, None)  # all their other rows
MAX_DRIFT = 5.0  # how far a shape parameter may move, which keeps a piece's arithmetic within float32
MAX_SCALE_PULL = 0.5  # the prior on the log scale pulls no harder beyond this, so that many rows can overrule it

# Piece 2k ends at knot k, and piece 2k + 1 starts there. The first and the last are the linear tails.
LEAVING = slice(1, -1, 2)  # the first piece of each bin
ARRIVING = slice(2, None, 2)  # the second piece of each bin


def parameters_of(knots: Array) -> Array:
    """The (4K + 4, leaves) parameters of (leaves, K + 1, 4) knots."""
    x, y, slope, lam = knots.T
    lam = lam[:-1]
    middle = len(x) // 2
    scale = -np.log(slope[middle])
    widths = np.log(np.diff(x, axis=0)) - scale
    heights = np.log(np.diff(y, axis=0))
    slopes = np.log(slope) + scale
    logits = np.log(lam / (1 - lam))
    return np.concatenate([[x[middle], y[middle], scale], widths, heights, slopes, logits])


class Bins(NamedTuple):
    """Splines with K bins each."""

    x: Array  # (K + 1, leaves)
    y: Array  # (K + 1, leaves)
    slope: Array  # (K + 1, leaves)
    width: Array  # (K, leaves)
    height: Array  # (K, leaves)
    lam: Array  # (K, leaves)

    @staticmethod
    def of(parameters: Array) -> Bins:
        """From (4K + 4, leaves) parameters."""
        scale = parameters[SCALE]
        shape = parameters[SHAPE]
        bins = len(shape) // 4
        width = np.exp(shape[:bins] + scale)
        height = np.exp(shape[bins : 2 * bins])
        slope = np.exp(shape[2 * bins : 3 * bins + 1] - scale)
        lam = 1 / (1 + np.exp(-shape[3 * bins + 1 :]))
        x = _positions(width, parameters[MIDDLE_X])
        y = _positions(height, parameters[MIDDLE_Y])
        return Bins(x, y, slope, width, height, lam)

    def knots(self) -> Array:
        """Of shape (leaves, K + 1, 4)."""
        lam = np.concatenate([self.lam, np.full_like(self.x[:1], EVEN_SPLIT)])
        return np.stack([self.x, self.y, self.slope, lam]).T

    def pieces(self) -> tuple[Array, Array]:
        """The (pieces − 1, leaves) starts of all pieces but the first, and each one's (4, pieces, leaves) formula.

        A formula is the x, y and slope of the piece's knot, and its bend.
        """
        halves = split_bins(self.width, self.height, self.slope[:-1], self.slope[1:], self.lam)
        formulas = np.stack([self.x, self.y, self.slope, np.zeros_like(self.x)]).repeat(2, axis=1)
        x, _, _, bend = formulas
        bend[LEAVING] = halves.leaving
        bend[ARRIVING] = halves.arriving
        starts = x[1:].copy()
        starts[1::2] = self.x[:-1] + halves.middle
        return starts, formulas

    def chain(self, by_pieces: Array) -> Array:
        """The gradient by the parameters, from the (4, pieces, leaves) one by each piece's x, y, log slope and bend.

        With m the geometric mean of a bin's two slopes, and the odds λ / (1 − λ), its two bends are

            leaving  = (first slope + m / odds) / height − 1 / (λ·width)
            arriving = 1 / ((1 − λ)·width) − (last slope + m·odds) / height
        """
        _, _, slope, width, height, lam = self
        by_x, by_y, by_slope = by_pieces[:3, ::2] + by_pieces[:3, 1::2]  # each knot has two pieces
        by_bend = by_pieces[3]
        leaving = by_bend[LEAVING]
        arriving = by_bend[ARRIVING]
        odds = lam / (1 - lam)
        mean = np.sqrt(slope[:-1] * slope[1:])
        # From here on, every gradient is by the logarithm of what it names.
        by_mean = (leaving / odds - arriving * odds) * mean / height
        by_first = leaving * slope[:-1] / height
        by_last = -arriving * slope[1:] / height
        by_slope[:-1] += by_first + by_mean / 2
        by_slope[1:] += by_last + by_mean / 2
        by_width = width * _by_steps(by_x) + (leaving / lam - arriving / (1 - lam)) / width
        by_height = height * _by_steps(by_y) - (by_first + by_last + by_mean)
        by_odds = (leaving / odds + arriving * odds) * (1 / width - mean / height)
        by_scale = by_width.sum(axis=0) - by_slope.sum(axis=0)
        by_place = np.stack([by_x.sum(axis=0), by_y.sum(axis=0), by_scale])
        return np.concatenate([by_place, by_width, by_height, by_slope, by_odds])


class Tethered(NamedTuple):
    """Splines' parameters, and what holds them. The arrays are in float64."""

    parameters: Array  # (4K + 4, leaves)
    start: Array  # (4K + 4, leaves)
    lowest_scale: Array  # (leaves,)
    prior: float  # the precision with which the shape and the scale are held to their start


class SplineLoops:
    dtype: Any

    def spline_pieces(self, parameters: Array) -> tuple[Array, Array]:
        """The (leaves, pieces − 1) starts and the (leaves, pieces, 4) formulas of `Curves`."""
        starts, formulas = Bins.of(parameters).pieces()
        return starts.swapaxes(0, 1).astype(self.dtype, order="C"), formulas.swapaxes(0, 2).astype(
            self.dtype, order="C"
        )

    def spline_step(self, tethered: Tethered, adam: Adam, statistics: Array, weight: float) -> None:
        """Move the parameters in place, on `weight` times the (leaves, pieces, 5) statistics of `splines_down`."""
        parameters, start, lowest_scale, prior = tethered
        gradient = weight * gradient_of(parameters, statistics)
        gradient[SHAPE] -= prior * (parameters[SHAPE] - start[SHAPE])
        gradient[SCALE] -= prior * np.clip(parameters[SCALE] - start[SCALE], -MAX_SCALE_PULL, MAX_SCALE_PULL)
        scale = np.exp(parameters[SCALE])
        gradient[MIDDLE_X] *= scale  # a leaf moves in multiples of its own width
        change = adam.change(gradient)
        change[MIDDLE_X] *= scale
        if len(parameters[SHAPE]) == 1:  # without bins the map is affine, and has only a location and a scale
            change[MIDDLE_Y] = 0
            change[SHAPE] = 0
        parameters += change
        parameters[SHAPE] = np.clip(parameters[SHAPE], start[SHAPE] - MAX_DRIFT, start[SHAPE] + MAX_DRIFT)
        parameters[SCALE] = np.maximum(parameters[SCALE], lowest_scale)


def gradient_of(parameters: Array, statistics: Array) -> Array:
    """In the shape of the (4K + 4, leaves) parameters, from (leaves, pieces, 5) statistics."""
    return Bins.of(parameters).chain(statistics[..., :4].swapaxes(0, 2).astype(float, order="C"))


def _positions(steps: Array, middle: Array) -> Array:
    """The (K + 1, leaves) knots that are (K, leaves) steps apart, given where the (leaves,) middle ones lie."""
    from_first = np.concatenate([np.zeros_like(middle)[None], steps.cumsum(axis=0)])
    return from_first + (middle - from_first[len(from_first) // 2])


def _by_steps(by_knots: Array) -> Array:
    """The (K, leaves) gradient by the steps of `_positions`, from the (K + 1, leaves) one by its knots.

    A bin to the right of the middle knot moves the knots after it, and one to the left those before it.
    """
    before = by_knots.cumsum(axis=0)
    result = -before[:-1]
    result[len(by_knots) // 2 :] += before[-1]
    return result
