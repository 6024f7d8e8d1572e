"""Where the polynomials in real leaves are zero, and the signs and poles that follow from that."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real import polynomials, values
from pcli.leaves.real.bases import Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.runtime.errors import NotTractable

SAME_POINT = 1e-15  # relative: a few of float64's steps of 2e-16
ROUNDING = 1e-14  # relative: what a few dozen rounded operations can be off by
NEARLY_ZERO = 1e-9  # of a polynomial's terms. A dip this deep counts as a root; a shallower one would add panels


def roots(leaves: FlowProducts, leaf: int) -> Array:
    """The sorted (roots,) of one leaf's polynomials."""
    found = [_roots_of_flow(leaves.flows, flow) for flow, _ in _polynomials(leaves, leaf)]
    return np.unique(np.concatenate([np.zeros(0), *found]))


def _polynomials(leaves: FlowProducts, leaf: int) -> list[tuple[int, float]]:
    """The flow and the exponent of each polynomial factor of one leaf."""
    used = leaves.powers.take(slice(leaf, leaf + 1))
    factors = zip(used.flow[used.in_use], used.exponent[used.in_use])
    return [(flow, exponent) for flow, exponent in factors if leaves.flows.base[flow] == Base.POLYNOMIAL]


@quiet
def _roots_of_flow(flows: Flows, flow: int) -> Array:
    """The (roots,) x at which a polynomial flow is zero, or nearly so."""
    terms = flows.terms_of(flow)
    complex_roots, _ = polynomials.factored(terms)
    value, size = polynomials.value_and_size(terms, complex_roots.real)
    y = complex_roots.real[(complex_roots.imag == 0) | (value <= NEARLY_ZERO * size)]
    return flows.inverse(np.full(len(y), flow), y)


def signs(leaves: FlowProducts) -> tuple[Array, Array]:
    """Two (leaves,) flags: whether it can be positive, and whether it can be negative."""
    either = leaves.holds_varying_logarithm
    flipped = leaves.scale.negative ^ np.logical_xor.reduce(leaves.logarithms.constant < 0, axis=1)
    positive = ~flipped | either
    negative = flipped | either
    for leaf in np.flatnonzero(leaves.powers.odd.any(axis=1) & ~either & leaves.nonzero).tolist():
        found = values.at(leaves.one(leaf), _between_roots(leaves, leaf)[None])
        positive[leaf] = not found.negative.all()
        negative[leaf] = found.negative.any()
    return positive & leaves.nonzero, negative & leaves.nonzero


def _between_roots(leaves: FlowProducts, leaf: int) -> Array:
    """(points,): one in each stretch of constant sign, leaving out the slivers that rounding opens at a double root."""
    low = leaves.interval.low[leaf]
    high = leaves.interval.high[leaf]
    zeros = roots(leaves, leaf)
    cuts = np.r_[low, zeros[(low < zeros) & (zeros < high)], high]
    beyond_all = 1 + 2 * np.abs(cuts[np.isfinite(cuts)]).max(initial=0)
    cuts = cuts.clip(-beyond_all, beyond_all)
    middles = (cuts[:-1] + cuts[1:]) / 2
    clear = np.ones(len(middles), bool)
    for flow in leaves.powers.flow[leaf, leaves.powers.odd[leaf]]:
        y = leaves.flows.forward(np.full(len(middles), flow), middles)
        value, size = polynomials.value_and_size(leaves.flows.terms_of(flow), y)
        clear &= value > ROUNDING * size
    return middles[clear] if clear.any() else middles


def has_pole(leaves: FlowProducts, leaf: int) -> bool:
    """Whether one leaf's integral diverges at a root of a polynomial that it divides by. It refuses when in doubt."""
    low = leaves.interval.low[leaf]
    high = leaves.interval.high[leaf]
    orders = {}
    for root in roots(leaves, leaf):
        margin = ROUNDING * abs(root)
        if low <= root + margin and root - margin <= high:
            orders[root] = _order(leaves, leaf, root)
    if not orders:
        return False
    worst = min(orders, key=orders.__getitem__)
    if orders[worst] >= 0:
        return False
    positive, negative = signs(leaves.one(leaf))
    has_one_sign = not (positive[0] and negative[0])
    if orders[worst] <= -1 and low <= worst <= high and has_one_sign:
        return True
    raise _unclear_pole(worst)


def _order(leaves: FlowProducts, leaf: int, root: float) -> float:
    """The n for which a leaf behaves as |x − root|ⁿ. It refuses a pole whose order depends on rounding."""
    exact = 0.0
    seeming = 0.0
    for flow, exponent in _polynomials(leaves, leaf):
        times, seeming_times = _multiplicity(leaves.flows, flow, root)
        exact += exponent * times
        seeming += exponent * seeming_times
    if min(exact, seeming) < 0 and exact != seeming:
        raise _unclear_pole(root)
    return exact


def _multiplicity(flows: Flows, flow: int, x: float) -> tuple[int, int]:
    """How often x is a root of a polynomial flow, and how often it could be with other rounding of the coefficients."""
    terms = flows.terms_of(flow)
    complex_roots, orders = polynomials.factored(terms)
    places = flows.inverse(np.full(len(complex_roots), flow), complex_roots.real)
    here = (complex_roots.imag == 0) & (np.abs(places - x) <= SAME_POINT * abs(x))
    y = complex_roots.real[here][:1] if here.any() else flows.forward(np.array([flow]), np.array([x]))
    seeming = 0  # the number of derivatives that vanish but for rounding
    while len(terms) > 1:
        value, size = polynomials.value_and_size(terms, y)
        if not (value <= ROUNDING * size).all():
            break
        terms = polynomials.derivative(terms)
        seeming += 1
    return int(orders[here].sum()), seeming


def _unclear_pole(root: float) -> NotTractable:
    shown = root + 0.0  # never −0
    return NotTractable(
        f"the integrand divides by a polynomial that is zero at {shown:.6g}, or nearly, and pcli cannot integrate "
        "across poles of this kind. Cut the leaf away from its root with within=A,B."
    )
