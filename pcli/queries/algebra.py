"""Expressions in circuits, kept as sums of terms so that no circuit is built until one has to be.

A term is a number times powers of circuits times logarithms of such products. Products distribute over sums,
and powers of one circuit merge, so (p − q)·log(p/q) is two terms that each need only one pair walk.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from pcli.arrays import arithmetic
from pcli.arrays.arithmetic import ONE, is_zero, times
from pcli.arrays.digits import is_rough
from pcli.arrays.number import Real, total
from pcli.circuit.circuit import Circuit
from pcli.inference.properties import verdict
from pcli.inference.requirements import is_natural
from pcli.leaves.variables import Variables, union
from pcli.operations import logarithms, sums
from pcli.operations.products import product, restricted_power
from pcli.runtime.errors import NotTractable

MAX_TERMS = 256  # beyond this, multiplying circuits is cheaper than distributing them
MAX_DISTRIBUTED_POWER = 8  # (a + b)^8 has 2^8 = MAX_TERMS terms before they merge


@dataclass(frozen=True)
class Term:
    """coefficient · ∏ circuit^power · ∏ log(term)."""

    coefficient: Real = ONE
    powers: Mapping[Circuit, float] = field(default_factory=dict)  # a power 0 is the support
    logs: tuple[Term, ...] = ()  # each without logarithms of its own

    def __mul__(self, other: Term) -> Term:
        powers = dict(self.powers)
        for circuit, power in other.powers.items():
            powers[circuit] = powers.get(circuit, 0) + power
        return Term(times(self.coefficient, other.coefficient), powers, self.logs + other.logs)

    @property
    def circuits(self) -> list[Circuit]:
        """Each circuit once, with those inside the logarithms last."""
        inside = [circuit for log in self.logs for circuit in log.powers]
        return list(dict.fromkeys([*self.powers, *inside]))

    @property
    def positive(self) -> bool:
        """Whether real powers and logarithms distribute over its factors."""
        scale_is_positive = not self.coefficient.negative and self.coefficient.log > -math.inf
        return scale_is_positive and not self.logs and all(verdict(c, "non_negative") for c in self.powers)


@dataclass(frozen=True)
class Expression:
    """A sum of terms, no two of which differ only in their coefficients."""

    terms: tuple[Term, ...]

    @staticmethod
    def of(value: Expression | Circuit | float) -> Expression:
        if isinstance(value, Expression):
            return value
        term = Term(powers={value: 1.0}) if isinstance(value, Circuit) else Term(Real.of(value))
        return Expression((term,))

    @property
    def variables(self) -> Variables:
        return union(*(circuit.variables for term in self.terms for circuit in term.circuits))

    @property
    def is_monomial(self) -> bool:
        """Whether it is just a number times powers of circuits."""
        return len(self.terms) == 1 and not self.terms[0].logs

    def __add__(self, other: Expression | float) -> Expression:
        terms = list(self.terms)
        for term in Expression.of(other).terms:
            for at, known in enumerate(terms):
                if known.powers == term.powers and known.logs == term.logs:
                    terms[at] = replace(term, coefficient=total([known.coefficient, term.coefficient]))
                    break
            else:
                terms.append(term)
        return Expression(tuple(terms))

    def __neg__(self) -> Expression:
        return self * -1.0

    def __sub__(self, other: Expression | float) -> Expression:
        return self + -Expression.of(other)

    def __mul__(self, other: Expression | float) -> Expression:
        left = self
        right = Expression.of(other)
        if len(left.terms) * len(right.terms) > MAX_TERMS:
            left = left.collapsed("a product")
            right = right.collapsed("a product")
        products = (Expression((a * b,)) for a in left.terms for b in right.terms)
        return reduce(Expression.__add__, products)

    def __truediv__(self, other: Expression) -> Expression:
        return self * other**-1

    def __pow__(self, alpha: float) -> Expression:
        """The power on the support."""
        if not self.is_monomial and is_natural(alpha) and alpha <= MAX_DISTRIBUTED_POWER:
            return reduce(Expression.__mul__, [self] * int(alpha))
        term = self.terms[0]
        distributes = self.is_monomial and (alpha % 1 == 0 or term.positive)
        if not distributes:
            purpose = f"the power {alpha:g}"
            return Expression.of(restricted_power(self.circuit(purpose), alpha, purpose))
        powers = {circuit: exponent * alpha for circuit, exponent in term.powers.items()}
        coefficient = (
            term.coefficient if is_zero(term.coefficient) else arithmetic.power(term.coefficient, Real.of(alpha))
        )
        return Expression((Term(coefficient, powers),))

    def log(self) -> Expression:
        """The logarithm on the support."""
        if len(self.terms) == 1 and self.terms[0].positive:
            return Expression((Term(logs=self.terms),))
        return Expression.of(logarithms.log(self.circuit("log")))

    def without_errors(self) -> Expression:
        """With its coefficients taken as exact."""
        return Expression(tuple(replace(term, coefficient=Real.of(term.coefficient.signed)) for term in self.terms))

    def collapsed(self, purpose: str) -> Expression:
        """The same function as one term."""
        return self if len(self.terms) == 1 else Expression.of(self.circuit(purpose))

    def circuit(self, purpose: str) -> Circuit:
        """Build the circuit, by the operations of Table 1."""
        if len(self.terms) == 1:
            return built(self.terms[0], purpose)
        parts = [built(replace(term, coefficient=ONE), purpose) for term in self.terms]
        return sums.add(*parts, weights=[_weight(term, purpose) for term in self.terms])


def built(term: Term, purpose: str) -> Circuit:
    """A term as one circuit. `purpose` is for the refusals."""
    factors = [restricted_power(circuit, alpha, purpose) for circuit, alpha in term.powers.items()]
    factors += [logarithms.log(built(log, purpose)) for log in term.logs]
    result = reduce(lambda p, q: product(p, q, purpose), factors) if factors else sums.constant((), 1.0)
    weight = _weight(term, purpose)
    return result if weight == ONE else sums.scale(result, weight)


def _weight(term: Term, purpose: str) -> Real:
    """The coefficient, for a circuit. That keeps no error, so it takes none that matters."""
    if is_rough(term.coefficient):
        bound = term.coefficient.error_bound.rounded(2)
        raise NotTractable(
            f"{purpose} needs a circuit with the weight {term.coefficient.rounded(3)}, which rounding has left "
            f"uncertain by {bound}. Write it with terms that cancel less."
        )
    return term.coefficient


def log(expression: Expression) -> Expression:
    return expression.log()
