"""Exact integrals of expressions. The last product is never built: its pair walk only carries numbers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from pcli.arrays.arithmetic import is_zero, ln, times
from pcli.arrays.bounded import EPS, FAR_DRIFT, Bounded
from pcli.arrays.number import Real, total
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.rewrite import fit_for_powers
from pcli.inference import drifts, evaluation
from pcli.inference.means import MeanLogs, columns
from pcli.inference.properties import verdict
from pcli.inference.requirements import INTEGRAL, LOGARITHM, for_power, is_natural, require
from pcli.inference.walk.pairing import Pairing
from pcli.leaves.bounds import bounded_integrals, product_drifts
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables, union
from pcli.networks.deferred import tables_in
from pcli.operations import logarithms
from pcli.operations.marginals import defined, mass
from pcli.operations.products import multiply, product, restricted_power, takes_each_vtree
from pcli.operations.restructuring import ensured, paired
from pcli.operations.sums import constant
from pcli.queries.algebra import Expression, Term, built
from pcli.queries.factorised import Factorised

ROUGH = 1e3  # a mean's rounding is 1e-16 of itself times the log of its mass; past this product it is refined


class Factor(NamedTuple):
    """A circuit's exponent in a term, and its exponent inside the term's logarithm."""

    circuit: Circuit
    power: float = 1.0
    log_power: float = 0.0


Case: TypeAlias = tuple[Circuit, ...]  # one circuit or two


class Walked(NamedTuple):
    """A walk with a root for each of some cases."""

    cases: Sequence[Case]
    firsts: Sequence[Circuit]  # each one's first circuit, in the form in which it was walked
    pairing: Pairing


Found = TypeVar("Found")
Reading: TypeAlias = Callable[..., Sequence[Found] | None]  # of a `Walked` and more: a result for each root, or none


class Integrator:
    """Integrates for one query, whose name its refusals give. It walks each pair of circuits once."""

    def __init__(self, purpose: str) -> None:
        self.purpose = purpose
        self._walks: dict[Case, Walked] = {}

    def __call__(self, expression: Expression) -> Real:
        """The integral over all the variables of the expression."""
        variables = expression.variables
        terms = [term for term in expression.terms if not is_zero(term.coefficient)]
        whole = total([times(term.coefficient, self._term(_over(term, variables))) for term in terms])
        return defined(whole, f"the integral that {self.purpose} needs")

    def walk(self, case: Case) -> Walked:
        """Of that case alone."""
        if case not in self._walks:
            first, *second = case
            pairing, first = paired(first, second[0], self.purpose) if second else (Pairing.alone(first), first)
            self._walks[case] = Walked([case], [first], pairing)
        return self._walks[case]

    def read(self, case: Case, reading: Reading[Found], *arguments: Hashable) -> Found | None:
        """What a reading finds on the walk of one circuit or two. A subclass may share that walk with other cases."""
        found = reading(self.walk(case), *arguments)
        return None if found is None else found[0]

    def _term(self, term: Term) -> Real:
        """The integral without the coefficient."""
        powers = dict(term.powers)
        if term.logs:
            *others, last = term.logs
            powers |= {self._logarithm(other): 1.0 for other in others}
            factors = self._factors(powers, last.powers)
            value = self._with_logarithm(factors, ln(last.coefficient)) if len(factors) <= 2 else None
            if value is not None:
                return value
            # More circuits than one walk takes, or signs or infinities in the way: build the logarithm after all.
            powers[self._logarithm(last)] = 1.0
        factors = self._factors(powers, {})
        if len(factors) > 2:
            *first, final = factors
            parts = (restricted_power(factor.circuit, factor.power, self.purpose) for factor in first)
            factors = [Factor(reduce(lambda p, q: product(p, q, self.purpose), parts)), final]
        return self._without_logarithm(factors) if factors else Real.of(1.0)

    def _logarithm(self, argument: Term) -> Circuit:
        return logarithms.log(built(argument, self.purpose))

    def _factors(self, powers: Mapping[Circuit, float], in_log: Mapping[Circuit, float]) -> list[Factor]:
        """Factors whose powers can go on their weights and leaves after the walk, as a deterministic circuit's can."""
        factors = []
        for circuit in dict.fromkeys([*powers, *in_log]):
            alpha = powers.get(circuit, 0.0)
            log_power = in_log.get(circuit, 0.0)
            require(circuit, INTEGRAL, self.purpose)
            if alpha == 1 and not log_power:
                factors.append(Factor(circuit))
            elif is_natural(alpha) and not log_power and not verdict(circuit, "deterministic"):
                half = restricted_power(circuit, alpha // 2, self.purpose)
                rest = product(half, circuit, self.purpose) if alpha % 2 else half
                factors += [Factor(half), Factor(rest)]
            else:
                circuit = ensured(circuit, LOGARITHM if log_power else for_power(alpha), self.purpose)
                factors.append(Factor(fit_for_powers(circuit, alpha, log_power), alpha, log_power))
        return factors

    def _without_logarithm(self, factors: list[Factor]) -> Real:
        circuits, powers, _ = zip(*factors)
        if all(map(tables_in, circuits)):  # their tables are summed as they are
            parts = (restricted_power(circuit, alpha, self.purpose) for circuit, alpha in zip(circuits, powers))
            return mass(multiply(*parts))
        if powers == (1, 1):
            for p, f in (circuits, circuits[::-1]):
                if takes_each_vtree(p, f):
                    return mass(product(p, f, self.purpose))
                if f.is_network or not verdict(f, "omni_compatible"):
                    continue
                batch = Factorised.of(p, f)
                value = batch.integral() if batch else None
                if value is not None:
                    return value
        value = self.read(circuits, _masses, powers)
        if value is not None:
            return value
        pairing = self.walk(circuits).pairing
        builder = Builder(union(*(circuit.variables for circuit in circuits)))
        builder.graph(pairing.graph(*powers), pairing.leaves(*powers))
        return defined(evaluation.mass(builder.finish(pairing.root)), f"the integral that {self.purpose} needs")

    def _with_logarithm(self, factors: list[Factor], log_constant: Real) -> Real | None:
        """∫ f·log(c·g), as ∫ f times the mean of log(c·g) under f. None unless f's terms are finite and positive."""
        circuits, powers, log_powers = zip(*factors)
        found = self.read(circuits, _means, powers, log_powers)
        if found is None:
            return None
        log_mass, mean, drift, error = found
        mean_log = total([Real.of(mean).blurred(log_noise=Real.of(error).log), log_constant])
        return times(Real(log_mass).blurred(drift), mean_log)


def _masses(walked: Walked, powers: Sequence[float]) -> list[Real] | None:
    """The integral of each root's product of powers. None unless those of all the leaves are finite."""
    pairing = walked.pairing.for_integrals
    leaves = pairing.leaves(*powers)
    masses = bounded_integrals(leaves).widened(product_drifts(pairing.sides, powers))
    if not (masses.value.log < np.inf).all():
        return None
    graph = pairing.graph(*powers)
    wholes = drifts.output(graph, masses, pairing.roots, pairing.drifts(*powers))
    return [drifts.result(wholes[root], graph, leaves) for root in range(len(wholes))]


def _means(walked: Walked, powers: Sequence[float], log_powers: Sequence[float]) -> list[list[float]] | None:
    """Each root's value in `MeanLogs`. None unless all the terms are finite and positive."""
    pairing = walked.pairing.for_integrals
    graph = pairing.graph(*powers)
    leaves = pairing.leaves(*powers)
    if graph.signed or leaves.signed:
        return None
    # A side outside the logarithm is left out, since its leaves need not have the power 0.
    inside = [side**alpha for side, alpha in zip(pairing.sides, log_powers) if alpha]
    masses = bounded_integrals(leaves)
    found = _mean_logs(leaves, masses, reduce(mul, inside) if inside else leaves**0)
    if found is None:
        return None
    means, errors = found
    masses = masses.widened(product_drifts(pairing.sides, powers))
    of_leaves = columns(masses, means, errors + product_drifts(pairing.sides, log_powers))
    weights = Bounded(graph.weights, pairing.drifts(*powers))
    semiring = MeanLogs(weights, pairing.graph(*log_powers), pairing.drifts(*log_powers))
    values: list[list[float]] = semiring.of(graph, of_leaves)[pairing.roots].tolist()
    return values


def _over(term: Term, variables: Variables) -> Term:
    """The term times the constant 1 on those of the variables that it lacks."""
    names = {name for circuit in term.circuits for name in circuit.names}
    absent = tuple(variable for variable in variables if variable.name not in names)
    return term * Term(powers={constant(absent, 1.0): 1.0}) if absent else term


def _mean_logs(leaves: Leaves, masses: Bounded, arguments: Leaves) -> tuple[Array, Array] | None:
    """The (leaves,) mean of each argument's logarithm under its leaf, and its error. None if one is not finite."""
    means, errors = _ratios(leaves, masses, arguments)
    if not ((masses.value.log < np.inf).all() and np.isfinite(means).all()):
        return None
    # A ratio of two huge logarithms is rough, so the rest is integrated again, measured from the first estimate.
    rough = np.flatnonzero(np.abs(means * masses.value.log_on_support()) > ROUGH)
    if len(rough):
        for _ in range(2):
            rest, errors[rough] = _ratios(
                leaves.take(rough), masses[rough], arguments.take(rough).scaled(-means[rough])
            )
            means[rough] += rest
        errors[rough] += 2 * EPS * np.abs(means[rough])
    return means, errors


@quiet
def _ratios(leaves: Leaves, masses: Bounded, arguments: Leaves) -> tuple[Array, Array]:
    """The (leaves,) values of ∫ leaf·log(argument) / ∫ leaf, and their errors."""
    inverses = Bounded(masses.value**-1, masses.drift)
    ratios = bounded_integrals(leaves * arguments.log()) * inverses
    alive = masses.value.nonzero
    # A leaf so far out that its logarithm has no decimals has no share of the mass either, and its error stays finite.
    errors = np.exp(np.minimum(ratios.widened(EPS).log_error, FAR_DRIFT))
    return np.where(alive, ratios.value.values(), 0.0), np.where(alive, errors, 0.0)
