"""Expectations: moments, the probabilities of formulas, and expected predictions (the atlas's Section 4)."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit, aligned
from pcli.inference.evaluation import Evaluator
from pcli.inference.requirements import EXPECTATION, INTEGRAL, require
from pcli.io.circuits import is_trees
from pcli.io.tables import Data, TableOptions, Unknown, read_rows
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find, listing
from pcli.logic import boxes, formulas
from pcli.logic.conditioning import MAX_LOG, observe, restrict, too_unlikely
from pcli.operations.marginals import mass, normalizer
from pcli.operations.products import product, restricted_power
from pcli.queries.algebra import Expression, ln
from pcli.queries.factorised import Factorised
from pcli.queries.integrator import Integrator
from pcli.queries.measure import distribution
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.notes import note


def integrate(circuit: Circuit, log: bool = False, given: str | None = None) -> Real:
    """The integral of a decomposable circuit as it is, or its logarithm (Proposition 2.1).

    `given` restricts it to where a formula holds, and fixes the real variables that the formula observes.
    """
    if given is None:
        value = mass(circuit)
    else:
        require(circuit, INTEGRAL, "integrating")
        formula, observed = formulas.parse(given, circuit.variables, observing=True)
        section = observe(circuit, {circuit.variables[at].name: value for at, value in observed.items()})
        value = Integrator("integrate")(
            Expression.of(section) * Expression.of(boxes.indicator(formula, circuit.variables, observed))
        )
    return Real.of(ln(value, f"the integral of {circuit.source}")) if log else value


def expect(p: Circuit, f: Circuit, order: int = 1, given: str | None = None) -> Real:
    """E[f^order] under p. f may be signed and is not normalised; it must be compatible with p.

    A tree ensemble is compatible with every circuit, and costs O(|p|) for each tree leaf.
    """
    return _expectation(p, _function(p, f, order), *restrict(p, given, to_the_float=False), "expect")


def _expectation(p: Circuit, f: Circuit, conditional: Circuit, observed: dict[str, float], purpose: str) -> Real:
    density = distribution(p, purpose) if conditional is p else Expression.of(conditional) * normalizer(conditional)
    return Integrator(purpose)(density * Expression.of(observe(f, observed)))


def _function(p: Circuit, f: Circuit, order: int) -> Circuit:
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
            if is_trees(f):
                raise BadInput(f"{complaint}, so it predicts nothing there.")
            note(f"{complaint}, and counts as 0 there")
    require(f, EXPECTATION, "expect", position=1)
    return restricted_power(f, order, f"expect with order {order}")


def moment(p: Circuit, *variables: str, order: int = 1, given: str | None = None) -> Real:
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


def prob(p: Circuit, formula: str | Circuit, log: bool = False, given: str | None = None) -> Real:
    """The probability of a formula, or of the support of a deterministic circuit such as an SDD.

    With `log` this is minus the semantic loss.
    """
    conditional, observed = restrict(p, given, to_the_float=False)
    if isinstance(formula, str):
        fixed = dict(zip(find(p.variables, observed), observed.values()))
        event = boxes.indicator(formulas.parse(formula, p.variables)[0], p.variables, fixed)
    else:
        event = _function(p, restricted_power(formula, 0, "a formula that is a circuit"), 1)
    value = _expectation(p, event, conditional, observed, "prob")
    log_value = -math.inf if value.negative else min(value.log, 0.0)  # only rounding leaves [0, 1]
    return Real.of(log_value) if log else value if log_value == value.log else Real(log_value)


def expect_rows(
    p: Circuit,
    f: Circuit,
    data: Data,
    order: int = 1,
    given: str | None = None,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
) -> Array:
    """E[f^order] given each row's cells: a prediction from partly missing features."""
    return Signed.join([Signed.ones(0), *row_expectations(p, f, data, order, given, table, unknown)]).values()


def row_expectations(
    p: Circuit, f: Circuit, data: Data, order: int, given: str | None, table: TableOptions | None, unknown: Unknown
) -> Iterator[Signed]:
    require(p, EXPECTATION, "expect")
    f, (p, observed) = _function(p, f, order), restrict(p, given)
    p, f = aligned(p, observe(f, observed))
    normalizer(p)
    batch, whole, done = Factorised.of(p, f), cache(lambda: Evaluator(product(p, f, "expect").over(p.variables))), 0
    of_p, step = Evaluator(p), max(1, (1 << 21) // max(len(p.leaves), len(f.graph)))
    # Columns of p that the table lacks are gaps, so the target need not be there.
    for block in read_rows(data, p.variables, table, unknown, optional=True):
        for rows in (block[start : start + step] for start in range(0, len(block), step)):
            joint, evidence = batch.at(rows) if batch else None, of_p(rows)
            values = _ratio(whole()(rows) if joint is None else joint, evidence)
            for row in np.flatnonzero(np.isnan(values.log) | ~evidence.nonzero)[:1]:
                reason = (
                    "the expectation is undefined"
                    if evidence.nonzero[row]
                    else f"it has probability 0 under {p.source}"
                )
                raise NotTractable(f"row {done + row + 1}: {reason}.")
            for row in np.flatnonzero(evidence.log < -MAX_LOG)[:1]:
                raise too_unlikely(f"row {done + row + 1}", p, evidence.log[row])
            done += len(rows)
            yield values


@quiet
def _ratio(a: Signed, b: Signed) -> Signed:
    return Signed(a.log - b.log, a.negative)
