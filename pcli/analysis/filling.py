"""What a circuit says of a row's empty cells, given the others: imputation and prediction."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from pcli.analysis.markers import as_if_recorded, markers_of
from pcli.analysis.medians import Medians
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.choices import choose_terms
from pcli.inference.evaluation import block_rows
from pcli.inference.shares import shares
from pcli.leaves.recorded import as_recorded
from pcli.leaves.variables import Variable, Variables, find
from pcli.logic.conditioning import Given, restrict
from pcli.queries.joint_quantiles import joint_quantiles
from pcli.queries.posterior import NumberedRows, Posterior, numbered
from pcli.queries.quantiles import Quantiles
from pcli.queries.sampling import filling_leaves, maximized, require_exact_map, require_mixture
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import in_order

Method: TypeAlias = Literal["mean", "median", "map", "sample"]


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
            raise BadInput(f"the method is mean, median, map or sample, not {method!r}.")
        self.circuit = conditioned(p, given, "impute")
        if method == "map" and not approximate:
            require_exact_map(self.circuit, on_cells=True)
        leaves = filling_leaves(self.circuit, continuous)
        if method in ("mean", "median"):  # it is the whole density's, as `predict` gives it, and is rounded afterwards
            leaves = as_recorded(self.circuit.leaves, self.circuit.variables, continuous=True)
        self.method = method
        self.seed = seed
        self.continuous = continuous
        self.markers = markers_of(self.circuit.variables)
        self.posterior = Posterior(self.circuit, leaves)
        self.medians = Medians(self.posterior, continuous) if method == "median" else None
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
        return self._filled_singly(rows, shares(circuit.graph, logs))

    def _filled_singly(self, rows: Array, of_units: Array) -> Array:
        """(rows, variables) with each gap's own best value, from the (units, rows) shares."""
        variables = self.circuit.variables
        gaps = np.isnan(rows)
        filled = rows.copy()
        wanted = np.flatnonzero(gaps.any(axis=0)).tolist()
        if self.medians:
            for at in wanted:
                own = gaps[:, at]
                if variables[at].is_real:
                    filled[own, at] = self.medians.of(at, of_units[:, own], rows[own])
            wanted = [at for at in wanted if not variables[at].is_real]
        for at, found in zip(wanted, self.posterior.of_each(wanted, of_units, rows)):
            own = gaps[:, at]
            filled[own, at] = self._single_values(variables[at], found[own])
        return filled

    def _single_values(self, variable: Variable, distributions: Array) -> Array:
        """The (rows,) likeliest states or means, from the (rows, columns) that `Posterior.of_each` gives."""
        if not variable.is_real:
            return distributions.argmax(axis=1)
        means = distributions[:, 0]
        return means if self.continuous else variable.domain.recorded(means)


class Question(NamedTuple):
    """What to predict, and what to add to its distribution's usual columns."""

    target: str
    label: bool = False
    quantiles: Sequence[float] = ()

    def columns(self, target: Variable) -> Variables:
        """Those of the answer. A label and a quantile are values of the target, and are spelled as such."""
        if target.is_real:
            if self.label:
                raise BadInput(f"{target.name} is real, so it has no label. --quantiles 0.5 gives its median.")
            for level in self.quantiles:
                if not 0 < level < 1:
                    raise BadInput(f"a quantile's level lies strictly between 0 and 1, and {level:g} does not.")
            if len(set(self.quantiles)) < len(self.quantiles):
                raise BadInput("a quantile is asked for twice.")
            names = ["q" + np.format_float_positional(level) for level in self.quantiles]
            return (Variable("mean"), Variable("std"), *(Variable(name, domain=target.domain) for name in names))
        if self.quantiles:
            raise BadInput(f"{target.name} is categorical, so it has no quantiles. --label gives its likeliest state.")
        if self.label and "label" in target.states:
            raise BadInput(f"{target.name} has a state called label, whose column --label would repeat.")
        probabilities = tuple(map(Variable, target.states))
        return (*probabilities, Variable("label", target.states)) if self.label else probabilities


def predictions(
    p: Circuit, blocks: Iterable[Array], question: Question, given: Given | None
) -> tuple[Variables, Iterator[Array]]:
    """The result's columns, and its (rows, columns) blocks for blocks of (rows, variables)."""
    circuit = conditioned(p, given, "predict")
    (position,) = find(circuit.variables, [question.target])
    columns = question.columns(circuit.variables[position])
    levels = np.array(question.quantiles)
    is_joint = position in circuit.leaves.joint_variables
    quantiles = Quantiles(circuit, position, levels) if len(levels) and not is_joint else None
    own_marker = [marker for marker in markers_of(circuit.variables) if marker.column == position]

    def predict(posterior: Posterior, block: NumberedRows) -> Array:
        """(rows, columns)"""
        rows, logs = as_if_recorded(block.rows, own_marker, posterior.logs)
        posterior.require_possible(block, logs)
        of_units = shares(circuit.graph, logs)
        (found,) = posterior.of_each([position], of_units, rows)
        if len(levels) and is_joint:
            return np.c_[found, joint_quantiles(circuit, position, levels, rows, (of_units, found))]
        if quantiles is not None:
            return np.c_[found, quantiles.of(of_units)]
        return np.c_[found, found.argmax(axis=1)] if question.label else found

    leaves = as_recorded(circuit.leaves, circuit.variables, continuous=True)
    return columns, in_order(
        predict, Posterior(circuit, leaves, variance=True), numbered(blocks, block_rows(circuit.graph))
    )
