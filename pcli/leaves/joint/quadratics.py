"""Polynomials of degree two in several variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet

CANCELLED = 1e-14  # a few dozen roundings of float64: an entry or an eigenvalue this far below its terms is 0


class Quadratics(NamedTuple):
    """constant + slope·u + uᵀ·curvature·u for u = x − centre. Each has a centre near its mass, to keep its digits."""

    centre: Array  # (leaves, d)
    constant: Array  # (leaves,)
    slope: Array  # (leaves, d)
    curvature: Array  # (leaves, d, d), symmetric

    @staticmethod
    def constants(values: Array, d: int) -> Quadratics:
        """From (leaves,)."""
        count = len(values)
        return Quadratics(np.zeros((count, d)), values, np.zeros((count, d)), np.zeros((count, d, d)))

    @staticmethod
    def unpacked(numbers: Array, d: int) -> Quadratics:
        """The inverse of `packed`."""
        centre, constant, slope, curvature = np.split(numbers, [d, d + 1, 2 * d + 1], axis=1)
        return Quadratics(centre, constant[:, 0], slope, curvature.reshape(len(numbers), d, d))

    def packed(self) -> Array:
        """(leaves, 1 + 2d + d²)"""
        count, d = self.centre.shape
        return np.c_[self.centre, self.constant, self.slope, self.curvature.reshape(count, d * d)]

    @property
    def depends(self) -> Array:
        """(leaves, d): whether it changes with each variable."""
        return (self.slope != 0) | self.curvature.any(axis=2)

    def take(self, leaves: Array) -> Quadratics:
        return Quadratics(*(part[leaves] for part in self))

    def on(self, axes: Array) -> Quadratics:
        """As a function of some (chosen,) axes, with the others at the centre."""
        return Quadratics(self.centre[:, axes], self.constant, self.slope[:, axes], block(self.curvature, axes, axes))

    def widened(self, axes: Array, d: int) -> Quadratics:
        """With its own axes at these places among d."""
        wide = Quadratics.constants(self.constant, d)
        wide.centre[:, axes] = self.centre
        wide.slope[:, axes] = self.slope
        wide.curvature[:, axes[:, None], axes] = self.curvature
        return wide

    @quiet
    def at(self, x: Array) -> Array:
        """From (d, rows) to (leaves, rows)."""
        u = x - self.centre[:, :, None]
        return self.constant[:, None] + (u * (self.slope[:, :, None] + self.curvature @ u)).sum(axis=1)

    def about(self, centre: Array) -> Quadratics:
        """The same functions about other (leaves, d) centres."""
        step = centre - self.centre
        pull = applied(self.curvature, step)
        constant = self.constant + (step * (self.slope + pull)).sum(axis=1)
        return Quadratics(centre, constant, self.slope + 2 * pull, self.curvature)

    def through(self, matrix: Array, centre: Array) -> Quadratics:
        """The functions of v for which u = matrix·(v − centre). `matrix` is (d, new d) or (leaves, d, new d)."""
        transposed = np.swapaxes(matrix, -1, -2)
        curvature = symmetric(transposed @ self.curvature @ matrix)
        return Quadratics(centre, self.constant, applied(transposed, self.slope), curvature)

    def times(self, factor: float) -> Quadratics:
        return Quadratics(self.centre, factor * self.constant, factor * self.slope, factor * self.curvature)

    @quiet
    def plus(self, other: Quadratics) -> Quadratics:
        """In each variable, the sum's centre is near that of the steeper term."""
        ours = np.abs(diagonals(self.curvature))
        theirs = np.abs(diagonals(other.curvature))
        mixed = self.centre + (other.centre - self.centre) * np.nan_to_num(theirs / (ours + theirs))
        centre = np.where(self.depends, mixed, other.centre)
        a = self.about(centre)
        b = other.about(centre)
        return Quadratics(centre, a.constant + b.constant, _sum(a.slope, b.slope), _sum(a.curvature, b.curvature))

    def has_peak(self) -> Array:
        """(leaves,): whether it falls in every direction."""
        return least_eigenvalues(-self.curvature) > CANCELLED * self.centre.shape[1]

    def as_normal(self) -> tuple[Array, Array, Array]:
        """For those with a peak: the (leaves,) log mass, the mean and the covariance of their exponentials."""
        precision = -2 * self.curvature
        covariance = inverses(precision)
        step = applied(covariance, self.slope)
        _, log_determinant = np.linalg.slogdet(precision / (2 * np.pi))
        peak = self.constant + (step * self.slope).sum(axis=1) / 2
        return peak - log_determinant / 2, self.centre + step, covariance

    def signs(self) -> tuple[Array, Array]:
        """Two (leaves,) flags: whether it is positive anywhere, and whether it is negative anywhere."""
        count, d = self.centre.shape
        whole = np.empty((count, d + 1, d + 1))  # its matrix as a form in (1, u)
        whole[:, 0, 0] = self.constant
        whole[:, 0, 1:] = whole[:, 1:, 0] = self.slope / 2
        whole[:, 1:, 1:] = self.curvature
        values = np.linalg.eigvalsh(_balanced(whole))
        return values[:, -1] > CANCELLED, values[:, 0] < -CANCELLED


def _sum(a: Array, b: Array) -> Array:
    """Exactly 0 where only rounding is left, as in p/p."""
    total = a + b
    return np.where(np.abs(total) > CANCELLED * np.abs(a), total, 0.0)


def block(matrices: Array, rows: Array, columns: Array) -> Array:
    """Some rows and columns of each of (leaves, d, d)."""
    return matrices.take(rows, axis=1).take(columns, axis=2)


def applied(matrices: Array, vectors: Array) -> Array:
    """(…, m, n) matrices times (…, n) vectors."""
    return (matrices @ vectors[..., None])[..., 0]


def diagonals(matrices: Array) -> Array:
    """From (leaves, d, d) to (leaves, d)."""
    return matrices.diagonal(axis1=1, axis2=2)


def symmetric(matrices: Array) -> Array:
    """(leaves, d, d), without the asymmetry that rounding leaves."""
    return matrices / 2 + matrices.swapaxes(1, 2) / 2


def _units(matrices: Array) -> Array:
    """(leaves, d, d) divisors that put ±1 or 0 on the diagonal, so that the variables' units do not matter."""
    sizes = np.sqrt(np.abs(diagonals(matrices)))
    sizes = np.where(sizes > 0, sizes, 1.0)
    return sizes[:, :, None] * sizes[:, None, :]


def _balanced(matrices: Array) -> Array:
    return matrices / _units(matrices)


def least_eigenvalues(matrices: Array) -> Array:
    """Of each of (leaves, d, d), with a unit diagonal. Without any axis it is infinite."""
    return np.linalg.eigvalsh(_balanced(matrices)).min(axis=1, initial=np.inf)


def inverses(matrices: Array) -> Array:
    """Of (leaves, d, d) positive definite ones."""
    return symmetric(np.linalg.inv(_balanced(matrices)) / _units(matrices))
