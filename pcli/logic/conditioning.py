"""Conditioning on a formula."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pcli.circuit.circuit import YES, Circuit
from pcli.inference.properties import verdict
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.logic import boxes, formulas
from pcli.operations.marginals import mass, normalize, with_constants
from pcli.operations.products import product
from pcli.operations.sums import STRUCTURAL
from pcli.runtime.errors import NotTractable

Given: TypeAlias = str | Mapping[str, Any] | Circuit  # a formula, values by name, or a logical circuit
MAX_LOG = 1e8  # a logarithm of this size has eight digits left after the point


def too_unlikely(evidence: str, circuit: Circuit, log: float) -> NotTractable:
    return NotTractable(
        f"{evidence} lies so far out in {circuit.source}, at a log-probability of {log:.3g}, that what follows from it "
        "would keep fewer than eight digits."
    )


def condition(circuit: Circuit, given: Given | None) -> Circuit:
    """The normalised conditional of a decomposable, non-negative circuit, in O(|p|) for each box of the formula.

    `V = 2.5` observes a real variable, which leaves the scope. Determinism is kept.
    """
    return normalize(restrict(circuit, given)[0])


def conditional(circuit: Circuit, given: Given) -> Circuit:
    """`condition`, for integrals."""
    return normalize(restrict(circuit, given, to_the_float=False)[0])


def restrict(circuit: Circuit, given: Given | None, to_the_float: bool = True) -> tuple[Circuit, dict[str, float]]:
    """The conditional before it is normalised, and the observed values by name.

    `to_the_float` is for values at points. Integrals go without, since it gives a bound the mass of one float's width.
    """
    if given is None:
        return circuit, {}
    require(circuit, DISTRIBUTION, "conditioning")
    assert isinstance(given, str)
    formula, observed = formulas.parse(given, circuit.variables, observing=True)
    names = {circuit.variables[variable].name: value for variable, value in observed.items()}
    result = observe(circuit, names)
    coarse, exact = (boxes.indicator(formula, circuit.variables, observed, fine) for fine in (False, to_the_float))
    restricted = product(result, coarse, "conditioning")
    if (log := mass(restricted).log) == -math.inf:
        raise NotTractable(f"the condition has probability 0 under {circuit.source}, so there is no conditional.")
    if log < -MAX_LOG:
        raise too_unlikely("the condition", circuit, log)
    if not np.array_equal(*(np.r_[c.leaves.support.low, c.leaves.support.high] for c in (coarse, exact))):
        restricted = product(result, exact, "conditioning")
    known = restricted.known | {"non_negative": YES}
    return replace(restricted, known=known, source=f"{circuit.source} given the condition"), names


def observe(circuit: Circuit, values: dict[str, float]) -> Circuit:
    """The circuit with those of these real variables that it has fixed at their values."""
    if not (observed := {at: values[name] for at, name in enumerate(circuit.names) if name in values}):
        return circuit
    verdict(circuit, "deterministic")  # settled here, so that the result inherits it
    leaves, row = (
        np.flatnonzero(np.isin(circuit.leaves.variable, list(observed))),
        np.zeros((1, len(circuit.variables))),
    )
    row[0, list(observed)] = list(observed.values())
    return with_constants(
        circuit, leaves, circuit.leaves.take(leaves).at(row)[:, 0], *STRUCTURAL, "non_negative", "deterministic"
    )
