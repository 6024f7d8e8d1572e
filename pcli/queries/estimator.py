"""Monte Carlo integrals of expressions, for the same formulas that `Integrator` integrates exactly."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.arithmetic import difference, times
from pcli.arrays.number import Estimate, Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import Evaluator, evaluator_for
from pcli.leaves.variables import Variable, find
from pcli.operations.marginals import normalizer
from pcli.queries.algebra import Expression, Term
from pcli.queries.sampling import draws
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.parallel import in_order
from pcli.runtime.resources import require_memory

Formula: TypeAlias = Callable[[Callable[[Expression], Real]], Real]  # a value, from a way to integrate

STEP = 1e-6  # for the formula's derivatives, relative to an integral's own size
BYTES_PER_SAMPLE = 100  # about a dozen float64 arrays over the samples are alive at once
SEED_STRIDE = 1 << 64  # between the seeds of two sampled circuits, so that another run's seed does not repeat one
LOWEST_LOG = -1e300  # in place of −∞ where logarithms are subtracted
# When the standard error is called unreliable. The three trade false alarms against missed heavy tails.
DOMINANT_PART = 0.2  # of the variance, from one sample
MIN_JUDGED_SAMPLES = 100  # among fewer, one often has that part by chance
NEGLIGIBLE_VARIANCE = 1e-20  # of a sample, where the spread is only rounding


class _Sampled(NamedTuple):
    """An integral is exp(`shift`) times the sum, over the circuits that were sampled, of the mean of their `terms`."""

    shift: float
    terms: dict[Circuit, Array]  # each (samples,)

    def value(self, nudge: float = 0.0) -> Real:
        mean = math.fsum(part.mean() for part in self.terms.values())
        return times(Real(self.shift), Real.of(mean + nudge))


class Estimator:
    """Each term is averaged over samples of the circuit that has the highest power in it."""

    def __init__(self, purpose: str, count: int, seed: int, sampled: Circuit | None = None) -> None:
        """If `sampled` is given, every term is averaged over its samples instead."""
        if count < 2:
            raise BadInput("an estimate needs at least 2 samples.")
        require_memory(BYTES_PER_SAMPLE * count, "the estimate")
        self.purpose = purpose
        self.count = count
        self.seed = seed
        self.sampled = sampled
        self._seeds: dict[Circuit, int] = {}
        self._values: dict[tuple[Circuit, Circuit], Signed] = {}  # (samples,), by the sampled and the evaluated circuit
        self._integrals: list[_Sampled] = []

    def __call__(self, expression: Expression) -> Real:
        """The estimate of an integral. Its samples' terms are kept for the standard error."""
        terms = [self._term(term) for term in expression.terms]
        log_sizes = [float(Signed.exp(values.log).sum().log) for _, values in terms]
        shift = max(log_sizes) - math.log(self.count)
        integral = _Sampled(shift if shift > -math.inf else 0.0, {})
        for circuit, values in terms:
            shifted = Signed(values.log - integral.shift, values.negative).values()
            integral.terms[circuit] = integral.terms.get(circuit, 0) + shifted
        self._integrals.append(integral)
        return integral.value()

    def escapes(self, p: Circuit, q: Circuit) -> bool:
        """One sample outside q's support proves that p has mass there."""
        return bool((self._log_values(p, [q])[q] == -np.inf).any())

    def estimate(self, formula: Formula) -> Estimate:
        """The formula's value, with its standard error by the delta method."""
        value = formula(self)
        if not value.log < math.inf:
            return Estimate.of_parts(value, Real.of(math.inf))
        changes = [difference(self._nudged(formula, integral), value) for integral in self._integrals]
        return Estimate.of_parts(value, self._standard_error(changes))

    def _nudged(self, formula: Formula, nudged: _Sampled) -> Real:
        """The formula's value if one of its integrals were larger by a STEP."""
        results = (integral.value(STEP if integral is nudged else 0.0) for integral in self._integrals)
        return formula(lambda _: next(results))

    def _standard_error(self, changes: list[Real]) -> Real:
        """From how much a STEP in each integral changes the formula's value."""
        shift = max(LOWEST_LOG, *(change.log for change in changes))
        influences: dict[Circuit, Array] = {}  # each sample's effect on the value, over exp(shift)
        for change, integral in zip(changes, self._integrals):
            slope = Real(change.log - shift, change.negative) / STEP
            for circuit, terms in integral.terms.items():
                influences[circuit] = influences.get(circuit, 0) + slope * terms
        squares = np.concatenate([(influence - influence.mean()) ** 2 for influence in influences.values()])
        dominant = DOMINANT_PART * squares.sum()
        if self.count >= MIN_JUDGED_SAMPLES and squares.max() > dominant > NEGLIGIBLE_VARIANCE * self.count:
            note(
                "a few samples dominate this estimate, so its standard error is unreliable "
                "and the true value may be infinite"
            )
        variance_of_mean = squares.sum() / (self.count - 1) / self.count
        return times(Real(shift), Real.of(math.sqrt(variance_of_mean)))

    @quiet
    def _term(self, term: Term) -> tuple[Circuit, Signed]:
        """The circuit that is sampled for a term, and the term over that circuit's density, (samples,)."""
        sampled = self.sampled or max(term.circuits, key=lambda circuit: term.powers.get(circuit, 0))
        logs = self._log_values(sampled, term.circuits)
        log_ratios = self._log_of_powers(term, logs) - logs[sampled] - normalizer(sampled).log
        negative = np.full(self.count, term.coefficient.negative)
        for circuit, power in term.powers.items():
            negative ^= self._values[sampled, circuit].negative & (power % 2 == 1)
        values = Signed(log_ratios, negative)
        for inner in term.logs:
            values = values * Signed.of(self._log_of_powers(inner, logs))
        on_every_support = np.min(list(logs.values()), axis=0) > -np.inf
        return sampled, Signed(np.where(on_every_support, values.log, -np.inf), values.negative)

    def _log_of_powers(self, term: Term, logs: dict[Circuit, Array]) -> Array:
        """log |coefficient · ∏ circuit^power| from each circuit's logarithms, all (samples,)."""
        result = np.full(self.count, term.coefficient.log)
        for circuit, power in term.powers.items():
            result += power * logs[circuit]
        return result

    def _log_values(self, sampled: Circuit, circuits: list[Circuit]) -> dict[Circuit, Array]:
        """Each circuit's logarithms (samples,) at the samples of one.

        Samples are drawn again from their seed when they are needed again, so only numbers are kept.
        """
        new = [circuit for circuit in dict.fromkeys([sampled, *circuits]) if (sampled, circuit) not in self._values]
        if new:
            seed = self._seeds.setdefault(sampled, self.seed + len(self._seeds) * SEED_STRIDE)
            evaluators = [evaluator_for(circuit, self.count) for circuit in new]
            blocks = in_order(_values_at, (sampled, evaluators), draws(sampled, self.count, seed))
            for circuit, values in zip(new, zip(*blocks)):
                self._values[sampled, circuit] = Signed.join(values)
        return {circuit: self._values[sampled, circuit].log for circuit in circuits}


def _values_at(shared: tuple[Circuit, list[Evaluator]], rows: Array) -> list[Signed]:
    """Each evaluator's values (rows,) at some rows (rows, variables) of the sampled circuit."""
    sampled, evaluators = shared
    return [evaluator(_translated(rows, sampled, evaluator.circuit)) for evaluator in evaluators]


def _translated(rows: Array, source: Circuit, target: Circuit) -> Array:
    """Rows (rows, variables) of one circuit, with another's columns and its numbers for the states."""
    positions = find(source.variables, target.names)
    translated = rows[:, positions]
    for column, variable, position in zip(translated.T, target.variables, positions):
        original = source.variables[position]
        if variable.states != original.states:
            column[:] = _renumbering(original, variable)[column.astype(np.int64)]
    return translated


def _renumbering(source: Variable, target: Variable) -> Array:
    """The place of each of the source's states among the target's, or −1, as (states,)."""
    places = {state: place for place, state in enumerate(target.states)}
    return np.array([places.get(state, -1) for state in source.states])
