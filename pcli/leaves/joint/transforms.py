"""Joint leaves under a change of some of their variables: f(x) becomes f(g(x))·|det g′(x)|."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.joint.algebra import LEAST_EIGENVALUE
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.quadratics import diagonals, least_eigenvalues, symmetric
from pcli.leaves.joint.stack import IDENTITY, Frame, Stack
from pcli.leaves.real import gaussian_forms
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.splines import Splines
from pcli.runtime.errors import NotTractable

LEAST_VARIANCE = 1e-300  # and its inverse is the most, as in files
TOLERATED_LOSS = 100  # a nearly singular covariance may lose two more digits
WAY_OUT = "Transform the table and learn from that."


class Change(NamedTuple):
    """A map g of some variables. It is affine, or else a spline of one, and then the matrix is 1."""

    variables: Array  # (k,)
    matrix: Array  # (k, k)
    shift: Array  # (k,)
    is_affine: bool = True
    of_one: Callable[[RealLeaves], RealLeaves] | None = None  # if k is 1: what it does to leaves on that variable


@quiet
def through(stack: Stack, g: Change) -> Stack:
    """The stack has all of the map's variables, or none."""
    if g.variables[0] not in stack.form.scope:
        return stack
    axes = stack.form.axes_of(g.variables)
    frame = _moved_box(stack, g, axes)
    if g.is_affine and not stack.form.bends[axes].any():
        matrix = np.eye(stack.d)
        matrix[axes[:, None], axes] = g.matrix
        shift = np.zeros(stack.d)
        shift[axes] = g.shift
        return _through_matrix(stack.framed(frame), matrix, shift)
    if g.of_one is None:
        raise NotTractable(
            f"this map mixes variables that a joint leaf has behind splines, which must come first. {WAY_OUT}"
        )
    if not isinstance(stack, Densities):
        raise NotTractable(
            "a spline passes through a joint leaf only if that is a multiple of a density. Transform first."
        )
    return _behind_spline(stack.framed(frame), int(axes[0]), g.of_one, mirrors=g.matrix.item() < 0)


def _moved_box(stack: Stack, g: Change, axes: Array) -> Frame:
    frame = stack.frame
    if g.of_one is None:
        if frame.cut[:, axes].any():
            raise NotTractable(
                "this map would tilt an interval to which a joint leaf is cut. Transform, and then condition."
            )
        return frame
    low = frame.low.copy()
    high = frame.high.copy()
    (axis,) = axes
    intervals = g.of_one(RealLeaves.intervals(0, low[:, axis], high[:, axis]))
    low[:, axis] = intervals.low
    high[:, axis] = intervals.high
    return Frame(frame.scale, low, high)


def _through_matrix(stack: Stack, matrix: Array, shift: Array) -> Stack:
    """For (d, d) and (d,). The box is in place already."""
    inverse = np.linalg.inv(matrix)
    moved: Stack
    if isinstance(stack, Densities):
        scatter = symmetric(inverse @ stack.scatter @ inverse.T)
        moved = Densities.of(stack.form, stack.frame, (stack.mean - shift) @ inverse.T, scatter)
        variances = diagonals(scatter)
        in_range = ((variances >= LEAST_VARIANCE) & (variances <= 1 / LEAST_VARIANCE)).all()
        least = np.minimum(LEAST_EIGENVALUE, least_eigenvalues(stack.scatter) / TOLERATED_LOSS)
        is_sound = bool(in_range and (least_eigenvalues(scatter) > least).all())
    else:
        assert isinstance(stack, Derived)
        quadratics = (stack.exponent, *stack.factors)
        exponent, *factors = (own.through(matrix, (own.centre - shift) @ inverse.T) for own in quadratics)
        _, log_determinant = np.linalg.slogdet(matrix)
        moved = Derived.of(stack.form.scope, stack.frame.scaled(log_determinant), exponent, factors)
        is_sound = True
    if not (is_sound and np.isfinite(moved.body).all()):
        raise NotTractable(
            "the map stretches, squeezes or shifts a joint leaf so far that float64 cannot hold the result."
        )
    return moved


def _behind_spline(stack: Densities, axis: int, g: Callable[[RealLeaves], RealLeaves], mirrors: bool) -> Densities:
    """With g composed into one axis's spline. A spline must increase, so a g that mirrors also mirrors the base."""
    old = stack.form.splines or IDENTITY.take(np.zeros(stack.d, np.int64))
    standard = RealLeaves.gaussians(0, np.zeros(1), np.ones(1))
    composed = gaussian_forms.spline_of(g(standard.after(old.take(np.array([axis])))))
    places = np.arange(stack.d)
    places[axis] = stack.d
    form = replace(stack.form, splines=Splines.join([old, composed]).take(places))
    signs = np.where((places == stack.d) & mirrors, -1.0, 1.0)
    return Densities.of(form, stack.frame, stack.mean * signs, stack.scatter * np.outer(signs, signs))
