"""A histogram of one column, with bins as fine as its rows can show to be needed."""

import heapq
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import Domain

BINS_PER_CUBE_ROOT = 1.2  # a histogram's best number of bins grows as the cube root of its rows
LEAST_GAIN = 5.0  # nats that a further edge must gain; in an even bin the best one seldom gains more by chance
MAX_SPLITS = 160  # every edge cuts each integral over the column's leaves once more
LEAST_SPACINGS = 1024  # of float64 between two edges, so that a bin's width keeps three digits


class Histogram(NamedTuple):
    edges: Array  # (bins + 1,), increasing. The outer ones enclose the values
    counts: Array  # (bins,)


def histogram(values: Array, domain: Domain, apart: Array) -> Histogram:
    """Of (rows,) recorded values. No edge cuts a cell, and each of the (chosen,) values `apart` has its cell for a bin."""
    distinct, counts = np.unique(values, return_counts=True)
    kept_edges = np.concatenate(domain.cells(apart))
    edges = np.union1d(_possible_edges(np.union1d(distinct, apart), domain), kept_edges)
    below = np.r_[0, counts.cumsum()][distinct.searchsorted(edges)]  # (edges,): the values left of each
    first = np.r_[0, len(edges) - 1, edges.searchsorted(kept_edges), _at_quantiles(below)]
    chosen = _refined(np.unique(first), edges, below)
    return Histogram(edges[chosen], np.diff(below[chosen]))


def _possible_edges(distinct: Array, domain: Domain) -> Array:
    """Increasing edges around (values,) distinct ones: those of their cells, and else halfway to their neighbours."""
    starts, stops = domain.cells(distinct)
    has_cell = starts < stops
    least = LEAST_SPACINGS * np.spacing(np.abs(distinct).max())
    gaps = starts[1:] - stops[:-1]
    between = ~has_cell[:-1] & ~has_cell[1:] & (gaps > least)
    halfway = (stops[:-1] + gaps / 2)[between]
    # An outermost value without a cell gets as much room outwards as it has inwards.
    inwards = gaps[[0, -1]] / 2 if len(gaps) else np.full(2, max(np.abs(distinct[0]), 1.0) / 2)
    room = np.where(has_cell[[0, -1]], 0.0, np.maximum(inwards, least))
    low, high = domain.extent
    ends = [max(starts[0] - room[0], low), min(stops[-1] + room[1], high)]
    return np.unique(np.r_[ends, halfway, starts[has_cell], stops[has_cell]])


def _at_quantiles(below: Array) -> Array:
    """Positions among edges with (edges,) counts `below` them. Bins hold fewer rows towards the tails."""
    rows = below[-1]
    bins = max(1, int(BINS_PER_CUBE_ROOT * rows ** (1 / 3)))
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    return below.searchsorted(rows * shares)


def _refined(chosen: Array, edges: Array, below: Array) -> Array:
    """The (chosen,) positions among (edges,), and then the best further ones, while the likelihood gains enough."""
    positions = chosen.tolist()
    waiting = [_best_split(start, stop, edges, below) for start, stop in pairwise(positions)]
    heapq.heapify(waiting)
    for _ in range(MAX_SPLITS):
        loss, start, split, stop = heapq.heappop(waiting)
        if -loss < LEAST_GAIN:
            break
        positions.append(split)
        heapq.heappush(waiting, _best_split(start, split, edges, below))
        heapq.heappush(waiting, _best_split(split, stop, edges, below))
    return np.sort(positions)


def _best_split(start: int, stop: int, edges: Array, below: Array) -> tuple[float, int, int, int]:
    """For the bin between two of the (edges,): minus the gain of its best split, and its start, that split and its stop."""

    def log_likelihood(left: Array | int, right: Array | int) -> Array:
        count = below[right] - below[left]
        return count * (np.log(np.maximum(count, 1)) - np.log(edges[right] - edges[left]))

    splits = np.arange(start + 1, stop)
    if not len(splits):
        return 0.0, start, start, stop
    gains = log_likelihood(start, splits) + log_likelihood(splits, stop) - log_likelihood(start, stop)
    return -float(gains.max()), start, int(splits[gains.argmax()]), stop
