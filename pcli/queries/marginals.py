"""The marginals of all variables at once, from one pass up and one down."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.shares import floored, log_shares, shares
from pcli.leaves.categorical import CategoricalLeaves
from pcli.queries.moments import Moments

FLOOR = 1e-150  # of a share and of a leaf's probability, so that their product is still a normal float64
TRUSTED = 1e-130  # at FLOOR for each of up to 1e9 edges, a probability above this keeps eleven digits


class Marginals(NamedTuple):
    """Of a block of rows. An empty cell is nan."""

    values: list[Array]  # for each variable, (rows, states) probabilities or (rows, 2) means and standard deviations
    tiny: Mapping[tuple[int, int, int], float] = {}  # by row, variable and state: the logs of very small probabilities


class _Tables(NamedTuple):
    """The leaves of some categorical variables, which have equally many leaves and states."""

    variables: Array  # (variables,)
    units: Array  # (variables, leaves)
    logs: Array  # (variables, leaves, states): each leaf as a distribution
    probabilities: Array  # the same, floored


class AllMarginals:
    """Each variable's distribution is the mixture of its leaves by their shares. Threads can share it."""

    def __init__(self, circuit: Circuit) -> None:
        """The circuit has no negative terms."""
        self.circuit = circuit
        self.moments = Moments(circuit, TRUSTED)
        self._tables = _tables_of(circuit)

    @quiet
    def at(self, rows: Array, logs: Array) -> Marginals:
        """Given each of (rows, variables), at which the units have these (units, rows) logs. No row is impossible."""
        of_units = shares(self.circuit.graph, logs, FLOOR)
        values = self.moments.at(rows, of_units)
        doubtful = []
        for tables in self._tables:
            found = of_units[tables.units].swapaxes(1, 2) @ tables.probabilities  # (variables, rows, states)
            found /= found.sum(axis=2, keepdims=True)
            cells = rows.T[tables.variables, :, None]
            found = np.where(np.isnan(cells), found, cells == np.arange(found.shape[2]))
            values |= zip(tables.variables.tolist(), found)
            doubtful.append((found > 0) & (found < TRUSTED))
        tiny = self._in_logs(logs, doubtful)
        for (row, variable, state), log in tiny.items():
            values[variable][row, state] = np.exp(log)
        return Marginals([values[variable] for variable in range(len(values))], tiny)

    def _in_logs(self, logs: Array, doubtful: list[Array]) -> dict[tuple[int, int, int], float]:
        """Work out again what the floor may have raised, by (variables, rows, states) flags for each of the tables."""
        places = [np.nonzero(flags) for flags in doubtful]
        rows = np.unique(np.concatenate([np.zeros(0, np.int64), *(row for _, row, _ in places)]))
        if not len(rows):
            return {}
        of_units = log_shares(self.circuit.graph, logs[:, rows])
        tiny: dict[tuple[int, int, int], float] = {}
        for tables, (variable, row, state) in zip(self._tables, places):
            terms = of_units[tables.units[variable], rows.searchsorted(row)[:, None]] + tables.logs[variable, :, state]
            keys = zip(row.tolist(), tables.variables[variable].tolist(), state.tolist())
            tiny |= zip(keys, np.logaddexp.reduce(terms, axis=1).tolist())
        return tiny


@quiet
def _tables_of(circuit: Circuit) -> list[_Tables]:
    """Stacks of one shape, so that thousands of variables take a few matrix products."""
    leaves = circuit.leaves.batch(CategoricalLeaves)
    units = circuit.leaves.units_of(CategoricalLeaves)
    log_masses = circuit.leaves.integrals[units].log_on_support()
    order = np.argsort(leaves.variable, kind="stable")
    variables, starts, counts = np.unique(leaves.variable[order], return_index=True, return_counts=True)
    sizes = leaves.sizes[order[starts]]
    examples, shape_of = ragged.distinct_rows(np.c_[counts, sizes])
    stacks = []
    for shape, example in enumerate(examples):
        alike = shape_of == shape
        own = order[starts[alike, None] + np.arange(counts[example])]  # (variables, leaves)
        logs = leaves.entries.log[leaves.offsets[own, None] + np.arange(sizes[example])]
        logs -= log_masses[own, None]
        stacks.append(_Tables(variables[alike], units[own], logs, floored(logs, FLOOR)))
    return stacks
