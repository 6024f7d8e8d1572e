"""Monte Carlo integrals of expressions, for the same formulas that `Integrator` integrates exactly."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcli.arrays.number import Real, total
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import Evaluator
from pcli.leaves.variables import find
from pcli.operations.marginals import normalizer
from pcli.queries.algebra import Expression, Term, times
from pcli.queries.sampling import draws
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.parallel import in_order
from pcli.runtime.resources import require_memory

STEP = 1e-6  # for the formula's derivatives, relative to an integral's own size


class Estimate(Real):
    """A Monte Carlo value."""

    standard_error: Real

    @staticmethod
    def of_parts(value: Real, standard_error: Real) -> Estimate:
        estimate = Estimate(value.log, value.negative, float(value))
        assert isinstance(estimate, Estimate)
        estimate.standard_error = standard_error
        return estimate


class _Sampled(NamedTuple):
    """An integral is exp(`shift`) times the sum, over the circuits that were sampled, of the mean of their `terms`."""

    shift: float
    terms: dict[Circuit, Array]

    def value(self, nudge: float = 0.0) -> Real:
        return times(Real(self.shift), Real.of(math.fsum(part.mean() for part in self.terms.values()) + nudge))


class Estimator:
    """Each term is averaged over samples of the circuit that has the highest power in it."""

    def __init__(self, purpose: str, count: int, seed: int) -> None:
        if count < 2:
            raise BadInput("an estimate needs at least 2 samples.")
        require_memory(100 * count, "the estimate")
        self.purpose, self.count, self.seed = purpose, count, seed
        self._seeds: dict[Circuit, int] = {}
        self._logs: dict[tuple[Circuit, Circuit], Array] = {}
        self._integrals: list[_Sampled] = []

    def _log_values(self, sampled: Circuit, circuits: list[Circuit]) -> list[Array]:
        """Samples are drawn again from their seed when they are needed again, so only numbers are kept."""
        if new := [circuit for circuit in dict.fromkeys([sampled, *circuits]) if (sampled, circuit) not in self._logs]:
            seed = self._seeds.setdefault(sampled, self.seed + (len(self._seeds) << 64))
            blocks = in_order(_logs_at, (sampled, list(map(Evaluator, new))), draws(sampled, self.count, seed))
            self._logs |= {(sampled, circuit): logs for circuit, logs in zip(new, np.concatenate(list(blocks), axis=1))}
        return [self._logs[sampled, circuit] for circuit in circuits]

    def escapes(self, p: Circuit, q: Circuit) -> bool:
        """One sample outside q's support proves that p has mass there."""
        return bool((self._log_values(p, [q])[0] == -np.inf).any())

    @quiet
    def _term(self, term: Term) -> tuple[Circuit, Signed]:
        circuits = term.circuits
        sampled = max(circuits, key=lambda circuit: term.powers.get(circuit, 0))
        logs = dict(zip(circuits, self._log_values(sampled, circuits)))

        def log_of(monomial: Term) -> Array:
            return sum(
                (power * logs[c] for c, power in monomial.powers.items()), np.full(self.count, monomial.coefficient.log)
            )

        values = Signed(
            log_of(term) - logs[sampled] - normalizer(sampled).log, np.full(self.count, term.coefficient.negative)
        )
        for inner in term.logs:
            values = values * Signed.of(log_of(inner))
        return sampled, Signed(
            np.where(np.min(list(logs.values()), axis=0) > -np.inf, values.log, -np.inf), values.negative
        )

    def __call__(self, expression: Expression) -> Real:
        terms = [self._term(term) for term in expression.terms]
        shift = max(float(Signed.exp(values.log).sum().log) for _, values in terms) - math.log(self.count)
        sampled = _Sampled(shift if shift > -math.inf else 0.0, {})
        for circuit, values in terms:
            sampled.terms[circuit] = (
                sampled.terms.get(circuit, 0) + Signed(values.log - sampled.shift, values.negative).values()
            )
        self._integrals.append(sampled)
        return sampled.value()

    def estimate(self, formula: Callable[[Callable[[Expression], Real]], Real]) -> Estimate:
        """The formula's value, with its standard error by the delta method."""
        value = formula(self)
        if not value.log < math.inf:
            return Estimate.of_parts(value, Real.of(math.inf))

        def nudged(which: int, nudge: float) -> Real:
            results = iter([part.value(nudge * (at == which)) for at, part in enumerate(self._integrals)])
            return formula(lambda _: next(results))

        slopes = [total([nudged(at, STEP), times(Real.of(-1.0), value)]) for at in range(len(self._integrals))]
        shift, influence = max(-1e300, *(slope.log for slope in slopes)), dict[Circuit, Array]()
        for slope, part in zip(slopes, self._integrals):
            for circuit, terms in part.terms.items():
                influence[circuit] = influence.get(circuit, 0) + Real(slope.log - shift, slope.negative) / STEP * terms
        squares = np.concatenate([(terms - terms.mean()) ** 2 for terms in influence.values()])
        if self.count >= 100 and squares.max() > 0.2 * squares.sum() > 1e-20 * self.count:
            note(
                "a few samples dominate this estimate, so its standard error is unreliable and the true value may be infinite"
            )
        error = times(Real(shift), Real.of(math.sqrt(squares.sum() / (self.count - 1) / self.count)))
        return Estimate.of_parts(value, error)


def _logs_at(shared: tuple[Circuit, list[Evaluator]], rows: Array) -> Array:
    sampled, evaluators = shared
    logs = []
    for evaluator in evaluators:
        circuit = evaluator.circuit
        own = rows[:, find(sampled.variables, circuit.names)]
        for column, variable, at in zip(own.T, circuit.variables, find(sampled.variables, circuit.names)):
            if variable.states != sampled.variables[at].states:
                places = {state: place for place, state in enumerate(variable.states)}
                column[:] = np.array([places.get(state, -1) for state in sampled.variables[at].states])[
                    column.astype(np.int64)
                ]
        logs.append(evaluator(own).log)
    return np.array(logs)
