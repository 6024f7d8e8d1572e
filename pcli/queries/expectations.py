"""Expectations: moments, the probabilities of formulas, and expected predictions (the atlas's Section 4)."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import EXPECTATION, INTEGRAL, require
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variable, find, listing
from pcli.logic import boxes, formulas
from pcli.logic.conditioning import Given, event_of, require_function_of, restrict
from pcli.logic.observations import Observed, observe, observe_cells
from pcli.operations.marginals import mass, normalizer
from pcli.operations.products import restricted_power
from pcli.queries.algebra import Expression, ln
from pcli.queries.integrator import Integrator
from pcli.queries.measure import distribution
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note


def integrate(circuit: Circuit, log: bool = False, given: Given | None = None) -> Real:
    """The integral as it is, or its logarithm, over where the condition holds."""
    if given is None:
        value = mass(circuit)
    else:
        require(circuit, INTEGRAL, "integrating")
        event, observed = event_of(given, circuit)
        value = Integrator("integrate")(Expression.of(observe_cells(circuit, observed)) * Expression.of(event))
    return Real.of(ln(value, f"the integral of {circuit.source}")) if log else value


def expect(p: Circuit, f: Circuit, order: int = 1, given: Given | None = None) -> Real:
    """E[f^order] under p."""
    power = function_of(p, f, order)
    conditional, observed = restrict(p, given, to_the_float=False)
    return _expectation(p, power, conditional, observed, "expect")


def _expectation(p: Circuit, f: Circuit, conditional: Circuit, observed: Observed, purpose: str) -> Real:
    # A conditional's mass is never 1, so only p's own deserves a note.
    density = distribution(p, purpose) if conditional is p else Expression.of(conditional) * normalizer(conditional)
    return Integrator(purpose)(density * Expression.of(observe(f, observed)))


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


def moment(p: Circuit, names: Sequence[str], order: int = 1, given: Given | None = None) -> Real:
    """E[(∏ V)^order] of the named variables, which may repeat."""
    if not names:
        raise BadInput("a moment needs at least one variable, and a whole order from 0 up.")
    builder = Builder(p.variables)
    repeats = Counter(find(p.variables, names))
    leaves = [builder.leaves(_power_leaf(p.variables[at], at, order * times)) for at, times in repeats.items()]
    (root,) = builder.products(np.concatenate(leaves)[None])
    conditional, observed = restrict(p, given, to_the_float=False)
    return _expectation(p, builder.finish(root), conditional, observed, "moment")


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


def prob(p: Circuit, formula: str | Circuit, log: bool = False, given: Given | None = None) -> Real:
    """The probability of a formula, or of a deterministic circuit's support, or its logarithm."""
    conditional, observed = restrict(p, given, to_the_float=False)
    if isinstance(formula, str):
        parsed, _ = formulas.parse(formula, p.variables)
        fixed = dict(zip(find(p.variables, observed), observed.values()))
        event = boxes.indicator(parsed, p.variables, fixed)
    else:
        event = function_of(p, restricted_power(formula, 0, "a formula that is a circuit"), 1)
    value = _expectation(p, event, conditional, observed, "prob")
    # Only rounding leaves [0, 1].
    if value.negative:
        value = Real(-math.inf)
    elif value.log > 0:
        value = Real(0.0)
    return Real.of(value.log) if log else value
