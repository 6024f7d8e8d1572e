"""What the queries of Table 2 share: their inputs are made distributions, and their formula is integrated."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from pcli.arrays.arithmetic import times
from pcli.arrays.digits import settled
from pcli.arrays.number import Estimate, Real
from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.leaves.variables import listing, union
from pcli.logic.evidence import Given, one_for_all
from pcli.operations.marginals import normalizer
from pcli.operations.products import same_function
from pcli.operations.restructuring import restructuring
from pcli.queries.algebra import Expression
from pcli.queries.coverage import escapes
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.notes import note

if TYPE_CHECKING:  # most queries have no estimate and no condition, and start sooner without their modules
    from pcli.queries.estimator import Estimator

Integral: TypeAlias = Callable[[Expression], Real]
Formula: TypeAlias = Callable[..., Real]  # of an integral, then one expression for each distribution
MASS_TOLERANCE = 1e-9  # a mass this close to 1 gets no note: above rounding, and far below the promised 1e-6


@dataclass(frozen=True)
class Options:
    """What the user may ask of any of these queries."""

    raw: bool = False  # apply the formula to the circuits as they are
    restricted: bool = False  # integrate over the common support only
    bits: bool = False
    given: Given | None = None  # every distribution is conditioned on it
    estimate: int | None = None  # a Monte Carlo value from this many samples, instead of the exact one
    seed: int = 0
    restructure: bool = False  # rebuild circuits that lack a property
    integrator: Callable[[str], Integrator] = Integrator  # from a query's name. A matrix's cells share their walks


DEFAULTS = Options()


class Uncovered(NamedTuple):
    """The result when the circuit at the position `inner` has mass outside the support of that at `outer`."""

    inner: int
    outer: int
    value: float


@dataclass(frozen=True)
class Measure:
    """An entropy or a divergence."""

    name: str
    formula: Formula
    nats: bool = True  # whether it is an amount of information
    divergence: bool = False  # whether it is 0 for a distribution and itself
    uncovered: Uncovered | None = None

    def of(self, circuits: Sequence[Circuit], options: Options) -> Real:
        with restructuring(options.restructure):
            return self._of(circuits, options)

    def _of(self, circuits: Sequence[Circuit], options: Options) -> Real:
        what = self.name + of_which(circuits)
        first, *others = circuits
        circuits = [first, *(first if same_function(first, other) else other for other in others)]
        require_same_variables(self.name, circuits)
        if options.given is not None:
            circuits = _conditioned(circuits, options.given)
        densities = {circuit: distribution(circuit, self.name, options.raw) for circuit in dict.fromkeys(circuits)}
        exact = options.estimate is None
        integral = self._integral(options)
        uncovered = None if options.restricted else self.uncovered
        if uncovered and _escapes(integral, circuits[uncovered.inner], circuits[uncovered.outer]):
            value = Real.of(uncovered.value)
            return value if exact else Estimate.of_parts(value, Real.of(0.0))
        from_itself = self.divergence and len(densities) < len(circuits) and exact and not options.raw
        if from_itself:  # the mass cancels, and so does its error
            densities = {circuit: density.without_errors() for circuit, density in densities.items()}
        value = self._value(integral, [densities[circuit] for circuit in circuits], options.bits)
        if not exact:
            return value
        if from_itself:  # it was worked out only for its refusals
            return Real.of(0.0)
        return settled(value, what)

    def _integral(self, options: Options) -> Integrator | Estimator:
        if options.estimate is None:
            return options.integrator(self.name)
        from pcli.queries.estimator import Estimator

        return Estimator(self.name, options.estimate, options.seed)

    def _value(self, integral: Integrator | Estimator, densities: list[Expression], bits: bool) -> Real:
        if bits and not self.nats:
            note(f"{self.name} is no amount of information, so --bits changes nothing")
        per_nat = Real.of(1 / math.log(2) if bits and self.nats else 1.0)

        def result(integral: Integral) -> Real:
            return times(self.formula(integral, *densities), per_nat)

        value = result(integral) if isinstance(integral, Integrator) else integral.estimate(result)
        if math.isnan(value):
            raise NotTractable(
                f"{self.name} is undefined here: it is a ratio or a difference of two infinite or zero integrals."
            )
        return value


def of_which(circuits: Sequence[Circuit]) -> str:
    """What follows a query's name in a note."""
    return f" of {' and '.join(circuit.source for circuit in circuits)}"


def _conditioned(circuits: Sequence[Circuit], given: Given) -> list[Circuit]:
    """The condition may name a state that only one circuit has. A circuit that stands twice stays one."""
    from pcli.logic.conditioning import conditionals

    everything = union(*(circuit.variables for circuit in circuits))
    widened = {}
    for circuit in circuits:
        domains = {variable.name: variable.domain for variable in circuit.variables}
        widened[circuit] = circuit.over(tuple(wide._replace(domain=domains[wide.name]) for wide in everything))
    return conditionals([widened[circuit] for circuit in circuits], one_for_all(given, circuits))


def _escapes(integral: Integrator | Estimator, p: Circuit, q: Circuit) -> bool:
    """Whether p has mass outside q's support. If it has, a note says so."""
    found = escapes(integral, p, q) if isinstance(integral, Integrator) else integral.escapes(p, q)
    if found:
        theirs = {(name, state) for name, states in q.variables for state in states}
        ours = [(name, state) for name, states in p.variables for state in states]
        lacking = [f"{name} = {state}" for name, state in ours if (name, state) not in theirs]
        which = f", which lacks {listing(lacking)}" if lacking else ""
        note(f"{p.source} has mass outside the support of {q.source}{which}; --restricted leaves it out")
    return found


def require_same_variables(name: str, circuits: Sequence[Circuit]) -> None:
    everything = [variable.name for variable in union(*(circuit.variables for circuit in circuits))]
    complaints = []
    for circuit in circuits:
        own = set(circuit.names)
        lacking = [other for other in everything if other not in own]
        if lacking:
            complaints.append(f"{circuit.source} lacks {listing(lacking)}")
    if complaints:
        raise BadInput(
            f"{name} needs circuits over the same variables, but {'; '.join(complaints)}. "
            "`pcli marginalize` removes variables."
        )


def distribution(circuit: Circuit, purpose: str, raw: bool = False) -> Expression:
    """The circuit over its mass. Keeping the mass as a number beside it keeps what is known about the circuit."""
    require(circuit, DISTRIBUTION, purpose)
    if raw:
        return Expression.of(circuit)
    if "normalizer" not in circuit.prepared:  # a matrix asks for it in every cell
        circuit.prepared["normalizer"] = normalizer(circuit)
    scale: Real = circuit.prepared["normalizer"]
    if abs(scale.log) > MASS_TOLERANCE:
        note(f"{circuit.source} has mass {Real(-scale.log)} and is normalised first")
    return Expression.of(circuit) * scale
