"""A circuit as a network, with a hidden axis for the unit that a term uses at each node of its vtree.

Where a few variables settle the unit, they take the axis's place. So a tree or a compiled network reads as the tables
that it was made from.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.inference import evaluation
from pcli.inference.properties import verdict
from pcli.inference.vtrees import vtree_of
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import sizes
from pcli.networks.network import Factor, Network
from pcli.networks.planning import require_work
from pcli.networks.terms import Terms, normal_form
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_edges

SLACK = 16  # variables replace a hidden axis if they have at most so many joint states for each unit; a judgement
MAX_FIXED = 24  # variables that a node's units fix and that are remembered, since each costs a sort at every node
KEPT_DRIFT = 1e-10  # a table keeps no error, so it takes only values with the ten digits of a quadrature
BLOCK_ROWS = 1 << 18  # that are listed at a time: 50 MB of rows at the 25 variables that the default limits allow

Columns = dict[int, Array]  # for some axes, the (rows,) values


class _Choice(NamedTuple):
    """Which of a node's units is used, at each value of some axes that can occur."""

    columns: Columns
    unit: Array  # (rows,)


def network_of(circuit: Circuit, what: str) -> Network:
    """Of a structured-decomposable circuit that has variables, and no joint leaves."""
    vtree = vtree_of(circuit, what)
    nodes, leaves = normal_form(circuit, vtree, what)
    if not all(len(terms.unit) for terms in nodes):
        carried = {at: Leaves.ones(circuit.variables).take(np.array([at])) for at in range(len(circuit.variables))}
        return Network(circuit.variables, (Factor((), np.array(-np.inf)),), carried=carried)
    reader = _Reader(circuit, what)
    count = len(circuit.variables)
    fixed: list[Columns] = []  # for each node, the (terms,) states of the variables that every term fixes
    for node, terms in enumerate(nodes):
        if node < count:
            nodes[node] = reader.at_variable(node, terms, leaves)
            fixed.append({} if node in reader.carried else {node: nodes[node].inputs[:, 0]})
        else:
            fixed.append({})
            for side, child in enumerate(vtree[node - count]):
                of_units = _of_units(nodes[child], fixed[child])
                fixed[-1] |= {axis: states[terms.inputs[:, side]] for axis, states in of_units.items()}

    choices = {len(nodes) - 1: _Choice({}, np.zeros(1, np.int64))}
    for node in reversed(range(len(nodes))):
        below = reader.add_factor(node, choices.pop(node), nodes[node], fixed[node])
        choices.update(zip(vtree[node - count] if below else (), below))
    deterministic = bool(verdict(circuit, "deterministic"))
    factors = tuple(reader.factors)
    return Network(circuit.variables, factors, (), {}, reader.carried, tuple(reader.signs), deterministic)


def _of_units(terms: Terms, fixed: Columns) -> Columns:
    """Of (terms,) columns, those on which each unit's terms agree, as (units,)."""
    firsts = np.flatnonzero(np.diff(terms.unit, prepend=-1))
    agreed = {axis: states[firsts] for axis, states in fixed.items() if (states[firsts][terms.unit] == states).all()}
    return agreed if len(agreed) <= MAX_FIXED else {}


class _Reader:
    def __init__(self, circuit: Circuit, what: str) -> None:
        self.variables = circuit.variables
        self.what = what
        self.sizes = dict(enumerate(sizes(circuit.variables).tolist()))
        self.carried: dict[int, Leaves] = {}
        self.signs: list[int] = []
        self.factors: list[Factor] = []
        self.cells = 0

    def at_variable(self, variable: int, terms: Terms, leaves: Leaves) -> Terms:
        """Terms whose inputs are values of the variable's axis: its states, or else the leaves that it carries."""
        used, place = np.unique(terms.inputs[:, 0], return_inverse=True)
        own = leaves.take(used)
        if self.variables[variable].is_real or own.signed:
            self.carried[variable] = own
            self.sizes[variable] = len(own)
            return terms._replace(inputs=place[:, None])
        entries = own.batch(CategoricalLeaves).matrix()
        leaf, state = entries.nonzero.nonzero()
        counts, chosen = ragged.select(ragged.offsets_of(np.bincount(leaf)), place)
        weights = terms.weights[ragged.owners(counts)] * entries[leaf[chosen], state[chosen]]
        return Terms(terms.unit.repeat(counts), state[chosen, None], weights)

    def _hidden(self, size: int) -> int:
        axis = len(self.variables) - len(self.sizes) - 1
        self.sizes[axis] = size
        return axis

    def add_factor(self, node: int, choice: _Choice, terms: Terms, fixed: Columns) -> list[_Choice]:
        """The weight of each term of the chosen unit. Returns the choices that it makes for the node's children."""
        offsets = ragged.offsets_of(np.bincount(terms.unit))
        require_edges(ragged.lengths(offsets)[choice.unit].sum(dtype=float), self.what)
        counts, rows = ragged.select(offsets, choice.unit)
        columns = {axis: values.repeat(counts) for axis, values in choice.columns.items()}
        below = []
        if node < len(self.variables):
            columns[node] = terms.inputs[rows, 0]
        else:
            known = columns | {axis: states[rows] for axis, states in fixed.items()}
            for unit in terms.inputs[rows].T:
                settling = self._settling(known, unit)
                distinct, _ = ragged.distinct_rows(np.column_stack([unit, *settling.values()]))
                below.append(_Choice({axis: values[distinct] for axis, values in settling.items()}, unit[distinct]))
                known |= settling
                columns |= settling
        weights = terms.weights[rows]
        if weights.negative.any():
            self.signs.append(self._hidden(2))
            columns[self.signs[-1]] = weights.negative.astype(np.int64)
        shape = [self.sizes[axis] for axis in columns]
        self.cells += math.prod(shape)
        require_edges(self.cells, self.what)
        table = np.full(math.prod(shape), -np.inf)
        cells = np.ravel_multi_index(tuple(columns.values()), shape) if shape else np.zeros(len(rows), np.int64)
        np.logaddexp.at(table, cells, weights.log)
        self.factors.append(Factor(tuple(columns), table.reshape(shape)))
        return below

    def _settling(self, known: Columns, unit: Array) -> Columns:
        """A few of the known axes of which the (rows,) units are a function, or else a new axis for the units."""

        def settles(columns: Columns) -> bool:
            matrix = np.column_stack([np.zeros_like(unit), *columns.values()])
            firsts, case = ragged.distinct_rows(matrix[:, 1:])
            return bool((unit[firsts][case] == unit).all())

        units = int(unit.max()) + 1
        if units == 1:
            return {}
        if settles(known):
            needed = known
            for axis in sorted(known, key=lambda axis: (axis >= 0, -self.sizes[axis])):  # the least useful go first
                fewer = {other: values for other, values in needed.items() if other != axis}
                needed = fewer if settles(fewer) else needed
            slack = SLACK if min(needed) >= 0 else 1
            if math.prod(self.sizes[axis] for axis in needed) <= slack * units:
                return needed
        return {self._hidden(units): unit}


def listed(circuit: Circuit, what: str) -> Network:
    """Any circuit on a few categorical variables, as the one table of all its values."""
    shape = sizes(circuit.variables).tolist()
    states = math.prod(map(float, shape))
    require_edges(states, what)
    require_work(states * circuit.graph.size[1], what)
    values = Signed.join([_values_at(circuit, rows, what) for rows in _all_rows(shape)])
    scope = tuple(range(len(shape)))
    negative = values.negative & values.nonzero
    if not negative.any():
        return Network(circuit.variables, (Factor(scope, values.log.reshape(shape)),))
    table = np.where(negative[:, None] == [False, True], values.log[:, None], -np.inf)
    return Network(circuit.variables, (Factor((*scope, -1), table.reshape(*shape, 2)),), signs=(-1,))


def _all_rows(shape: list[int]) -> Iterator[Array]:
    """Blocks of (rows, variables), in the order of a table's cells."""
    count = math.prod(shape)
    for start in range(0, count, BLOCK_ROWS):
        cells = np.arange(start, min(start + BLOCK_ROWS, count))
        yield np.column_stack(np.unravel_index(cells, shape)).astype(float) if shape else np.zeros((1, 0))


def _values_at(circuit: Circuit, rows: Array, what: str) -> Signed:
    if not (circuit.graph.signed or circuit.leaves.signed):
        return evaluation.outputs(circuit, rows)
    values = evaluation.bounded_outputs(circuit, rows)
    if (values.drift > KEPT_DRIFT).any():
        raise NotTractable(f"{what} would have to keep values in which terms of both signs cancel to under ten digits.")
    return values.value
