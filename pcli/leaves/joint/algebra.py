"""Products, powers and logarithms. Gaussians are closed under them; a learned leaf only takes a factor and a box."""

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.quadratics import Quadratics, inverses, least_eigenvalues
from pcli.leaves.joint.stack import Form, Frame, Outlines, Parts, Stack, inexact
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_memory

LEAST_EIGENVALUE = 1e-9  # of a correlation matrix whose inverse keeps seven digits


def as_derived(stack: Stack, purpose: str) -> Derived:
    """Gaussians as exponentials of quadratics."""
    if isinstance(stack, Derived):
        return stack
    if not isinstance(stack, Densities):
        raise NotTractable(stack.form.refusal)
    if not stack.is_gaussian:
        raise inexact(f"{purpose} of a joint leaf with splines or a Student-t base")
    if (least_eigenvalues(stack.scatter) < LEAST_EIGENVALUE).any():
        raise NotTractable(
            f"{purpose} of a joint leaf would keep fewer than seven digits, since its covariance is nearly singular. "
            "Add to its diagonal, or use --estimate N on a query."
        )
    _, log_determinant = np.linalg.slogdet(2 * math.pi * stack.scatter)
    exponent = Quadratics(stack.mean, -log_determinant / 2, np.zeros_like(stack.mean), -inverses(stack.scatter) / 2)
    return Derived.of(stack.form.scope, stack.frame, exponent)


def simplest(stack: Derived) -> Parts:
    """As densities, those leaves that are multiples of a Gaussian."""
    is_normal = ~stack.has_factors & stack.exponent.has_peak()
    normal = np.flatnonzero(is_normal)
    others = np.flatnonzero(~is_normal)
    own = stack.take(normal)
    log_mass, mean, covariance = own.exponent.as_normal()
    densities = Densities.of(Form(stack.form.scope), own.frame.scaled(log_mass), mean, covariance)
    return [(normal, densities), (others, stack.take(others))]


def product(a: Stack, b: Stack) -> Parts:
    """Leaf by leaf, over the union of the two scopes."""
    scope = np.r_[a.form.scope, b.form.scope[~np.isin(b.form.scope, a.form.scope)]]
    for one, other in ((a, b), (b, a)):
        if one.d == len(scope) and isinstance(other, Derived) and other.is_flat.all():
            box = other.frame.widened(one.form.axes_of(other.form.scope), one.d)
            return [(np.arange(len(one)), one.framed(one.frame.times(box)))]
    frames = (stack.frame.widened(Form(scope).axes_of(stack.form.scope), len(scope)) for stack in (a, b))
    frame = Frame.times(*frames)
    try:
        ours, theirs = (as_derived(stack, "a product or a moment").widened(scope) for stack in (a, b))
    except NotTractable as refusal:
        return _whole(Outlines.of(scope, frame, refusal))
    exponent = ours.exponent.plus(theirs.exponent)
    return simplest(Derived.of(scope, ours.frame.times(theirs.frame), exponent, ours.factors + theirs.factors))


def power(stack: Stack, alpha: float) -> Parts:
    frame = stack.frame
    if alpha == 0:
        return _whole(Derived.flat(stack.form.scope, frame._replace(scale=frame.scale**0)))
    stack = as_derived(stack, "a divergence or a quotient" if alpha == -1 else f"the power {alpha:g}")
    factors = []
    if stack.has_factors.any():
        if alpha < 0 or alpha % 1:
            raise inexact(f"the power {alpha:g} of a joint leaf that holds a polynomial or a logarithm")
        require_memory(alpha * stack.numbers.nbytes, "the power of the joint leaves")
        factors = stack.factors * int(alpha)
    frame = frame._replace(scale=stack.frame.scale**alpha)
    return simplest(Derived.of(stack.form.scope, frame, stack.exponent.times(alpha), factors))


@quiet
def logarithm(stack: Stack) -> Parts:
    stack = as_derived(stack, "the logarithm")
    if stack.has_factors.any():
        raise inexact("the logarithm of a joint leaf that holds a polynomial or a logarithm")
    frame = stack.frame
    logs = stack.exponent._replace(constant=frame.scale.log_on_support())
    support = frame._replace(scale=Signed.exp(np.where(frame.nonzero, 0.0, -np.inf)))
    return _whole(Derived.of(stack.form.scope, support, Quadratics.constants(np.zeros(len(stack)), stack.d), [logs]))


def _whole(stack: Stack) -> Parts:
    positions: Array = np.arange(len(stack))
    return [(positions, stack)]
