"""What the queries of Table 2 share: their inputs are made distributions, and their formula is integrated."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict, Unpack

from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit, aligned
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.leaves.variables import listing, union
from pcli.logic.conditioning import Given, conditional
from pcli.operations.marginals import normalizer
from pcli.operations.products import same_function
from pcli.queries.algebra import Expression, times
from pcli.queries.coverage import escapes
from pcli.queries.estimator import Estimate, Estimator
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.notes import note

Integral: TypeAlias = Callable[[Expression], Real]
Formula: TypeAlias = Callable[..., float]  # of an integral, then one expression for each distribution


class Options(TypedDict, total=False):
    raw: bool  # apply the formula to the circuits as they are
    restricted: bool  # integrate over the common support only
    bits: bool
    given: Given | None  # a formula on which every distribution is conditioned
    estimate: int | None  # a Monte Carlo value from this many samples, instead of the exact one
    seed: int


def measure(
    name: str,
    formula: Formula,
    circuits: Sequence[Circuit],
    *,
    nats: bool = True,
    uncovered: tuple[int, int, float] | None = None,
    divergence: bool = False,
    **options: Unpack[Options],
) -> Real:
    """`uncovered` is (i, j, value): the result when circuit i has mass outside circuit j's support."""
    if unknown := set(options) - set(Options.__annotations__):
        raise TypeError(f"{name} got an unexpected keyword argument {unknown.pop()!r}")
    circuits = [circuits[0] if same_function(circuits[0], circuit) else circuit for circuit in circuits]
    require_same_variables(name, circuits)
    if (given := options.get("given")) is not None:
        conditionals = {
            circuit: conditional(wide, given) for circuit, wide in dict(zip(circuits, aligned(*circuits))).items()
        }
        circuits = [conditionals[circuit] for circuit in circuits]
    expressions = {
        circuit: distribution(circuit, name, options.get("raw", False)) for circuit in dict.fromkeys(circuits)
    }
    count, arguments = options.get("estimate"), [expressions[circuit] for circuit in circuits]
    integral = Integrator(name) if count is None else Estimator(name, count, options.get("seed", 0))
    if uncovered and not options.get("restricted"):
        p, q = circuits[uncovered[0]], circuits[uncovered[1]]
        if escapes(integral, p, q) if isinstance(integral, Integrator) else integral.escapes(p, q):
            theirs = {(name, state) for name, states in q.variables for state in states}
            lacking = [
                f"{name} = {state}" for name, states in p.variables for state in states if (name, state) not in theirs
            ]
            which = f", which lacks {listing(lacking)}" * bool(lacking)
            note(f"{p.source} has mass outside the support of {q.source}{which}; --restricted leaves it out")
            return Real.of(uncovered[2]) if count is None else Estimate.of_parts(Real.of(uncovered[2]), Real.of(0.0))
    if options.get("bits") and not nats:
        note(f"{name} is no amount of information, so --bits changes nothing")
    unit = Real.of(1 / math.log(2) if options.get("bits") and nats else 1.0)

    def result(integral: Integral) -> Real:
        return times(Real.of(formula(integral, *arguments)), unit)

    value = integral.estimate(result) if isinstance(integral, Estimator) else result(integral)
    if math.isnan(value):
        raise NotTractable(
            f"{name} is undefined here: it is a ratio or a difference of two infinite or zero integrals."
        )
    if divergence and value.negative and not (count or options.get("raw") or (options.get("restricted") and uncovered)):
        return Real.of(0.0)  # only rounding takes a divergence below zero
    return value


def require_same_variables(name: str, circuits: Sequence[Circuit]) -> None:
    everything = [variable.name for variable in union(*(circuit.variables for circuit in circuits))]
    gaps = [(circuit, set(circuit.names)) for circuit in circuits if len(circuit.variables) < len(everything)]
    if gaps:
        lacks = "; ".join(f"{c.source} lacks {listing(n for n in everything if n not in names)}" for c, names in gaps)
        raise BadInput(
            f"{name} needs circuits over the same variables, but {lacks}. `pcli marginalize` removes variables."
        )


def distribution(circuit: Circuit, purpose: str, raw: bool = False) -> Expression:
    """The circuit over its mass. Keeping the mass as a number beside it keeps what is known about the circuit."""
    require(circuit, DISTRIBUTION, purpose)
    if raw:
        return Expression.of(circuit)
    scale = normalizer(circuit)
    if abs(scale.log) > 1e-9:
        note(f"{circuit.source} has mass {Real(-scale.log)} and is normalised first")
    return Expression.of(circuit) * scale
