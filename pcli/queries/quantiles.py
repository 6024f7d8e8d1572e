"""Conditional quantiles of a real variable: where the distribution function of its leaves' mixture reaches a level."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.masses import CellMasses, cut
from pcli.runtime.errors import NotTractable

GRID = 512  # points at which all leaves are integrated once, so that each search starts in a narrow bracket
TIE = 1e-11  # of a level. It is lowered by this, so that one which is reached just at a cell's end stays in that cell
CLOSE = 1e-3  # of that lowering: a point whose mass is this near the level is the answer
WIDENING = 16  # of the grid's reach, in each step towards a far quantile
BISECTING = 4  # every so many steps halve the bracket, which bounds their number


class Quantiles:
    """The least recorded value at or below which a variable has a level's share of its mass. Threads can share it."""

    def __init__(self, circuit: Circuit, variable: int, levels: Array) -> None:
        """The (levels,) are strictly between 0 and 1, and the circuit has no negative terms."""
        self._domain = circuit.variables[variable].domain
        self._name = circuit.variables[variable].name
        reals = circuit.leaves.batch(RealLeaves)
        own = np.flatnonzero(reals.variable == variable)
        if len(own) < np.count_nonzero((circuit.leaves.scopes() == variable).any(axis=1)):
            raise NotTractable(
                f"quantiles need leaves on {self._name} alone, and {circuit.source} has leaves over several variables. "
                "Estimate them from `sample --given`, or learn the model with --target."
            )
        own = own[np.isfinite(reals.take(own).integrals().log)]  # the others have no share in a finite mass
        self._units = circuit.leaves.units_of(RealLeaves)[own]
        leaves = reals.take(own).normalized()
        self._masses = CellMasses(leaves)
        self._slack = TIE * np.minimum(levels, 1 - levels)
        self._levels = levels - self._slack
        self._grid = self._grid_for(leaves)
        first = cut(leaves, -np.inf, self._grid[0]).integrals().values()
        between = self._masses.on(self._grid[:-1], self._grid[1:]).values()
        self._below = np.c_[first, between].cumsum(axis=1)  # (leaves, grid)

    @quiet
    def _grid_for(self, leaves: RealLeaves) -> Array:
        """Increasing (grid,) points, the outer two of which enclose every leaf's own quantiles."""
        marks = np.unique(np.r_[leaves.inner_points(), leaves.low, leaves.high])
        marks = marks[np.isfinite(marks)]
        grid = marks[np.linspace(0, len(marks) - 1, min(GRID, len(marks))).astype(np.int64)]
        least = np.log(np.minimum(self._levels, 1 - self._levels).min() / 2)
        reach = (grid[-1] - grid[0]) or max(abs(grid[0]), 1.0)
        while np.isfinite(grid[[0, -1]]).all():
            tails = (cut(leaves, -np.inf, grid[0]), cut(leaves, grid[-1], np.inf))
            if max(tail.integrals().log.max() for tail in tails) < least:
                return np.unique(grid)
            grid = np.r_[grid[0] - reach, grid, grid[-1] + reach]
            reach *= WIDENING
        raise NotTractable(f"these quantiles of {self._name} may lie beyond the range of float64.")

    def of(self, shares: Array) -> Array:
        """(rows, levels), from (units, rows) shares."""
        weights = shares[self._units] / shares[self._units].sum(axis=0)  # (leaves, rows)
        below = weights.T @ self._below  # (rows, grid)
        found = [self._search(weights, below - level, CLOSE * slack) for level, slack in zip(self._levels, self._slack)]
        return self._domain.recorded(np.stack(found, axis=1))

    @quiet
    def _search(self, weights: Array, excess: Array, tolerance: float) -> Array:
        """The (rows,) points at which the mass below has no excess, which is (rows, grid) on the grid.

        This is false position with the Illinois rule. `weights` is (leaves, rows).
        """
        rows = np.arange(len(excess))
        after = np.count_nonzero(excess[:, :-1] < 0, axis=1)
        places = np.stack([after - 1, after])
        ends = self._grid[places]  # (2, rows): the bracket
        at_ends = excess[rows, places]
        pulls = at_ends.copy()  # the same, but halved at an end that keeps standing
        last_side = np.full(len(rows), -1)
        step = 0
        while len(rows := rows[self._is_open(*ends[:, rows])]):
            step += 1
            low, high = ends[:, rows]
            x = low + (high - low) * (pulls[0, rows] / (pulls[0, rows] - pulls[1, rows]))
            x = np.where((low < x) & (x < high) & (step % BISECTING > 0), x, low / 2 + high / 2)
            found = at_ends[0, rows] + (weights[:, rows] * self._masses.on(low, x).values()).sum(axis=0)
            side = (found >= 0).astype(np.int64)
            pulls[1 - side, rows] /= np.where(side == last_side[rows], 2, 1)
            last_side[rows] = side
            ends[side, rows] = x
            at_ends[side, rows] = found
            pulls[side, rows] = found
            is_close = np.abs(found) <= tolerance
            ends[:, rows[is_close]] = x[is_close]
        return ends[1]

    def _is_open(self, low: Array, high: Array) -> Array:
        """Whether each of the (rows,) brackets still holds several answers."""
        middle = low / 2 + high / 2
        return (low < middle) & (middle < high) & (self._domain.recorded(low) < self._domain.recorded(high))
