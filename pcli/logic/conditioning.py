"""Conditioning on a formula, on values by name, or on a logical circuit."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pcli.circuit.circuit import YES, Circuit
from pcli.inference.properties import verdict
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.leaves.variables import find, listing, union
from pcli.logic import assignments, boxes, formulas
from pcli.operations.marginals import mass, normalize, with_constants
from pcli.operations.products import product, restricted_power
from pcli.operations.sums import STRUCTURAL
from pcli.runtime.errors import BadInput, NotTractable

Given: TypeAlias = str | Mapping[str, Any] | Circuit  # a formula, values by name, or a logical circuit
Observed: TypeAlias = dict[str, float]  # the values of real variables, by name
MAX_LOG = 1e8  # a logarithm of this size has eight digits left after the point


def too_unlikely(evidence: str, circuit: Circuit, log: float) -> NotTractable:
    return NotTractable(
        f"{evidence} lies so far out in {circuit.source}, at a log-probability of {log:.3g}, that what follows from it "
        "would keep fewer than eight digits."
    )


def condition(circuit: Circuit, given: Given | None, to_the_float: bool = True) -> Circuit:
    """The normalised conditional, without the real variables that are observed."""
    restricted, _ = restrict(circuit, given, to_the_float)
    return normalize(restricted)


def conditional(circuit: Circuit, given: Given) -> Circuit:
    """`condition`, for integrals."""
    return condition(circuit, given, to_the_float=False)


def restrict(circuit: Circuit, given: Given | None, to_the_float: bool = True) -> tuple[Circuit, Observed]:
    """The conditional before it is normalised, and the observed values.

    `to_the_float` is for values at points. Integrals go without, since it gives a bound the mass of one float's width.
    """
    if given is None:
        return circuit, {}
    require(circuit, DISTRIBUTION, "conditioning")
    event, observed = event_of(given, circuit)
    section = observe(circuit, observed)
    restricted = product(section, event, "conditioning")
    log_mass = mass(restricted).log
    if log_mass == -math.inf:
        raise NotTractable(f"the condition has probability 0 under {circuit.source}, so there is no conditional.")
    if log_mass < -MAX_LOG:
        raise too_unlikely("the condition", circuit, log_mass)
    if to_the_float and isinstance(given, str):  # only a formula tells < from <=
        exact, _ = event_of(given, circuit, to_the_float=True)
        if not _same_bounds(event, exact):
            restricted = product(section, exact, "conditioning")
    known = restricted.known | {"non_negative": YES}
    return replace(restricted, known=known, source=f"{circuit.source} given the condition"), observed


def event_of(given: Given, circuit: Circuit, to_the_float: bool = False) -> tuple[Circuit, Observed]:
    """The circuit that is 1 where a condition holds, and apart from it the real variables that it observes."""
    if isinstance(given, Circuit):
        require_function_of(circuit, given)
        support = restricted_power(given, 0, "a condition that is a circuit")
        # A state that only the condition has must not reach the conditional.
        return support.over(tuple(circuit.variables[at] for at in find(circuit.variables, support.names))), {}
    if isinstance(given, str):
        formula, values = formulas.parse(given, circuit.variables, observing=True)
    else:
        formula, values = assignments.as_formula(given, circuit.variables)
    observed = {circuit.variables[variable].name: value for variable, value in values.items()}
    return boxes.indicator(formula, circuit.variables, values, to_the_float), observed


def require_function_of(p: Circuit, f: Circuit) -> None:
    """Refuse an f with a variable that p lacks, or that is of another kind there."""
    strangers = sorted(set(f.names) - set(p.names))
    if strangers:
        raise BadInput(
            f"{f.source} depends on {listing(strangers)}, which {p.source} lacks. `pcli rename` changes names."
        )
    union(p.variables, f.variables)


def _same_bounds(a: Circuit, b: Circuit) -> bool:
    ours = a.leaves.support
    theirs = b.leaves.support
    return np.array_equal(ours.low, theirs.low) and np.array_equal(ours.high, theirs.high)


def observe(circuit: Circuit, values: Observed) -> Circuit:
    """The circuit with those of these real variables that it has fixed at their values."""
    observed = {at: values[name] for at, name in enumerate(circuit.names) if name in values}
    if not observed:
        return circuit
    verdict(circuit, "deterministic")  # settled here, so that the result inherits it
    row = np.zeros((1, len(circuit.variables)))
    row[0, list(observed)] = list(observed.values())
    leaves = np.flatnonzero(np.isin(circuit.leaves.variable, list(observed)))
    constants = circuit.leaves.take(leaves).at(row)[:, 0]
    return with_constants(circuit, leaves, constants, *STRUCTURAL, "non_negative", "deterministic")
