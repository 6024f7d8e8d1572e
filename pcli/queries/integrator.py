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
from pcli.circuit.graph import SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.inference import evaluation
from pcli.inference.pairing import pair
from pcli.inference.properties import verdict
from pcli.inference.requirements import INTEGRAL, LOGARITHM, for_power, is_natural, require
from pcli.inference.walk import Pairing
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import union
from pcli.operations import logarithms
from pcli.operations.marginals import defined
from pcli.operations.products import product, restricted_power
from pcli.operations.sums import constant
from pcli.queries.algebra import Expression, Term, built, times
from pcli.queries.factorised import Factorised
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import note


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
        self._sparse: dict[Circuit, Circuit] = {}

    def __call__(self, expression: Expression) -> Real:
        """The integral over all the variables of the expression."""
        values, variables = [], expression.variables
        for term in (term for term in expression.terms if term.coefficient.log > -np.inf):
            names = {name for circuit in term.circuits for name in circuit.names}
            if absent := tuple(variable for variable in variables if variable.name not in names):
                term = term * Term(powers={constant(absent, 1.0): 1.0})
            values.append(times(term.coefficient, self._term(term)))
        whole, noise = total(values), max((value.log for value in values), default=-np.inf) + np.log(CANCELLED)
        if -np.inf < whole.log < noise < np.inf:
            note(f"the terms of {self.purpose} cancel: the integral is 0 to within {Real(noise)}")
            return Real.of(0.0)
        if -np.inf < whole.log < noise + np.log(1e6) < np.inf:
            note(f"the terms of {self.purpose} nearly cancel: the integral is good to within {Real(noise)}")
        return defined(whole, f"the integral that {self.purpose} needs")

    def pairing(self, *circuits: Circuit) -> Pairing:
        if circuits not in self._pairings:
            self._pairings[circuits] = (
                Pairing.alone(*circuits) if len(circuits) == 1 else pair(circuits[0], circuits[1], self.purpose)
            )
        return self._pairings[circuits]

    def sparse(self, circuit: Circuit) -> Circuit:
        if circuit not in self._sparse:
            self._sparse[circuit] = lowered(circuit)
        return self._sparse[circuit]

    def _term(self, term: Term) -> Real:
        """The integral without the coefficient."""
        if term.logs:
            *others, last = term.logs
            inner = {logarithms.log(built(log, self.purpose)): 1.0 for log in others}
            factors = self._factors({**term.powers, **inner}, last.powers)
            if len(factors) <= 2 and (value := self._with_logarithm(factors, last.coefficient.log)) is not None:
                return value
            # More circuits than one walk takes, or signs or infinities in the way: build the logarithm after all.
            term = Term(powers={**term.powers, **inner, logarithms.log(built(last, self.purpose)): 1.0})
        factors = self._factors(term.powers, {})
        if len(factors) > 2:
            parts = (restricted_power(factor.circuit, factor.power, self.purpose) for factor in factors[:-1])
            factors = [Factor(reduce(lambda p, q: product(p, q, self.purpose), parts)), factors[-1]]
        return self._plain(factors) if factors else Real.of(1.0)

    def _factors(self, powers: Mapping[Circuit, float], in_log: Mapping[Circuit, float]) -> list[Factor]:
        factors = []
        for circuit in dict.fromkeys([*powers, *in_log]):
            alpha, log_power = powers.get(circuit, 0.0), in_log.get(circuit, 0.0)
            require(circuit, INTEGRAL, self.purpose)
            if alpha == 1 and not log_power:
                factors.append(Factor(circuit))
            elif is_natural(alpha) and not log_power and not verdict(circuit, "deterministic"):
                half = restricted_power(circuit, alpha // 2, self.purpose)
                factors += [Factor(half), Factor(product(half, circuit, self.purpose) if alpha % 2 else half)]
            else:
                require(circuit, LOGARITHM if log_power else for_power(alpha), self.purpose)
                factors.append(Factor(self.sparse(circuit), alpha, log_power))
        return factors

    def _integrand(self, factors: list[Factor]) -> tuple[Pairing, Graph, Leaves]:
        """Powers of a deterministic circuit have its graph, so they go on the weights and leaves after the walk."""
        pairing = self.pairing(*(factor.circuit for factor in factors))
        weights = reduce(mul, (w if f.power == 1 else w**f.power for w, f in zip(pairing.weights, factors)))
        leaves = reduce(mul, (leaves**factor.power for leaves, factor in zip(pairing.leaves, factors)))
        return pairing, pairing.graph.reweighted(weights), leaves

    def _plain(self, factors: list[Factor]) -> Real:
        if len(factors) == 2 and all(factor.power == 1 for factor in factors):
            for p, f in (factors, factors[::-1]):
                if (batch := Factorised.of(p.circuit, f.circuit)) and (value := batch.integral()) is not None:
                    return value
        pairing, graph, leaves = self._integrand(factors)
        variables = union(*(factor.circuit.variables for factor in factors))
        if (leaves.integrals.log < np.inf).all():
            return Real.of(graph.evaluate(leaves.integrals)[pairing.roots[0]])
        builder = Builder(variables)
        builder.graph(graph, leaves)
        return defined(evaluation.mass(builder.finish(pairing.roots[0])), f"the integral that {self.purpose} needs")

    def _with_logarithm(self, factors: list[Factor], constant: float) -> Real | None:
        """∫ f·log g as ∫ f times the mean of log g under f. None unless f is a sparse circuit of finite positive terms."""
        pairing, graph, leaves = self._integrand(factors)
        if graph.dense or graph.signed or leaves.signs[1].any():
            return None
        inside = [
            (w, sides, f.log_power) for w, sides, f in zip(pairing.weights, pairing.leaves, factors) if f.log_power
        ]
        argument = reduce(mul, (sides**power for _, sides, power in inside)) if inside else leaves**0
        masses, means = leaves.integrals, _mean_logs(leaves, argument)
        if not ((masses.log < np.inf).all() and np.isfinite(means).all()):
            return None
        # A ratio of two huge logarithms is rough, so the rest is integrated again, measured from the first estimate.
        rough = np.flatnonzero(np.abs(means) * np.abs(np.where(masses.nonzero, masses.log, 0)) > 1e3)
        for _ in range(2 if len(rough) else 0):
            means[rough] += _mean_logs(leaves.take(rough), argument.take(rough).scaled(-means[rough]))
        of_edges = sum((power * np.where(w.nonzero, w.log, 0.0) for w, _, power in inside), np.zeros(len(graph.inputs)))
        log_mass, mean = (array[pairing.roots[0]] for array in _mean_along_paths(graph, masses, means, of_edges))
        if abs(constant) > 1e8 * max(1, abs(mean + constant)):
            raise NotTractable(
                f"{self.purpose} would keep fewer than eight digits, since a mass is as extreme as exp(±{abs(constant):.2g})."
            )
        return times(Real(log_mass), Real.of(float(mean) + constant))


@quiet
def _mean_logs(leaves: Leaves, arguments: Leaves) -> Array:
    """The mean of each argument's logarithm under its leaf."""
    masses, weighted = leaves.integrals, (leaves * arguments.log()).integrals
    return np.where(masses.nonzero, Signed(weighted.log - masses.log, weighted.negative).values(), 0.0)


@quiet
def _mean_along_paths(graph: Graph, masses: Signed, of_leaves: Array, of_edges: Array) -> tuple[Array, Array]:
    """Each unit's log mass, and the mean under it of a sum of numbers on the edges and the leaves."""
    log = graph.allocate(masses.log)
    mean = graph.allocate(of_leaves)
    for layer in graph.layers:
        below, means = log[layer.inputs], mean[layer.inputs]
        if layer.kind == SUM:
            below += graph.weights.log[layer.edges]
            top = np.maximum(layer.reduce(np.maximum, below, -np.inf), -np.finfo(float).max)
            shares = np.exp(below - layer.repeat(top))
            whole = layer.reduce(np.add, shares, 0.0)
            log[layer.units] = np.log(whole) + top
            mean[layer.units] = layer.reduce(np.add, shares * (means + of_edges[layer.edges]), 0.0) / np.maximum(
                whole, 1
            )
        else:
            log[layer.units], mean[layer.units] = layer.reduce(np.add, below, 0.0), layer.reduce(np.add, means, 0.0)
    return log, mean
