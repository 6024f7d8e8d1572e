"""Mutual information, as the entropies of three marginals."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Unpack

import numpy as np

from pcli.arrays.number import Real, total
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.inference import evaluation
from pcli.inference.properties import verdict
from pcli.leaves.variables import listing, sizes
from pcli.operations.marginals import marginalize
from pcli.queries.algebra import Expression, log, times
from pcli.queries.measure import Integral, Options, measure
from pcli.runtime.errors import BadInput, NotTractable

MAX_LISTED = 1 << 16


def mutual_information(p: Circuit, x: Iterable[str], y: Iterable[str], **options: Unpack[Options]) -> Real:
    """∫ p(x, y) log(p(x, y) / p(x)p(y)), with the other variables integrated out.

    Each of the three marginals must be deterministic, or have at most 65,536 states.
    """
    x, y = list(x), list(y)
    if not x or not y or set(x) & set(y):
        raise BadInput("mutual-information needs two groups of variables that are not empty and do not overlap.")

    marginal = cache(lambda circuit, *names: marginalize(circuit, keep=names))

    def formula(integral: Integral, p: Expression) -> float:
        (term,) = p.terms
        joint, of_x, of_y = (
            Expression.of(marginal(*term.powers, *names)) * term.coefficient for names in (x + y, x, y)
        )
        if options.get("estimate"):
            return integral(joint * log(joint / (of_x * of_y)))
        apart = total([_negentropy(integral, of_x), _negentropy(integral, of_y)])
        return total([_negentropy(integral, joint), times(Real.of(-1.0), apart)])

    return measure("mutual-information", formula, [p], divergence=True, **options)


def _negentropy(integral: Integral, p: Expression) -> Real:
    (term,) = p.terms
    (marginal,) = term.circuits
    names, states = marginal.names, sizes(marginal.variables).tolist()
    if deterministic := verdict(marginal, "deterministic"):
        return integral(p * log(p))
    if not 0 < math.prod(states) <= MAX_LISTED:
        raise NotTractable(
            f"mutual-information needs {marginal.source} to be marginal-deterministic on {listing(names)}, or those to "
            f"have at most {MAX_LISTED:,} joint states. With the others integrated out, {deterministic.witness}. "
            "Choose fewer variables, or take a Monte Carlo value with --estimate N."
        )
    values = (
        evaluation.outputs(marginal, np.indices(states, float).reshape(len(states), -1).T) * term.coefficient.signed
    )
    values = values[values.nonzero]
    return Real.of((values * Signed.of(values.log)).sum())
