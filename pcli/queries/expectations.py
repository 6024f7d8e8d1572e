"""Expectations: moments, the probabilities of formulas, and expected predictions (the atlas's Section 4)."""

import math
from collections import Counter

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit, aligned
from pcli.inference.requirements import EXPECTATION, INTEGRAL, require
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find, listing
from pcli.logic import boxes, formulas
from pcli.logic.conditioning import Given, observe, restrict
from pcli.operations.marginals import mass, normalizer
from pcli.operations.products import restricted_power
from pcli.queries.algebra import Expression, ln
from pcli.queries.integrator import Integrator
from pcli.queries.measure import distribution
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note


def integrate(circuit: Circuit, log: bool = False, given: Given | None = None) -> Real:
    """The integral of a decomposable circuit as it is, or its logarithm (Proposition 2.1).

    `given` restricts it to where a formula holds, and fixes the real variables that the formula observes.
    """
    if given is None:
        value = mass(circuit)
    else:
        require(circuit, INTEGRAL, "integrating")
        assert isinstance(given, str)
        formula, observed = formulas.parse(given, circuit.variables, observing=True)
        section = observe(circuit, {circuit.variables[at].name: value for at, value in observed.items()})
        value = Integrator("integrate")(
            Expression.of(section) * Expression.of(boxes.indicator(formula, circuit.variables, observed))
        )
    return Real.of(ln(value, f"the integral of {circuit.source}")) if log else value


def expect(p: Circuit, f: Circuit, order: int = 1, given: Given | None = None) -> Real:
    """E[f^order] under p. f may be signed and is not normalised; it must be compatible with p.

    A tree ensemble is compatible with every circuit, and costs O(|p|) for each tree leaf.
    """
    return _expectation(p, function_of(p, f, order), *restrict(p, given, to_the_float=False), "expect")


def _expectation(p: Circuit, f: Circuit, conditional: Circuit, observed: dict[str, float], purpose: str) -> Real:
    density = distribution(p, purpose) if conditional is p else Expression.of(conditional) * normalizer(conditional)
    return Integrator(purpose)(density * Expression.of(observe(f, observed)))


def function_of(p: Circuit, f: Circuit, order: int) -> Circuit:
    """f^order, once it is clear that f is a function of p's variables."""
    if order < 1 or order % 1:
        raise BadInput(f"the order must be a whole number from 1 up, not {order}.")
    if strangers := sorted(set(f.names) - set(p.names)):
        raise BadInput(
            f"{f.source} depends on {listing(strangers)}, which {p.source} lacks. `pcli rename` changes names."
        )
    aligned(p, f)  # refuses a name that is real in one and categorical in the other
    for (name, states), at in zip(f.variables, find(p.variables, f.names)):
        if lacking := [state for state in p.variables[at].states if state not in states]:
            complaint = f"{f.source} lacks the states {listing(lacking)} of {name}"
            if f.is_trees:
                raise BadInput(f"{complaint}, so it predicts nothing there.")
            note(f"{complaint}, and counts as 0 there")
    require(f, EXPECTATION, "expect", position=1)
    return restricted_power(f, order, f"expect with order {order}")


def moment(p: Circuit, *variables: str, order: int = 1, given: Given | None = None) -> Real:
    """E[(∏ V)^order], for any decomposable p. A categorical variable counts if its states are numbers."""
    if not variables or order < 0 or order % 1:
        raise BadInput("a moment needs at least one variable, and a whole order from 0 up.")
    builder, leaves = Builder(p.variables), []
    for at, times in Counter(find(p.variables, variables)).items():
        variable, power = p.variables[at], order * times
        if (values := variable.values) is None:
            raise BadInput(
                f"the states of {variable.name} are not numbers, so it has no moments. `pcli prob` gives their probabilities."
            )
        table = CategoricalLeaves.of(at, Signed.of([values]) ** power if power else Signed.ones(len(values))[None])
        leaves.append(builder.leaves(Leaves.of(RealLeaves.monomial(at, power) if variable.is_real else table)))
    return _expectation(
        p,
        builder.finish(builder.products(np.concatenate(leaves)[None])[0]),
        *restrict(p, given, to_the_float=False),
        "moment",
    )


def prob(p: Circuit, formula: str | Circuit, log: bool = False, given: Given | None = None) -> Real:
    """The probability of a formula, or of the support of a deterministic circuit such as an SDD.

    With `log` this is minus the semantic loss.
    """
    conditional, observed = restrict(p, given, to_the_float=False)
    if isinstance(formula, str):
        fixed = dict(zip(find(p.variables, observed), observed.values()))
        event = boxes.indicator(formulas.parse(formula, p.variables)[0], p.variables, fixed)
    else:
        event = function_of(p, restricted_power(formula, 0, "a formula that is a circuit"), 1)
    value = _expectation(p, event, conditional, observed, "prob")
    log_value = -math.inf if value.negative else min(value.log, 0.0)  # only rounding leaves [0, 1]
    return Real.of(log_value) if log else value if log_value == value.log else Real(log_value)
