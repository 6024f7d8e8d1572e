"""Integrals, expectations and composed queries."""

import os
from collections.abc import Mapping
from typing import Any

from pcli.api.arguments import (
    CircuitLike,
    Condition,
    Names,
    WrongType,
    as_circuit,
    as_condition,
    as_flag,
    as_mapping,
    as_names,
    as_restructuring,
    as_text,
    as_whole,
)
from pcli.api.measures import as_sampling
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.io.streams import Path
from pcli.logic.expressions import parse
from pcli.queries import composed, expectations
from pcli.queries import explain as explaining

__all__ = ["expect", "explain", "integrate", "moment", "prob", "query"]


def integrate(
    circuit: CircuitLike,
    log: bool = False,
    given: Condition | None = None,
    *,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """The integral of a decomposable circuit as it is, or its logarithm (Proposition 2.1).

    `given` restricts it to where the condition holds, and to the cell of each value that it observes. A value
    without a cell is fixed.
    """
    with as_restructuring(restructure):
        return expectations.integrate(
            as_circuit(circuit, "circuit"), as_flag(log, "log"), as_condition(given, evidence)
        )


def moment(
    p: CircuitLike,
    *variables: Names,
    order: int = 1,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """E[(∏ V)^order], for any decomposable p. A categorical variable counts if its states are numbers.

    It is an integral of the density, whatever step a variable has.
    """
    with as_restructuring(restructure):
        names = [name for group in variables for name in as_names(group, "variables")]
        options = as_sampling(given, estimate, seed, evidence)
        return expectations.moment(as_circuit(p, "p"), names, as_whole(order, "the order"), options)


def prob(
    p: CircuitLike,
    formula: CircuitLike,
    log: bool = False,
    given: Condition | None = None,
    *,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """The probability of a formula, or of the support of a deterministic circuit such as an SDD.

    A string is a formula, and a `pathlib.Path` stands for a circuit. With `log` this is minus the semantic loss.
    `estimate` gives a Monte Carlo value from so many samples, for which any circuit's support will do.
    """
    with as_restructuring(restructure):
        if not isinstance(formula, str | Circuit | os.PathLike):
            raise WrongType.of(formula, "formula", "a string or a logical circuit")
        if not isinstance(formula, str):
            formula = as_circuit(formula, "formula")
        options = as_sampling(given, estimate, seed, evidence)
        return expectations.prob(as_circuit(p, "p"), formula, as_flag(log, "log"), options)


def expect(
    p: CircuitLike,
    f: CircuitLike,
    order: int = 1,
    given: Condition | None = None,
    *,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """E[f^order] under p. f may be signed and is not normalised; it must be compatible with p.

    A tree ensemble is compatible with every circuit, and costs O(|p|) for each tree leaf.
    """
    with as_restructuring(restructure):
        order = as_whole(order, "the order", least=1)
        options = as_sampling(given, estimate, seed, evidence)
        return expectations.expect(as_circuit(p, "p"), as_circuit(f, "f"), order, options)


def query(
    expression: str,
    circuits: Mapping[str, CircuitLike] | None = None,
    given: Condition | None = None,
    *,
    evidence: Path | None = None,
    restructure: bool = False,
    **named: CircuitLike,
) -> Real | Circuit:
    """The value of an expression in `+ - * / **`, `log`, `exp`, `support` and `integral`, on the circuits as they are.

    The circuits are named by keywords or in `circuits`. Quotients, powers and logarithms are 0 outside the support.
    `given` puts each circuit's conditional in its place. Unlike the operators, this builds no circuit that it can avoid.
    """
    expression = as_text(expression, "expression")
    names = parse(expression).names
    options: dict[str, Any] = {"evidence": evidence, "restructure": restructure}
    for word in options.keys() & set(names) - set(circuits or ()):  # there it names a circuit
        named[word] = options.pop(word)
    with as_restructuring(options.get("restructure")):
        return composed.query(expression, _by_name(circuits, named), as_condition(given, options.get("evidence")))


def explain(expression: str, circuits: Mapping[str, CircuitLike] | None = None, **named: CircuitLike) -> str:
    """The pipeline of an expression, the theorem behind each step, what each input needs, and the cost.

    With circuits, it also says which of those needs they meet. Nothing of the query itself is computed.
    """
    return explaining.explain(as_text(expression, "expression"), _by_name(circuits, named))


def _by_name(circuits: Mapping[str, CircuitLike] | None, named: Mapping[str, CircuitLike]) -> dict[str, Circuit]:
    listed = {} if circuits is None else as_mapping(circuits, "circuits")
    return {name: as_circuit(value, name) for name, value in {**listed, **named}.items()}
