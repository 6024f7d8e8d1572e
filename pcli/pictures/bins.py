"""How a real variable's line is divided for a picture: into bins of whole cells, and apart from them its points."""

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.domains import Domain

NODES = 3  # on a piece: exact up to degree five, which is finer than a picture shows


class Bins(NamedTuple):
    """Sets of values, each made of some pieces [start, stop). The pieces are sorted and do not overlap."""

    starts: Array  # (pieces,)
    stops: Array  # (pieces,)
    members: Array  # (pieces, bins) flags

    @staticmethod
    def of_cells(domain: Domain, values: Array) -> "Bins":
        """One for each of the increasing (bins,) values."""
        return Bins(*domain.cells(values), np.eye(len(values), dtype=bool))

    @staticmethod
    def between(domain: Domain, edges: Array) -> "Bins":
        """Those between (bins + 1,) edges, without the cells of the points."""
        points = Bins.of_cells(domain, np.array(domain.points))
        cuts = np.unique(np.concatenate([edges, points.starts, points.stops]))
        kept = ~points.hold(cuts[:-1]).any(axis=1)
        starts = cuts[:-1][kept]
        members = (edges[:-1] <= starts[:, None]) & (starts[:, None] < edges[1:])
        return Bins(starts, cuts[1:][kept], members)

    @property
    def widths(self) -> Array:
        """(bins,)"""
        return (self.stops - self.starts) @ self.members

    def nodes(self) -> tuple[Array, Array]:
        """Gauss-Legendre's (nodes,) on each piece, and their (nodes, bins) weights."""
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        halves = (self.stops - self.starts)[:, None] / 2
        points = self.starts[:, None] + halves * (1 + nodes)
        return points.ravel(), (halves * weights).reshape(-1, 1) * self.members.repeat(NODES, axis=0)

    def hold(self, values: Array) -> Array:
        """(values, bins) flags, for (values,)."""
        inside = (self.starts <= values[:, None]) & (values[:, None] < self.stops)
        return inside @ self.members


def even_edges(domain: Domain, limits: tuple[float, float], most: int) -> Array:
    """The (bins + 1,) edges of at most so many equal bins that cover the limits. Each holds whole steps.

    Bins that held different numbers of steps would make a smooth column look like a comb.
    """
    if domain.step is None:
        return np.linspace(*limits, most + 1)
    first, last = domain.multiples(np.array(limits))
    steps_each = math.ceil((last + 1 - first) / most)
    starts = np.arange(first, last + 1, steps_each)
    return domain.edges(np.append(starts, last + 1))  # the last bin may be narrower, so as to end at a bound


def is_point(domain: Domain, values: Array) -> Array:
    """(values,) flags for those that are recorded as a point."""
    return np.isin(domain.recorded(values), domain.points)
