"""Expectations: moments, the probabilities of formulas, and expected predictions (the atlas's Section 4)."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from pcli.arrays.arithmetic import ln, ln_one_plus, negated
from pcli.arrays.digits import is_rough, settled
from pcli.arrays.number import Estimate, Real
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import EXPECTATION, INTEGRAL, require
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variable, find, listing
from pcli.logic import events, formulas
from pcli.logic.conditioning import Given, event_of, require_function_of, restrict
from pcli.logic.observations import observe, observe_cells
from pcli.operations.marginals import mass, narrowed, normalizer
from pcli.operations.products import restricted_power
from pcli.queries.algebra import Expression, Term
from pcli.queries.estimator import Estimator
from pcli.queries.integrator import Integrator
from pcli.queries.measure import DEFAULTS, Options, distribution
from pcli.runtime.errors import BadInput, OverLimit
from pcli.runtime.notes import note

NEARLY_SURE = 1e-3  # a log-probability this close to 0 has more digits by way of the opposite event
UNANIMOUS = 0.5  # times 1/N: one sample that differs from the rest gives twice this standard error


def integrate(circuit: Circuit, log: bool = False, given: Given | None = None) -> Real:
    """The integral as it is, or its logarithm, over where the condition holds."""
    if given is None:
        value = mass(circuit)
    else:
        require(circuit, INTEGRAL, "integrating")
        event, observed = event_of(given, circuit)
        value = Integrator("integrate")(Expression.of(observe_cells(circuit, observed)) * Expression.of(event))
    what = f"the integral of {circuit.source}"
    return settled(ln(value, what), f"the logarithm of {what}") if log else settled(value, what)


class _Expectation:
    """Expectations under p given a condition, exact or from samples."""

    def __init__(self, p: Circuit, options: Options, purpose: str, beside: Sequence[Circuit] = ()) -> None:
        self.options = options
        self.purpose = purpose
        conditional, self.observed = restrict(p, options.given, to_the_float=False, beside=beside)
        self.conditional = conditional
        if conditional is p:
            self.density = distribution(p, purpose)
        else:  # a conditional's mass is never 1, so it deserves no note
            self.density = Expression.of(conditional) * normalizer(conditional)

    def of(self, f: Circuit, power: int = 1, then: Callable[[Real], Real] = Real.of) -> Real:
        """then(E[f^power]), before the rule on digits."""
        f = observe(f, self.observed)
        integrand = self._density_for(f) * Expression((Term(powers={f: power}),))
        if self.options.estimate is None:
            return then(Integrator(self.purpose)(integrand))
        estimator = Estimator(self.purpose, self.options.estimate, self.options.seed, self.conditional)
        return estimator.estimate(lambda integral: then(integral(integrand)))

    def _density_for(self, f: Circuit) -> Expression:
        """A joint flow takes no polynomial, but its marginal on one variable is a real leaf, which does."""
        if self.options.estimate is not None or self.conditional.is_network or not self.conditional.leaves.has_joint:
            return self.density
        (term,) = self.density.terms
        return Expression.of(narrowed(self.conditional, f.names)) * term.coefficient


def expect(p: Circuit, f: Circuit, order: int = 1, options: Options = DEFAULTS) -> Real:
    """E[f^order] under p."""
    built = order if options.estimate is None else 1  # samples need no circuit for the power
    f = function_of(p, f, built)
    return settled(_Expectation(p, options, "expect", [f]).of(f, order // built), "the expectation")


def function_of(p: Circuit, f: Circuit, order: int) -> Circuit:
    """f^order, once it is clear that f is a function of p's variables."""
    require_function_of(p, f)
    for (name, states), at in zip(f.variables, find(p.variables, f.names)):
        lacking = [state for state in p.variables[at].states if state not in states]
        if lacking:
            complaint = f"{f.source} lacks the states {listing(lacking)} of {name}"
            if f.is_trees:
                raise BadInput(f"{complaint}, so it predicts nothing there.")
            note(f"{complaint}, and counts as 0 there")
    require(f, EXPECTATION, "expect", position=1)
    return restricted_power(f, order, f"expect with order {order}")


def moment(p: Circuit, names: Sequence[str], order: int = 1, options: Options = DEFAULTS) -> Real:
    """E[(∏ V)^order] of the named variables, which may repeat."""
    if not names:
        raise BadInput("a moment needs at least one variable, and a whole order from 0 up.")
    builder = Builder(p.variables)
    repeats = Counter(find(p.variables, names))
    leaves = [builder.leaves(_power_leaf(p.variables[at], at, order * times)) for at, times in repeats.items()]
    (root,) = builder.products(np.concatenate(leaves)[None])
    return settled(_Expectation(p, options, "moment").of(builder.finish(root)), "the moment")


def _power_leaf(variable: Variable, position: int, power: int) -> Leaves:
    """The leaf v^power, in which 0^0 is 1."""
    if variable.is_real:
        return Leaves.of(RealLeaves.monomial(position, power))
    if variable.values is None:
        raise BadInput(
            f"the states of {variable.name} are not numbers, so it has no moments. "
            "`pcli prob` gives their probabilities."
        )
    entries = Signed.of([variable.values]) ** power if power else Signed.ones(len(variable.states))[None]
    return Leaves.of(CategoricalLeaves.of(position, entries))


def prob(p: Circuit, formula: str | Circuit, log: bool = False, options: Options = DEFAULTS) -> Real:
    """The probability of a formula, or of a deterministic circuit's support, or its logarithm."""
    expectation = _Expectation(p, options, "prob", [] if isinstance(formula, str) else [formula])

    def event(text: str) -> Circuit:
        parsed, _ = formulas.parse(text, p.variables)
        fixed = dict(zip(find(p.variables, expectation.observed), expectation.observed.values()))
        return events.indicator(parsed, p, fixed)

    def finished(value: Real) -> Real:
        if value.log > 0 and not value.negative:  # only rounding exceeds 1
            value = Real(0.0).blurred(log_noise=value.log_error)
        return ln(value, "the probability") if log else value

    if options.estimate is not None:
        indicator = event(formula) if isinstance(formula, str) else function_of(p, formula, 1)
        value = expectation.of(indicator, power=0, then=ln if log else Real.of)
        _note_if_unanimous(value, options.estimate)
        return value
    if not isinstance(formula, str):
        support = restricted_power(formula, 0, "a formula that is a circuit")
        value = expectation.of(function_of(p, support, 1), then=finished)
    else:
        value = expectation.of(event(formula), then=finished)
        if log and is_rough(value) and abs(value) < NEARLY_SURE:
            with suppress(OverLimit):  # the opposite formula's circuit may be the larger
                value = ln_one_plus(negated(expectation.of(event(f"not ({formula})"))))
    return settled(value, "the log-probability" if log else "the probability")


def _note_if_unanimous(estimate: Real, count: int) -> None:
    """The standard error is then 0, which says too much. 3/N is the usual bound at 95% confidence."""
    assert isinstance(estimate, Estimate)
    if estimate.log == math.inf or estimate.standard_error < UNANIMOUS / count:
        note(
            f"all {count:,} samples agree, which shows only that the other outcome is rarer than about {3 / count:.1g}"
        )
