"""Values for the gaps of rows under densities: a draw, or the peak."""

from __future__ import annotations  # or naming np.random would load it

import math

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.joint import student
from pcli.leaves.joint.conditionals import Conditional
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.quadratics import diagonals

LEAST_SHARE = 2.0**-54  # in place of a uniform draw of 0, whose quantile is infinite


@quiet
def sampled(leaf: Densities, x: Array, rng: np.random.Generator) -> Array:
    """(d, rows) cells with their gaps drawn from one leaf. A cut variable comes first, and the others given it."""
    x = x.copy()
    if leaf.frame.cut.any():
        for rows, law in leaf.conditionals(x.copy()):
            for gap, _, low, high, _ in law.intervals():
                t = student.quantile(law.freedom, low, high, np.maximum(rng.random(low.shape), LEAST_SHARE))
                x[law.gaps[gap], rows] = _cells(law, gap, law.mean[:, gap] + law.deviation(gap) * t)[0]
    for rows, law in leaf.conditionals(x.copy()):
        noise = law.root @ rng.standard_normal(law.mean.shape) * law.stretch
        if law.freedom < math.inf:
            noise *= np.sqrt(law.freedom / rng.chisquare(law.freedom, len(rows)))
        x[law.gaps[:, None], rows] = _all_cells(law, law.mean + noise)[0]
    return x


def maximized(leaf: Densities, x: Array) -> Array:
    """(d, rows) cells with their gaps at one leaf's `peaks`."""
    x = x.copy()
    for rows, law in leaf.conditionals(x.copy()):
        cells, _ = peaks(law)
        x[law.gaps[:, None], rows] = cells[0]
    return x


@quiet
def peaks(law: Conditional) -> tuple[Array, Array]:
    """The (leaves, gaps, rows) cells at which the base is highest, and the leaves' (leaves, rows) logs there.

    Without splines these are the leaves' modes. With them, the slopes may put the mode elsewhere.
    """
    z = law.mean.copy()
    distance = np.zeros(law.stretch.shape)
    for gap, leaves, low, high, _ in law.intervals():
        distance[leaves] = np.clip(0, low, high)
        pull = law.scatter[leaves, gap] / np.sqrt(law.scatter[leaves, gap, gap, None])
        z[leaves] += pull[:, :, None] * (distance * law.stretch)[leaves, None]
    cells = _all_cells(law, z)
    log_volume = np.log(diagonals(law.root)).sum(axis=1)[:, None] + len(law.gaps) * np.log(law.stretch)
    logs = law.log_values + student.log_density(law.freedom, len(law.gaps), distance) - log_volume
    splines = law.form.splines
    if splines is not None:
        _, slopes = splines.along(splines.locate(law.gaps[:, None], cells), cells)
        logs += np.log(slopes).sum(axis=1)
    return cells, logs


def _cells(law: Conditional, gap: int, z: Array) -> Array:
    """From (leaves, rows) values behind one gap's spline to cells, which rounding does not push out of the box."""
    axis = law.gaps[gap]
    return law.inverse(gap, z).clip(law.frame.low[:, axis, None], np.nextafter(law.frame.high[:, axis, None], -np.inf))


def _all_cells(law: Conditional, z: Array) -> Array:
    """The same for (leaves, gaps, rows)."""
    x = z if law.form.splines is None else law.form.splines.inverse(law.gaps[:, None], z)
    return x.clip(law.frame.low[:, law.gaps, None], np.nextafter(law.frame.high[:, law.gaps, None], -np.inf))
