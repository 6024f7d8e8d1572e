"""The masses of many leaves on many cells of one variable.

These are the integrals of the leaves cut to each cell. A density needs only the cell's image under its spline, which
leaves that share the spline share too. The integrals would take a quadrature for every narrow cell and leaf.
"""

import math

import numpy as np

from pcli.arrays.contraction import chunks
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real import bases
from pcli.leaves.real.bases import Base
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.splines import Splines

# Gauss-Legendre's rule of three nodes, on an interval of width 1 about 0.
OUTER_NODE = math.sqrt(0.15)
OUTER_WEIGHT = 5 / 18
MIDDLE_WEIGHT = 8 / 18
NARROW = 0.1  # a width, over the distance on which the density changes. The rule is then off by less than 1e-10
WHOLE_TAIL = 6  # erfc(−6) is 2 to the last digit, and erfcx overflows further down
ARRAYS_PER_CELL = 16  # about so many are alive at once, and a batch is that much smaller to fit the cache


class CellMasses:
    """For leaves on one variable. Threads can share it."""

    def __init__(self, leaves: RealLeaves) -> None:
        self._leaves = leaves
        densities = leaves.densities()
        _, negative = leaves.signs()
        one_flow = np.isin(leaves.names(), ("flow", "gaussian")) & ~negative
        self._batches = []
        for base in (Base.NORMAL, Base.T3):
            chosen = np.flatnonzero(one_flow & (densities.base == base))
            if len(chosen):
                self._batches.append((chosen, _Densities(leaves.take(chosen), base)))

    @quiet
    def on(self, starts: Array, stops: Array) -> Signed:
        """The (leaves, cells) integrals over (cells,) intervals, none of which is empty."""
        leaves = self._leaves
        masses = Signed.exp(np.full((len(leaves), len(starts)), np.nan))
        for chosen, batch in self._batches:
            masses.log[chosen] = batch.logs(starts, stops)

        ending = np.flatnonzero(np.isfinite(leaves.low) | np.isfinite(leaves.high))
        low = leaves.low[ending, None]
        high = leaves.high[ending, None]
        outside = (stops <= low) | (starts >= high)
        partly_outside = (starts < low) | (stops > high)
        masses.log[ending] = np.select([outside, partly_outside], [-np.inf, np.nan], masses.log[ending])

        leaf, cell = np.nonzero(np.isnan(masses.log))
        masses[leaf, cell] = cut(leaves.take(leaf), starts[cell], stops[cell]).integrals()
        return masses


def cut(leaves: RealLeaves, starts: Array | float, stops: Array | float) -> RealLeaves:
    """The leaves times the indicators of one interval, or of (leaves,) intervals."""
    return leaves.within(np.maximum(leaves.low, starts), np.minimum(leaves.high, stops))


class _Densities:
    """Flows into one base."""

    def __init__(self, leaves: RealLeaves, base: Base) -> None:
        densities = leaves.densities()
        self._base = base
        self._log_scale = densities.log_scale[:, None]
        self._flows = densities.flows.take(densities.flow)  # one for each leaf, and only their splines

    def logs(self, starts: Array, stops: Array) -> Array:
        """The (leaves, cells) log masses on (cells,) intervals, whatever the leaves' own. nan where digits are lost."""
        flows = self._flows
        low, width = _images(flows.splines, starts, stops)
        logs = np.empty((len(flows), len(starts)))
        for some in chunks(flows.spline, ARRAYS_PER_CELL * len(starts)):
            spline = flows.spline[some]
            a, b = flows.maps[some].T[:, :, None]
            logs[some] = self._log_scale[some] + _log_masses(self._base, a * low[spline] + b, a * width[spline])
        return logs


def _images(splines: Splines, starts: Array, stops: Array) -> tuple[Array, Array]:
    """Where the images of (cells,) intervals start, and their widths. Both are (splines, cells)."""
    each = np.arange(len(splines))[:, None]
    first = splines.locate(each, starts)
    last = splines.locate(each, stops)
    low, _ = splines.along(first, starts)

    # The difference of the ends' images would cancel. So the parts of a cell on its first and last piece go by slopes.
    across = last > first
    second = first + across
    first_stop = np.where(across, splines.pieces.start[second], stops)
    last_start = np.where(across, splines.pieces.start[last], stops)
    between = splines.along(last, last_start)[0] - splines.along(second, first_stop)[0]
    return low, _rise(splines, first, starts, first_stop) + between + _rise(splines, last, last_start, stops)


def _rise(splines: Splines, piece: Array, start: Array, stop: Array) -> Array:
    """A Möbius map's secant is the geometric mean of its slopes at the ends. The arguments broadcast to one shape."""
    _, first_slope = splines.along(piece, start)
    _, last_slope = splines.along(piece, stop)
    return (stop - start) * np.sqrt(first_slope) * np.sqrt(last_slope)


def _log_masses(base: Base, low: Array, width: Array) -> Array:
    """The log of a base's mass on [low, low + width), or nan. All arrays have one shape."""
    middle = low + width / 2
    logs = _by_nodes(base, middle, width)
    steepness = 1 + np.abs(bases.log_density_slope(base, middle))
    wide = np.flatnonzero(~(width * steepness < NARROW))
    low = low.take(wide)
    high = low + width.take(wide)
    logs.put(wide, _normal_by_tails(low, high) if base == Base.NORMAL else bases.log_mass(base, low, high))
    return logs


def _by_nodes(base: Base, middle: Array, width: Array) -> Array:
    """The log masses of narrow intervals. All arrays have one shape."""
    log_height = bases.log_density(base, middle)
    reach = OUTER_NODE * width
    if base == Base.NORMAL:  # the same sum, in fewer steps
        outer = 2 * np.exp(-0.5 * reach * reach) * np.cosh(middle * reach)
    else:
        outer = sum(np.exp(bases.log_density(base, y) - log_height) for y in (middle - reach, middle + reach))
    return log_height + np.log(width * (MIDDLE_WEIGHT + OUTER_WEIGHT * outer))


def _normal_by_tails(low: Array, high: Array) -> Array:
    """The normal's (cells,) log masses on wide intervals, several times as fast as `bases.log_mass`.

    The mass beyond y is exp(−t²)·erfcx(t) / 2 for t = y / √2, and the scaled function never underflows.
    """
    from scipy.special import erfcx

    # The density is even, so each interval is turned to have its middle in the upper half.
    near = np.maximum(np.maximum(low, -high) / math.sqrt(2), -WHOLE_TAIL)
    far = np.maximum(high, -low) / math.sqrt(2)
    difference = erfcx(near) - erfcx(far) * np.exp((near - far) * (near + far))
    return np.log(difference / 2) - near * near
