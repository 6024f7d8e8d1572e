"""Cuts each variable into cells, on which the deterministic learners count.

A categorical variable's cells are its states. A real one gets a flow for its own distribution, and its cells are
ranges of equal mass under it. A leaf is that flow cut to some cells: the flow gives the shape, the cells the dependence.
"""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.learning.dataset import Dataset
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real import bases
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Base, Flows
from pcli.runtime.resources import require_memory


def _quantiles(shares: Array) -> Array:
    return bases.quantile(Base.T3, np.full(len(shares), -np.inf), np.full(len(shares), np.inf), shares)


def marginal_flow(values: Array, centre: float, scale: float) -> Flows:
    """The spline that takes the column's quantiles to those of t₃, with more knots towards the tails."""
    bins = int(np.clip(1.2 * len(values) ** (1 / 3), 1, 48))
    edge = min(0.25, 5 / max(1, len(values)))
    shares = edge + (1 - 2 * edge) * (1 - np.cos(np.linspace(0, np.pi, bins + 1))) / 2
    x = np.quantile(values, shares) if len(values) > 3 else centre + scale * _quantiles(shares)
    least = max(1e-9 * scale, 1024 * float(np.spacing(np.abs(x).max())))
    x, y = x[0] + np.r_[0, np.maximum(np.diff(x), least).cumsum()], _quantiles(shares)
    secants = np.diff(y) / np.diff(x)
    slopes = 2 / (1 / np.r_[secants[0], secants] + 1 / np.r_[secants, secants[-1]])
    return Flows.stack(Base.T3, np.stack([x, y, slopes, np.full(len(x), 0.5)], axis=1)[None])


class Cells:
    def __init__(self, data: Dataset, per_real: int) -> None:
        self.variables, self.flows, self.cuts = data.variables, dict[int, Flows](), dict[int, Array]()
        self.sizes = [len(variable.states) or per_real for variable in data.variables]
        images = _quantiles(np.arange(1, per_real) / per_real)
        for at, column in enumerate(data.page(0).T):
            if not data.variables[at].states:
                flow = self.flows[at] = marginal_flow(
                    column[~np.isnan(column)], data.units.centre[at], data.units.scale[at]
                )
                self.cuts[at] = np.r_[-np.inf, flow.inverse(np.zeros(per_real - 1, np.int64), images), np.inf]

    def codes(self, rows: Array) -> Array:
        """A (variables, rows) array of cells, with -1 for a gap."""
        codes = np.array(
            [self.cuts[at][1:].searchsorted(x, "right") if at in self.cuts else x for at, x in enumerate(rows.T)]
        )
        return np.where(np.isnan(rows.T), -1, codes).astype(np.int64)

    def kernels(self, variable: int) -> list[Array | None]:
        """Ways to spread a count over the neighbouring cells, by distance in mass or in value. None spreads nothing."""
        if variable not in self.cuts:
            return [None]
        size, cuts = self.sizes[variable], self.cuts[variable]
        a, b = np.indices((size, size))
        # Reflected at both ends, a kernel keeps a flat histogram flat.
        gaps = np.array([a - b, a + b + 1, 2 * size - 1 - a - b])
        kernels = [np.exp(-0.5 * (gaps / width) ** 2).sum(axis=0) for width in (16, 8, 4, 2, 1) if width < size]
        middles = self.flows[variable].inverse(np.zeros(size, np.int64), _quantiles((np.arange(size) + 0.5) / size))
        for width in np.ptp(middles) / size * np.array([4, 2, 1.4, 1, 0.7, 0.5, 0.25]):
            kernels.append(
                np.diff(np.tanh(0.8 * (cuts - middles[:, None]) / width), axis=1)
            )  # nearly a Gaussian's masses
        return [*(kernel / kernel.sum(axis=1, keepdims=True) for kernel in kernels), None]

    def leaves(self, builder: Builder, variable: int, start: Array, stop: Array) -> Array:
        """Normalised leaves on ranges of cells. A categorical range is a single state."""
        family: Family
        if variable in self.cuts:
            whole, cuts = (
                RealLeaves.of_flows(variable, self.flows[variable]).take(np.zeros(len(start), np.int64)),
                self.cuts[variable],
            )
            family = whole.within(cuts[start], cuts[stop]).normalized()
        else:
            size = self.sizes[variable]
            require_memory(40 * size * len(start), f"the indicators of {self.variables[variable].name}")
            family = CategoricalLeaves.of(variable, Signed.of(start[:, None] == np.arange(size)))
        return builder.leaves(Leaves.of(family))
