"""Each leaf's likeliest recorded value. The cell of its mode need not be that: a peak can be high, yet hold little."""

import math
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.domains import Domain
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.masses import cut

TIE = 1e-10  # between two logs: the accuracy of an integral, so that a flat leaf is not searched cell by cell


@quiet
def likeliest(leaves: RealLeaves, domain: Domain) -> tuple[Array, Array]:
    """Two (leaves,) arrays: the best value, and the log of the mean density on its cell, or of the density at it.

    No cell of an interval beats the leaf's peak there. So each round takes out the cell of an interval's peak, and
    goes on with the two sides for as long as their peaks are above the best mean.
    """
    values = np.zeros(len(leaves))
    best = np.full(len(leaves), -np.inf)
    owner = np.flatnonzero(np.isfinite(leaves.integrals().log))  # (intervals,): the leaf that each is a part of
    parts = leaves.take(owner)
    while len(owner):
        modes, peaks = parts.modes()
        hopeful = np.flatnonzero(peaks > best[owner] + TIE)
        owner = owner[hopeful]
        parts = parts.take(hopeful)
        modes = modes[hopeful]

        starts, stops = cells_around(domain, modes)
        has_cell = starts < stops
        means = cut(parts, starts, stops).integrals().log - np.log(stops - starts)
        heights = np.where(has_cell, means, peaks[hopeful])
        np.maximum.at(best, owner, heights)
        leading = heights == best[owner]
        values[owner[leading]] = modes[leading]

        split = np.flatnonzero(has_cell)
        below = cut(parts.take(split), -math.inf, starts[split])
        above = cut(parts.take(split), stops[split], math.inf)
        parts = RealLeaves.join([below, above])
        owner = np.tile(owner[split], 2)
    return domain.recorded(values), best


def cells_around(domain: Domain, x: Array) -> tuple[Array, Array]:
    """The start and the stop of the cell that holds each of (points,) x. Both are x if none does."""
    unbounded = replace(domain, low=-math.inf, high=math.inf)
    starts, stops = unbounded.cells(unbounded.recorded(x))
    inside = (starts <= x) & (x < stops)  # not so where float64 is coarser than the step
    return np.where(inside, starts, x), np.where(inside, stops, x)
