"""Exact integrals of expressions. The last product is never built: its pair walk only carries numbers."""

from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import NamedTuple

import numpy as np

from pcli.arrays.number import Real, total
from pcli.arrays.ragged import Array
from pcli.arrays.signed import CANCELLED, Signed, quiet
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.rewrite import fit_for_powers
from pcli.inference import evaluation
from pcli.inference.logs import unit_values
from pcli.inference.means import MeanLogs
from pcli.inference.pairs import pair
from pcli.inference.properties import verdict
from pcli.inference.requirements import INTEGRAL, LOGARITHM, for_power, is_natural, require
from pcli.inference.walk.pairing import Pairing
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables, union
from pcli.operations import logarithms
from pcli.operations.marginals import defined
from pcli.operations.products import product, restricted_power
from pcli.operations.sums import constant
from pcli.queries.algebra import Expression, Term, built, times
from pcli.queries.factorised import Factorised
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import note

PRECISION = 1e6  # results promise six digits, so a note tells of any with less than this over their noise
MAX_CANCELLED = 1e8  # a constant this many times the result leaves it half of float64's digits
ROUGH = 1e3  # a mean's rounding is 1e-16 of itself times the log of its mass; past this product it is refined


class Factor(NamedTuple):
    """A circuit's exponent in a term, and its exponent inside the term's logarithm."""

    circuit: Circuit
    power: float = 1.0
    log_power: float = 0.0


class Integrator:
    """Integrates for one query, whose name its refusals give. It walks each pair of circuits once."""

    def __init__(self, purpose: str) -> None:
        self.purpose = purpose
        self._pairings: dict[tuple[Circuit, ...], Pairing] = {}

    def __call__(self, expression: Expression) -> Real:
        """The integral over all the variables of the expression."""
        variables = expression.variables
        values = [
            times(term.coefficient, self._term(_over(term, variables)))
            for term in expression.terms
            if term.coefficient.log > -np.inf
        ]
        whole = total(values)
        log_noise = max((value.log for value in values), default=-np.inf) + np.log(CANCELLED)
        if -np.inf < whole.log < log_noise < np.inf:
            note(f"the terms of {self.purpose} cancel: the integral is 0 to within {Real(log_noise)}")
            return Real.of(0.0)
        if -np.inf < whole.log < log_noise + np.log(PRECISION) < np.inf:
            note(f"the terms of {self.purpose} nearly cancel: the integral is good to within {Real(log_noise)}")
        return defined(whole, f"the integral that {self.purpose} needs")

    def pairing(self, *circuits: Circuit) -> Pairing:
        """Of one circuit or two."""
        if circuits not in self._pairings:
            first, *second = circuits
            self._pairings[circuits] = pair(first, second[0], self.purpose) if second else Pairing.alone(first)
        return self._pairings[circuits]

    def _term(self, term: Term) -> Real:
        """The integral without the coefficient."""
        powers = dict(term.powers)
        if term.logs:
            *others, last = term.logs
            powers |= {self._logarithm(other): 1.0 for other in others}
            factors = self._factors(powers, last.powers)
            value = self._with_logarithm(factors, last.coefficient.log) if len(factors) <= 2 else None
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
                require(circuit, LOGARITHM if log_power else for_power(alpha), self.purpose)
                factors.append(Factor(fit_for_powers(circuit, alpha, log_power), alpha, log_power))
        return factors

    def _without_logarithm(self, factors: list[Factor]) -> Real:
        circuits, powers, _ = zip(*factors)
        if powers == (1, 1):
            for p, f in (circuits, circuits[::-1]):
                batch = Factorised.of(p, f)
                value = batch.integral() if batch else None
                if value is not None:
                    return value
        pairing = self.pairing(*circuits)
        graph = pairing.graph(*powers)
        leaves = pairing.leaves(*powers)
        if (leaves.integrals.log < np.inf).all():
            return Real.of(unit_values(graph, leaves.integrals)[pairing.root])
        builder = Builder(union(*(circuit.variables for circuit in circuits)))
        builder.graph(graph, leaves)
        return defined(evaluation.mass(builder.finish(pairing.root)), f"the integral that {self.purpose} needs")

    def _with_logarithm(self, factors: list[Factor], log_constant: float) -> Real | None:
        """∫ f·log(c·g), as ∫ f times the mean of log(c·g) under f. None unless f's terms are finite and positive."""
        circuits, powers, log_powers = zip(*factors)
        pairing = self.pairing(*circuits)
        graph = pairing.graph(*powers)
        leaves = pairing.leaves(*powers)
        if graph.signed or leaves.signed:
            return None
        # A side outside the logarithm is left out, since its leaves need not have the power 0.
        inside = [side**alpha for side, alpha in zip(pairing.sides, log_powers) if alpha]
        means = _mean_logs(leaves, reduce(mul, inside) if inside else leaves**0)
        if means is None:
            return None
        values = MeanLogs(pairing.graph(*log_powers)).of(graph, np.c_[leaves.integrals.log, means])
        log_mass, mean = values[pairing.root].tolist()
        if abs(log_constant) > MAX_CANCELLED * max(1, abs(mean + log_constant)):
            raise NotTractable(
                f"{self.purpose} would keep fewer than eight digits, "
                f"since a mass is as extreme as exp(±{abs(log_constant):.2g})."
            )
        return times(Real(log_mass), Real.of(mean + log_constant))


def _over(term: Term, variables: Variables) -> Term:
    """The term times the constant 1 on those of the variables that it lacks."""
    names = {name for circuit in term.circuits for name in circuit.names}
    absent = tuple(variable for variable in variables if variable.name not in names)
    return term * Term(powers={constant(absent, 1.0): 1.0}) if absent else term


def _mean_logs(leaves: Leaves, arguments: Leaves) -> Array | None:
    """The (leaves,) mean of each argument's logarithm under its leaf. None if a mass or a mean is not finite."""
    masses = leaves.integrals
    means = _ratios(leaves, arguments)
    if not ((masses.log < np.inf).all() and np.isfinite(means).all()):
        return None
    # A ratio of two huge logarithms is rough, so the rest is integrated again, measured from the first estimate.
    rough = np.flatnonzero(np.abs(means * masses.log_on_support()) > ROUGH)
    if len(rough):
        for _ in range(2):
            means[rough] += _ratios(leaves.take(rough), arguments.take(rough).scaled(-means[rough]))
    return means


@quiet
def _ratios(leaves: Leaves, arguments: Leaves) -> Array:
    """The (leaves,) values of ∫ leaf·log(argument) / ∫ leaf."""
    masses = leaves.integrals
    weighted = (leaves * arguments.log()).integrals
    return np.where(masses.nonzero, Signed(weighted.log - masses.log, weighted.negative).values(), 0.0)
