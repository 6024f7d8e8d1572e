"""Joint leaves with some of their variables observed or integrated out, as functions of the others."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.joint import algebra
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.quadratics import Quadratics, applied, block
from pcli.leaves.joint.stack import Parts, Stack, alike, inexact
from pcli.runtime.errors import NotTractable

WHOLE_ROWS = "`pcli eval` takes rows with those cells empty, and `pcli sample` gives rows without the other columns."


@quiet
def section(stack: Stack, x: Array, gone: Array) -> Parts:
    """Without the variables that (d,) `gone` flags. Each is at its value in (d,) x, or integrated out if that is nan."""
    seen = gone & ~np.isnan(x)
    if seen.any():
        stack = _observed(stack, np.where(seen, x, np.nan))
    kept = np.flatnonzero(~gone[~seen])
    out = np.flatnonzero(gone[~seen])
    if stack.frame.cut[:, out].any():
        raise inexact("integrating out a variable on which a joint leaf is cut to an interval", WHOLE_ROWS)
    if isinstance(stack, Densities):
        form = stack.form.on(kept)
        marginal = Densities.of(form, stack.frame.on(kept), stack.mean[:, kept], block(stack.scatter, kept, kept))
        return [(np.arange(len(stack)), marginal)]
    assert isinstance(stack, Derived)
    if not len(out):
        return algebra.simplest(stack)
    involved = np.array([own.depends[:, out].any(axis=1) for own in (stack.exponent, *stack.factors)]).T
    marginals = ((own, _marginal(stack.take(own), kept, out)) for own in alike(involved))
    return [(own[leaves], part) for own, marginal in marginals for leaves, part in algebra.simplest(marginal)]


def _observed(stack: Stack, x: Array) -> Stack:
    """As functions of the gaps of (d,) x."""
    if isinstance(stack, Derived):
        return stack.observed(np.tile(x, (len(stack), 1)))
    assert isinstance(stack, Densities)
    ((_, law),) = stack.conditionals(x[:, None])
    logs = law.log_values[:, 0]
    frame = stack.frame.on(law.gaps)._replace(scale=replace(stack.frame.scale, log=logs))
    mean = law.mean[:, :, 0]
    scatter = law.scatter * law.stretch[:, :, None] ** 2
    if not (np.isfinite(mean).all() and np.isfinite(scatter).all()):
        raise NotTractable("the observed values lie so far out that float64 cannot hold what follows from them.")
    return Densities.of(replace(stack.form.on(law.gaps), freedom=law.freedom), frame, mean, scatter)


def _marginal(stack: Derived, kept: Array, out: Array) -> Derived:
    """On the `kept` axes. Given those, the others are normal, about a mean that is linear in them."""
    exponent = stack.exponent
    if not exponent.on(out).has_peak().all():
        raise NotTractable("a joint leaf has no finite integral over the variables that are to be integrated out.")
    if sum(factor.depends[:, out].any() for factor in stack.factors) > 1:
        raise inexact("integrating variables out of a joint leaf with several polynomials in them", WHOLE_ROWS)
    log_mass, mean, covariance = exponent.on(out).as_normal()
    origin = exponent.centre.copy()
    origin[:, out] = mean
    matrix = np.zeros((len(stack), stack.d, len(kept)))
    matrix[:, kept] = np.eye(len(kept))
    matrix[:, out] = 2 * covariance @ block(exponent.curvature, out, kept)

    def mean_of(factor: Quadratics) -> Quadratics:
        spread = (block(factor.curvature, out, out) * covariance).sum(axis=(1, 2))
        on_the_mean = factor.about(origin).through(matrix, origin[:, kept])
        return on_the_mean._replace(constant=on_the_mean.constant + spread)

    slope = applied(matrix.swapaxes(1, 2), exponent.slope)
    curvature = exponent.through(matrix, origin[:, kept]).curvature
    rest = Quadratics(origin[:, kept], log_mass, slope, curvature)
    return Derived.of(stack.form.scope[kept], stack.frame.on(kept), rest, list(map(mean_of, stack.factors)))
