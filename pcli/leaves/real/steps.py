"""Constants and densities as the steps of a device's plan."""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends import plan
from pcli.leaves.real import forms
from pcli.leaves.real.bases import LOG_NORMAL, LOG_T3, Base
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.sharing import without_splines

MAX_KNOTS = 2048  # a kernel counts the pieces below a point, and with more of them numpy's search is faster


def steps(leaves: FlowProducts, variable: Array, units: Array) -> tuple[plan.Splines, plan.Densities]:
    """For those of the leaves that have such a form, with their (leaves,) variables and units."""
    densities = forms.densities(leaves)
    is_density = leaves.is_density & (densities.knots <= MAX_KNOTS)
    is_straight = densities.found & (densities.knots == 1)
    straight = np.flatnonzero(is_straight)
    curved = np.flatnonzero(is_density & ~is_straight)

    flows = leaves.flows
    lines = np.tile([0.0, 0.0, 1.0], (len(leaves), 1))  # knot, y and slope
    lines[straight] = np.transpose(flows.first_knots(densities.flow[straight])[:3])
    lines[curved] = np.transpose(without_splines(flows).first_knots(densities.flow[curved])[:3])

    # Leaves that share a spline and a variable share its evaluation.
    uses = np.c_[flows.spline[densities.flow[curved]], variable[curved]]
    distinct, which = ragged.distinct_rows(uses)
    counts, pieces = flows.splines.pieces_of(uses[distinct, 0])
    splines = plan.Splines(uses[distinct, 1], ragged.offsets_of(counts), np.transpose(pieces))
    spline = np.full(len(leaves), plan.NO_SPLINE)
    spline[curved] = which

    kinds = [leaves.is_constant, densities.base == Base.NORMAL]
    shapes = np.select(kinds, [plan.Shape.FLAT, plan.Shape.NORMAL], plan.Shape.T3)
    log_peak = np.log(lines[:, 2]) + (leaves.scale.log + np.select(kinds, [0.0, LOG_NORMAL], LOG_T3))
    table = np.c_[lines, log_peak, leaves.interval.low, leaves.interval.high]
    chosen = np.flatnonzero(~leaves.scale.negative & (is_density | leaves.is_constant))
    return splines, plan.Densities(units[chosen], variable[chosen], spline[chosen], shapes[chosen], table[chosen])
