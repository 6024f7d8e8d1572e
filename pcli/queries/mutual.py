"""Mutual information, as the entropies of three marginals."""

import math
from functools import cache

import numpy as np

from pcli.arrays.arithmetic import difference, ln, times
from pcli.arrays.bounded import Bounded
from pcli.arrays.number import Real, total
from pcli.circuit.circuit import Circuit
from pcli.inference import evaluation
from pcli.inference.properties import stop_at_limit, verdict
from pcli.inference.requirements import ENTROPY, by_rebuilding, why_not_rebuilt
from pcli.leaves.variables import listing, sizes
from pcli.operations.marginals import marginalize, normalizer
from pcli.operations.restructuring import ensured, is_restructuring
from pcli.queries.algebra import Expression, log
from pcli.queries.measure import DEFAULTS, Integral, Measure, Options
from pcli.runtime.errors import BadInput, NotTractable

MAX_LISTED = 1 << 16  # each joint state costs a row of evaluation, so this trades reach against time


def mutual_information(p: Circuit, x: list[str], y: list[str], *, options: Options = DEFAULTS) -> Real:
    if not x or not y or set(x) & set(y):
        raise BadInput("mutual-information needs two groups of variables that are not empty and do not overlap.")

    @cache  # an estimate works the formula out many times, and must meet the circuits that it has sampled
    def kept(circuit: Circuit, *names: str) -> Circuit:
        return marginalize(circuit, keep=names)

    def marginal(p: Expression, names: list[str]) -> Expression:
        circuit, scale = _parts(p)
        return Expression.of(kept(circuit, *names)) * scale

    def formula(integral: Integral, p: Expression) -> Real:
        circuit, scale = _parts(p)
        both = kept(circuit, *x, *y)
        joint = Expression.of(both) * (scale if options.raw else normalizer(both))
        of_x = marginal(joint, x)
        of_y = marginal(joint, y)
        if options.estimate:
            return integral(joint * log(joint / (of_x * of_y)))
        apart = total([_negentropy(integral, of_x), _negentropy(integral, of_y)])
        information = difference(_negentropy(integral, joint), apart)
        return information if options.raw else _with_folding(information, scale)

    return Measure("mutual-information", formula).of([p], options)


def _with_folding(information: Real, scale: Real) -> Real:
    """With the error from integrating the other variables out, which is taken to be that of the whole circuit's scale.

    The joint's values move the information by their log ratios, whose mean magnitude is at most I + √(2I) (Pinsker).
    """
    if not math.isfinite(information):
        return information
    most = abs(information) + information.error_bound
    return information.blurred(log_noise=scale.log_error - scale.log + Real.of(2 * most + math.sqrt(2 * most)).log)


def _parts(p: Expression) -> tuple[Circuit, Real]:
    """A distribution's circuit, and the number that normalises it."""
    (term,) = p.terms
    (circuit,) = term.circuits
    return circuit, term.coefficient


def _negentropy(integral: Integral, p: Expression) -> Real:
    """∫ p log p, by the circuit if it is deterministic, and else by listing its states."""
    marginal, scale = _parts(p)
    if is_restructuring() and not why_not_rebuilt(marginal, "deterministic"):
        marginal = ensured(marginal, ENTROPY, "mutual-information")
        p = Expression.of(marginal) * scale
    deterministic = verdict(marginal, "deterministic")
    if deterministic:
        return integral(p * log(p))
    states = sizes(marginal.variables).tolist()
    if any(variable.is_real for variable in marginal.variables) or math.prod(states) > MAX_LISTED:
        stop_at_limit(
            deterministic, f"mutual-information depends on whether {marginal.source} is marginal-deterministic"
        )
        raise NotTractable(
            f"mutual-information needs {marginal.source} to be marginal-deterministic on {listing(marginal.names)}, "
            f"or those to have at most {MAX_LISTED:,} joint states. With the others integrated out, "
            f"{deterministic.witness}. Choose fewer variables, or take a Monte Carlo value with --estimate N."
            + by_rebuilding("deterministic", marginal)
        )
    every_row = np.indices(states, float).reshape(len(states), -1).T
    values = evaluation.bounded_outputs(marginal, every_row)
    values = values[values.value.nonzero]
    # Σ cv·log(cv) = c·(Σ v·log v + log c·Σ v). A value's drift is the error of its logarithm.
    weighted = Real.of_bounded((values * Bounded.of(values.value.log, values.drift)).sum(), signed=True)
    whole = Real.of_bounded(values.sum(), signed=True)
    return times(scale, total([weighted, times(ln(scale), whole)]))
