"""What a circuit says of a row's empty cells, given the others: imputation and prediction."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias, get_args

import numpy as np

from pcli.analysis.markers import as_if_recorded, markers_of
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.choices import choose_terms
from pcli.inference.evaluation import block_rows
from pcli.inference.shares import shares
from pcli.leaves.recorded import as_recorded
from pcli.leaves.variables import Variable, find
from pcli.logic.conditioning import Given, restrict
from pcli.queries.posterior import NumberedRows, Posterior
from pcli.queries.sampling import filling_leaves, maximized, require_exact_map, require_mixture
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import in_order

Method: TypeAlias = Literal["mean", "map", "sample"]


def conditioned(p: Circuit, given: Given | None, purpose: str) -> Circuit:
    circuit, observed = restrict(p, given)
    if observed:
        raise BadInput(f"{purpose} takes the observed values of real variables from the table, not from --given.")
    require_mixture(circuit, purpose)
    return circuit


class Imputer:
    """Fills the gaps of blocks of rows, in the order of the table."""

    def __init__(
        self, p: Circuit, method: Method, seed: int, given: Given | None, approximate: bool, continuous: bool
    ) -> None:
        if method not in get_args(Method):
            raise BadInput(f"the method is mean, map or sample, not {method!r}.")
        self.circuit = conditioned(p, given, "impute")
        if method == "map" and not approximate:
            require_exact_map(self.circuit, on_cells=True)
        leaves = filling_leaves(self.circuit, continuous)
        if method == "mean":  # it is the whole density's, as `predict` gives it, and is rounded afterwards
            leaves = as_recorded(self.circuit.leaves, self.circuit.variables, continuous=True)
        self.method = method
        self.seed = seed
        self.continuous = continuous
        self.markers = markers_of(self.circuit.variables)
        self.posterior = Posterior(self.circuit, leaves)
        self.done = 0  # rows

    def __call__(self, rows: Array) -> Array:
        """The table's next (rows, variables), without their gaps."""
        wanting = np.flatnonzero(np.isnan(rows).any(axis=1))
        step = block_rows(self.circuit.graph)
        parts = [wanting[start : start + step] for start in range(0, len(wanting), step)]
        blocks = [NumberedRows(rows[part], self.done + part) for part in parts]
        result = rows.copy()
        for part, filled in zip(parts, in_order(Imputer._fill, self, blocks)):
            result[part] = filled
        self.done += len(rows)
        return result

    def _fill(self, block: NumberedRows) -> Array:
        """The block's (rows, variables), filled."""
        circuit = self.circuit
        leaves = self.posterior.leaves
        rows, logs = as_if_recorded(block.rows, self.markers, self.posterior.logs)
        self.posterior.require_possible(block, logs)
        if self.method == "map":
            return maximized(circuit.graph, leaves, rows)
        if self.method == "sample":
            rng = np.random.default_rng([self.seed, block.numbers[0]])
            visits = choose_terms(circuit.graph, logs, np.arange(len(rows)), rng.random)
            leaves.sample_gaps(rows, visits, rng)
            return rows
        of_units = shares(circuit.graph, logs)
        gaps = np.isnan(rows)
        for variable in np.flatnonzero(gaps.any(axis=0)).tolist():
            found = self.posterior.of(variable, of_units)[gaps[:, variable]]
            rows[gaps[:, variable], variable] = self._single_values(circuit.variables[variable], found)
        return rows

    def _single_values(self, variable: Variable, distributions: Array) -> Array:
        """The (rows,) likeliest states or means, from the (rows, columns) that `Posterior.of` gives."""
        if not variable.is_real:
            return distributions.argmax(axis=1)
        means = distributions[:, 0]
        return means if self.continuous else variable.domain.recorded(means)


def predictions(
    p: Circuit, blocks: Iterable[Array], target: str, given: Given | None
) -> tuple[tuple[str, ...], Iterator[Array]]:
    """The names of the result's columns, and its (rows, columns) blocks for blocks of (rows, variables)."""
    circuit = conditioned(p, given, "predict")
    (position,) = find(circuit.variables, [target])
    variable = circuit.variables[position]
    own_marker = [marker for marker in markers_of(circuit.variables) if marker.column == position]

    def predict(posterior: Posterior, block: NumberedRows) -> Array:
        """(rows, columns)"""
        _, logs = as_if_recorded(block.rows, own_marker, posterior.logs)
        posterior.require_possible(block, logs)
        return posterior.of(position, shares(circuit.graph, logs))

    names = ("mean", "std") if variable.is_real else variable.states
    leaves = as_recorded(circuit.leaves, circuit.variables, continuous=True)
    return names, in_order(
        predict, Posterior(circuit, leaves, variance=True), _numbered(blocks, block_rows(circuit.graph))
    )


def _numbered(blocks: Iterable[Array], most: int) -> Iterator[NumberedRows]:
    """Blocks of (rows, variables), cut to at most so many rows."""
    done = 0
    for rows in blocks:
        for start in range(0, len(rows), most):
            part = rows[start : start + most]
            yield NumberedRows(part, done + np.arange(len(part)))
            done += len(part)
