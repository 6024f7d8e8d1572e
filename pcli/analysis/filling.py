"""What a circuit says of a row's empty cells, given the others: imputation and prediction."""

from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference import descent
from pcli.inference.evaluation import block_rows
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Visits
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find
from pcli.logic.conditioning import MAX_LOG, Given, restrict, too_unlikely
from pcli.queries.sampling import Maximizer, finite_logs, require_mixture
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.parallel import in_order

Method: TypeAlias = Literal["mean", "map", "sample"]


def conditioned(p: Circuit, given: Given | None, purpose: str) -> Circuit:
    circuit, observed = restrict(p, given)
    if observed:
        raise BadInput(f"{purpose} takes the observed values of real variables from the table, not from --given.")
    require_mixture(circuit, purpose)
    return circuit


class Posterior:
    """The distribution of each variable given a row, as a mixture of its leaves."""

    def __init__(self, circuit: Circuit, variance: bool = False) -> None:
        self.circuit, self.variance = circuit, variance
        self._summaries: dict[int, tuple[Array, Array]] = {}

    def logs(self, rows: Array, numbers: Array) -> Array:
        """Every unit's value. `numbers` counts the rows from 0, for messages."""
        leaves = self.circuit.leaves.at(rows)
        logs = self.circuit.graph.evaluate(Signed(finite_logs(leaves), leaves.negative)).log
        for number in numbers[logs[-1] == -np.inf][:1]:
            raise NotTractable(
                f"row {number + 1} has probability 0 under {self.circuit.source}, so nothing follows from it."
            )
        for at in np.flatnonzero(logs[-1] < -MAX_LOG)[:1]:
            raise too_unlikely(f"row {numbers[at] + 1}", self.circuit, logs[-1, at])
        return logs

    def _summary(self, variable: int) -> tuple[Array, Array]:
        """A variable's leaves, each with its states' probabilities, or its mean and variance."""
        if variable not in self._summaries:
            units = np.flatnonzero(self.circuit.leaves.variable == variable)
            leaves = self.circuit.leaves.take(units)
            if self.circuit.variables[variable].states:
                logs = leaves.batch(CategoricalLeaves).matrix().log
                summary = np.nan_to_num(np.exp(logs - leaves.integrals.log[:, None]))
            else:
                summary = np.stack(leaves.batch(RealLeaves).moments(self.variance), axis=1)
            self._summaries[variable] = units, summary
        return self._summaries[variable]

    @quiet
    def of(self, variable: int, flows: Array) -> Array:
        """A (rows, states) array of probabilities, or a (rows, 2) array of means and standard deviations."""
        (units, summary), (name, states) = self._summary(variable), self.circuit.variables[variable]
        shares = flows[units].T / flows[units].sum(axis=0)[:, None]
        if states:
            return shares @ summary
        if (shares[:, ~np.isfinite(summary[:, 0])] > 0).any():
            raise NotTractable(f"{name} has no mean under {self.circuit.source}: its tails are too heavy.")
        means = np.where(np.isfinite(summary[:, 0]), summary[:, 0], 0.0)
        mean = shares @ means
        squares = np.where(shares > 0, shares * (summary[:, 1] + (means - mean[:, None]) ** 2), 0.0)
        return np.c_[mean, np.sqrt(squares.sum(axis=1))]


class Imputer:
    """Fills the gaps of blocks of rows, in the order of the table."""

    def __init__(self, p: Circuit, method: Method, seed: int, given: Given | None, approximate: bool) -> None:
        if method not in ("mean", "map", "sample"):
            raise BadInput(f"the method is mean, map or sample, not {method!r}.")
        self.circuit = conditioned(p, given, "impute")
        self.method, self.seed, self.posterior, self.done = method, seed, Posterior(self.circuit), 0
        self.maximizer = Maximizer(self.circuit, approximate) if method == "map" else None

    def __call__(self, rows: Array) -> Array:
        rows, wanting = rows.copy(), np.flatnonzero(np.isnan(rows).any(axis=1))
        step = block_rows((self.maximizer or self).circuit.graph)
        parts = [wanting[start : start + step] for start in range(0, len(wanting), step)]
        for part, filled in zip(
            parts, in_order(Imputer._fill, self, [(rows[part], self.done + part) for part in parts])
        ):
            rows[part] = filled
        self.done += len(rows)
        return rows

    def _fill(self, work: tuple[Array, Array]) -> Array:
        (rows, numbers), graph, leaves = work, self.circuit.graph, self.circuit.leaves
        logs, gaps = self.posterior.logs(rows, numbers), np.isnan(rows)
        if self.maximizer:
            return self.maximizer.fill(rows)
        if self.method == "sample":
            rng = np.random.default_rng([self.seed, numbers[0]])
            walkers, reached = descent.descend(graph, logs, np.arange(len(rows)), rng.random)
            leaves.sample_gaps(rows, Visits(walkers, reached), rng)
            return rows
        flows = descent.flows(graph, logs)[: len(leaves)]
        for variable in np.flatnonzero(gaps.any(axis=0)).tolist():
            found = self.posterior.of(variable, flows)[gaps[:, variable]]
            rows[gaps[:, variable], variable] = (
                found.argmax(axis=1) if self.circuit.variables[variable].states else found[:, 0]
            )
        return rows


def predictions(
    p: Circuit, blocks: Iterable[Array], target: str, given: Given | None
) -> tuple[tuple[str, ...], Iterator[Array]]:
    circuit = conditioned(p, given, "predict")
    (variable,), step = find(circuit.variables, [target]), block_rows(circuit.graph)

    def parts() -> Iterator[tuple[Array, Array]]:
        done = 0
        for rows in blocks:
            numbers, done = done + np.arange(len(rows)), done + len(rows)
            yield from (
                (rows[start : start + step], numbers[start : start + step]) for start in range(0, len(rows), step)
            )

    def work(posterior: Posterior, part: tuple[Array, Array]) -> Array:
        return posterior.of(variable, descent.flows(circuit.graph, posterior.logs(*part)))

    return circuit.variables[variable].states or ("mean", "std"), in_order(
        work, Posterior(circuit, variance=True), parts()
    )
