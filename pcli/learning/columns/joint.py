"""Which real columns share joint leaves, and their flows there."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.columns.histogram import LEAST_SPACINGS
from pcli.learning.columns.splines import column_spline
from pcli.learning.data.table import Table
from pcli.leaves.domains import Domain
from pcli.leaves.real.splines import Splines

HEAVY_SHARE = 0.05  # of the rows in one cell: the density at such a value says little of its cell's mass
MAX_SCOPE = 64  # variables in a leaf; a row's time grows with their square
ROWS_PER_VARIABLE = 10  # of a leaf's scope, the fewest from which its scatter can be told
BODY = 4  # standard deviations within which a column's flow follows its values, and not a bound
WALL_HEIGHT = 1e4  # standard units that a flow climbs at a bound: less than 1e-11 of a t with 3.5 degrees lies beyond
WALL_WIDTH = 1e-7  # of the column's range, in which it does so


def smooth_variables(table: Table) -> list[int]:
    """The real variables that vary, and have no heavy cell."""
    found = []
    for at, (variable, cells) in enumerate(zip(table.variables, table.page(0).T)):
        if variable.is_real:
            _, counts = np.unique(variable.domain.recorded(cells[~np.isnan(cells)]), return_counts=True)
            if len(counts) and counts.max() <= max(1, HEAVY_SHARE * counts.sum()) < counts.sum():
                found.append(at)
    return found


def widest_scope(table: Table) -> int:
    return min(MAX_SCOPE, max(2, table.rows // ROWS_PER_VARIABLE))


def joint_groups(variables: list[int], information: Array, most: int) -> list[list[int]]:
    """Groups of 2 to `most` of the variables. Pairs join by their (variables, variables) information, while they fit."""
    group_of = {variable: [variable] for variable in variables}
    first, second = np.array(variables, np.int64)[np.array(np.triu_indices(len(variables), 1))]
    order = np.argsort(-information[first, second], kind="stable")
    for a, b in zip(first[order].tolist(), second[order].tolist()):
        if group_of[a] is not group_of[b] and len(group_of[a]) + len(group_of[b]) <= most:
            joined = sorted(group_of[a] + group_of[b])
            group_of.update(dict.fromkeys(joined, joined))
    return [group for variable, group in group_of.items() if len(group) > 1 and variable == group[0]]


def bent_spline(cells: Array, domain: Domain) -> Splines:
    """The flow of a column's (rows,) cells. It goes on straight past them, as the leaves' base brings the tails."""
    x, z = column_spline(domain.recorded(cells), domain).knots[:, :2].T
    inside = (cells.min() < x) & (x < cells.max()) & (np.abs(z) < BODY)
    if inside.sum() < 2:
        return unbent_spline(cells, domain)
    return _walled(x[inside], z[inside], domain)


def unbent_spline(cells: Array, domain: Domain) -> Splines:
    """For (rows,) cells: it only takes them to standard units."""
    x = np.quantile(cells, [0.16, 0.84])  # a normal's mean, less and plus its standard deviation
    return _walled(x, np.array([-1.0, 1.0]), domain)


def _walled(x: Array, z: Array, domain: Domain) -> Splines:
    """The spline through (knots,) x and z, but for a steep rise just inside each bound. No leaf has mass beyond that."""
    low, high = domain.extent
    x, z = _with_lower_wall(x, z, low)
    x, z = _with_lower_wall(-x[::-1], -z[::-1], -high)
    return Splines.linear(-x[::-1], -z[::-1])


def _with_lower_wall(x: Array, z: Array, bound: float) -> tuple[Array, Array]:
    """The (knots,) x and z, with three more if the bound is finite."""
    if bound == -np.inf:
        return x, z
    width = max(WALL_WIDTH * (x[-1] - bound), LEAST_SPACINGS * abs(float(np.spacing(bound))))
    inside = min(bound + width, (bound + x[0]) / 2)
    slope = (z[1] - z[0]) / (x[1] - x[0])
    top = z[0] - slope * (x[0] - inside)
    beyond = x[-1] - bound
    return np.r_[bound - beyond, bound, inside, x], np.r_[top - WALL_HEIGHT - slope * beyond, top - WALL_HEIGHT, top, z]
