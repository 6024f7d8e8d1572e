"""The integrals ∫ f·g of many pairs of densities on two linear splines, as one product of matrices.

One Gauss-Legendre grid resolves every f and every g, so each is evaluated once, however many pairs it is in. The grid
ignores what lies very far out in a normal tail, and a pair that overlaps only there is left to others.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.real.bases import LOG_PEAKS, Base, is_density
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.quadrature import ORDER, rule
from pcli.leaves.real.segments import Segments, by_splines

REACH = 25.0  # deviations, beyond which a normal counts as flat: a product of two such values is still a full float64
# What a normal's log may change by over a panel. 16 nodes integrate exp(c·t) on (−1, 1) to 1e-14 up to this c.
MOST_CHANGE = 11.0
NEAR_PEAK = 3.0  # stands in for a normal's gradient where that vanishes, and so keeps panels to about two deviations
T3_STEP = 0.7  # of asinh(y) over a panel, which keeps the poles of t₃ at ±i√3 about a panel's width away
LOG_UNRESOLVED = MOST_CHANGE - REACH**2 / 2  # of a normal's peak: how high it can be in a panel that passes its reach
LOG_DIGITS = 30.0  # an integral so far above what is unresolved has thirteen digits
PAIRS_PER_FLOW = 4  # a flow on the grid costs about what so many pairs cost by themselves, on 300 knots
ENTRIES_PER_PAIR = 16  # of the matrix, at most, which bounds its memory by that of the leaves
MAX_ROUNDS = 100  # of halving: room for scales that differ by 1e30
PANELS_PER_PAIR = 16  # with a finer grid than this, integrating each pair by itself is quicker
VALUES_AT_ONCE = 1 << 18  # 2 MiB of flows times nodes


class _Panels(NamedTuple):
    """Stretches on which two splines are straight."""

    z: Array  # (2, panels): each spline at the panel's left end
    rise: Array  # (2, panels): over the panel
    weight: Array  # (panels,): the integral of the product of both slopes

    def take(self, panels: Array | slice) -> _Panels:
        return _Panels(*(column[..., panels] for column in self))

    @staticmethod
    def join(parts: list[_Panels]) -> _Panels:
        return _Panels(*(np.concatenate(columns, axis=-1) for columns in zip(*parts)))

    def halved(self) -> _Panels:
        left = _Panels(self.z, self.rise / 2, self.weight / 2)
        return _Panels.join([left, left._replace(z=self.z + left.rise)])


class _Side(NamedTuple):
    """The densities base(a·z + b) on one spline, as (flows,) arrays. Their heights are in units of the base's peak."""

    a: Array
    b: Array
    student: Array

    @staticmethod
    def of(flows: Flows, chosen: Array) -> _Side:
        a, b = flows.maps[chosen].T
        return _Side(a, b, flows.base[chosen] == Base.T3)

    def y(self, z: Array) -> Array:
        """From (points,) to (flows, points)."""
        y = np.multiply.outer(self.a, z)
        y += self.b[:, None]
        return y

    def heights(self, z: Array) -> Array:
        """From (points,) to (flows, points)."""
        squares = self.y(z)
        squares *= squares
        of_students = (1 + squares[self.student] / 3) ** -2
        np.minimum(squares, REACH**2, out=squares)
        squares *= -0.5
        heights = np.exp(squares, out=squares)
        heights[self.student] = of_students
        return heights

    def steps(self, z: Array) -> Array:
        """From (points,) to (flows, points): a scale on which a panel may be at most 1 wide."""
        y = self.y(z)
        near = y.clip(-REACH, REACH)
        steps = near * (np.abs(near) / 2 + NEAR_PEAK) / MOST_CHANGE
        steps[self.student] = np.arcsinh(y[self.student]) / T3_STEP
        return steps


@quiet
def log_integrals(leaves: FlowProducts) -> Array:
    """(leaves,): the log of the integral of its powers, or nan where this way does not apply or does not pay."""
    result = np.full(len(leaves), np.nan)
    flows = leaves.flows
    suits = leaves.per_factor(is_density(flows.base) & flows.is_linear & ~flows.is_affine, False)
    suits &= leaves.powers.exponent == 1
    found = (leaves.factor_counts == 2) & (suits.sum(axis=1) == 2) & ~leaves.interval.has_end
    found &= (leaves.bases == Base.NORMAL).any(axis=1)
    for group, segments in by_splines(leaves, np.flatnonzero(found)):
        left, row = np.unique(leaves.powers.flow[group, 0], return_inverse=True)
        right, column = np.unique(leaves.powers.flow[group, 1], return_inverse=True)
        if max(PAIRS_PER_FLOW * (len(left) + len(right)), len(left) * len(right) / ENTRIES_PER_PAIR) <= len(group):
            result[group] = _log_matrix(flows, (left, right), segments, PANELS_PER_PAIR * len(group))[row, column]
    return result


def _log_matrix(flows: Flows, chosen: tuple[Array, Array], segments: Segments, most_panels: int) -> Array:
    """The (left, right) log integrals of two lists of flows, each on one spline, with nan for those in doubt."""
    sides = [_Side.of(flows, own) for own in chosen]
    left, right = sides
    at_once = max(1, VALUES_AT_ONCE // (len(left.a) + len(right.a)))
    panels = _refined(_first_panels(flows, chosen, segments), sides, at_once, most_panels)
    if panels is None:
        return np.full((len(left.a), len(right.a)), np.nan)

    nodes, weights, _ = rule()
    total = panels.weight.sum()
    z = (panels.z[:, :, None] + panels.rise[:, :, None] * nodes).reshape(2, -1)
    shares = np.outer(panels.weight / total, weights).ravel()
    sums = np.zeros((len(left.a), len(right.a)))
    for start in range(0, len(shares), max(ORDER, at_once)):
        run = slice(start, start + max(ORDER, at_once))
        sums += (left.heights(z[0, run]) * shares[run]) @ right.heights(z[1, run]).T

    # Beyond the grid a normal has less mass than its unresolved height, and the other factor is at most its peak.
    both = np.concatenate(chosen)
    beyond = flows.splines.steepest()[flows.spline[both]].max() / flows.maps[both, 0].min()
    logs = np.log(sums) + np.log(total)
    trusted = np.isfinite(logs) & (logs > LOG_UNRESOLVED + np.log(total + beyond) + LOG_DIGITS)
    of_left, of_right = (
        np.log(side.a) + np.where(side.student, LOG_PEAKS[Base.T3], LOG_PEAKS[Base.NORMAL]) for side in sides
    )
    return np.where(trusted, logs + of_left[:, None] + of_right, np.nan)


def _first_panels(flows: Flows, chosen: tuple[Array, Array], segments: Segments) -> _Panels:
    """The bounded segments, and two more that go on to the reach of every normal."""
    both = np.concatenate(chosen)
    reaches = flows.inverse(both[flows.base[both] == Base.NORMAL, None], np.array([-REACH, REACH]))
    cuts = np.unique(np.r_[segments.anchor, reaches.min(), reaches.max()])
    spline = flows.spline[[own[0] for own in chosen]]
    z, slope = flows.splines.along(flows.splines.locate(spline[:, None], cuts[:-1]), cuts[:-1])
    rise = slope * np.diff(cuts)
    return _Panels(z, rise, rise[0] * slope[1])


def _refined(panels: _Panels, sides: list[_Side], at_once: int, most: int) -> _Panels | None:
    """Halve the panels until each resolves every flow. None if that takes more than `most` of them."""
    done = []
    for _ in range(MAX_ROUNDS):
        starts = range(0, len(panels.weight), at_once)
        good = np.concatenate([_resolves(panels.take(slice(start, start + at_once)), sides) for start in starts])
        done.append(panels.take(good))
        if good.all():
            return _Panels.join(done)
        panels = panels.take(~good).halved()
        if len(panels.weight) > most:
            break
    return None


def _resolves(panels: _Panels, sides: list[_Side]) -> Array:
    """(panels,)"""
    widths = [side.steps(z + rise) - side.steps(z) for side, z, rise in zip(sides, panels.z, panels.rise)]
    return np.concatenate(widths).max(axis=0) <= 1
