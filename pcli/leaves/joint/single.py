"""To and from leaves on one variable. Within a circuit, a joint leaf is always on several."""

from functools import reduce
from operator import mul

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.quadratics import Quadratics
from pcli.leaves.joint.stack import Frame, Outlines, Parts, Stack, alike, inexact
from pcli.leaves.real import gaussian_forms
from pcli.leaves.real.family import RealLeaves


def lifted(leaves: RealLeaves) -> Parts:
    """Real leaves as stacks on one variable, which can multiply joint ones."""
    parts: Parts = []
    is_constant = np.isin(leaves.names(), ["constant", "uniform"])
    found = gaussian_forms.parabolas(leaves).found
    for own in alike(np.c_[leaves.variable, found, is_constant]):
        parts.append((own, _stack_of(leaves.take(own))))
    return parts


def _stack_of(leaves: RealLeaves) -> Stack:
    """For leaves on one variable."""
    scope = leaves.variable[:1]
    found, scale, exponents, factors, logarithms = gaussian_forms.parabolas(leaves)
    frame = Frame(scale, leaves.low[:, None], leaves.high[:, None])
    if not found.all():
        refusal = inexact("the product of a joint leaf and a leaf that is not Gaussian, polynomial or constant")
        return Outlines.of(scope, frame.scaled(np.where(leaves.nonzero(), 0, -np.inf)), refusal)

    def total(parabolas: Array) -> Quadratics:
        """Of (terms, leaves, 4)."""
        terms = (Quadratics.unpacked(term, 1) for term in parabolas)
        return reduce(Quadratics.plus, terms, Quadratics.constants(np.zeros(len(leaves)), 1))

    polynomials = [Quadratics.unpacked(factor, 1) for factor in factors]
    return Derived.of(scope, frame, total(exponents), [*polynomials, *map(total, logarithms)])


def lowered(stack: Stack) -> RealLeaves:
    """A stack on one variable as real leaves."""
    (variable,) = stack.form.scope.tolist()
    if isinstance(stack, Densities):
        deviation = np.sqrt(stack.scatter[:, 0, 0])
        leaves = gaussian_forms.students(variable, stack.mean[:, 0], deviation, stack.form.freedom, stack.form.splines)
    else:
        assert isinstance(stack, Derived)
        factors = (gaussian_forms.polynomials(variable, factor.packed()) for factor in stack.factors)
        leaves = reduce(mul, factors, gaussian_forms.exponentials(variable, stack.exponent.packed()))
    frame = stack.frame
    return gaussian_forms.signed(leaves, frame.scale).within(frame.low[:, 0].copy(), frame.high[:, 0].copy())
