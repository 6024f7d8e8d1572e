"""Cuts each variable into cells, on which the deterministic learners count.

A categorical variable's cells are its states. A real one gets a flow for its own distribution, and its cells are
ranges of equal mass under it. A leaf is that flow cut to some cells: the flow gives the shape, the cells the dependence.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.learning.data.table import Table
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real import bases
from pcli.leaves.real.bases import Base
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import EVEN_SPLIT, Knots
from pcli.runtime.resources import require_memory

BINS_PER_CUBE_ROOT = 1.2  # a histogram's best number of bins grows as the cube root of its rows
MAX_BINS = 48  # every knot cuts the integrals over the flow once more
TAIL_ROWS = 5  # beyond each outer knot: a quantile further out is mostly noise
MIN_QUANTILE_ROWS = 4  # with fewer values the flow is only centred and scaled
MIN_BIN = 1e-9  # of the column's scale: parts the knots of a repeated value
MIN_BIN_SPACINGS = 1024  # of float64, so that a bin's width keeps three digits
MASS_WIDTHS = (16, 8, 4, 2, 1)  # of the kernels that validation chooses from, in cells
VALUE_WIDTHS = (4, 2, 1.4, 1, 0.7, 0.5, 0.25)  # likewise, in mean widths of a cell
TANH_SLOPE = 0.8  # tanh(0.8·z) nearly equals erf(z/√2), whose slope at 0 is √(2/π)
INDICATOR_BYTES = 40  # an allowance for one entry of a categorical leaf, and its copies in the builder


def t3_quantiles(masses: Array) -> Array:
    """The points of t₃ that have these (points,) masses below them."""
    ends = np.full(len(masses), np.inf)
    return bases.quantile(Base.T3, -ends, ends, masses)


def _marginal_flow(values: Array, centre: float, scale: float) -> Flows:
    """The spline that takes the quantiles of (cells,) values to those of t₃, with more knots towards the tails."""
    bins = int(np.clip(BINS_PER_CUBE_ROOT * len(values) ** (1 / 3), 1, MAX_BINS))
    tail = min(0.25, TAIL_ROWS / max(1, len(values)))
    masses = tail + (1 - 2 * tail) * (1 - np.cos(np.linspace(0, np.pi, bins + 1))) / 2
    y = t3_quantiles(masses)
    x = np.quantile(values, masses) if len(values) >= MIN_QUANTILE_ROWS else centre + scale * y
    narrowest = max(MIN_BIN * scale, MIN_BIN_SPACINGS * float(np.spacing(np.abs(x).max())))
    x = x[0] + np.r_[0, np.maximum(np.diff(x), narrowest).cumsum()]
    secants = np.diff(y) / np.diff(x)
    before = np.r_[secants[0], secants]
    after = np.r_[secants, secants[-1]]
    slopes = 2 / (1 / before + 1 / after)
    knots = Knots(x, y, slopes, np.full(len(x), EVEN_SPLIT))
    return Flows.stack(Base.T3, knots.packed()[None])


class Cells:
    """The cells of every variable of a table."""

    def __init__(self, table: Table, per_real: int) -> None:
        self.variables = table.variables
        self.sizes = [per_real if variable.is_real else len(variable.states) for variable in table.variables]
        self._flows: dict[int, Flows] = {}  # of the real variables
        self._cuts: dict[int, Array] = {}  # (cells + 1,) for each of them, from −∞ to ∞
        centre = table.standardization.centre
        scale = table.standardization.scale
        for at, column in enumerate(table.page(0).T):
            if self.variables[at].is_real:
                self._flows[at] = _marginal_flow(column[~np.isnan(column)], centre[at], scale[at])
                self._cuts[at] = np.r_[-np.inf, self._quantiles(at, np.arange(1, per_real) / per_real), np.inf]

    def _quantiles(self, variable: int, masses: Array) -> Array:
        """The values of a real variable that have these (points,) masses of its flow below them."""
        return self._flows[variable].inverse(np.zeros(len(masses), np.int64), t3_quantiles(masses))

    def codes(self, rows: Array) -> Array:
        """The (variables, rows) cells of (rows, variables) values, with -1 for a gap."""
        codes = np.array(rows.T, order="C")
        for at, cuts in self._cuts.items():
            codes[at] = cuts[1:].searchsorted(codes[at], "right")
        return np.where(np.isnan(rows.T), -1, codes).astype(np.int64)

    def kernels(self, variable: int) -> list[Array | None]:
        """(cells, cells) ways to spread a count over its neighbours, by distance in mass or in value, and None."""
        if not self.variables[variable].is_real:
            return [None]
        size = self.sizes[variable]
        source, target = np.indices((size, size))
        # Reflected at both ends, a kernel keeps a flat histogram flat.
        distances = np.array([source - target, source + target + 1, 2 * size - 1 - source - target])
        kernels = [np.exp(-0.5 * (distances / width) ** 2).sum(axis=0) for width in MASS_WIDTHS if width < size]
        middles = self._quantiles(variable, (np.arange(size) + 0.5) / size)
        offsets = self._cuts[variable] - middles[:, None]
        for width in np.ptp(middles) / size * np.array(VALUE_WIDTHS):
            kernels.append(np.diff(np.tanh(TANH_SLOPE * offsets / width), axis=1))
        return [*(kernel / kernel.sum(axis=1, keepdims=True) for kernel in kernels), None]

    def leaves(self, builder: Builder, variable: int, start: Array, stop: Array) -> Array:
        """Normalised leaves on (leaves,) ranges of cells. A categorical range is a single state."""
        family: Family
        if self.variables[variable].is_real:
            cuts = self._cuts[variable]
            copies = RealLeaves.of_flows(variable, self._flows[variable]).take(np.zeros(len(start), np.int64))
            family = copies.within(cuts[start], cuts[stop]).normalized()
        else:
            size = self.sizes[variable]
            require_memory(INDICATOR_BYTES * size * len(start), f"the indicators of {self.variables[variable].name}")
            family = CategoricalLeaves.of(variable, Signed.of(start[:, None] == np.arange(size)))
        return builder.leaves(Leaves.of(family))
